// Operands that are adjacent along one side, where packets run along the other. The block moves
// them in their own order, and turns them through a padded tile in shared memory. The tile has a
// line for each packet, in which each element has the points of the operand's side.
#include "codegen/emitter.h"
#include "ir/scalar.h"

static int operand_side(const Emitter *em) {
    return em->schedule->vector_outer ? SLOT_INNER : SLOT_OUTER;
}

static int packet_side(const Emitter *em) {
    return SLOT_INNER + SLOT_OUTER - operand_side(em);
}

// The steps that the block takes at once.
static int span_of(const Emitter *em, int side) {
    return side == SLOT_INNER ? round_steps(em) : em->schedule->outer_threads;
}

static bool covers_operand_side(const Emitter *em) {
    Expr *steps = steps_of(em, operand_side(em));
    return is_const(steps) && steps->hi <= span_of(em, operand_side(em)) && is_int(sharers(em), 1);
}

static int width_of(const Emitter *em) {
    return covers_operand_side(em) ? (int)steps_of(em, operand_side(em))->hi
                                   : span_of(em, operand_side(em));
}

// An odd multiple of the points that a warp has in each line, so that its lanes share no bank.
static int pitch_of(const Emitter *em) {
    const Schedule *schedule = em->schedule;
    int lines = schedule->vector_outer ? schedule->outer_threads : schedule->inner_threads;
    int64_t points = ceil_power_of_two(MAX(1, WARP / lines));
    return (int)(points * (ceil_quotient((int64_t)width_of(em) * schedule->vector, points) | 1));
}

static int tile_elements(const Emitter *em) {
    return pitch_of(em) * span_of(em, packet_side(em));
}

static int tile_points(const Emitter *em) {
    return width_of(em) * em->schedule->vector * span_of(em, packet_side(em));
}

static int turns_of(const Emitter *em, int run) {
    return (int)ceil_quotient(tile_points(em), (int64_t)block_threads(em->schedule) * run);
}

void find_tiles(Emitter *em, const Kernel *kernel) {
    Context *cx = em->cx;
    AccessList accesses = kernel_accesses(cx, kernel);
    int bytes = 0;
    em->tiled = (Map){0};
    if (span_of(em, operand_side(em)) < (em->schedule->vector_outer ? SHORTEST_TILE : 2))
        return;
    EACH (access, accesses) {
        int more = shared_array_bytes(MAX(dtype_size(access->buffer->dtype), 4), tile_elements(em));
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
                        tile_elements(em));
}

static const char *place_in(Emitter *em, const char *tile, const char *packet, const char *along) {
    const char *in_line =
        scaled_sum(em, em->schedule->vector > 1 ? "element" : "0", width_of(em), along);
    return format(em->cx, "%s[%s]", tile, scaled_sum(em, packet, pitch_of(em), in_line));
}

const char *own_place(Emitter *em, const char *tile) {
    // A line that is cut to the number of rows has no place for the threads that repeat the last.
    bool is_cut = !em->schedule->vector_outer && covers_operand_side(em);
    const char *steps[] = {[SLOT_OUTER] = is_cut ? "outer" : em->outer_thread,
                           [SLOT_INNER] = scaled_sum(em, part_text(em), em->schedule->inner_threads,
                                                     em->inner_thread)};
    return place_in(em, tile, steps[packet_side(em)], steps[operand_side(em)]);
}

// Whether a whole line is adjacent in memory, as the 7 x 7 pixels of neighbouring channels are.
static bool is_flat(Emitter *em, Expr *offset, Expr *predicate, int run) {
    Context *cx = em->cx;
    int side = operand_side(em);
    Expr *along = index_stride(cx, offset, side), *across = index_stride(cx, offset, SLOT_ELEMENT);
    Expr *start = substitute_axis(cx, at_element(cx, offset, 0), side, index_const(cx, 0));
    return covers_operand_side(em) && along && is_int(along, 1) && across == steps_of(em, side) &&
           !(predicate->axes & (AXIS_BIT(side) | BY_ELEMENT)) &&
           width_of(em) * em->schedule->vector % run == 0 && index_alignment(cx, start, run) == run;
}

// How many neighbouring points of an access can move as one packet.
static int run_length(Emitter *em, const Buffer *buffer, Expr *offset, Expr *predicate) {
    enum { SLOT_RUN = MAPPED_AXES, SLOT_STEP };
    Context *cx = em->cx;
    Expr *plain = without_predicates(cx, offset);
    int side = operand_side(em), run = compute_type(buffer->dtype) == DT_F32
                                           ? MIN(buffer->alignment / dtype_size(buffer->dtype), 8)
                                           : 1;
    for (; run > 1 && !is_flat(em, plain, predicate, run); run /= 2) {
        Expr *runs = index_exact_div(cx, steps_of(em, side), index_const(cx, run));
        if (!runs || width_of(em) % run || em->schedule->unroll * em->schedule->vector % run)
            continue;
        Expr *start = index_scale(cx, index_axis(cx, SLOT_RUN, runs), run),
             *step = index_add(cx, start, index_axis(cx, SLOT_STEP, index_const(cx, run)));
        Expr *stride = index_stride(cx, substitute_axis(cx, plain, side, step), SLOT_STEP);
        if (stride && is_int(stride, 1) &&
            !(substitute_axis(cx, predicate, side, step)->axes & AXIS_BIT(SLOT_STEP)) &&
            index_alignment(cx, substitute_axis(cx, plain, side, start), run) == run)
            break;
    }
    return run;
}

// Opens a loop in which neighbouring threads stand at neighbouring runs.
static void open_points(Emitter *em, int run) {
    const Schedule *schedule = em->schedule;
    int width = width_of(em), turn = block_threads(schedule) * run;
    // Even one turn is a loop: without it some kernels compile to more instructions.
    line(em, "#pragma unroll");
    open_scope(em, "for (int turn = 0; turn < %d; turn++)", turns_of(em, run));
    line(em, "const int point = %s;",
         scaled_sum(em, "turn", turn, scaled_sum(em, "threadIdx.x", run, "0")));
    if (tile_points(em) % turn)
        line(em, "if (point >= %d) continue;", tile_points(em));
    line(em, "const int across = quotient(point, %d), along = modulo(point, %d);", width, width);
    if (schedule->vector > 1)
        line(em, "const int element = modulo(across, %d);", schedule->vector);
}

static const char *turned_step(const Emitter *em) {
    return em->schedule->vector > 1 ? format(em->cx, "quotient(across, %d)", em->schedule->vector)
                                    : "across";
}

static const char *turned_place(Emitter *em, const char *tile) {
    return place_in(em, tile, turned_step(em), "along");
}

// The same loop, with the axes bound anew. Returns the thread's own bindings, to be put back.
static Map open_turns(Emitter *em, int run, bool clamps) {
    static const char *const names[MAPPED_AXES] = {"kept", "outer", "inner", "element"};
    Context *cx = em->cx;
    Map own = em->names;
    const char *outer_steps = value(em, steps_of(em, SLOT_OUTER)),
               *inner_steps = value(em, steps_of(em, SLOT_INNER));
    open_points(em, run);
    for (int side = SLOT_OUTER; side <= SLOT_INNER; side++) {
        bool is_along = side == operand_side(em);
        const char *type = step_type(em, side),
                   *step = scaled_sum(em, side == SLOT_OUTER ? em->base : em->first, 1,
                                      is_along ? "along" : turned_step(em));
        if (clamps && !(is_along && covers_operand_side(em)))
            step = format(cx, "minimum<%s>(%s, %s)", type, step,
                          last_step(em, side, is_along ? run : 1));
        line(em, "const %s %s = %s;", type, names[side], step);
    }
    em->live = clamps ? em->live : format(cx, "outer < %s && inner < %s", outer_steps, inner_steps);
    em->names = (Map){0};
    for (int slot = 0; slot < MAPPED_AXES; slot++)
        if (!is_const(em->mapping.axis[slot]))
            bind(em, em->mapping.axis[slot], names[slot]);
    return own;
}

// The arguments of into_tile and out_of_tile.
static const char *run_text(const Emitter *em, int run) {
    int pitch = pitch_of(em);
    return format(em->cx, "<%d, /*WIDTH=*/%d>", run,
                  MIN(MIN(run, pitch & -pitch), PACKET_BYTES / 4));
}

// A thread asks for all its elements before it waits for any.
static const char *fetch_turns(Emitter *em, Expr *load, int run) {
    Context *cx = em->cx;
    const char *name = name_after(em, load, NULL);
    int turns = turns_of(em, run);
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
