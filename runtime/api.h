// The border between the public API, which returns statuses, and the insides, which jump.
#pragma once

#include "fxcc.h"
#include "ir/context.h"

#include <pthread.h>

// Runs `body` in a scratch context, which it then frees, and turns a failure into `error`.
fxcc_status api_call(void (*body)(Context *, void *), void *data, fxcc_error **error);

// Holds the mutex to the end of the block.
#define LOCK(cx, mutex)                                                                            \
    pthread_mutex_lock(mutex);                                                                     \
    DEFER(cx, unlock, mutex)
void unlock(void *mutex);
void tell_task(const Context *cx, const char *task, int64_t done, int64_t total);

// Copies a struct that begins with its size into this version's layout; NULL gives the defaults.
void read_options(Context *cx, void *own, size_t size, const void *given);
// The reverse: fills as much of the caller's struct as it has.
void write_result(Context *cx, void *given, const void *own, size_t size);
void require_argument(Context *cx, const void *pointer, const char *name);
// Zeroed, for free().
void *heap_alloc(Context *cx, size_t count, size_t size) __attribute__((returns_nonnull));
fxcc_bytes heap_bytes(Context *cx, const void *data, size_t length);
// A zeroed result for the caller, with a context of its own that fails into `cx`.
void *result_new(Context *cx, size_t size, Context **own);
void result_free(void *result);
// Copies a tensor in host memory, converting its dtype and layout. NULL strides are row-major.
void copy_elements(void *to, fxcc_dtype dtype, const int64_t *strides, const fxcc_value *from);
// "[2, 3]"
const char *numbers_text(Context *cx, const int64_t *numbers, int count);
