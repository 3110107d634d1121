// Lays a kernel's axes over steps and elements: each axis becomes a digit of its flattened side.
#include "ir/mapping.h"

#include "ir/dots.h"
#include "ir/index.h"
#include "ir/scalar.h"

#include <math.h>

AxisSet schedule_outer(const Kernel *kernel) {
    return kernel_axes(kernel) & ~kernel->schedule.inner & ~kernel->schedule.kept;
}

Expr *schedule_steps(Context *cx, const Kernel *kernel, bool inner) {
    const Schedule *schedule = &kernel->schedule;
    Expr *points = kernel_extent(cx, kernel, inner ? schedule->inner : schedule_outer(kernel));
    if (inner == schedule->vector_outer)
        return points;
    // The threads of a quad take their packets together.
    int64_t unit = schedule->preset == PRESET_MMA ? QUAD : 1;
    return index_scale(cx,
                       index_ceil_div(cx, index_offset(cx, points, schedule->head->hi),
                                      index_const(cx, unit * schedule->vector)),
                       unit);
}

Expr *schedule_outer_groups(Context *cx, const Kernel *kernel) {
    return index_ceil_div(cx, schedule_steps(cx, kernel, false),
                          index_const(cx, kernel->schedule.outer_threads));
}

Expr *schedule_kept_groups(Context *cx, const Kernel *kernel) {
    return index_ceil_div(cx, kernel_extent(cx, kernel, kernel->schedule.kept),
                          index_const(cx, kernel->schedule.preset == PRESET_MMA ? MMA_SIDE : 1));
}

Expr *schedule_blocks(Context *cx, const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    Expr *factors[] = {schedule->blocks, schedule->splits, schedule_kept_groups(cx, kernel)};
    return index_scale(cx, index_product(cx, factors, COUNT_OF(factors)), schedule->cluster);
}

static void set_digits(Context *cx, Mapping *mapping, const Kernel *kernel, AxisSet side,
                       Expr *flat) {
    for (int i = 0; side; i++) {
        int slot = kernel->schedule.order[i];
        if (!(side & AXIS_BIT(slot)))
            continue;
        side &= ~AXIS_BIT(slot);
        substitution_set(&mapping->substitution, slot,
                         side ? index_mod(cx, flat, kernel->extent[slot]) : flat);
        flat = side ? index_div(cx, flat, kernel->extent[slot]) : flat;
    }
}

void mapping_init(Context *cx, Mapping *mapping, const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    Expr *inner_steps = schedule_steps(cx, kernel, true);
    mapping->substitution = substitution_new(cx);
    mapping->axis[SLOT_KEPT] = index_axis(cx, SLOT_KEPT, kernel_extent(cx, kernel, schedule->kept));
    mapping->axis[SLOT_OUTER] = index_axis(cx, SLOT_OUTER, schedule_steps(cx, kernel, false));
    // A single step is left an axis, for traversals tell their values from the row's by it.
    mapping->axis[SLOT_INNER] = expr_intern(cx, (Expr){.op = OP_AXIS,
                                                       .dtype = DT_INDEX,
                                                       .detail = SLOT_INNER,
                                                       .count = 1,
                                                       .args = &inner_steps});
    mapping->axis[SLOT_ELEMENT] = index_axis(cx, SLOT_ELEMENT, index_const(cx, schedule->vector));
    AxisSet sides[] = {[SLOT_OUTER] = schedule_outer(kernel), [SLOT_INNER] = schedule->inner};
    int along = schedule->vector_outer ? SLOT_OUTER : SLOT_INNER,
        across = SLOT_OUTER + SLOT_INNER - along;
    set_digits(cx, mapping, kernel, schedule->kept, mapping->axis[SLOT_KEPT]);
    set_digits(cx, mapping, kernel, sides[across], mapping->axis[across]);
    Expr *flat = index_add(cx, index_scale(cx, mapping->axis[along], schedule->vector),
                           mapping->axis[SLOT_ELEMENT]);
    Expr *points = kernel_extent(cx, kernel, sides[along]);
    flat = index_sub(cx, flat, substitute(&mapping->substitution, schedule->head));
    mapping->valid = index_in_range(cx, flat, points);
    set_digits(cx, mapping, kernel, sides[along], index_within(cx, flat, points));
}

bool packets_straddle(Context *cx, const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    AxisSet fastest = AXIS_BIT(schedule->order[0]);
    Expr *row = kernel->extent[schedule->order[0]];
    return !schedule->vector_outer && schedule->vector > 2 && schedule->inner & fastest &&
           schedule->inner != fastest && row->lo >= schedule->vector &&
           index_alignment(cx, row, schedule->vector) < schedule->vector;
}

typedef struct {
    Mapping *mapping;
    const Kernel *kernel;
    Expr *(*substitute)(Rewriter *, Expr *);
} Straddler;

// What is constant along a row is computed for a packet's two ends, and each element takes one.
static Expr *pick_by_row(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    Straddler *straddler = rewriter->data;
    Mapping *mapping = straddler->mapping;
    const Schedule *schedule = &straddler->kernel->schedule;
    int fastest = schedule->order[0];
    if (e->axes & AXIS_BIT(fastest) || !(e->axes & schedule->inner) || e->dtype == DT_INDEX ||
        e->has & (HAS_REDUCE | HAS_CHECK))
        return straddler->substitute(rewriter, e);
    Expr *mapped = substitute(&mapping->substitution, e);
    Expr *start = at_element(cx, mapping->substitution.axes[fastest], 0);
    return expr_select(cx,
                       index_less(cx, index_add(cx, start, mapping->axis[SLOT_ELEMENT]),
                                  straddler->kernel->extent[fastest]),
                       at_element(cx, mapped, 0), at_element(cx, mapped, schedule->vector - 1));
}

Kernel *mapping_apply(Context *cx, Mapping *mapping, const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    Kernel *mapped = kernel_copy(cx, kernel);
    AxisSet outer = kernel_axes(kernel) & ~schedule->inner;
    EACH (store, mapped->stores) {
        bool is_inner = store->domain & schedule->inner;
        EACH_AXIS (slot, (is_inner ? kernel_axes(kernel) : outer) & ~store->domain)
            store->mask =
                expr_binary(cx, OP_AND, store->mask,
                            index_less(cx, kernel_axis(cx, kernel, slot), index_const(cx, 1)));
        bool has_elements = is_inner || schedule->vector_outer;
        store->domain = BY_OUTER | (is_inner ? BY_INNER : 0) | (has_elements ? BY_ELEMENT : 0);
    }
    Substitution by_row = mapping->substitution;
    Straddler straddler = {mapping, kernel, by_row.rewriter.before};
    by_row.rewriter = (Rewriter){.cx = cx, .before = pick_by_row, .data = &straddler};
    kernel_rewrite(mapped, packets_straddle(cx, kernel) ? &by_row.rewriter
                                                        : &mapping->substitution.rewriter);
    EACH (store, mapped->stores)
        if (store->domain & BY_ELEMENT)
            store->mask = expr_binary(cx, OP_AND, store->mask, mapping->valid);
    return mapped;
}

static Expr *fix_element(Rewriter *rewriter, Expr *e) {
    return !(e->axes & BY_ELEMENT) ? e : e->op == OP_AXIS ? rewriter->data : NULL;
}

Expr *at_element(Context *cx, Expr *e, int element) {
    return rewrite(&(Rewriter){.cx = cx, .before = fix_element, .data = index_const(cx, element)},
                   e);
}

static bool is_convex(Context *cx, Expr *predicate) {
    if (!(predicate->axes & BY_ELEMENT))
        return true;
    if (predicate->op == OP_AND)
        return is_convex(cx, predicate->args[0]) && is_convex(cx, predicate->args[1]);
    Expr *test = predicate->op == OP_NOT ? predicate->args[0] : predicate;
    return test->op == OP_LT && test->args[0]->dtype == DT_INDEX &&
           index_stride(cx, without_predicates(cx, test->args[0]), SLOT_ELEMENT) &&
           index_stride(cx, without_predicates(cx, test->args[1]), SLOT_ELEMENT);
}

int access_width(Context *cx, const Buffer *buffer, Expr *offset, Expr *predicate, int vector) {
    Expr *plain = without_predicates(cx, offset), *stride = index_stride(cx, plain, SLOT_ELEMENT);
    if (!stride || !is_int(stride, 1) || !is_convex(cx, predicate))
        return 0;
    return index_alignment(cx, at_element(cx, plain, 0),
                           MIN(vector, buffer->alignment / dtype_size(buffer->dtype)));
}

// Finds the elements that lie in the run and share its predicate. False unless those are all but
// the ends, and need each of its loads: one that none needs could lie outside the buffer.
static bool gather_elements(Context *cx, Run *run, Expr *predicate, int vector) {
    uint64_t loads = 0;
    run->count = 0;
    for (int element = 0; element < vector; element++) {
        int64_t place = at_element(cx, run->place, element)->lo;
        if (place >= 0 && place < run->length &&
            at_element(cx, predicate, element) == run->predicate) {
            run->first = run->count++ ? run->first : element;
            loads |= (uint64_t)1 << place / run->width;
        } else if (element > 0 && element < vector - 1) {
            return false;
        }
    }
    return run->count > 1 && __builtin_popcountll(loads) == run->length / run->width;
}

Run run_of_load(Context *cx, const Buffer *buffer, Expr *offset, int vector) {
    if (!(offset->axes & BY_ELEMENT) ||
        offset->has & (HAS_LOAD | HAS_REDUCE | HAS_SEED | HAS_CHECK))
        return (Run){0};
    Expr *plain = without_predicates(cx, offset), *middle = at_element(cx, plain, vector / 2);
    Expr *apart = index_sub(cx, plain, middle);
    int64_t reach = (int64_t)2 * vector;
    if (apart->axes != BY_ELEMENT || apart->has & HAS_SYMBOL || apart->lo < -reach ||
        apart->hi >= apart->lo + reach)
        return (Run){0};
    Expr *predicate = predicate_of_offset(cx, offset);
    Run run = {.length = (int)ceil_power_of_two(MAX(apart->hi - apart->lo, 2)),
               .predicate = at_element(cx, predicate, vector / 2)};
    int widest = index_alignment(cx, buffer->elements,
                                 MIN(run.length, buffer->alignment / dtype_size(buffer->dtype)));
    for (run.width = widest; run.width > 1; run.width /= 2) {
        Expr *skew = index_mod(cx, middle, index_const(cx, run.width));
        for (int64_t before = skew->lo; is_const(skew) && before < run.length;
             before += run.width) {
            run.place = index_offset(cx, apart, before);
            run.start = index_offset(cx, middle, -before);
            if (gather_elements(cx, &run, predicate, vector))
                return run;
        }
    }
    return (Run){0};
}

double planned_stride(Context *cx, Expr *offset, int slot) {
    if (!(offset->axes & AXIS_BIT(slot)))
        return 0;
    Expr *stride = index_stride(cx, without_predicates(cx, offset), slot);
    return stride ? fabs((double)size_evaluate(stride, cx->planned).i) : 0;
}

bool is_major(AccessList accesses, const Access *access) {
    double most = 0;
    EACH (other, accesses)
        most = fmax(most, other->bytes);
    return access->bytes * 8 >= most;
}

bool is_transposed(Context *cx, const Kernel *kernel, AccessList accesses, const Access *access) {
    enum { FAR_APART = 8, LONGEST_ROW = 2048 };
    const Schedule *schedule = &kernel->schedule;
    AxisSet side = schedule->vector_outer ? schedule->inner : schedule_outer(kernel);
    if (!side || access->offset->has & (HAS_LOAD | HAS_REDUCE | HAS_SEED) ||
        access->buffer->is_mutated || !is_major(accesses, access))
        return false;
    const int *fastest = schedule->order;
    while (!(side & AXIS_BIT(*fastest)))
        fastest++;
    double along = planned_stride(cx, access->offset, *fastest),
           across = planned_stride(cx, access->offset, schedule->order[0]);
    if (schedule->vector_outer)
        return along >= 1 && along <= 2 && across >= FAR_APART;
    // A block holds several whole rows.
    return schedule->preset == PRESET_ROW && !schedule->dots && along == 1 &&
           across >= FAR_APART / 2.0 && schedule->inner & AXIS_BIT(schedule->order[0]) &&
           kernel_extent(cx, kernel, schedule->inner)->hi <= LONGEST_ROW;
}
