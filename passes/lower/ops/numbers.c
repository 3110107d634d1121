// Arithmetic on sizes and other numbers, as Python and SymPy spell it, and the ops that ask about
// sizes or assert them.
#include "passes/lower/call.h"

#include <string.h>

static Expr *integer_power(Context *cx, Expr *base, Expr *exponent) {
    enum { LARGEST = 64 };
    Expr *real =
        expr_binary(cx, OP_POW, expr_cast(cx, DT_F64, base), expr_cast(cx, DT_F64, exponent));
    if (!is_const(exponent)) {
        Expr *size = expr_binary(cx, OP_MAX, real, expr_unary(cx, OP_NEG, real));
        bool is_integral =
            is_signature(cx) ||
            (!decide_less(cx, exponent, index_const(cx, 0)) &&
             decide(cx, expr_binary(cx, OP_LT, size, expr_real(cx, DT_F64, 0x1p63))));
        return is_integral ? expr_binary(cx, OP_POW, base, exponent) : real;
    }
    int64_t count = exponent->value.i;
    if (count < 0 || count > LARGEST)
        return real;
    Expr *power = index_const(cx, 1);
    while (count--)
        power = index_mul(cx, power, base);
    return power;
}

// A size has one form, in whichever order its operands are written, and no pass changes it.
static Expr *apply_to_reals(Context *cx, Op op, Expr *a, Expr *b) {
    if (op == OP_POW && is_real(b, 0.5))
        return expr_unary(cx, OP_SQRT, a);
    bool swaps = (op == OP_ADD || op == OP_MUL) && !is_const(b) && (is_const(a) || b->id < a->id);
    return expr_binary(cx, op == OP_MUL ? OP_MUL_ROUNDED : op, swaps ? b : a, swaps ? a : b);
}

Expr *apply_to_numbers(Context *cx, Op op, Expr *a, Expr *b) {
    bool logical =
        a->dtype == DT_BOOL && b->dtype == DT_BOOL && (op == OP_AND || op == OP_OR || op == OP_XOR);
    DType dtype = logical                                                    ? DT_BOOL
                  : op == OP_DIV || is_float(a->dtype) || is_float(b->dtype) ? DT_F64
                                                                             : DT_INDEX;
    a = expr_cast(cx, dtype, a);
    b = expr_cast(cx, dtype, b);
    bool divides = op == OP_DIV || op == OP_FLOOR_DIV || op == OP_REMAINDER;
    if (divides && decide(cx, expr_binary(cx, OP_EQ, b, expr_int(cx, dtype, 0))))
        fail(cx, FAIL_GRAPH, "a number is divided by zero here");
    if (dtype == DT_F64 && (op == OP_AND || op == OP_OR || op == OP_XOR))
        fail(cx, FAIL_GRAPH, "bitwise operators need integers, but this is a float");
    if (dtype != DT_INDEX)
        return (logical ? expr_binary : apply_to_reals)(cx, op, a, b);
    if (divides && decide_less(cx, index_const(cx, 0), b))
        return op == OP_FLOOR_DIV ? index_div(cx, a, b) : index_mod(cx, a, b);
    return op == OP_POW ? integer_power(cx, a, b) : expr_binary(cx, op, a, b);
}

typedef enum {
    FOLDS,    // two or more operands, from the left
    SWAPS,    // two operands, the other way round
    ROUNDS,   // to an integer
    ON_FLOAT, // one operand, converted first
    KEEPS,    // one operand, of its own kind
    CEIL_DIVIDES,
    CHOOSES,
} Shape;

typedef struct {
    const char *names; // each between spaces
    Shape shape;
    Op op;
} NumberFunction;

static const NumberFunction functions[] = {
    {" Max max torch.sym_max ", FOLDS, OP_MAX},
    {" Min min torch.sym_min ", FOLDS, OP_MIN},
    {" Mod PythonMod ", FOLDS, OP_REMAINDER},
    {" FloorDiv CleanDiv ", FOLDS, OP_FLOOR_DIV},
    {" IntTrueDiv FloatTrueDiv ", FOLDS, OP_DIV},
    {" PowByNatural FloatPow math.pow ", FOLDS, OP_POW},
    {" torch.sym_sum ", FOLDS, OP_ADD},
    {" math.prod ", FOLDS, OP_MUL},
    {" BitwiseFn_bitwise_and ", FOLDS, OP_AND},
    {" BitwiseFn_bitwise_or ", FOLDS, OP_OR},
    {" BitwiseFn_bitwise_xor ", FOLDS, OP_XOR},
    {" Eq ", FOLDS, OP_EQ},
    {" Ne ", FOLDS, OP_NE},
    {" Lt ", FOLDS, OP_LT},
    {" Le ", FOLDS, OP_LE},
    {" Gt ", SWAPS, OP_LT},
    {" Ge ", SWAPS, OP_LE},
    {" floor FloorToInt math.floor ", ROUNDS, OP_FLOOR},
    {" ceiling CeilToInt math.ceil ", ROUNDS, OP_CEIL},
    {" TruncToInt math.trunc torch.sym_int int ", ROUNDS, OP_TRUNC},
    {" RoundToInt round ", ROUNDS, OP_ROUND},
    {" ToFloat torch.sym_float float ", ON_FLOAT, OP_CAST},
    {" TruncToFloat ", ON_FLOAT, OP_TRUNC},
    {" OpaqueUnaryFn_sqrt math.sqrt torch._sym_sqrt torch.sym_sqrt ", ON_FLOAT, OP_SQRT},
    {" OpaqueUnaryFn_log2 math.log2 torch._sym_log2 ", ON_FLOAT, OP_LOG2},
    {" OpaqueUnaryFn_log math.log ", ON_FLOAT, OP_LOG},
    {" OpaqueUnaryFn_exp math.exp ", ON_FLOAT, OP_EXP},
    {" OpaqueUnaryFn_sin math.sin torch._sym_sin ", ON_FLOAT, OP_SIN},
    {" OpaqueUnaryFn_cos math.cos torch._sym_cos ", ON_FLOAT, OP_COS},
    {" OpaqueUnaryFn_tan math.tan torch._sym_tan ", ON_FLOAT, OP_TAN},
    {" OpaqueUnaryFn_asin math.asin torch._sym_asin ", ON_FLOAT, OP_ASIN},
    {" OpaqueUnaryFn_acos math.acos torch._sym_acos ", ON_FLOAT, OP_ACOS},
    {" OpaqueUnaryFn_atan math.atan torch._sym_atan ", ON_FLOAT, OP_ATAN},
    {" OpaqueUnaryFn_sinh math.sinh torch._sym_sinh ", ON_FLOAT, OP_SINH},
    {" OpaqueUnaryFn_cosh math.cosh torch._sym_cosh ", ON_FLOAT, OP_COSH},
    {" OpaqueUnaryFn_tanh math.tanh torch._sym_tanh ", ON_FLOAT, OP_TANH},
    {" Abs abs ", KEEPS, OP_ABS},
    {" torch.sym_not ", KEEPS, OP_NOT},
    {" CeilDiv ", CEIL_DIVIDES, OP_FLOOR_DIV},
    {" torch.sym_ite ", CHOOSES, OP_SELECT},
};

static const NumberFunction *find_function(const char *name) {
    size_t length = strlen(name);
    for (int i = 0; length && i < COUNT_OF(functions); i++)
        for (const char *at = functions[i].names; (at = strstr(at + 1, name));)
            if (at[-1] == ' ' && at[length] == ' ')
                return &functions[i];
    return NULL;
}

bool is_number_function(const char *name) {
    return find_function(name);
}

static Expr *negated(Context *cx, Expr *a) {
    return apply_to_numbers(cx, OP_MUL, a, index_const(cx, -1));
}

static Expr *apply_to_one(Context *cx, const NumberFunction *function, Expr *a) {
    Op op = function->op;
    if (function->shape == ROUNDS)
        return is_float(a->dtype) ? round_to_size(cx, op, a) : expr_cast(cx, DT_INDEX, a);
    if (function->shape == ON_FLOAT)
        return op == OP_CAST ? expr_cast(cx, DT_F64, a)
                             : expr_unary(cx, op, expr_cast(cx, DT_F64, a));
    return op == OP_NOT ? expr_unary(cx, op, expr_cast(cx, DT_BOOL, a))
                        : apply_to_numbers(cx, OP_MAX, a, negated(cx, a));
}

Expr *apply_number_function(Context *cx, const char *name, ValueList args) {
    static const int operands[] = {[FOLDS] = 2, [SWAPS] = 2,        [ROUNDS] = 1, [ON_FLOAT] = 1,
                                   [KEEPS] = 1, [CEIL_DIVIDES] = 2, [CHOOSES] = 3};
    if (args.count == 1 && args.items[0].kind == VALUE_LIST)
        args = args.items[0].items;
    EACH (value, args)
        if (!value->number || value->keyword)
            return NULL;
    const NumberFunction *function = find_function(name);
    if (!function || !args.count ||
        (function->shape != FOLDS && args.count != operands[function->shape]))
        return NULL;
    Expr *a = args.items[0].number, *last = args.items[args.count - 1].number;
    switch (function->shape) {
    case FOLDS:
        for (int i = 1; i < args.count; i++)
            a = require_small(cx, apply_to_numbers(cx, function->op, a, args.items[i].number));
        return a;
    case SWAPS: return apply_to_numbers(cx, function->op, last, a);
    case CEIL_DIVIDES: return negated(cx, apply_to_numbers(cx, function->op, negated(cx, a), last));
    case CHOOSES: return decide(cx, expr_cast(cx, DT_BOOL, a)) ? args.items[1].number : last;
    default: return apply_to_one(cx, function, a);
    }
}

static int parts_left(const Expr *e, int budget) {
    for (int i = 0; i < e->count && budget > 0; i++)
        budget = parts_left(e->args[i], budget - 1);
    return budget;
}

// Sizes are evaluated and printed as trees, so sharing does not make a large one cheap.
Expr *require_small(Context *cx, Expr *number) {
    enum { MOST_PARTS = 2000, DEEPEST = 200 };
    if (number->depth > DEEPEST || parts_left(number, MOST_PARTS) <= 0)
        fail(cx, FAIL_UNSUPPORTED,
             "this size expression is over the limit of %d parts or %d levels; pass its value in "
             "as an integer input",
             MOST_PARTS, DEEPEST);
    return number;
}

enum { ASK_SIZE, ASK_STRIDE, ASK_ELEMENTS, ASK_OFFSET };

static Value lower_question(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    if (call->row->datum == ASK_ELEMENTS || call->row->datum == ASK_OFFSET)
        return number_value(call->row->datum == ASK_OFFSET ? self->offset
                                                           : tensor_elements(call->cx, self));
    Expr **answers = call->row->datum == ASK_SIZE ? self->size : self->stride;
    if (!has_arg(call, "dim"))
        return ints_value(call->cx, answers, self->rank);
    if (self->rank == 0)
        fail(call->cx, FAIL_GRAPH, "a 0-d tensor has no dimension to ask about");
    return number_value(answers[dim_arg(call, "dim", self->rank)]);
}

static Value lower_assert(Call *call) {
    if (!decide(call->cx, expr_cast(call->cx, DT_BOOL, number_arg(call, "self"))))
        fail(call->cx, FAIL_GRAPH, "this assertion fails at these sizes: %s",
             arg(call, "assert_msg").word);
    return (Value){0};
}

static Value lower_assert_metadata(Call *call) {
    Context *cx = call->cx;
    Tensor *found = tensor_arg(call, "a"), *stated = tensor_copy_view(cx, found);
    stated->dtype = dtype_arg(call, "dtype", found->dtype);
    if (has_arg(call, "size"))
        stated->rank = ints_arg(call, "size", stated->size);
    if (stated->dtype != found->dtype || !same_sizes(cx, stated, found))
        fail(cx, FAIL_GRAPH, "this asserts %s, but the tensor is %s", tensor_text(cx, stated),
             tensor_text(cx, found));
    return (Value){0};
}

static Value lower_constraint(Call *call) {
    Context *cx = call->cx;
    Expr *size = index_arg(call, "size");
    if ((has_arg(call, "min") && decide_less(cx, size, index_arg(call, "min"))) ||
        (has_arg(call, "max") && decide_less(cx, index_arg(call, "max"), size)))
        fail(cx, FAIL_GRAPH,
             "this size is outside the range that the graph allows; use one inside");
    return (Value){0};
}

// clang-format off
const OpRow number_ops[] = {
    // Tokens order effects, and a graph's nodes already run in order.
    RECIPE("prims._make_token",  "", "empty([0])"),
    RECIPE("prims._sink_tokens", "List tokens", "None"),
    {"size",               "Tensor self, int? dim=None", lower_question, ASK_SIZE},
    {"sym_size",           "Tensor self, int? dim=None", lower_question, ASK_SIZE},
    {"stride",             "Tensor self, int? dim=None", lower_question, ASK_STRIDE},
    {"sym_stride",         "Tensor self, int? dim=None", lower_question, ASK_STRIDE},
    {"numel",              "Tensor self",                lower_question, ASK_ELEMENTS},
    {"sym_numel",          "Tensor self",                lower_question, ASK_ELEMENTS},
    {"sym_storage_offset", "Tensor self",                lower_question, ASK_OFFSET},
    {"_assert_scalar",     "Scalar self, word assert_msg", lower_assert},
    {"_assert_tensor_metadata", "Tensor a, ints? size=None, ints? stride=None, dtype? dtype=None", lower_assert_metadata},
    {"sym_constrain_range", "Scalar size, *, int? min=None, int? max=None", lower_constraint},
    {"sym_constrain_range_for_size", "Scalar size, *, int? min=None, int? max=None", lower_constraint},
    {0},
};
// clang-format on
