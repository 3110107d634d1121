// Convolutions written out as predicated reads, one for each tap of the window, which fuse with
// their neighbours. A depthwise one sums them itself; one over few channels hands them to the
// library as more channels.
#include "ir/scalar.h"
#include "passes/lower/ops/convolution.h"

#include <string.h>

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
static const int *depthwise_order(Context *cx, const Tensor *image, const Convolution *c) {
    if (image->storage->buffer->kind == BUFFER_INPUT ||
        index_alignment(cx, image->size[1], LANES) < LANES)
        return tensor_order(cx, image);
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

// Stored rather than converted, so that inlining does not undo it.
static Tensor *filters_fastest(const Convolution *c) {
    int order[MAX_RANK] = {0};
    for (int d = 1; d < c->rank; d++)
        order[d] = c->rank - d;
    Tensor *weight =
        tensor_allocate(c->lowering, c->weight->dtype, c->rank, c->weight->size, order);
    store_into(c->lowering, tensor_view(weight), c->weight);
    return weight;
}

static Tensor *store_sum(const Convolution *c, const Loop *loop, Expr *sum, const int *order) {
    Tensor *result = loop_store(loop, expr_cast(c->lowering->cx, c->input->dtype, sum), order);
    result->storage->buffer->is_laid = order[0] == 1;
    return in_order(c->lowering, result, c->order);
}

Tensor *convolve_depthwise(const Convolution *c) {
    Lowering *lowering = c->lowering;
    Context *cx = lowering->cx;
    if (!is_depthwise(cx, c))
        return NULL;
    const int *order = depthwise_order(cx, c->input, c);
    Tensor *input = in_order(lowering, c->input, order);
    Tensor *weight = order[0] == 1 ? filters_fastest(c) : c->weight;
    int sides = c->rank - SPATIAL;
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
    return store_sum(c, &loop, sum, order);
}

// Of each `stride` taps, only one can have met a point of the input.
Tensor *depthwise_input_gradient(const Convolution *c, Tensor *gradient) {
    Lowering *lowering = c->lowering;
    Context *cx = lowering->cx;
    int sides = c->rank - SPATIAL;
    Expr *const *stride = c->settings + CONVOLUTION_STRIDE, *const *dilation =
                                                                c->settings + CONVOLUTION_DILATION;
    Expr *reach[MOST_SPATIAL], *step[MOST_SPATIAL];
    if (!is_depthwise(cx, c) || c->size[1] != c->input->size[1])
        return NULL;
    for (int side = 0; side < sides; side++) {
        if (!is_const(stride[side]) || !(is_int(stride[side], 1) || is_int(dilation[side], 1)))
            return NULL;
        reach[side] = index_ceil_div(cx, c->weight->size[SPATIAL + side], stride[side]);
    }
    const int *order = depthwise_order(cx, gradient, c);
    gradient = in_order(lowering, gradient, order);
    Tensor *weight = order[0] == 1 ? filters_fastest(c) : c->weight;
    DType wide = compute_type(gradient->dtype);
    Loop loop = loop_over(lowering, c->rank, c->input->size);
    Expr *at[MAX_RANK] = {loop.at[0], loop.at[1]},
         *tap[MAX_RANK] = {loop.at[1], index_const(cx, 0)};
    Expr *zero = expr_int(cx, gradient->dtype, 0), *sum = expr_int(cx, wide, 0);
    for (int t = 0; t < index_product(cx, reach, sides)->value.i; t++) {
        unflatten_index(cx, sides, reach, index_const(cx, t), step);
        for (int side = 0, d = SPATIAL; side < sides; side++, d++) {
            Expr *padded = index_add(cx, loop.at[d], c->settings[CONVOLUTION_PADDING + side]);
            at[d] = index_sub(cx, index_div(cx, padded, stride[side]),
                              index_mul(cx, step[side], dilation[side]));
            tap[d] = index_add(cx, index_mod(cx, padded, stride[side]),
                               index_mul(cx, step[side], stride[side]));
        }
        Expr *is_tap = expr_bool(cx, true), *w = tensor_read_predicated(cx, weight, tap, &is_tap);
        Expr *inside = is_tap, *g = tensor_read_predicated(cx, gradient, at, &inside);
        sum = expr_fma(cx, expr_cast(cx, wide, expr_select(cx, inside, g, zero)),
                       expr_cast(cx, wide, expr_select(cx, is_tap, w, zero)), sum);
    }
    return store_sum(c, &loop, sum, order);
}

// How many values a window has along the dimensions from `first`, channels included.
static Expr *depth_from(Context *cx, const Convolution *c, int first) {
    return index_mul(cx, c->weight->size[1],
                     index_product(cx, c->weight->size + first, c->rank - first));
}

// Tensor cores want eight channels, and an image has three. Writing out whole windows as channels
// costs less than the library's way round that, if they are small or do not overlap. Of larger
// windows only the rows are written out. Returns the first such dimension, or the rank.
static int first_unfolded(Context *cx, const Convolution *c) {
    Expr *depth = depth_from(cx, c, SPATIAL);
    double apart = planned(cx, index_product(cx, c->settings + CONVOLUTION_STRIDE, MOST_SPATIAL));
    bool uses_tensor_cores = is_narrow(c->input->dtype) ||
                             (c->input->dtype == DT_F32 && c->lowering->plan->tf32.convolutions);
    if (c->is_transposed || !uses_tensor_cores || !is_int(c->settings[CONVOLUTION_GROUPS], 1) ||
        !is_const(depth) || c->weight->size[1]->value.i >= LANES || tensor_is_empty(cx, c->input) ||
        tensor_is_empty(cx, c->weight))
        return c->rank;
    if (planned(cx, depth) <= MAX(MOST_UNFOLDED, apart * planned(cx, c->weight->size[1])))
        return SPATIAL;
    int64_t row = depth_from(cx, c, c->rank - 1)->value.i;
    return row >= LANES && row <= MOST_UNFOLDED ? c->rank - 1 : c->rank;
}

// The channel and the taps that an unfolded channel holds, in the order of the input's memory.
static void locate_tap(const Convolution *c, int first, Expr *column, Expr **tap) {
    Context *cx = c->lowering->cx;
    Expr *const *size = c->weight->size;
    Expr *taps = index_product(cx, size + first, c->rank - first);
    bool is_last = is_int(c->input->stride[1], 1);
    column = index_within(cx, column, depth_from(cx, c, first));
    tap[1] = is_last ? index_mod(cx, column, size[1]) : index_div(cx, column, taps);
    unflatten_index(cx, c->rank - first, size + first,
                    is_last ? index_div(cx, column, size[1]) : index_mod(cx, column, taps),
                    tap + first);
}

Convolution unfold_windows(const Convolution *c) {
    Lowering *lowering = c->lowering;
    Context *cx = lowering->cx;
    int first = first_unfolded(cx, c);
    if (first == c->rank)
        return *c;
    // `taps` steps over the unfolded dimensions alone, and `rest` over the others.
    Convolution taps = *c, rest = *c;
    Expr *depth = depth_from(cx, c, first), *zero = expr_int(cx, c->input->dtype, 0);
    Expr *image[MAX_RANK] = {c->size[0]}, *filter[MAX_RANK] = {c->size[1]}, *tap[MAX_RANK];
    // On an H100, cuDNN takes a 7 x 7 window's rows in 240 us as 32 channels, and 405 as 24.
    int lanes = first == SPATIAL ? LANES : 2 * LANES;
    image[1] = filter[1] = index_const(cx, ceil_quotient(depth->value.i, lanes) * lanes);
    for (int side = 0, d = SPATIAL; d < c->rank; side++, d++) {
        Expr **settings = (d < first ? &taps : &rest)->settings;
        settings[CONVOLUTION_STRIDE + side] = settings[CONVOLUTION_DILATION + side] =
            index_const(cx, 1);
        settings[CONVOLUTION_PADDING + side] = tap[d] = index_const(cx, 0);
        image[d] = d < first ? c->input->size[d] : c->size[d];
        filter[d] = d < first ? c->weight->size[d] : index_const(cx, 1);
    }
    Loop windows = loop_over(lowering, c->rank, image),
         filters = loop_over(lowering, c->rank, filter);
    locate_tap(c, first, windows.at[1], tap);
    Expr *pixel = expr_select(cx, index_less(cx, windows.at[1], depth),
                              read_tap(&taps, c->input, tap[1], windows.at, tap), zero);
    rest.input = loop_store(&windows, pixel, channels_fastest(c));
    memcpy((void *)tap, (void *)filters.at, sizeof tap);
    locate_tap(c, first, filters.at[1], tap);
    Expr *weight = expr_select(cx, index_less(cx, filters.at[1], depth),
                               tensor_read(cx, c->weight, tap), zero);
    rest.weight = loop_store(&filters, weight, channels_fastest(c));
    return rest;
}

Tensor *fold_filters(const Convolution *c, Tensor *unfolded) {
    Context *cx = c->lowering->cx;
    int first = first_unfolded(cx, c);
    Expr *const *size = c->weight->size;
    Loop loop = loop_over(c->lowering, c->rank, size);
    Expr *at[MAX_RANK], *tap = flatten_index(cx, c->rank - first, size + first, loop.at + first);
    for (int d = 0; d < c->rank; d++)
        at[d] = d < first ? loop.at[d] : index_const(cx, 0);
    at[1] =
        is_int(c->input->stride[1], 1)
            ? index_add(cx, index_mul(cx, tap, size[1]), at[1])
            : index_add(cx, index_mul(cx, at[1], index_product(cx, size + first, c->rank - first)),
                        tap);
    return loop_store(&loop, tensor_read(cx, unfolded, at), c->order);
}
