// A packet that straddles the edge of its load's predicate, as at the ends of an odd row, is read
// element by element. Packing small elements into words waits for them, and in a branch that holds
// up the loads after it. So a packet that may start inside a word is loaded as the words around it,
// and put right once all loads are under way.
#include "codegen/emitter.h"

Expr *at_ends(Emitter *em, Expr *predicate, Op op) {
    Context *cx = em->cx;
    if (!(predicate->axes & BY_ELEMENT))
        return predicate;
    if (predicate->op == OP_AND)
        return expr_binary(cx, OP_AND, at_ends(em, predicate->args[0], op),
                           at_ends(em, predicate->args[1], op));
    Expr *test = without_predicates(cx, predicate);
    return expr_binary(cx, op, at_element(cx, test, 0),
                       at_element(cx, test, em->schedule->vector - 1));
}

Fetch fetch_of(Emitter *em, Expr *load) {
    Context *cx = em->cx;
    const Buffer *buffer = load->buffer;
    int size = dtype_size(load->dtype), vector = em->schedule->vector;
    Expr *offset = load->args[0], *predicate = predicate_of_offset(cx, offset),
         *whole = at_ends(em, predicate, OP_AND), *touched = at_ends(em, predicate, OP_OR);
    if (whole == touched || load_width(em, load) * size >= 4 || vector * size < 4 ||
        buffer->alignment < 4)
        return (Fetch){at_element(cx, offset, 0), NULL, whole, whole, whole != touched};
    Expr *first = at_element(cx, without_predicates(cx, offset), 0),
         *skew = index_mod(cx, first, index_const(cx, 4 / size)),
         *start = index_sub(cx, first, skew),
         *origin = buffer->origin ? buffer->origin : index_const(cx, 0);
    Expr *is_inside = expr_binary(
        cx, OP_AND, index_less(cx, index_offset(cx, origin, -1), start),
        index_less(cx, start, index_offset(cx, buffer->elements, 1 - vector - 4 / size)));
    // The words of a packet at an edge only bring its elements into the cache.
    return (Fetch){start, skew, expr_binary(cx, OP_AND, touched, is_inside),
                   expr_binary(cx, OP_AND, whole, is_inside), true};
}

void fetch_elements(Emitter *em, Expr *load, const char *variable) {
    open_elements(em);
    const char *condition = bare_value(em, predicate_of_offset(em->cx, load->args[0])),
               *place = place_text(em, load->buffer, load->args[0]);
    line(em, "if (%s) %s.read<1>(element, &%s);", condition, variable, place);
    close_scope(em);
}

bool is_skewed(Emitter *em, Expr *load) {
    return is_packet_load(em, load) && fetch_of(em, load).skew;
}

void mend_packet(Emitter *em, Expr *load, const char *variable) {
    if (!is_skewed(em, load))
        return;
    Fetch fetch = fetch_of(em, load);
    line(em, "%s.slide(%s);", variable, bare_value(em, fetch.skew));
    open_scope(em, "if (!%s)", value(em, fetch.is_right));
    line(em, "%s = {};", variable);
    fetch_elements(em, load, variable);
    close_scope(em);
}
