// Errors, option structs and the other small things that every public function needs.
#include "runtime/api.h"

#include "ir/dtype.h"
#include "passes/passes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SAME(failure, status) ((int)(failure) == (int)(status))
_Static_assert(SAME(FAIL_GRAPH, FXCC_ERROR_GRAPH) &&
                   SAME(FAIL_UNSUPPORTED, FXCC_ERROR_UNSUPPORTED) &&
                   SAME(FAIL_ARGUMENT, FXCC_ERROR_ARGUMENT) &&
                   SAME(FAIL_UNAVAILABLE, FXCC_ERROR_UNAVAILABLE) &&
                   SAME(FAIL_MEMORY, FXCC_ERROR_MEMORY) && SAME(FAIL_RUNTIME, FXCC_ERROR_RUNTIME) &&
                   SAME(FAIL_INDEX, FXCC_ERROR_INDEX) && SAME(FAIL_INTERNAL, FXCC_ERROR_INTERNAL),
               "a failure is cast to the status of the same name");

struct fxcc_error {
    fxcc_status status;
    const char *message;
};

static const fxcc_error out_of_memory = {FXCC_ERROR_MEMORY, "error: out of host memory\n"};

const char *fxcc_version(void) {
    return FXCC_VERSION;
}

fxcc_status fxcc_error_status(const fxcc_error *error) {
    return error ? error->status : FXCC_OK;
}

const char *fxcc_error_message(const fxcc_error *error) {
    return error ? error->message : "";
}

void fxcc_error_free(fxcc_error *error) {
    if (error != &out_of_memory)
        free(error);
}

void fxcc_bytes_free(fxcc_bytes *bytes) {
    if (!bytes)
        return;
    free(bytes->data);
    *bytes = (fxcc_bytes){0};
}

static fxcc_error *error_of(const Context *cx) {
    size_t bytes = cx->errors.length + 1;
    fxcc_error *error = cx->errors.length ? malloc(sizeof *error + bytes) : NULL;
    if (!error)
        return (fxcc_error *)&out_of_memory;
    *error = (fxcc_error){(fxcc_status)cx->failure, memcpy(error + 1, cx->errors.data, bytes)};
    return error;
}

fxcc_status api_call(void (*body)(Context *, void *), void *data, fxcc_error **error) {
    Context cx = {0};
    fxcc_status status = context_try(&cx, body, data) ? FXCC_OK : (fxcc_status)cx.failure;
    if (error)
        *error = status == FXCC_OK ? NULL : error_of(&cx);
    context_release(&cx);
    return status;
}

void unlock(void *mutex) {
    pthread_mutex_unlock(mutex);
}

void tell_task(const Context *cx, const char *task, int64_t done, int64_t total) {
    if (cx->progress.tell_task)
        cx->progress.tell_task(cx->progress.data, task, done, total);
}

static size_t stated_size(Context *cx, const void *given) {
    enum { LARGEST = 1 << 16 };
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > LARGEST)
        fail(cx, FAIL_ARGUMENT, "a struct's struct_size is %zu; start the struct with FXCC_INIT",
             size);
    return size;
}

void read_options(Context *cx, void *own, size_t size, const void *given) {
    memset(own, 0, size);
    size_t stated = given ? stated_size(cx, given) : 0;
    if (given)
        memcpy(own, given, MIN(size, stated));
    for (size_t at = size; at < stated; at++)
        if (((const char *)given)[at])
            fail(cx, FAIL_UNSUPPORTED,
                 "an option is set that fxcc %s does not have; use a newer library", FXCC_VERSION);
}

void write_result(Context *cx, void *given, const void *own, size_t size) {
    require_argument(cx, given, "the result");
    size_t stated = stated_size(cx, given);
    memset(given, 0, stated);
    memcpy(given, own, MIN(size, stated));
    *(size_t *)given = stated;
}

void require_argument(Context *cx, const void *pointer, const char *name) {
    if (!pointer)
        fail(cx, FAIL_ARGUMENT, "%s is NULL", name);
}

void *heap_alloc(Context *cx, size_t count, size_t size) {
    void *memory = calloc(MAX(count, 1), size);
    if (!memory)
        fail(cx, FAIL_MEMORY, "out of host memory: %zu items of %zu bytes were needed", count,
             size);
    return memory;
}

fxcc_bytes heap_bytes(Context *cx, const void *data, size_t length) {
    return (fxcc_bytes){memcpy(heap_alloc(cx, length + 1, 1), data, length), length};
}

void *result_new(Context *cx, size_t size, Context **own) {
    *own = heap_alloc(cx, 1, sizeof **own + size);
    (*own)->parent = cx;
    return *own + 1;
}

void result_free(void *result) {
    if (!result)
        return;
    context_release((Context *)result - 1);
    free((Context *)result - 1);
}

static void collect_ops(Context *cx, void *data) {
    require_argument(cx, data, "the place for the text");
    Text text = {0};
    list_ops(cx, &text);
    *(fxcc_bytes *)data = heap_bytes(cx, text.data, text.length);
}

fxcc_status fxcc_list_ops(fxcc_bytes *text, fxcc_error **error) {
    return api_call(collect_ops, text, error);
}

static bool is_public(fxcc_dtype dtype) {
    return (unsigned)dtype < DT_INDEX;
}

const char *fxcc_dtype_name(fxcc_dtype dtype) {
    return is_public(dtype) ? dtype_name((DType)dtype) : NULL;
}

size_t fxcc_dtype_size(fxcc_dtype dtype) {
    return is_public(dtype) ? (size_t)dtype_size((DType)dtype) : 0;
}

double fxcc_element_get(fxcc_dtype dtype, const void *data, int64_t index) {
    return is_public(dtype)
               ? scalar_convert(scalar_load((DType)dtype, data, index), (DType)dtype, DT_F64).f
               : 0;
}

void fxcc_element_set(fxcc_dtype dtype, void *data, int64_t index, double value) {
    if (is_public(dtype))
        scalar_store((DType)dtype, data, index,
                     scalar_convert((Scalar){.f = value}, DT_F64, (DType)dtype));
}

static int64_t place_of(const fxcc_value *shape, const int64_t *strides, int64_t index) {
    int64_t place = strides ? 0 : index;
    for (int d = shape->rank - 1; strides && d >= 0; index /= shape->sizes[d--])
        place += index % shape->sizes[d] * strides[d];
    return place;
}

void copy_elements(void *to, fxcc_dtype dtype, const int64_t *strides, const fxcc_value *from) {
    const int64_t *sizes = from->sizes;
    int64_t count = 1, run = 1; // the last dimensions that are dense on both sides go at once
    bool is_dense = true;
    for (int d = 0; d < from->rank; d++)
        if (!sizes[d])
            return;
    for (int d = from->rank - 1; d >= 0; d--) {
        is_dense &= sizes[d] == 1 || ((!strides || strides[d] == count) &&
                                      (!from->strides || from->strides[d] == count));
        count *= sizes[d];
        run = is_dense ? count : run;
    }
    DType source = (DType)from->dtype, target = (DType)dtype;
    for (int64_t i = 0; i < count; i += run) {
        char *place = (char *)to + place_of(from, strides, i) * dtype_size(target);
        const char *start =
            (const char *)from->data + place_of(from, from->strides, i) * dtype_size(source);
        if (source == target)
            memcpy(place, start, (size_t)(run * dtype_size(source)));
        for (int64_t at = 0; source != target && at < run; at++)
            scalar_store(target, place, at,
                         scalar_convert(scalar_load(source, start, at), source, target));
    }
}

const char *numbers_text(Context *cx, const int64_t *numbers, int count) {
    Text text = {0};
    for (int i = 0; i < count; i++)
        text_printf(cx, &text, "%s%" PRId64, i ? ", " : "", numbers[i]);
    return format(cx, "[%s]", text_string(&text));
}
