// Dot products on tensor cores. A block has a tile of rows and columns, whose depth its warps
// share. They leave their sums in shared memory, and one thread finishes each cell of the tile.
#include "codegen/emitter.h"
#include "ir/dots.h"

static void place_on_side(Emitter *em, int slot, const char *name, const char *group,
                          const char *place, bool stores) {
    Expr *steps = steps_of(em, slot);
    const char *step = scaled_sum(em, group, MMA_SIDE, place);
    bool is_whole = index_alignment(em->cx, steps, MMA_SIDE) == MMA_SIDE;
    if (!is_whole && stores)
        line(em, "if (%s >= %s) continue;", step, value(em, steps));
    if (is_int(steps, 1))
        return;
    if (is_whole || stores)
        line(em, "const %s %s = %s;", step_type(em, slot), name, step);
    else
        line(em, "const %s %s = minimum<%s>(%s, %s);", step_type(em, slot), name,
             step_type(em, slot), step, last_step(em, slot, 1));
    bind_axis(em, slot, name);
}

void open_tile(Emitter *em) {
    int dots = kernel_reductions(em->cx, em->kernel).count;
    shared_array(em, "tiles", "Sum<float>", sizeof(float), 2 * block_threads(em->schedule) * dots);
    open_scope(em, "%s", "");
    line(em, "const int quad = threadIdx.x %% 32 / 4;");
    line(em, "const int inner_thread = threadIdx.x / 32 * 4 + threadIdx.x %% 4;");
    em->inner_thread = "inner_thread";
    place_on_side(em, SLOT_OUTER, "outer", em->group, "quad", false);
    place_on_side(em, SLOT_KEPT, "kept", em->kept_group, "quad", false);
}

// Zero past the depth's end, as a load there is already.
static const char *factor_packet(Emitter *em, Expr *factor) {
    if (factor->op != OP_LOAD || !(factor->axes & BY_ELEMENT))
        factor = expr_select(em->cx, em->mapping.valid, factor, expr_int(em->cx, factor->dtype, 0));
    return as_packet(em, factor);
}

void add_to_tile(Emitter *em, const Reducer *reducer) {
    const char *rows = factor_packet(em, reducer->reduce->args[DOT_ACTIVATION]),
               *columns = factor_packet(em, reducer->reduce->args[DOT_WEIGHT]);
    line(em, "%s.add(%s, %s);", reducer->name, rows, columns);
}

void open_cells(Emitter *em, ReducerList reducers) {
    enum { CELLS = MMA_SIDE * MMA_SIDE };
    int threads = block_threads(em->schedule);
    for (int i = 0; i < reducers.count; i++)
        line(em, "%s.leave(&tiles[%d]);", reducers.items[i].name, 2 * threads * i);
    close_scope(em);
    line(em, "__syncthreads();");
    open_scope(em, "for (int cell = threadIdx.x; cell < %d; cell += %d)", CELLS, threads);
    place_on_side(em, SLOT_OUTER, "outer", em->group, "cell % 8", true);
    place_on_side(em, SLOT_KEPT, "kept", em->kept_group, "cell / 8", true);
    for (int i = 0; i < reducers.count; i++) {
        Expr *reduce = reducers.items[i].reduce;
        const char *name = name_after(em, reduce, NULL);
        line(em, "const float %s = merge_column</*ROWS=*/%d, /*STRIDE=*/%d>(&tiles[%s]).value;",
             name, threads / WARP, CELLS,
             scaled_sum(em, format(em->cx, "%d", 2 * threads * i), 1, "cell"));
        bind(em, expr_result(em->cx, reduce, 0), name);
    }
}
