// Sums and products of 16-bit floats, two elements to an instruction. Each rounds once, to the same
// value that float32 arithmetic and then a conversion give.
#include "codegen/emitter.h"

// A widened operand as the narrow value that it is, or NULL.
static Expr *as_narrow(Context *cx, Expr *e, DType dtype) {
    if (e->op == OP_CAST && e->args[0]->dtype == dtype)
        return e->args[0];
    Expr *rounded = is_const(e) ? expr_real(cx, dtype, e->value.f) : NULL;
    return rounded && rounded->value.f == e->value.f ? rounded : NULL;
}

static const char *packed_function(Emitter *em, const Expr *e) {
    static const char *const functions[OP_COUNT] = {[OP_ADD] = "add_packets",
                                                    [OP_SUB] = "subtract_packets",
                                                    [OP_MUL] = "multiply_packets",
                                                    [OP_MUL_ROUNDED] = "multiply_packets"};
    if (e->op != OP_CAST || (e->dtype != DT_BF16 && e->dtype != DT_F16) ||
        !(e->axes & BY_ELEMENT) || e->args[0]->dtype != DT_F32)
        return NULL;
    const Expr *op = e->args[0];
    return functions[op->op] && as_narrow(em->cx, op->args[0], e->dtype) &&
                   as_narrow(em->cx, op->args[1], e->dtype)
               ? functions[op->op]
               : NULL;
}

const char *packet_of(Emitter *em, const Expr *e) {
    const char *text = map_get(&em->names, e);
    return text ? map_get(&em->packets, text) : NULL;
}

void bind_packet(Emitter *em, Expr *e, const char *packet) {
    const char *text = format(em->cx, "%s[element]", packet);
    bind(em, e, text);
    map_put(em->cx, &em->packets, text, packet);
}

static const char *declare_packet(Emitter *em, Expr *e, const char *text) {
    const char *name = name_after(em, unrounded(e), NULL);
    line(em, "const auto %s = %s;", name, text);
    if (e->axes & BY_ELEMENT)
        bind_packet(em, e, name);
    return name;
}

const char *as_packet(Emitter *em, Expr *e) {
    const char *packet = packet_of(em, e), *type = element_type(e->dtype);
    if (packet)
        return packet;
    if (!(e->axes & BY_ELEMENT))
        return format(em->cx, "repeat<%s, %d>(%s)", type, em->schedule->vector, bare_value(em, e));
    const char *elements = name_after(em, e, "wide");
    line(em, "float %s[%d];", elements, em->schedule->vector);
    open_elements(em);
    const char *text = bare_value(em, map_get(&em->names, e) ? e : unrounded(e));
    line(em, "%s[element] = %s;", elements, text);
    close_scope(em);
    return declare_packet(em, e, format(em->cx, "pack<%s>(%s)", type, elements));
}

// Making a packet of an operand costs what packing saves, unless it has to be rounded anyway.
static bool comes_cheap(Emitter *em, Expr *operand, DType dtype) {
    Expr *e = as_narrow(em->cx, operand, dtype);
    return !(e->axes & BY_ELEMENT) || packet_of(em, e) ||
           (!map_get(&em->names, e) && e->op == OP_CAST && !(e->has & (HAS_SEED | HAS_CHECK)));
}

static void visit(Emitter *em, Map *seen, Expr *e) {
    if (!(e->axes & BY_ELEMENT) || map_get(&em->names, e) || !map_add(em->cx, seen, e))
        return;
    for (int i = 0; i < e->count; i++)
        visit(em, seen, e->args[i]);
    const char *function = packed_function(em, e);
    Expr *const *operands = function ? e->args[0]->args : NULL;
    if (!function || !comes_cheap(em, operands[0], e->dtype) ||
        !comes_cheap(em, operands[1], e->dtype))
        return;
    const char *a = as_packet(em, as_narrow(em->cx, operands[0], e->dtype)),
               *b = as_packet(em, as_narrow(em->cx, operands[1], e->dtype));
    declare_packet(em, e, format(em->cx, "%s(%s, %s)", function, a, b));
}

void compute_packed(Emitter *em, ExprList roots) {
    Map seen = {0};
    if (em->schedule->vector > 1 && em->plan->target.arch >= 80)
        EACH (root, roots)
            visit(em, &seen, *root);
}
