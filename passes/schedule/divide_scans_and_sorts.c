// Divides scans and sorts into phases, and lays each over the GPU. A row that one team cannot take
// is cut into chunks: a scan finds their totals first, and a sort merges them or selects again.
#include "ir/scan_sort.h"

#include "ir/index.h"
#include "ir/scalar.h"
#include "ir/uses.h"
#include "passes/passes.h"

#include <math.h>

enum { LEAST_THREADS = 128, WORD_BYTES = 4 };

typedef struct {
    Context *cx;
    Plan *plan;
    ScanSort whole;
    KernelList *phases;
} Divider;

static int fitted(int64_t wanted, int least, int most) {
    return (int)MAX(least, MIN(ceil_power_of_two(wanted), most));
}

static View add_scratch(const Divider *d, const char *name, Expr *count, int bytes) {
    Context *cx = d->cx;
    Expr *words = index_scale(cx, count, bytes / WORD_BYTES);
    Expr *layout[] = {d->whole.rows, words, words, index_const(cx, 1)};
    Expr **kept = arena_copy(cx, layout, COUNT_OF(layout), sizeof(Expr *));
    Buffer *buffer =
        plan_add_buffer(cx, d->plan, name, DT_I32, index_product(cx, layout, 2), d->whole.node);
    return (View){buffer, 2, kept, kept + 2, index_const(cx, 0)};
}

static void add_phase(const Divider *d, ScanSort phase) {
    phase.threads = MAX(phase.team, LEAST_THREADS);
    Kernel *kernel = scan_sort_kernel(d->cx, phase);
    // Without a stated occupancy, ptxas spills some selections to reach a higher one.
    kernel->schedule.occupancy = phase.phase == PHASE_SELECT ? 2 : 0;
    PUSH(d->cx, *d->phases, kernel);
}

static void divide_scan(const Divider *d) {
    enum { THREAD_BYTES = 32, MOST_ITEMS = 8, COLUMNS = 16, TEAM = 256 };
    Context *cx = d->cx;
    ScanSort scan = d->whole;
    View results = scan.values.buffer ? scan.values : scan.places;
    double length = planned(cx, scan.length), rows = planned(cx, scan.rows),
           busy = (double)d->plan->target.multiprocessors * TEAM;
    scan.phase = PHASE_SCAN;
    scan.across = planned(cx, results.stride[results.rank - 1]) >= COLUMNS;
    int widest = dtype_size(scan.places.buffer ? DT_I64 : scan.result);
    scan.items = fitted((int64_t)length, 1,
                        scan.across ? MOST_ITEMS : MIN(THREAD_BYTES / widest, MOST_ITEMS));
    scan.team = scan.across ? 1
                            : fitted((int64_t)ceil(length / scan.items), 1,
                                     rows * TEAM < 2 * busy ? 2 * TEAM : TEAM);
    // Each team also adds up the totals before its chunk, which the square root keeps cheap.
    int round = scan.team * scan.items;
    double chunks =
        fmin(fmin(ceil(4 * busy / (rows * scan.team)), ceil(length / round)), sqrt(length));
    if (rows * scan.team >= busy || length <= 4 * round)
        chunks = 1;
    Expr *rounds = index_ceil_div(cx, scan.length, index_const(cx, (int64_t)chunks * round));
    scan.span = index_scale(cx, rounds, round);
    scan.chunks = index_const(cx, (int64_t)chunks);
    if (is_const(scan.length))
        scan.chunks = index_ceil_div(cx, scan.length, scan.span);
    if (!is_int(scan.chunks, 1)) {
        ScanSort totals = scan;
        totals.phase = PHASE_TOTALS;
        totals.values = totals.places = (View){0};
        scan.earlier = totals.later = add_scratch(d, "totals", scan.chunks, SCAN_STATE_BYTES);
        add_phase(d, totals);
    }
    add_phase(d, scan);
}

// A bound of `size` that the variant holds to. The number of phases depends on it, so a large
// symbolic size gets a variant for each power of two.
static int64_t bound_of(Context *cx, Expr *size) {
    if (is_const(size) || size->hi <= MOST_SELECTED)
        return size->hi;
    int64_t bound = ceil_power_of_two(example_of(cx, size));
    decide_less(cx, index_const(cx, bound), size);
    decide_less(cx, index_const(cx, bound / 2), size);
    return bound;
}

// What is left of `length` entries when each `run` of them is cut to `keep`.
static Expr *entries_left(Context *cx, Expr *length, int64_t run, int64_t keep) {
    Expr *each = index_const(cx, run);
    return keep >= run
               ? length
               : index_add(cx, index_scale(cx, index_div(cx, length, each), keep),
                           index_min(cx, index_mod(cx, length, each), index_const(cx, keep)));
}

// Adds a phase of a sort, and returns the start of the next. It leaves `left` entries of each row,
// or the results if that is NULL.
static ScanSort add_sort_phase(const Divider *d, ScanSort phase, Expr *left) {
    View operand = d->whole.operand;
    ScanSort next = d->whole;
    next.operand = (View){0};
    next.length = left;
    if (left) {
        phase.values = phase.places = (View){0};
        phase.arrangement = ARRANGE_SORTED;
        next.earlier = phase.later = add_scratch(d, "entries", left, phase.entry_bytes);
    } else {
        phase.keep = d->whole.keep;
    }
    // A key holds neither the sign of a zero nor the bits of a NaN, so those are read again.
    if (!phase.operand.buffer && phase.values.buffer && is_float(phase.dtype)) {
        phase.operand = operand;
        phase.operand.size = phase.values.size;
    }
    add_phase(d, phase);
    return next;
}

static void divide_selection(const Divider *d, int64_t length, int64_t keep) {
    enum { TEAM = 256, THREAD_BYTES = 192, MOST_ITEMS = 24, FEW_ITEMS = 8 };
    Context *cx = d->cx;
    for (ScanSort phase = d->whole;;) {
        double busy = planned(cx, phase.rows) * (double)length / d->plan->target.multiprocessors;
        int most = MIN(THREAD_BYTES / phase.entry_bytes, MOST_ITEMS);
        // Short chunks fill an idle GPU, unless they would cost another phase.
        if (length > (int64_t)TEAM * most && busy < TEAM * most)
            most /= 2;
        phase.phase = PHASE_SELECT;
        phase.team = fitted(MAX(ceil_quotient(length, FEW_ITEMS), 2 * keep), WARP, TEAM);
        phase.items = (int)MIN(ceil_quotient(length, phase.team), most);
        int64_t span = (int64_t)phase.team * phase.items;
        phase.span = index_const(cx, span);
        phase.keep = index_const(cx, keep);
        phase.most_kept = (int)keep;
        phase.chunks =
            length <= span ? index_const(cx, 1) : index_ceil_div(cx, phase.length, phase.span);
        phase = add_sort_phase(d, phase,
                               length <= span ? NULL : entries_left(cx, phase.length, span, keep));
        if (length <= span)
            return;
        length = ceil_quotient(length, span) * keep;
    }
}

enum { MERGE_TEAM = 256, MERGE_ITEMS = 8 };

// A phase that joins pairs of runs into runs of `run` elements, cut to `keep`.
static void threads_for_merge(const Divider *d, ScanSort *phase, int64_t run, int64_t keep,
                              bool is_last) {
    Context *cx = d->cx;
    Expr *tile = index_const(cx, (int64_t)MERGE_TEAM * MERGE_ITEMS);
    phase->phase = PHASE_MERGE;
    phase->items = MERGE_ITEMS;
    phase->team = MERGE_TEAM;
    phase->chunks = is_last
                        ? index_ceil_div(cx, d->whole.keep, tile)
                        : index_mul(cx, index_ceil_div(cx, d->whole.length, index_const(cx, run)),
                                    index_ceil_div(cx, index_const(cx, MIN(run, keep)), tile));
}

static void threads_for_ranking(Context *cx, ScanSort *phase, int ways) {
    phase->phase = PHASE_RANK;
    phase->items = ways;
    phase->team = LEAST_THREADS;
    phase->chunks = index_ceil_div(cx, phase->length, index_const(cx, phase->team));
}

static void divide_merge_sort(const Divider *d, int64_t length, int64_t keep) {
    enum { SORT_TEAM = 512, BRIEF_ITEMS = 4, BRIEF_LENGTH = 1024, MOST_WAYS = 8 };
    Context *cx = d->cx;
    const Target *target = &d->plan->target;
    ScanSort phase = d->whole;
    // Where the GPU has a thread for each entry, time goes on waiting and not on work.
    bool ranks = length > BRIEF_LENGTH &&
                 planned(cx, phase.rows) * (double)length <=
                     (double)target->multiprocessors * target->threads_per_multiprocessor;
    bool fits = SORT_TEAM * (MERGE_ITEMS + 1) * phase.entry_bytes <= target->shared_bytes;
    phase.phase = PHASE_SORT;
    phase.items = fitted(ceil_quotient(length, MERGE_ITEMS), 1, ranks ? BRIEF_ITEMS : MERGE_ITEMS);
    phase.team = ranks
                     ? LEAST_THREADS
                     : fitted(ceil_quotient(length, phase.items), 1, fits ? SORT_TEAM : MERGE_TEAM);
    int64_t run = (int64_t)phase.team * phase.items;
    phase.span = index_const(cx, run);
    phase.chunks =
        length <= run ? index_const(cx, 1) : index_ceil_div(cx, phase.length, phase.span);
    while (run < length) {
        Expr *written = phase.keep = index_const(cx, MIN(run, keep));
        phase = add_sort_phase(d, phase, entries_left(cx, d->whole.length, run, keep));
        phase.span = written;
        int ways = ranks ? fitted(ceil_quotient(length, run), 2, MOST_WAYS) : 2;
        run *= ways;
        if (ranks)
            threads_for_ranking(cx, &phase, ways);
        else
            threads_for_merge(d, &phase, run, keep, run >= length);
    }
    add_sort_phase(d, phase, NULL);
}

static void divide_sort(Divider *d) {
    ScanSort *whole = &d->whole;
    int64_t length = bound_of(d->cx, whole->length),
            keep = MIN(bound_of(d->cx, whole->keep), length);
    // An entry has two halves, and its place is never all ones.
    whole->entry_bytes = 2 * MAX(dtype_size(whole->dtype), length <= UINT16_MAX ? 2 : 4);
    if (whole->arrangement != ARRANGE_SORTED || (keep <= MOST_SELECTED && keep < length))
        divide_selection(d, length, keep);
    else
        divide_merge_sort(d, length, keep);
}

static View if_needed(const Uses *uses, View view) {
    return view.buffer && is_observed(uses, view.buffer) ? view : (View){0};
}

void divide_scans_and_sorts(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    KernelList divided = {0};
    EACH (kernel, plan->kernels) {
        const ScanSort *work = (*kernel)->scan_sort;
        if (!work) {
            PUSH(cx, divided, *kernel);
            continue;
        }
        Divider d = {cx, plan, *work, &divided};
        d.whole.dtype = work->operand.buffer->dtype;
        d.whole.result = work->values.buffer->dtype;
        d.whole.rows = index_product(cx, work->operand.size, work->operand.rank - 1);
        d.whole.length = row_length(work->operand);
        d.whole.keep = row_length(work->values);
        d.whole.values = if_needed(&uses, work->values);
        d.whole.places = if_needed(&uses, work->places);
        if (!d.whole.values.buffer && !d.whole.places.buffer)
            continue;
        if (work->op == ROW_SORT)
            divide_sort(&d);
        else
            divide_scan(&d);
    }
    plan->kernels = divided;
}
