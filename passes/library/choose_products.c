// Lowering makes every matrix product a call. One stays so where a library is the better choice.
// One with few rows becomes dot products, whose factors are expressions; one with no matrix to
// speak of, or of a dtype that no library takes, becomes a plain sum.
#include "ir/dots.h"
#include "ir/routine.h"
#include "ir/uses.h"
#include "passes/schedule/schedule.h"

enum { BATCH, ROW, COLUMN, DEPTH };

// It takes 8-bit factors only for wider sums.
static bool suits_library(const Plan *plan, const Routine *product) {
    const View *a = &product->operands[PRODUCT_A], *b = &product->operands[PRODUCT_B];
    DType left = a->buffer->dtype, sums = product->operands[PRODUCT_RESULT].buffer->dtype;
    bool takes_bytes = left == DT_I8 || multiplies_float8(&plan->target, left, b->buffer->dtype);
    return (is_library_dtype(left) || (takes_bytes && sums != left)) && !is_int(a->size[2], 1) &&
           !(is_int(a->size[1], 1) && is_int(b->size[2], 1));
}

// What its source takes of a weight's bytes, where a pointwise kernel makes it for this call alone.
static double source_share(Context *cx, const Uses *uses, const Buffer *weights) {
    const Use *use = use_of(uses, weights);
    const Kernel *maker = sole_writer(uses, weights);
    if (!maker || !maker->layout || weights->kind != BUFFER_TEMPORARY || use->readers.count > 1 ||
        maker->stores.items->value->has & HAS_REDUCE)
        return 0;
    double share = 0;
    EACH (access, kernel_accesses(cx, maker))
        share = access->is_store ? share : MAX(share, access->bytes);
    return MIN(1, share / planned_bytes(cx, weights));
}

// `few` is the slot of the factor that would be the activations.
static bool has_few_rows(Context *cx, const Plan *plan, const Uses *uses, const Routine *product,
                         int few) {
    View activations = product->operands[few], weights = product->operands[!few];
    int own = few == PRODUCT_A ? ROW : COLUMN, other = ROW + COLUMN - own;
    bool is_shared = is_int(weights.size[BATCH], 1) || is_int(weights.stride[BATCH], 0);
    Expr *one = index_const(cx, 1);
    Expr *rows = index_mul(cx, activations.size[own], is_shared ? activations.size[BATCH] : one);
    ProductShape shape = {.dtype = weights.buffer->dtype,
                          .columns = planned(cx, index_mul(cx, weights.size[other],
                                                           is_shared ? one : weights.size[BATCH])),
                          .depth = planned(cx, weights.size[own]),
                          .source_share = source_share(cx, uses, weights.buffer),
                          .may_use_mma = is_shared && is_int(weights.stride[own], 1)};
    // Beyond one tile of rows, loading the activations is the limit, so they need whole packets.
    shape.may_use_mma &=
        rows->hi <= MMA_SIDE || (is_int(activations.stride[other], 1) &&
                                 index_alignment(cx, weights.size[own], MMA_SIDE) == MMA_SIDE);
    // On an H100, cuBLASLt's 8-bit kernels are as fast at one row, and faster from four.
    if (dtype_size(shape.dtype) == 1)
        return is_float(shape.dtype) && is_int(rows, 1) && is_int(weights.stride[own], 1);
    if (rows->lo > MOST_DOT_ROWS ||
        !(is_int(weights.stride[own], 1) || is_int(weights.stride[other], 1)))
        return false;
    // Symbolic rows get a variant of their own up to each of two limits that is worth it.
    for (int64_t most = BLOCK_ROWS; most <= MOST_DOT_ROWS; most *= MOST_DOT_ROWS / BLOCK_ROWS) {
        shape.rows = (double)MIN(rows->hi, most);
        if (!(is_const(rows) || uses_mma(&plan->target, &shape)) ||
            !beats_library(&plan->target, &shape))
            return false;
        if (!decide_less(cx, index_const(cx, most), rows))
            return true;
    }
    return false;
}

static Expr *scale_at(Context *cx, View scales, Expr *at) {
    return view_read(cx, scales, (Expr *[]){is_int(scales.size[0], 1) ? index_const(cx, 0) : at});
}

// `few` is as above, or -1 for a plain sum.
static Kernel *generated(Context *cx, const Routine *product, int few) {
    const View *operands = product->operands, *result = &operands[PRODUCT_RESULT];
    DType dtype = result->buffer->dtype, wide = is_float(dtype) ? compute_type(dtype) : DT_I64;
    Expr *depth = operands[PRODUCT_A].size[2], *k = index_axis(cx, DEPTH, depth), *at[DEPTH];
    for (int d = BATCH; d < DEPTH; d++)
        at[d] = index_axis(cx, d, result->size[d]);
    Expr *factors[] = {view_read(cx, operands[PRODUCT_A], (Expr *[]){at[BATCH], at[ROW], k}),
                       view_read(cx, operands[PRODUCT_B], (Expr *[]){at[BATCH], k, at[COLUMN]})};
    for (int i = 0; i < 2 && few >= 0; i++)
        if (dtype_size(factors[i]->dtype) == 1)
            factors[i] = expr_cast(cx, DT_F16, factors[i]);
    Expr *sum = few < 0 ? expr_reduced(cx, REDUCE_SUM, k->axes,
                                       expr_binary(cx, OP_MUL, expr_cast(cx, wide, factors[0]),
                                                   expr_cast(cx, wide, factors[1])))
                        : expr_result(cx,
                                      expr_reduce(cx, REDUCE_DOT, k->axes,
                                                  (Expr *[]){factors[few], factors[!few]}, 2),
                                      0);
    if (operands[PRODUCT_SCALE_A].buffer)
        sum = expr_binary(cx, OP_MUL, sum,
                          expr_binary(cx, OP_MUL, scale_at(cx, operands[PRODUCT_SCALE_A], at[ROW]),
                                      scale_at(cx, operands[PRODUCT_SCALE_B], at[COLUMN])));
    if (operands[PRODUCT_BIAS].buffer)
        sum = expr_binary(cx, OP_ADD, sum,
                          expr_cast(cx, wide, view_read(cx, operands[PRODUCT_BIAS], &at[COLUMN])));
    Kernel *kernel = kernel_defining(cx, *result, expr_cast(cx, dtype, sum), product->node);
    kernel_add_axis(cx, kernel, depth);
    kernel->stores.items->origin = origin_new(cx, product->node, kernel->stores.items);
    return kernel;
}

void choose_products(Context *cx, Plan *plan) {
    Uses uses = {0};
    EACH (kernel, plan->kernels) {
        const Routine *product = call_of(*kernel, ROUTINE_PRODUCT);
        if (product && !suits_library(plan, product)) {
            *kernel = generated(cx, product, -1);
        } else if (product && !plan->is_reference) {
            const View *result = &product->operands[PRODUCT_RESULT];
            int few = planned(cx, result->size[ROW]) <= planned(cx, result->size[COLUMN])
                          ? PRODUCT_A
                          : PRODUCT_B;
            uses = uses.by_buffer ? uses : find_uses(cx, plan);
            *kernel =
                has_few_rows(cx, plan, &uses, product, few) ? generated(cx, product, few) : *kernel;
        }
    }
}
