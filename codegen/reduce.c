// What one thread does for each kind of reduction. The states are those of prelude/reduce.cuh.
#include "codegen/emitter.h"

// In `type`, the first %s is the value's type and the second the position's; the same goes for the
// starting values in `empty`. A result's member may take the divisor.
static const struct {
    const char *type, *empty, *results[2];
} kinds[REDUCE_COUNT] = {
    [REDUCE_SUM] = {"Sum<%s>", "{%s}", {"value"}},
    [REDUCE_PROD] = {"Product<%s>", "{%s}", {"value"}},
    [REDUCE_MAX] = {"Max<%s>", "{%s}", {"value"}},
    [REDUCE_MIN] = {"Min<%s>", "{%s}", {"value"}},
    [REDUCE_ARGMAX] = {"Winner<%s, %s, /*GREATEST=*/true>", "{%s, %s}", {"value", "position"}},
    [REDUCE_ARGMIN] = {"Winner<%s, %s, /*GREATEST=*/false>", "{%s, %s}", {"value", "position"}},
    [REDUCE_MOMENTS] = {"Moments<%s>", "{}", {"value", "squares"}},
    [REDUCE_DOT] = {"Sum<%s>", "{0}", {"value"}},
    [REDUCE_SUM_EXP] = {"SumExp", "{0, -infinity()}", {"total(%s)", "top"}},
    [REDUCE_ARGMAX_EXP] = {
        "ArgmaxExp<%.0s%s>", "{-0x1.fffffep127f, 0x1.fffffep127f}", {NULL, "winner(%s)"}}};

static int state_count(const Emitter *em) {
    return em->schedule->vector_outer ? em->schedule->vector : 1;
}

const char *state_index(const Emitter *em) {
    return subscript(em, "element", state_count(em));
}

void open_states(Emitter *em) {
    open_unrolled(em, "element", state_count(em));
}

static Reducer describe(Emitter *em, Expr *reduce) {
    Context *cx = em->cx;
    ReduceKind kind = reduce->detail;
    Expr *position =
        reduce->args[kind == REDUCE_ARGMAX_EXP ? ARGMAX_EXP_POSITION : reduce->count - 1];
    bool greatest = kind == REDUCE_MAX || kind == REDUCE_ARGMAX;
    Expr *start = kind <= REDUCE_PROD
                      ? expr_int(cx, reduce->dtype, kind == REDUCE_PROD)
                      : expr_const(cx, reduce->dtype, scalar_extreme(reduce->dtype, !greatest));
    return (Reducer){
        .reduce = reduce,
        .name = name_after(em, reduce, NULL),
        .type = em->schedule->preset == PRESET_MMA
                    ? "TileSum"
                    : format(cx, kinds[kind].type, value_type(reduce), value_type(position)),
        .empty = format(cx, kinds[kind].empty, bare_value(em, start),
                        value(em, index_const(cx, position->hi))),
        .bytes = reduce_state_bytes(reduce)};
}

static void declare_state(Emitter *em, const char *type, const char *name, const char *start) {
    if (state_count(em) == 1) {
        line(em, "%s %s = %s;", type, name, start);
        return;
    }
    line(em, "%s %s[%d];", type, name, em->schedule->vector);
    line(em, "for (auto &state : %s) state = %s;", name, start);
}

ReducerList declare_reducers(Emitter *em, int traversal) {
    Context *cx = em->cx;
    ReducerList reducers = {0};
    EACH (reduce, kernel_reductions(cx, em->kernel)) {
        if ((*reduce)->traversal != traversal)
            continue;
        Reducer reducer = describe(em, *reduce);
        declare_state(em, reducer.type, reducer.name, reducer.empty);
        if ((*reduce)->detail >= REDUCE_SUM_EXP)
            line(em, "%s.scale = exp2_scale(%s);", reducer.name,
                 bare_value(em, (*reduce)->args[ARGMAX_EXP_DIVISOR]));
        if ((*reduce)->detail == REDUCE_MOMENTS)
            declare_state(em, format(cx, "Deviations<%s>", value_type(*reduce)),
                          reducer.own = name_after(em, *reduce, "deviations"), "{}");
        if ((*reduce)->detail == REDUCE_ARGMAX_EXP && !em->schedule->resident &&
            em->schedule->outer_threads == 1)
            line(em, "int %s = 0;", reducer.rounds = fresh_name(em, "rounds"));
        PUSH(cx, reducers, reducer);
    }
    return reducers;
}

bool takes_packets(const Emitter *em, const Reducer *reducer) {
    return reducer->reduce->detail >= REDUCE_SUM_EXP || em->schedule->preset == PRESET_MMA;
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
        format(em->cx, "%s%s", reducer->own ? reducer->own : reducer->name, state_index(em));
    if (reduce->detail == REDUCE_DOT ||
        (reduce->detail == REDUCE_SUM && x->op == OP_MUL && x->dtype == DT_F32)) {
        Expr *const *factors = reduce->detail == REDUCE_DOT ? reduce->args : x->args;
        const char *a = bare_value(em, factors[0]), *b = bare_value(em, factors[1]),
                   *condition = if_valid(em);
        line(em, "%s%s.value = fma%s(%s, %s, %s.value);", condition, state,
             reduce->dtype == DT_F32 ? "f" : "", a, b, state);
        return;
    }
    const char *operands = bare_value(em, x);
    if (reduce->count > 1)
        operands = format(em->cx, "%s, %s", operands, bare_value(em, reduce->args[1]));
    const char *condition = if_valid(em);
    line(em, "%s%s.add(%s);", condition, state, operands);
}

static void sum_exponentials(Emitter *em, const Reducer *reducer) {
    const char *name = fresh_name(em, "exponents"),
               *valid = is_int(em->mapping.valid, 1) ? NULL : fresh_name(em, "valid");
    line(em, "float %s[%d];", name, em->schedule->vector);
    if (valid)
        line(em, "unsigned %s = 0;", valid);
    const char *element = open_elements(em), *x = bare_value(em, reducer->reduce->args[0]);
    line(em, "%s[%s] = %s;", name, element, x);
    if (valid)
        line(em, "%s |= %s << %s;", valid, value(em, em->mapping.valid), element);
    close_scope(em);
    line(em, "%s.add(%s%s);", reducer->name, name, valid ? format(em->cx, ", %s", valid) : "");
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
    const char *top = fresh_name(em, "top"), *close = fresh_name(em, "close"),
               *any = fresh_name(em, "any_close");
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
    line(em, "bool %s%s, %s = false;", close, dimension(em, em->schedule->vector), any);
    close = format(cx, "%s%s", close, subscript(em, "element", em->schedule->vector));
    open_elements(em);
    const char *bound = bare_value(em, args[ARGMAX_EXP_BOUND]);
    line(em, "%s |= %s = %s.may_lose_to(%s, %s);", any, close, reducer->name,
         bare_value(em, args[ARGMAX_EXP_X]), bound);
    close_scope(em);
    open_if(em, any);
    open_elements(em);
    open_if(em, em->schedule->resident ? NULL : close);
    const char *cost = bare_value(em, args[ARGMAX_EXP_COST]),
               *position = bare_value(em, args[ARGMAX_EXP_POSITION]), *condition = if_valid(em);
    line(em, "%s%s.add(%s, %s, %s);", condition, reducer->name, bare_value(em, args[ARGMAX_EXP_X]),
         cost, position);
    for (int i = 0; i < 4; i++)
        close_scope(em);
}

void reduce_packet(Emitter *em, const Reducer *reducer) {
    static void (*const adders[REDUCE_COUNT])(Emitter *, const Reducer *) = {
        [REDUCE_DOT] = add_to_tile,
        [REDUCE_SUM_EXP] = sum_exponentials,
        [REDUCE_ARGMAX_EXP] = add_to_argmax_exp};
    adders[reducer->reduce->detail](em, reducer);
}

void end_round(Emitter *em, const Reducer *reducer, const char *is_last) {
    if (!reducer->rounds)
        return;
    int warps = em->schedule->inner_threads / 32;
    const char *leads =
        shared_array(em, fresh_name(em, "leads"), reducer->type, reducer->bytes, warps);
    line(em, "// A new lead is ever rarer, so it is shared after rounds 1, 2, 4 and so on.");
    line(em, "if (__popc(++%s) == 1 && !(%s)) share_lead</*WARPS=*/%d>(%s, %s);", reducer->rounds,
         is_last, warps, reducer->name, leads);
}

void settle_reducer(Emitter *em, const Reducer *reducer) {
    if (!reducer->own)
        return;
    open_states(em);
    line(em, "%s%s = %s%s.moments();", reducer->name, state_index(em), reducer->own,
         state_index(em));
    close_scope(em);
}

void bind_results(Emitter *em, const Reducer *reducer) {
    Context *cx = em->cx;
    Expr *reduce = reducer->reduce;
    const char *state =
        format(cx, "%s%s", reducer->name,
               subscript(em, reduce->axes & BY_ELEMENT ? "element" : "0", state_count(em)));
    for (int part = 0; part < 2; part++) {
        const char *member = kinds[reduce->detail].results[part];
        if (member)
            bind(em, expr_result(cx, reduce, part),
                 format(cx, "%s.%s", state,
                        format(cx, member,
                               takes_packets(em, reducer) ? bare_value(em, reduce->args[1]) : "")));
    }
}
