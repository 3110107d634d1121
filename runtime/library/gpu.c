// The libraries of a device, and its cache of methods.
#include "runtime/library/gpu.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CUBLAS, CUDNN, VENDOR_COUNT };
enum { BUCKETS = 1024, SCRATCH_ALIGNMENT = 256 };

static const Vendor *const vendors[VENDOR_COUNT] = {&cublas_vendor, &cudnn_vendor};
static const int vendor_of[ROUTINE_COUNT] = {
#define ROUTINE(kind, name, library, ...) library,
#include "ir/routines.def"
};

struct Method {
    Method *next;
    int vendor;
    size_t scratch_bytes;
    char *key;
    max_align_t own[]; // the vendor's part, and then the key
};

typedef struct Libraries {
    void *states[VENDOR_COUNT];
    Method *buckets[BUCKETS];
} Libraries;

typedef struct {
    Cuda *cuda;
    void (*body)(Context *, void *);
    const Routine *call;
    const int64_t *symbols;
    const Run *run;
    const Method *method;
    int vendor;
    Problem problem;
    void *fresh; // a state or a method, until it is complete
} Job;

static void run_locked(Context *cx, Job *job) {
    pthread_mutex_lock(&job->cuda->library_lock);
    bool succeeded = cuda_try(cx, job->cuda, job->body, job);
    pthread_mutex_unlock(&job->cuda->library_lock);
    if (!succeeded)
        escape(cx);
}

static void open_vendor(Context *cx, void *data) {
    const Job *job = data;
    vendors[job->vendor]->open(cx, job->fresh);
}

static void *vendor_state(Context *cx, Job *job) {
    const Vendor *vendor = vendors[job->vendor];
    void **state = &job->cuda->libraries->states[job->vendor];
    if (*state)
        return *state;
    job->fresh = heap_alloc(cx, 1, vendor->state_bytes);
    if (context_try(cx, open_vendor, job))
        return *state = job->fresh;
    vendor->close(job->fresh);
    free(job->fresh);
    escape(cx);
}

static void ask_vendor(Context *cx, void *data) {
    const Job *job = data;
    Method *method = job->fresh;
    method->scratch_bytes = vendors[job->vendor]->choose(
        cx, job->cuda->libraries->states[job->vendor], &job->problem, method->own);
}

static void find_method(Context *cx, void *data) {
    Job *job = data;
    if (!job->cuda->libraries)
        job->cuda->libraries = heap_alloc(cx, 1, sizeof(Libraries));
    job->problem = problem_of(job->call, job->symbols);
    job->vendor = vendor_of[job->problem.row->kind];
    const char *key = problem_text(cx, &job->problem);
    size_t length = strlen(key);
    Method **bucket = &job->cuda->libraries->buckets[XXH3_64bits(key, length) % BUCKETS];
    for (job->method = *bucket; job->method; job->method = job->method->next)
        if (!strcmp(job->method->key, key))
            return;
    const Vendor *vendor = vendors[job->vendor];
    void *state = vendor_state(cx, job);
    Method *method = job->fresh =
        heap_alloc(cx, 1, sizeof *method + vendor->method_bytes + length + 1);
    *method = (Method){*bucket, job->vendor};
    method->key = memcpy((char *)method->own + vendor->method_bytes, key, length + 1);
    if (!context_try(cx, ask_vendor, job)) {
        vendor->forget(state, method->own);
        free(method);
        escape(cx);
    }
    job->method = *bucket = method;
}

const Method *choose_method(Context *cx, fxcc_device *device, const Routine *call,
                            const int64_t *symbols) {
    Job job = {device->state, find_method, call, symbols};
    run_locked(cx, &job);
    return job.method;
}

size_t method_scratch_bytes(const Method *method) {
    return method->scratch_bytes ? method->scratch_bytes + SCRATCH_ALIGNMENT : 0;
}

static void enqueue(Context *cx, void *data) {
    const Job *job = data;
    const Run *run = job->run;
    const Method *method = job->method;
    void *pointers[MOST_OPERANDS];
    char *scratch = method->scratch_bytes ? run->scratch : NULL;
    if (scratch)
        scratch += -(uintptr_t)scratch % SCRATCH_ALIGNMENT;
    locate_operands(job->call, run->symbols, run->addresses, pointers);
    vendors[method->vendor]->enqueue(cx, job->cuda->libraries->states[method->vendor], method->own,
                                     pointers, scratch, run->stream);
}

void enqueue_method(Context *cx, fxcc_device *device, const Method *method, const Run *run,
                    const Routine *call) {
    run_locked(cx, &(Job){device->state, enqueue, call, .run = run, .method = method});
}

static void close_in_context(Context *cx, void *data) {
    Libraries *libraries = data;
    for (int i = 0; i < BUCKETS; i++) {
        for (Method *method = libraries->buckets[i], *next; method; method = next) {
            next = method->next;
            vendors[method->vendor]->forget(libraries->states[method->vendor], method->own);
            free(method);
        }
    }
    for (int i = 0; i < VENDOR_COUNT; i++) {
        if (libraries->states[i])
            vendors[i]->close(libraries->states[i]);
        free(libraries->states[i]);
    }
}

void close_libraries(fxcc_device *device) {
    Cuda *cuda = device->state;
    if (cuda->libraries)
        cuda_call_quietly(cuda, close_in_context, cuda->libraries);
    free(cuda->libraries);
}
