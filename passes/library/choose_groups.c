// Grouped products are generated, since cuBLASLt takes sizes from the device only in its newest
// releases. Where few rows share a group, each row is a dot product with its own group's matrix,
// which fuses like any other. Otherwise blocks take tiles of a group.
#include "ir/axes.h"
#include "ir/dots.h"
#include "ir/routine.h"
#include "passes/passes.h"

enum { ROW, COLUMN, DEPTH };

// Rows of one group each read its matrix again. On an H100, that loses to tiles from about one row
// for each group.
static bool has_few_rows(Context *cx, const Routine *call) {
    Expr *rows = call->operands[GROUPED_A].size[1], *groups = call->operands[GROUPED_ENDS].size[0];
    int64_t most = MAX(groups->lo / 2, 2);
    return is_int(call->attributes[GROUPED_DIVIDES_DEPTH], 0) &&
           !decide_less(cx, index_const(cx, most), rows);
}

// Stores each row's group: the first that ends after it, or else the count of groups.
static Kernel *find_groups(Context *cx, Plan *plan, const Routine *call, View *groups) {
    View ends = call->operands[GROUPED_ENDS];
    Expr *rows = call->operands[GROUPED_A].size[1], *count = ends.size[0],
         *group = index_axis(cx, COLUMN, count);
    *groups = view_copy(cx, (View){plan_add_buffer(cx, plan, "group", DT_I32, rows, call->node), 1,
                                   &rows, (Expr *[]){index_const(cx, 1)}, index_const(cx, 0)});
    Expr *is_after = expr_binary(cx, OP_LT, expr_cast(cx, DT_I32, index_axis(cx, ROW, rows)),
                                 view_read(cx, ends, &group));
    Expr *first = expr_reduced(
        cx, REDUCE_MIN, group->axes,
        expr_select(cx, is_after, expr_cast(cx, DT_I32, group), expr_cast(cx, DT_I32, count)));
    Kernel *kernel = kernel_defining(cx, *groups, first, call->node);
    kernel_add_axis(cx, kernel, count);
    return kernel;
}

static Kernel *row_products(Context *cx, const Routine *call, View groups) {
    View a = call->operands[GROUPED_A], b = call->operands[GROUPED_B],
         result = call->operands[GROUPED_RESULT];
    Expr *zero = index_const(cx, 0), *row = index_axis(cx, ROW, a.size[1]),
         *column = index_axis(cx, COLUMN, b.size[2]), *k = index_axis(cx, DEPTH, a.size[2]);
    Expr *found = expr_cast(cx, DT_INDEX, view_read(cx, groups, NULL));
    Expr *group = index_min(cx, index_max(cx, found, zero), index_offset(cx, b.size[0], -1));
    Expr *factors[] = {view_read(cx, a, (Expr *[]){zero, row, k}),
                       view_read(cx, b, (Expr *[]){group, k, column})};
    Expr *sum = k->axes ? expr_result(cx, expr_reduce(cx, REDUCE_DOT, k->axes, factors, 2), 0)
                        : expr_binary(cx, OP_MUL, expr_cast(cx, DT_F32, factors[0]),
                                      expr_cast(cx, DT_F32, factors[1]));
    sum = expr_select(cx, index_less(cx, found, b.size[0]), sum, expr_int(cx, DT_F32, 0));
    result = (View){result.buffer, 2, result.size + 1, result.stride + 1, result.offset};
    bool is_whole = index_product(cx, result.size, 2) == result.buffer->elements;
    Kernel *kernel = (is_whole ? kernel_defining : kernel_filling)(
        cx, result, expr_cast(cx, result.buffer->dtype, sum), call->node);
    kernel_add_axis(cx, kernel, a.size[2]);
    kernel->stores.items->origin = origin_new(cx, call->node, kernel->stores.items);
    return kernel;
}

static void schedule_tiles(Context *cx, const Plan *plan, Kernel *kernel) {
    enum { THREADS = 128, MOST_STAGES = 3 };
    GroupTiles tiles = group_tiles(cx, kernel->routine);
    Expr *blocks = index_mul(cx, index_mul(cx, tiles.rows, tiles.columns),
                             kernel->routine->operands[GROUPED_RESULT].size[0]);
    kernel->kind = KERNEL_GROUPED;
    kernel->schedule =
        (Schedule){.inner_threads = THREADS,
                   .outer_threads = 1,
                   .unroll = MIN(MOST_STAGES, plan->target.shared_bytes / GROUP_STAGE_BYTES),
                   .cluster = 1,
                   .splits = index_const(cx, 1),
                   .blocks = blocks};
}

void choose_groups(Context *cx, Plan *plan) {
    KernelList kernels = {0};
    EACH (kernel, plan->kernels) {
        const Routine *call = call_of(*kernel, ROUTINE_GROUPED);
        View groups;
        if (call && has_few_rows(cx, call)) {
            PUSH(cx, kernels, find_groups(cx, plan, call, &groups));
            *kernel = row_products(cx, call, groups);
        } else if (call) {
            schedule_tiles(cx, plan, *kernel);
        }
        PUSH(cx, kernels, *kernel);
    }
    plan->kernels = kernels;
}
