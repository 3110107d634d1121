// Scaled dot-product attention, forward. It is one library call where cuDNN has a fused kernel, and
// elsewhere two products around a softmax, in float32 or wider.
#include "passes/lower/ops/attention.h"

#include <math.h>

// Any dimensions before the heads become one, and a missing one has size 1.
static Tensor *batched(Lowering *lowering, Tensor *tensor) {
    Context *cx = lowering->cx;
    Expr *size[RANK] = {index_product(cx, tensor->size, MAX(tensor->rank - FEATURE, 0))};
    for (int d = HEAD, own = tensor->rank - FEATURE; d < RANK; d++, own++)
        size[d] = own < 0 ? index_const(cx, 1) : tensor->size[own];
    return tensor->rank == RANK ? tensor : tensor_reshape(lowering, tensor, RANK, size);
}

// The dimensions before the positions broadcast, but keys and values keep their own heads.
static void broadcast_batches(Context *cx, Tensor **operands, int count) {
    Expr *size[MAX_RANK];
    int rank = 0;
    for (int i = 0; i < count; i++) {
        Tensor batch = *operands[i];
        batch.rank -= 2;
        if (batch.rank > 0 && rank > 0 && !is_int(size[rank - 1], 1))
            batch.size[batch.rank - 1] = size[rank - 1];
        broadcast_with(cx, &rank, size, &batch);
    }
    for (int i = 0; i < count; i++) {
        const Tensor *own = operands[i];
        for (int d = 1; d <= MIN(own->rank, i ? 3 : 2); d++)
            size[rank + 2 - d] = own->size[own->rank - d];
        if (i && rank > 0 && own->rank == 2)
            size[rank - 1] = index_const(cx, 1);
        operands[i] = tensor_expand(cx, own, rank + 2, size);
    }
}

static bool divides(Context *cx, Expr *divisor, Expr *size) {
    return decide_equal(cx, divisor, size) ||
           (!decide_equal(cx, divisor, index_const(cx, 0)) &&
            decide_equal(cx, index_mod(cx, size, divisor), index_const(cx, 0)));
}

static Tensor *bias_of(const Call *call, const Attention *a) {
    Context *cx = call->cx;
    Tensor *mask = tensor_arg(call, has_arg(call, "attn_mask") ? "attn_mask" : "attn_bias");
    if (!mask)
        return NULL;
    if (mask->dtype == DT_BOOL) {
        Loop loop = loop_over(call->lowering, mask->rank, mask->size);
        mask = loop_store(&loop,
                          expr_select(cx, loop_read(&loop, mask), expr_int(cx, a->query->dtype, 0),
                                      expr_real(cx, a->query->dtype, -INFINITY)),
                          NULL);
    }
    require_float(call, mask->dtype);
    Tensor scores = *a->shape;
    scores.size[scores.rank - 1] = a->key->size[POSITION];
    return batched(call->lowering, tensor_expand(cx, mask, scores.rank, scores.size));
}

static Expr *dropout_of(const Call *call) {
    Expr *chance = expr_cast(call->cx, DT_F64, number_arg(call, "dropout_p"));
    if (!is_const(chance) || !(chance->value.f >= 0 && chance->value.f <= 1))
        fail(call->cx, FAIL_GRAPH, "dropout_p is %s; give a fixed number from 0 to 1",
             expr_text(call->cx, chance));
    if (call->row->datum == FLASH_FOR_CPU && !is_real(chance, 0))
        fail(call->cx, FAIL_GRAPH, "'%s' has no dropout; set dropout_p to 0", call->row->name);
    return chance;
}

Attention attention_of(const Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Tensor *q = tensor_arg(call, "query"), *k = tensor_arg(call, "key"),
           *v = tensor_arg(call, "value");
    require_float(call, q->dtype);
    require_same_dtype(call, q, k);
    require_same_dtype(call, q, v);
    Tensor *all[] = {q, k, v};
    bool fits = q->rank >= 2 && k->rank >= 2 && v->rank >= 2;
    if (fits)
        broadcast_batches(cx, all, 3);
    Attention a = {lowering,
                   batched(lowering, all[0]),
                   batched(lowering, all[1]),
                   batched(lowering, all[2]),
                   .shape = all[0],
                   .flavour = call->row->datum};
    fits = fits && decide_equal(cx, a.query->size[FEATURE], a.key->size[FEATURE]) &&
           decide_equal(cx, a.key->size[POSITION], a.value->size[POSITION]) &&
           divides(cx, a.key->size[HEAD], a.query->size[HEAD]) &&
           divides(cx, a.value->size[HEAD], a.query->size[HEAD]);
    if (!fits)
        fail(cx, FAIL_GRAPH,
             "the query %s, key %s and value %s do not fit; each is [..., heads, positions, "
             "features]",
             tensor_text(cx, q), tensor_text(cx, k), tensor_text(cx, v));
    for (int d = 0; d < FEATURE; d++)
        a.scores[d] = a.size[d] = a.query->size[d];
    a.scores[FEATURE] = a.key->size[POSITION];
    a.size[FEATURE] = a.value->size[FEATURE];
    a.bias = bias_of(call, &a);
    a.scale = has_arg(call, "scale")
                  ? expr_cast(cx, DT_F64, number_arg(call, "scale"))
                  : expr_unary(cx, OP_RSQRT, expr_cast(cx, DT_F64, a.query->size[FEATURE]));
    a.dropout = dropout_of(call);
    // The flash kernel lines the last query up with the last key; the others, the first ones.
    if (bool_arg(call, "is_causal"))
        a.diagonal = call->row->datum == FLASH ? index_sub(cx, a.scores[FEATURE], a.size[POSITION])
                                               : index_const(cx, 0);
    return a;
}

bool plans_bias_gradient(const Attention *a) {
    return a->flavour == EFFICIENT && a->bias && !is_real(a->dropout, 0);
}

bool has_fused_backward(const Attention *a, bool has_bias_gradient) {
    const Plan *plan = a->lowering->plan;
    return plan->target.arch / 10 == 9 || !(has_bias_gradient || plan->is_deterministic);
}

bool has_fused_kernel(Context *cx, const Attention *a) {
    int arch = a->lowering->plan->target.arch;
    Expr *zero = index_const(cx, 0), *widest = index_const(cx, arch / 10 == 9 ? 256 : 128);
    bool fits = arch >= 80 && dtype_size(a->query->dtype) == 2 &&
                (!a->bias || a->bias->dtype == a->query->dtype) &&
                (!a->diagonal || !decide_less(cx, a->diagonal, zero)) &&
                !tensor_is_empty(cx, a->query) && !tensor_is_empty(cx, a->value) &&
                decide_less(cx, index_const(cx, 1), a->scores[FEATURE]);
    fits &= is_real(a->dropout, 0) ||
            (!is_real(a->dropout, 1) && has_fused_backward(a, plans_bias_gradient(a)));
    // Each is a dimension of cuDNN's grid, and one too large fails only at the launch.
    for (int d = BATCH; fits && d <= HEAD; d++)
        fits = !decide_less(cx, index_const(cx, UINT16_MAX), a->size[d]);
    for (int i = 0; fits && i < 2; i++) {
        Expr *features = (i ? a->value : a->key)->size[FEATURE];
        fits = divides(cx, index_const(cx, 8), features) && !decide_less(cx, widest, features);
    }
    return fits;
}

Tensor *state_operand(const Attention *a, Tensor *number) {
    Expr *one = index_const(a->lowering->cx, 1);
    return is_real(a->dropout, 0)
               ? NULL
               : tensor_reshape(a->lowering, number, RANK, (Expr *[]){one, one, one, one});
}

static Tensor *padded(Lowering *lowering, const Tensor *tensor, int dim, Expr *size, double fill) {
    Context *cx = lowering->cx;
    Tensor *own = tensor_copy_view(cx, tensor), *shape = tensor_copy_view(cx, tensor);
    Expr *zero = index_const(cx, 0), *amounts[] = {zero, zero, zero, zero};
    for (int d = BATCH; d <= HEAD; d++)
        own->size[d] = is_int(own->stride[d], 0) ? index_const(cx, 1) : own->size[d];
    amounts[2 * (FEATURE - dim) + 1] = index_sub(cx, size, tensor->size[dim]);
    shape->size[dim] = size;
    Value longer = CALL(lowering, "constant_pad_nd", tensor_value(own), ints_value(cx, amounts, 4),
                        number_value(expr_real(cx, DT_F64, fill)));
    return tensor_expand(cx, longer.tensor, RANK, shape->size);
}

Attention with_whole_packets(const Attention *a) {
    enum { PACKET = PACKET_BYTES / 2 };
    Context *cx = a->lowering->cx;
    Attention whole = *a;
    Expr *keys = a->scores[FEATURE];
    if (index_alignment(cx, keys, PACKET) == PACKET)
        return whole;
    keys = index_scale(cx, index_ceil_div(cx, keys, index_const(cx, PACKET)), PACKET);
    whole.scores[FEATURE] = keys;
    whole.key = padded(a->lowering, a->key, POSITION, keys, 0);
    whole.value = padded(a->lowering, a->value, POSITION, keys, 0);
    whole.bias = padded(a->lowering, a->bias, FEATURE, keys, -INFINITY);
    return whole;
}

static void call_library(Attention *a, const int *order) {
    Context *cx = a->lowering->cx;
    Expr *rows[RANK] = {a->size[BATCH], a->size[HEAD], a->size[POSITION], index_const(cx, 1)};
    a->result = tensor_allocate(a->lowering, a->query->dtype, RANK, a->size, order);
    a->log_sum = tensor_allocate(a->lowering, DT_F32, RANK, rows, NULL);
    Attention whole = plans_bias_gradient(a) ? with_whole_packets(a) : *a;
    add_call(a->lowering, ROUTINE_ATTENTION,
             (Tensor *[]){a->query, whole.key, whole.value, whole.bias, state_operand(a, a->seed),
                          state_operand(a, a->offset), [ATTENTION_RESULT] = a->result, a->log_sum},
             (Expr *[]){a->scale, expr_bool(cx, a->diagonal), a->dropout, a->diagonal, NULL});
}

Value for_each_head(const Attention *a, const Tensor *tensor) {
    Context *cx = a->lowering->cx;
    Loop loop = loop_over(
        a->lowering, RANK,
        (Expr *[]){a->size[BATCH], a->size[HEAD], tensor->size[POSITION], tensor->size[FEATURE]});
    Expr *head = loop.at[HEAD];
    if (!decide_equal(cx, tensor->size[HEAD], a->size[HEAD]))
        head = index_div(cx, index_mul(cx, head, tensor->size[HEAD]),
                         index_max(cx, a->size[HEAD], index_const(cx, 1)));
    Expr *value = tensor_read(
        cx, tensor, (Expr *[]){loop.at[BATCH], head, loop.at[POSITION], loop.at[FEATURE]});
    return tensor_value(loop_store(&loop, expr_cast(cx, compute_type(tensor->dtype), value), NULL));
}

Value scores_of(const Attention *a) {
    Lowering *lowering = a->lowering;
    Context *cx = lowering->cx;
    Tensor *products =
        CALL(lowering, "$scores", for_each_head(a, a->query), for_each_head(a, a->key)).tensor;
    DType wide = products->dtype;
    Loop loop = loop_over(lowering, RANK, a->scores);
    Expr *score =
        expr_binary(cx, OP_MUL, loop_read(&loop, products), expr_cast(cx, wide, a->scale));
    if (a->bias)
        score = expr_binary(cx, OP_ADD, score, expr_cast(cx, wide, loop_read(&loop, a->bias)));
    if (a->diagonal)
        score = expr_select(
            cx, index_less(cx, index_add(cx, loop.at[POSITION], a->diagonal), loop.at[FEATURE]),
            expr_real(cx, wide, -INFINITY), score);
    return tensor_value(loop_store(&loop, score, NULL));
}

Value dropout_factors(const Attention *a) {
    Context *cx = a->lowering->cx;
    if (is_real(a->dropout, 0))
        return (Value){0};
    DType wide = compute_type(a->query->dtype);
    Loop loop = loop_over(a->lowering, RANK, a->scores);
    Expr *seed =
        expr_binary(cx, OP_ADD, tensor_read(cx, a->seed, NULL), tensor_read(cx, a->offset, NULL));
    Expr *draw =
        expr_random(cx, RANDOM_UNIFORM, seed, flatten_index(cx, RANK, a->scores, loop.at), NULL);
    Expr *is_dropped = expr_binary(cx, OP_LT, draw, expr_cast(cx, DT_F32, a->dropout));
    return tensor_value(loop_store(&loop,
                                   expr_select(cx, is_dropped, expr_int(cx, wide, 0),
                                               expr_real(cx, wide, 1 / (1 - a->dropout->value.f))),
                                   NULL));
}

static void decompose(Attention *a, const int *order) {
    Lowering *lowering = a->lowering;
    Value scores = scores_of(a), factors = dropout_factors(a);
    Value both = CALL(lowering, "$attend", scores, factors, for_each_head(a, a->value));
    a->result = tensor_convert(lowering, both.items.items[0].tensor, a->query->dtype, order);
    a->log_sum = both.items.items[1].tensor;
}

// Each flavour's backward pass relies on what its forward pass gives a query that sees no key:
// cuDNN leaves -inf, flash has +inf and the others 0. The efficient kernel pads its rows to whole
// blocks, with infinities.
static Value log_sum_result(const Call *call, const Attention *a) {
    enum { BLOCK = 32 };
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    bool is_wanted = !has_arg(call, "compute_log_sumexp") || bool_arg(call, "compute_log_sumexp");
    if (call->row->datum == CUDNN)
        return is_wanted ? tensor_value(a->log_sum) : (Value){0};
    Value rows = tensor_value(tensor_reshape(lowering, a->log_sum, FEATURE, a->size));
    rows = CALL(lowering, "masked_fill", rows, CALL(lowering, "isneginf", rows),
                number_value(expr_real(cx, DT_F64, call->row->datum == FLASH ? INFINITY : 0)));
    if (call->row->datum == FLASH_FOR_CPU)
        return tensor_value(tensor_convert(lowering, rows.tensor, rows.tensor->dtype,
                                           (const int[]){HEAD, POSITION, BATCH}));
    if (call->row->datum != EFFICIENT)
        return rows;
    Expr *zero = index_const(cx, 0), *length = a->size[POSITION];
    Expr *padded = index_scale(cx, index_ceil_div(cx, length, index_const(cx, BLOCK)), BLOCK);
    Expr *padding[] = {zero, index_sub(cx, is_wanted ? padded : zero, length)};
    return CALL(lowering, "constant_pad_nd", rows, ints_value(cx, padding, 2),
                number_value(expr_real(cx, DT_F64, INFINITY)));
}

static Value lower_attention(Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Attention a = attention_of(call);
    Flavour flavour = a.flavour;
    if (flavour != FLASH_FOR_CPU) {
        a.seed = is_real(a.dropout, 0)
                     ? tensor_zeros(lowering, DT_I64, 0, NULL, NULL)
                     : call_op(lowering, "prims.inductor_seed", (ValueList){0}).tensor;
        a.offset = tensor_zeros(lowering, DT_I64, 0, NULL, NULL);
    }
    const int *order = flavour == EFFICIENT ? heads_inside : tensor_order(cx, a.query);
    (has_fused_kernel(cx, &a) ? call_library : decompose)(&a, order[0] == FEATURE ? order : NULL);
    Tensor shape = *a.shape;
    shape.size[shape.rank - 1] = a.size[FEATURE];
    Value result = tensor_value(
        shape.rank == RANK ? a.result : tensor_reshape(lowering, a.result, shape.rank, shape.size));
    if (flavour == PLAIN)
        return result;
    ValueList results = {0};
    PUSH(cx, results, result);
    PUSH(cx, results, log_sum_result(call, &a));
    if (flavour == FLASH || flavour == CUDNN) {
        PUSH(cx, results, (Value){0});
        PUSH(cx, results, (Value){0});
        PUSH(cx, results, number_value(a.scores[POSITION]));
        PUSH(cx, results, number_value(a.scores[FEATURE]));
    }
    if (flavour != FLASH_FOR_CPU) {
        Value state[] = {tensor_value(a.seed), tensor_value(a.offset)};
        for (int i = 0; flavour == FLASH && i < 2; i++)
            state[i].tensor = tensor_convert(lowering, state[i].tensor, DT_U64, NULL);
        PUSH(cx, results,
             flavour == FLASH ? CALL(lowering, "stack", list_value(cx, state, 2)) : state[0]);
        PUSH(cx, results, state[1]);
    }
    if (flavour == FLASH || flavour == CUDNN)
        PUSH(cx, results, (Value){0});
    return list_value(cx, results.items, results.count);
}

// clang-format off
#define OPERANDS "Tensor query, Tensor key, Tensor value, "
#define SETTINGS "Setting dropout_p=0.0, bool is_causal=False, "
#define SCALE "Setting? scale=None"
#define NO_DEBUG "=False return_debug_mask=False, *, "
const OpRow attention_ops[] = {
    {"scaled_dot_product_attention", OPERANDS "Mask? attn_mask=None, " SETTINGS "*, " SCALE ", bool enable_gqa=False", lower_attention, PLAIN},
    {"_scaled_dot_product_flash_attention", OPERANDS SETTINGS NO_DEBUG SCALE, lower_attention, FLASH},
    {"_scaled_dot_product_flash_attention_for_cpu", OPERANDS SETTINGS "*, Mask? attn_mask=None, " SCALE, lower_attention, FLASH_FOR_CPU},
    {"_scaled_dot_product_efficient_attention", OPERANDS "Mask? attn_bias, bool compute_log_sumexp, " SETTINGS "*, " SCALE, lower_attention, EFFICIENT},
    {"_scaled_dot_product_cudnn_attention", OPERANDS "Mask? attn_bias, bool compute_log_sumexp, " SETTINGS NO_DEBUG SCALE, lower_attention, CUDNN},
    RECIPE("$scores", "Tensor query, Tensor key", "matmul(query, transpose(key, -2, -1))"),
    // A query that sees no key gives zeros.
    RECIPE("$attend", "Tensor scores, Tensor? factors, Tensor value",
           "m = $peak(scores, -1); m = masked_fill(m, isneginf(m), 0); e = exp(scores - m); s = sum(e, -1, True); "
           "[matmul($scale(e / masked_fill(s, eq(s, 0), 1), factors), value), m + log(s)]"),
    {0},
};
// clang-format on
