// Convolutions and their gradients. All are one relation between x, w and y, solved for one of the
// three: a transposed convolution is the gradient of the input. A bias is added afterwards, where
// it fuses.
#include "passes/lower/ops/convolution.h"

#include <string.h>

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

// Libraries take output padding below the stride. Each further stride of it is one more zero at the
// end of the input.
static Tensor *lengthened(Lowering *lowering, Tensor *input, int d, Expr *amount) {
    Expr *pads[2 * MOST_SPATIAL];
    int count = 2 * (input->rank - d);
    for (int i = 0; i < count; i++)
        pads[i] = i + 1 < count ? index_const(lowering->cx, 0) : amount;
    return CALL(lowering, "constant_pad_nd", tensor_value(input),
                ints_value(lowering->cx, pads, count))
        .tensor;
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
        if (!decide_less(cx, extra, stride) && !decide_less(cx, extra, dilation))
            fail(cx, FAIL_GRAPH, "'output_padding' must be less than the stride or the dilation");
        if (!decide_less(cx, extra, stride))
            c->input = lengthened(c->lowering, c->input, d, index_div(cx, extra, stride));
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

static Tensor *solve(const Convolution *c, RoutineKind kind, const Tensor *a, const Tensor *b,
                     Expr *const *size) {
    Context *cx = c->lowering->cx;
    if (tensor_is_empty(cx, a) || tensor_is_empty(cx, b) ||
        decide_equal(cx, index_product(cx, size, c->rank), index_const(cx, 0)))
        return tensor_zeros(c->lowering, a->dtype, c->rank, size, c->order);
    // cuDNN has no bfloat16 before sm_80.
    if (a->dtype == DT_BF16 && c->lowering->plan->target.arch < 80) {
        Tensor *wide = solve(c, kind, tensor_convert(c->lowering, a, DT_F32, c->order),
                             tensor_convert(c->lowering, b, DT_F32, c->order), size);
        return tensor_convert(c->lowering, wide, DT_BF16, c->order);
    }
    Tensor *result = tensor_allocate(c->lowering, a->dtype, c->rank, size, c->order);
    add_call(c->lowering, kind,
             (Tensor *[]){as_image(cx, a), as_image(cx, b), as_image(cx, result)}, c->settings);
    return result;
}

static Value lower_convolution(Call *call) {
    Context *cx = call->cx;
    Convolution c = convolution_of(call);
    Tensor *bias = tensor_arg(call, "bias");
    require_same_dtype(call, c.input, bias);
    if (bias && (bias->rank != 1 || !decide_equal(cx, bias->size[0], c.size[1])))
        fail(cx, FAIL_GRAPH, "the bias is %s, but needs one value for each of %s channels",
             tensor_text(cx, bias), expr_text(cx, c.size[1]));
    Tensor *result = convolve_depthwise(&c);
    if (!result) {
        c = unfold_windows(&c);
        result = solve(&c, c.is_transposed ? ROUTINE_INPUT_GRADIENT : ROUTINE_CONVOLUTION, c.input,
                       c.weight, c.size);
    }
    if (!bias)
        return tensor_value(result);
    Loop loop = loop_over(call->lowering, c.rank, c.size);
    return tensor_value(loop_store(
        &loop,
        expr_binary(cx, OP_ADD, loop_read(&loop, result), tensor_read(cx, bias, loop.at + 1)),
        c.order));
}

static Tensor *input_gradient(const Convolution *c, Tensor *gradient) {
    Tensor *result = depthwise_input_gradient(c, gradient);
    return result ? result
                  : solve(c, c->is_transposed ? ROUTINE_CONVOLUTION : ROUTINE_INPUT_GRADIENT,
                          gradient, c->weight, c->input->size);
}

static Tensor *weight_gradient(const Convolution *c, const Tensor *gradient) {
    if (c->is_transposed)
        return solve(c, ROUTINE_WEIGHT_GRADIENT, c->input, gradient, c->weight->size);
    // In TF32, unfolding made cuDNN's slower.
    Convolution u = is_narrow(gradient->dtype) ? unfold_windows(c) : *c;
    Tensor *result = solve(&u, ROUTINE_WEIGHT_GRADIENT, gradient, u.input, u.weight->size);
    return u.weight == c->weight ? result : fold_filters(c, result);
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
        results[0] = tensor_value(input_gradient(&c, gradient));
    const Tensor *given = tensor_arg(call, "input");
    if (wanted[0] && given != c.input) {
        Tensor *part = tensor_copy_view(cx, results[0].tensor);
        memcpy((void *)part->size, (const void *)given->size, sizeof given->size);
        results[0].tensor = tensor_convert(call->lowering, part, given->dtype, c.order);
    }
    if (wanted[1])
        results[1] = tensor_value(weight_gradient(&c, gradient));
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
