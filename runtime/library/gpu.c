// The libraries of a device, and its cache of methods.
#include "runtime/library/gpu.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CUBLAS, CUDNN, VENDOR_COUNT, NO_VENDOR };
enum { BUCKETS = 1024, SCRATCH_ALIGNMENT = 256 };

static const Vendor *const vendors[VENDOR_COUNT] = {&cublas_vendor, &cudnn_vendor};
static const int vendor_of[ROUTINE_COUNT] = {
#define ROUTINE(kind, name, library, ...) library,
#include "ir/routines.def"
};

struct Method {
    Method *next;
    const Vendor *vendor;
    void *state; // the vendor's
    size_t scratch_bytes;
    char *key;
    max_align_t own[]; // the vendor's part, and then the key
};

typedef struct Libraries {
    void *states[VENDOR_COUNT];
    Method *buckets[BUCKETS];
} Libraries;

static void *open_vendor(Context *cx, const Vendor *vendor) {
    void *state = heap_alloc(cx, 1, vendor->state_bytes);
    ON_FAILURE(cx, free, state);
    ON_FAILURE(cx, vendor->close, state);
    vendor->open(cx, state);
    return state;
}

static void free_method(void *data) {
    Method *method = data;
    method->vendor->forget(method->state, method->own);
    free(method);
}

const Method *choose_method(Context *cx, fxcc_device *device, const Routine *call,
                            const int64_t *symbols) {
    Cuda *cuda = device->state;
    LOCK(cx, &cuda->library_lock);
    IN_CONTEXT(cx, cuda);
    if (!cuda->libraries)
        cuda->libraries = heap_alloc(cx, 1, sizeof(Libraries));
    Problem problem = problem_of(call, symbols);
    const char *key = problem_text(cx, &problem);
    size_t length = strlen(key);
    Method **bucket = &cuda->libraries->buckets[XXH3_64bits(key, length) % BUCKETS];
    for (const Method *method = *bucket; method; method = method->next)
        if (!strcmp(method->key, key))
            return method;
    INVARIANT(cx, vendor_of[problem.row->kind] != NO_VENDOR);
    const Vendor *vendor = vendors[vendor_of[problem.row->kind]];
    void **state = &cuda->libraries->states[vendor_of[problem.row->kind]];
    *state = *state ? *state : open_vendor(cx, vendor);
    Method *method = heap_alloc(cx, 1, sizeof *method + vendor->method_bytes + length + 1);
    *method = (Method){*bucket, vendor, *state};
    ON_FAILURE(cx, free_method, method);
    method->key = memcpy((char *)method->own + vendor->method_bytes, key, length + 1);
    method->scratch_bytes = vendor->choose(cx, *state, &problem, method->own);
    return *bucket = method;
}

size_t method_scratch_bytes(const Method *method) {
    return method->scratch_bytes ? method->scratch_bytes + SCRATCH_ALIGNMENT : 0;
}

void enqueue_method(Context *cx, fxcc_device *device, const Method *method, const Run *run,
                    const Routine *call) {
    Cuda *cuda = device->state;
    LOCK(cx, &cuda->library_lock);
    IN_CONTEXT(cx, cuda);
    void *pointers[MOST_OPERANDS];
    char *scratch = method->scratch_bytes ? run->scratch : NULL;
    if (scratch)
        scratch += -(uintptr_t)scratch % SCRATCH_ALIGNMENT;
    locate_operands(call, run->symbols, run->addresses, pointers);
    method->vendor->enqueue(cx, method->state, method->own, pointers, scratch, run->stream);
}

void close_libraries(fxcc_device *device) {
    Libraries *libraries = ((Cuda *)device->state)->libraries;
    Entry entry = libraries ? cuda_enter(NULL, device->state) : (Entry){0};
    for (int i = 0; entry.driver && i < BUCKETS; i++) {
        for (Method *method = libraries->buckets[i], *next; method; method = next) {
            next = method->next;
            free_method(method);
        }
    }
    for (int i = 0; entry.driver && i < VENDOR_COUNT; i++) {
        if (libraries->states[i])
            vendors[i]->close(libraries->states[i]);
        free(libraries->states[i]);
    }
    cuda_leave(&entry);
    free(libraries);
}
