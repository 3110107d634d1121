// Pointwise ops: operands broadcast and promote, a formula gives the value, and it is rounded once.
#include "passes/lower/call.h"

#include <string.h>

enum {
    TO_FLOAT = 1,      // integers become float32
    ROUND_NUMBERS = 2, // a number is first rounded to the common type, as a tensor would be
    LOGICAL = 4,       // operands count as true or false
    KEEP_INTEGERS = 8, // on integers the result is the first operand
    PICKS = 16,        // the result is one of the operands, so nothing is widened
    COMPARES = ROUND_NUMBERS,
};

static DType combine_ranks(DType higher, DType lower) {
    if (higher == DT_COUNT || lower == DT_COUNT)
        return higher == DT_COUNT ? lower : higher;
    return dtype_info(lower)->class > dtype_info(higher)->class ? dtype_promote(higher, lower)
                                                                : higher;
}

DType promote_values(const Value *values, int count) {
    DType ranks[3] = {DT_COUNT, DT_COUNT, DT_COUNT};
    for (const Value *value = values; value < values + count; value++) {
        DType dtype = value->tensor ? value->tensor->dtype : value->number->dtype;
        if (!value->tensor)
            dtype = dtype == DT_F64 ? DT_F32 : dtype == DT_INDEX ? DT_I64 : dtype;
        DType *rank = &ranks[!value->tensor ? 2 : value->tensor->rank == 0];
        *rank = *rank == DT_COUNT ? dtype : dtype_promote(*rank, dtype);
    }
    return combine_ranks(ranks[0], combine_ranks(ranks[1], ranks[2]));
}

static bool is_promoted(const Call *call, int at) {
    const char *type = call->formals[at].type;
    return (call->args[at].tensor || call->args[at].number) && strcmp(type, "Mask") != 0 &&
           strcmp(type, "Setting") != 0 && strcmp(type, "bool") != 0;
}

static DType common_type(const Call *call) {
    Value *promoted = NEW_ARRAY(call->cx, Value, call->count);
    int count = 0;
    for (int at = 0; at < call->count; at++)
        if (is_promoted(call, at))
            promoted[count++] = call->args[at];
    DType dtype = call->row->datum & LOGICAL ? DT_BOOL : promote_values(promoted, count);
    return call->row->datum & TO_FLOAT && dtype_info(dtype)->class < CLASS_FLOAT ? DT_F32 : dtype;
}

static Value lower_pointwise(Call *call) {
    Context *cx = call->cx;
    int flags = call->row->datum, rank = 0, count = 0;
    Expr *size[MAX_RANK], **operands = NEW_ARRAY(cx, Expr *, call->count);
    Tensor **tensors = NEW_ARRAY(cx, Tensor *, call->count);
    for (int at = 0; at < call->count; at++)
        if (call->args[at].tensor)
            broadcast_with(cx, &rank, size, tensors[count++] = call->args[at].tensor);
    DType dtype = common_type(call), wide = flags & PICKS ? dtype : compute_type(dtype);
    Loop loop = loop_over(call->lowering, rank, size);
    for (int at = 0; at < call->count; at++) {
        const Value *value = &call->args[at];
        Expr *operand = value->tensor ? loop_read(&loop, value->tensor) : value->number;
        if (!strcmp(call->formals[at].type, "Mask") && operand)
            operands[at] = expr_cast(cx, DT_BOOL, operand);
        else if (operand)
            operands[at] = expr_cast(
                cx, wide,
                value->tensor || flags & ROUND_NUMBERS ? expr_cast(cx, dtype, operand) : operand);
    }
    Expr *result = flags & KEEP_INTEGERS && !is_float(dtype)
                       ? operands[0]
                       : formula_evaluate(call, call->row->formula, operands, wide);
    result = result->dtype == DT_BOOL ? result : expr_cast(cx, dtype, result);
    return tensor_value(loop_store(&loop, result, pointwise_order(cx, rank, size, tensors, count)));
}

static Value lower_bitwise_not(Call *call) {
    Value self = arg(call, "self");
    if (self.tensor->dtype == DT_BOOL)
        return CALL(call->lowering, "logical_not", self);
    return CALL(call->lowering, "bitwise_xor", self, number_value(index_const(call->cx, -1)));
}

static Value lower_glu(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    int dim = dim_arg(call, "dim", self->rank);
    Expr *two = index_const(cx, 2);
    if (!self->rank || !decide_equal(cx, index_mod(cx, self->size[dim], two), index_const(cx, 0)))
        fail(cx, FAIL_GRAPH, "'glu' halves dimension %d of %s, so its size must be even", dim,
             tensor_text(cx, self));
    Value halves =
        CALL(call->lowering, "chunk", arg(call, "self"), number_value(two), arg(call, "dim"));
    return call_op(call->lowering, "$gate", halves.items);
}

#define OP(name, signature, flags, formula)                                                        \
    { name, signature, lower_pointwise, flags, formula }
#define UNARY(name, flags, formula) OP(name, "Tensor self", flags, formula)
#define BINARY(name, flags, formula) OP(name, "Any self, Any other", flags, formula)
#define MATH(name) UNARY(name, TO_FLOAT, name "(self)")

// clang-format off
const OpRow pointwise_ops[] = {
    OP("add",  "Any self, Any other, Setting alpha=1", 0, "add(self, mul(other, alpha))"),
    OP("sub",  "Any self, Any other, Setting alpha=1", 0, "sub(self, mul(other, alpha))"),
    OP("rsub", "Any self, Any other, Setting alpha=1", 0, "sub(other, mul(self, alpha))"),
    BINARY("mul", 0, "mul(self, other)"),
    OP("div", "Any self, Any other, *, ='floor' rounding_mode", 0, "floor_div(self, other)"),
    OP("div", "Any self, Any other, *, =None rounding_mode=None", TO_FLOAT, "div(self, other)"),
    BINARY("prims.div", 0, "div(self, other)"),
    BINARY("true_divide", TO_FLOAT, "div(self, other)"),
    BINARY("floor_divide", 0, "floor_div(self, other)"),
    BINARY("fmod", ROUND_NUMBERS, "fmod(self, other)"),
    BINARY("remainder", ROUND_NUMBERS, "remainder(self, other)"),
    OP("prims.fma", "Any a, Any b, Any c", 0, "fma(a, b, c)"),
    OP("addcmul", "Tensor self, Tensor tensor1, Tensor tensor2, *, Setting value=1", 0, "add(self, mul(mul(tensor1, value), tensor2))"),
    OP("pow", "Tensor self, =1 exponent",    0, "self"),
    OP("pow", "Tensor self, =2 exponent",    0, "mul(self, self)"),
    OP("pow", "Tensor self, =3 exponent",    0, "mul(mul(self, self), self)"),
    OP("pow", "Tensor self, =0.5 exponent",  0, "sqrt(self)"),
    OP("pow", "Tensor self, =-0.5 exponent", 0, "rsqrt(self)"),
    OP("pow", "Any self, Any exponent",      ROUND_NUMBERS, "pow(self, exponent)"),
    UNARY("neg", 0, "neg(self)"),
    UNARY("abs", 0, "abs(self)"),
    UNARY("reciprocal", TO_FLOAT, "div(1, self)"),
    UNARY("sigmoid", TO_FLOAT, "div(1, add(1, exp(neg(self))))"),
    BINARY("$gate", TO_FLOAT, "mul(self, div(1, add(1, exp(neg(other)))))"),
    {"glu", "Tensor self, int dim=-1", lower_glu},
    UNARY("relu", 0, "max(self, 0)"),
    UNARY("floor", KEEP_INTEGERS, "floor(self)"),
    UNARY("ceil",  KEEP_INTEGERS, "ceil(self)"),
    UNARY("trunc", KEEP_INTEGERS, "trunc(self)"),
    UNARY("round", KEEP_INTEGERS, "round(self)"),
    MATH("sqrt"), MATH("rsqrt"), MATH("exp"), MATH("exp2"), MATH("expm1"), MATH("log"), MATH("log2"),
    MATH("log10"), MATH("log1p"), MATH("sin"), MATH("cos"), MATH("tan"), MATH("asin"), MATH("acos"),
    MATH("atan"), MATH("sinh"), MATH("cosh"), MATH("tanh"), MATH("asinh"), MATH("acosh"), MATH("atanh"),
    MATH("erf"), MATH("erfc"),

    BINARY("maximum", ROUND_NUMBERS, "max(self, other)"),
    BINARY("minimum", ROUND_NUMBERS, "min(self, other)"),
    OP("clamp_min", "Tensor self, Any min", ROUND_NUMBERS, "max(self, min)"),
    OP("clamp_max", "Tensor self, Any max", ROUND_NUMBERS, "min(self, max)"),
    OP("clamp", "Tensor self, Any min, =None max=None", ROUND_NUMBERS, "max(self, min)"),
    OP("clamp", "Tensor self, =None min=None, Any max", ROUND_NUMBERS, "min(self, max)"),
    OP("clamp", "Tensor self, Any min, Any max",        ROUND_NUMBERS, "min(max(self, min), max)"),
    OP("where", "Mask condition, Any self, Any other", PICKS, "where(condition, self, other)"),

    BINARY("eq", COMPARES, "eq(self, other)"),
    BINARY("ne", COMPARES, "ne(self, other)"),
    BINARY("lt", COMPARES, "lt(self, other)"),
    BINARY("le", COMPARES, "le(self, other)"),
    BINARY("gt", COMPARES, "gt(self, other)"),
    BINARY("ge", COMPARES, "ge(self, other)"),
    UNARY("isinf", TO_FLOAT, "eq(abs(self), inf)"),
    UNARY("isnan", 0, "ne(self, self)"),
    UNARY("logical_not", LOGICAL, "not(self)"),
    BINARY("logical_and", LOGICAL, "and(self, other)"),
    BINARY("logical_or",  LOGICAL, "or(self, other)"),
    BINARY("logical_xor", LOGICAL, "xor(self, other)"),
    BINARY("bitwise_and", 0, "and(self, other)"),
    BINARY("bitwise_or",  0, "or(self, other)"),
    BINARY("bitwise_xor", 0, "xor(self, other)"),
    {"bitwise_not", "Tensor self", lower_bitwise_not},
    {0},
};
// clang-format on
