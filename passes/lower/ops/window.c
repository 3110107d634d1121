// Pooling. A small window is unrolled into one expression and a large one is a reduction. Backward,
// each element gathers from the windows that cover it, so nothing is scattered.
#include "passes/lower/ops/window.h"

#include "ir/scalar.h"

// The datum of a row is its number of pooled dimensions (0: as many as kernel_size lists) and
// these.
enum { SIDES = 3, WITH_INDICES = 4, WITH_OFFSETS = 8, ADAPTIVE = 16, ROW_MAJOR = 32 };

// A setting is one number for all sides or one for each; an empty list means `fallback`.
static Expr *setting(const Call *call, const char *name, int side, int count, Expr *fallback) {
    Expr *values[MAX_RANK];
    int given = ints_arg(call, name, values);
    if (given == 0 && fallback)
        return fallback;
    if (given != 1 && given != count)
        fail(call->cx, FAIL_GRAPH, "'%s' must hold one number, or one for each of %d dimensions",
             name, count);
    return values[given == 1 ? 0 : side];
}

static Expr *side_reach(Context *cx, const Side *s) {
    return index_offset(cx, index_mul(cx, index_offset(cx, s->size, -1), s->dilation), 1);
}

static Side fixed_side(const Call *call, int side, int count, Expr *in) {
    Context *cx = call->cx;
    Expr *zero = index_const(cx, 0), *one = index_const(cx, 1);
    Side s = {.in = in, .size = setting(call, "kernel_size", side, count, NULL)};
    s.stride = setting(call, "stride", side, count, s.size);
    s.padding = setting(call, "padding", side, count, zero);
    s.dilation = setting(call, "dilation", side, count, one);
    if (decide_less(cx, s.size, one) || decide_less(cx, s.stride, one) ||
        decide_less(cx, s.dilation, one) || decide_less(cx, s.padding, zero) ||
        decide_less(cx, side_reach(cx, &s), index_scale(cx, s.padding, 2)))
        fail(cx, FAIL_GRAPH,
             "a window needs a positive size, stride and dilation, and padding of at most half of "
             "it");
    Expr *padded = index_add(cx, in, s.padding);
    Expr *room = index_sub(cx, index_add(cx, padded, s.padding), side_reach(cx, &s));
    bool ceil_mode = bool_arg(call, "ceil_mode");
    Expr *last = ceil_mode ? index_ceil_div(cx, room, s.stride) : index_div(cx, room, s.stride);
    bool starts_outside = ceil_mode && !decide_less(cx, index_mul(cx, last, s.stride), padded);
    s.out = index_offset(cx, last, !starts_outside);
    if (decide_less(cx, s.out, one))
        fail(cx, FAIL_GRAPH, "the window does not fit a dimension of size %s; use a smaller one",
             expr_text(cx, in));
    return s;
}

// The most elements of `in` that one of `out` even shares touches.
static Expr *widest_share(Context *cx, Expr *in, Expr *out) {
    Expr *even = index_exact_div(cx, in, out);
    if (even)
        return even;
    // A share starts at most (out - gcd) / out into an element. Symbols may have no common factor.
    int64_t common = is_const(in) && is_const(out) ? gcd(in->value.i, out->value.i) : 1;
    return index_ceil_div(cx, index_offset(cx, index_add(cx, in, out), -common), out);
}

static Side adaptive_side(const Call *call, int side, int count, Expr *in) {
    Context *cx = call->cx;
    Tensor *gradient = tensor_arg(call, "grad_output");
    Expr *out = gradient ? gradient->size[gradient->rank - count + side]
                         : setting(call, "output_size", side, count, NULL);
    Expr *one = index_const(cx, 1);
    if (decide_less(cx, out, one))
        fail(cx, FAIL_UNSUPPORTED, "adaptive pooling needs output sizes of at least 1");
    Expr *even = index_exact_div(cx, in, out);
    return (Side){in, out, widest_share(cx, in, out), even, index_const(cx, 0), one, !even};
}

static int side_count(const Call *call, int rank) {
    Expr *sizes[MAX_RANK];
    int count = call->row->datum & SIDES;
    count = count ? count : ints_arg(call, "kernel_size", sizes);
    if (count < 1 || count > MOST_SIDES || rank < count + 1 || rank > count + 2)
        fail(call->cx, FAIL_GRAPH,
             "pooling over %d dimensions does not fit a tensor of %d; it takes channels, and may "
             "take a batch, before 1 to 3 pooled dimensions",
             count, rank);
    return count;
}

static Pooling pooling_of(const Call *call, const Tensor *self) {
    Context *cx = call->cx;
    Tensor *gradient = tensor_arg(call, "grad_output");
    Pooling p = {.count = side_count(call, self->rank)};
    p.first = self->rank - p.count;
    bool fits = !gradient || gradient->rank == self->rank;
    for (int d = 0; fits && d < self->rank; d++) {
        p.in[d] = p.out[d] = self->size[d];
        int side = d - p.first;
        if (side >= 0 && decide_equal(cx, p.in[d], index_const(cx, 0)))
            fail(cx, FAIL_GRAPH, "a pooled dimension of %s is empty", tensor_text(cx, self));
        if (side >= 0) {
            p.side[side] = call->row->datum & ADAPTIVE ? adaptive_side(call, side, p.count, p.in[d])
                                                       : fixed_side(call, side, p.count, p.in[d]);
            p.out[d] = p.side[side].out;
        }
        fits = !gradient || decide_equal(cx, gradient->size[d], p.out[d]);
    }
    if (!fits)
        fail(cx, FAIL_GRAPH, "the gradient %s does not have the shape that pooling %s gives",
             tensor_text(cx, gradient), tensor_text(cx, self));
    return p;
}

// Where the window of output `o` starts and ends, padding included.
static Expr *window_start(Context *cx, const Side *s, Expr *o) {
    return s->is_adaptive ? index_div(cx, index_mul(cx, o, s->in), s->out)
                          : index_sub(cx, index_mul(cx, o, s->stride), s->padding);
}

static Expr *window_end(Context *cx, const Side *s, Expr *o) {
    return s->is_adaptive ? index_ceil_div(cx, index_mul(cx, index_offset(cx, o, 1), s->in), s->out)
                          : index_add(cx, window_start(cx, s, o), side_reach(cx, s));
}

Expr *window_point(Context *cx, const Side *s, Expr *o, Expr *tap) {
    return index_add(cx, window_start(cx, s, o), index_mul(cx, tap, s->dilation));
}

// The points of a window: each a constant, or one that runs over new axes.
typedef struct {
    int count;
    Expr *at[MOST_UNROLLED][MOST_SIDES];
    AxisSet axes;
} Taps;

static Taps taps_over(const Loop *loop, int sides, Expr *const *size) {
    Context *cx = loop->lowering->cx;
    Expr *points = index_product(cx, size, sides);
    Taps taps = {.count = 1};
    if (is_const(points) && points->value.i <= MOST_UNROLLED) {
        taps.count = (int)points->value.i;
        for (int t = 0; t < taps.count; t++)
            unflatten_index(cx, sides, size, index_const(cx, t), taps.at[t]);
        return taps;
    }
    for (int i = 0; i < sides; i++) {
        taps.at[0][i] = kernel_add_axis(cx, loop->kernel, size[i]);
        taps.axes |= taps.at[0][i]->axes;
    }
    return taps;
}

static Taps window_taps(const Loop *loop, const Pooling *p, Expr **size) {
    for (int i = 0; i < p->count; i++)
        size[i] = p->side[i].size;
    return taps_over(loop, p->count, size);
}

// The element under `tap` of the loop's window, widened; `outside` where there is none.
static Expr *read_tap(const Loop *loop, const Pooling *p, const Tensor *self, Expr *const *tap,
                      Expr *outside) {
    Context *cx = loop->lowering->cx;
    Loop source = *loop;
    Expr *inside = expr_bool(cx, true);
    for (int i = 0, d = p->first; i < p->count; i++, d++) {
        source.at[d] = window_point(cx, &p->side[i], loop->at[d], tap[i]);
        inside =
            expr_binary(cx, OP_AND, inside,
                        index_less(cx, source.at[d], window_end(cx, &p->side[i], loop->at[d])));
    }
    Expr *value = tensor_read_predicated(cx, self, source.at, &inside);
    return expr_select(cx, inside, expr_cast(cx, outside->dtype, value), outside);
}

// What the sum of the window at `at` is divided by.
static Expr *divisor_at(const Call *call, const Pooling *p, Expr *const *at) {
    Context *cx = call->cx;
    Expr *divisor = index_const(cx, 1), *zero = index_const(cx, 0);
    if (has_arg(call, "divisor_override")) {
        if (!bool_arg(call, "divisor_override"))
            fail(cx, FAIL_GRAPH,
                 "divisor_override cannot be zero; pass None for the window's size");
        return index_arg(call, "divisor_override");
    }
    for (int i = 0; i < p->count; i++) {
        const Side *s = &p->side[i];
        Expr *margin = bool_arg(call, "count_include_pad") ? s->padding : zero;
        Expr *start = window_start(cx, s, at[p->first + i]),
             *end = window_end(cx, s, at[p->first + i]);
        divisor = index_mul(cx, divisor,
                            index_sub(cx, index_min(cx, end, index_add(cx, s->in, margin)),
                                      index_max(cx, start, index_scale(cx, margin, -1))));
    }
    return divisor;
}

static Expr *divided(Context *cx, Expr *value, Expr *divisor) {
    return expr_binary(cx, OP_DIV, value, expr_cast(cx, value->dtype, divisor));
}

static Expr *added(Context *cx, Expr *sum, Expr *value) {
    return sum ? expr_binary(cx, OP_ADD, sum, value) : value;
}

static Value finish(const Call *call, const Loop *loop, DType dtype, Expr *value) {
    Context *cx = call->cx;
    const int *order =
        call->row->datum & ROW_MAJOR ? NULL : suggested_order(cx, tensor_arg(call, "self"));
    return tensor_value(loop_store(loop, expr_cast(cx, dtype, value), order));
}

static Value lower_average(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Pooling p = pooling_of(call, self);
    Loop loop = loop_over(call->lowering, self->rank, p.out);
    Expr *size[MOST_SIDES], *sum = NULL, *zero = expr_int(cx, compute_type(self->dtype), 0);
    Taps taps = window_taps(&loop, &p, size);
    for (int t = 0; t < taps.count; t++)
        sum = added(cx, sum, read_tap(&loop, &p, self, taps.at[t], zero));
    sum = expr_reduced(cx, REDUCE_SUM, taps.axes, sum);
    return finish(call, &loop, self->dtype, divided(cx, sum, divisor_at(call, &p, loop.at)));
}

// The row-major position within one plane of the element under `tap` of the window at `at`.
static Expr *plane_position(Context *cx, const Pooling *p, Expr *const *at, Expr *const *tap) {
    Expr *point[MOST_SIDES];
    for (int i = 0; i < p->count; i++)
        point[i] = window_point(cx, &p->side[i], at[p->first + i], tap[i]);
    return flatten_index(cx, p->count, p->in + p->first, point);
}

static Value lower_maximum(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Pooling p = pooling_of(call, self);
    Loop loop = loop_over(call->lowering, self->rank, p.out);
    DType wide = compute_type(self->dtype);
    Expr *size[MOST_SIDES], *tap[MOST_SIDES], *zero = index_const(cx, 0);
    Expr *least = expr_const(cx, wide, scalar_extreme(wide, false)), *best = least;
    Taps taps = window_taps(&loop, &p, size);
    // Where nothing exceeds the least value, the first element past the padding wins.
    for (int i = 0; i < p.count; i++) {
        Expr *start = window_start(cx, &p.side[i], loop.at[p.first + i]);
        tap[i] =
            index_ceil_div(cx, index_max(cx, index_scale(cx, start, -1), zero), p.side[i].dilation);
    }
    Expr *offset = flatten_index(cx, p.count, size, tap);
    for (int t = 0; t < taps.count; t++) {
        Expr *value = read_tap(&loop, &p, self, taps.at[t], least);
        Expr *position = flatten_index(cx, p.count, size, taps.at[t]);
        if (taps.axes) {
            Expr *search =
                expr_reduce(cx, REDUCE_ARGMAX, taps.axes, (Expr *[]){value, position}, 2);
            value = expr_result(cx, search, 0);
            position = expr_result(cx, search, 1);
        }
        Expr *wins = expr_binary(cx, OP_OR, expr_binary(cx, OP_LT, best, value),
                                 expr_binary(cx, OP_NE, value, value));
        offset = expr_select(cx, wins, position, offset);
        best = t ? expr_binary(cx, OP_MAX, best, value) : value;
    }
    Value parts[2] = {finish(call, &loop, self->dtype, best)};
    if (!(call->row->datum & (WITH_INDICES | WITH_OFFSETS)))
        return parts[0];
    unflatten_index(cx, p.count, size, offset, tap);
    parts[1] = call->row->datum & WITH_OFFSETS
                   ? finish(call, &loop, DT_I8, offset)
                   : finish(call, &loop, DT_I64, plane_position(cx, &p, loop.at, tap));
    return list_value(cx, parts, 2);
}

static Value lower_offsets_to_indices(Call *call) {
    Context *cx = call->cx;
    Tensor *offsets = tensor_arg(call, "offsets");
    Pooling p = {.count = side_count(call, offsets->rank)};
    p.first = offsets->rank - p.count;
    Expr *size[MOST_SIDES], *tap[MOST_SIDES];
    for (int i = 0; i < p.count; i++) {
        Side *s = &p.side[i];
        size[i] = s->size = setting(call, "kernel_size", i, p.count, NULL);
        if (decide_less(cx, size[i], index_const(cx, 1)))
            fail(cx, FAIL_GRAPH, "a window needs a positive size");
        p.in[p.first + i] = setting(call, "input_size", i, p.count, NULL);
        s->stride = setting(call, "stride", i, p.count, size[i]);
        s->padding = setting(call, "padding", i, p.count, NULL);
        s->dilation = setting(call, "dilation", i, p.count, index_const(cx, 1));
    }
    Loop loop = loop_over(call->lowering, offsets->rank, offsets->size);
    unflatten_index(cx, p.count, size, expr_cast(cx, DT_INDEX, loop_read(&loop, offsets)), tap);
    Expr *position = expr_cast(cx, DT_I64, plane_position(cx, &p, loop.at, tap));
    Tensor *indices = loop_store(&loop, position, tensor_order(cx, offsets));
    remember_windows(call->lowering, &p, offsets, indices);
    return tensor_value(indices);
}

// The last output whose window starts at or before element `i`.
static Expr *last_cover(Context *cx, const Side *s, Expr *i) {
    if (!s->is_adaptive)
        return index_div(cx, index_add(cx, i, s->padding), s->stride);
    return index_div(cx, index_offset(cx, index_mul(cx, index_offset(cx, i, 1), s->out), -1),
                     s->in);
}

Expr *cover_count(Context *cx, const Side *s) {
    return is_int(s->dilation, 1) ? index_ceil_div(cx, s->size, s->stride) : s->size;
}

Cover cover_of(Context *cx, const Side *s, Expr *i, Expr *back) {
    bool is_dense = is_int(s->dilation, 1);
    i = is_dense ? i : index_sub(cx, i, index_mul(cx, back, s->dilation));
    Expr *last = last_cover(cx, s, i),
         *past = index_mod(cx, index_add(cx, i, s->padding), s->stride);
    if (!is_dense)
        return (Cover){last, back, index_equal(cx, past, index_const(cx, 0))};
    Expr *tap = index_add(cx, past, index_mul(cx, back, s->stride));
    return (Cover){index_sub(cx, last, back), tap, index_less(cx, tap, s->size)};
}

static Value lower_backward(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *gradient = tensor_arg(call, "grad_output");
    Tensor *indices = tensor_arg(call, "indices");
    Pooling p = pooling_of(call, self);
    if (indices && (indices->dtype != DT_I64 || !same_sizes(cx, indices, gradient)))
        fail(cx, FAIL_GRAPH, "the indices must be i64 and shaped like the gradient, but this is %s",
             tensor_text(cx, indices));
    Loop loop = loop_over(call->lowering, self->rank, self->size), source = loop;
    Expr *size[MOST_SIDES], *sum = NULL, *zero = expr_int(cx, compute_type(self->dtype), 0);
    for (int i = 0; i < p.count; i++) {
        const Side *s = &p.side[i];
        size[i] = s->is_adaptive ? widest_share(cx, s->out, s->in)
                                 : index_ceil_div(cx, side_reach(cx, s), s->stride);
    }
    Taps taps = taps_over(&loop, p.count, size);
    Expr *own = flatten_index(cx, p.count, p.in + p.first, loop.at + p.first);
    // Where all windows have the same divisor, the sum is divided once.
    Expr *common =
        indices ? NULL : divisor_at(call, &p, loop_over(call->lowering, self->rank, p.out).at);
    common = common && !common->axes ? common : NULL;
    for (int t = taps.count - 1; t >= 0; t--) {
        Expr *covers = expr_bool(cx, true);
        for (int i = 0, d = p.first; i < p.count; i++, d++) {
            const Side *s = &p.side[i];
            source.at[d] = index_sub(cx, last_cover(cx, s, loop.at[d]), taps.at[t][i]);
            covers = expr_binary(cx, OP_AND, covers,
                                 index_less(cx, loop.at[d], window_end(cx, s, source.at[d])));
        }
        Expr *share =
            expr_cast(cx, zero->dtype, tensor_read_predicated(cx, gradient, source.at, &covers));
        if (indices) {
            Expr *winner =
                expr_cast(cx, DT_INDEX, tensor_read_predicated(cx, indices, source.at, &covers));
            covers = expr_binary(cx, OP_AND, covers, index_equal(cx, winner, own));
        } else if (!common) {
            share = divided(cx, share, divisor_at(call, &p, source.at));
        }
        sum = added(cx, sum, expr_select(cx, covers, share, zero));
    }
    sum = expr_reduced(cx, REDUCE_SUM, taps.axes, sum);
    return finish(call, &loop, self->dtype, common ? divided(cx, sum, common) : sum);
}

#define WINDOW "Tensor self, ints kernel_size, ints stride=[], ints padding=0, "
#define AVERAGE                                                                                    \
    WINDOW "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None"
#define MAXIMUM WINDOW "ints dilation=1, bool ceil_mode=False"
#define EVEN "Tensor self, ints output_size"
#define BACKWARD "Tensor grad_output, "

// clang-format off
const OpRow window_ops[] = {
    {"avg_pool1d",              AVERAGE, lower_average, 1},
    {"avg_pool2d",              AVERAGE, lower_average, 2},
    {"avg_pool3d",              AVERAGE, lower_average, 3},
    {"adaptive_avg_pool1d",     EVEN,    lower_average, 1 | ADAPTIVE},
    {"adaptive_avg_pool2d",     EVEN,    lower_average, 2 | ADAPTIVE},
    {"_adaptive_avg_pool2d",    EVEN,    lower_average, 2 | ADAPTIVE},
    {"_adaptive_avg_pool3d",    EVEN,    lower_average, 3 | ADAPTIVE | ROW_MAJOR},
    {"max_pool1d",              MAXIMUM, lower_maximum, 1},
    {"max_pool2d",              MAXIMUM, lower_maximum, 2},
    {"max_pool3d",              MAXIMUM, lower_maximum, 3},
    {"max_pool2d_with_indices", MAXIMUM, lower_maximum, 2 | WITH_INDICES},
    {"max_pool3d_with_indices", MAXIMUM, lower_maximum, 3 | WITH_INDICES},
    {"adaptive_max_pool2d",     EVEN,    lower_maximum, 2 | WITH_INDICES | ADAPTIVE},
    {"adaptive_max_pool3d",     EVEN,    lower_maximum, 3 | WITH_INDICES | ADAPTIVE},
    {"prims._low_memory_max_pool_with_offsets",   MAXIMUM, lower_maximum, WITH_OFFSETS},
    {"prims._low_memory_max_pool2d_with_offsets", MAXIMUM, lower_maximum, 2 | WITH_OFFSETS},
    {"prims._low_memory_max_pool_offsets_to_indices", "Tensor offsets, ints kernel_size, ints input_size, ints stride, ints padding, ints dilation", lower_offsets_to_indices},
    // Up to PyTorch 2.7 it knew only widths.
    RECIPE("prims._low_memory_max_pool2d_offsets_to_indices", "Tensor offsets, int kernel_w, int input_w, ints stride, ints padding, ints dilation=1",
           "d = $when($count(dilation) > 1, dilation, [1, 1]); at = to(offsets, torch.int64); "
           "rows = unsqueeze(arange(size(at, -2)), 1) * stride[0] - padding[0] + at // kernel_w * d[0]; "
           "$like(rows * input_w + arange(size(at, -1)) * stride[-1] - padding[-1] + at % kernel_w * d[1], at)"),

    {"avg_pool2d_backward",              BACKWARD AVERAGE,                    lower_backward, 2},
    {"avg_pool3d_backward",              BACKWARD AVERAGE,                    lower_backward, 3},
    {"_adaptive_avg_pool2d_backward",    BACKWARD "Tensor self",              lower_backward, 2 | ADAPTIVE},
    {"_adaptive_avg_pool3d_backward",    BACKWARD "Tensor self",              lower_backward, 3 | ADAPTIVE | ROW_MAJOR},
    {"max_pool2d_with_indices_backward", BACKWARD MAXIMUM ", Tensor indices", lower_backward, 2},
    {"max_pool3d_with_indices_backward", BACKWARD MAXIMUM ", Tensor indices", lower_backward, 3},
    {"adaptive_max_pool2d_backward",     BACKWARD "Tensor self, Tensor indices", lower_backward, 2 | ADAPTIVE},
    {"adaptive_max_pool3d_backward",     BACKWARD "Tensor self, Tensor indices", lower_backward, 3 | ADAPTIVE},
    {0},
};
// clang-format on
