// Gives each library call operands that its library takes at full speed: what products,
// convolutions and attention each demand of them.
#include "ir/routine.h"
#include "passes/library/relayout.h"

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
        *side = index_scale(a->cx,
                            index_ceil_div(a->cx, *side, index_const(a->cx, packet_width(matrix))),
                            packet_width(matrix));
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
    bool is_so =
        is_int(routine->attributes.items[CONVOLUTION_GROUPS], 1) &&
        index_alignment(cx, weight.size[0], packet_width(weight)) == packet_width(weight) &&
        index_alignment(cx, weight.size[1], packet_width(weight)) == packet_width(weight);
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
    if (!is_observed(&a->uses, routine->outputs.items[1].buffer))
        routine->outputs.count = 1;
    add_call(a, call, demand);
}

void meet_demands(Context *cx, Plan *plan) {
    Arranger a = {cx, plan};
    bool has_calls = false;
    EACH (kernel, plan->kernels)
        has_calls |= library_kind(*kernel) != LIBRARY_NONE;
    if (!has_calls)
        return;
    a.uses = find_uses(cx, plan);
    for (; a.step < plan->kernels.count; a.step++) {
        Kernel *kernel = plan->kernels.items[a.step];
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
            if (kernel->layout && store->value->op == OP_LOAD &&
                use_of(&a.uses, store->buffer)->writers.count == 1)
                map_put(cx, &a.copies, store->buffer, kernel);
    }
    plan->kernels = a.kernels;
    remove_dead_stores(cx, plan);
}
