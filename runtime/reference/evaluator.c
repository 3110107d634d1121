// The reference evaluator: runs the unfused kernels on the host, a block of points at a time. It is
// the meaning of every op, so it stays plain and accumulates in double.
#include "ir/index.h"
#include "ir/scalar.h"
#include "ir/walk.h"
#include "runtime/device.h"
#include "runtime/reference/routines.h"
#include "runtime/reference/scan_sort.h"

#include <math.h>
#include <stdio.h>

enum { BLOCK = 256, MAX_OPERANDS = 64 };

typedef struct {
    Scalar part[2];
    int64_t count;
} State;

typedef struct {
    Context *cx;
    const Run *run;
    const Kernel *kernel;
    uint64_t seed;
    Map columns; // node -> its values at the block's points
    Map states;  // reduction -> a State for each point of the store's domain
    int64_t at[MAX_AXES][BLOCK];
    int64_t first, inner; // the block's first point, and the points that share a State
    int count;
} Evaluator;

static Scalar *column_of(Evaluator *ev, const Expr *e) {
    Scalar *column = map_get(&ev->columns, e);
    if (!column)
        map_put(ev->cx, &ev->columns, e, column = NEW_ARRAY(ev->cx, Scalar, BLOCK));
    return column;
}

static void evaluate_load(Evaluator *ev, const Buffer *buffer, DType dtype, const Scalar *offsets,
                          Scalar *out) {
    int64_t elements = size_evaluate(buffer->elements, ev->run->symbols).i;
    const void *base = ev->run->addresses[buffer->id];
    for (int i = 0; i < ev->count; i++) {
        INVARIANT(ev->cx, offsets[i].i >= 0 && offsets[i].i < elements);
        out[i] = scalar_load(dtype, base, offsets[i].i);
    }
}

static void evaluate_check(Evaluator *ev, Expr *e, Scalar *const *args) {
    const Scalar *guard = column_of(ev, map_get(ev->run->module, e));
    Control *control = ev->run->control;
    for (int i = 0; i < ev->count && !control->bad_node; i++) {
        if (guard[i].i && (args[0][i].i < args[1][i].i || args[0][i].i >= args[2][i].i)) {
            control->bad_node = e->detail + 1;
            control->bad_index = args[0][i].i;
        }
    }
}

static void evaluate_node(Evaluator *ev, Expr *e) {
    Scalar *out = column_of(ev, e), *args[MAX_OPERANDS], operands[MAX_OPERANDS];
    for (int a = 0; a < e->count; a++)
        args[a] = column_of(ev, e->args[a]);
    if (e->op == OP_CHECKED)
        evaluate_check(ev, e, args);
    const State *states = e->op == OP_RESULT ? map_get(&ev->states, e->args[0]) : NULL;
    if (e->op == OP_BITCAST && e->args[0]->op == OP_LOAD) {
        evaluate_load(ev, e->args[0]->buffer, e->dtype, column_of(ev, e->args[0]->args[0]), out);
        return;
    }
    switch (e->op) {
    case OP_REDUCE: return;
    case OP_LOAD: evaluate_load(ev, e->buffer, e->dtype, args[0], out); return;
    case OP_AXIS:
        for (int i = 0; i < ev->count; i++)
            out[i].i = ev->at[e->detail][i];
        return;
    case OP_RESULT:
        for (int i = 0; i < ev->count; i++)
            out[i] = scalar_convert(states[(ev->first + i) / ev->inner].part[e->detail],
                                    is_float(e->dtype) ? DT_F64 : DT_I64, e->dtype);
        return;
    case OP_SEED:
        for (int i = 0; i < ev->count; i++)
            out[i].i = (int64_t)splitmix64(ev->seed, (uint64_t)args[0][i].i);
        return;
    default: break;
    }
    for (int i = 0; i < ev->count; i++) {
        for (int a = 0; a < e->count; a++)
            operands[a] = args[a][i];
        out[i] = e->count ? scalar_evaluate(e, operands) : size_evaluate(e, ev->run->symbols);
    }
}

static void add_root(Evaluator *ev, Walk *walk, Expr *root) {
    EACH (node, expr_nodes(ev->cx, root, HAS_CHECK))
        if ((*node)->op == OP_CHECKED && !((*node)->axes & ~root->axes))
            walk_add_shallow(ev->cx, walk, map_get(ev->run->module, *node));
    walk_add_shallow(ev->cx, walk, root);
}

static int64_t points_of(const Evaluator *ev, AxisSet axes) {
    int64_t points = 1;
    EACH_AXIS (slot, axes)
        points *= size_evaluate(ev->kernel->extent[slot], ev->run->symbols).i;
    return points;
}

// Evaluates the walk at every point in row-major order, `inner` fastest, and hands on each block.
static void sweep(Evaluator *ev, const Walk *walk, AxisSet outer, AxisSet inner,
                  void (*consume)(Evaluator *, const void *), const void *data) {
    int slots[MAX_AXES], rank = 0;
    int64_t extent[MAX_AXES], at[MAX_AXES] = {0}, total = points_of(ev, outer | inner);
    EACH_AXIS (slot, outer)
        slots[rank++] = slot;
    EACH_AXIS (slot, inner)
        slots[rank++] = slot;
    for (int d = 0; d < rank; d++)
        extent[d] = points_of(ev, AXIS_BIT(slots[d]));
    ev->inner = points_of(ev, inner);
    for (ev->first = 0; ev->first < total; ev->first += BLOCK) {
        ev->count = (int)MIN(BLOCK, total - ev->first);
        for (int i = 0; i < ev->count; i++) {
            for (int d = 0; d < rank; d++)
                ev->at[slots[d]][i] = at[d];
            for (int d = rank - 1; d >= 0 && ++at[d] == extent[d]; d--)
                at[d] = 0;
        }
        EACH (node, walk->nodes)
            if (ev->first == 0 || (*node)->all_axes)
                evaluate_node(ev, *node);
        consume(ev, data);
    }
}

static bool beats(DType dtype, bool greatest, Scalar value, Scalar best) {
    if (!is_float(dtype))
        return scalar_apply(OP_LT, dtype,
                            greatest ? (Scalar[]){best, value} : (Scalar[]){value, best})
            .i;
    return !isnan(best.f) && (isnan(value.f) || (greatest ? value.f > best.f : value.f < best.f));
}

static void fold(const Expr *reduce, State *state, Scalar value, Scalar position) {
    static const Op combiners[] = {[REDUCE_SUM] = OP_ADD,
                                   [REDUCE_PROD] = OP_MUL,
                                   [REDUCE_MAX] = OP_MAX,
                                   [REDUCE_MIN] = OP_MIN};
    DType wide = is_float(reduce->dtype) ? DT_F64 : DT_I64;
    bool first = state->count++ == 0;
    if (reduce->detail == REDUCE_MOMENTS) {
        double step = value.f - state->part[0].f;
        state->part[0].f += step / (double)state->count;
        state->part[1].f += step * (value.f - state->part[0].f);
    } else if (reduce->detail < COUNT_OF(combiners)) {
        // A sum starts from +0.
        state->part[0] =
            first && reduce->detail != REDUCE_SUM
                ? value
                : scalar_apply(combiners[reduce->detail], wide, (Scalar[]){state->part[0], value});
    } else if (first || beats(wide, reduce->detail == REDUCE_ARGMAX, value, state->part[0])) {
        state->part[0] = value;
        state->part[1] = position;
    }
}

static void fold_block(Evaluator *ev, const void *data) {
    const Expr *reduce = data;
    State *states = map_get(&ev->states, reduce);
    const Scalar *values = column_of(ev, reduce->args[0]),
                 *positions = column_of(ev, reduce->args[reduce->count - 1]);
    for (int i = 0; i < ev->count; i++)
        fold(reduce, &states[(ev->first + i) / ev->inner], values[i], positions[i]);
}

static void store_block(Evaluator *ev, const void *data) {
    static const Op combiners[] = {
        [STORE_ADD] = OP_ADD, [STORE_MUL] = OP_MUL, [STORE_MAX] = OP_MAX, [STORE_MIN] = OP_MIN};
    const Store *store = data;
    DType dtype = store->buffer->dtype, wide = compute_type(dtype);
    int64_t elements = size_evaluate(store->buffer->elements, ev->run->symbols).i;
    void *base = ev->run->addresses[store->buffer->id];
    const Scalar *values = column_of(ev, store->value), *offsets = column_of(ev, store->offset),
                 *masks = column_of(ev, store->mask);
    for (int i = 0; i < ev->count; i++) {
        if (!masks[i].i)
            continue;
        INVARIANT(ev->cx, offsets[i].i >= 0 && offsets[i].i < elements);
        Scalar value = values[i];
        if (store->mode != STORE_SET)
            value = scalar_convert(
                scalar_apply(combiners[store->mode], wide,
                             (Scalar[]){scalar_load(dtype, base, offsets[i].i), value}),
                wide, dtype);
        scalar_store(dtype, base, offsets[i].i, value);
    }
}

static void evaluate_kernel(Context *cx, Evaluator *ev) {
    if (ev->kernel->scan_sort) {
        evaluate_scan_sort(cx, ev->run, ev->kernel->scan_sort);
        return;
    }
    if (ev->kernel->kind == KERNEL_CALL) {
        run_library_on_host(cx, ev->run, ev->kernel->routine);
        return;
    }
    ExprList reductions = kernel_reductions(cx, ev->kernel);
    const Store *store = ev->kernel->stores.items;
    INVARIANT(cx, ev->kernel->stores.count == 1);
    EACH (reduce, reductions) {
        Walk walk = {0};
        for (int a = 0; a < (*reduce)->count; a++)
            add_root(ev, &walk, (*reduce)->args[a]);
        map_put(cx, &ev->states, *reduce, NEW_ARRAY(cx, State, points_of(ev, store->domain) + 1));
        sweep(ev, &walk, store->domain, reduced_axes(*reduce), fold_block, *reduce);
    }
    Walk walk = {0};
    add_root(ev, &walk, store->value);
    add_root(ev, &walk, store->offset);
    add_root(ev, &walk, store->mask);
    sweep(ev, &walk, store->domain, 0, store_block, store);
}

static void run_steps(Context *cx, fxcc_device *device, const Run *run) {
    Evaluator *ev = NEW(cx, Evaluator);
    uint64_t seed = run->has_seed ? run->seed : splitmix64(run->control->random_state++, 0);
    for (int i = run->first_step; i < run->end_step; i++) {
        const Step *step = &run->executable->steps.items[i];
        if (step->kind == STEP_EXTERNAL) {
            call_external(cx, run, i);
            continue;
        }
        SCRATCH(scratch, cx);
        *ev = (Evaluator){.cx = scratch, .run = run, .kernel = step->parts.items[0], .seed = seed};
        evaluate_kernel(scratch, ev);
    }
}

// Only the compilation's own context can make expressions, so the guard of each check is made here.
static void *find_guards(Context *cx, fxcc_device *device, const Executable *executable) {
    Map *guards = NEW(cx, Map);
    EACH (step, executable->steps)
        EACH (node, kernel_nodes(cx, step->parts.items[0], HAS_CHECK))
            if ((*node)->op == OP_CHECKED)
                map_put(cx, guards, *node, predicate_of_value(cx, (*node)->args[0]));
    return guards;
}

static void open_evaluator(Context *cx, fxcc_device *device, const fxcc_device_options *options) {
    device->target = target_for(cx, 0, 0);
    (void)snprintf(device->name, sizeof device->name, "the reference evaluator");
}

const Backend evaluator_backend = {
    .interprets = true,
    .open = open_evaluator,
    .allocate = host_allocate,
    .release = host_release,
    .write = host_copy,
    .read = host_copy,
    .load = find_guards,
    .run = run_steps,
};
