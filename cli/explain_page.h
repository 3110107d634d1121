// fxcc explain --html: one page that needs no other file.
#pragma once

#include "problem.h"

enum { HUES = 8 }; // that the style sheet has for steps

void explain_as_page(FILE *out, const char *graph, const fxcc_outline *outline,
                     const fxcc_report *report);
// The steps and what flows between them, as SVG.
void print_picture(FILE *out, const fxcc_report *report);
// Like fprintf for `%s` and `%d` alone, but each string is escaped: text stays text.
void markup(FILE *out, const char *pattern, ...) PRINTF_LIKE(2);
