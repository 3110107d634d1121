// The arena, growable text, and diagnostics with the source line and a caret.
#include "ir/context.h"

#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 * 1024, EXCERPT_WIDTH = 160, MOST_DIAGNOSTIC_BYTES = 32 * 1024 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    max_align_t data[];
} ArenaBlock;

bool context_try(Context *cx, void (*body)(Context *, void *), void *data) {
    jmp_buf here;
    jmp_buf *outer = cx->escape;
    Cleanup *cleanups = cx->cleanups;
    cx->escape = &here;
    cx->cleanups = NULL;
    if (setjmp(here) == 0)
        body(cx, data);
    cx->escape = outer;
    cx->cleanups = cleanups;
    return cx->failure == FAIL_NONE;
}

void context_recover(Context *cx) {
    cx->failure = FAIL_NONE;
    cx->errors = (Text){0};
}

void context_release(void *context) {
    Context *cx = context;
    for (ArenaBlock *block = cx->blocks, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    *cx = (Context){0};
}

void cleanup_begin(Cleanup *cleanup) {
    cleanup->outer = *cleanup->stack;
    *cleanup->stack = cleanup;
}

void cleanup_end(Cleanup *cleanup) {
    *cleanup->stack = cleanup->outer;
    if (cleanup->is_always)
        cleanup->run(cleanup->data);
}

_Noreturn void escape(Context *cx) {
    for (; cx->cleanups; cx->cleanups = cx->cleanups->outer)
        cx->cleanups->run(cx->cleanups->data);
    if (!cx->escape)
        pass_on_failure(cx->parent, cx);
    longjmp(*cx->escape, 1);
}

_Noreturn void pass_on_failure(Context *cx, Context *failed) {
    text_append(cx, &cx->errors, text_string(&failed->errors), failed->errors.length);
    cx->failure = failed->failure;
    context_release(failed);
    escape(cx);
}

// Writes no message: there may be no room for one.
static _Noreturn void out_of_memory(Context *cx) {
    cx->failure = FAIL_MEMORY;
    cx->errors = (Text){0};
    escape(cx);
}

static char *add_block(Context *cx, size_t bytes) {
    ArenaBlock *block = calloc(1, sizeof *block + bytes);
    if (!block)
        out_of_memory(cx);
    block->previous = cx->blocks;
    cx->blocks = block;
    return (char *)block->data;
}

void *arena_alloc(Context *cx, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        out_of_memory(cx);
    bytes = (MAX(bytes, 1) + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (bytes > BLOCK_BYTES / 4)
        return add_block(cx, bytes);
    if (!cx->next || bytes > (size_t)(cx->end - cx->next)) {
        cx->next = add_block(cx, BLOCK_BYTES);
        cx->end = cx->next + BLOCK_BYTES;
    }
    cx->next += bytes;
    return cx->next - bytes;
}

void *arena_copy(Context *cx, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc(cx, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *arena_grow(Context *cx, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        out_of_memory(cx);
    int larger = MAX(4, 2 * count);
    void *grown = arena_alloc(cx, (size_t)larger, size);
    *capacity = larger;
    return count ? memcpy(grown, items, (size_t)count * size) : grown;
}

char *arena_string(Context *cx, const char *start, size_t length) {
    return memcpy(arena_alloc(cx, length + 1, 1), start, length);
}

static void text_reserve(Context *cx, Text *text, size_t extra) {
    if (text->length + extra < text->capacity)
        return;
    size_t capacity = MAX(2 * text->capacity, text->length + extra + 1);
    text->data = memcpy(arena_alloc(cx, capacity, 1), text_string(text), text->length);
    text->capacity = capacity;
}

void text_append(Context *cx, Text *text, const char *start, size_t length) {
    text_reserve(cx, text, length);
    memcpy(text->data + text->length, start, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(Context *cx, Text *text, const char *string) {
    text_append(cx, text, string, strlen(string));
}

void text_vprintf(Context *cx, Text *text, const char *pattern, va_list args) {
    char small[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(small, sizeof small, pattern, again);
    va_end(again);
    if (length < (int)sizeof small) {
        text_append(cx, text, small, (size_t)MAX(length, 0));
        return;
    }
    text_reserve(cx, text, (size_t)length);
    text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, pattern, args);
}

void text_printf(Context *cx, Text *text, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    text_vprintf(cx, text, pattern, args);
    va_end(args);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

char *format(Context *cx, const char *pattern, ...) {
    Text text = {0};
    va_list args;
    va_start(args, pattern);
    text_vprintf(cx, &text, pattern, args);
    va_end(args);
    return text.data;
}

// Shows the part of the line around the column; control characters would reach a terminal.
static void add_excerpt(Context *cx, Text *out) {
    const char *line = cx->source.text;
    for (int i = 1; line && i < cx->at.line; i++)
        if ((line = strchr(line, '\n')))
            line++;
    if (!line)
        return;
    int length = (int)strcspn(line, "\r\n");
    int caret = MIN(MAX(cx->at.column - 1, 0), length);
    int first = length > EXCERPT_WIDTH ? MAX(0, caret - EXCERPT_WIDTH / 2) : 0;
    int last = MIN(length, first + EXCERPT_WIDTH);
    for (int i = first; i < last; i++)
        text_append(cx, out, (unsigned char)line[i] < ' ' ? " " : line + i, 1);
    text_printf(cx, out, "\n%*s^\n", caret - first, "");
}

static void add_diagnostic(Context *cx, const char *severity, Failure failure, const char *pattern,
                           va_list args) {
    Text *out = failure ? &cx->errors : &cx->warnings;
    cx->failure = failure ? failure : cx->failure;
    if (out->length > MOST_DIAGNOSTIC_BYTES)
        return;
    if (cx->at.line)
        text_printf(cx, out, "%s:%d:%d: ", cx->source.name, cx->at.line, cx->at.column);
    text_printf(cx, out, "%s: ", severity);
    text_vprintf(cx, out, pattern, args);
    text_append(cx, out, "\n", 1);
    if (cx->at.line)
        add_excerpt(cx, out);
    if (out->length > MOST_DIAGNOSTIC_BYTES)
        text_printf(cx, out, "note: any further %ss are left out\n", severity);
}

void diagnose(Context *cx, const char *severity, Failure failure, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    add_diagnostic(cx, severity, failure, pattern, args);
    va_end(args);
}

_Noreturn void fail(Context *cx, Failure failure, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    add_diagnostic(cx, "error", failure, pattern, args);
    va_end(args);
    escape(cx);
}
