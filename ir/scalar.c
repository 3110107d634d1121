// Host definitions of the scalar ops: floats are computed in double and rounded once, integers
// wrap.
#include "ir/scalar.h"

#include <math.h>

// clang-format off
static double add_f(double a, double b) { return a + b; }
static double sub_f(double a, double b) { return a - b; }
static double mul_f(double a, double b) { return a * b; }
static double div_f(double a, double b) { return a / b; }
static double max_f(double a, double b) { return a > b || isnan(a) ? a : b; }
static double min_f(double a, double b) { return a < b || isnan(a) ? a : b; }
static double neg_f(double a) { return -a; }
static double reciprocal_f(double a) { return 1 / a; }
static double rsqrt_f(double a) { return 1 / sqrt(a); }
static double eq_f(double a, double b) { return a == b; }
static double ne_f(double a, double b) { return a != b; }
static double lt_f(double a, double b) { return a < b; }
static double le_f(double a, double b) { return a <= b; }

static int64_t add_i(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
static int64_t sub_i(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }
static int64_t mul_i(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
static int64_t neg_i(int64_t a) { return sub_i(0, a); }
static int64_t abs_i(int64_t a) { return a < 0 ? neg_i(a) : a; }
static int64_t div_i(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? neg_i(a) : a / b; }
static int64_t fmod_i(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
static int64_t max_i(int64_t a, int64_t b) { return MAX(a, b); }
static int64_t min_i(int64_t a, int64_t b) { return MIN(a, b); }
static int64_t and_i(int64_t a, int64_t b) { return a & b; }
static int64_t or_i(int64_t a, int64_t b) { return a | b; }
static int64_t xor_i(int64_t a, int64_t b) { return a ^ b; }
static int64_t not_i(int64_t a) { return !a; }
static int64_t shl_i(int64_t a, int64_t b) { return (uint64_t)b > 63 ? 0 : (int64_t)((uint64_t)a << b); }
static int64_t shr_i(int64_t a, int64_t b) { return a >> MIN((uint64_t)b, 63); }
static int64_t eq_i(int64_t a, int64_t b) { return a == b; }
static int64_t ne_i(int64_t a, int64_t b) { return a != b; }
static int64_t lt_i(int64_t a, int64_t b) { return a < b; }
static int64_t le_i(int64_t a, int64_t b) { return a <= b; }
// clang-format on

static int64_t remainder_i(int64_t a, int64_t b) {
    int64_t rest = fmod_i(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t floor_div_i(int64_t a, int64_t b) {
    return div_i(a, b) - (remainder_i(a, b) != fmod_i(a, b));
}

static int64_t pow_i(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    int64_t power = 1;
    for (; exponent; exponent >>= 1, base = mul_i(base, base))
        power = exponent & 1 ? mul_i(power, base) : power;
    return power;
}

static double remainder_f(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Python's: floor(a / b) is wrong where the quotient rounds up to an integer.
static double floor_div_f(double a, double b) {
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    double quotient = nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static const struct {
    OpInfo info;
    double (*f1)(double), (*f2)(double, double), (*f3)(double, double, double);
    int64_t (*i1)(int64_t), (*i2)(int64_t, int64_t);
} ops[OP_COUNT] = {
    [OP_CONST].info = {.name = "const"},
    [OP_SYMBOL].info = {.name = "symbol"},
    [OP_AXIS].info = {.name = "axis"},
    [OP_SUM].info = {.name = "index"},
    [OP_PRODUCT].info = {.name = "product"},
    [OP_QUOTIENT].info = {.name = "quotient", .cost = 1},
    [OP_MODULO].info = {.name = "modulo", .cost = 1},
    [OP_WITHIN].info = {.name = "within"},
    [OP_CHECKED].info = {.name = "checked", .cost = 1},
    [OP_LOAD].info = {.name = "load", .cost = 1},
    [OP_CAST].info = {.name = "cast", .cost = 1},
    [OP_BITCAST].info = {.name = "bitcast"},
    [OP_SELECT].info = {.name = "select", .cost = 1},
    [OP_REDUCE].info = {.name = "reduce", .cost = 1},
    [OP_RESULT].info = {.name = "result"},
    [OP_SEED].info = {.name = "seed"},
    [OP_RANDOM].info = {.name = "random", .cost = 70},
#define YIELDS_SAME false
#define YIELDS_BOOL true
#define NONE
#define F1(function) .f1 = (function),
#define F2(function) .f2 = (function),
#define F3(function) .f3 = (function),
#define I1(function) .i1 = (function),
#define I2(function) .i2 = (function),
#define OP(id, name, operands, result, cost, float_text, integer_text, float_host, integer_host)   \
    [OP_##id] = {.info = {name, operands, cost, YIELDS_##result, float_text, integer_text},        \
                 float_host integer_host},
#include "ir/ops.def"
};

const OpInfo *op_info(Op op) {
    return &ops[op].info;
}

// Where the top bit of a u64 changes what an op gives.
static bool apply_to_unsigned(Op op, uint64_t a, uint64_t b, uint64_t *value) {
    switch (op) {
    case OP_DIV:
    case OP_FLOOR_DIV: *value = b ? a / b : 0; return true;
    case OP_FMOD:
    case OP_REMAINDER: *value = b ? a % b : 0; return true;
    case OP_MAX: *value = MAX(a, b); return true;
    case OP_MIN: *value = MIN(a, b); return true;
    case OP_ABS: *value = a; return true;
    case OP_SHR: *value = b > 63 ? 0 : a >> b; return true;
    case OP_LT: *value = a < b; return true;
    case OP_LE: *value = a <= b; return true;
    default: return false;
    }
}

Scalar scalar_apply(Op op, DType dtype, const Scalar *args) {
    DType result = ops[op].info.yields_bool ? DT_BOOL : dtype;
    uint64_t bits;
    if (dtype == DT_U64 && apply_to_unsigned(op, (uint64_t)args[0].i,
                                             (uint64_t)args[ops[op].info.operands - 1].i, &bits))
        return (Scalar){.i = (int64_t)bits};
    if (!is_float(dtype)) {
        int64_t value = ops[op].i1 ? ops[op].i1(args[0].i) : ops[op].i2(args[0].i, args[1].i);
        return scalar_convert((Scalar){.i = value}, DT_I64, result);
    }
    double value = ops[op].f1   ? ops[op].f1(args[0].f)
                   : ops[op].f2 ? ops[op].f2(args[0].f, args[1].f)
                                : ops[op].f3(args[0].f, args[1].f, args[2].f);
    return result == DT_F32 ? (Scalar){.f = (float)value}
                            : scalar_convert((Scalar){.f = value}, DT_F64, result);
}

uint64_t splitmix64(uint64_t seed, uint64_t number) {
    uint64_t z = seed + (number + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

// The first or the last two words of Philox4x32-10, low word first.
static uint64_t philox(uint64_t seed, uint32_t position, bool last) {
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    uint32_t c0 = position, c1 = 0, c2 = 0, c3 = 0;
    for (int round = 0; round < 10; round++, key0 += 0x9E3779B9U, key1 += 0xBB67AE85U) {
        uint64_t p = (uint64_t)c0 * 0xD2511F53U, q = (uint64_t)c2 * 0xCD9E8D57U;
        c0 = (uint32_t)(q >> 32) ^ c1 ^ key0;
        c1 = (uint32_t)q;
        c2 = (uint32_t)(p >> 32) ^ c3 ^ key1;
        c3 = (uint32_t)p;
    }
    return last ? c2 | (uint64_t)c3 << 32 : c0 | (uint64_t)c1 << 32;
}

float uniform_of_word(uint32_t word) {
    return (float)(word >> 31 ? ~word : word) * 0x1.fffffep-32F;
}

static Scalar draw(RandomKind kind, const Scalar *args) {
    uint64_t seed = (uint64_t)args[0].i, position = (uint64_t)args[1].i;
    if (kind == RANDOM_WORD)
        return (Scalar){.i = (int32_t)(philox(seed, (uint32_t)(position / 4), position & 2) >>
                                       32 * (position & 1))};
    uint64_t words = philox(seed, (uint32_t)position, false);
    if (kind == RANDOM_BITS)
        return (Scalar){.i = (int64_t)(args[2].i ? words % (uint64_t)args[2].i : words)};
    float first = uniform_of_word((uint32_t)words),
          second = uniform_of_word((uint32_t)(words >> 32));
    if (kind == RANDOM_UNIFORM)
        return (Scalar){.f = first};
    return (Scalar){.f = sqrtf(-2 * logf(fmaxf(first, 1e-7F))) * cosf(6.283185307179586F * second)};
}

Scalar scalar_evaluate(const Expr *e, const Scalar *args) {
    Scalar result = e->value;
    switch (e->op) {
    case OP_SUM:
        for (int i = 0; i < e->count; i++)
            result.i = add_i(result.i, mul_i(e->coefs[i], args[i].i));
        return result;
    case OP_PRODUCT:
        result.i = 1;
        for (int i = 0; i < e->count; i++)
            result.i = mul_i(result.i, args[i].i);
        return result;
    case OP_QUOTIENT: return (Scalar){.i = floor_div_i(args[0].i, args[1].i)};
    case OP_MODULO: return (Scalar){.i = remainder_i(args[0].i, args[1].i)};
    case OP_WITHIN: return (Scalar){.i = MAX(0, MIN(args[0].i, args[1].i - 1))};
    case OP_CHECKED: return args[0];
    case OP_CAST: return scalar_convert(args[0], e->args[0]->dtype, e->dtype);
    case OP_BITCAST:
        scalar_store(e->args[0]->dtype, &result, 0, args[0]);
        return scalar_load(e->dtype, &result, 0);
    case OP_SELECT: return args[0].i ? args[1] : args[2];
    case OP_RANDOM: return draw(e->detail, args);
    default: return scalar_apply(e->op, e->args[0]->dtype, args);
    }
}
