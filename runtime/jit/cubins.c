// Distinct kernels are grouped into batches, each one NVRTC program and one cache entry. Batches
// that the cache lacks are compiled on as many threads as there are cores.
#include "runtime/jit/cubins.h"

#include "codegen/codegen.h"
#include "ir/map.h"
#include "runtime/jit/cache.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// A program costs NVRTC 25 ms before any kernel, about as much as SMALL_BATCH bytes of kernels do.
// The grouping ignores the number of cores, so that it gives the same cache keys everywhere.
enum { SMALL_BATCH = 2500, USEFUL_BATCHES = 32, THREAD_STACK = 16 << 20 };

typedef struct {
    Text kernels;
    const char *source;
    CacheKey key;
    int arch;
    Context cx; // of the thread that compiles it
    Image image;
} Batch;

typedef struct {
    Cache cache;
    VEC(Batch) batches;
    VEC(Batch *) missing;
    atomic_int next;
    atomic_bool has_failed;
    ImageList *images;
    Progress progress;
    pthread_mutex_t progress_lock;
    int finished;
} Work;

static void group_kernels(Context *cx, Work *work, Step *steps, int count) {
    Map first_of = {0};
    size_t total = 0;
    for (const Step *step = steps; step < steps + count; step++)
        if (step->kind == STEP_KERNEL && !names_get(&first_of, step->anonymous)) {
            names_put(cx, &first_of, step->anonymous, step);
            total += strlen(step->anonymous);
        }
    size_t room = MAX(SMALL_BATCH, total / USEFUL_BATCHES), filled = 0;
    for (Step *step = steps; step < steps + count; step++) {
        if (step->kind != STEP_KERNEL)
            continue;
        const Step *first = names_get(&first_of, step->anonymous);
        step->function = first->name;
        step->image = first->image;
        if (first != step)
            continue;
        size_t length = strlen(first->anonymous);
        if (!work->batches.count || filled + length > room) {
            PUSH(cx, work->batches, (Batch){0});
            filled = 0;
        }
        filled += length;
        step->image = work->images->count + work->batches.count - 1;
        text_printf(cx, &work->batches.items[work->batches.count - 1].kernels, "%s\n", first->code);
    }
}

static void compile_batch(Context *cx, void *data) {
    Batch *batch = data;
    batch->image = nvrtc_compile(cx, batch->source, batch->arch, false);
}

static void tell_progress(Work *work, int finished) {
    if (!work->progress.tell)
        return;
    pthread_mutex_lock(&work->progress_lock);
    work->finished += finished;
    work->progress.tell(work->progress.data, work->finished, work->missing.count);
    pthread_mutex_unlock(&work->progress_lock);
}

static void *compile_missing(void *data) {
    Work *work = data;
    for (int i; !work->has_failed && (i = work->next++) < work->missing.count;) {
        Batch *batch = work->missing.items[i];
        if (context_try(&batch->cx, compile_batch, batch))
            cache_put(&work->cache, batch->key, batch->image);
        else
            work->has_failed = true;
        tell_progress(work, 1);
    }
    return NULL;
}

static int longest_first(const void *a, const void *b) {
    size_t first = (*(Batch *const *)a)->kernels.length,
           second = (*(Batch *const *)b)->kernels.length;
    return (first < second) - (first > second);
}

// The calling thread works too, so a thread that cannot start costs only time.
static void compile_in_parallel(Work *work) {
    qsort((void *)work->missing.items, (size_t)work->missing.count, sizeof(Batch *), longest_first);
    tell_progress(work, 0);
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores), started = 0;
    pthread_t threads[USEFUL_BATCHES];
    wanted = MIN(MIN(wanted, work->missing.count), COUNT_OF(threads));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    while (started + 1 < wanted &&
           !pthread_create(&threads[started], &attributes, compile_missing, work))
        started++;
    pthread_attr_destroy(&attributes);
    compile_missing(work);
    while (started)
        pthread_join(threads[--started], NULL);
}

static void release_batches(void *work) {
    EACH (batch, ((Work *)work)->batches)
        context_release(&batch->cx);
}

void compile_steps(Context *cx, Step *steps, int count, int arch, ImageList *images) {
    Work work = {.cache = cache_from_environment(cx),
                 .images = images,
                 .progress = cx->progress,
                 .progress_lock = PTHREAD_MUTEX_INITIALIZER};
    group_kernels(cx, &work, steps, count);
    const char *compiler = work.batches.count ? nvrtc_identity(cx) : NULL;
    EACH (batch, work.batches) {
        batch->source = with_prelude(cx, batch->kernels.data, true);
        batch->arch = arch;
        batch->key = cache_key(compiler, arch, batch->source);
        batch->image = cache_get(cx, &work.cache, batch->key);
        if (!batch->image.data)
            PUSH(cx, work.missing, batch);
    }
    if (work.missing.count)
        compile_in_parallel(&work);
    DEFER(cx, release_batches, &work);
    EACH (batch, work.missing) {
        if ((*batch)->cx.failure)
            pass_on_failure(cx, &(*batch)->cx);
        (*batch)->image.data = arena_copy(cx, (*batch)->image.data, (*batch)->image.length, 1);
    }
    EACH (batch, work.batches)
        PUSH(cx, *images, batch->image);
}
