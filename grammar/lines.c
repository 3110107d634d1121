// Walking lines, and matching each against a prefix in which only times may differ.
#include "grammar/lines.h"

#define DIGITS "0123456789"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

size_t name_length(const char *at, bool dotted) {
    size_t length = 0;
    for (char c; (c = at[length]); length++)
        if (!((c | 0x20) >= 'a' && (c | 0x20) <= 'z') && c != '_' &&
            !(length && (is_digit(c) || (dotted && c == '.'))))
            break;
    return length;
}

bool starts_with_word(const char *text, const char *word) {
    return starts_with(text, word) && name_length(text, false) == strlen(word);
}

const char *find_in_line(const char *at, const char *part) {
    return memmem(at, (size_t)(line_end(at) - at), part, strlen(part));
}

Location location_in(Cursor cursor, const char *at) {
    return (Location){cursor.line, (int)(at - cursor.at) + 1};
}

void skip_line(Cursor *cursor) {
    cursor->at = line_end(cursor->at);
    cursor->at += *cursor->at == '\n';
    cursor->line++;
}

void skip_empty_lines(Cursor *cursor) {
    static const char quotes[] = "\"\"\"";
    for (; *cursor->at; skip_line(cursor)) {
        const char *start = skip_blanks(cursor->at);
        const char *close = starts_with(start, quotes) ? strstr(start + 3, quotes) : NULL;
        if (!close && !strchr("#\n", *start))
            return;
        while (close && line_end(cursor->at) < close)
            skip_line(cursor);
    }
}

StatementList next_statements(Context *cx, Cursor *cursor) {
    const char *start = cursor->at, *at = start;
    Location location = {cursor->line, 1};
    for (int depth = 0; *at && (*at != '\n' || depth > 0); at++) {
        if (*at == '#') {
            at = line_end(at) - 1;
        } else if (*at == '"' || *at == '\'') {
            char quote = *at;
            while (at[1] && at[1] != '\n' && *++at != quote)
                at += *at == '\\' && at[1] && at[1] != '\n';
        } else {
            at += *at == '\\' && at[1] == '\n';
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            cursor->line += *at == '\n';
        }
    }
    cursor->at = at;
    skip_line(cursor);
    return parse_statements(cx, start, (size_t)(at - start), location);
}

// Whether the digits in [start, end) are joined to others, as in 09:00:00,123 or 2024-01-02.
static bool is_part_of_time(Prefix prefix, const char *start, const char *end) {
    return (end + 1 < prefix.start + prefix.length && strchr(":.,-", *end) && is_digit(end[1])) ||
           (start > prefix.start + 1 && strchr(":.,-", start[-1]) && is_digit(start[-2]));
}

// NULL unless the line starts as the prefix does, but for its numbers.
static const char *match(Prefix prefix, const char *line, bool *is_same_process) {
    *is_same_process = true;
    line = skip_blanks(line);
    for (const char *at = prefix.start; at < prefix.start + prefix.length;) {
        if (is_blank(*at)) {
            at = skip_blanks(at);
            line = skip_blanks(line);
        } else if (is_digit(*at) && is_digit(*line)) {
            size_t wanted = strspn(at, DIGITS), found = strspn(line, DIGITS);
            *is_same_process &= (wanted == found && !memcmp(at, line, found)) ||
                                is_part_of_time(prefix, at, at + wanted) ||
                                (prefix.counts && at == prefix.start);
            at += wanted;
            line += found;
        } else if (*at++ != *line++) {
            return NULL;
        }
    }
    return line;
}

// A rank's number comes back on later lines; a line's does not.
static bool counts_lines(Prefix prefix, Cursor cursor) {
    enum { LINES_SEARCHED = 64 };
    size_t digits = strspn(prefix.start, DIGITS);
    for (int i = 0; digits && i < LINES_SEARCHED; i++) {
        skip_line(&cursor);
        if (!strncmp(skip_blanks(cursor.at), prefix.start, digits + 1))
            return false;
    }
    return digits;
}

Prefix prefix_before(Cursor cursor, const char *content) {
    const char *start = skip_blanks(cursor.at);
    while (content > start && is_blank(content[-1]))
        content--;
    Prefix prefix = {start, (size_t)(content - start), false};
    prefix.counts = prefix.length && counts_lines(prefix, cursor);
    return prefix;
}

// "V0102 03:04:05.678000 ..." or "[2023-10-01 09:00:00,123] ...", perhaps after "[rank0]:"
static bool is_log_record(const char *line) {
    static const char glog[] = "0102 03:04:", dated[] = "[2023-10-01 09:";
    bool same;
    return starts_with(line, "[rank") || match((Prefix){dated, sizeof dated - 1}, line, &same) ||
           (*line && strchr("VIWEC", *line) &&
            match((Prefix){glog, sizeof glog - 1}, line + 1, &same));
}

// Some loggers put their prefix before a record's first line only.
static bool is_bare_statement(const char *line) {
    const char *name = line + (*line == '%'), *after = skip_blanks(name + name_length(name, false));
    return starts_with_word(line, "return") ||
           (after > name && (*after == '=' || *after == ':') &&
            (find_in_line(after, "torch.ops.") || find_in_line(after, " = None") ||
             find_in_line(after, "[target=")));
}

const char *line_content(Prefix prefix, const char *line) {
    line = skip_blanks(line);
    if (!prefix.length)
        return is_log_record(line) && !find_in_line(line, "torch.ops.") ? NULL : line;
    bool is_same_process;
    const char *content = match(prefix, line, &is_same_process);
    if (content)
        return is_same_process ? skip_blanks(content) : NULL;
    return *prefix.start != '#' && is_bare_statement(line) ? line : NULL;
}

Cursor unwrap(Context *cx, Prefix prefix, Cursor from, const char *to) {
    char *copy = arena_alloc(cx, (size_t)(to - from.at) + 1, 1), *out = copy;
    for (Cursor cursor = from; cursor.at < to; skip_line(&cursor)) {
        const char *content = line_content(prefix, cursor.at), *end = line_end(cursor.at);
        if (content) {
            memset(out, ' ', (size_t)(content - cursor.at));
            out = mempcpy(out + (content - cursor.at), content, (size_t)(end - content));
        }
        if (*end)
            *out++ = '\n';
    }
    return (Cursor){copy, from.line};
}
