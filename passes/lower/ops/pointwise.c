// Pointwise ops: operands broadcast and promote, a formula gives the value, and it is rounded once.
#include "passes/lower/call.h"

#include <math.h>
#include <string.h>

enum {
    TO_FLOAT = 1,      // integers become float32
    ROUND_NUMBERS = 2, // a number is first rounded to the common type, as a tensor would be
    LOGICAL = 4,       // operands count as true or false
    PICKS = 8,         // the result is one of the operands, so nothing is widened
    FLOATS = 16,       // other types are an error
    NUMERIC = 32,      // a boolean operand is an error
    FILLS = 64,        // the result is row-major, and of the first operand's type
    BOUNDS = 128,      // the numbers `min...` and `max...` may lie past the ends of an integer type
    SINGLES = 256,     // the operands must be float32
    COMPARES = ROUND_NUMBERS,
    CLAMPS = ROUND_NUMBERS | BOUNDS,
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
    int flags = call->row->datum;
    DType dtype = promote_values(promoted, flags & FILLS ? 1 : count);
    if (flags & FLOATS)
        require_float(call, dtype);
    bool is_double = flags & SINGLES && dtype != DT_F32;
    for (int i = 0; i < count && dtype == DT_C64; i++)
        is_double |=
            promoted[i].tensor && promoted[i].tensor->rank && promoted[i].tensor->dtype == DT_F64;
    if (is_double)
        fail(call->cx, FAIL_UNSUPPORTED,
             "the only complex type is c64; convert the real operands to f32");
    for (int i = 0; i < count && flags & NUMERIC; i++)
        if (promote_values(&promoted[i], 1) == DT_BOOL)
            fail(call->cx, FAIL_GRAPH,
                 "'%s' is not defined on booleans; convert them, or use a logical op",
                 call->row->name);
    Expr *alpha = number_arg(call, "alpha");
    if (alpha && is_float(alpha->dtype) && dtype_info(dtype)->class < CLASS_FLOAT)
        fail(call->cx, FAIL_GRAPH, "alpha must be an integer where the operands are");
    return flags & TO_FLOAT && dtype_info(dtype)->class < CLASS_FLOAT ? DT_F32 : dtype;
}

// A bound that no value of the type can reach limits nothing, and so must not wrap.
static Expr *bound_within(Context *cx, Expr *bound, bool is_lower, DType dtype) {
    const DTypeInfo *info = dtype_info(dtype);
    return expr_binary(cx, is_lower ? OP_MAX : OP_MIN, expr_cast(cx, DT_I64, bound),
                       expr_int(cx, DT_I64, is_lower ? info->min : info->max));
}

static Value lower_pointwise(Call *call) {
    Context *cx = call->cx;
    int flags = call->row->datum, rank = 0, count = 0;
    Expr *size[MAX_RANK], **operands = NEW_ARRAY(cx, Expr *, call->count);
    Tensor **tensors = NEW_ARRAY(cx, Tensor *, call->count);
    for (int at = 0; at < call->count; at++)
        if (call->args[at].tensor)
            broadcast_with(cx, &rank, size, tensors[count++] = call->args[at].tensor);
    DType dtype = common_type(call), wide = flags & LOGICAL ? DT_BOOL
                                            : flags & PICKS ? dtype
                                                            : compute_type(dtype);
    Loop loop = loop_over(call->lowering, rank, size);
    for (int at = 0; at < call->count; at++) {
        const Value *value = &call->args[at];
        Expr *operand = value->tensor ? loop_read(&loop, value->tensor) : value->number;
        if (flags & BOUNDS && value->number && is_integer(dtype))
            operand = bound_within(cx, operand, !strncmp(call->formals[at].name, "min", 3), dtype);
        if (!strcmp(call->formals[at].type, "Mask") && operand)
            operands[at] = expr_cast(cx, DT_BOOL, operand);
        else if (operand)
            operands[at] = expr_cast(
                cx, wide,
                value->tensor || flags & ROUND_NUMBERS ? expr_cast(cx, dtype, operand) : operand);
    }
    Expr *result = formula_evaluate(call, call->row->formula, operands, wide);
    bool has_own_type = result->dtype == DT_BOOL || result->dtype == DT_C64 || dtype == DT_C64;
    result = has_own_type ? result : expr_cast(cx, dtype, result);
    const int *order = flags & FILLS ? NULL : pointwise_order(cx, rank, size, tensors, count);
    return tensor_value(loop_store(&loop, result, order));
}

static Value lower_power(Call *call) {
    Context *cx = call->cx;
    Expr *exponent = number_arg(call, "exponent");
    if (exponent && !is_float(common_type(call)) &&
        decide_less(cx, index_arg(call, "exponent"), index_const(cx, 0)))
        fail(cx, FAIL_GRAPH, "integers have no negative powers; convert the base to a float");
    return lower_pointwise(call);
}

// Infinities default to the type's finite extremes.
static Value lower_nan_to_num(Call *call) {
    Context *cx = call->cx;
    DType dtype = tensor_arg(call, "self")->dtype;
    if (!is_float(dtype))
        return CALL(call->lowering, "clone", arg(call, "self"));
    const DTypeInfo *info = dtype_info(dtype);
    double greatest = dtype == DT_F8E4M3 ? 448
                                         : ldexp(2 - ldexp(1, -info->mantissa_bits),
                                                 (1 << (info->exponent_bits - 1)) - 1);
    const double defaults[] = {0, greatest, -greatest};
    Value given[COUNT_OF(defaults)];
    for (int i = 0; i < COUNT_OF(defaults); i++)
        given[i] = call->args[i + 1].number ? call->args[i + 1]
                                            : number_value(expr_real(cx, DT_F64, defaults[i]));
    return CALL(call->lowering, "$finite", arg(call, "self"), given[0], given[1], given[2]);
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

#define BACKWARD(name, signature, formula)                                                         \
    OP(name, "Tensor grad_output, " signature, FLOATS, formula)

#define SIGMOID(x) "div(1, add(1, exp(neg(" x "))))"
#define SIGN "where(gt(self, 0), 1, where(lt(self, 0), -1, 0))"
#define NORMAL_CDF2 "add(1, erf(mul(self, 0.7071067811865476)))"
#define GELU_TANH                                                                                  \
    "tanh(mul(0.7978845608028654, add(self, mul(0.044715, mul(mul(self, self), self)))))"
#define RELU6_SHIFTED "min(max(add(self, 3), 0), 6)"
#define CLAMPED(x, low, high) "min(max(" x ", " low "), " high ")"
#define WITHIN_EPS "where(lt(self, eps), eps, min(self, sub(1, eps)))"
#define LOG_ADD(base, factor)                                                                      \
    "where(and(eq(self, other), eq(abs(self), inf)), self, "                                       \
    "add(max(self, other), mul(log1p(" base "(neg(abs(sub(self, other))))), " factor ")))"
#define X_TIMES(log)                                                                               \
    "where(ne(other, other), other, where(eq(self, 0), 0, mul(self, " log "(other))))"
#define ELU                                                                                        \
    "where(gt(self, 0), mul(self, scale), mul(expm1(mul(self, input_scale)), mul(alpha, scale)))"

// clang-format off
const OpRow pointwise_ops[] = {
    OP("add",  "Any self, Any other, Setting alpha=1", 0,       "add(self, mul(other, alpha))"),
    OP("sub",  "Any self, Any other, Setting alpha=1", NUMERIC, "sub(self, mul(other, alpha))"),
    OP("rsub", "Any self, Any other, Setting alpha=1", NUMERIC, "sub(other, mul(self, alpha))"),
    BINARY("mul", 0, "mul(self, other)"),
    OP("div", "Any self, Any other, *, ='floor' rounding_mode", 0, "floor_div(self, other)"),
    RECIPE("div", "Any self, Any other, *, ='trunc' rounding_mode", "trunc(prims.div(self, other))"),
    OP("div", "Any self, Any other, *, =None rounding_mode=None", TO_FLOAT, "div(self, other)"),
    BINARY("prims.div", 0, "div(self, other)"),
    BINARY("true_divide", TO_FLOAT, "div(self, other)"),
    BINARY("floor_divide", 0, "floor_div(self, other)"),
    BINARY("fmod", ROUND_NUMBERS, "fmod(self, other)"),
    BINARY("remainder", ROUND_NUMBERS, "remainder(self, other)"),
    OP("prims.fma", "Any a, Any b, Any c", 0, "fma(a, b, c) | add(mul(a, b), c)"),
    OP("addcmul", "Tensor self, Tensor tensor1, Tensor tensor2, *, Setting value=1", 0,      "add(self, mul(mul(tensor1, value), tensor2))"),
    OP("addcdiv", "Tensor self, Tensor tensor1, Tensor tensor2, *, Setting value=1", FLOATS, "add(self, mul(div(tensor1, tensor2), value))"),
    OP("lerp", "Tensor self, Tensor end, Any weight", FLOATS,
       "where(lt(abs(weight), 0.5), add(self, mul(weight, sub(end, self))), sub(end, mul(sub(end, self), sub(1, weight))))"),
    OP("pow", "Tensor self, =1 exponent",    0, "self"),
    OP("pow", "Tensor self, =2 exponent",    0, "mul(self, self)"),
    OP("pow", "Tensor self, =3 exponent",    0, "mul(mul(self, self), self)"),
    OP("pow", "Tensor self, =0.5 exponent",  0, "sqrt(self)"),
    OP("pow", "Tensor self, =-0.5 exponent", 0, "rsqrt(self)"),
    {"pow", "Tensor self, =-1 exponent", lower_power, 0, "div(1, self)"},
    {"pow", "Tensor self, =-2 exponent", lower_power, 0, "div(1, mul(self, self))"},
    {"pow", "Any self, Any exponent",    lower_power, ROUND_NUMBERS, "pow(self, exponent)"},
    UNARY("neg", NUMERIC, "neg(self)"),
    OP("abs", "Complex self", 0, "real(abs(self))"),
    UNARY("abs", 0, "abs(self)"),
    UNARY("sign", 0, SIGN),
    OP("sgn", "Complex self", 0, "where(eq(self, 0), 0, div(self, abs(self)))"),
    UNARY("sgn", 0, SIGN),
    UNARY("reciprocal", TO_FLOAT, "div(1, self)"),
    UNARY("floor", 0, "floor(self) | self"),
    UNARY("ceil",  0, "ceil(self) | self"),
    UNARY("trunc", 0, "trunc(self) | self"),
    OP("round", "Tensor self, *, =0 decimals=0", 0, "round(self) | self"),
    OP("round", "Tensor self, *, Setting decimals", FLOATS,
       "where(lt(decimals, 0), mul(round(div(self, pow(10, neg(decimals)))), pow(10, neg(decimals))), div(round(mul(self, pow(10, decimals))), pow(10, decimals)))"),
    UNARY("frac", FLOATS, "sub(self, trunc(self))"),
    BINARY("copysign", TO_FLOAT, "copysign(self, other)"),
    UNARY("signbit", 0, "lt(copysign(1, self), 0) | lt(self, 0)"),
    BINARY("heaviside", 0, "where(eq(self, 0), other, where(gt(self, 0), 1, 0))"),
    UNARY("deg2rad", TO_FLOAT, "mul(self, 0.017453292519943295)"),
    UNARY("rad2deg", TO_FLOAT, "mul(self, 57.29577951308232)"),

    MATH("sqrt"), MATH("rsqrt"), MATH("exp"), MATH("exp2"), MATH("expm1"), MATH("log"), MATH("log2"),
    MATH("log10"), MATH("log1p"), MATH("sin"), MATH("cos"), MATH("tan"), MATH("asin"), MATH("acos"),
    MATH("atan"), MATH("sinh"), MATH("cosh"), MATH("tanh"), MATH("asinh"), MATH("acosh"), MATH("atanh"),
    MATH("erf"), MATH("erfc"),
    BINARY("atan2", TO_FLOAT, "atan2(self, other)"),
    BINARY("hypot", FLOATS, "hypot(self, other)"),
    BINARY("logaddexp",  FLOATS, LOG_ADD("exp", "1")),
    BINARY("logaddexp2", FLOATS, LOG_ADD("exp2", "1.4426950408889634")),
    BINARY("xlogy",           TO_FLOAT | ROUND_NUMBERS, X_TIMES("log")),
    BINARY("special_xlog1py", TO_FLOAT | ROUND_NUMBERS, X_TIMES("log1p")),
    UNARY("sinc", TO_FLOAT, "where(eq(self, 0), 1, div(sin(mul(self, 3.141592653589793)), mul(self, 3.141592653589793)))"),
    OP("logit", "Tensor self, =None eps=None", TO_FLOAT, "log(div(self, sub(1, self)))"),
    OP("logit", "Tensor self, Setting eps", TO_FLOAT,
       "log(div(" WITHIN_EPS ", sub(1, " WITHIN_EPS ")))"),

    OP("complex", "Tensor real, Tensor imag", SINGLES, "complex(real, imag)"),
    OP("polar", "Tensor abs, Tensor angle", SINGLES, "complex(mul(abs, cos(angle)), mul(abs, sin(angle)))"),
    OP("angle", "Complex self", 0, "atan2(imag(self), real(self))"),
    UNARY("angle", TO_FLOAT, "where(lt(self, 0), 3.141592653589793, where(eq(self, self), 0, self))"),
    // Eager's conjugate is a view with a flag. This one is a copy.
    OP("_conj", "Complex self", 0, "complex(real(self), neg(imag(self)))"),
    RECIPE("conj", "Tensor self", "$when($is_same($dtype(self), torch.complex64), _conj(self), self)"),

    UNARY("relu", NUMERIC, "max(self, 0)"),
    UNARY("relu6", NUMERIC, CLAMPED("self", "0", "6")),
    UNARY("sigmoid", TO_FLOAT, SIGMOID("self")),
    UNARY("silu", FLOATS, "div(self, add(1, exp(neg(self))))"),
    UNARY("mish", FLOATS, "mul(self, tanh(log1p(exp(self))))"),
    UNARY("hardsigmoid", FLOATS, "div(" RELU6_SHIFTED ", 6)"),
    UNARY("hardswish", FLOATS, "div(mul(self, " RELU6_SHIFTED "), 6)"),
    UNARY("log_sigmoid", FLOATS, "sub(min(self, 0), log1p(exp(neg(abs(self)))))"),
    OP("gelu", "Tensor self, *, ='tanh' approximate",        FLOATS, "mul(mul(self, 0.5), add(1, " GELU_TANH "))"),
    OP("gelu", "Tensor self, *, ='none' approximate='none'", FLOATS, "mul(mul(self, 0.5), " NORMAL_CDF2 ")"),
    OP("hardtanh", "Tensor self, Setting min_val=-1, Setting max_val=1", CLAMPS, CLAMPED("self", "min_val", "max_val")),
    OP("leaky_relu", "Tensor self, Setting negative_slope=0.01", FLOATS, "where(gt(self, 0), self, mul(self, negative_slope))"),
    OP("_prelu_kernel", "Tensor self, Tensor weight", FLOATS, "where(gt(self, 0), self, mul(self, weight))"),
    OP("elu", "Tensor self, Setting alpha=1, Setting scale=1, Setting input_scale=1", FLOATS, ELU),
    OP("celu", "Tensor self, Setting alpha=1", FLOATS, "where(gt(self, 0), self, mul(expm1(div(self, alpha)), alpha))"),
    OP("softplus", "Tensor self, Setting beta=1, Setting threshold=20", FLOATS,
       "where(gt(mul(self, beta), threshold), self, div(log1p(exp(mul(self, beta))), beta))"),
    OP("threshold", "Tensor self, Setting threshold, Setting value", ROUND_NUMBERS, "where(le(self, threshold), value, self)"),
    OP("hardshrink", "Tensor self, Setting lambd=0.5", FLOATS | ROUND_NUMBERS, "where(le(abs(self), lambd), 0, self)"),
    OP("softshrink", "Tensor self, Setting lambd=0.5", FLOATS | ROUND_NUMBERS, "where(le(abs(self), lambd), 0, sub(self, copysign(lambd, self)))"),
    BINARY("$gate", FLOATS, "mul(self, " SIGMOID("other") ")"),
    {"glu", "Tensor self, int dim=-1", lower_glu},

    OP("threshold_backward", "Tensor grad_output, Tensor self, Setting threshold", ROUND_NUMBERS, "where(le(self, threshold), 0, grad_output)"),
    BACKWARD("sigmoid_backward", "Tensor output", "mul(mul(grad_output, sub(1, output)), output)"),
    BACKWARD("tanh_backward", "Tensor output", "mul(grad_output, sub(1, mul(output, output)))"),
    BACKWARD("silu_backward", "Tensor self", "mul(mul(grad_output, " SIGMOID("self") "), add(1, mul(self, sub(1, " SIGMOID("self") "))))"),
    BACKWARD("gelu_backward", "Tensor self, *, ='tanh' approximate",
             "mul(mul(grad_output, 0.5), add(add(1, " GELU_TANH "), mul(mul(self, sub(1, mul(" GELU_TANH ", " GELU_TANH "))), "
             "mul(0.7978845608028654, add(1, mul(0.134145, mul(self, self)))))))"),
    BACKWARD("gelu_backward", "Tensor self, *, ='none' approximate='none'",
             "mul(grad_output, add(mul(0.5, " NORMAL_CDF2 "), mul(self, mul(exp(mul(mul(self, self), -0.5)), 0.3989422804014327))))"),
    BACKWARD("hardtanh_backward", "Tensor self, Setting min_val, Setting max_val", "where(or(le(self, min_val), ge(self, max_val)), 0, grad_output)"),
    BACKWARD("hardsigmoid_backward", "Tensor self", "where(lt(abs(self), 3), div(grad_output, 6), 0)"),
    BACKWARD("hardswish_backward", "Tensor self", "where(le(self, -3), 0, where(lt(self, 3), mul(grad_output, add(div(self, 3), 0.5)), grad_output))"),
    BACKWARD("leaky_relu_backward", "Tensor self, Setting negative_slope, bool self_is_result", "where(gt(self, 0), grad_output, mul(grad_output, negative_slope))"),
    BACKWARD("softplus_backward", "Tensor self, Setting beta, Setting threshold",
             "where(gt(mul(self, beta), threshold), grad_output, mul(grad_output, " SIGMOID("mul(self, beta)") "))"),
    BACKWARD("elu_backward", "Setting alpha, Setting scale, Setting input_scale, =True is_result, Tensor self",
             "mul(grad_output, where(le(self, 0), mul(input_scale, add(self, mul(alpha, scale))), scale))"),
    BACKWARD("elu_backward", "Setting alpha, Setting scale, Setting input_scale, =False is_result, Tensor self",
             "mul(grad_output, where(le(self, 0), mul(mul(input_scale, mul(alpha, scale)), exp(mul(self, input_scale))), scale))"),
    OP("native_dropout_backward", "Tensor grad_output, Mask mask, Setting scale", TO_FLOAT, "mul(mul(grad_output, where(mask, 1, 0)), scale)"),

    BINARY("maximum", ROUND_NUMBERS, "max(self, other)"),
    BINARY("minimum", ROUND_NUMBERS, "min(self, other)"),
    OP("max", "Tensor self, Tensor other", 0, "max(self, other)"),
    OP("min", "Tensor self, Tensor other", 0, "min(self, other)"),
    BINARY("fmax", ROUND_NUMBERS, "where(or(ne(self, self), lt(self, other)), other, self)"),
    BINARY("fmin", ROUND_NUMBERS, "where(or(ne(self, self), gt(self, other)), other, self)"),
    OP("clamp_min", "Tensor self, Any min", CLAMPS, "max(self, min)"),
    OP("clamp_max", "Tensor self, Any max", CLAMPS, "min(self, max)"),
    OP("clamp", "Tensor self, Any min, =None max=None", CLAMPS, "max(self, min)"),
    OP("clamp", "Tensor self, =None min=None, Any max", CLAMPS, "min(self, max)"),
    OP("clamp", "Tensor self, Any min, Any max",        CLAMPS, CLAMPED("self", "min", "max")),
    OP("where", "Mask condition, Any self, Any other", PICKS, "where(condition, self, other)"),
    OP("masked_fill", "Tensor self, Mask mask, Any value", PICKS | FILLS, "where(mask, value, self)"),
    OP("$finite", "Tensor self, Setting zero, Setting high, Setting low", ROUND_NUMBERS,
       "where(ne(self, self), zero, where(eq(self, inf), high, where(eq(self, neg(inf)), low, self)))"),
    {"nan_to_num", "Tensor self, Scalar? nan=None, Scalar? posinf=None, Scalar? neginf=None", lower_nan_to_num},

    BINARY("eq", COMPARES, "eq(self, other)"),
    BINARY("ne", COMPARES, "ne(self, other)"),
    BINARY("lt", COMPARES, "lt(self, other)"),
    BINARY("le", COMPARES, "le(self, other)"),
    BINARY("gt", COMPARES, "gt(self, other)"),
    BINARY("ge", COMPARES, "ge(self, other)"),
    UNARY("isnan", 0, "ne(self, self)"),
    UNARY("isinf",    TO_FLOAT, "eq(abs(self), inf)"),
    UNARY("isposinf", TO_FLOAT, "eq(self, inf)"),
    UNARY("isneginf", TO_FLOAT, "eq(self, neg(inf))"),
    UNARY("isfinite", TO_FLOAT, "lt(abs(self), inf)"),
    UNARY("logical_not", LOGICAL, "not(self)"),
    BINARY("logical_and", LOGICAL, "and(self, other)"),
    BINARY("logical_or",  LOGICAL, "or(self, other)"),
    BINARY("logical_xor", LOGICAL, "xor(self, other)"),
    BINARY("bitwise_and", 0, "and(self, other)"),
    BINARY("bitwise_or",  0, "or(self, other)"),
    BINARY("bitwise_xor", 0, "xor(self, other)"),
    BINARY("bitwise_left_shift",  0, "shl(self, other)"),
    BINARY("bitwise_right_shift", 0, "shr(self, other)"),
    {"bitwise_not", "Tensor self", lower_bitwise_not},
    {0},
};
// clang-format on
