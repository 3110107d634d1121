// Problems as cuDNN operations: the tensors of any, and the one operation of a convolution.
#include "runtime/library/cudnn.h"

int cudnn_type(DType dtype) {
    static const int types[DT_COUNT] = {
        [DT_BOOL] = CUDNN_DATA_BOOLEAN,  [DT_I32] = CUDNN_DATA_INT32,
        [DT_I64] = CUDNN_DATA_INT64,     [DT_F16] = CUDNN_DATA_HALF,
        [DT_BF16] = CUDNN_DATA_BFLOAT16, [DT_F32] = CUDNN_DATA_FLOAT,
        [DT_F64] = CUDNN_DATA_DOUBLE};
    return types[dtype];
}

void *describe_tensor(Builder *b, Operand tensor, const Residence *residence) {
    Execution *execution = b->execution;
    bool is_virtual = !residence, is_by_value = residence && residence->kind == BY_VALUE;
    INVARIANT(b->cx, execution->tensor_count < MOST_TENSORS);
    if (residence)
        execution->tensors[execution->tensor_count++] = *residence;
    int id = residence ? execution->tensor_count : MOST_TENSORS + ++b->virtual_count;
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

void add_operation(Builder *b, int type, const Attribute *attributes) {
    void *operation = cudnn_describe(b, type, attributes);
    PUSH(b->cx, b->operations, operation);
}

Operand with_dense_strides(Operand tensor, bool channels_last) {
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
            is_so &= at->size[d] == 1 || at->stride[d] == with_dense_strides(*at, true).stride[d];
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
        tensors[i] =
            describe_tensor(b, with_dense_strides(problem->operands[i], is_channels_last(problem)),
                            &(Residence){IN_OPERAND, i});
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

void describe_problem(Builder *b) {
    static void (*const describers[ROUTINE_COUNT])(Builder *) = {
#define ROUTINE(kind, name, library, describe, ...) describe,
#include "ir/routines.def"
    };
    describers[b->problem->row->kind](b);
}
