// Convolutions and their gradients. All are one relation between x, w and y, solved for one of the
// three: a transposed convolution is the gradient of the input. A bias is added afterwards, where
// it fuses. A depthwise convolution is an expression of guarded reads, and fuses too.
#include "ir/scalar.h"
#include "passes/lower/library.h"

#include <string.h>

enum {
    MOST_UNROLLED = 49,
    MOST_UNFOLDED = 64,
    LANES = 8,
    SPATIAL = 2 /* the first such dimension */
};

typedef struct {
    Lowering *lowering;
    Tensor *input, *weight;
    bool is_transposed;
    int rank;
    Expr *settings[CONVOLUTION_ATTRIBUTES];
    Expr *size[MAX_RANK]; // of the result
    const int *order;
} Convolution;

static Expr *setting(const Call *call, const char *name, int side, int sides, int64_t least) {
    Expr *values[MAX_RANK];
    int given = ints_arg(call, name, values);
    if (given != 1 && given != sides)
        fail(call->cx, FAIL_GRAPH, "'%s' must hold one number, or one for each of %d dimensions",
             name, sides);
    Expr *value = values[given == 1 ? 0 : side];
    if (decide_less(call->cx, value, index_const(call->cx, least)))
        fail(call->cx, FAIL_GRAPH, "'%s' must be at least %d", name, (int)least);
    return value;
}

static void measure_side(const Call *call, Convolution *c, int side) {
    Context *cx = call->cx;
    int sides = c->rank - SPATIAL, d = SPATIAL + side;
    Expr *stride = c->settings[CONVOLUTION_STRIDE + side] = setting(call, "stride", side, sides, 1);
    Expr *padding = c->settings[CONVOLUTION_PADDING + side] =
        setting(call, "padding", side, sides, 0);
    Expr *dilation = c->settings[CONVOLUTION_DILATION + side] =
        setting(call, "dilation", side, sides, 1);
    Expr *in = c->input->size[d], *one = index_const(cx, 1);
    Expr *loss = index_sub(cx, index_mul(cx, index_offset(cx, c->weight->size[d], -1), dilation),
                           index_scale(cx, padding, 2));
    Expr *last = index_offset(cx, in, -1);
    if (c->is_transposed) {
        Expr *extra = setting(call, "output_padding", side, sides, 0);
        if (!decide_less(cx, extra, stride))
            fail(cx, FAIL_UNSUPPORTED, "'output_padding' must be less than the stride");
        last = index_add(cx, index_add(cx, index_mul(cx, last, stride), loss), extra);
    } else {
        last = index_div(cx, index_sub(cx, last, loss), stride);
    }
    c->size[d] = index_offset(cx, last, 1);
    if (decide_less(cx, c->size[d], one) || decide_less(cx, c->weight->size[d], one))
        fail(cx, FAIL_GRAPH,
             "the weight %s does not fit the input %s; pad it, or use a smaller one",
             tensor_text(cx, c->weight), tensor_text(cx, c->input));
}

static Convolution convolution_of(const Call *call) {
    Context *cx = call->cx;
    Tensor *input = tensor_arg(call, "input"), *weight = tensor_arg(call, "weight");
    Convolution c = {call->lowering, input, weight, bool_arg(call, "transposed"), input->rank};
    require_same_dtype(call, input, weight);
    if (!is_library_dtype(input->dtype))
        fail(cx, FAIL_UNSUPPORTED, "'%s' takes f16, bf16, f32 or f64, but this is %s; convert it",
             call->row->name, dtype_name(input->dtype));
    Expr *groups = c.settings[CONVOLUTION_GROUPS] = setting(call, "groups", 0, 1, 1);
    if (c.rank <= SPATIAL || c.rank > SPATIAL + MOST_SPATIAL || weight->rank != c.rank ||
        !decide_equal(cx, index_mod(cx, weight->size[0], groups), index_const(cx, 0)) ||
        !decide_equal(cx, input->size[1],
                      c.is_transposed ? weight->size[0] : index_mul(cx, weight->size[1], groups)))
        fail(cx, FAIL_GRAPH,
             "the weight %s does not fit the input %s in %s groups; both need a rank of 3 to 5, "
             "and the same channels",
             tensor_text(cx, weight), tensor_text(cx, input), expr_text(cx, groups));
    c.size[0] = input->size[0];
    c.size[1] = c.is_transposed ? index_mul(cx, weight->size[1], groups) : weight->size[0];
    for (int side = 0; side < MOST_SPATIAL; side++) {
        c.settings[CONVOLUTION_STRIDE + side] = index_const(cx, 1);
        c.settings[CONVOLUTION_PADDING + side] = index_const(cx, 0);
        c.settings[CONVOLUTION_DILATION + side] = index_const(cx, 1);
        if (SPATIAL + side < c.rank)
            measure_side(call, &c, side);
    }
    c.order = suggested_order(cx, input) ? suggested_order(cx, input) : suggested_order(cx, weight);
    return c;
}

// Libraries want two spatial dimensions at least.
static Tensor *as_image(Context *cx, const Tensor *tensor) {
    Tensor *image = tensor_copy_view(cx, tensor);
    if (image->rank == SPATIAL + 1) {
        image->size[image->rank] = image->stride[image->rank] = index_const(cx, 1);
        image->rank++;
    }
    return image;
}

static Tensor *solve(const Convolution *c, LibraryKind kind, const Tensor *a, const Tensor *b,
                     Expr *const *size) {
    Context *cx = c->lowering->cx;
    if (tensor_is_empty(cx, a) || tensor_is_empty(cx, b) ||
        decide_equal(cx, index_product(cx, size, c->rank), index_const(cx, 0)))
        return tensor_zeros(c->lowering, a->dtype, c->rank, size, c->order);
    Tensor *result = tensor_allocate(c->lowering, a->dtype, c->rank, size, c->order);
    Routine *routine =
        add_library_call(c->lowering, kind, (Tensor *[]){as_image(cx, a), as_image(cx, b), NULL},
                         (Tensor *[]){as_image(cx, result), NULL});
    for (int i = 0; i < CONVOLUTION_ATTRIBUTES; i++)
        PUSH(cx, routine->attributes, c->settings[i]);
    return result;
}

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
    Expr *inside = expr_bool(cx, true), *x = tensor_read_guarded(cx, input, at, &inside);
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
    Expr *tap[MAX_RANK] = {loop.at[1], index_const(cx, 0)}, *sum = NULL;
    for (int t = 0; t < index_product(cx, weight->size + SPATIAL, sides)->value.i; t++) {
        unflatten_index(cx, sides, weight->size + SPATIAL, index_const(cx, t), tap + SPATIAL);
        Expr *x = expr_cast(cx, wide, read_tap(c, input, channel, loop.at, tap));
        Expr *w = expr_cast(cx, wide, tensor_read(cx, weight, tap));
        sum = sum ? expr_fma(cx, x, w, sum) : expr_binary(cx, OP_MUL, x, w);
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
    return !c->is_transposed && is_narrow(c->input->dtype) &&
           is_int(c->settings[CONVOLUTION_GROUPS], 1) && is_const(depth) &&
           c->weight->size[1]->value.i < LANES &&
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

static Value lower_convolution(Call *call) {
    Context *cx = call->cx;
    Convolution c = convolution_of(call);
    Tensor *bias = tensor_arg(call, "bias");
    require_same_dtype(call, c.input, bias);
    if (bias && (bias->rank != 1 || !decide_equal(cx, bias->size[0], c.size[1])))
        fail(cx, FAIL_GRAPH, "the bias is %s, but needs one value for each of %s channels",
             tensor_text(cx, bias), expr_text(cx, c.size[1]));
    Tensor *result = is_depthwise(cx, &c) ? depthwise(&c)
                     : unfolds(cx, &c)
                         ? unfolded(&c)
                         : solve(&c, c.is_transposed ? LIBRARY_INPUT_GRADIENT : LIBRARY_CONVOLUTION,
                                 c.input, c.weight, c.size);
    if (!bias)
        return tensor_value(result);
    Loop loop = loop_over(call->lowering, c.rank, c.size);
    return tensor_value(loop_store(
        &loop,
        expr_binary(cx, OP_ADD, loop_read(&loop, result), tensor_read(cx, bias, loop.at + 1)),
        c.order));
}

static Value lower_backward(Call *call) {
    Context *cx = call->cx;
    Convolution c = convolution_of(call);
    Tensor *gradient = tensor_arg(call, "grad_output"), expected = *c.input;
    memcpy((void *)expected.size, (void *)c.size, sizeof c.size);
    require_same_dtype(call, c.input, gradient);
    if (!same_sizes(cx, gradient, &expected))
        fail(cx, FAIL_GRAPH, "the gradient is %s, but the convolution gives %s",
             tensor_text(cx, gradient), tensor_text(cx, &expected));
    ValueList mask = arg(call, "output_mask").items;
    Value results[3] = {0};
    bool wanted[3];
    for (int i = 0; i < COUNT_OF(wanted); i++) {
        if (mask.count != COUNT_OF(wanted) || !mask.items[i].number)
            fail(cx, FAIL_GRAPH, "'output_mask' must hold three booleans");
        wanted[i] = decide(cx, expr_cast(cx, DT_BOOL, mask.items[i].number));
    }
    if (wanted[0])
        results[0] =
            tensor_value(solve(&c, c.is_transposed ? LIBRARY_CONVOLUTION : LIBRARY_INPUT_GRADIENT,
                               gradient, c.weight, c.input->size));
    if (wanted[1])
        results[1] =
            tensor_value(solve(&c, LIBRARY_WEIGHT_GRADIENT, c.is_transposed ? c.input : gradient,
                               c.is_transposed ? gradient : c.input, c.weight->size));
    if (wanted[2])
        results[2] = CALL(call->lowering, "sum", tensor_value(gradient),
                          CALL(call->lowering, "$but_channels", tensor_value(gradient)));
    return list_value(cx, results, COUNT_OF(results));
}

// conv2d and its kin also take an input without a batch, and padding by name.
static Value lower_named(Call *call) {
    Context *cx = call->cx;
    Value input = arg(call, "input"), padding = arg(call, "padding");
    Value zero = number_value(index_const(cx, 0));
    const Tensor *weight = tensor_arg(call, "weight");
    int sides = call->row->datum;
    if (weight->rank != SPATIAL + sides)
        fail(cx, FAIL_GRAPH, "'%s' needs a weight of rank %d, but this is %s", call->row->name,
             SPATIAL + sides, tensor_text(cx, weight));
    bool is_single = input.tensor->rank == weight->rank - 1;
    input = is_single ? CALL(call->lowering, "unsqueeze", input, zero) : input;
    if (padding.word && !strcmp(padding.word, "same")) {
        Expr *before[MOST_SPATIAL], *after[2 * MOST_SPATIAL], *two = index_const(cx, 2);
        for (int side = 0; side < sides; side++) {
            Expr *total = index_mul(cx, index_offset(cx, weight->size[SPATIAL + side], -1),
                                    setting(call, "dilation", side, sides, 1));
            if (!is_int(setting(call, "stride", side, sides, 1), 1))
                fail(cx, FAIL_GRAPH, "the padding 'same' needs a stride of 1");
            int last_first = 2 * (sides - 1 - side);
            before[side] = index_div(cx, total, two);
            after[last_first] = zero.number;
            after[last_first + 1] = index_mod(cx, total, two);
        }
        input = CALL(call->lowering, "constant_pad_nd", input, ints_value(cx, after, 2 * sides));
        padding = ints_value(cx, before, sides);
    }
    bool is_transposed = has_arg(call, "output_padding");
    Value result = CALL(call->lowering, "convolution", input, arg(call, "weight"),
                        arg(call, "bias"), arg(call, "stride"), padding.word ? zero : padding,
                        arg(call, "dilation"), number_value(expr_bool(cx, is_transposed)),
                        is_transposed ? arg(call, "output_padding") : zero, arg(call, "groups"));
    return is_single ? CALL(call->lowering, "squeeze", result, zero) : result;
}

// clang-format off
#define SETTINGS "ints stride, ints padding, ints dilation, bool transposed, ints output_padding, int groups"
#define OPERANDS "Tensor input, Tensor weight, Tensor? bias=None, "
#define NAMED(sides)                                                                               \
    {"conv" #sides "d", OPERANDS "ints stride=1, ='same' padding, ints dilation=1, int groups=1", lower_named, sides}, \
    {"conv" #sides "d", OPERANDS "ints stride=1, ='valid' padding, ints dilation=1, int groups=1", lower_named, sides}, \
    {"conv" #sides "d", OPERANDS "ints stride=1, ints padding=0, ints dilation=1, int groups=1", lower_named, sides}, \
    {"conv_transpose" #sides "d", OPERANDS "ints stride=1, ints padding=0, ints output_padding=0, int groups=1, ints dilation=1", lower_named, sides}
const OpRow convolution_ops[] = {
    {"convolution",  "Tensor input, Tensor weight, Tensor? bias, " SETTINGS, lower_convolution},
    {"_convolution", "Tensor input, Tensor weight, Tensor? bias, " SETTINGS
                     ", bool benchmark, bool deterministic, bool cudnn_enabled, bool allow_tf32=False", lower_convolution},
    {"convolution_backward", "Tensor grad_output, Tensor input, Tensor weight, ints? bias_sizes, " SETTINGS ", List output_mask", lower_backward},
    NAMED(1), NAMED(2), NAMED(3),
    {0},
};
// clang-format on
