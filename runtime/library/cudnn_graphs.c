// Convolution and attention as cuDNN operations. Attention is spelt out step by step, in the one
// form that cuDNN recognises and runs as a single kernel.
#include "runtime/library/cudnn.h"

#include <math.h>

enum { BATCH, HEAD, ROW, COLUMN, RANK };
typedef enum { IN_MEMORY, BY_VALUE, VIRTUAL } Residence;

static int cudnn_type(DType dtype) {
    static const int types[DT_COUNT] = {
        [DT_BOOL] = DNN_BOOL, [DT_I32] = DNN_I32, [DT_F16] = DNN_F16,
        [DT_BF16] = DNN_BF16, [DT_F32] = DNN_F32, [DT_F64] = DNN_F64};
    return types[dtype];
}

static void *describe_tensor(Builder *b, Operand tensor, int id, Residence residence) {
    bool is_virtual = residence == VIRTUAL, is_by_value = residence == BY_VALUE;
    return cudnn_describe(
        b, DNN_TENSOR,
        ATTRIBUTES(CHOICE(DNN_TENSOR_DTYPE, DNN_AS_DTYPE, cudnn_type(tensor.dtype)),
                   (Attribute){DNN_TENSOR_SIZES, DNN_AS_I64, tensor.rank, tensor.size},
                   (Attribute){DNN_TENSOR_STRIDES, DNN_AS_I64, tensor.rank, tensor.stride},
                   NUMBER(DNN_TENSOR_ID, id), NUMBER(DNN_TENSOR_ALIGNMENT, tensor.alignment),
                   (Attribute){DNN_TENSOR_IS_VIRTUAL, DNN_AS_BOOL, is_virtual, &is_virtual},
                   (Attribute){DNN_TENSOR_IS_BY_VALUE, DNN_AS_BOOL, is_by_value, &is_by_value}));
}

static void add_operation(Builder *b, int type, const Attribute *attributes) {
    void *operation = cudnn_describe(b, type, attributes);
    PUSH(b->cx, b->operations, operation);
}

// cuDNN tells a layout by all the strides, even those of dimensions of size 1.
static Operand dense(Operand tensor, bool channels_last) {
    int64_t step = channels_last ? tensor.size[1] : 1;
    for (int d = tensor.rank - 1; d >= 0; d--) {
        bool is_fastest = channels_last && d == 1;
        tensor.stride[d] = is_fastest ? 1 : step;
        step *= is_fastest ? 1 : tensor.size[d];
    }
    return tensor;
}

static bool is_channels_last(const Problem *problem) {
    bool is_so = true;
    for (const Operand *at = problem->operands; at < problem->operands + problem->count; at++)
        for (int d = 0; d < at->rank; d++)
            is_so &= at->size[d] == 1 || at->stride[d] == dense(*at, true).stride[d];
    return is_so;
}

void describe_convolution(Builder *b) {
    static const struct {
        int type, alpha, beta, settings, x, w, y;
    } names[] = {
#define NAMES(op) {op, op##_ALPHA, op##_BETA, op##_SETTINGS, op##_X, op##_W, op##_Y}
        [LIBRARY_CONVOLUTION] = NAMES(DNN_FORWARD),
        [LIBRARY_INPUT_GRADIENT] = NAMES(DNN_DATA),
        [LIBRARY_WEIGHT_GRADIENT] = NAMES(DNN_FILTER),
    };
    const Problem *problem = b->problem;
    void *tensors[3];
    for (int i = 0; i < COUNT_OF(tensors); i++)
        tensors[i] = describe_tensor(b, dense(problem->operands[i], is_channels_last(problem)),
                                     i + 1, IN_MEMORY);
    int64_t values[CONVOLUTION_ATTRIBUTES], sides = problem->operands->rank - 2;
    for (int i = 0; i < CONVOLUTION_ATTRIBUTES; i++)
        values[i] = (int64_t)problem->attributes[i];
    DType wide = compute_type(problem->operands->dtype);
    void *settings = cudnn_describe(
        b, DNN_CONVOLUTION,
        ATTRIBUTES(
            CHOICE(DNN_CONVOLUTION_DTYPE, DNN_AS_DTYPE, cudnn_type(wide)),
            CHOICE(DNN_CONVOLUTION_MODE, DNN_AS_CONVOLUTION_MODE, DNN_CORRELATE),
            NUMBER(DNN_CONVOLUTION_SIDES, sides),
            (Attribute){DNN_CONVOLUTION_BEFORE, DNN_AS_I64, sides, values + CONVOLUTION_PADDING},
            (Attribute){DNN_CONVOLUTION_AFTER, DNN_AS_I64, sides, values + CONVOLUTION_PADDING},
            (Attribute){DNN_CONVOLUTION_DILATIONS, DNN_AS_I64, sides,
                        values + CONVOLUTION_DILATION},
            (Attribute){DNN_CONVOLUTION_STRIDES, DNN_AS_I64, sides, values + CONVOLUTION_STRIDE}));
    static const double double_one = 1, zero = 0;
    static const float single_one = 1;
    int scalar = wide == DT_F64 ? DNN_AS_F64 : DNN_AS_F32;
    LibraryKind kind = problem->kind;
    Roles roles = convolution_roles(kind);
    add_operation(
        b, names[kind].type,
        ATTRIBUTES(LINK(names[kind].x, tensors[roles.x]), LINK(names[kind].w, tensors[roles.w]),
                   LINK(names[kind].y, tensors[roles.y]), LINK(names[kind].settings, settings),
                   (Attribute){names[kind].alpha, scalar, 1,
                               wide == DT_F64 ? (const void *)&double_one : &single_one},
                   (Attribute){names[kind].beta, scalar, 1, &zero}));
}

static void *attention_operand(Builder *b, int index) {
    Operand tensor = b->problem->operands[index];
    int64_t reach = 1;
    for (int d = COLUMN; d >= 0; d--)
        reach = MAX(reach, tensor.size[d] * tensor.stride[d]);
    for (int d = BATCH; d < COLUMN; d++)
        tensor.stride[d] = tensor.size[d] == 1 ? (reach + 7) / 8 * 8 : tensor.stride[d];
    if (index == ATTENTION_KEY) {
        Operand key = tensor;
        for (int d = ROW; d <= COLUMN; d++) {
            tensor.size[d] = key.size[ROW + COLUMN - d];
            tensor.stride[d] = key.stride[ROW + COLUMN - d];
        }
    }
    return describe_tensor(b, index > b->problem->inputs ? dense(tensor, false) : tensor, index + 1,
                           IN_MEMORY);
}

static void *scalar(Builder *b, double value) {
    Execution *execution = b->execution;
    execution->scalars[execution->scalar_count++] = (float)value;
    return describe_tensor(b, (Operand){DT_F32, RANK, {1, 1, 1, 1}, {1, 1, 1, 1}, PACKET_BYTES},
                           execution->operand_count + execution->scalar_count, BY_VALUE);
}

// A value for each query and key, or for each query, that never reaches memory.
static void *intermediate(Builder *b, DType dtype, bool has_keys) {
    Operand tensor = b->problem->operands[ATTENTION_QUERY];
    tensor.dtype = dtype;
    tensor.size[COLUMN] = has_keys ? b->problem->operands[ATTENTION_KEY].size[ROW] : 1;
    return describe_tensor(b, dense(tensor, false),
                           MOST_OPERANDS + MOST_SCALARS + ++b->virtual_count, VIRTUAL);
}

static void *scores(Builder *b) {
    return intermediate(b, DT_F32, true);
}

typedef struct {
    int mode;
    void *first, *second, *third;
    int axis; // of an index
} Step;

static void *map(Builder *b, Step step, void *result) {
    int dtype = step.mode == DNN_INDEX ? DNN_I32 : step.mode == DNN_AT_LEAST ? DNN_BOOL : DNN_F32;
    void *settings =
        cudnn_describe(b, DNN_POINTWISE,
                       ATTRIBUTES(CHOICE(DNN_POINTWISE_MODE, DNN_AS_POINTWISE_MODE, step.mode),
                                  CHOICE(DNN_POINTWISE_DTYPE, DNN_AS_DTYPE, dtype),
                                  (Attribute){DNN_POINTWISE_AXIS, DNN_AS_I64,
                                              step.mode == DNN_INDEX, &(int64_t){step.axis}}));
    add_operation(b, DNN_MAP,
                  ATTRIBUTES(LINK(DNN_MAP_SETTINGS, settings), LINK(DNN_MAP_FIRST, step.first),
                             LINK(DNN_MAP_RESULT, result), LINK(DNN_MAP_SECOND, step.second),
                             LINK(DNN_MAP_THIRD, step.third),
                             (Attribute){DNN_MAP_FIRST_FACTOR, DNN_AS_F32, 1, &(float){1}},
                             (Attribute){DNN_MAP_SECOND_FACTOR, DNN_AS_F32, 1, &(float){1}}));
    return result;
}

static void *product(Builder *b, void *first, void *second, void *result) {
    void *settings =
        cudnn_describe(b, DNN_MATMUL, ATTRIBUTES(CHOICE(DNN_MATMUL_DTYPE, DNN_AS_DTYPE, DNN_F32)));
    add_operation(b, DNN_PRODUCT,
                  ATTRIBUTES(LINK(DNN_PRODUCT_FIRST, first), LINK(DNN_PRODUCT_SECOND, second),
                             LINK(DNN_PRODUCT_RESULT, result),
                             LINK(DNN_PRODUCT_SETTINGS, settings)));
    return result;
}

static void *fold_rows(Builder *b, int mode, void *operand) {
    void *result = intermediate(b, DT_F32, false);
    void *settings =
        cudnn_describe(b, DNN_REDUCTION,
                       ATTRIBUTES(CHOICE(DNN_REDUCTION_DTYPE, DNN_AS_DTYPE, DNN_F32),
                                  CHOICE(DNN_REDUCTION_MODE, DNN_AS_REDUCTION_MODE, mode)));
    add_operation(b, DNN_FOLD,
                  ATTRIBUTES(LINK(DNN_FOLD_SETTINGS, settings), LINK(DNN_FOLD_OPERAND, operand),
                             LINK(DNN_FOLD_RESULT, result)));
    return result;
}

static void *mask_future(Builder *b, void *score) {
    void *row = map(b, (Step){DNN_INDEX, score, .axis = ROW}, intermediate(b, DT_I32, true));
    void *column = map(b, (Step){DNN_INDEX, score, .axis = COLUMN}, intermediate(b, DT_I32, true));
    void *seen = map(b, (Step){DNN_AT_LEAST, row, column}, intermediate(b, DT_BOOL, true));
    void *unseen = scalar(b, -INFINITY);
    return map(b, (Step){DNN_SELECT, score, unseen, seen}, scores(b));
}

void describe_attention(Builder *b) {
    const Problem *problem = b->problem;
    void *operands[MOST_OPERANDS] = {0}, *scale = scalar(b, problem->attributes[ATTENTION_SCALE]);
    for (int i = 0; i < problem->count; i++)
        operands[i] = attention_operand(b, i);
    void *score = product(b, operands[ATTENTION_QUERY], operands[ATTENTION_KEY], scores(b));
    score = map(b, (Step){DNN_MUL, score, scale}, scores(b));
    if (problem->inputs > ATTENTION_BIAS)
        score = map(b, (Step){DNN_ADD, score, operands[ATTENTION_BIAS]}, scores(b));
    if (problem->attributes[ATTENTION_CAUSAL] != 0)
        score = mask_future(b, score);
    void *peak = fold_rows(b, DNN_MAXIMUM, score);
    void *shifted = map(b, (Step){DNN_SUB, score, peak}, scores(b));
    void *weight = map(b, (Step){DNN_EXP, shifted}, scores(b));
    void *sum = fold_rows(b, DNN_SUM, weight);
    // The form includes the log-sum-exp even where nothing wants it.
    void *logarithm = map(b, (Step){DNN_LOG, sum}, intermediate(b, DT_F32, false));
    void *log_sum = operands[problem->inputs + 1];
    map(b, (Step){DNN_ADD, peak, logarithm}, log_sum ? log_sum : intermediate(b, DT_F32, false));
    weight = map(b, (Step){DNN_DIV, weight, sum}, intermediate(b, problem->operands->dtype, true));
    product(b, weight, operands[ATTENTION_VALUE], operands[problem->inputs]);
}
