// Messages, exit statuses and memory.
#include "problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void out_of_memory(void) {
    (void)fputs("error: out of host memory\n", stderr);
    exit(EXIT_FAILED);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        out_of_memory();
    return memory;
}

void *allocate_large(Problem *problem, size_t bytes) {
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory)
        complain(problem, EXIT_FAILED,
                 "out of host memory: %zu bytes were needed; use smaller sizes", bytes);
    return memory;
}

__attribute__((format(printf, 1, 0))) static char *formatted_from(const char *pattern,
                                                                  va_list args) {
    char *text;
    if (vasprintf(&text, pattern, args) < 0)
        out_of_memory();
    return text;
}

char *formatted(const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    char *text = formatted_from(pattern, args);
    va_end(args);
    return text;
}

Phrase phrase(const char *pattern, ...) {
    Phrase result;
    va_list args;
    va_start(args, pattern);
    (void)vsnprintf(result.text, sizeof result.text, pattern, args);
    va_end(args);
    return result;
}

bool complain(Problem *problem, ExitStatus status, const char *pattern, ...) {
    if (problem->message)
        return false;
    va_list args;
    va_start(args, pattern);
    char *text = formatted_from(pattern, args);
    va_end(args);
    // Names from files reach messages, and must not steer the terminal.
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    problem->status = status;
    problem->message = formatted("error: %s\n", text);
    free(text);
    return false;
}

bool succeeded(Problem *problem, fxcc_status status) {
    if (status != FXCC_OK && !problem->message) {
        bool is_callers = status == FXCC_ERROR_GRAPH || status == FXCC_ERROR_UNSUPPORTED ||
                          status == FXCC_ERROR_ARGUMENT;
        problem->status = is_callers ? EXIT_BAD_INPUT : EXIT_FAILED;
        problem->message = formatted("%s", fxcc_error_message(problem->error));
    }
    fxcc_error_free(problem->error);
    problem->error = NULL;
    return status == FXCC_OK;
}

ExitStatus report_problem(Problem *problem) {
    ExitStatus status = problem->status;
    if (problem->message) {
        (void)fflush(stdout);
        (void)fputs(problem->message, stderr);
    }
    free(problem->message);
    *problem = (Problem){0};
    return status;
}

ExitStatus worse(ExitStatus a, ExitStatus b) {
    return a > b ? a : b;
}

FILE *text_stream(fxcc_bytes *text) {
    FILE *stream = open_memstream(&text->data, &text->length);
    if (!stream)
        out_of_memory();
    return stream;
}

void close_text_stream(FILE *stream) {
    if (ferror(stream) | fclose(stream))
        out_of_memory();
}
