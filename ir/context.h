// A context owns one compilation: its arena, its interned expressions and its diagnostics.
// Nothing is freed piecemeal, so a failure anywhere can jump straight back to context_try.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// A growable array in the arena. The zero value is empty.
#define VEC(T)                                                                                     \
    struct {                                                                                       \
        T *items;                                                                                  \
        int count, capacity;                                                                       \
    }
#define PUSH(cx, vec, ...)                                                                         \
    ((vec).items = arena_grow(cx, (vec).items, (vec).count, &(vec).capacity, sizeof *(vec).items), \
     (vec).items[(vec).count] = (__VA_ARGS__), (void)(vec).count++)
// Loops `it`, a pointer to each item, over a VEC that the body does not grow. It evaluates `vec`
// once.
#define EACH(it, vec)                                                                              \
    for (__typeof__(vec) it##_all = (vec), *it##_once = &it##_all; it##_once; it##_once = NULL)    \
        for (__typeof__(it##_all.items + 0) it = it##_all.items;                                   \
             (it) && (it) < it##_all.items + it##_all.count; (it)++)
// Whether the condition holds for some `it` of the VEC.
#define ANY(it, vec, ...)                                                                          \
    __extension__({                                                                                \
        bool it##_found = false;                                                                   \
        EACH (it, vec)                                                                             \
            if ((it##_found = (__VA_ARGS__)))                                                      \
                break;                                                                             \
        it##_found;                                                                                \
    })
#define EVERY(it, vec, ...) (!ANY(it, vec, !(__VA_ARGS__)))
#define SORT(vec, compare)                                                                         \
    ((vec).count ? qsort((void *)(vec).items, (size_t)(vec).count, sizeof *(vec).items, compare)   \
                 : (void)0)
// A copy in the arena of a variable or a compound literal.
#define CLONE(cx, ...) arena_copy(cx, &(__VA_ARGS__), 1, sizeof(__VA_ARGS__))
#define NEW(cx, T) ((T *)arena_alloc(cx, 1, sizeof(T)))
#define NEW_ARRAY(cx, T, count) ((T *)arena_alloc(cx, (size_t)(count), sizeof(T)))

typedef struct Expr Expr;
typedef VEC(Expr *) ExprList;
typedef VEC(int) IntList;

typedef struct {
    int line, column; // from 1; line 0 is "nowhere"
} Location;

typedef struct {
    const char *name, *text;
} Source;

typedef struct {
    const char *data;
    size_t length;
} Bytes;

typedef enum {
    FAIL_NONE,
    FAIL_GRAPH,       // the graph is malformed or contradicts itself
    FAIL_UNSUPPORTED, // the graph is sound, but fxcc cannot compile it
    FAIL_ARGUMENT,    // the caller passed something wrong
    FAIL_UNAVAILABLE, // a driver, library or tool is missing
    FAIL_MEMORY,
    FAIL_RUNTIME,
    FAIL_INDEX, // the data held an index out of range
    FAIL_INTERNAL,
} Failure;

// A growable, NUL-terminated string in the arena. The zero value is empty.
typedef struct {
    char *data;
    size_t length, capacity;
} Text;

// A size symbol as one variant sees it: the variant serves values in [lo, hi].
typedef struct {
    const char *name;
    int64_t lo, hi;
} Symbol;
typedef VEC(Symbol) SymbolList;

// Whom long work tells how far it is: NVRTC's batches, and other tasks. Either may be NULL.
typedef struct {
    void (*tell)(void *data, int done, int total);
    void *data;
    void (*tell_task)(void *data, const char *task, int64_t done, int64_t total);
} Progress;

typedef struct Cleanup {
    struct Cleanup **stack, *outer;
    void (*run)(void *data);
    void *data;
    bool is_always; // and not only after a failure
} Cleanup;

typedef struct Context {
    struct ArenaBlock *blocks;
    char *next, *end;

    jmp_buf *escape;
    struct Context *parent; // takes the failures that no context_try of this one catches
    Cleanup *cleanups;      // since the nearest context_try
    Failure failure;
    Text errors, warnings;
    Source source;
    Location at; // what `fail` points to
    Progress progress;

    struct Walk *walk; // what walk_begin reuses

    Expr **interned;
    uint32_t interned_count, interned_capacity;
    Expr **recent_constants;     // what expr_const looks at first
    struct Divisions *divisions; // what index_div and index_mod have found
    SymbolList symbols;
    const int64_t *examples; // a value for each symbol, which decisions use
    const int64_t *planned; // a value for each symbol that depends only on its range, for estimates
    ExprList guards;        // conditions on the symbols that decisions assumed
} Context;

// Runs `body`; false if it failed, with the cause in cx->failure and cx->errors. Calls nest.
bool context_try(Context *cx, void (*body)(Context *, void *), void *data);
// Forgets the failure that context_try caught.
void context_recover(Context *cx);
// Frees the arena and leaves a zeroed context, which is a valid empty one.
void context_release(void *context);

// These call `run(data)`, which must not fail, when their block is left: the first in any way, the
// second only by a failure in `cx`.
#define DEFER(cx, run, data) CLEANUP(__COUNTER__, cx, run, data, true)
#define ON_FAILURE(cx, run, data) CLEANUP(__COUNTER__, cx, run, data, false)
#define PASTE(a, b) a##b
#define CLEANUP(n, cx, ...)                                                                        \
    __attribute__((cleanup(cleanup_end)))                                                          \
    Cleanup PASTE(cleanup_, n) = {&(cx)->cleanups, NULL, __VA_ARGS__};                             \
    cleanup_begin(&PASTE(cleanup_, n))
void cleanup_begin(Cleanup *cleanup);
void cleanup_end(Cleanup *cleanup);
// Declares the context `cx`, which lasts to the end of the block and fails into `outer`.
#define SCRATCH(cx, outer)                                                                         \
    Context *cx = &(Context){.parent = (outer)};                                                   \
    DEFER(outer, context_release, cx)

// Zeroed memory that lives as long as the context.
void *arena_alloc(Context *cx, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Context *cx, const void *items, size_t count, size_t size);
void *arena_grow(Context *cx, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));
char *arena_string(Context *cx, const char *start, size_t length);
char *format(Context *cx, const char *pattern, ...) PRINTF_LIKE(2);

void text_append(Context *cx, Text *text, const char *start, size_t length);
void text_add(Context *cx, Text *text, const char *string);
void text_printf(Context *cx, Text *text, const char *pattern, ...) PRINTF_LIKE(3);
void text_vprintf(Context *cx, Text *text, const char *pattern, va_list args);
const char *text_string(const Text *text);

// Adds a diagnostic at cx->at: an error, or with FAIL_NONE one of the warnings.
void diagnose(Context *cx, const char *severity, Failure failure, const char *pattern, ...)
    PRINTF_LIKE(4);
// Records an error and goes on, so that one run can list several.
#define report(cx, ...) diagnose(cx, "error", __VA_ARGS__)
#define warn(cx, ...) diagnose(cx, "warning", FAIL_NONE, __VA_ARGS__)
// Tells, among the warnings, of a choice that was made for the user.
#define note(cx, ...) diagnose(cx, "note", FAIL_NONE, __VA_ARGS__)
// Records an error at cx->at and leaves for the nearest context_try.
_Noreturn void fail(Context *cx, Failure failure, const char *pattern, ...) PRINTF_LIKE(3);
#define fail_at(cx, location, ...) ((cx)->at = (location), fail(cx, __VA_ARGS__))
// Leaves for the nearest context_try with the errors recorded so far.
_Noreturn void escape(Context *cx);
// Fails in `cx` with what `failed` caught, and frees `failed`.
_Noreturn void pass_on_failure(Context *cx, Context *failed);

#define INVARIANT(cx, condition)                                                                   \
    ((condition) ? (void)0                                                                         \
                 : fail(cx, FAIL_INTERNAL,                                                         \
                        "internal error: %s does not hold in %s; please report this graph",        \
                        #condition, __func__))
