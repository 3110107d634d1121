// What one thread does for each kind of reduction. The states are those of prelude/reduce.cuh.
#include "codegen/emitter.h"

// Where elements run along the outer side, each has a state of its own.
static const char *element_index(const Emitter *em) {
    return em->schedule->vector_outer ? "[element]" : "";
}

static void describe(Emitter *em, Reducer *reducer) {
    static const char *const plain[] = {[REDUCE_SUM] = "Sum",
                                        [REDUCE_PROD] = "Product",
                                        [REDUCE_MAX] = "Max",
                                        [REDUCE_MIN] = "Min"};
    Context *cx = em->cx;
    Expr *reduce = reducer->reduce;
    ReduceKind kind = reduce->detail;
    const char *type = value_type(reduce);
    bool greatest = kind == REDUCE_MAX || kind == REDUCE_ARGMAX;
    Scalar start = kind <= REDUCE_PROD ? expr_int(cx, reduce->dtype, kind == REDUCE_PROD)->value
                                       : scalar_extreme(reduce->dtype, !greatest);
    reducer->bytes = reduce_state_bytes(reduce);
    if (kind < COUNT_OF(plain)) {
        reducer->type = format(cx, "%s<%s>", plain[kind], type);
        reducer->empty = format(cx, "{%s}", literal(cx, reduce->dtype, start));
    } else if (kind == REDUCE_MOMENTS) {
        reducer->type = format(cx, "Moments<%s>", type);
        reducer->empty = "{}";
    } else if (kind == REDUCE_SUM_EXP) {
        reducer->type = "SumExp";
        reducer->empty = "{0, -infinity()}";
    } else if (kind == REDUCE_ARGMAX_EXP) {
        reducer->type = format(cx, "ArgmaxExp<%s>", value_type(reduce->args[ARGMAX_EXP_POSITION]));
        reducer->empty = "{-0x1.fffffep127f, 0x1.fffffep127f}";
    } else {
        Expr *position = reduce->args[1];
        reducer->type = format(cx, "Winner<%s, %s, %s>", type, value_type(position),
                               greatest ? "true" : "false");
        reducer->empty = format(cx, "{%s, %s}", literal(cx, reduce->dtype, start),
                                literal(cx, DT_INDEX, (Scalar){.i = position->hi}));
    }
}

static void declare_state(Emitter *em, const char *type, const char *name, const char *start) {
    if (!em->schedule->vector_outer) {
        line(em, "%s %s = %s;", type, name, start);
        return;
    }
    line(em, "%s %s[%d];", type, name, em->schedule->vector);
    line(em, "for (auto &state : %s) state = %s;", name, start);
}

ReducerList declare_reducers(Emitter *em, int traversal) {
    Context *cx = em->cx;
    ReducerList reducers = {0};
    ExprList reductions = kernel_reductions(cx, em->kernel);
    EACH (reduce, reductions) {
        if ((*reduce)->traversal != traversal)
            continue;
        Reducer reducer = {.reduce = *reduce,
                           .name = fresh_name(em, reduce_name((*reduce)->detail))};
        describe(em, &reducer);
        declare_state(em, reducer.type, reducer.name, reducer.empty);
        if (takes_packets(&reducer))
            line(em, "%s.scale = exp2_scale(%s);", reducer.name,
                 bare_value(em, (*reduce)->args[ARGMAX_EXP_DIVISOR]));
        if ((*reduce)->detail == REDUCE_MOMENTS)
            declare_state(em, format(cx, "Deviations<%s>", value_type(*reduce)),
                          reducer.own = fresh_name(em, "deviations"), "{}");
        if ((*reduce)->detail == REDUCE_ARGMAX_EXP && !em->schedule->resident &&
            em->schedule->outer_threads == 1)
            line(em, "int %s = 0;", reducer.rounds = fresh_name(em, "rounds"));
        PUSH(cx, reducers, reducer);
    }
    return reducers;
}

bool takes_packets(const Reducer *reducer) {
    return reducer->reduce->detail == REDUCE_SUM_EXP ||
           reducer->reduce->detail == REDUCE_ARGMAX_EXP;
}

static const char *if_valid(Emitter *em) {
    Expr *valid = em->mapping.valid;
    return is_int(valid, 1) || em->schedule->vector_outer
               ? ""
               : format(em->cx, "if (%s) ", bare_value(em, valid));
}

void reduce_element(Emitter *em, const Reducer *reducer) {
    Expr *reduce = reducer->reduce, *x = reduce->args[0];
    const char *state =
        format(em->cx, "%s%s", reducer->own ? reducer->own : reducer->name, element_index(em));
    if (reduce->detail == REDUCE_SUM && x->op == OP_MUL && x->dtype == DT_F32) {
        const char *a = bare_value(em, x->args[0]), *b = bare_value(em, x->args[1]),
                   *condition = if_valid(em);
        line(em, "%s%s.value = fmaf(%s, %s, %s.value);", condition, state, a, b, state);
        return;
    }
    const char *operands = bare_value(em, x);
    if (reduce->count > 1)
        operands = format(em->cx, "%s, %s", operands, bare_value(em, reduce->args[1]));
    const char *condition = if_valid(em);
    line(em, "%s%s.add(%s);", condition, state, operands);
}

static void sum_exponentials(Emitter *em, const Reducer *reducer) {
    const char *name = fresh_name(em, "exponents");
    bool ragged = !is_int(em->mapping.valid, 1);
    line(em, "float %s[%d];", name, em->schedule->vector);
    if (ragged)
        line(em, "unsigned %s_valid = 0;", name);
    open_elements(em);
    const char *x = bare_value(em, reducer->reduce->args[0]);
    line(em, "%s[element] = %s;", name, x);
    if (ragged)
        line(em, "%s_valid |= %s << element;", name, value(em, em->mapping.valid));
    close_scope(em);
    line(em, "%s.add(%s%s);", reducer->name, name,
         ragged ? format(em->cx, ", %s_valid", name) : "");
}

static void hold_unbound(Emitter *em, ExprList values) {
    ExprList unbound = {0};
    EACH (e, values)
        if ((*e)->axes & BY_ELEMENT && !map_get(&em->names, *e))
            PUSH(em->cx, unbound, *e);
    hold_in_arrays(em, unbound);
}

// Each test costs more than the last, and few packets pass it.
static void add_to_argmax_exp(Emitter *em, const Reducer *reducer) {
    Context *cx = em->cx;
    Expr *const *args = reducer->reduce->args;
    const char *top = fresh_name(em, "top"), *close = fresh_name(em, "close");
    hold_unbound(em, (ExprList){(Expr **)args, 1, 0});
    line(em, "float %s = -infinity();", top);
    open_elements(em);
    line(em, "%s = maximum(%s, %s);", top, top, bare_value(em, args[ARGMAX_EXP_X]));
    close_scope(em);
    // With an infinite divisor a -inf spoils the row, so the maximum does not speak for the packet.
    open_scope(em, "if (%s.may_lose_to(%s, %s) || %s.scale == 0)", reducer->name, top,
               bare_value(em, args[ARGMAX_EXP_LEAST]), reducer->name);
    Walk walk = {0};
    ExprList draws = {0};
    walk_add_shallow(cx, &walk, args[ARGMAX_EXP_BOUND]);
    EACH (e, walk.nodes)
        if ((*e)->op == OP_RANDOM)
            PUSH(cx, draws, *e);
    hold_unbound(em, draws);
    line(em, "bool %s[%d], any_%s = false;", close, em->schedule->vector, close);
    open_elements(em);
    const char *bound = bare_value(em, args[ARGMAX_EXP_BOUND]);
    line(em, "any_%s |= %s[element] = %s.may_lose_to(%s, %s);", close, close, reducer->name,
         bare_value(em, args[ARGMAX_EXP_X]), bound);
    close_scope(em);
    open_scope(em, "if (any_%s)", close);

    open_elements(em);
    open_scope(em, em->schedule->resident ? "%s" : "if (%s[element])",
               em->schedule->resident ? "" : close);
    const char *cost = bare_value(em, args[ARGMAX_EXP_COST]),
               *position = bare_value(em, args[ARGMAX_EXP_POSITION]), *condition = if_valid(em);
    line(em, "%s%s.add(%s, %s, %s);", condition, reducer->name, bare_value(em, args[ARGMAX_EXP_X]),
         cost, position);
    for (int i = 0; i < 4; i++)
        close_scope(em);
}

void reduce_packet(Emitter *em, const Reducer *reducer) {
    (reducer->reduce->detail == REDUCE_SUM_EXP ? sum_exponentials : add_to_argmax_exp)(em, reducer);
}

void end_round(Emitter *em, const Reducer *reducer, const char *is_last) {
    if (!reducer->rounds)
        return;
    int warps = em->schedule->inner_threads / 32;
    const char *leads = shared_array(em, "leads", reducer->type, reducer->bytes, warps);
    line(em, "// A new lead is ever rarer, so it is shared after rounds 1, 2, 4 and so on.");
    line(em, "if (__popc(++%s) == 1 && !(%s)) share_lead<%d>(%s, %s);", reducer->rounds, is_last,
         warps, reducer->name, leads);
}

void settle_reducer(Emitter *em, const Reducer *reducer) {
    if (!reducer->own)
        return;
    if (em->schedule->vector_outer)
        open_elements(em);
    line(em, "%s%s = %s%s.moments();", reducer->name, element_index(em), reducer->own,
         element_index(em));
    if (em->schedule->vector_outer)
        close_scope(em);
}

void bind_results(Emitter *em, const Reducer *reducer) {
    static const char *const members[REDUCE_COUNT][2] = {
        [REDUCE_SUM] = {"value"},
        [REDUCE_PROD] = {"value"},
        [REDUCE_MAX] = {"value"},
        [REDUCE_MIN] = {"value"},
        [REDUCE_ARGMAX] = {"value", "position"},
        [REDUCE_ARGMIN] = {"value", "position"},
        [REDUCE_MOMENTS] = {"value", "squares"},
        [REDUCE_SUM_EXP] = {"total(%s)", "top"},
        [REDUCE_ARGMAX_EXP] = {NULL, "winner(%s)"}};
    Context *cx = em->cx;
    Expr *reduce = reducer->reduce;
    const char *state = format(cx, "%s%s", reducer->name,
                               !em->schedule->vector_outer ? ""
                               : reduce->axes & BY_ELEMENT ? "[element]"
                                                           : "[0]");
    for (int part = 0; part < 2; part++) {
        const char *member = members[reduce->detail][part];
        if (member)
            bind(em, expr_result(cx, reduce, part),
                 format(cx, "%s.%s", state,
                        format(cx, member,
                               takes_packets(reducer) ? bare_value(em, reduce->args[1]) : "")));
    }
}
