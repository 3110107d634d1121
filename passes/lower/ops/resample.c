// Upsampling, and sampling at the points of a grid. Source positions are computed in the floats
// that eager uses, so that they round alike.
#include "passes/lower/call.h"

#include <string.h>

// The datum of a row is its number of resampled dimensions and one of these.
enum { SIDES = 3, NEAREST = 0, NEAREST_EXACT = 4, LINEAR = 8, CUBIC = 12, MOST_TAPS = 4 };

// The elements along one dimension that an output is a weighted sum of.
typedef struct {
    int count;
    Expr *at[MOST_TAPS], *weight[MOST_TAPS];
    Expr *counts[MOST_TAPS]; // where it is set and false, the element is left out
} Blend;

typedef struct {
    Context *cx;
    const Tensor *self;
    DType wide;
    Blend blend[MAX_RANK];
    Expr *at[MAX_RANK];
} Sampler;

static Expr *clamped(Context *cx, Expr *at, Expr *size) {
    return index_min(cx, index_max(cx, at, index_const(cx, 0)), index_offset(cx, size, -1));
}

// a * x + b
static Expr *line(Context *cx, double a, Expr *x, double b) {
    return expr_binary(cx, OP_ADD, expr_binary(cx, OP_MUL, x, expr_real(cx, x->dtype, a)),
                       expr_real(cx, x->dtype, b));
}

// Keys' cubic with a = -0.75, at a distance of up to 1 or of 1 to 2.
static Expr *cubic_weight(Context *cx, Expr *distance, bool near) {
    Expr *sum = near ? line(cx, 1.25, distance, -2.25) : line(cx, -0.75, distance, 3.75);
    sum = line(cx, 1, expr_binary(cx, OP_MUL, sum, distance), near ? 0 : -6);
    return line(cx, 1, expr_binary(cx, OP_MUL, sum, distance), near ? 1 : 3);
}

// The weights of the elements around `x`, from the one before `below` for a cubic.
static Blend weights_at(Context *cx, int kind, Expr *x, Expr *below) {
    Expr *t = expr_binary(cx, OP_SUB, x, below);
    if (kind != CUBIC)
        return (Blend){2, .weight = {line(cx, -1, t, 1), t}};
    return (Blend){4,
                   .weight = {cubic_weight(cx, line(cx, 1, t, 1), false), cubic_weight(cx, t, true),
                              cubic_weight(cx, line(cx, -1, t, 1), true),
                              cubic_weight(cx, line(cx, -1, t, 2), false)}};
}

static Blend blend_of(const Call *call, DType wide, Expr *at, Expr *in, Expr *out, Expr *factor) {
    Context *cx = call->cx;
    int kind = call->row->datum & ~SIDES;
    bool corners = bool_arg(call, "align_corners");
    wide = kind < LINEAR ? DT_F32 : wide;
    Expr *step = expr_binary(
        cx, OP_DIV, expr_cast(cx, wide, index_offset(cx, in, -corners)),
        expr_cast(cx, wide, index_max(cx, index_offset(cx, out, -corners), index_const(cx, 1))));
    if (factor && !corners)
        step = expr_cast(cx, wide, expr_binary(cx, OP_DIV, expr_real(cx, DT_F64, 1), factor));
    Expr *x = expr_cast(cx, wide, at);
    x = expr_binary(cx, OP_MUL, step, kind == NEAREST || corners ? x : line(cx, 1, x, 0.5));
    if (kind < LINEAR)
        return (Blend){1, {clamped(cx, expr_cast(cx, DT_INDEX, x), in)}};
    x = corners ? x : line(cx, 1, x, -0.5);
    x = kind == LINEAR ? expr_binary(cx, OP_MAX, x, expr_real(cx, wide, 0)) : x;
    Expr *below = expr_unary(cx, OP_FLOOR, x);
    Blend blend = weights_at(cx, kind, x, below);
    below = expr_cast(cx, DT_INDEX, expr_cast(cx, in->hi < INT32_MAX ? DT_I32 : DT_I64, below));
    for (int i = 0; i < blend.count; i++)
        blend.at[i] = clamped(cx, index_offset(cx, below, i - (kind == CUBIC)), in);
    return blend;
}

// Blends the dimensions from `d` on.
static Expr *sample(Sampler *s, int d) {
    if (d == s->self->rank)
        return expr_cast(s->cx, s->wide, tensor_read(s->cx, s->self, s->at));
    Expr *sum = NULL;
    for (int i = 0; i < s->blend[d].count; i++) {
        s->at[d] = s->blend[d].at[i];
        Expr *term = sample(s, d + 1), *weight = s->blend[d].weight[i];
        term = weight ? expr_binary(s->cx, OP_MUL, weight, term) : term;
        if (s->blend[d].counts[i])
            term = expr_select(s->cx, s->blend[d].counts[i], term, expr_int(s->cx, s->wide, 0));
        sum = sum ? expr_binary(s->cx, OP_ADD, sum, term) : term;
    }
    return sum;
}

static Expr *scale_factor(const Call *call, int side, int sides) {
    Value all = arg(call, "scale_factors");
    Expr *factor = all.items.count == sides
                       ? all.items.items[side].number
                       : number_arg(call, format(call->cx, "scales_%c", "whd"[sides - 1 - side]));
    factor = factor ? expr_cast(call->cx, DT_F64, factor) : NULL;
    Expr *zero = expr_real(call->cx, DT_F64, 0);
    return factor && decide(call->cx, expr_binary(call->cx, OP_LT, zero, factor)) ? factor : NULL;
}

// Whether eager copies along dimension `d`, whatever the scale. On a GPU, the kernels that blend do
// if no size changes. Of the nearest ones only those for images do, in each dimension by itself.
// Where a scale is given, this is decided; without one, equal sizes put each point on its source.
static Expr *is_copied(const Call *call, const Tensor *self, Expr *const *size, int d) {
    Context *cx = call->cx;
    int sides = call->row->datum & SIDES;
    bool blends = call->row->datum >= LINEAR, is_scaled = false;
    Expr *same = expr_bool(cx, true);
    for (int other = blends ? 2 : d; other < (blends ? self->rank : d + 1); other++) {
        Expr *factor = scale_factor(call, other - 2, sides);
        is_scaled |= factor && !is_real(factor, 1);
        same = expr_binary(cx, OP_AND, same, index_equal(cx, size[other], self->size[other]));
    }
    return is_scaled ? expr_bool(cx, (blends || sides == 2) && decide(cx, same)) : same;
}

static Value lower_upsample(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    int sides = call->row->datum & SIDES;
    bool blends = call->row->datum >= LINEAR;
    if (blends && !is_float(self->dtype))
        fail(cx, FAIL_UNSUPPORTED, "'%s' blends only floats, but this is %s; convert it first",
             call->row->name, dtype_name(self->dtype));
    Expr *size[MAX_RANK], *given[MAX_RANK], *one = index_const(cx, 1);
    memcpy(size, self->size, sizeof size);
    int count = ints_arg(call, "output_size", given);
    bool fits = self->rank == sides + 2 && (count == sides || count == 0);
    for (int i = 0; fits && i < sides; i++) {
        Expr *in = self->size[2 + i], *factor = scale_factor(call, i, sides);
        if (!count && factor)
            given[i] = round_to_size(cx, OP_TRUNC, apply_to_numbers(cx, OP_MUL, in, factor));
        fits = (count || factor) && !decide_less(cx, in, one) && !decide_less(cx, given[i], one);
        size[2 + i] = fits ? given[i] : in;
    }
    if (!fits)
        fail(cx, FAIL_GRAPH,
             "'%s' takes a batch, channels and %d more dimensions, with a positive size or scale "
             "for each, but this is %s",
             call->row->name, sides, tensor_text(cx, self));
    Loop loop = loop_over(call->lowering, self->rank, size);
    Sampler sampler = {cx, self, blends ? compute_type(self->dtype) : self->dtype};
    memcpy(sampler.at, loop.at, sizeof sampler.at);
    for (int d = 2; d < self->rank; d++)
        sampler.blend[d] = is_int(is_copied(call, self, size, d), 1)
                               ? (Blend){1, {loop.at[d]}}
                               : blend_of(call, sampler.wide, loop.at[d], self->size[d], size[d],
                                          scale_factor(call, d - 2, sides));
    Expr *value = expr_cast(cx, self->dtype, sample(&sampler, 2));
    if (blends) {
        // A weight of zero would make NaN of an infinite neighbour.
        for (int d = 2; d < self->rank; d++)
            sampler.at[d] = sampler.blend[d].at[(sampler.blend[d].count - 1) / 2];
        value = expr_select(cx, is_copied(call, self, size, 2), tensor_read(cx, self, sampler.at),
                            value);
    }
    return tensor_value(loop_store(&loop, value, suggested_order(cx, self)));
}

enum { PAD_ZEROS, PAD_BORDER, PAD_REFLECTION };

// Brings a position into a dimension of `size` elements, as the padding mode says. NaN becomes 0.
static Expr *padded_position(const Call *call, Expr *x, Expr *size) {
    Context *cx = call->cx;
    int64_t mode = decide_value(cx, index_arg(call, "padding_mode"));
    if (mode == PAD_ZEROS)
        return x;
    Expr *last = line(cx, 1, size, -1), *zero = expr_int(cx, x->dtype, 0);
    if (mode == PAD_REFLECTION) {
        double margin = bool_arg(call, "align_corners") ? 0 : 0.5;
        Expr *span = margin ? size : last, *far = expr_unary(cx, OP_ABS, line(cx, 1, x, margin));
        Expr *lap = expr_binary(cx, OP_FMOD, far, line(cx, 2, span, 0));
        Expr *back = expr_binary(cx, OP_SUB, line(cx, 2, span, 0), lap);
        x = line(cx, 1, expr_binary(cx, OP_MIN, lap, back), -margin);
    }
    return expr_select(cx, expr_binary(cx, OP_LT, zero, x), expr_binary(cx, OP_MIN, x, last), zero);
}

// `point` runs from -1 to 1 over a dimension of `in` elements.
static Blend blend_at_point(const Call *call, int kind, Expr *point, Expr *in) {
    Context *cx = call->cx;
    Expr *size = expr_cast(cx, point->dtype, in), *x = line(cx, 1, point, 1);
    x = bool_arg(call, "align_corners")
            ? expr_binary(cx, OP_MUL, line(cx, 0.5, x, 0), line(cx, 1, size, -1))
            : line(cx, 0.5, line(cx, 1, expr_binary(cx, OP_MUL, x, size), -1), 0);
    x = kind == CUBIC ? x : padded_position(call, x, size);
    Expr *below = expr_unary(cx, kind == NEAREST ? OP_ROUND : OP_FLOOR, x);
    Blend blend = kind == NEAREST ? (Blend){1} : weights_at(cx, kind, x, below);
    for (int i = 0; i < blend.count; i++) {
        Expr *at = line(cx, 1, below, i - (kind == CUBIC));
        at = kind == CUBIC ? padded_position(call, at, size) : at;
        blend.counts[i] =
            expr_binary(cx, OP_AND, expr_binary(cx, OP_LE, expr_int(cx, at->dtype, 0), at),
                        expr_binary(cx, OP_LT, at, size));
        blend.at[i] = clamped(cx, expr_cast(cx, DT_INDEX, expr_cast(cx, DT_I32, at)), in);
    }
    return blend;
}

static Value lower_grid_sampler(Call *call) {
    static const int kinds[] = {LINEAR, NEAREST, CUBIC};
    Context *cx = call->cx;
    Tensor *input = tensor_arg(call, "input"), *grid = tensor_arg(call, "grid");
    int sides = input->rank - 2;
    uint64_t mode = (uint64_t)decide_value(cx, index_arg(call, "interpolation_mode"));
    require_float(call, input->dtype);
    if (sides < 2 || sides > 3 || grid->rank != input->rank || grid->dtype != input->dtype ||
        !decide_equal(cx, grid->size[0], input->size[0]) ||
        !decide_equal(cx, grid->size[sides + 1], index_const(cx, sides)) ||
        decide_equal(cx, index_product(cx, input->size + 2, sides), index_const(cx, 0)))
        fail(cx, FAIL_GRAPH,
             "the grid %s does not fit %s; give it the same dtype and batch, and a coordinate for "
             "each of 2 or 3 dimensions that are not empty",
             tensor_text(cx, grid), tensor_text(cx, input));
    if (mode >= COUNT_OF(kinds) ||
        (uint64_t)decide_value(cx, index_arg(call, "padding_mode")) > PAD_REFLECTION)
        fail(cx, FAIL_GRAPH, "the modes of interpolation and padding are 0, 1 and 2");
    Expr *size[MAX_RANK] = {input->size[0], input->size[1]};
    memcpy((void *)(size + 2), (void *)(grid->size + 1), (size_t)sides * sizeof *size);
    Loop loop = loop_over(call->lowering, input->rank, size);
    Sampler sampler = {cx, input, compute_type(input->dtype), .at = {loop.at[0], loop.at[1]}};
    Expr *at[MAX_RANK] = {loop.at[0]};
    memcpy((void *)(at + 1), (void *)(loop.at + 2), (size_t)sides * sizeof *at);
    for (int d = 2; d < input->rank; d++) {
        at[sides + 1] = index_const(cx, input->rank - 1 - d);
        Expr *point = expr_cast(cx, sampler.wide, tensor_read(cx, grid, at));
        sampler.blend[d] = blend_at_point(call, kinds[mode], point, input->size[d]);
    }
    return tensor_value(loop_store(&loop, expr_cast(cx, input->dtype, sample(&sampler, 2)), NULL));
}

// clang-format off
#define GRID "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners"
// `reach` is how far the filter reaches when nothing shrinks.
#define ANTIALIASED(name, reach)                                                                   \
    RECIPE(name, "Tensor input, ints? output_size, bool align_corners, List scale_factors",        \
           "sizes = $or(output_size, $for(d, 2, int(size(input, d + 2) * scale_factors[d]))); "    \
           name "(input, sizes, align_corners, scale_factors[0], scale_factors[1])"),              \
    RECIPE(name, "Tensor self, ints output_size, bool align_corners, " SCALES_2,                   \
           "$supported($is_float(self), 'antialiasing blends only floats; convert the image first'); "  \
           "x = $filtered($wide(self), output_size[1], align_corners, scales_w, " reach "); "      \
           "$image(mT($filtered(mT(x), output_size[0], align_corners, scales_h, " reach ")), self)")
#define SCALES_1 "Scalar? scales_w=None"
#define SCALES_2 "Scalar? scales_h=None, " SCALES_1
#define SCALES_3 "Scalar? scales_d=None, " SCALES_2
#define CORNERS "bool align_corners, "
#define UPSAMPLE(name, sides, kind, corners)                                                       \
    {name, "Tensor self, ints? output_size, " corners "List scale_factors", lower_upsample, (sides) | (kind)}, \
    {name, "Tensor self, ints output_size, " corners SCALES_##sides, lower_upsample, (sides) | (kind)}

const OpRow resample_ops[] = {
    UPSAMPLE("upsample_nearest1d",        1, NEAREST,       ""),
    UPSAMPLE("upsample_nearest2d",        2, NEAREST,       ""),
    UPSAMPLE("upsample_nearest3d",        3, NEAREST,       ""),
    UPSAMPLE("_upsample_nearest_exact1d", 1, NEAREST_EXACT, ""),
    UPSAMPLE("_upsample_nearest_exact2d", 2, NEAREST_EXACT, ""),
    UPSAMPLE("_upsample_nearest_exact3d", 3, NEAREST_EXACT, ""),
    UPSAMPLE("upsample_linear1d",         1, LINEAR,        CORNERS),
    UPSAMPLE("upsample_bilinear2d",       2, LINEAR,        CORNERS),
    UPSAMPLE("upsample_trilinear3d",      3, LINEAR,        CORNERS),
    UPSAMPLE("upsample_bicubic2d",        2, CUBIC,         CORNERS),
    ANTIALIASED("_upsample_bilinear2d_aa", "1"),
    ANTIALIASED("_upsample_bicubic2d_aa", "2"),
    // Resamples the last dimension by a triangle, or by Keys' cubic with a = -0.5, which is
    // stretched as far as the dimension shrinks.
    RECIPE("$filtered", "Tensor x, int length, bool corners, Scalar? factor, int reach",
           "n = size(x, -1); step = $when(corners, (n - 1) / max(length - 1, 1) * (length > 1), $when($given(factor), 1 / factor, n / length)); "
           "stretch = max(step, 1.0); centre = unsqueeze(arange(length, dtype=$dtype(x)) + 0.5, 1) * step; "
           "at = to(clamp_min(centre - reach * stretch + 0.5, 0), torch.int64) + arange(2 * math.ceil(reach * stretch) + 1); "
           "t = abs((at - centre + 0.5) / stretch); unused = (at >= n) | (t >= reach); "
           "w = masked_fill($when(reach == 1, 1 - t, where(t < 1, (1.5 * t - 2.5) * t * t + 1, (((t - 5) * t + 8) * t - 4) * -0.5)), unused, 0); "
           "sum(masked_fill(index(x, [None, None, None, clamp(at, 0, n - 1)]) * (w / sum(w, -1, True)), unused, 0), -1)"),
    {"grid_sampler",    GRID, lower_grid_sampler},
    {"grid_sampler_2d", GRID, lower_grid_sampler},
    {"grid_sampler_3d", GRID, lower_grid_sampler},
    {0},
};
// clang-format on
