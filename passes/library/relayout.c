// Meets a demand for a layout. An operand is read through the copies that the graph makes of it
// where that suits, and is otherwise copied into a layout that does. Inlining comes next and merges
// such a copy with its producer, which then simply stores with other strides; the copy of a result
// into the graph's layout merges with its readers likewise.
#include "passes/library/relayout.h"

int packet_width(View view) {
    return PACKET_BYTES / dtype_size(view.buffer->dtype);
}

// Where `to` is larger, the rest of it is zero.
static void add_copy(Arranger *a, View to, View from) {
    Context *cx = a->cx;
    Expr *offset = from.offset, *inside = expr_bool(cx, true);
    for (int d = 0; d < to.rank; d++) {
        Expr *at = index_axis(cx, d, to.size[d]);
        if (to.size[d] != from.size[d]) {
            inside = expr_binary(cx, OP_AND, inside, index_less(cx, at, from.size[d]));
            at = index_within(cx, at, from.size[d]);
        }
        offset = index_add(cx, offset, index_mul(cx, at, from.stride[d]));
    }
    Expr *value = expr_select(cx, inside, expr_load(cx, from.buffer, offset),
                              expr_int(cx, to.buffer->dtype, 0));
    PUSH(cx, a->kernels,
         kernel_filling(cx, to, value, from.buffer->node < 0 ? a->node : from.buffer->node));
}

// The view that `load` reads at the axes of `like`. It has no buffer if there is none.
static View view_of_load(Context *cx, const Expr *load, View like) {
    View view = view_copy(cx, like);
    view.buffer = load->buffer;
    view.offset = load->args[0];
    for (int d = 0; d < view.rank; d++) {
        view.stride[d] = index_stride(cx, load->args[0], d);
        if (!view.stride[d] || view.stride[d]->axes || view.stride[d]->lo < 0)
            return (View){0};
        view.offset = substitute_axis(cx, view.offset, d, index_const(cx, 0));
    }
    return view;
}

// A copy that is no view may be undone by the copy before it.
bool look_through(const Arranger *a, View *view) {
    enum { MOST_COPIES = 4 };
    Context *cx = a->cx;
    const Expr *load = view_read(cx, *view, NULL);
    for (int i = 0; i < MOST_COPIES; i++) {
        const Kernel *copy = map_get(&a->copies, load->buffer);
        load = copy ? read_definition(cx, copy, load->args[0]) : NULL;
        if (!load || load->op != OP_LOAD || load->args[0]->has & (HAS_LOAD | HAS_WITHIN) ||
            use_of(&a->uses, load->buffer)->replaced_at <= a->step)
            return false;
        View source = view_of_load(cx, load, *view);
        if (source.buffer) {
            *view = source;
            return true;
        }
    }
    return false;
}

// A guard would double the variants, so only memory that a copy would cost for is worth one.
bool is_whole_packets(const Arranger *a, View view, Expr *elements, bool may_guard) {
    Context *cx = a->cx;
    int width = packet_width(view);
    return index_alignment(cx, elements, width) == width ||
           (may_guard &&
            decide_equal(cx, index_mod(cx, elements, index_const(cx, width)), index_const(cx, 0)));
}

static bool rows_are_aligned(const Arranger *a, View view, int fastest, bool may_guard) {
    bool aligned =
        view.buffer->alignment >= PACKET_BYTES && is_whole_packets(a, view, view.offset, may_guard);
    for (int d = 0; aligned && d < view.rank; d++)
        aligned = d == fastest || is_int(view.size[d], 1) ||
                  is_whole_packets(a, view, view.stride[d], may_guard);
    return aligned;
}

static bool has_rows_along(Context *cx, View matrix, int along) {
    int across = 3 - along;
    return (is_int(matrix.size[along], 1) || is_int(matrix.stride[along], 1)) &&
           (is_int(matrix.size[across], 1) ||
            !decide_less(cx, matrix.stride[across], matrix.size[along]));
}

static bool satisfies(const Arranger *a, View view, Demand demand, bool may_guard) {
    Context *cx = a->cx;
    int fastest = view.rank - 1;
    if (demand.size)
        return false;
    may_guard |= view.buffer->kind == BUFFER_INPUT;
    if (demand.form == DENSE) {
        Expr *stride[MAX_RANK];
        dense_strides(cx, view.rank, view.size, demand.order, stride);
        for (int d = 0; d < view.rank; d++)
            if (!is_int(view.size[d], 1) && !decide_equal(cx, stride[d], view.stride[d]))
                return false;
        return view.buffer->alignment >= PACKET_BYTES &&
               is_whole_packets(a, view, view.offset, may_guard);
    }
    if (demand.form == MATRIX) {
        fastest = demand.along ? demand.along : has_rows_along(cx, view, 2) ? 2 : 1;
        if (!has_rows_along(cx, view, fastest))
            return false;
    }
    for (int d = 0; demand.form == ROWS && d < view.rank; d++)
        if (!is_int(view.size[d], 1) &&
            (d == fastest ? !is_int(view.stride[d], 1) : is_int(view.stride[d], 0)))
            return false;
    return !demand.is_aligned || rows_are_aligned(a, view, fastest, may_guard);
}

// A view of no buffer yet. Long rows are padded to whole cache lines, and short ones to packets.
static View laid_out(const Arranger *a, View like, Demand demand, Expr **span) {
    enum { LINE_PACKETS = 8, LONG_ROW_PACKETS = 256 };
    Context *cx = a->cx;
    View view = view_copy(cx, like);
    Expr *step = *span = index_const(cx, 1);
    view.offset = index_const(cx, 0);
    view.size = demand.size ? demand.size : view.size;
    for (int i = 0; i < view.rank; i++) {
        int d = demand.order ? demand.order[i] : view.rank - 1 - i, unit = packet_width(like);
        view.stride[d] = step;
        *span = index_add(cx, *span, index_mul(cx, step, index_offset(cx, view.size[d], -1)));
        step = index_mul(cx, step, view.size[d]);
        if (i > 0 || !demand.is_aligned ||
            (view.size[d] == like.size[d] && is_whole_packets(a, like, step, false)))
            continue;
        unit *= planned(cx, step) >= LONG_ROW_PACKETS * unit ? LINE_PACKETS : 1;
        step = index_scale(cx, index_ceil_div(cx, step, index_const(cx, unit)), unit);
    }
    return view;
}

static Buffer *add_buffer_like(Arranger *a, const Buffer *like, Expr *elements) {
    Buffer *buffer = plan_add_buffer(a->cx, a->plan, format(a->cx, "%s_laid", like->name),
                                     like->dtype, elements, like->node < 0 ? a->node : like->node);
    buffer->is_laid = true;
    return buffer;
}

// A matrix and its transpose, and the calls that share an operand, share one copy.
static View repack(Arranger *a, View source, Demand demand) {
    Context *cx = a->cx;
    Expr *span, *batch = source.size[0];
    bool is_shared = demand.form == MATRIX && is_int(source.stride[0], 0);
    source = view_copy(cx, source);
    source.size[0] = is_shared ? index_const(cx, 1) : batch;
    if (demand.size)
        demand.size[0] = is_shared ? source.size[0] : demand.size[0];
    View copy = laid_out(a, source, demand, &span);
    Text key = {0};
    text_printf(cx, &key, "%d %u", source.buffer->id, source.offset->id);
    for (int i = 0; i < source.rank; i++) {
        int d = demand.order ? demand.order[i] : source.rank - 1 - i;
        if (!is_int(source.size[d], 1))
            text_printf(cx, &key, " %u %u %u %u", source.size[d]->id, source.stride[d]->id,
                        copy.size[d]->id, copy.stride[d]->id);
    }
    copy.buffer = names_get(&a->repacked, key.data);
    if (!copy.buffer) {
        copy.buffer = add_buffer_like(a, source.buffer, span);
        names_put(cx, &a->repacked, key.data, copy.buffer);
        add_copy(a, copy, source);
    }
    copy.size[0] = is_shared ? batch : copy.size[0];
    copy.stride[0] = is_shared ? index_const(cx, 0) : copy.stride[0];
    return copy;
}

bool runs_down_columns(const Arranger *a, View matrix) {
    while (look_through(a, &matrix))
        continue;
    return is_int(matrix.stride[1], 1) && !is_int(matrix.size[1], 1);
}

void arrange_input(Arranger *a, View *view, Demand demand) {
    static const int by_columns[] = {1, 2, 0};
    View source = *view, best = {0};
    // An output is stored anyway, and what it copies might not be.
    do
        best = satisfies(a, source, demand, false) ? source : best;
    while (!(best.buffer && best.buffer->kind == BUFFER_OUTPUT) && look_through(a, &source));
    if (demand.form == MATRIX && (demand.along ? demand.along == 1 : runs_down_columns(a, *view)))
        demand.order = by_columns;
    *view = best.buffer ? best : repack(a, *view, demand);
}

void arrange_output(Arranger *a, View *view, Demand demand) {
    View expected = *view;
    if (satisfies(a, expected, demand, true))
        return;
    Expr *span;
    *view = laid_out(a, expected, demand, &span);
    view->buffer = add_buffer_like(a, expected.buffer, span);
    View wanted = *view;
    wanted.size = expected.size;
    Kernel *copy =
        kernel_defining(a->cx, expected, view_read(a->cx, wanted, NULL), view->buffer->node);
    PUSH(a->cx, a->kernels, copy);
    map_put(a->cx, &a->copies, expected.buffer, copy);
}
