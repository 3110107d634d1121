// A kernel that reads each element of a result once, in an order of its own, can make the result as
// it goes: the writer's points are computed from the reader's offsets. Pooling over windows that
// do not overlap reads so, and so does a roll.
#include "passes/fuse/fuse.h"

enum { MOST_TAPS = 4 };

static int64_t constant_of(const Expr *index) {
    return index->op == OP_SUM ? index->value.i : 0;
}

static bool counts_up_to(Context *cx, Expr *index, int64_t count, int64_t *taps, int *tap_count);

// How many values a digit takes, each once, or zero. It is an axis, or a count that is rotated.
static int64_t radix_of(Context *cx, Expr *digit) {
    if (digit->op != OP_AXIS && digit->op != OP_MODULO)
        return 0;
    int64_t radix = digit->args[digit->count - 1]->lo;
    return digit->op == OP_AXIS || counts_up_to(cx, digit->args[0], radix, NULL, NULL) ? radix : 0;
}

// Whether the terms of `index` are the digits of a number below `count`. If there are `taps`,
// digits may be missing, and those are then set to what the missing ones can add.
static bool counts_up_to(Context *cx, Expr *index, int64_t count, int64_t *taps, int *tap_count) {
    bool is_sum = index->op == OP_SUM;
    int terms = is_sum ? index->count : 1, found = 0;
    AxisSet used = 0;
    for (int64_t weight = 1; weight < count;) {
        int64_t next = count;
        Expr *digit = NULL;
        for (int i = 0; i < terms; i++) {
            int64_t coef = is_sum ? index->coefs[i] : 1;
            if (coef >= weight && coef < next) {
                next = coef;
                digit = is_sum ? index->args[i] : index;
            }
        }
        if (next > weight) {
            if (!taps || next % weight || next / weight > MOST_TAPS / *tap_count)
                return false;
            for (int known = *tap_count; *tap_count < known * (next / weight); ++*tap_count)
                taps[*tap_count] = taps[*tap_count - known] + weight;
            weight = next;
            continue;
        }
        int64_t radix = digit->axes & used ? 0 : radix_of(cx, digit);
        if (radix < 2 || count / weight % radix || count % weight)
            return false;
        used |= digit->axes;
        weight *= radix;
        found++;
    }
    return found == terms;
}

// The writer's axes at the point where it stores to `offset`. False unless each has a stride.
static bool locate(Context *cx, const Kernel *writer, const Store *store, Expr *offset,
                   Substitution *substitution) {
    AxisSet all = kernel_axes(writer);
    EACH_AXIS (slot, all) {
        Expr *stride = index_stride(cx, store->offset, slot);
        if (!stride || stride->lo < 1)
            return false;
        substitution_set(substitution, slot,
                         index_mod(cx, index_div(cx, offset, stride), writer->extent[slot]));
    }
    return true;
}

// Whether no axis of the reader moves both `some` of the writer's and others.
static bool keeps_apart(const Substitution *substitution, AxisSet all, AxisSet some) {
    return !(substitute_axes(substitution, some) & substitute_axes(substitution, all & ~some));
}

// The writer's stores at each tap, over the reader's axes.
static Kernel *at_taps(Context *cx, const Kernel *writer, const Store *store, const Kernel *reader,
                       Expr *offset, const int64_t *taps, int tap_count) {
    AxisSet all = kernel_axes(writer);
    ExprList reductions = kernel_reductions(cx, writer);
    // Each tap must make stores of its own, and leave none of a reduction to another.
    if (tap_count > 1 &&
        (reductions.count ||
         !EVERY(it, writer->stores, fills_buffer(cx, writer, it) && it->domain == all)))
        return NULL;
    Kernel *moved = kernel_copy(cx, reader);
    moved->stores.count = 0;
    for (int i = 0; i < tap_count; i++) {
        Substitution substitution = substitution_new(cx);
        Expr *at = index_offset(cx, offset, taps[i]);
        if (!locate(cx, writer, store, at, &substitution) ||
            !EVERY(it, writer->stores, keeps_apart(&substitution, all, it->domain)) ||
            !EVERY(it, reductions, keeps_apart(&substitution, all, reduced_axes(*it))))
            return NULL;
        Kernel *tap = kernel_copy(cx, writer);
        kernel_substitute(tap, &substitution);
        EACH (it, tap->stores) {
            it->is_piece |= tap_count > 1;
            it->offset = it->buffer == store->buffer ? at : it->offset;
            PUSH(cx, moved->stores, *it);
        }
    }
    return moved;
}

// Whether `offset` meets each element of a buffer once over all the kernel's axes, given the taps.
static bool is_dense(Context *cx, const Kernel *kernel, const Buffer *buffer, Expr *offset,
                     int64_t *taps, int *tap_count) {
    return is_const(buffer->elements) && !(offset->has & HAS_SYMBOL) && !constant_of(offset) &&
           offset->axes == kernel_axes(kernel) &&
           counts_up_to(cx, offset, buffer->elements->lo, taps, tap_count);
}

Kernel *follow_reader(Context *cx, const Kernel *writer, const Kernel *reader) {
    EACH (load, kernel_loads(cx, reader)) {
        Expr *offset = (*load)->args[0];
        EACH (store, writer->stores) {
            int64_t taps[MOST_TAPS] = {0};
            int tap_count = 1;
            if (store->buffer == (*load)->buffer && fills_buffer(cx, writer, store) &&
                is_dense(cx, writer, store->buffer, store->offset, NULL, NULL) &&
                is_dense(cx, reader, store->buffer, offset, taps, &tap_count))
                return at_taps(cx, writer, store, reader, offset, taps, tap_count);
        }
    }
    return NULL;
}
