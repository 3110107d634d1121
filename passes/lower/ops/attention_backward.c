// The backward pass of attention. Like the forward, it is one library call or else a decomposition.
// Both find the weights again from the scores and their log-sum-exp.
#include "passes/lower/ops/attention.h"

enum { TO_QUERY, TO_KEY, TO_VALUE, TO_BIAS, GRADIENTS };

typedef struct {
    Attention a;
    Tensor *gradient; // of the result
    Tensor *like[GRADIENTS], *found[GRADIENTS];
    const int *order[GRADIENTS];
    int count; // without the bias, unless it is wanted
} Backward;

static Tensor *sized_like_result(const Call *call, const Attention *a, Tensor *tensor) {
    Tensor result = *a->query;
    result.size[FEATURE] = a->size[FEATURE];
    require_same_dtype(call, a->query, tensor);
    if (!same_sizes(call->cx, &result, tensor))
        fail(call->cx, FAIL_GRAPH, "the result and its gradient must be %s, but one is %s",
             tensor_text(call->cx, &result), tensor_text(call->cx, tensor));
    return tensor;
}

// The efficient kernel's rows are padded. cuDNN gives -inf to a query that sees no key, whose
// weights would then be exp(-inf + inf).
static Tensor *log_sum_of(const Call *call, const Attention *a) {
    Context *cx = call->cx;
    Tensor *given = tensor_copy_view(cx, tensor_arg(call, "logsumexp"));
    bool fits =
        given->dtype == compute_type(a->query->dtype) &&
        (given->rank == FEATURE || (given->rank == RANK && is_int(given->size[FEATURE], 1))) &&
        decide_equal(cx, given->size[BATCH], a->size[BATCH]) &&
        decide_equal(cx, given->size[HEAD], a->size[HEAD]) &&
        !decide_less(cx, given->size[POSITION], a->size[POSITION]);
    if (!fits)
        fail(cx, FAIL_GRAPH,
             "the log-sum-exp %s does not fit the query %s; pass what the forward op returned",
             tensor_text(cx, given), tensor_text(cx, a->query));
    given->rank = RANK;
    given->size[FEATURE] = given->stride[FEATURE] = index_const(cx, 1);
    for (int d = BATCH; d < FEATURE; d++)
        given->size[d] = a->size[d];
    return a->flavour == CUDNN && a->bias ? CALL(a->lowering, "$seen", tensor_value(given)).tensor
                                          : given;
}

// Flash keeps both numbers in its first tensor.
static Tensor *state_of(const Call *call, int part) {
    Context *cx = call->cx;
    if (!has_arg(call, "philox_seed") || !has_arg(call, "philox_offset"))
        fail(cx, FAIL_GRAPH, "dropout needs its state; pass what the forward op returned");
    bool is_pair = tensor_arg(call, "philox_seed")->rank == 1 && call->row->datum == FLASH;
    Tensor *state =
        tensor_copy_view(cx, tensor_arg(call, part && !is_pair ? "philox_offset" : "philox_seed"));
    if (!is_integer(state->dtype) || dtype_size(state->dtype) != 8 ||
        !is_int(tensor_elements(cx, state), 1 + is_pair))
        fail(cx, FAIL_GRAPH, "%s is no state of dropout; pass what the forward op returned",
             tensor_text(cx, state));
    if (is_pair && part)
        state->offset = index_add(cx, state->offset, state->stride[0]);
    state->rank = 0;
    return tensor_convert(call->lowering, state, DT_I64, NULL);
}

// Older cuDNNs need them unless the keys fill whole tiles.
static Tensor *counts_of(const Attention *a, int side) {
    Context *cx = a->lowering->cx;
    Expr *one = index_const(cx, 1);
    if (index_alignment(cx, a->scores[FEATURE], KEYS_IN_TILE) == KEYS_IN_TILE)
        return NULL;
    Loop loop = loop_over(a->lowering, RANK, (Expr *[]){a->size[BATCH], one, one, one});
    return loop_store(&loop, expr_cast(cx, DT_I32, a->scores[side]), NULL);
}

static void call_library(Backward *b) {
    bool pads = b->count > TO_BIAS || plans_bias_gradient(&b->a);
    const Attention whole = pads ? with_whole_packets(&b->a) : b->a, *a = &whole;
    Context *cx = a->lowering->cx;
    const Tensor *taken[] = {a->query, a->key, a->value, a->bias};
    for (int i = 0; i < b->count; i++)
        b->found[i] =
            tensor_allocate(a->lowering, a->query->dtype, RANK, taken[i]->size, b->order[i]);
    Tensor *query_counts = counts_of(a, POSITION), *key_counts = counts_of(a, FEATURE);
    add_call(a->lowering, ROUTINE_BACKWARD,
             (Tensor *[]){a->query, a->key, a->value, a->bias, state_operand(a, a->seed),
                          state_operand(a, a->offset), a->result, a->log_sum, b->gradient,
                          query_counts, key_counts, b->found[TO_QUERY], b->found[TO_KEY],
                          b->found[TO_VALUE], b->found[TO_BIAS]},
             (Expr *[]){a->scale, expr_bool(cx, a->diagonal), a->dropout, a->diagonal, NULL,
                        expr_bool(cx, a->lowering->plan->is_deterministic)});
    for (int i = TO_KEY; i < b->count && a->key != b->a.key; i++) {
        Slice keys = {i == TO_BIAS ? FEATURE : POSITION, index_const(cx, 0), b->a.scores[FEATURE],
                      index_const(cx, 1)};
        b->found[i] = tensor_convert(a->lowering, tensor_slice(cx, b->found[i], keys),
                                     a->query->dtype, b->order[i]);
    }
}

// Sums over the heads that share one of `like`.
static Tensor *folded_heads(const Attention *a, Tensor *each, const Tensor *like) {
    Context *cx = a->lowering->cx;
    if (decide_equal(cx, like->size[HEAD], a->size[HEAD]))
        return each;
    Expr *size[] = {like->size[BATCH], like->size[HEAD],
                    index_div(cx, a->size[HEAD], like->size[HEAD]), like->size[POSITION],
                    like->size[FEATURE]};
    return CALL(a->lowering, "sum", tensor_value(tensor_reshape(a->lowering, each, RANK + 1, size)),
                number_value(index_const(cx, HEAD + 1)))
        .tensor;
}

static void decompose(Backward *b) {
    const Attention *a = &b->a;
    Value scores = scores_of(a), factors = dropout_factors(a), wide[TO_BIAS];
    for (int i = 0; i < TO_BIAS; i++)
        wide[i] = for_each_head(a, b->like[i]);
    Value all = CALL(a->lowering, "$attend_backward", tensor_value(b->gradient), wide[TO_QUERY],
                     wide[TO_KEY], wide[TO_VALUE], tensor_value(a->result),
                     tensor_value(a->log_sum), scores, factors, number_value(a->scale));
    for (int i = 0; i < b->count; i++)
        b->found[i] =
            tensor_convert(a->lowering, folded_heads(a, all.items.items[i].tensor, b->like[i]),
                           b->like[i]->dtype, b->order[i]);
}

// It has the sizes of the bias as that was given, in rows that are padded to 16 elements.
static Value bias_gradient(const Call *call, Tensor *gradient) {
    enum { ROW = 16 };
    Context *cx = call->cx;
    const Tensor *bias = tensor_arg(call, "attn_bias");
    if (!same_sizes(cx, bias, gradient))
        fail(cx, FAIL_GRAPH, "a bias with a gradient must be %s, but this is %s; expand it",
             tensor_text(cx, gradient), tensor_text(cx, bias));
    Expr *zero = index_const(cx, 0), *keys = bias->size[FEATURE];
    if (index_alignment(cx, keys, ROW) == ROW)
        return tensor_value(gradient);
    Expr *padded = index_scale(cx, index_ceil_div(cx, keys, index_const(cx, ROW)), ROW);
    Value rows = CALL(call->lowering, "constant_pad_nd", tensor_value(gradient),
                      ints_value(cx, (Expr *[]){zero, index_sub(cx, padded, keys)}, 2));
    return tensor_value(
        tensor_slice(cx, rows.tensor, (Slice){FEATURE, zero, keys, index_const(cx, 1)}));
}

static bool is_wanted(const Call *call, int gradient) {
    ValueList mask = arg(call, "grad_input_mask").items;
    if (has_arg(call, "grad_input_mask") &&
        (mask.count != GRADIENTS || !mask.items[gradient].number))
        fail(call->cx, FAIL_GRAPH, "grad_input_mask must be four booleans");
    return mask.count ? !is_int(mask.items[gradient].number, 0) : gradient != TO_BIAS;
}

static Value lower_backward(Call *call) {
    Context *cx = call->cx;
    Backward b = {attention_of(call)};
    Attention *a = &b.a;
    Tensor *given[] = {tensor_arg(call, "query"), tensor_arg(call, "key"),
                       tensor_arg(call, "value")};
    Tensor *taken[] = {a->query, a->key, a->value, a->bias};
    bool is_like_input = a->flavour == FLASH || a->flavour == CUDNN;
    for (int i = 0; i < TO_BIAS; i++) {
        if (!same_sizes(cx, given[i], taken[i]))
            fail(cx, FAIL_GRAPH, "'%s' does not broadcast %s; expand it to %s", call->row->name,
                 tensor_text(cx, given[i]), tensor_text(cx, taken[i]));
        b.order[i] = is_like_input ? tensor_order(cx, given[i]) : heads_inside;
    }
    b.count = a->bias && is_wanted(call, TO_BIAS) ? GRADIENTS : TO_BIAS;
    for (int i = 0; i < b.count; i++)
        b.like[i] = taken[i];
    b.gradient = sized_like_result(call, a, call->args[0].tensor);
    a->result = sized_like_result(call, a, tensor_arg(call, "out"));
    a->log_sum = log_sum_of(call, a);
    if (!is_real(a->dropout, 0)) {
        a->seed = state_of(call, 0);
        a->offset = state_of(call, 1);
    }
    (has_fused_kernel(cx, a) && has_fused_backward(a, b.count > TO_BIAS) ? call_library
                                                                         : decompose)(&b);
    Value results[GRADIENTS] = {0};
    for (int i = 0; i < TO_BIAS; i++)
        results[i] = tensor_value(b.found[i]);
    if (b.count > TO_BIAS)
        results[TO_BIAS] = bias_gradient(call, b.found[TO_BIAS]);
    return list_value(cx, results, a->flavour == EFFICIENT ? GRADIENTS : TO_BIAS);
}

// clang-format off
#define OPERANDS "Tensor query, Tensor key, Tensor value, "
#define RESULTS "Tensor out, Mask logsumexp, "
#define STATE "Mask? philox_seed, Mask? philox_offset, "
#define LENGTHS "Mask? cum_seq_q, Mask? cum_seq_k, int max_q, int max_k, "
#define SETTINGS "Setting dropout_p, bool is_causal, "
#define SCALE "Setting? scale=None"
const OpRow attention_backward_ops[] = {
    {"_scaled_dot_product_flash_attention_backward", "Tensor grad_out, " OPERANDS RESULTS LENGTHS SETTINGS STATE "*, " SCALE, lower_backward, FLASH},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", "Tensor grad_out, " OPERANDS RESULTS SETTINGS "*, Mask? attn_mask=None, " SCALE, lower_backward, FLASH_FOR_CPU},
    {"_scaled_dot_product_efficient_attention_backward", "Tensor grad_out_, " OPERANDS "Mask? attn_bias, " RESULTS STATE "Setting dropout_p, List grad_input_mask, bool is_causal=False, *, " SCALE, lower_backward, EFFICIENT},
    {"_scaled_dot_product_cudnn_attention_backward", "Tensor grad_out, " OPERANDS RESULTS STATE "Mask? attn_bias, " LENGTHS SETTINGS "*, " SCALE, lower_backward, CUDNN},
    RECIPE("$seen", "Tensor self", "masked_fill(self, isneginf(self), 0)"),
    RECIPE("$attend_backward", "Tensor gradient, " OPERANDS RESULTS "Tensor scores, Tensor? factors, Setting scale",
           "g = $wide(gradient); p = exp(scores - logsumexp); "
           "d = p * ($scale($scores(g, value), factors) - sum(g * $wide(out), -1, True)); "
           "[matmul(d, key) * scale, matmul(transpose(d, -2, -1), query) * scale, matmul(transpose($scale(p, factors), -2, -1), g), d]"),
    {0},
};
// clang-format on
