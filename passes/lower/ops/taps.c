// Convolutions written out as predicated reads, one for each tap of the window, which fuse with
// their neighbours. A depthwise one sums them itself; one over few channels hands them to a
// product.
#include "ir/scalar.h"
#include "passes/lower/ops/convolution.h"

enum { MOST_UNROLLED = 49, MOST_UNFOLDED = 64, LANES = 8 };

static bool is_depthwise(Context *cx, const Convolution *c) {
    Expr *taps = index_product(cx, c->weight->size + SPATIAL, c->rank - SPATIAL);
    return !c->is_transposed && is_int(c->weight->size[1], 1) && is_const(taps) &&
           taps->value.i <= MOST_UNROLLED && !tensor_is_empty(cx, c->input) &&
           !tensor_is_empty(cx, c->weight);
}

static const int *channels_fastest(const Convolution *c) {
    static const int line_order[] = {1, 2, 0};
    return c->rank == SPATIAL + 1 ? line_order : channels_last_order(c->rank);
}

// With the channels fastest, every tap is an aligned packet. An input that the graph computes costs
// nothing to lay out so; the caller's stays as it is.
static const int *depthwise_order(Context *cx, const Convolution *c) {
    if (c->input->storage->buffer->kind == BUFFER_INPUT ||
        index_alignment(cx, c->input->size[1], LANES) < LANES)
        return tensor_order(cx, c->input);
    return channels_fastest(c);
}

static Tensor *in_order(Lowering *lowering, Tensor *tensor, const int *order) {
    Expr *stride[MAX_RANK];
    dense_strides(lowering->cx, tensor->rank, tensor->size, order, stride);
    for (int d = 0; d < tensor->rank; d++)
        if (!is_int(tensor->size[d], 1) && stride[d] != tensor->stride[d])
            return tensor_convert(lowering, tensor, tensor->dtype, order);
    return tensor;
}

// The element of `input` that the result's `point` meets at `tap` of the window, or zero.
static Expr *read_tap(const Convolution *c, const Tensor *input, Expr *channel, Expr *const *point,
                      Expr *const *tap) {
    Context *cx = c->lowering->cx;
    Expr *at[MAX_RANK] = {point[0], channel};
    for (int side = 0, d = SPATIAL; d < c->rank; side++, d++)
        at[d] =
            index_sub(cx,
                      index_add(cx, index_mul(cx, point[d], c->settings[CONVOLUTION_STRIDE + side]),
                                index_mul(cx, tap[d], c->settings[CONVOLUTION_DILATION + side])),
                      c->settings[CONVOLUTION_PADDING + side]);
    Expr *inside = expr_bool(cx, true), *x = tensor_read_predicated(cx, input, at, &inside);
    return expr_select(cx, inside, x, expr_int(cx, x->dtype, 0));
}

static Tensor *depthwise(const Convolution *c) {
    Lowering *lowering = c->lowering;
    Context *cx = lowering->cx;
    const int *order = depthwise_order(cx, c);
    Tensor *input = in_order(lowering, c->input, order), *weight = c->weight;
    int sides = c->rank - SPATIAL;
    if (order[0] == 1) {
        // Stored rather than converted, so that inlining does not undo it.
        int filters_first[MAX_RANK] = {0};
        for (int d = 1; d < c->rank; d++)
            filters_first[d] = c->rank - d;
        weight = tensor_allocate(lowering, weight->dtype, c->rank, weight->size, filters_first);
        store_into(lowering, tensor_view(weight), c->weight);
    }
    DType wide = compute_type(input->dtype);
    Loop loop = loop_over(lowering, c->rank, c->size);
    Expr *multiplier = index_div(cx, weight->size[0], c->settings[CONVOLUTION_GROUPS]);
    Expr *channel = index_div(cx, loop.at[1], multiplier);
    Expr *tap[MAX_RANK] = {loop.at[1], index_const(cx, 0)}, *sum = expr_int(cx, wide, 0);
    for (int t = 0; t < index_product(cx, weight->size + SPATIAL, sides)->value.i; t++) {
        unflatten_index(cx, sides, weight->size + SPATIAL, index_const(cx, t), tap + SPATIAL);
        Expr *x = expr_cast(cx, wide, read_tap(c, input, channel, loop.at, tap));
        Expr *w = expr_cast(cx, wide, tensor_read(cx, weight, tap));
        sum = expr_fma(cx, x, w, sum);
    }
    Tensor *result = loop_store(&loop, expr_cast(cx, input->dtype, sum), order);
    result->storage->buffer->is_laid = order[0] == 1;
    return in_order(lowering, result, c->order);
}

// Tensor cores want eight channels, and an image has three. Where windows are small or do not
// overlap, writing each out as a row of a matrix costs less than the library's way round that.
static bool unfolds(Context *cx, const Convolution *c) {
    Expr *depth = index_product(cx, c->weight->size + 1, c->rank - 1);
    double apart = planned(cx, index_product(cx, c->settings + CONVOLUTION_STRIDE, MOST_SPATIAL));
    bool uses_tensor_cores = is_narrow(c->input->dtype) ||
                             (c->input->dtype == DT_F32 && c->lowering->plan->tf32.convolutions);
    return !c->is_transposed && uses_tensor_cores && is_int(c->settings[CONVOLUTION_GROUPS], 1) &&
           is_const(depth) && c->weight->size[1]->value.i < LANES &&
           planned(cx, depth) <= MAX(MOST_UNFOLDED, apart * planned(cx, c->weight->size[1])) &&
           !tensor_is_empty(cx, c->input) && !tensor_is_empty(cx, c->weight);
}

// The channel and the tap at `column` of an unfolded row, in the order of the input's memory.
static void locate_tap(const Convolution *c, Expr *column, Expr **tap) {
    Context *cx = c->lowering->cx;
    Expr *const *size = c->weight->size;
    column = index_within(cx, column, index_product(cx, size + 1, c->rank - 1));
    if (!is_int(c->input->stride[1], 1)) {
        unflatten_index(cx, c->rank - 1, size + 1, column, tap + 1);
        return;
    }
    tap[1] = index_mod(cx, column, size[1]);
    unflatten_index(cx, c->rank - SPATIAL, size + SPATIAL, index_div(cx, column, size[1]),
                    tap + SPATIAL);
}

static Tensor *unfolded(const Convolution *c) {
    Lowering *lowering = c->lowering;
    Context *cx = lowering->cx;
    Expr *depth = index_product(cx, c->weight->size + 1, c->rank - 1),
         *zero = expr_int(cx, c->input->dtype, 0);
    Expr *size[MAX_RANK], *tap[MAX_RANK], *last[MAX_RANK], *back[MAX_RANK];
    for (int d = 0; d < c->rank; d++) {
        size[d] = c->size[d];
        last[d] = index_const(cx, !d ? 0 : d + 1 < c->rank ? d + 1 : 1);
        back[d] = index_const(cx, !d ? 0 : d > 1 ? d - 1 : c->rank - 1);
    }
    size[1] = index_const(cx, ceil_quotient(depth->value.i, LANES) * LANES);
    Loop windows = loop_over(lowering, c->rank, size),
         filters = loop_over(lowering, 2, (Expr *[]){c->size[1], size[1]});
    locate_tap(c, windows.at[1], tap);
    Expr *pixel = expr_select(cx, index_less(cx, windows.at[1], depth),
                              read_tap(c, c->input, tap[1], windows.at, tap), zero);
    Tensor *rows = loop_store(&windows, pixel, channels_fastest(c));
    tap[0] = filters.at[0];
    locate_tap(c, filters.at[1], tap);
    Expr *weight = expr_select(cx, index_less(cx, filters.at[1], depth),
                               tensor_read(cx, c->weight, tap), zero);
    Value product =
        CALL(lowering, "linear",
             CALL(lowering, "permute", tensor_value(rows), ints_value(cx, last, c->rank)),
             tensor_value(loop_store(&filters, weight, NULL)));
    product.tensor->storage->buffer->is_laid = true;
    return in_order(lowering,
                    CALL(lowering, "permute", product, ints_value(cx, back, c->rank)).tensor,
                    c->order);
}

Tensor *convolve_by_taps(const Convolution *c) {
    Context *cx = c->lowering->cx;
    return is_depthwise(cx, c) ? depthwise(c) : unfolds(cx, c) ? unfolded(c) : NULL;
}
