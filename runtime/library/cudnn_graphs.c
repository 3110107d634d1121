// Convolution and attention as cuDNN operations. Attention is spelt out step by step, in the one
// form that cuDNN recognises and runs as a single kernel.
#include "runtime/library/cudnn.h"

#include <math.h>

enum { BATCH, HEAD, ROW, COLUMN, RANK };
typedef enum { IN_MEMORY, BY_VALUE, VIRTUAL } Residence;

static int cudnn_type(DType dtype) {
    static const int types[DT_COUNT] = {
        [DT_BOOL] = CUDNN_DATA_BOOLEAN,  [DT_I32] = CUDNN_DATA_INT32, [DT_F16] = CUDNN_DATA_HALF,
        [DT_BF16] = CUDNN_DATA_BFLOAT16, [DT_F32] = CUDNN_DATA_FLOAT, [DT_F64] = CUDNN_DATA_DOUBLE};
    return types[dtype];
}

static void *describe_tensor(Builder *b, Operand tensor, int id, Residence residence) {
    bool is_virtual = residence == VIRTUAL, is_by_value = residence == BY_VALUE;
    return cudnn_describe(
        b, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        ATTRIBUTES(
            CHOICE(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(tensor.dtype)),
            (Attribute){CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, tensor.rank, tensor.size},
            (Attribute){CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, tensor.rank, tensor.stride},
            NUMBER(CUDNN_ATTR_TENSOR_UNIQUE_ID, id),
            NUMBER(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, tensor.alignment),
            (Attribute){CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual, &is_virtual},
            (Attribute){CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, is_by_value,
                        &is_by_value}));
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
    for (const Operand *at = problem->operands;
         at < problem->operands + problem->row->operand_count; at++)
        for (int d = 0; d < at->rank; d++)
            is_so &= at->size[d] == 1 || at->stride[d] == dense(*at, true).stride[d];
    return is_so;
}

static void describe_convolution(Builder *b) {
    static const struct {
        int type, alpha, beta, settings, x, w, y;
    } names[] = {
#define NAMES(type, op, x, w, y) {type, op##_ALPHA, op##_BETA, op##_CONV_DESC, op##x, op##w, op##y}
        [ROUTINE_CONVOLUTION] = NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD, _X, _W, _Y),
        [ROUTINE_INPUT_GRADIENT] =
            NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                  CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA, _DX, _W, _DY),
        [ROUTINE_WEIGHT_GRADIENT] =
            NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                  CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER, _X, _DW, _DY),
    };
    const Problem *problem = b->problem;
    void *tensors[3];
    for (int i = 0; i < COUNT_OF(tensors); i++)
        tensors[i] = describe_tensor(b, dense(problem->operands[i], is_channels_last(problem)),
                                     i + 1, IN_MEMORY);
    int64_t values[CONVOLUTION_ATTRIBUTES], sides = problem->operands->rank - 2;
    for (int i = 0; i < CONVOLUTION_ATTRIBUTES; i++)
        values[i] = problem->attributes[i].i;
    DType wide = compute_type(problem->operands->dtype);
    void *settings = cudnn_describe(
        b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        ATTRIBUTES(CHOICE(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(wide)),
                   CHOICE(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                          CUDNN_CROSS_CORRELATION),
                   NUMBER(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, sides),
                   (Attribute){CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, sides,
                               values + CONVOLUTION_PADDING},
                   (Attribute){CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, sides,
                               values + CONVOLUTION_PADDING},
                   (Attribute){CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, sides,
                               values + CONVOLUTION_DILATION},
                   (Attribute){CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, sides,
                               values + CONVOLUTION_STRIDE}));
    static const double double_one = 1, zero = 0;
    static const float single_one = 1;
    int scalar = wide == DT_F64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    RoutineKind kind = problem->row->kind;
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
    return describe_tensor(b, index == ATTENTION_LOG_SUM ? dense(tensor, false) : tensor, index + 1,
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
    int dtype = step.mode == CUDNN_POINTWISE_GEN_INDEX ? CUDNN_DATA_INT32
                : step.mode == CUDNN_POINTWISE_CMP_GE  ? CUDNN_DATA_BOOLEAN
                                                       : CUDNN_DATA_FLOAT;
    void *settings = cudnn_describe(
        b, CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
        ATTRIBUTES(CHOICE(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, step.mode),
                   CHOICE(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, dtype),
                   (Attribute){CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64,
                               step.mode == CUDNN_POINTWISE_GEN_INDEX, &(int64_t){step.axis}}));
    add_operation(
        b, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        ATTRIBUTES(
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, step.first),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, step.second),
            LINK(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, step.third),
            (Attribute){CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1, &(float){1}},
            (Attribute){CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, 1, &(float){1}}));
    return result;
}

static void *product(Builder *b, void *first, void *second, void *result) {
    void *settings = cudnn_describe(
        b, CUDNN_BACKEND_MATMUL_DESCRIPTOR,
        ATTRIBUTES(CHOICE(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)));
    add_operation(b, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                  ATTRIBUTES(LINK(CUDNN_ATTR_OPERATION_MATMUL_ADESC, first),
                             LINK(CUDNN_ATTR_OPERATION_MATMUL_BDESC, second),
                             LINK(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result),
                             LINK(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)));
    return result;
}

static void *fold_rows(Builder *b, int mode, void *operand) {
    void *result = intermediate(b, DT_F32, false);
    void *settings = cudnn_describe(
        b, CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
        ATTRIBUTES(
            CHOICE(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT),
            CHOICE(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)));
    add_operation(b, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                  ATTRIBUTES(LINK(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings),
                             LINK(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, operand),
                             LINK(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result)));
    return result;
}

static void *mask_future(Builder *b, void *score) {
    void *row = map(b, (Step){CUDNN_POINTWISE_GEN_INDEX, score, .axis = ROW},
                    intermediate(b, DT_I32, true));
    void *column = map(b, (Step){CUDNN_POINTWISE_GEN_INDEX, score, .axis = COLUMN},
                       intermediate(b, DT_I32, true));
    void *seen =
        map(b, (Step){CUDNN_POINTWISE_CMP_GE, row, column}, intermediate(b, DT_BOOL, true));
    void *unseen = scalar(b, -INFINITY);
    return map(b, (Step){CUDNN_POINTWISE_BINARY_SELECT, score, unseen, seen}, scores(b));
}

static void describe_attention(Builder *b) {
    const Problem *problem = b->problem;
    void *operands[MOST_OPERANDS] = {0}, *scale = scalar(b, problem->attributes[ATTENTION_SCALE].f);
    for (int i = 0; i < problem->row->operand_count; i++)
        operands[i] = has_operand(problem, i) ? attention_operand(b, i) : NULL;
    void *score = product(b, operands[ATTENTION_QUERY], operands[ATTENTION_KEY], scores(b));
    score = map(b, (Step){CUDNN_POINTWISE_MUL, score, scale}, scores(b));
    if (operands[ATTENTION_BIAS])
        score = map(b, (Step){CUDNN_POINTWISE_ADD, score, operands[ATTENTION_BIAS]}, scores(b));
    if (problem->attributes[ATTENTION_CAUSAL].i)
        score = mask_future(b, score);
    void *peak = fold_rows(b, CUDNN_REDUCE_TENSOR_MAX, score);
    void *shifted = map(b, (Step){CUDNN_POINTWISE_SUB, score, peak}, scores(b));
    void *weight = map(b, (Step){CUDNN_POINTWISE_EXP, shifted}, scores(b));
    void *sum = fold_rows(b, CUDNN_REDUCE_TENSOR_ADD, weight);
    // The form includes the log-sum-exp even where nothing wants it.
    void *logarithm = map(b, (Step){CUDNN_POINTWISE_LOG, sum}, intermediate(b, DT_F32, false));
    void *log_sum = operands[ATTENTION_LOG_SUM];
    map(b, (Step){CUDNN_POINTWISE_ADD, peak, logarithm},
        log_sum ? log_sum : intermediate(b, DT_F32, false));
    weight = map(b, (Step){CUDNN_POINTWISE_DIV, weight, sum},
                 intermediate(b, problem->operands->dtype, true));
    product(b, weight, operands[ATTENTION_VALUE], operands[ATTENTION_RESULT]);
}

void describe_problem(Builder *b) {
    static void (*const describers[ROUTINE_COUNT])(Builder *) = {
#define ROUTINE(kind, name, library, describe, ...) describe,
#include "ir/routines.def"
    };
    describers[b->problem->row->kind](b);
}
