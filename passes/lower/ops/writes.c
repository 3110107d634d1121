// Writes that may meet at one element. Those that accumulate are atomic stores into a copy of the
// base. Those that replace first elect the last writer of each element, so duplicates never race.
#include "passes/lower/ops/writes.h"

#include "ir/scalar.h"

#include <math.h>
#include <string.h>

// Ends the loop with a tensor that later kernels store into.
static Tensor *writable(const Loop *loop, Expr *value, const int *order) {
    Tensor *result =
        tensor_allocate(loop->lowering, value->dtype, loop->rank, loop->kernel->extent, order);
    loop_store_at(loop, result, loop->at, value);
    return result;
}

static Tensor *writable_filled(Lowering *lowering, const Tensor *shape, Expr *value) {
    Loop loop = loop_over(lowering, shape->rank, shape->size);
    return writable(&loop, value, shape->storage ? tensor_order(lowering->cx, shape) : NULL);
}

// An extreme keeps whichever zero or NaN came first, except with sm_80's instruction for float32.
static void require_any_order(const Lowering *lowering, DType dtype, StoreMode mode) {
    bool commutes = (mode == STORE_MAX || mode == STORE_MIN) && dtype == DT_F32 &&
                    lowering->plan->target.arch >= 80;
    if (is_float(dtype) && mode != STORE_SET && !commutes)
        fail(lowering->cx, FAIL_UNSUPPORTED,
             "'%s' combines floats atomically, in an order that is not deterministic; compute it "
             "outside the graph, or do without determinism",
             lowering->node < 0 ? "return"
                                : lowering->plan->graph->nodes.items[lowering->node].name);
}

void write_into(const Writes *writes, const Tensor *target, Expr *value, StoreMode mode) {
    Context *cx = writes->loop.lowering->cx;
    Expr *at[MAX_RANK], *mask = writes->mask;
    if (tensor_is_empty(cx, target))
        return;
    if (writes->loop.lowering->plan->is_deterministic)
        require_any_order(writes->loop.lowering, target->dtype, mode);
    for (int d = 0; d < target->rank; d++) {
        mask = expr_binary(cx, OP_AND, mask, index_in_range(cx, writes->at[d], target->size[d]));
        at[d] = index_within(cx, writes->at[d], target->size[d]);
    }
    Store *store = loop_store_at(&writes->loop, target, at, expr_cast(cx, target->dtype, value));
    store->mask = mask;
    store->mode = mode;
}

// Atomics work on 32 and 64 bits.
static DType atomic_type(Context *cx, DType dtype) {
    if (dtype == DT_C64)
        fail(cx, FAIL_UNSUPPORTED, "complex numbers cannot accumulate; use view_as_real first");
    return dtype_size(dtype) >= 4 ? dtype : is_float(dtype) ? DT_F32 : DT_I32;
}

static Expr *identity_of(Context *cx, StoreMode mode, DType dtype) {
    return mode == STORE_ADD || mode == STORE_MUL
               ? expr_int(cx, dtype, mode == STORE_MUL)
               : expr_const(cx, dtype, scalar_extreme(dtype, mode == STORE_MIN));
}

static Tensor *divided_by_counts(const Writes *writes, const Tensor *sums, bool skips_self) {
    Lowering *lowering = writes->loop.lowering;
    Context *cx = lowering->cx;
    Expr *one = expr_int(cx, DT_I64, 1);
    Tensor *counts = writable_filled(lowering, sums, expr_int(cx, DT_I64, !skips_self));
    write_into(writes, counts, one, STORE_ADD);
    Loop loop = loop_over(lowering, sums->rank, sums->size);
    Expr *count =
        expr_cast(cx, sums->dtype, expr_binary(cx, OP_MAX, loop_read(&loop, counts), one));
    Op divide = is_float(sums->dtype) ? OP_DIV : OP_FLOOR_DIV;
    return loop_store(&loop, expr_binary(cx, divide, loop_read(&loop, sums), count),
                      tensor_order(cx, sums));
}

static bool may_hold_negative_zero(const Lowering *lowering, const Tensor *tensor) {
    const Kernel *kernel = recent_definition(lowering, tensor->storage->buffer);
    const Expr *value = kernel ? kernel->stores.items->value : NULL;
    return !value || !is_const(value) || signbit(value->value.f);
}

// A sum starts from a positive zero, which would replace a base's negative one. The base stays as
// it is where the terms are all negative zeros: the one value whose bits are the least integer.
static Expr *unless_untouched(Context *cx, Expr *total, Expr *base, Expr *term, AxisSet axes) {
    DType whole = term->dtype == DT_F64 ? DT_I64 : DT_I32;
    Expr *greatest = expr_reduced(cx, REDUCE_MAX, axes, expr_bitcast(cx, whole, term));
    Expr *least = expr_const(cx, whole, scalar_extreme(whole, false));
    return expr_select(cx, expr_binary(cx, OP_EQ, greatest, least), base, total);
}

// Additions to one address take turns, so a small target with many writes is kept in several
// copies, among which neighbouring indices are dealt. NULL where one is enough.
static Tensor *added_in_copies(const Writes *writes, const Tensor *self, const int *order) {
    enum {
        FEWEST_WRITES = 1 << 18,
        WRITES_TO_AN_ELEMENT = 16,
        MOST_ELEMENTS = 1 << 19,
        FEWEST = 4
    };
    Lowering *lowering = writes->loop.lowering;
    Context *cx = lowering->cx;
    const Kernel *kernel = writes->loop.kernel;
    double count = planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel)));
    double room =
        MIN(count / WRITES_TO_AN_ELEMENT, MOST_ELEMENTS) / planned(cx, tensor_elements(cx, self));
    if (count < FEWEST_WRITES || room < FEWEST || self->rank == MAX_RANK)
        return NULL;
    Expr *copies = index_const(cx, ceil_power_of_two((int64_t)room / 2 + 1)),
         *number = index_const(cx, 0);
    AxisSet indexed = 0;
    Tensor shape = {.rank = self->rank + 1, .size = {copies}};
    Writes dealt = *writes;
    for (int d = 0; d < self->rank; d++) {
        indexed |= writes->at[d]->has & HAS_LOAD ? writes->at[d]->axes : 0;
        shape.size[d + 1] = self->size[d];
        dealt.at[d + 1] = writes->at[d];
    }
    EACH_AXIS (slot, indexed)
        number = index_add(cx, index_mul(cx, number, kernel->extent[slot]),
                           kernel_axis(cx, kernel, slot));
    dealt.at[0] = index_mod(cx, number, copies);
    DType wide = atomic_type(cx, self->dtype);
    bool keeps_sign = may_hold_negative_zero(lowering, self);
    Tensor *sums = writable_filled(lowering, &shape, expr_real(cx, wide, keeps_sign ? -0.0 : 0.0));
    write_into(&dealt, sums, writes->value, STORE_ADD);
    Loop loop = loop_over(lowering, self->rank, self->size);
    Expr *at[MAX_RANK] = {kernel_add_axis(cx, loop.kernel, copies)};
    memcpy((void *)(at + 1), (void *)loop.at, (size_t)self->rank * sizeof *at);
    Expr *base = expr_cast(cx, wide, loop_read(&loop, self)), *term = tensor_read(cx, sums, at);
    Expr *total = expr_binary(cx, OP_ADD, base, expr_reduced(cx, REDUCE_SUM, at[0]->axes, term));
    total = keeps_sign ? unless_untouched(cx, total, base, term, at[0]->axes) : total;
    return loop_store(&loop, expr_cast(cx, self->dtype, total), order);
}

Tensor *combine_writes(const Writes *writes, const Tensor *self, Combining how, const int *order) {
    Lowering *lowering = writes->loop.lowering;
    Context *cx = lowering->cx;
    bool only_adds = how.mode == STORE_ADD && !how.averages && !how.skips_self;
    Tensor *result = only_adds ? add_overlaps(writes, self, order) : NULL;
    if (!result && only_adds && is_float(self->dtype))
        result = added_in_copies(writes, self, order);
    if (result)
        return result;
    DType dtype = how.mode == STORE_SET ? self->dtype : atomic_type(cx, self->dtype);
    Loop loop = loop_over(lowering, self->rank, self->size);
    result = writable(&loop, expr_cast(cx, dtype, loop_read(&loop, self)), order);
    if (how.skips_self)
        write_into(writes, result, identity_of(cx, how.mode, dtype), STORE_SET);
    write_into(writes, result, writes->value, how.mode);
    if (how.averages)
        result = divided_by_counts(writes, result, how.skips_self);
    return dtype == self->dtype ? result : tensor_convert(lowering, result, self->dtype, order);
}

Tensor *elect_writers(const Writes *writes, const Tensor *shape, Expr *rank) {
    Lowering *lowering = writes->loop.lowering;
    DType dtype = rank->hi <= INT32_MAX ? DT_I32 : DT_I64;
    Tensor *winners = writable_filled(lowering, shape, expr_int(lowering->cx, dtype, -1));
    write_into(writes, winners, rank, STORE_MAX);
    return winners;
}
