// Operands that are adjacent along the inner side, where lanes run along the outer. The block moves
// them in their own order, and turns them through a padded tile in shared memory.
#include "codegen/emitter.h"

enum { WARP = 32, MOST_TILE_BYTES = 40 << 10 };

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
        int more = tile_elements(em->schedule) * MAX(dtype_size(access->buffer->dtype), 4);
        if (!is_transposed(cx, kernel, accesses, access) || bytes + more > MOST_TILE_BYTES)
            continue;
        map_put(cx, &em->tiled, substitute(&em->mapping.substitution, access->offset),
                access->buffer);
        bytes += more;
    }
}

bool is_tiled(const Emitter *em, const Buffer *buffer, const Expr *offset) {
    return map_get(&em->tiled, offset) == buffer && offset->axes & BY_INNER;
}

const char *declare_tile(Emitter *em, const Expr *e) {
    return shared_array(em, "tile", value_type(e), MAX(dtype_size(e->dtype), 4),
                        tile_elements(em->schedule));
}

const char *own_place(Emitter *em, const char *tile) {
    const Schedule *schedule = em->schedule;
    const char *row = schedule->vector > 1
                          ? format(em->cx, "(lane * %d + outer_thread)", schedule->outer_threads)
                          : "outer_thread";
    return format(em->cx, "%s[%s * %d + %sinner_thread]", tile, row, pitch_of(schedule),
                  schedule->unroll > 1 ? format(em->cx, "part * %d + ", schedule->inner_threads)
                                       : "");
}

// Opens a loop in which neighbouring threads stand at neighbouring inner steps. What was bound for
// the thread's own point does not hold there.
static Map open_turns(Emitter *em, bool clamps) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    Map own = em->names;
    int width = width_of(schedule), vector = schedule->vector;
    const char *outer_steps = value(em, steps_of(em, SLOT_OUTER)),
               *inner_steps = value(em, steps_of(em, SLOT_INNER));
    const char *outer_type = step_type(em, SLOT_OUTER), *inner_type = step_type(em, SLOT_INNER);
    open_unrolled(em, "turn", schedule->unroll * vector);
    line(em,
         "const int point = turn * %d + threadIdx.x, across = quotient(point, %d), along = "
         "modulo(point, %d);",
         schedule->inner_threads * schedule->outer_threads, width, width);
    line(em,
         "const int lane = modulo(across, %d), place = (lane * %d + quotient(across, %d)) * %d + "
         "along;",
         vector, schedule->outer_threads, vector, pitch_of(schedule));
    const char *outer = format(cx, "%s + quotient(across, %d)", em->base, vector),
               *inner = "first + along";
    line(em, "const %s outer = %s;", outer_type,
         clamps ? format(cx, "minimum<%s>(%s, %s - 1)", outer_type, outer, outer_steps) : outer);
    line(em, "const %s inner = %s;", inner_type,
         clamps ? format(cx, "minimum<%s>(%s, %s - 1)", inner_type, inner, inner_steps) : inner);
    em->live = clamps ? em->live : format(cx, "outer < %s && inner < %s", outer_steps, inner_steps);
    em->names = (Map){0};
    static const char *const names[MAPPED_AXES] = {"kept", "outer", "inner", "lane"};
    for (int slot = 0; slot < MAPPED_AXES; slot++)
        if (!is_const(em->mapping.axis[slot]))
            bind(em, em->mapping.axis[slot], names[slot]);
    return own;
}

void fetch_tiles(Emitter *em, ExprList loads) {
    if (!loads.count)
        return;
    const char **tiles = NEW_ARRAY(em->cx, const char *, loads.count);
    for (int i = 0; i < loads.count; i++)
        tiles[i] = declare_tile(em, loads.items[i]);
    if (em->repeats)
        line(em, "__syncthreads();");
    Map own = open_turns(em, true);
    for (int i = 0; i < loads.count; i++) {
        const char *element = element_text(em, loads.items[i]);
        line(em, "%s[place] = %s;", tiles[i], element);
    }
    close_scope(em);
    em->names = own;
    line(em, "__syncthreads();");
    for (int i = 0; i < loads.count; i++)
        bind(em, loads.items[i], own_place(em, tiles[i]));
}

void flush_tile(Emitter *em, const Store *store, const char *tile) {
    const char *live = em->live;
    line(em, "__syncthreads();");
    Map own = open_turns(em, false);
    store_element(em, store, format(em->cx, "%s[place]", tile));
    close_scope(em);
    em->names = own;
    em->live = live;
    if (em->repeats)
        line(em, "__syncthreads();");
}
