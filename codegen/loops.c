// The body of a kernel: its traversals over the inner side, then what is stored once for a row.
// Every preset is this one shape with other numbers.
#include "codegen/emitter.h"

#include <math.h>

typedef struct {
    Emitter *em;
    HeldList held;
    Map packets; // held value -> its packet, where it is held as one
    Map staged;  // those of them that are in shared memory, and whose place no other has taken
    Map sums;    // partial store -> the thread's sums
    Map tiles;   // store -> the tile that it goes through
    bool loops;  // over several rows
    bool in_last_block;
    bool fetches_all; // its first traversal loads what the others need too
} Body;

static void fetch_invariant_loads(Emitter *em, ExprList loads) {
    EACH (load, loads) {
        if ((*load)->axes & BY_ELEMENT)
            fetch_load(em, *load);
        else
            value(em, *load);
    }
}

static ExprList loads_of_traversal(Body *body, ExprList roots, int traversal) {
    Emitter *em = body->em;
    Context *cx = em->cx;
    ExprList wanted = pending_loads(em, roots, 0), loads = {0};
    Map seen = {0};
    EACH (load, wanted)
        if ((*load)->axes & BY_INNER && map_add(cx, &seen, *load))
            PUSH(cx, loads, *load);
    // Loads of this row that a later traversal needs are issued now, so that the waits overlap.
    for (int later = 1;
         traversal == 0 && em->schedule->resident && !em->schedule->lean && later < em->traversals;
         later++) {
        wanted = pending_loads(em, traversal_roots(cx, em->kernel, BY_INNER, later), 0);
        EACH (load, wanted) {
            Expr *e = *load;
            if (e->axes & BY_INNER && (body->fetches_all || e->axes & BY_OUTER) &&
                !(e->args[0]->has & (HAS_LOAD | HAS_REDUCE)) && is_packet_load(em, e) &&
                map_add(cx, &seen, e))
                PUSH(cx, loads, e);
        }
    }
    return loads;
}

// A grid that runs in one wave waits in full for each load that follows a barrier, such as a norm's
// weights. This says whether it stays one wave with all of its loads in registers from the start.
static bool has_room_for_all(Body *body, const Kernel *kernel) {
    // Registers. WORKING is from the norms of real models. On an H100, 45 norms and sums that need
    // over half of MOST gain 6% on average, and the worst loses 7%.
    enum { WORKING = 20, MOST = 128 };
    Emitter *em = body->em;
    const Schedule *schedule = em->schedule;
    // A block that loops over rows also holds their sums, which would spill beyond four elements.
    bool is_crowded = body->loops && schedule->vector * schedule->unroll > 4;
    if (!schedule->resident || schedule->lean || schedule->staged || is_crowded ||
        em->traversals < 2 || em->tiled.count)
        return false;
    int registers = WORKING;
    EACH (load, kernel_loads(em->cx, em->kernel))
        if ((*load)->axes & (BY_INNER | BY_ELEMENT))
            registers += (dtype_size((*load)->dtype) * schedule->vector + 3) / 4 *
                         ((*load)->axes & BY_INNER ? schedule->unroll : 1);
    EACH (store, em->kernel->stores)
        registers += store->mode == STORE_PARTIAL ? schedule->vector * schedule->unroll : 0;
    double blocks =
        ceil(planned(em->cx, schedule_blocks(em->cx, kernel)) / em->plan->target.multiprocessors);
    return registers <= MOST && registers * blocks * block_threads(schedule) <= REGISTERS;
}

static bool has_draws(const Emitter *em) {
    return ANY(node, kernel_nodes(em->cx, em->kernel, 0), (*node)->op == OP_RANDOM);
}

// Loads are pinned ahead of a round's arithmetic, random draws or barriers, which hide their
// latency. A compute-bound kernel gains nothing by it, and gathered elements would take too many
// registers.
static bool pins_loads(const Body *body, ExprList loads) {
    Emitter *em = body->em;
    // The loads of indices and those of their elements would otherwise take turns.
    if (em->defers_report)
        return true;
    if (em->schedule->compute_bound)
        return false;
    EACH (load, loads)
        if ((*load)->axes & BY_ELEMENT && !is_packet_load(em, *load))
            return false;
    return !em->schedule->resident || (em->traversal == 0 && (body->fetches_all || has_draws(em)));
}

static void fetch_round(Body *body, ExprList loads) {
    Emitter *em = body->em;
    ExprList phases[2] = {{0}}, tiled = {0};
    bool is_indirect = ANY(load, loads, (*load)->args[0]->has & HAS_LOAD);
    EACH (load, loads)
        PUSH(em->cx,
             *(is_tiled(em, (*load)->buffer, (*load)->args[0])
                   ? &tiled
                   : &phases[!is_staged_load(em, *load)]),
             *load);
    // The barrier after a tile would hold up the other loads, so it is filled last if they allow.
    if (is_indirect)
        fetch_tiles(em, tiled);
    for (int phase = 0; phase < 2; phase++) {
        if (!phases[phase].count)
            continue;
        const char **variables = fetch_loads(
            em, phases[phase], phase == 1 && !tiled.count && pins_loads(body, phases[1]));
        for (int i = 0; i < phases[phase].count; i++) {
            Expr *load = phases[phase].items[i];
            if (is_packet_load(em, load))
                map_put(em->cx, &body->packets, load, variables[i]);
            if (phase == 0)
                map_put(em->cx, &body->staged, load, variables[i]);
        }
        if (phase == 0) {
            line(em, "commit_copies();");
            prefetch_later_row(em, phases[phase]);
            line(em, "wait_for_copies<0>();");
        }
    }
    if (em->schedule->paced && em->traversal == 0)
        prefetch_next_turn(em);
    if (!is_indirect)
        fetch_tiles(em, tiled);
}

static bool is_carried(const Held *held, int traversal) {
    return held->first == traversal && held->value->op != OP_LOAD;
}

static bool is_packed(const Emitter *em, const Expr *e) {
    return is_narrow(e->dtype) && e->axes & BY_ELEMENT &&
           em->schedule->vector * em->schedule->unroll > 8;
}

// A result takes the place of a staged packet that no later traversal reads, if there is one.
static const char *stage_for(Body *body, const Expr *result, int traversal) {
    Emitter *em = body->em;
    EACH (load, kernel_loads(em->cx, em->kernel)) {
        const char *place = map_get(&body->staged, *load);
        bool is_free = place && (*load)->dtype == result->dtype;
        EACH (held, body->held)
            is_free &= held->value != *load || held->last <= traversal;
        if (is_free && traversal == 0) {
            map_put(em->cx, &body->staged, *load, NULL);
            return place;
        }
    }
    return declare_stage(em, result);
}

static const char **declare_carried(Body *body, int traversal) {
    Emitter *em = body->em;
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    const char **places = NEW_ARRAY(cx, const char *, body->held.count + 1);
    const char *count = dimension(em, schedule->unroll);
    EACH (held, body->held) {
        Expr *e = held->value;
        if (!is_carried(held, traversal))
            continue;
        const char *name = name_after(em, e, "held"),
                   *place = format(cx, "%s%s", name, part_index(em));
        if (is_packed(em, e) && schedule->staged)
            place = stage_for(body, e, traversal);
        else if (is_packed(em, e))
            line(em, "Packet<%s, %d> %s%s;", element_type(e->dtype), schedule->vector, name, count);
        else
            line(em, "%s %s%s%s;", value_type(e), name, count,
                 e->axes & BY_ELEMENT ? format(cx, "[%d]", schedule->vector) : "");
        if (is_packed(em, e))
            map_put(cx, &body->packets, e, place);
        places[held - body->held.items] =
            format(cx, "%s%s", place, e->axes & BY_ELEMENT ? "[element]" : "");
    }
    return places;
}

static void add_to_partial_sum(Body *body, const Store *store) {
    Emitter *em = body->em;
    const char *sum = format(em->cx, "%s%s%s", (const char *)map_get(&body->sums, store),
                             part_index(em), subscript(em, "element", em->schedule->vector));
    const char *term = bare_value(em, store->value);
    line(em, "%s%s += %s;", em->live ? "if (live) " : "", sum, term);
}

// One loop over elements serves the traversal's reductions, its stores and what it hands on.
static void emit_elements(Body *body, int traversal, ReducerList reducers, const char **carried) {
    Emitter *em = body->em;
    VEC(Output) outputs = {0};
    int work = 0;
    EACH (store, em->kernel->stores)
        if (store_traversal(store, BY_INNER, em->traversals) == traversal)
            PUSH(em->cx, outputs,
                 map_get(&body->tiles, store) ? (Output){.store = store} : begin_store(em, store));
    EACH (reducer, reducers)
        work += !takes_packets(em, reducer);
    EACH (held, body->held)
        work += is_carried(held, traversal);
    bool has_elements = traversal >= 0 || em->schedule->vector_outer;
    EACH (output, outputs)
        work += !output->packet;
    has_elements &= work > 0;
    EACH (held, body->held)
        if (is_carried(held, traversal) && is_packed(em, held->value))
            line(em, "float %s[%d];",
                 carried[held - body->held.items] = name_after(em, held->value, "to_hold"),
                 em->schedule->vector);
    if (has_elements)
        open_elements(em);
    EACH (reducer, reducers)
        if (!takes_packets(em, reducer))
            reduce_element(em, reducer);
    EACH (held, body->held) {
        int at = (int)(held - body->held.items);
        bool packed = is_packed(em, held->value);
        const char *text = is_carried(held, traversal)
                               ? bare_value(em, packed && !map_get(&em->names, held->value)
                                                    ? unrounded(held->value)
                                                    : held->value)
                               : NULL;
        if (text)
            line(em, "%s%s = %s;", carried[at], packed ? "[element]" : "", text);
    }
    EACH (output, outputs) {
        const char *tile = map_get(&body->tiles, output->store);
        const char *text = tile ? bare_value(em, unrounded(output->store->value)) : NULL;
        // Threads that repeat the last row may share its place, and may have found it overwritten.
        bool repeats = em->live && !em->schedule->vector_outer;
        if (tile)
            line(em, "%s%s = %s;", repeats ? "if (live) " : "", own_place(em, tile), text);
        else if (output->store->mode == STORE_PARTIAL)
            add_to_partial_sum(body, output->store);
        else
            continue_store(em, output);
    }
    if (has_elements)
        close_scope(em);
    EACH (output, outputs)
        end_store(em, output);
    EACH (held, body->held)
        if (is_carried(held, traversal) && is_packed(em, held->value))
            line(em, "%s = pack<%s>(%s);", (const char *)map_get(&body->packets, held->value),
                 element_type(held->value->dtype), carried[held - body->held.items]);
}

static void compute_round(Body *body, int traversal, ExprList roots, ReducerList reducers) {
    Emitter *em = body->em;
    const char **carried = declare_carried(body, traversal);
    EACH (store, em->kernel->stores) {
        bool is_plain =
            store->mode == STORE_SET && !(store->mask->has & (HAS_LOAD | HAS_REDUCE | HAS_SEED));
        if (store_traversal(store, BY_INNER, em->traversals) == traversal && is_plain &&
            is_tiled(em, store->buffer, store->offset))
            map_put(em->cx, &body->tiles, store, declare_tile(em, store->value));
    }
    int scopes = open_packets(em);
    bool is_tight = !em->schedule->staged &&
                    (em->schedule->lean || em->schedule->unroll * em->schedule->vector > 16);
    EACH (held, body->held)
        if (is_tight && held->first < traversal && held->last >= traversal &&
            map_get(&body->packets, held->value))
            line(em, "%s.forget();", (const char *)map_get(&body->packets, held->value));
    hoist(em, roots, BY_ELEMENT);
    compute_packed(em, roots);
    EACH (reducer, reducers)
        if (takes_packets(em, reducer))
            reduce_packet(em, reducer);
    emit_elements(body, traversal, reducers, carried);
    close_scopes(em, scopes);
    EACH (store, em->kernel->stores)
        if (store_traversal(store, BY_INNER, em->traversals) == traversal &&
            map_get(&body->tiles, store))
            flush_tile(em, store, map_get(&body->tiles, store));
    EACH (held, body->held)
        if (is_carried(held, traversal) && is_packed(em, held->value))
            bind_packet(em, held->value, map_get(&body->packets, held->value));
        else if (is_carried(held, traversal))
            bind(em, held->value, carried[held - body->held.items]);
}

// Testing each packet against the row's end can double a short round's instructions, so where
// rounds are many, the last has a copy of its own.
static bool peels_last_round(Emitter *em) {
    enum { FEWEST_ROUNDS = 3, MOST_COST = 120 };
    Context *cx = em->cx;
    Expr *steps = steps_of(em, SLOT_INNER), *round = index_const(cx, round_steps(em));
    return em->schedule->unroll > 1 && !(is_const(steps) && is_int(sharers(em), 1)) &&
           !em->tiled.count && !index_exact_div(cx, steps, round) &&
           planned(cx, steps) >= FEWEST_ROUNDS * planned(cx, index_mul(cx, round, sharers(em))) &&
           kernel_cost(cx, em->kernel) <= MOST_COST;
}

static void loop_over_rounds(Body *body, ExprList roots, ExprList loads, ReducerList reducers) {
    Emitter *em = body->em;
    Context *cx = em->cx;
    const char *type = step_type(em, SLOT_INNER), *steps = value(em, steps_of(em, SLOT_INNER)),
               *stride = bare_value(em, index_scale(cx, sharers(em), round_steps(em))),
               *start =
                   scaled_sum(em, is_int(sharers(em), 1) ? "0" : "share", round_steps(em), "0");
    bool peels = peels_last_round(em);
    if (peels) {
        open_scope(em, "%s", "");
        line(em, "%s first = %s;", type, start);
    }
    line(em, "#pragma unroll 1");
    if (peels)
        open_scope(em, "for (; first + %d <= %s; first += %s)", round_steps(em), steps, stride);
    else
        open_scope(em, "for (%s first = %s; first < %s; first += %s)", type, start, steps, stride);
    em->is_whole_round = peels;
    fetch_round(body, loads);
    if (em->schedule->compute_bound && em->schedule->unroll == 1)
        prefetch_round(em, loads, stride, steps);
    compute_round(body, em->traversal, roots, reducers);
    EACH (reducer, reducers)
        end_round(em, reducer, format(cx, "first + %s >= %s", stride, steps));
    close_scope(em);
    em->is_whole_round = false;
    if (!peels)
        return;
    open_scope(em, "if (first < %s)", steps);
    fetch_round(body, loads);
    compute_round(body, em->traversal, roots, reducers);
    close_scopes(em, 2);
}

static void emit_traversal(Body *body, int traversal) {
    Emitter *em = body->em;
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    ExprList roots = traversal_roots(cx, em->kernel, BY_INNER, traversal), offsets = {0};
    em->traversal = traversal;
    if (em->traversals > 1)
        comment(em, "Traversal %d of %d.", traversal + 1, em->traversals);
    fetch_invariant_loads(em, pending_loads(em, roots, BY_INNER));
    ExprList loads = loads_of_traversal(body, roots, traversal);
    EACH (load, loads)
        PUSH(cx, offsets, (*load)->args[0]);
    hoist(em, offsets, BY_INNER);
    if (schedule->resident)
        fetch_round(body, loads);
    hoist(em, roots, BY_INNER);
    ReducerList reducers = declare_reducers(em, traversal);
    if (schedule->resident)
        compute_round(body, traversal, roots, reducers);
    else
        loop_over_rounds(body, roots, loads, reducers);
    if (!body->loops && !schedule->resident && traversal == em->traversals - 1)
        admit_if(em, ADMIT_AFTER_LOOPS);
    if (!reducers.count)
        return;
    if (schedule->preset == PRESET_MMA) {
        open_cells(em, reducers);
        return;
    }
    EACH (reducer, reducers)
        settle_reducer(em, reducer);
    body->in_last_block = combine(em, reducers);
    EACH (reducer, reducers)
        bind_results(em, reducer);
}

static ExprList row_roots(const Body *body) {
    Context *cx = body->em->cx;
    ExprList roots = {0};
    EACH (store, body->em->kernel->stores) {
        if (store->domain & BY_INNER)
            continue;
        PUSH(cx, roots, store->value);
        PUSH(cx, roots, store->offset);
        PUSH(cx, roots, store->mask);
    }
    return roots;
}

static void emit_row_stores(Body *body) {
    Emitter *em = body->em;
    ExprList roots = row_roots(body);
    if (!roots.count)
        return;
    bool shared = !is_int(sharers(em), 1) && !body->in_last_block;
    if (em->schedule->inner_threads > 1 && em->schedule->preset != PRESET_MMA)
        open_scope(em, "if (inner_thread == 0%s)", shared ? " && share == 0" : "");
    else
        open_if(em, shared ? "share == 0" : NULL);
    fetch_invariant_loads(em, pending_loads(em, roots, 0));
    hoist(em, roots, BY_ELEMENT);
    emit_elements(body, -1, (ReducerList){0}, NULL);
    close_scope(em);
}

// Scalars that a later traversal or the row's stores need are loaded first, to hide their latency.
static void fetch_row_values(Body *body) {
    Emitter *em = body->em;
    ExprList roots = em->schedule->preset == PRESET_MMA ? (ExprList){0} : row_roots(body),
             early = {0};
    for (int traversal = 0; traversal < em->traversals; traversal++)
        EACH (root, traversal_roots(em->cx, em->kernel, BY_INNER, traversal))
            PUSH(em->cx, roots, *root);
    if (em->waits_late)
        fetch_and_wait(em, roots);
    EACH (load, pending_loads(em, roots, BY_INNER | BY_ELEMENT))
        if ((*load)->traversal == 0)
            PUSH(em->cx, early, *load);
    fetch_invariant_loads(em, early);
}

// Loads before the loop the scalars, and the weights that each row would hold throughout anyway.
static void fetch_for_all_rows(Body *body) {
    Emitter *em = body->em;
    ExprList weights = {0};
    EACH (load, kernel_loads(em->cx, em->kernel)) {
        if ((*load)->axes & ~(BY_INNER | BY_ELEMENT) || !has_plain_address(*load))
            continue;
        if (!(*load)->axes)
            value(em, *load);
        else if (ANY(held, body->held, held->value == *load))
            PUSH(em->cx, weights, *load);
    }
    if (weights.count)
        fetch_loads(em, weights, false);
}

void emit_kernel(Emitter *em, const Kernel *kernel, const char *block) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule = &kernel->schedule;
    mapping_init(cx, &em->mapping, kernel);
    em->kernel = mapping_apply(cx, &em->mapping, kernel);
    em->shared_bytes = 0;
    find_tiles(em, kernel);
    em->traversals = traversal_count(cx, em->kernel, BY_INNER);
    Body body = {.em = em};
    if (schedule->resident)
        body.held = held_values(cx, em->kernel, BY_INNER, schedule->lean);
    if (schedule->cluster > 1)
        join_cluster(em);
    bool has_mma = schedule->preset == PRESET_MMA;
    if (!has_mma)
        locate_thread(em);
    locate_block(em, block);
    // A branch for each element would cost more than its gather.
    em->defers_report = ANY(node, kernel_nodes(cx, em->kernel, HAS_CHECK),
                            (*node)->op == OP_CHECKED && (*node)->axes & BY_ELEMENT);
    if (em->defers_report)
        line(em, "BadIndex bad_index = {};");
    EACH (store, em->kernel->stores) {
        if (store->mode != STORE_PARTIAL)
            continue;
        const char *name = fresh_name(em, format(cx, "%s_sums", store->buffer->name));
        line(em, "%s %s%s%s = {};", value_type(store->value), name, dimension(em, schedule->unroll),
             dimension(em, schedule->vector));
        map_put(cx, &body.sums, store, name);
    }
    if (has_mma)
        open_tile(em);
    if (schedule->paced)
        fetch_for_all_rows(&body);
    body.loops = !has_mma && open_rows(em);
    body.fetches_all = has_room_for_all(&body, kernel);
    fetch_row_values(&body);
    for (int traversal = 0; traversal < em->traversals; traversal++)
        emit_traversal(&body, traversal);
    emit_row_stores(&body);
    if (body.in_last_block || has_mma)
        close_scope(em);
    if (body.loops)
        close_rows(em);
    em->live = NULL;
    EACH (store, em->kernel->stores)
        if (store->mode == STORE_PARTIAL)
            store_partial_sums(em, store, map_get(&body.sums, store));
    if (em->defers_report)
        line(em, "bad_index.report(control);");
    em->launch->uses_control |= em->defers_report;
    em->defers_report = false;
}
