// Upsampling. Source positions are computed in the floats that eager uses, so that they round
// alike.
#include "passes/lower/call.h"

#include <string.h>

// The datum of a row is its number of resampled dimensions and one of these.
enum { SIDES = 3, NEAREST = 0, NEAREST_EXACT = 4, LINEAR = 8, CUBIC = 12, MOST_TAPS = 4 };

// The elements along one dimension that an output is a weighted sum of.
typedef struct {
    int count;
    Expr *at[MOST_TAPS], *weight[MOST_TAPS];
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
    Expr *below = expr_unary(cx, OP_FLOOR, x), *t = expr_binary(cx, OP_SUB, x, below);
    Blend blend = {2, .weight = {line(cx, -1, t, 1), t}};
    if (kind == CUBIC)
        blend = (Blend){4, .weight = {cubic_weight(cx, line(cx, 1, t, 1), false),
                                      cubic_weight(cx, t, true),
                                      cubic_weight(cx, line(cx, -1, t, 1), true),
                                      cubic_weight(cx, line(cx, -1, t, 2), false)}};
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

// clang-format off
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
    {0},
};
// clang-format on
