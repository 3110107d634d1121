// Expressions to C. Indices are written in place; every other op is a statement of its own.
#include "codegen/emitter.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *element_type(DType dtype) {
    static const char *const types[DT_COUNT] = {[DT_BOOL] = "bool",
                                                [DT_U8] = "unsigned char",
                                                [DT_I8] = "signed char",
                                                [DT_I16] = "short",
                                                [DT_I32] = "int",
                                                [DT_I64] = "long long",
                                                [DT_F16] = "f16",
                                                [DT_BF16] = "bf16",
                                                [DT_F32] = "float",
                                                [DT_F64] = "double",
                                                [DT_F8E4M3] = "f8e4m3",
                                                [DT_F8E5M2] = "f8e5m2",
                                                [DT_C64] = "c64",
                                                [DT_INDEX] = "long long",
                                                [DT_U16] = "unsigned short",
                                                [DT_U32] = "unsigned",
                                                [DT_U64] = "unsigned long long",
                                                [DT_F8E8M0] = "f8e8m0"};
    return types[dtype];
}

static bool is_wide(const Expr *e) {
    return e->lo < -INT32_MAX || e->hi > INT32_MAX;
}

const char *value_type(const Expr *e) {
    return e->dtype == DT_INDEX && !is_wide(e) ? "int" : element_type(compute_type(e->dtype));
}

static const char *literal(Context *cx, DType dtype, Scalar scalar) {
    if (dtype == DT_BOOL)
        return scalar.i ? "true" : "false";
    if (dtype == DT_U32 || dtype == DT_U64 || dtype == DT_C64)
        return format(cx, "%" PRIu64 "%s", (uint64_t)scalar.i, dtype == DT_U32 ? "u" : "ull");
    if (!is_float(dtype) && scalar.i == INT64_MIN)
        return format(cx, "(%" PRId64 " - 1)", scalar.i + 1);
    if (!is_float(dtype))
        return format(cx, scalar.i < 0 ? "(%" PRId64 ")" : "%" PRId64, scalar.i);
    bool single = dtype != DT_F64;
    const char *text =
        isfinite(scalar.f)
            ? format(cx, "%s%s", float_text(cx, fabs(scalar.f), single), single ? "f" : "")
            : format(cx, "%s%s()", single ? "" : "(double)",
                     isnan(scalar.f) ? "not_a_number" : "infinity");
    return signbit(scalar.f) ? format(cx, "(-%s)", text) : text;
}

static const char *without_brackets(Context *cx, const char *text) {
    int depth = 0;
    for (const char *at = text; *text == '(' && *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (depth == 0)
            return at[1] ? text : arena_string(cx, text + 1, (size_t)(at - text - 1));
    }
    return text;
}

const char *bare_value(Emitter *em, Expr *e) {
    return without_brackets(em->cx, value(em, e));
}

static double magnitude(const Expr *e) {
    return fmax(fabs((double)e->lo), fabs((double)e->hi));
}

// A factor of a product; the first is widened where the whole needs 64 bits.
static const char *product_text(Emitter *em, Expr *term, bool wide) {
    bool many = term->op == OP_PRODUCT;
    Text text = {0};
    for (int i = 0; i < (many ? term->count : 1); i++) {
        Expr *factor = many ? term->args[i] : term;
        text_printf(em->cx, &text, "%s%s",
                    i                          ? " * "
                    : wide && !is_wide(factor) ? "(long long)"
                                               : "",
                    value(em, factor));
    }
    return text.data;
}

static const char *sum_text(Emitter *em, Expr *e) {
    Context *cx = em->cx;
    double reach = fabs((double)e->value.i);
    for (int i = 0; i < e->count; i++)
        reach += fabs((double)e->coefs[i]) * magnitude(e->args[i]);
    Text text = {0};
    for (int i = 0; i < e->count; i++) {
        int64_t coef = e->coefs[i];
        bool wide =
            fabs((double)coef) * magnitude(e->args[i]) > INT32_MAX || (i == 0 && reach > INT32_MAX);
        text_printf(cx, &text, "%s%s", coef < 0 ? (i ? " - " : "-") : (i ? " + " : ""),
                    product_text(em, e->args[i], wide));
        if (coef != 1 && coef != -1)
            text_printf(cx, &text, " * %" PRIu64, coef < 0 ? -(uint64_t)coef : (uint64_t)coef);
    }
    if (e->value.i)
        text_printf(cx, &text, " %c %" PRIu64, e->value.i < 0 ? '-' : '+',
                    e->value.i < 0 ? -(uint64_t)e->value.i : (uint64_t)e->value.i);
    return format(cx, reach > INT32_MAX && !is_wide(e) ? "(int)(%s)" : "(%s)", text.data);
}

static const char *division_text(Emitter *em, Expr *e) {
    static const char *const functions[2][2][2] = {
        {{"quotient", "wide_quotient"}, {"floor_div<int>", "floor_div<long long>"}},
        {{"modulo", "wide_modulo"}, {"floor_mod<int>", "floor_mod<long long>"}}};
    const char *function = functions[e->op == OP_MODULO][e->args[0]->lo < 0]
                                    [is_wide(e->args[0]) || is_wide(e->args[1])];
    const char *dividend = bare_value(em, e->args[0]);
    return format(em->cx, "%s(%s, %s)", function, dividend, bare_value(em, e->args[1]));
}

static const char *checked_text(Emitter *em, Expr *e) {
    Context *cx = em->cx;
    const char *index = value(em, e->args[0]);
    Expr *bad = expr_binary(cx, OP_OR, index_less(cx, e->args[0], e->args[1]),
                            expr_unary(cx, OP_NOT, index_less(cx, e->args[0], e->args[2])));
    const char *condition =
        bare_value(em, expr_binary(cx, OP_AND, predicate_of_value(cx, e->args[0]), bad));
    line(em,
         em->defers_report ? "bad_index.keep(%s, @n%d@, %s);"
                           : "if (%s) report_index(control, @n%d@, %s);",
         condition, e->detail, index);
    em->launch->uses_control = true;
    return index;
}

static bool is_small(const Expr *e) {
    const Expr *mask = e->op == OP_AND && is_const(e->args[1]) ? e->args[1] : NULL;
    return magnitude(e) <= 1 << 8 || (mask && (uint64_t)mask->value.i <= 1 << 8);
}

static const char *cast_text(Emitter *em, Expr *e) {
    Context *cx = em->cx;
    DType from = e->args[0]->dtype, to = e->dtype;
    const char *a = value(em, e->args[0]), *type = value_type(e);
    if (from == DT_C64 && to == DT_BOOL)
        return format(cx, "(%s & 0x7fffffff7fffffff) != 0", a);
    if (from == DT_C64) {
        a = format(cx, "__uint_as_float((unsigned)%s)", a);
        from = DT_F32;
    }
    if (to == DT_C64)
        return format(cx, "__float_as_uint((float)%s)", a);
    if (to == DT_BOOL)
        return format(cx, "%s != 0", a);
    // A product converts so many weights that the instruction's low rate would be its limit.
    const char *packet = dtype_size(from) == 1 ? packet_of(em, e->args[0]) : NULL;
    if (em->schedule && em->schedule->dots && is_integer(from) && compute_type(to) == DT_F32 &&
        dtype_size(to) > 1 && is_small(e->args[0]))
        return packet ? format(cx, "byte_to_float(%s, element)", packet)
                      : format(cx, "small_to_float(%s)", a);
    if ((from == DT_F8E4M3 || from == DT_F8E5M2) && (to == DT_BF16 || to == DT_F16))
        return a;
    if (is_narrow(to))
        return format(cx, "%s::round(%s%s)", element_type(to),
                      compute_type(from) == DT_F32 ? "" : "(float)", a);
    bool may_overflow = is_float(from) && !is_float(to) && (to != DT_INDEX || is_wide(e));
    return format(cx, may_overflow ? "to_integer<%s>(%s)" : "(%s)%s", type, a);
}

static const char *bitcast_text(Emitter *em, Expr *e) {
    Context *cx = em->cx;
    DType from = e->args[0]->dtype;
    // A float would lose a NaN's sign and payload, and take longer.
    const char *packet = is_narrow(from) && is_integer(e->dtype) ? packet_of(em, e->args[0]) : NULL;
    if (packet)
        return format(cx, "Codec<%s>::get(%s.words, element)", element_type(e->dtype), packet);
    const char *a = bare_value(em, e->args[0]);
    a = format(cx, is_narrow(from) ? "narrow<%s>(%s)" : "(%s)(%s)", element_type(from), a);
    return format(cx, is_narrow(e->dtype) ? "widen(bit_cast<%s>(%s))" : "bit_cast<%s>(%s)",
                  element_type(e->dtype), a);
}

static const char *from_template(Emitter *em, Expr *e, const char *pattern) {
    Text text = {0};
    bool call = strchr(pattern, '(');
    Expr *typed = e->dtype == DT_INDEX && e->count > 1 && is_wide(e->args[e->count - 1])
                      ? e->args[e->count - 1]
                  : e->dtype == DT_INDEX && is_wide(e->args[0]) ? e->args[0]
                                                                : e;
    for (const char *at = pattern; *at; at++) {
        if (*at != '$')
            text_append(em->cx, &text, at, 1);
        else if (*++at == 'f')
            text_add(em->cx, &text, e->dtype == DT_F64 ? "" : "f");
        else if (*at == 'T')
            text_add(em->cx, &text, value_type(typed));
        else
            text_add(em->cx, &text, (call ? bare_value : value)(em, e->args[*at - '0']));
    }
    return text.data;
}

// The elements of a packet draw at constant steps from its first, where those cannot wrap.
static const char *position_text(Emitter *em, Expr *position) {
    Context *cx = em->cx;
    Expr *first = at_element(cx, position, 0), *step = index_sub(cx, position, first);
    if (step->axes != BY_ELEMENT || step->has || step->lo < 0 || first->lo < 0 ||
        position->hi > UINT32_MAX)
        return format(cx, "%s, 0", bare_value(em, position));
    const char *from = bare_value(em, first);
    return format(cx, "%s, %s", from, bare_value(em, step));
}

static const char *draw_text(Emitter *em, Expr *e) {
    static const char *const draws[] = {[RANDOM_UNIFORM] = "random_uniform%s($0, %s)",
                                        [RANDOM_NORMAL] = "random_normal%s($0, %s)",
                                        [RANDOM_BITS] = "random_below%s($0, %s, $2)"};
    Context *cx = em->cx;
    const char *tuning = em->schedule->compute_bound ? "</*COMPUTE_BOUND=*/true>" : "";
    if (e->detail != RANDOM_WORD)
        return from_template(em, e,
                             format(cx, draws[e->detail], tuning, position_text(em, e->args[1])));
    const char *seed = bare_value(em, e->args[0]);
    const char *counter = bare_value(em, index_div(cx, e->args[1], index_const(cx, 4)));
    const char *word = bare_value(em, index_mod(cx, e->args[1], index_const(cx, 4)));
    return format(cx, "random_word(%s, %s, %s)", seed, counter, word);
}

static const char *op_text(Emitter *em, Expr *e) {
    switch (e->op) {
    case OP_QUOTIENT:
    case OP_MODULO: return division_text(em, e);
    case OP_LOAD: return element_text(em, e);
    case OP_CAST: return cast_text(em, e);
    case OP_BITCAST: return bitcast_text(em, e);
    case OP_SELECT: return from_template(em, e, "$0 ? $1 : $2");
    case OP_RANDOM: return draw_text(em, e);
    case OP_SEED:
        em->launch->uses_seed = em->launch->uses_control = true;
        return from_template(em, e, "splitmix64(seed, $0)");
    default: break;
    }
    INVARIANT(em->cx, is_table_op(e->op));
    return from_template(em, e,
                         is_float(e->args[0]->dtype) ? op_info(e->op)->float_text
                                                     : op_info(e->op)->integer_text);
}

// Its value is its operand's, in a C type that holds it.
static bool is_alias(const Expr *e) {
    if (e->op == OP_CAST)
        return is_narrow(e->args[0]->dtype)
                   ? e->dtype == DT_F32
                   : e->dtype == DT_INDEX && e->args[0]->dtype == DT_I64 && is_wide(e);
    return e->op == OP_WITHIN && e->hi > 0 && is_wide(e) == is_wide(e->args[0]);
}

const char *value(Emitter *em, Expr *e) {
    Context *cx = em->cx;
    const char *text = map_get(&em->names, e);
    if (text)
        return text;
    if (is_alias(e))
        return value(em, e->args[0]);
    switch (e->op) {
    case OP_CONST: return literal(cx, e->dtype, e->value);
    case OP_SYMBOL: return symbol_name(em, e->detail);
    case OP_SUM: return sum_text(em, e);
    case OP_PRODUCT: return format(cx, "(%s)", product_text(em, e, is_wide(e)));
    case OP_WITHIN:
        return e->hi == 0 ? "0" : format(cx, "(%s)%s", value_type(e), value(em, e->args[0]));
    case OP_CHECKED: bind(em, e, text = checked_text(em, e)); return text;
    default: break;
    }
    if (e->dtype == DT_BOOL && e->op != OP_LOAD &&
        (e->op == OP_NOT || e->args[0]->dtype == DT_INDEX))
        return format(cx, "(%s)", op_text(em, e));
    text = op_text(em, e);
    const char *name = name_after(em, e, NULL);
    line(em, "const %s %s = %s;", value_type(e), name, text);
    bind(em, e, name);
    return name;
}

void hold_in_arrays(Emitter *em, ExprList values) {
    if (!values.count)
        return;
    const char **names = NEW_ARRAY(em->cx, const char *, values.count);
    hoist(em, values, BY_ELEMENT);
    for (int i = 0; i < values.count; i++) {
        names[i] = name_after(em, values.items[i], "elements");
        line(em, "%s %s[%d];", value_type(values.items[i]), names[i], em->schedule->vector);
    }
    open_elements(em);
    for (int i = 0; i < values.count; i++) {
        const char *text = bare_value(em, values.items[i]);
        line(em, "%s[element] = %s;", names[i], text);
    }
    close_scope(em);
    for (int i = 0; i < values.count; i++)
        bind(em, values.items[i], format(em->cx, "%s[element]", names[i]));
}

static void find_invariants(Emitter *em, Map *seen, Expr *e, AxisSet axes, ExprList *found) {
    if (map_get(&em->names, e) || e->count == 0 || e->op == OP_AXIS || e->op == OP_RESULT ||
        !map_add(em->cx, seen, e))
        return;
    bool in_place = e->op == OP_SUM || e->op == OP_PRODUCT || e->op == OP_WITHIN || is_alias(e);
    bool costs_registers =
        e->axes & BY_ELEMENT && !(e->has & (HAS_LOAD | HAS_SEED)) && !is_float(e->dtype);
    if (!(e->axes & axes) && !in_place && !costs_registers) {
        PUSH(em->cx, *found, e);
        return;
    }
    for (int i = 0; i < e->count; i++)
        find_invariants(em, seen, e->args[i], axes, found);
}

void hoist(Emitter *em, ExprList roots, AxisSet axes) {
    ExprList found = {0}, by_element = {0};
    Map seen = {0};
    EACH (root, roots)
        find_invariants(em, &seen, *root, axes, &found);
    EACH (e, found) {
        if ((*e)->axes & BY_ELEMENT)
            PUSH(em->cx, by_element, *e);
        else
            value(em, *e);
    }
    hold_in_arrays(em, by_element);
}
