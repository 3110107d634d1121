// Schedules the threads of one launch, as unkindly as a GPU may: clusters, blocks, warps and lanes
// come in scrambled orders, and each runs as far ahead of the others as its barriers let it.
#include "ir/scalar.h"
#include "runtime/emulator/emulator.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    Context *cx;
    EmuModule *module;
    const Step *step;
    EmuGrid *grid;
    unsigned char *fibers; // for each, a stack and then its copies
    EmuThread *threads;    // of the running cluster, block after block
    unsigned per_block;    // fibers
    uint64_t random;
} Scheduler;

// The odd lines keep the tops of the stacks out of each other's cache sets.
enum { STACK_BYTES = (256 << 10) + 5 * 64 };
static const size_t fiber_bytes = STACK_BYTES + EMU_MAX_COPIES * sizeof(EmuCopy);

// A walk over 0 to count - 1 in steps that are coprime to count.
typedef struct {
    unsigned count, at, step;
} Order;

static Order scramble(Scheduler *s, unsigned count) {
    if (count < 2)
        return (Order){1, 0, 0};
    s->random = s->random * 6364136223846793005U + 1442695040888963407U;
    Order order = {count, (unsigned)(s->random >> 40) % count, (unsigned)(s->random >> 20) % count};
    while (gcd(order.step, count) != 1)
        order.step++;
    return order;
}

static unsigned next(Order *order) {
    order->at += order->step;
    return order->at -= order->at >= order->count ? order->count : 0;
}

_Noreturn static void accuse(const Scheduler *s, const EmuThread *thread, const char *deed) {
    fail(s->cx, FAIL_INTERNAL,
         "internal error: in %s, thread %u of block %u %s; please report this graph", s->step->name,
         thread->index, s->grid->first_block + thread->rank, deed);
}

static const char *describe_address(const Scheduler *s, unsigned long address) {
    const EmuGrid *grid = s->grid;
    EmuRegion nearest = {0};
    unsigned long least = ULONG_MAX;
    for (unsigned i = 0; i < (unsigned)grid->region_count + grid->cluster; i++) {
        EmuRegion region = i < grid->cluster
                               ? (EmuRegion){(uintptr_t)grid->shared + i * grid->shared_pitch,
                                             grid->shared_bytes, true, "shared memory"}
                               : grid->regions[i - grid->cluster];
        unsigned long end = region.start + region.bytes;
        unsigned long distance =
            address < region.start ? region.start - address : MAX(address + 1, end) - end;
        if (distance < least) {
            least = distance;
            nearest = region;
        }
    }
    return format(s->cx, "offset %ld of %s (%lu bytes)", (long)(address - nearest.start),
                  nearest.name, nearest.bytes);
}

_Noreturn static void report_fault(const Scheduler *s, const EmuThread *thread) {
    static const char *const problems[] = {
        [EMU_OUT_OF_BOUNDS] = "which is out of bounds",
        [EMU_MISALIGNED] = "which is misaligned",
        [EMU_READ_ONLY] = "which is read-only",
        [EMU_PEER_NOT_STARTED] = "in a peer that no barrier has shown to be running",
    };
    const EmuFault *fault = &s->grid->fault;
    if (fault->kind == EMU_MISUSE)
        accuse(s, thread, fault->text);
    const EmuTouch *rival = &s->grid->rival;
    const char *problem =
        fault->kind != EMU_RACE
            ? problems[fault->kind]
            : format(s->cx, "which thread %u of block %u %s with no barrier between", rival->index,
                     s->grid->first_block + rival->rank, fault->is_write ? "reads" : "writes");
    accuse(s, thread,
           format(s->cx, "%s %lu bytes at %s, %s", fault->is_write ? "writes" : "reads",
                  fault->bytes, describe_address(s, fault->address), problem));
}

static const char *whereabouts(const Scheduler *s, const EmuThread *thread) {
    static const char *const places[] = {
        [EMU_AT_WARP_EXCHANGE] = "a shuffle or vote",
        [EMU_AT_BLOCK_BARRIER] = "the block's barrier",
        [EMU_AT_CLUSTER_BARRIER] = "the cluster's barrier",
    };
    return thread->status == EMU_EXITED
               ? "has exited"
               : format(s->cx, "waits at %s on line %d", places[thread->status], thread->line);
}

static bool wait_together(const EmuThread *a, const EmuThread *b) {
    return a->status == b->status && a->line == b->line &&
           (a->status != EMU_AT_WARP_EXCHANGE || a->mask == b->mask);
}

// Completes the exchange at which `first` waits, if all of its mask that still run are there.
static bool release_exchange(const Scheduler *s, EmuThread *warp, unsigned lanes,
                             const EmuThread *first) {
    unsigned present = 0, ballot = 0;
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (!(first->mask >> lane & 1) || warp[lane].status == EMU_EXITED)
            continue;
        if (!wait_together(first, warp + lane))
            return false;
        present |= 1U << lane;
        ballot |= (unsigned)(warp[lane].value & 1) << lane;
    }
    for (unsigned lane = 0; lane < lanes; lane++) {
        EmuThread *thread = warp + lane;
        if (!(present >> lane & 1))
            continue;
        if (thread->source >= 0 && !(present >> thread->source & 1))
            accuse(s, thread,
                   format(s->cx, "shuffles on line %d from lane %d, which takes no part",
                          thread->line, thread->source));
        thread->result = thread->source < 0 ? ballot : warp[thread->source].value;
        thread->status = EMU_READY;
    }
    return true;
}

static void run_warp(Scheduler *s, EmuThread *warp, unsigned lanes) {
    for (bool released = true; released;) {
        Order order = scramble(s, lanes);
        for (unsigned i = 0; i < lanes; i++) {
            EmuThread *thread = warp + next(&order);
            if (thread->status == EMU_READY)
                s->module->resume(s->grid, thread);
            if (thread->status == EMU_FAULTED)
                report_fault(s, thread);
        }
        released = false;
        for (unsigned lane = 0; lane < lanes; lane++)
            if (warp[lane].status == EMU_AT_WARP_EXCHANGE)
                released |= release_exchange(s, warp, lanes, warp + lane);
    }
}

static bool release_block_barrier(const Scheduler *s, EmuThread *block) {
    unsigned long long votes = 0;
    for (unsigned i = 0; i < s->per_block; i++) {
        if (block[i].status != EMU_AT_BLOCK_BARRIER || !wait_together(block, block + i))
            return false;
        votes += block[i].value;
    }
    for (unsigned i = 0; i < s->per_block; i++) {
        block[i].result = votes;
        block[i].status = EMU_READY;
    }
    return true;
}

static void run_block(Scheduler *s, EmuThread *block) {
    unsigned warps = (s->per_block + EMU_WARP - 1) / EMU_WARP;
    do {
        Order order = scramble(s, warps);
        for (unsigned i = 0; i < warps; i++) {
            unsigned first = next(&order) * EMU_WARP;
            run_warp(s, block + first, MIN(s->per_block - first, EMU_WARP));
        }
    } while (release_block_barrier(s, block));
}

// A thread that has exited counts as having arrived.
static bool release_cluster_barrier(const Scheduler *s, EmuThread *end) {
    unsigned complete = UINT_MAX;
    for (const EmuThread *thread = s->threads; thread < end; thread++)
        if (thread->status != EMU_EXITED)
            complete = MIN(complete, thread->arrivals);
    bool released = false;
    for (EmuThread *thread = s->threads; thread < end; thread++) {
        if (thread->status == EMU_AT_CLUSTER_BARRIER && thread->arrivals <= complete) {
            thread->status = EMU_READY;
            released = true;
        }
    }
    return released;
}

// Nothing can run any more, so a thread that has not exited never will.
static void require_no_deadlock(const Scheduler *s, const EmuThread *end) {
    const EmuThread *stuck = s->threads;
    while (stuck < end && stuck->status == EMU_EXITED)
        stuck++;
    if (stuck == end)
        return;
    const EmuThread *other = s->threads + (size_t)stuck->rank * s->per_block;
    if (stuck->status != EMU_AT_BLOCK_BARRIER)
        other = stuck;
    while (other + 1 < end &&
           (wait_together(stuck, other) ||
            (stuck->status != EMU_AT_BLOCK_BARRIER && other->status == EMU_EXITED)))
        other++;
    accuse(s, stuck,
           format(s->cx, "%s for ever, since thread %u of block %u %s", whereabouts(s, stuck),
                  other->index, s->grid->first_block + other->rank, whereabouts(s, other)));
}

static void require_outlived_peers(const Scheduler *s, const EmuThread *block) {
    for (unsigned i = 0; i < s->per_block; i++)
        if (block[i].waits >= s->grid->needed_waits[block->rank])
            return;
    accuse(s, block, "may exit while a peer still uses its shared memory");
}

static void run_cluster(Scheduler *s) {
    EmuGrid *grid = s->grid;
    EmuThread *end = s->threads;
    for (unsigned rank = 0; rank < grid->cluster; rank++) {
        memset(grid->shared + rank * grid->shared_pitch, EMU_POISON, grid->shared_bytes);
        grid->needed_waits[rank] = 0;
        for (unsigned index = 0; index < s->per_block; index++, end++) {
            unsigned char *stack = s->fibers + (size_t)(end - s->threads) * fiber_bytes;
            *end = (EmuThread){.index = index,
                               .rank = rank,
                               .stack = stack,
                               .copies = (EmuCopy *)(stack + STACK_BYTES)};
        }
    }
    do {
        Order order = scramble(s, grid->cluster);
        for (unsigned i = 0; i < grid->cluster; i++)
            run_block(s, s->threads + (size_t)next(&order) * s->per_block);
    } while (release_cluster_barrier(s, end));
    require_no_deadlock(s, end);
    for (const EmuThread *block = s->threads; block < end; block += s->per_block)
        require_outlived_peers(s, block);
}

static void run_clusters(Context *cx, void *data) {
    Scheduler *s = data;
    EmuGrid *grid = s->grid;
    if (!s->step->synchronizes) {
        unsigned *serial = NEW_ARRAY(cx, unsigned, grid->threads);
        Order order = scramble(s, grid->threads);
        for (unsigned i = 0; i < grid->threads; i++)
            serial[i] = next(&order);
        grid->serial_order = serial;
    }
    unsigned clusters = grid->blocks / grid->cluster;
    Order order = scramble(s, clusters);
    for (unsigned i = 0; i < clusters; i++) {
        grid->first_block = next(&order) * grid->cluster;
        run_cluster(s);
    }
}

void emulate_grid(Context *cx, EmuModule *module, const Step *step, EmuGrid *grid) {
    Scheduler s = {.cx = cx,
                   .module = module,
                   .step = step,
                   .grid = grid,
                   .per_block = step->synchronizes ? grid->threads : 1,
                   .random = grid->blocks};
    size_t fibers = (size_t)s.per_block * grid->cluster;
    s.threads = NEW_ARRAY(cx, EmuThread, fibers);
    grid->needed_waits = NEW_ARRAY(cx, unsigned, grid->cluster);
    grid->stack_bytes = STACK_BYTES;
    // Wide gaps, so that a stray access lands in no other block's memory and on no stack.
    grid->shared_pitch = 1 << 20;
    size_t shared_bytes = (grid->cluster + 1) * grid->shared_pitch;
    size_t history_bytes = grid->cluster * grid->shared_bytes * sizeof(EmuHistory);
    size_t bytes = shared_bytes + fibers * fiber_bytes + history_bytes;
    unsigned char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        fail(cx, FAIL_MEMORY,
             "out of host memory: the emulator needs %zu bytes of address space for the threads "
             "of %s; raise the process's limit",
             bytes, step->name);
    // A thread touches a page or two of its stack.
    (void)madvise(memory, bytes, MADV_NOHUGEPAGE);
    grid->shared = memory + grid->shared_pitch;
    s.fibers = memory + shared_bytes;
    grid->history = (EmuHistory *)(memory + bytes - history_bytes);

    pthread_mutex_lock(&module->lock);
    bool finished = context_try(cx, run_clusters, &s);
    pthread_mutex_unlock(&module->lock);
    munmap(memory, bytes);
    if (!finished)
        escape(cx);
}
