// One immutable, interned node serves values, indices and sizes. Interning makes equality a pointer
// comparison, and constructors simplify, so there is no separate folding or CSE pass.
#pragma once

#include "ir/dtype.h"
#include "ir/map.h"

enum { MAX_AXES = 32 };

typedef uint32_t AxisSet; // bit n is the axis in slot n
#define AXIS_BIT(slot) ((AxisSet)1 << (slot))
#define EACH_AXIS(slot, set)                                                                       \
    for (int slot = first_axis(set); (slot) < MAX_AXES;                                            \
         (slot) = first_axis((set) & ~(((uint64_t)2 << (slot)) - 1)))

static inline int first_axis(uint64_t set) {
    return set ? __builtin_ctzll(set) : MAX_AXES;
}

typedef enum {
    OP_CONST,  // value
    OP_SYMBOL, // the size symbol numbered `detail`
    OP_AXIS,   // the axis in slot `detail`, running over [0, args[0])

    // Index nodes; ir/index.h makes them.
    OP_SUM,      // value.i + the sum of coefs[i] * args[i]; args are atoms or products, sorted
    OP_PRODUCT,  // two or more atoms, sorted
    OP_QUOTIENT, // floor(args[0] / args[1]), for a positive divisor
    OP_MODULO,   // args[0] - args[1] * floor(args[0] / args[1])
    OP_WITHIN,   // args[0] where that is in [0, args[1]), else unspecified: a load there is skipped
    OP_CHECKED,  // args[0], reported against graph node `detail` unless it is in [args[1], args[2])

    OP_LOAD,    // buffer[args[0]]
    OP_CAST,    // args[0] converted to dtype
    OP_BITCAST, // the bits of args[0], read as dtype
    OP_SELECT,  // args[0] ? args[1] : args[2]
    OP_REDUCE,  // the state of reduction `detail` over the axes in value.i
    OP_RESULT,  // part `detail` of the reduction args[0]
    OP_SEED,    // output number args[0], from 0, of SplitMix64 started at the run's seed
    OP_RANDOM,  // the draw of kind `detail` for seed args[0] at position args[1]

#define OP(name, ...) OP_##name,
#include "ir/ops.def"
#undef OP
    OP_COUNT,
} Op;

// Part 0 of a result is the reduced value; the comments give the operands and part 1.
typedef enum {
    REDUCE_SUM,
    REDUCE_PROD,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_ARGMAX, // (x, position): the first position of the maximum; NaN is greatest
    REDUCE_ARGMIN,
    REDUCE_MOMENTS, // (x): part 0 is the mean, part 1 the sum of squared deviations
    REDUCE_DOT,     // (activation, weight): the sum of their products, which narrow ones widen
    // Made by rewrites, for a divisor d that is constant along the row and not negative. Both run
    // against the best so far, and are rescaled when states combine.
    REDUCE_SUM_EXP,    // (x, d): sum(exp((x - max(x)) / d)); part 1 is max(x)
    REDUCE_ARGMAX_EXP, // see ArgmaxExpOperand: argmax(softmax(x / d) / cost), as part 1
    REDUCE_COUNT,
} ReduceKind;

typedef enum {
    ARGMAX_EXP_X,
    ARGMAX_EXP_DIVISOR,
    ARGMAX_EXP_COST,
    ARGMAX_EXP_POSITION,
    ARGMAX_EXP_BOUND, // a cheap lower bound of the cost
    ARGMAX_EXP_LEAST, // a positive constant that bounds it too
    ARGMAX_EXP_OPERANDS,
} ArgmaxExpOperand;

typedef enum {
    RANDOM_UNIFORM, // float32 in [0, 1)
    RANDOM_NORMAL,  // float32
    RANDOM_BITS,    // int64 in [0, args[2]), as an unsigned remainder
    RANDOM_WORD,    // int32; four neighbouring positions share one call of the generator
} RandomKind;

enum {
    HAS_LOAD = 1,
    HAS_REDUCE = 2,
    HAS_WITHIN = 4,
    HAS_SEED = 8,
    HAS_CHECK = 16,
    HAS_SYMBOL = 32,
    HAS_DOT = 64,
};

typedef struct Buffer Buffer;

struct Expr {
    Op op;
    DType dtype;
    int detail;
    int count; // of args
    Scalar value;
    Buffer *buffer;
    const int64_t *coefs;
    Expr **args;

    // Derived when the node is interned.
    uint32_t id, hash; // ids follow the order of creation
    int depth;
    int traversal;    // how many reductions must end, one after another, before it is known
    unsigned has;     // HAS_* of this node and all below it
    AxisSet axes;     // those it varies with
    AxisSet all_axes; // and those that reductions inside it bind
    int64_t lo, hi;   // integers: every value lies in [lo, hi]; the ends of int64 mean "unbounded"

    // For emitted code, and no part of its identity: the graph node that it is, or is a part of.
    const char *name;
    bool is_part;
};

typedef struct {
    const char *name;
    int operands, cost;
    bool yields_bool;
    const char *float_text, *integer_text;
} OpInfo;

const OpInfo *op_info(Op op);
// GPU instructions for the node itself, roughly.
int expr_cost(const Expr *e);
const char *reduce_name(ReduceKind kind);
static inline bool is_table_op(Op op) {
    return op > OP_RANDOM;
}
static inline bool is_const(const Expr *e) {
    return e->op == OP_CONST;
}
// Whether `e` is the integer, index or boolean constant `value`.
static inline bool is_int(const Expr *e, int64_t value) {
    return is_const(e) && !is_float(e->dtype) && e->value.i == value;
}
static inline bool is_real(const Expr *e, double value) {
    return is_const(e) && is_float(e->dtype) && e->value.f == value;
}
static inline AxisSet reduced_axes(const Expr *reduce) {
    return (AxisSet)reduce->value.i;
}

// The one node equal to `shape`, without simplifying. For constructors.
Expr *expr_intern(Context *cx, Expr shape);

Expr *expr_const(Context *cx, DType dtype, Scalar value);
// These two convert to `dtype`.
Expr *expr_int(Context *cx, DType dtype, int64_t value);
Expr *expr_real(Context *cx, DType dtype, double value);
Expr *expr_bool(Context *cx, bool value);

// Table ops. Operands share one dtype, which is also the result's, but for comparisons. Narrow
// floats are computed in float32 and rounded.
Expr *expr_apply(Context *cx, Op op, Expr *const *args);
Expr *expr_unary(Context *cx, Op op, Expr *a);
Expr *expr_binary(Context *cx, Op op, Expr *a, Expr *b);
Expr *expr_fma(Context *cx, Expr *a, Expr *b, Expr *c);

Expr *expr_cast(Context *cx, DType dtype, Expr *a);
Expr *expr_bitcast(Context *cx, DType dtype, Expr *a);
Expr *expr_select(Context *cx, Expr *condition, Expr *then, Expr *otherwise);
Expr *expr_load(Context *cx, Buffer *buffer, Expr *offset);
Expr *expr_reduce(Context *cx, ReduceKind kind, AxisSet axes, Expr *const *args, int count);
Expr *expr_result(Context *cx, Expr *reduce, int part);
// Part 0 of a reduction with one operand.
Expr *expr_reduced(Context *cx, ReduceKind kind, AxisSet axes, Expr *operand);
Expr *expr_seed(Context *cx, Expr *number);
// `span` is for RANDOM_BITS, else NULL.
Expr *expr_random(Context *cx, RandomKind kind, Expr *seed, Expr *position, Expr *span);

// Names `e`, and as parts of it the values below that have no name yet.
void expr_name(Expr *e, const char *name, bool is_part);
// A node like `e` over other operands, simplified afresh.
Expr *expr_rebuild(Context *cx, Expr *e, Expr *const *args);
