// Finds the roles of a generated product's axes.
#include "ir/dots.h"

#include "ir/axes.h"
#include "ir/routine.h"

// Each group may end in a partial tile, and so may the rows after the last group.
GroupTiles group_tiles(Context *cx, const Routine *call) {
    Expr *const *size = call->operands[GROUPED_RESULT].size, *side = index_const(cx, GROUP_TILE);
    GroupTiles tiles = {is_int(call->attributes[GROUPED_DIVIDES_DEPTH], 1),
                        index_ceil_div(cx, size[1], side), index_ceil_div(cx, size[2], side)};
    if (!tiles.divides_depth)
        tiles.rows =
            index_min(cx, size[1], index_add(cx, tiles.rows, call->operands[GROUPED_ENDS].size[0]));
    return tiles;
}

bool has_dots(const Kernel *kernel) {
    return kernel_has(kernel, HAS_DOT);
}

static void add_weight(Context *cx, const Kernel *kernel, Dots *dots, Expr *weight) {
    double most = 0, points = planned(cx, kernel_extent(cx, kernel, weight->axes));
    EACH (node, expr_nodes(cx, weight, HAS_LOAD)) {
        const Expr *load = *node;
        double bytes = load->op == OP_LOAD ? dtype_size(load->dtype) *
                                                 planned(cx, kernel_extent(cx, kernel, load->axes))
                                           : 0;
        if (bytes <= most)
            continue;
        most = bytes;
        dots->weight_bytes = bytes / points;
        dots->is_depth_adjacent = true;
        EACH_AXIS (slot, load->axes & ~dots->depth)
            dots->is_depth_adjacent &= planned_stride(cx, load->args[0], slot) != 1;
    }
}

Dots kernel_dots(Context *cx, const Kernel *kernel) {
    Dots dots = {.weight_bytes = 1, .is_depth_adjacent = true};
    AxisSet activations = 0, weights = 0;
    EACH (it, kernel_reductions(cx, kernel)) {
        const Expr *dot = *it;
        if (dot->detail != REDUCE_DOT)
            continue;
        dots.dtype = dots.count && dots.dtype != dot->args[0]->dtype ? DT_F32 : dot->args[0]->dtype;
        dots.depth = reduced_axes(dot);
        activations |= dot->args[DOT_ACTIVATION]->axes & ~dots.depth;
        weights |= dot->args[DOT_WEIGHT]->axes & ~dots.depth;
        if (!dots.count++)
            add_weight(cx, kernel, &dots, dot->args[DOT_WEIGHT]);
    }
    dots.rows = activations & ~weights;
    dots.batch = activations & weights;
    dots.columns = dots.count ? kernel_axes(kernel) & ~dots.depth & ~activations : 0;
    return dots;
}
