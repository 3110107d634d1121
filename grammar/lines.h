// Lines of text, and the prefixes that logs and comments put before them. No format of prefix is
// known in advance: whatever precedes a graph's first line is expected before its other lines too.
#pragma once

#include "grammar/syntax.h"

#include <string.h>

// The start of a line in a text that ends with a NUL.
typedef struct {
    const char *at;
    int line;
} Cursor;

typedef struct {
    const char *start;
    size_t length;
    bool counts; // it starts with the line's number
} Prefix;

static inline const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t\f");
}
static inline bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}
static inline const char *line_end(const char *at) {
    return strchrnul(at, '\n');
}
// The length of the identifier at `at`; with `dotted`, of a chain of them.
size_t name_length(const char *at, bool dotted);
// Whether `text` starts with `word`, and no more of a name follows.
bool starts_with_word(const char *text, const char *word);
// NULL unless `part` is between `at` and the end of its line.
const char *find_in_line(const char *at, const char *part);
Location location_in(Cursor cursor, const char *at);
void skip_line(Cursor *cursor);
// Also skips comments and """ blocks.
void skip_empty_lines(Cursor *cursor);
// Parses a logical line, which runs on while a bracket is open.
StatementList next_statements(Context *cx, Cursor *cursor);

// What lies before `content` in its line.
Prefix prefix_before(Cursor cursor, const char *content);
// What follows the prefix and any blanks; NULL for a line of another process or logger.
const char *line_content(Prefix prefix, const char *line);
// A copy of [from, to) with prefixes blanked and others' lines emptied, so that locations hold.
Cursor unwrap(Context *cx, Prefix prefix, Cursor from, const char *to);
