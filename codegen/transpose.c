// Operands that are adjacent along the inner side, where elements run along the outer. The block
// moves them in their own order, and turns them through a padded tile in shared memory.
#include "codegen/emitter.h"

static int width_of(const Schedule *schedule) {
    return schedule->inner_threads * schedule->unroll;
}

static int pitch_of(const Schedule *schedule) {
    return width_of(schedule) + MAX(1, WARP / schedule->outer_threads);
}

static int tile_elements(const Schedule *schedule) {
    return pitch_of(schedule) * schedule->outer_threads * schedule->vector;
}

void find_tiles(Emitter *em, const Kernel *kernel) {
    Context *cx = em->cx;
    AccessList accesses = kernel_accesses(cx, kernel);
    int bytes = 0;
    em->tiled = (Map){0};
    if (width_of(em->schedule) < WARP / 2)
        return;
    EACH (access, accesses) {
        int more = shared_array_bytes(MAX(dtype_size(access->buffer->dtype), 4),
                                      tile_elements(em->schedule));
        if (!is_transposed(cx, kernel, accesses, access) || bytes + more > em->schedule->tile_bytes)
            continue;
        map_add(
            cx, &em->tiled,
            expr_load(cx, access->buffer, substitute(&em->mapping.substitution, access->offset)));
        bytes += more;
    }
}

bool is_tiled(const Emitter *em, Buffer *buffer, Expr *offset) {
    return em->tiled.count && offset->axes & BY_INNER &&
           map_get(&em->tiled, expr_load(em->cx, buffer, offset));
}

const char *declare_tile(Emitter *em, const Expr *e) {
    return shared_array(em, name_after(em, e, "tile"), value_type(e), MAX(dtype_size(e->dtype), 4),
                        tile_elements(em->schedule));
}

const char *own_place(Emitter *em, const char *tile) {
    const Schedule *schedule = em->schedule;
    const char *row = scaled_sum(em, schedule->vector > 1 ? "element" : "0",
                                 schedule->outer_threads, em->outer_thread),
               *column = scaled_sum(em, part_text(em), schedule->inner_threads, em->inner_thread);
    return format(em->cx, "%s[%s]", tile, scaled_sum(em, row, pitch_of(schedule), column));
}

// How many neighbouring inner steps of an access can move as one packet.
static int run_length(Emitter *em, const Buffer *buffer, Expr *offset, Expr *predicate) {
    enum { SLOT_RUN = MAPPED_AXES, SLOT_STEP };
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    int run = compute_type(buffer->dtype) == DT_F32
                  ? MIN(buffer->alignment / dtype_size(buffer->dtype), 8)
                  : 1;
    for (; run > 1; run /= 2) {
        Expr *runs = index_exact_div(cx, steps_of(em, SLOT_INNER), index_const(cx, run));
        if (!runs || width_of(schedule) % run || schedule->unroll * schedule->vector % run)
            continue;
        Expr *start = index_scale(cx, index_axis(cx, SLOT_RUN, runs), run),
             *step = index_add(cx, start, index_axis(cx, SLOT_STEP, index_const(cx, run)));
        Expr *plain = without_predicates(cx, offset);
        Expr *stride = index_stride(cx, substitute_axis(cx, plain, SLOT_INNER, step), SLOT_STEP);
        if (stride && is_int(stride, 1) &&
            !(substitute_axis(cx, predicate, SLOT_INNER, step)->axes & AXIS_BIT(SLOT_STEP)) &&
            index_alignment(cx, substitute_axis(cx, plain, SLOT_INNER, start), run) == run)
            break;
    }
    return run;
}

// Opens a loop in which neighbouring threads stand at neighbouring runs of inner steps.
static void open_points(Emitter *em, int run) {
    const Schedule *schedule = em->schedule;
    int width = width_of(schedule), turns = schedule->unroll * schedule->vector / run;
    // Even one turn is a loop: without it some kernels compile to more instructions.
    line(em, "#pragma unroll");
    open_scope(em, "for (int turn = 0; turn < %d; turn++)", turns);
    line(em, "const int point = %s;",
         scaled_sum(em, "turn", block_threads(schedule) * run,
                    scaled_sum(em, "threadIdx.x", run, "0")));
    line(em, "const int across = quotient(point, %d), along = modulo(point, %d);", width, width);
    if (schedule->vector > 1)
        line(em, "const int element = modulo(across, %d);", schedule->vector);
}

static const char *turned_step(const Emitter *em) {
    return em->schedule->vector > 1 ? format(em->cx, "quotient(across, %d)", em->schedule->vector)
                                    : "across";
}

static const char *turned_place(Emitter *em, const char *tile) {
    const Schedule *schedule = em->schedule;
    const char *row = scaled_sum(em, schedule->vector > 1 ? "element" : "0",
                                 schedule->outer_threads, turned_step(em));
    return format(em->cx, "%s[%s]", tile, scaled_sum(em, row, pitch_of(schedule), "along"));
}

// The same loop, with the axes bound anew. Returns the thread's own bindings, to be put back.
static Map open_turns(Emitter *em, int run, bool clamps) {
    Context *cx = em->cx;
    Map own = em->names;
    const char *outer_steps = value(em, steps_of(em, SLOT_OUTER)),
               *inner_steps = value(em, steps_of(em, SLOT_INNER));
    const char *outer_type = step_type(em, SLOT_OUTER), *inner_type = step_type(em, SLOT_INNER);
    open_points(em, run);
    const char *outer = scaled_sum(em, em->base, 1, turned_step(em)),
               *inner = scaled_sum(em, em->first, 1, "along");
    line(em, "const %s outer = %s;", outer_type,
         clamps ? format(cx, "minimum<%s>(%s, %s)", outer_type, outer, last_step(em, SLOT_OUTER, 1))
                : outer);
    line(em, "const %s inner = %s;", inner_type,
         clamps
             ? format(cx, "minimum<%s>(%s, %s)", inner_type, inner, last_step(em, SLOT_INNER, run))
             : inner);
    em->live = clamps ? em->live : format(cx, "outer < %s && inner < %s", outer_steps, inner_steps);
    em->names = (Map){0};
    static const char *const names[MAPPED_AXES] = {"kept", "outer", "inner", "element"};
    for (int slot = 0; slot < MAPPED_AXES; slot++)
        if (!is_const(em->mapping.axis[slot]))
            bind(em, em->mapping.axis[slot], names[slot]);
    return own;
}

// The arguments of into_tile and out_of_tile.
static const char *run_text(const Emitter *em, int run) {
    int pitch = pitch_of(em->schedule);
    return format(em->cx, "<%d, /*WIDTH=*/%d>", run,
                  MIN(MIN(run, pitch & -pitch), PACKET_BYTES / 4));
}

// A thread asks for all its elements before it waits for any.
static const char *fetch_turns(Emitter *em, Expr *load, int run) {
    Context *cx = em->cx;
    const char *name = name_after(em, load, NULL);
    int turns = em->schedule->unroll * em->schedule->vector / run;
    if (run > 1)
        line(em, "Packet<%s, %d> %s[%d] = {};", element_type(load->dtype), run, name, turns);
    else
        line(em, "%s %s[%d];", value_type(load), name, turns);
    name = format(cx, "%s[turn]", name);
    Map own = open_turns(em, run, true);
    if (run > 1) {
        Expr *predicate = predicate_of_offset(cx, load->args[0]);
        const char *condition =
            is_int(predicate, 1) ? "" : format(cx, "if (%s) ", bare_value(em, predicate));
        const char *place = place_text(em, load->buffer, load->args[0]);
        line(em, "%s%s = load<%d>(&%s);", condition, name, run, place);
    } else {
        const char *element = element_text(em, load);
        line(em, "%s = %s;", name, element);
    }
    close_scope(em);
    em->names = own;
    return name;
}

void fetch_tiles(Emitter *em, ExprList loads) {
    if (!loads.count)
        return;
    const char **fetched = NEW_ARRAY(em->cx, const char *, loads.count);
    int *runs = NEW_ARRAY(em->cx, int, loads.count);
    for (int i = 0; i < loads.count; i++) {
        Expr *load = loads.items[i], *offset = load->args[0];
        runs[i] = run_length(em, load->buffer, offset, predicate_of_offset(em->cx, offset));
        fetched[i] = fetch_turns(em, load, runs[i]);
    }
    if (em->repeats)
        line(em, "__syncthreads();");
    for (int i = 0; i < loads.count; i++) {
        const char *tile = declare_tile(em, loads.items[i]);
        open_points(em, runs[i]);
        if (runs[i] > 1)
            line(em, "into_tile%s(&%s, %s);", run_text(em, runs[i]), turned_place(em, tile),
                 fetched[i]);
        else
            line(em, "%s = %s;", turned_place(em, tile), fetched[i]);
        close_scope(em);
        bind(em, loads.items[i], own_place(em, tile));
    }
    line(em, "__syncthreads();");
}

void flush_tile(Emitter *em, const Store *store, const char *tile) {
    const char *live = em->live;
    int run = run_length(em, store->buffer, store->offset, store->mask);
    line(em, "__syncthreads();");
    Map own = open_turns(em, run, false);
    if (run > 1) {
        const char *condition = store_condition(em, store->mask),
                   *place = place_text(em, store->buffer, store->offset);
        line(em, "if (%s) out_of_tile%s(&%s, &%s);", condition, run_text(em, run), place,
             turned_place(em, tile));
    } else {
        store_element(em, store, turned_place(em, tile));
    }
    close_scope(em);
    em->names = own;
    em->live = live;
    if (em->repeats)
        line(em, "__syncthreads();");
}
