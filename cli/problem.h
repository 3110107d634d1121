// How the command fails: a function returns false and leaves a message and an exit status behind.
#pragma once

#include <fxcc.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef enum { EXIT_DONE, EXIT_FAILED, EXIT_BAD_INPUT } ExitStatus;

// The zero value is no problem.
typedef struct {
    ExitStatus status;
    char *message;     // whole lines, ready to print
    fxcc_error *error; // where a library call leaves its error for `succeeded`
} Problem;

// Returns false. Only the first problem is kept.
bool complain(Problem *problem, ExitStatus status, const char *pattern, ...) PRINTF_LIKE(3);
// Takes the status of a library call that was given &problem->error.
bool succeeded(Problem *problem, fxcc_status status);
// Prints the problem, if there is one, and clears it.
ExitStatus report_problem(Problem *problem);
ExitStatus worse(ExitStatus a, ExitStatus b);

// A short text, which needs no freeing.
typedef struct {
    char text[512];
} Phrase;

Phrase phrase(const char *pattern, ...) PRINTF_LIKE(1);

// These are for small things, and end the process if memory runs out. The first zeroes.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *formatted(const char *pattern, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
// What is printed there is in `text`, for the caller to free, once the stream is closed.
FILE *text_stream(fxcc_bytes *text) __attribute__((returns_nonnull));
void close_text_stream(FILE *stream);
_Noreturn void out_of_memory(void);
// For tensors. NULL, with a problem, if memory runs out.
void *allocate_large(Problem *problem, size_t bytes);
