// Loads and stores. Neighbouring elements move as one packet wherever they are neighbours in
// memory; a packet that straddles the edge of a predicate falls back to single elements.
#include "codegen/emitter.h"

const char *place_text(Emitter *em, Buffer *buffer, Expr *offset) {
    const char *index = bare_value(em, offset);
    return format(em->cx, "%s[%s]", buffer_name(em, buffer), index);
}

const char *element_text(Emitter *em, Expr *load) {
    Context *cx = em->cx;
    Expr *predicate = predicate_of_offset(cx, load->args[0]);
    const char *text = place_text(em, load->buffer, load->args[0]);
    text = is_narrow(load->dtype) ? format(cx, "widen(%s)", text) : text;
    return is_int(predicate, 1) ? text : format(cx, "%s ? %s : 0", value(em, predicate), text);
}

static void find_loads(Emitter *em, Map *seen, Expr *e, AxisSet axes, ExprList *loads) {
    if (!(e->has & HAS_LOAD) || e->op == OP_RESULT || map_get(&em->names, e) ||
        !map_add(em->cx, seen, e))
        return;
    for (int i = 0; i < e->count; i++)
        find_loads(em, seen, e->args[i], axes, loads);
    if (e->op == OP_LOAD && !(e->axes & axes))
        PUSH(em->cx, *loads, e);
}

ExprList pending_loads(Emitter *em, ExprList roots, AxisSet axes) {
    ExprList loads = {0};
    Map seen = {0};
    EACH (root, roots)
        find_loads(em, &seen, *root, axes, &loads);
    return loads;
}

int load_width(Emitter *em, Expr *load) {
    return access_width(em->cx, load->buffer, load->args[0],
                        predicate_of_offset(em->cx, load->args[0]), em->schedule->vector);
}

bool is_packet_load(Emitter *em, Expr *load) {
    return load->axes & BY_ELEMENT && load_width(em, load) > 0;
}

bool is_staged_load(Emitter *em, Expr *load) {
    int vector = em->schedule->vector;
    return em->schedule->staged && load->axes & BY_INNER && load->axes & BY_ELEMENT &&
           load->traversal == 0 && !(load->args[0]->has & HAS_LOAD) && em->traversal == 0 &&
           vector * dtype_size(load->dtype) == PACKET_BYTES && load_width(em, load) == vector;
}

const char *declare_stage(Emitter *em, const Expr *e) {
    const Schedule *schedule = em->schedule;
    int threads = block_threads(schedule);
    const char *type = format(em->cx, "Packet<%s, %d>", element_type(e->dtype), schedule->vector);
    const char *name =
        shared_array(em, name_after(em, e, "staged"), type,
                     MAX(4, schedule->vector * dtype_size(e->dtype)), schedule->unroll * threads);
    return format(em->cx, "%s[%s]", name, scaled_sum(em, part_text(em), threads, "threadIdx.x"));
}

// Declares and binds a variable for each load, with `copies` of it indexed by `part` if above 1.
static const char **declare_loads(Emitter *em, ExprList loads, int copies) {
    Context *cx = em->cx;
    const char **variables = NEW_ARRAY(cx, const char *, loads.count + 1);
    const char *count = dimension(em, copies);
    int vector = em->schedule->vector;
    for (int i = 0; i < loads.count; i++) {
        Expr *load = loads.items[i];
        if (is_staged_load(em, load)) {
            variables[i] = declare_stage(em, load);
            bind_packet(em, load, variables[i]);
            continue;
        }
        const char *name = name_after(em, load, NULL);
        if (is_packet_load(em, load))
            line(em, "%s<%s, %d> %s%s;", is_skewed(em, load) ? "SkewedPacket" : "Packet",
                 element_type(load->dtype), vector, name, count);
        else
            line(em, "%s %s%s%s;", value_type(load), name, count,
                 load->axes & BY_ELEMENT ? format(cx, "[%d]", vector) : "");
        variables[i] = copies > 1 ? format(cx, "%s[part]", name) : name;
        if (is_packet_load(em, load))
            bind_packet(em, load, variables[i]);
        else
            bind(em, load,
                 load->axes & BY_ELEMENT ? format(cx, "%s[element]", variables[i]) : variables[i]);
    }
    return variables;
}

static const char *packet_call(Emitter *em, const char *function, Buffer *buffer, Expr *offset,
                               int length, int width) {
    Context *cx = em->cx;
    const char *place = place_text(em, buffer, at_element(cx, offset, 0));
    return format(cx, "%s<%d%s>(&%s", function, length,
                  width < length ? format(cx, ", /*WIDTH=*/%d", width) : "", place);
}

static void fetch_packet(Emitter *em, Expr *load, const char *variable) {
    Fetch fetch = fetch_of(em, load);
    Expr *offset = fetch.start;
    // A product reads each weight once, and should leave the caches to its activations.
    bool is_weight = em->schedule->dots && load->axes & BY_OUTER && load->axes & BY_INNER &&
                     load_width(em, load) == em->schedule->vector &&
                     load_width(em, load) * dtype_size(load->dtype) == PACKET_BYTES;
    bool is_predicated = !is_int(fetch.is_loaded, 1);
    if (is_predicated)
        open_scope(em, "if (%s)", bare_value(em, fetch.is_loaded));
    if (fetch.skew)
        line(em, "%s.read_around(&%s);", variable, place_text(em, load->buffer, offset));
    else if (is_staged_load(em, load))
        line(em, "copy_async(&%s, &%s);", variable, place_text(em, load->buffer, offset));
    else
        line(em, "%s = %s);", variable,
             packet_call(em, is_weight ? "load_once" : "load", load->buffer, offset,
                         em->schedule->vector, load_width(em, load)));
    if (!is_predicated)
        return;
    open_else(em);
    line(em, "%s = {};", variable);
    if (fetch.has_edges && !fetch.skew)
        fetch_elements(em, load, variable);
    close_scope(em);
}

typedef struct {
    const Buffer *buffer;
    Run run;
    const char *name;
} FetchedRun;
typedef VEC(FetchedRun) FetchedRuns;

// The taps of a window share their runs.
static const char *fetch_run(Emitter *em, FetchedRuns *fetched, Expr *load, const Run *run) {
    Context *cx = em->cx;
    EACH (it, *fetched)
        if (it->buffer == load->buffer && it->run.start == run->start &&
            it->run.length == run->length && it->run.predicate == run->predicate)
            return it->name;
    const char *type = format(cx, "Packet<%s, %d>", element_type(load->dtype), run->length),
               *name = name_after(em, load, "run");
    const char *text = format(
        cx, "%s)", packet_call(em, "load", load->buffer, run->start, run->length, run->width));
    if (!is_int(run->predicate, 1))
        text = format(cx, "%s ? %s : %s{}", value(em, run->predicate), text, type);
    line(em, "const %s %s = %s;", type, name, text);
    PUSH(cx, *fetched, (FetchedRun){load->buffer, *run, name});
    return name;
}

static void take_from_run(Emitter *em, Expr *load, const Run *run, const char *name,
                          const char *variable) {
    open_elements(em);
    const char *text = format(em->cx, "%s[%s]", name, bare_value(em, run->place));
    if (run->count < em->schedule->vector)
        text = format(em->cx, "element >= %d && element < %d ? %s : %s", run->first,
                      run->first + run->count, text, element_text(em, load));
    line(em, "%s[element] = %s;", variable, text);
    close_scope(em);
}

static void start_loads(Emitter *em, ExprList loads, const char *const *variables) {
    bool in_elements = false;
    FetchedRuns runs = {0};
    for (int i = 0; i < loads.count; i++) {
        Expr *load = loads.items[i];
        bool packet = is_packet_load(em, load), gathers = !packet && load->axes & BY_ELEMENT;
        Run run = gathers ? run_of_load(em->cx, load->buffer, load->args[0], em->schedule->vector)
                          : (Run){0};
        gathers &= !run.length;
        if (in_elements && !gathers)
            close_scope(em);
        if (gathers && !in_elements) {
            hoist(em, (ExprList){load->args, 1, 0}, BY_ELEMENT);
            open_elements(em);
        }
        in_elements = gathers;
        if (packet) {
            fetch_packet(em, load, variables[i]);
            continue;
        }
        if (run.length) {
            take_from_run(em, load, &run, fetch_run(em, &runs, load, &run), variables[i]);
            continue;
        }
        const char *text = element_text(em, load);
        line(em, "%s%s = %s;", variables[i], gathers ? "[element]" : "", text);
    }
    if (in_elements)
        close_scope(em);
}

void fetch_load(Emitter *em, Expr *load) {
    ExprList one = {&load, 1, 0};
    const char **variable = declare_loads(em, one, 1);
    start_loads(em, one, variable);
    mend_packet(em, load, *variable);
}

// None of these loads gives another its address.
static void fetch_together(Emitter *em, ExprList loads, const char *const *variables, bool pins) {
    int scopes = open_packets(em);
    start_loads(em, loads, variables);
    close_scopes(em, scopes);
    if (pins)
        line(em, "issue_loads();");
    if (!ANY(load, loads, is_skewed(em, *load)))
        return;
    scopes = open_packets(em);
    for (int i = 0; i < loads.count; i++)
        mend_packet(em, loads.items[i], variables[i]);
    close_scopes(em, scopes);
}

const char **fetch_loads(Emitter *em, ExprList loads, bool pins) {
    Context *cx = em->cx;
    const char **variables = declare_loads(em, loads, em->schedule->unroll),
               **chosen = NEW_ARRAY(cx, const char *, loads.count + 1);
    Map waiting = {0};
    EACH (load, loads)
        map_put(cx, &waiting, *load, *load);
    for (int done = 0; done < loads.count;) {
        ExprList ready = {0};
        EACH (load, loads) {
            if (!map_get(&waiting, *load) ||
                ANY(node, expr_nodes(cx, (*load)->args[0], HAS_LOAD), map_get(&waiting, *node)))
                continue;
            chosen[ready.count] = variables[load - loads.items];
            PUSH(cx, ready, *load);
        }
        EACH (load, ready)
            map_put(cx, &waiting, *load, NULL);
        done += ready.count;
        fetch_together(em, ready, chosen, pins && (done == loads.count || em->defers_report));
    }
    return variables;
}

Expr *unrounded(Expr *stored) {
    return stored->op == OP_CAST && is_narrow(stored->dtype) && stored->args[0]->dtype == DT_F32
               ? stored->args[0]
               : stored;
}

const char *store_condition(Emitter *em, Expr *mask) {
    if (is_int(mask, 1))
        return em->live;
    return em->live ? format(em->cx, "%s && %s", em->live, value(em, mask)) : bare_value(em, mask);
}

static const char *atomic_text(Emitter *em, const Store *store, const char *place,
                               const char *operand) {
    static const struct {
        const char *native, *update;
    } modes[] = {[STORE_ADD] = {"atomicAdd", "old + x"},
                 [STORE_MUL] = {NULL, "old * x"},
                 [STORE_MAX] = {"atomicMax", "maximum(old, x)"},
                 [STORE_MIN] = {"atomicMin", "minimum(old, x)"}};
    DType dtype = store->buffer->dtype;
    const char *type = value_type(store->value);
    if (modes[store->mode].native &&
        (dtype == DT_I32 ||
         (store->mode == STORE_ADD ? dtype == DT_F32 || dtype == DT_F64 : dtype == DT_I64)))
        return format(em->cx, "%s(&%s, (%s)(%s))", modes[store->mode].native, place, type, operand);
    return format(em->cx, "atomic_update(&%s, [x = (%s)(%s)](%s old) -> %s { return %s; })", place,
                  type, operand, type, type, modes[store->mode].update);
}

void store_element(Emitter *em, const Store *store, const char *operand) {
    Context *cx = em->cx;
    DType dtype = store->buffer->dtype;
    const char *condition = store_condition(em, store->mask),
               *place = place_text(em, store->buffer, store->offset);
    const char *statement =
        store->mode != STORE_SET ? atomic_text(em, store, place, operand)
        : is_narrow(dtype) ? format(cx, "%s = narrow<%s>(%s)", place, element_type(dtype), operand)
                           : format(cx, "%s = %s", place, operand);
    line(em, "%s%s;", condition ? format(cx, "if (%s) ", condition) : "", statement);
}

Output begin_store(Emitter *em, const Store *store) {
    Output output = {.store = store};
    bool adds_floats = store->mode == STORE_ADD && store->buffer->dtype == DT_F32;
    if ((store->mode == STORE_SET || adds_floats) && store->offset->axes & BY_ELEMENT)
        output.width =
            access_width(em->cx, store->buffer, store->offset, store->mask, em->schedule->vector);
    // What is a packet already is stored as it is, to the bit.
    bool is_whole =
        !adds_floats && output.width == em->schedule->vector && !(store->mask->axes & BY_ELEMENT);
    output.packet = is_whole ? packet_of(em, store->value) : NULL;
    if (output.width && !output.packet) {
        output.elements = name_after(em, store->value, "out");
        line(em, "%s %s[%d];", value_type(store->value), output.elements, em->schedule->vector);
    }
    return output;
}

void continue_store(Emitter *em, const Output *output) {
    const Store *store = output->store;
    if (output->packet)
        return;
    const char *operand = bare_value(
        em, store->mode == STORE_SET && !map_get(&em->names, store->value) ? unrounded(store->value)
                                                                           : store->value);
    if (output->width)
        line(em, "%s[element] = %s;", output->elements, operand);
    else
        store_element(em, store, operand);
}

void end_store(Emitter *em, const Output *output) {
    const Store *store = output->store;
    if (!output->width)
        return;
    const char *call =
        packet_call(em, store->mode == STORE_SET ? "store" : "atomic_add", store->buffer,
                    store->offset, em->schedule->vector, output->width);
    const char *condition = store_condition(em, at_ends(em, store->mask, OP_AND));
    if (!(store->mask->axes & BY_ELEMENT)) {
        line(em, "%s%s, %s);", condition ? format(em->cx, "if (%s) ", condition) : "", call,
             output->packet ? output->packet : output->elements);
        return;
    }
    open_scope(em, "if (%s)", condition ? condition : "true");
    line(em, "%s, %s);", call, output->elements);
    open_else(em);
    open_elements(em);
    store_element(em, store, format(em->cx, "%s[element]", output->elements));
    close_scope(em);
    close_scope(em);
}
