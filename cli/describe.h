// What explain and bench both say of a report, as JSON and as text.
#pragma once

#include "problem.h"

#include <jansson.h>

// A string, with '?' for each byte past ASCII if `text` is not UTF-8; null for NULL.
json_t *json_text(const char *text);
json_t *node_json(const fxcc_report_node *node);
// Adds "kernels", "library_calls", "external_steps", "bytes", "workspace_bytes" and "symbols" to
// `object`. Returns an array that holds each step's object in the order of launch; the caller
// releases it.
json_t *add_report(json_t *object, const fxcc_report *report, bool with_nodes);
// Prints it on one line, and releases it.
void write_json(FILE *out, json_t *object);

// "65.7 MB"
Phrase bytes_text(double bytes);
int external_count(const fxcc_report *report);
const char *step_kind(const fxcc_report_step *step);
// Without the external steps'.
int64_t total_bytes(const fxcc_report *report);
// Lines on the target, the totals, and the sizes that the variant serves.
void print_summary(FILE *out, const char *graph, const fxcc_report *report);
// "4 blocks of 256 threads, 65.7 MB moved"
Phrase launch_text(const fxcc_report_step *step);
