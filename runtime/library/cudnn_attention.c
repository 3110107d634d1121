// Attention and its backward pass as cuDNN operations. Each is spelt out step by step, in the one
// form that cuDNN recognises and fuses, so even a product with 1 must stay.
#include "runtime/library/cudnn.h"

#include <math.h>

enum { BATCH, HEAD, ROW, COLUMN, RANK };

typedef struct {
    Builder *builder;
    const Problem *problem;
    Operand scores, rows; // dense float32, with a number for each query and key, or for each query
    void *operands[MOST_OPERANDS]; // those described so far
    void *scale;
    void *queries, *keys; // NULL, or how many each batch has
    void *kept;           // NULL, or dropout's mask
    double keeps;         // the chance that dropout keeps a weight
} Attention;

static Operand transposed(Operand tensor) {
    Operand turned = tensor;
    for (int d = ROW; d <= COLUMN; d++) {
        turned.size[d] = tensor.size[ROW + COLUMN - d];
        turned.stride[d] = tensor.stride[ROW + COLUMN - d];
    }
    return turned;
}

static Operand typed(Operand tensor, DType dtype) {
    tensor.dtype = dtype;
    return tensor;
}

// A dimension of size 1 needs a stride too, and an aligned one.
static Operand layout_of(const Attention *a, int slot) {
    Operand tensor = a->problem->operands[slot];
    if (a->problem->row->operands[slot].layout == LAYOUT_DENSE)
        return with_dense_strides(tensor, false);
    int64_t reach = 1;
    for (int d = COLUMN; d >= 0; d--)
        reach = MAX(reach, tensor.size[d] * tensor.stride[d]);
    for (int d = BATCH; d < COLUMN; d++)
        tensor.stride[d] = tensor.size[d] == 1 ? (reach + 7) / 8 * 8 : tensor.stride[d];
    return tensor;
}

// NULL where it is absent. Products take the keys transposed, and in the backward pass the values.
static void *operand(Attention *a, int slot) {
    bool is_transposed = slot == ATTENTION_KEY ||
                         (slot == BACKWARD_VALUE && a->problem->row->kind == ROUTINE_BACKWARD);
    if (!a->operands[slot] && has_operand(a->problem, slot))
        a->operands[slot] = describe_tensor(
            a->builder, is_transposed ? transposed(layout_of(a, slot)) : layout_of(a, slot),
            &(Residence){IN_OPERAND, slot});
    return a->operands[slot];
}

static void *number(const Attention *a, DType dtype, Residence residence) {
    return describe_tensor(
        a->builder, (Operand){dtype, RANK, {1, 1, 1, 1}, {1, 1, 1, 1}, PACKET_BYTES}, &residence);
}

static void *scalar(const Attention *a, double value) {
    return number(a, DT_F32, (Residence){BY_VALUE, .scalar.real = (float)value});
}

static void *virtual_like(const Attention *a, Operand like) {
    return describe_tensor(a->builder, like, NULL);
}

static void *in_scratch(const Attention *a, Operand dense) {
    enum { ALIGNMENT = 256 };
    int64_t *bytes = &a->builder->execution->tensor_bytes, place = *bytes;
    *bytes += (operand_elements(&dense) * dtype_size(dense.dtype) + ALIGNMENT - 1) & -ALIGNMENT;
    return describe_tensor(a->builder, dense, &(Residence){IN_SCRATCH, place});
}

typedef struct {
    int mode;
    void *first, *second, *third;
    int axis;        // of an index
    bool is_integer; // else it computes in float32, or it is a test
} Pointwise;

static DType precision_of(Pointwise map) {
    bool is_test = map.mode >= CUDNN_POINTWISE_CMP_GT && map.mode <= CUDNN_POINTWISE_LOGICAL_AND;
    return map.is_integer ? DT_I32 : is_test ? DT_BOOL : DT_F32;
}

static void *map_into(const Attention *a, Pointwise map, void *result) {
    void *settings = cudnn_describe(
        a->builder, CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
        ATTRIBUTES(CHOICE(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, map.mode),
                   CHOICE(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
                          cudnn_type(precision_of(map))),
                   (Attribute){CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64,
                               map.mode == CUDNN_POINTWISE_GEN_INDEX, &(int64_t){map.axis}}));
    add_operation(
        a->builder, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        ATTRIBUTES(
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, map.first),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, map.second),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, map.third),
            (Attribute){CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1, &(float){1}},
            (Attribute){CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, 1, &(float){1}}));
    return result;
}

// For each query and key.
static void *map_scores(const Attention *a, Pointwise map) {
    return map_into(a, map, virtual_like(a, typed(a->scores, precision_of(map))));
}

// The factor may be NULL.
static void *times(const Attention *a, void *scores, void *factor) {
    return factor ? map_scores(a, (Pointwise){CUDNN_POINTWISE_MUL, scores, factor}) : scores;
}

typedef struct {
    void *first, *second;
    void *rows, *columns, *depth; // NULL, or each batch's
} Product;

static void *multiply(const Attention *a, Product product, void *result) {
    void *settings = cudnn_describe(
        a->builder, CUDNN_BACKEND_MATMUL_DESCRIPTOR,
        ATTRIBUTES(CHOICE(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)));
    add_operation(
        a->builder, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
        ATTRIBUTES(LINK(CUDNN_ATTR_OPERATION_MATMUL_ADESC, product.first),
                   LINK(CUDNN_ATTR_OPERATION_MATMUL_BDESC, product.second),
                   LINK(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result),
                   LINK(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, product.rows),
                   LINK(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, product.columns),
                   LINK(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, product.depth),
                   LINK(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)));
    return result;
}

// Over the dimensions in which the result is smaller.
static void *reduce(const Attention *a, int mode, void *tensor, void *result) {
    void *settings = cudnn_describe(
        a->builder, CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
        ATTRIBUTES(
            CHOICE(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT),
            CHOICE(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)));
    add_operation(a->builder, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                  ATTRIBUTES(LINK(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings),
                             LINK(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, tensor),
                             LINK(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result)));
    return result;
}

static void *reshape(const Attention *a, void *tensor, Operand like) {
    void *result = virtual_like(a, like);
    add_operation(a->builder, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                  ATTRIBUTES(LINK(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, tensor),
                             LINK(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result)));
    return result;
}

static void draw_mask(Attention *a) {
    if (!has_operand(a->problem, ATTENTION_SEED))
        return;
    void *generator =
        cudnn_describe(a->builder, CUDNN_BACKEND_RNG_DESCRIPTOR,
                       ATTRIBUTES(CHOICE(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION,
                                         CUDNN_RNG_DISTRIBUTION_BERNOULLI),
                                  (Attribute){CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY,
                                              CUDNN_TYPE_DOUBLE, 1, &a->keeps}));
    void *seed = operand(a, ATTENTION_SEED), *offset = operand(a, ATTENTION_OFFSET);
    a->kept = virtual_like(a, a->scores);
    add_operation(a->builder, CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR,
                  ATTRIBUTES(LINK(CUDNN_ATTR_OPERATION_RNG_YDESC, a->kept),
                             LINK(CUDNN_ATTR_OPERATION_RNG_DESC, generator),
                             LINK(CUDNN_ATTR_OPERATION_RNG_SEED, seed),
                             LINK(CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, offset)));
}

static void *index_of(const Attention *a, void *scores, int axis, bool is_integer) {
    return map_scores(a, (Pointwise){CUDNN_POINTWISE_GEN_INDEX, scores, .axis = axis, is_integer});
}

static void *hide_unless(const Attention *a, void *scores, Pointwise test) {
    void *seen = map_scores(a, test), *hidden = scalar(a, -INFINITY);
    return map_scores(a, (Pointwise){CUDNN_POINTWISE_BINARY_SELECT, scores, hidden, seen});
}

static void *hide_past_counts(const Attention *a, void *scores) {
    void *row = index_of(a, scores, ROW, true), *column = index_of(a, scores, COLUMN, true);
    void *is_query = map_scores(a, (Pointwise){CUDNN_POINTWISE_CMP_LT, row, a->queries});
    void *is_key = map_scores(a, (Pointwise){CUDNN_POINTWISE_CMP_LT, column, a->keys});
    return hide_unless(a, scores, (Pointwise){CUDNN_POINTWISE_LOGICAL_AND, is_query, is_key});
}

// cuDNN skips the tiles outside the band only if its two sides are stated just so.
static void *hide_outside_band(const Attention *a, void *scores) {
    const Scalar *settings = a->problem->attributes;
    if (settings[ATTENTION_CAUSAL].i) {
        void *row = index_of(a, scores, ROW, true), *column = index_of(a, scores, COLUMN, true);
        Residence ahead = {BY_VALUE, .scalar.integer = (int32_t)settings[ATTENTION_AHEAD].i};
        if (ahead.scalar.integer)
            row = map_scores(a, (Pointwise){CUDNN_POINTWISE_ADD, row, number(a, DT_I32, ahead),
                                            .is_integer = true});
        scores = hide_unless(a, scores, (Pointwise){CUDNN_POINTWISE_CMP_GE, row, column});
    }
    if (!settings[ATTENTION_WINDOW].i)
        return scores;
    void *row = index_of(a, scores, ROW, false), *column = index_of(a, scores, COLUMN, false);
    void *window = scalar(a, (double)settings[ATTENTION_WINDOW].i);
    column = map_scores(a, (Pointwise){CUDNN_POINTWISE_ADD, column, window});
    return hide_unless(a, scores, (Pointwise){CUDNN_POINTWISE_CMP_GT, column, row});
}

static Attention attention_of(Builder *builder) {
    const Problem *problem = builder->problem;
    Attention a = {builder, problem,
                   .keeps = 1 - (double)(float)problem->attributes[ATTENTION_DROPOUT].f};
    Operand shape = typed(problem->operands[ATTENTION_QUERY], DT_F32);
    shape.size[COLUMN] = 1;
    a.rows = with_dense_strides(shape, false);
    shape.size[COLUMN] = problem->operands[ATTENTION_KEY].size[ROW];
    a.scores = with_dense_strides(shape, false);
    a.scale = scalar(&a, problem->attributes[ATTENTION_SCALE].f);
    return a;
}

static void *biased_scores(Attention *a) {
    void *query = operand(a, ATTENTION_QUERY), *key = operand(a, ATTENTION_KEY),
         *bias = operand(a, ATTENTION_BIAS);
    void *scores =
        multiply(a, (Product){query, key, a->queries, a->keys}, virtual_like(a, a->scores));
    scores = times(a, scores, a->scale);
    return bias ? map_scores(a, (Pointwise){CUDNN_POINTWISE_ADD, scores, bias}) : scores;
}

void describe_attention(Builder *builder) {
    Attention attention = attention_of(builder), *a = &attention;
    void *scores = hide_outside_band(a, biased_scores(a));
    void *peak = reduce(a, CUDNN_REDUCE_TENSOR_MAX, scores, virtual_like(a, a->rows));
    void *shifted = map_scores(a, (Pointwise){CUDNN_POINTWISE_SUB, scores, peak});
    void *powers = map_scores(a, (Pointwise){CUDNN_POINTWISE_EXP, shifted});
    void *sum = reduce(a, CUDNN_REDUCE_TENSOR_ADD, powers, virtual_like(a, a->rows));
    // The form includes the log-sum-exp even where nothing wants it.
    void *logarithm = map_into(a, (Pointwise){CUDNN_POINTWISE_LOG, sum}, virtual_like(a, a->rows));
    void *log_sum = operand(a, ATTENTION_LOG_SUM);
    map_into(a, (Pointwise){CUDNN_POINTWISE_ADD, peak, logarithm},
             log_sum ? log_sum : virtual_like(a, a->rows));
    Pointwise last = {CUDNN_POINTWISE_DIV, powers, sum};
    if (has_operand(a->problem, ATTENTION_SEED)) {
        void *weights = map_scores(a, last);
        draw_mask(a);
        weights = times(a, weights, a->kept);
        last = (Pointwise){CUDNN_POINTWISE_MUL, weights, scalar(a, 1 / a->keeps)};
    }
    void *weights =
        map_into(a, last, virtual_like(a, typed(a->scores, a->problem->operands->dtype)));
    void *value = operand(a, ATTENTION_VALUE);
    multiply(a, (Product){weights, value}, operand(a, ATTENTION_RESULT));
}

// For each query, its result times that one's gradient, without dropout's scale.
static void *mean_slopes(Attention *a) {
    Operand terms = with_dense_strides(typed(a->problem->operands[BACKWARD_RESULT], DT_F32), false);
    void *gradient = operand(a, BACKWARD_GRADIENT), *result = operand(a, BACKWARD_RESULT);
    void *products =
        map_into(a, (Pointwise){CUDNN_POINTWISE_MUL, gradient, result}, virtual_like(a, terms));
    void *sums = reduce(a, CUDNN_REDUCE_TENSOR_ADD, products, virtual_like(a, a->rows));
    void *keeps = scalar(a, a->keeps);
    return map_into(a, (Pointwise){CUDNN_POINTWISE_MUL, sums, keeps}, in_scratch(a, a->rows));
}

// The gradient of the keys or the values, summed over the heads that share them.
static void gather_heads(Attention *a, void *by_score, int by_query, int slot) {
    Operand each = a->problem->operands[slot];
    bool is_shared = each.size[HEAD] != a->scores.size[HEAD];
    each.size[HEAD] = a->scores.size[HEAD];
    void *by_key = reshape(a, by_score, transposed(typed(a->scores, each.dtype)));
    Product product = {by_key, operand(a, by_query), a->keys, .depth = a->queries};
    void *gradient =
        multiply(a, product,
                 is_shared ? virtual_like(a, with_dense_strides(each, false)) : operand(a, slot));
    if (is_shared)
        reduce(a, CUDNN_REDUCE_TENSOR_ADD, gradient, operand(a, slot));
}

// Atomics sum it in float32. The other form keeps the slopes in memory, and multiplies them later.
static void find_query_gradient(Attention *a, void *slopes) {
    const Problem *problem = a->problem;
    Operand keys = typed(layout_of(a, BACKWARD_KEY), DT_F32);
    Product product = {slopes, reshape(a, operand(a, BACKWARD_KEY), keys), a->queries,
                       .depth = a->keys};
    void *gradient = operand(a, BACKWARD_TO_QUERY);
    if (problem->attributes[BACKWARD_DETERMINISTIC].i || has_operand(problem, BACKWARD_TO_BIAS)) {
        multiply(a, product, gradient);
        return;
    }
    Operand sums = with_dense_strides(typed(problem->operands[BACKWARD_QUERY], DT_F32), false);
    map_into(a, (Pointwise){CUDNN_POINTWISE_IDENTITY, multiply(a, product, in_scratch(a, sums))},
             gradient);
}

void describe_attention_backward(Builder *builder) {
    Attention attention = attention_of(builder), *a = &attention;
    // Up to 9.15.0, NVIDIA's front end masks the rest of a last tile of keys too.
    if (a->scores.size[COLUMN] % KEYS_IN_TILE && builder->dnn->cudnnGetVersion() <= 91500) {
        a->queries = operand(a, BACKWARD_QUERY_COUNTS);
        a->keys = operand(a, BACKWARD_KEY_COUNTS);
    }
    draw_mask(a);
    void *means = mean_slopes(a), *boost = a->kept ? scalar(a, 1 / a->keeps) : NULL;
    void *scores = biased_scores(a);
    if (a->keys)
        scores = hide_past_counts(a, scores);
    scores = map_scores(a, (Pointwise){CUDNN_POINTWISE_SUB, scores, operand(a, BACKWARD_LOG_SUM)});
    scores = hide_outside_band(a, scores);
    void *weights = map_scores(a, (Pointwise){CUDNN_POINTWISE_EXP, scores});
    gather_heads(a, times(a, times(a, weights, a->kept), boost), BACKWARD_GRADIENT,
                 BACKWARD_TO_VALUE);

    Product product = {operand(a, BACKWARD_GRADIENT), operand(a, BACKWARD_VALUE), a->queries,
                       a->keys};
    void *slopes = times(a, multiply(a, product, virtual_like(a, a->scores)), a->kept);
    slopes = map_scores(a, (Pointwise){CUDNN_POINTWISE_SUB, slopes, means});
    slopes = times(a, times(a, slopes, weights), boost);
    if (has_operand(a->problem, BACKWARD_TO_BIAS))
        reduce(a, CUDNN_REDUCE_TENSOR_ADD, slopes, operand(a, BACKWARD_TO_BIAS));
    slopes = times(a, slopes, a->scale);
    gather_heads(a, slopes, BACKWARD_QUERY, BACKWARD_TO_KEY);
    find_query_gradient(a, slopes);
}
