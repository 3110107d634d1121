// Gives each call the layouts that its routine's row demands, and those that make a library's
// products fast.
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

static bool uses_tensor_cores(const Routine *routine) {
    return is_narrow(routine->operands->buffer->dtype) || uses_tf32(routine);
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

// A batch that shares one right factor is one taller product.
static void stack_batch(const Arranger *a, Routine *product) {
    Context *cx = a->cx;
    View *left = &product->operands[PRODUCT_A], *right = &product->operands[PRODUCT_B],
         *result = &product->operands[PRODUCT_RESULT], source = *right;
    while (!is_int(source.stride[0], 0) && look_through(a, &source))
        continue;
    if (is_int(left->size[0], 1) || !is_int(source.stride[0], 0))
        return;
    *right = view_copy(cx, source);
    if (stacks_into_rows(cx, *left)) {
        *left = stacked_into_rows(cx, *left);
        *result = stacked_into_rows(cx, *result);
        right->size[0] = left->size[0];
    }
}

static void demand_alignment(const Arranger *a, const Routine *product, Demand *demands) {
    Context *cx = a->cx;
    View left = product->operands[PRODUCT_A], right = product->operands[PRODUCT_B],
         result = product->operands[PRODUCT_RESULT];
    Expr *rows = left.size[1], *depth = left.size[2], *columns = right.size[2];
    bool gains = uses_tensor_cores(product);
    bool aligns_left = gains && deserves_alignment(cx, left, columns),
         aligns_right = gains && deserves_alignment(cx, right, rows),
         aligns_result = gains && deserves_alignment(cx, result, depth);
    // cuBLASLt takes 8-bit factors only in whole packets of their depth.
    bool is_bytes = dtype_size(left.buffer->dtype) == 1;
    if (is_bytes) {
        aligns_left = aligns_right = aligns_result = true;
        round_side(a, left, &depth);
        round_side(a, right, &columns);
    } else if (aligns_left && aligns_right && aligns_result) {
        round_side(a, left, runs_down_columns(a, left) ? &rows : &depth);
        round_side(a, right, runs_down_columns(a, right) ? &depth : &columns);
        round_side(a, right, &columns);
    }
    if (columns != right.size[2]) {
        const View *scales = &product->operands[PRODUCT_SCALE_A];
        demands[PRODUCT_BIAS].size = (Expr **)CLONE(cx, columns);
        if (scales->buffer && !(is_int(scales[0].size[0], 1) && is_int(scales[1].size[0], 1)))
            demands[PRODUCT_SCALE_B].size = demands[PRODUCT_BIAS].size;
    }
    demands[PRODUCT_A] = matrix_demand(a, left, aligns_left, rows, depth);
    demands[PRODUCT_B] = matrix_demand(a, right, aligns_right, depth, columns);
    demands[PRODUCT_RESULT] = matrix_demand(a, result, aligns_result, rows, columns);
    demands[PRODUCT_A].along = is_bytes ? 2 : 0;
    demands[PRODUCT_B].along = is_bytes;
}

// Groups must not begin inside a packet.
static void demand_whole_packets(const Arranger *a, const Routine *grouped, Demand *demands) {
    bool divides_depth = is_int(grouped->attributes[GROUPED_DIVIDES_DEPTH], 1);
    bool is_by_columns = !divides_depth && runs_down_columns(a, grouped->operands[GROUPED_B]);
    demands[GROUPED_A] = (Demand){MATRIX, .is_aligned = true, .along = divides_depth ? 1 : 2};
    demands[GROUPED_B] = (Demand){MATRIX, .is_aligned = true, .along = is_by_columns ? 1 : 2};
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

// Tensor cores want the channels fastest. Wide floats do without them, in either layout.
static bool wants_channels_last(const Routine *routine) {
    return uses_tensor_cores(routine) || is_int(routine->operands->stride[1], 1);
}

// A convolution over single pixels is a product, which cuBLASLt runs faster.
static Routine *pixelwise_product(Context *cx, const Routine *convolution) {
    RoutineKind kind = convolution->row->kind;
    const View *operands = convolution->operands;
    View weight = operands[kind == ROUTINE_WEIGHT_GRADIENT ? 2 : 1];
    int width = packet_width(weight);
    bool is_so = is_int(convolution->attributes[CONVOLUTION_GROUPS], 1) &&
                 index_alignment(cx, weight.size[0], width) == width &&
                 index_alignment(cx, weight.size[1], width) == width;
    for (int side = 0; side + 2 < weight.rank; side++)
        is_so &= is_int(weight.size[side + 2], 1) &&
                 is_int(convolution->attributes[CONVOLUTION_STRIDE + side], 1) &&
                 is_int(convolution->attributes[CONVOLUTION_PADDING + side], 0);
    if (!is_so)
        return NULL;
    Routine *product = routine_new(cx, routine_row(ROUTINE_PRODUCT), convolution->node);
    product->operands[PRODUCT_A] = as_matrix(cx, operands[0], kind == ROUTINE_WEIGHT_GRADIENT);
    product->operands[PRODUCT_B] = as_matrix(cx, operands[1], kind == ROUTINE_CONVOLUTION);
    product->operands[PRODUCT_RESULT] = as_matrix(cx, operands[2], false);
    product->attributes[PRODUCT_TF32] = convolution->attributes[CONVOLUTION_TF32];
    return product;
}

// Also drops an optional result that nothing reads, and the sizes that an operand broadcasts over.
static Demand demand_of(const Arranger *a, Routine *routine, int slot) {
    static const Demand by_layout[] = {[LAYOUT_DENSE] = {DENSE},
                                       [LAYOUT_MATRIX] = {MATRIX},
                                       [LAYOUT_IMAGE] = {DENSE},
                                       [LAYOUT_ROWS] = {ROWS, NULL, true},
                                       [LAYOUT_SHARED_ROWS] = {ROWS, NULL, true}};
    const OperandRow *row = &routine->row->operands[slot];
    View *view = &routine->operands[slot];
    Demand demand = by_layout[row->layout];
    if (row->is_output && is_optional(row) && view->buffer && !is_observed(&a->uses, view->buffer))
        *view = (View){0};
    if (row->layout == LAYOUT_IMAGE && wants_channels_last(routine))
        demand.order = channels_last_order(view->rank);
    if (row->layout == LAYOUT_SHARED_ROWS && view->buffer) {
        *view = view_copy(a->cx, *view);
        for (int d = 0; d < 2; d++)
            view->size[d] = is_int(view->stride[d], 0) ? index_const(a->cx, 1) : view->size[d];
    }
    return demand;
}

static void arrange_call(Arranger *a, Kernel *call) {
    Routine *routine = call->routine;
    Demand *demands = NEW_ARRAY(a->cx, Demand, routine->row->operand_count);
    a->node = routine->node;
    for (int slot = 0; slot < routine->row->operand_count; slot++)
        demands[slot] = demand_of(a, routine, slot);
    if (routine->row->kind == ROUTINE_PRODUCT) {
        stack_batch(a, routine);
        demand_alignment(a, routine, demands);
    }
    if (routine->row->kind == ROUTINE_GROUPED)
        demand_whole_packets(a, routine, demands);
    if (is_attention(routine->row))
        read_through_repeats(a, routine);
    EACH_OPERAND (view, kernel_inputs(call))
        arrange_input(a, view, demands[view - routine->operands]);
    PUSH(a->cx, a->kernels, call);
    EACH_OPERAND (view, kernel_outputs(call))
        arrange_output(a, view, demands[view - routine->operands]);
    Routine *product = routine->row->operands->layout == LAYOUT_IMAGE && demands->order
                           ? pixelwise_product(a->cx, routine)
                           : NULL;
    call->routine = product ? product : routine;
}

void meet_demands(Context *cx, Plan *plan) {
    Arranger a = {cx, plan};
    if (!ANY(kernel, plan->kernels, (*kernel)->kind == KERNEL_CALL))
        return;
    a.uses = find_uses(cx, plan);
    for (; a.step < plan->kernels.count; a.step++) {
        Kernel *kernel = plan->kernels.items[a.step];
        if (kernel->kind == KERNEL_CALL && !call_of(kernel, ROUTINE_EXTERNAL))
            arrange_call(&a, kernel);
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
