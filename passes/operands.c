// Gives each library call operands that its library takes at full speed. An operand is read through
// the copies that the graph makes of it where that suits, and is otherwise copied into a layout
// that does. Inlining comes next and merges such a copy with its producer, which then simply stores
// with other strides; the copy of a result into the graph's layout merges with its readers
// likewise.
#include "ir/library.h"
#include "passes/fusion.h"
#include "passes/lower/tensor.h"

typedef struct {
    Context *cx;
    Plan *plan;
    KernelList kernels;
    Map copies;            // buffer -> the kernel that defines it as a plain copy
    Map repacked;          // description -> Buffer
    Map read;              // the buffers that something reads
    BufferList of_mutated; // the copies that a store into an input leaves behind
    int node, mutations;
} Arranger;

// What a library asks of an operand.
typedef struct {
    enum { MATRIX, DENSE, ROWS } form; // either side adjacent; dense; the last dimension adjacent
    const int *order;                  // of a copy, and of a dense operand
    bool is_aligned;                   // every row starts on a packet
    Expr **size;                       // if set, larger sizes, to which it is filled with zeros
} Demand;

View view_copy(Context *cx, View like) {
    like.size = (Expr **)arena_copy(cx, (void *)like.size, (size_t)like.rank, sizeof(Expr *));
    like.stride = (Expr **)arena_copy(cx, (void *)like.stride, (size_t)like.rank, sizeof(Expr *));
    return like;
}

static int lanes_of(View view) {
    return PACKET_BYTES / dtype_size(view.buffer->dtype);
}

Expr *view_offset_at_axes(Context *cx, View view) {
    Expr *offset = view.offset;
    for (int d = 0; d < view.rank; d++)
        offset =
            index_add(cx, offset, index_mul(cx, index_axis(cx, d, view.size[d]), view.stride[d]));
    return offset;
}

Kernel *kernel_filling(Context *cx, View view, Expr *value, int node) {
    Kernel *kernel = NEW(cx, Kernel);
    for (int d = 0; d < view.rank; d++)
        kernel_add_axis(cx, kernel, view.size[d]);
    PUSH(cx, kernel->stores,
         (Store){.buffer = view.buffer,
                 .offset = view_offset_at_axes(cx, view),
                 .value = value,
                 .mask = expr_bool(cx, true),
                 .domain = kernel_axes(kernel),
                 .node = node});
    return kernel;
}

// Where `to` is larger, the rest of it is zero.
static Kernel *add_copy(Arranger *a, View to, View from) {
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
    Kernel *kernel =
        kernel_filling(cx, to, value, from.buffer->node < 0 ? a->node : from.buffer->node);
    PUSH(cx, a->kernels, kernel);
    return kernel;
}

// The same elements in the buffer that `view`'s was copied from, if they form a view there.
static bool look_through(const Arranger *a, View *view) {
    Context *cx = a->cx;
    const Kernel *copy = map_get(&a->copies, view->buffer);
    Expr *load = copy ? read_definition(cx, copy, view_offset_at_axes(cx, *view)) : NULL;
    if (!load || load->op != OP_LOAD || load->args[0]->has & (HAS_LOAD | HAS_WITHIN))
        return false;
    View source = view_copy(cx, *view);
    source.buffer = load->buffer;
    source.offset = load->args[0];
    for (int d = 0; d < view->rank; d++) {
        source.stride[d] = index_stride(cx, load->args[0], d);
        if (!source.stride[d] || source.stride[d]->axes || source.stride[d]->lo < 0)
            return false;
        source.offset = substitute_axis(cx, source.offset, d, index_const(cx, 0));
    }
    *view = source;
    return true;
}

// A guard would double the variants, so only memory that a copy would cost for is worth one.
static bool is_whole_packets(const Arranger *a, View view, Expr *elements, bool may_guard) {
    Context *cx = a->cx;
    int lanes = lanes_of(view);
    return index_alignment(cx, elements, lanes) == lanes ||
           (may_guard &&
            decide_equal(cx, index_mod(cx, elements, index_const(cx, lanes)), index_const(cx, 0)));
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
        fastest = has_rows_along(cx, view, 2) ? 2 : 1;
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
        int d = demand.order ? demand.order[i] : view.rank - 1 - i, unit = lanes_of(like);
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
    text_printf(cx, &key, "%d %d %u", source.buffer->id,
                source.buffer->is_mutated ? a->mutations : 0, source.offset->id);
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

// Whether the matrix, or what it is a copy of, is stored by columns. A copy keeps that.
static bool runs_down_columns(const Arranger *a, View matrix) {
    while (look_through(a, &matrix))
        continue;
    return is_int(matrix.stride[1], 1) && !is_int(matrix.size[1], 1);
}

static void arrange_input(Arranger *a, View *view, Demand demand) {
    static const int by_columns[] = {1, 2, 0};
    View source = *view, best = {0};
    do
        best = satisfies(a, source, demand, false) ? source : best;
    while (look_through(a, &source));
    if (demand.form == MATRIX && runs_down_columns(a, *view))
        demand.order = by_columns;
    *view = best.buffer ? best : repack(a, *view, demand);
}

// Adds the call, and after it the copy of its first result into the layout that the graph expects.
static void add_call(Arranger *a, Kernel *call, Demand demand) {
    View *result = call->routine->outputs.items, expected = *result;
    PUSH(a->cx, a->kernels, call);
    if (satisfies(a, expected, demand, true))
        return;
    Expr *span;
    *result = laid_out(a, expected, demand, &span);
    result->buffer = add_buffer_like(a, expected.buffer, span);
    View wanted = *result;
    wanted.size = expected.size;
    Kernel *copy = add_copy(a, expected, wanted);
    copy->layout = NEW_ARRAY(a->cx, Expr *, MAX_AXES);
    for (int d = 0; d < expected.rank; d++)
        copy->layout[d] = expected.stride[d];
    map_put(a->cx, &a->copies, expected.buffer, copy);
}

static bool stacks_into_rows(Context *cx, View stack) {
    return is_int(stack.size[1], 1) ||
           stack.stride[0] == index_mul(cx, stack.size[1], stack.stride[1]);
}

static View stacked_into_rows(Context *cx, View stack) {
    View matrix = view_copy(cx, stack);
    matrix.stride[1] = stack.stride[is_int(stack.size[1], 1) ? 0 : 1];
    matrix.size[1] = index_mul(cx, stack.size[0], stack.size[1]);
    matrix.size[0] = index_const(cx, 1);
    return matrix;
}

// Tensor cores need aligned rows. An operand is worth a copy for them where the product uses each
// element many times: `reuse` times.
static bool deserves_alignment(Context *cx, View operand, Expr *reuse) {
    enum { LEAST_REUSE = 32, LEAST_WORK = 1 << 22 };
    return planned(cx, reuse) >= LEAST_REUSE &&
           planned(cx, reuse) * planned(cx, index_product(cx, operand.size, 3)) >= LEAST_WORK;
}

// The library's fast kernels also need the adjacent side of each matrix to be whole packets long.
static void round_side(const Arranger *a, View matrix, Expr **side) {
    if (!is_whole_packets(a, matrix, *side, true))
        *side =
            index_scale(a->cx, index_ceil_div(a->cx, *side, index_const(a->cx, lanes_of(matrix))),
                        lanes_of(matrix));
}

static Demand matrix_demand(const Arranger *a, View matrix, bool is_aligned, Expr *rows,
                            Expr *columns) {
    Demand demand = {MATRIX, NULL, is_aligned};
    if (rows == matrix.size[1] && columns == matrix.size[2])
        return demand;
    demand.size = view_copy(a->cx, matrix).size;
    demand.size[1] = rows;
    demand.size[2] = columns;
    return demand;
}

static void arrange_factors(Arranger *a, Kernel *call) {
    Context *cx = a->cx;
    View *left = call->routine->inputs.items, *right = left + 1, *bias = left + 2,
         result = call->routine->outputs.items[0];
    Expr *rows = left->size[1], *depth = left->size[2], *columns = right->size[2];
    bool narrow = is_narrow(left->buffer->dtype);
    bool aligns_left = narrow && deserves_alignment(cx, *left, columns),
         aligns_right = narrow && deserves_alignment(cx, *right, rows),
         aligns_result = narrow && deserves_alignment(cx, result, depth);
    if (aligns_left && aligns_right && aligns_result) {
        round_side(a, *left, runs_down_columns(a, *left) ? &rows : &depth);
        round_side(a, *right, runs_down_columns(a, *right) ? &depth : &columns);
        round_side(a, *right, &columns);
    }
    if (call->routine->inputs.count > 2) {
        Demand dense = {DENSE};
        if (columns != right->size[2]) {
            dense.size = view_copy(cx, *bias).size;
            dense.size[0] = columns;
        }
        arrange_input(a, bias, dense);
    }
    arrange_input(a, left, matrix_demand(a, *left, aligns_left, rows, depth));
    arrange_input(a, right, matrix_demand(a, *right, aligns_right, depth, columns));
    add_call(a, call, matrix_demand(a, result, aligns_result, rows, columns));
}

static void arrange_matmul(Arranger *a, Kernel *call) {
    Context *cx = a->cx;
    View *left = call->routine->inputs.items, *right = left + 1,
         *result = call->routine->outputs.items;
    View source = *right;
    while (!is_int(source.stride[0], 0) && look_through(a, &source))
        continue;
    if (!is_int(left->size[0], 1) && is_int(source.stride[0], 0)) {
        *right = view_copy(cx, source);
        if (stacks_into_rows(cx, *left)) {
            *left = stacked_into_rows(cx, *left);
            *result = stacked_into_rows(cx, *result);
            right->size[0] = left->size[0];
        }
    }
    arrange_factors(a, call);
}

// A channels-last tensor as a matrix with a row for each pixel, or its transpose.
static View as_matrix(Context *cx, View image, bool is_transposed) {
    Expr *one = index_const(cx, 1), *channels = image.size[1];
    Expr *pixels = index_mul(cx, image.size[0], index_product(cx, image.size + 2, image.rank - 2));
    View matrix = {image.buffer, 3, (Expr *[]){one, pixels, channels},
                   (Expr *[]){one, channels, one}, image.offset};
    View transposed = {image.buffer, 3, (Expr *[]){one, channels, pixels},
                       (Expr *[]){one, one, channels}, image.offset};
    return view_copy(cx, is_transposed ? transposed : matrix);
}

static bool is_pixelwise(Context *cx, const Routine *routine, View weight) {
    bool is_so = is_int(routine->attributes.items[CONVOLUTION_GROUPS], 1) &&
                 index_alignment(cx, weight.size[0], lanes_of(weight)) == lanes_of(weight) &&
                 index_alignment(cx, weight.size[1], lanes_of(weight)) == lanes_of(weight);
    for (int side = 0; side + 2 < weight.rank; side++)
        is_so &= is_int(weight.size[side + 2], 1) &&
                 is_int(routine->attributes.items[CONVOLUTION_STRIDE + side], 1) &&
                 is_int(routine->attributes.items[CONVOLUTION_PADDING + side], 0);
    return is_so;
}

static void arrange_convolution(Arranger *a, Kernel *call) {
    Context *cx = a->cx;
    LibraryKind kind = library_kind(call);
    Routine *routine = call->routine;
    View *inputs = routine->inputs.items, *result = routine->outputs.items;
    // Tensor cores want the channels fastest. Wide floats do without them, in either layout.
    bool channels_last = is_narrow(result->buffer->dtype) || is_int(inputs->stride[1], 1);
    Demand demand = {DENSE, channels_last ? channels_last_order(result->rank) : NULL};
    arrange_input(a, &inputs[0], demand);
    arrange_input(a, &inputs[1], demand);
    add_call(a, call, demand);
    if (!channels_last ||
        !is_pixelwise(cx, routine, kind == LIBRARY_WEIGHT_GRADIENT ? *result : inputs[1]))
        return;
    routine->name = library_name(LIBRARY_MATMUL);
    routine->attributes.count = 0;
    inputs[0] = as_matrix(cx, inputs[0], kind == LIBRARY_WEIGHT_GRADIENT);
    inputs[1] = as_matrix(cx, inputs[1], kind == LIBRARY_CONVOLUTION);
    *result = as_matrix(cx, *result, false);
}

static void arrange_attention(Arranger *a, Kernel *call) {
    Routine *routine = call->routine;
    Demand demand = {ROWS, NULL, true};
    if (routine->inputs.count > ATTENTION_BIAS) {
        View *bias = &routine->inputs.items[ATTENTION_BIAS];
        *bias = view_copy(a->cx, *bias);
        for (int d = 0; d < 2; d++)
            bias->size[d] = is_int(bias->stride[d], 0) ? index_const(a->cx, 1) : bias->size[d];
    }
    EACH (input, routine->inputs)
        arrange_input(a, input, demand);
    const Buffer *log_sum = routine->outputs.items[1].buffer;
    if (log_sum->kind == BUFFER_TEMPORARY && !map_get(&a->read, log_sum))
        routine->outputs.count = 1;
    add_call(a, call, demand);
}

// A scatter starts as a copy, and stops being one at its next store.
static void note_store(Arranger *a, const Kernel *kernel, const Store *store) {
    bool is_copy = kernel->layout && store->value->op == OP_LOAD;
    map_put(a->cx, &a->copies, store->buffer, is_copy ? kernel : NULL);
    if (is_copy && store->value->buffer->is_mutated)
        PUSH(a->cx, a->of_mutated, store->buffer);
    if (store->buffer->kind != BUFFER_INPUT)
        return;
    a->mutations++;
    while (a->of_mutated.count)
        map_put(a->cx, &a->copies, a->of_mutated.items[--a->of_mutated.count], NULL);
}

void arrange_operands(Context *cx, Plan *plan) {
    Arranger a = {cx, plan};
    bool has_calls = false;
    EACH (kernel, plan->kernels)
        has_calls |= library_kind(*kernel) != LIBRARY_NONE;
    if (!has_calls)
        return;
    EACH (kernel, plan->kernels) {
        BufferList reads = kernel_reads(cx, *kernel);
        EACH (buffer, reads)
            map_add(cx, &a.read, *buffer);
    }
    EACH (it, plan->kernels) {
        Kernel *kernel = *it;
        LibraryKind kind = library_kind(kernel);
        a.node = kind ? kernel->routine->node : -1;
        if (kind == LIBRARY_MATMUL)
            arrange_matmul(&a, kernel);
        else if (kind == LIBRARY_ATTENTION)
            arrange_attention(&a, kernel);
        else if (kind)
            arrange_convolution(&a, kernel);
        else
            PUSH(cx, a.kernels, kernel);
        EACH (store, kernel->stores)
            note_store(&a, kernel, store);
    }
    plan->kernels = a.kernels;
    remove_dead_stores(cx, plan);
}
