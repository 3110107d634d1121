// Attention for a few queries: a block takes a tile of the queries that share a head of keys, and
// its turn of those keys. It finds its rows, and calls the prelude's templates.
#include "codegen/emitter.h"
#include "ir/dots.h"
#include "ir/routine.h"

enum { BATCH, HEAD, POSITION, FEATURE };

// C for the address of the view's row at `at`. Its dimensions of size 1 broadcast.
static const char *row_address(Emitter *em, const View *view, Expr *const *at) {
    Context *cx = em->cx;
    Expr *offset = view->offset;
    for (int d = BATCH; d < FEATURE; d++)
        offset = is_int(view->size[d], 1)
                     ? offset
                     : index_add(cx, offset, index_mul(cx, at[d], view->stride[d]));
    return format(cx, "&%s", place_text(em, view->buffer, offset));
}

static Expr *declare_axis(Emitter *em, int slot, Expr *extent, const char *name, const char *text) {
    Expr *axis = index_axis(em->cx, slot, extent);
    if (!is_const(axis)) {
        line(em, "const int %s = %s;", name, text);
        bind(em, axis, name);
    }
    return axis;
}

// Before the wait, the bounds may be stale or unwritten. They then only say what to prefetch.
static void declare_range(Emitter *em, const Routine *routine, Expr *const *at, const char *turn,
                          bool is_early) {
    Context *cx = em->cx;
    const View *operands = routine->operands;
    Expr *end = operands[ATTENTION_KEY].size[POSITION];
    if (is_int(routine->attributes[ATTENTION_CAUSAL], 1))
        end = index_min(cx, end, index_offset(cx, at[POSITION], 1));
    const char *bounds[] = {"0", bare_value(em, end)};
    for (int i = 0; i < 2 && operands[ATTENTION_FIRST_KEY].buffer; i++) {
        const char *address = row_address(em, &operands[ATTENTION_FIRST_KEY + i], at);
        bounds[i] = format(cx, is_early ? "min(max(peek(%s), 0), %s)" : "min(%s, %s)",
                           address + !is_early, bare_value(em, end));
    }
    line(em, "const int row_end = %s;", bounds[1]);
    line(em, "const KeyRange range(%s, row_end, %s);", bounds[0], turn);
}

void emit_attention(Emitter *em, const Kernel *kernel) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule = &kernel->schedule;
    const View *operands = kernel->routine->operands, *query = &operands[ATTENTION_QUERY],
               *key = &operands[ATTENTION_KEY];
    const char *type = element_type(query->buffer->dtype);
    int warps = block_threads(schedule) / WARP,
        width = (int)operands[ATTENTION_VALUE].size[FEATURE]->lo;
    int64_t repeats = query->size[HEAD]->lo / key->size[HEAD]->lo;
    Expr *rows = index_scale(cx, query->size[POSITION], repeats),
         *tiles = index_ceil_div(cx, rows, index_const(cx, MMA_SIDE));
    Expr *block = declare_axis(em, 0, schedule_blocks(cx, kernel), "block", "blockIdx.x");
    Expr *quad = declare_axis(em, 1, index_const(cx, MMA_SIDE), "quad", "threadIdx.x % 32 / 4");
    Expr *shares = sharers(em), *share = index_mod(cx, block, shares),
         *group = index_div(cx, block, shares);
    Expr *own = index_add(cx, index_scale(cx, index_mod(cx, group, tiles), MMA_SIDE), quad),
         *row = index_min(cx, own, index_offset(cx, rows, -1)),
         *heads = index_div(cx, group, tiles);
    Expr *cache[] = {index_div(cx, heads, key->size[HEAD]), index_mod(cx, heads, key->size[HEAD]),
                     index_const(cx, 0)};
    Expr *at[] = {cache[BATCH],
                  index_add(cx, index_scale(cx, cache[HEAD], repeats),
                            index_div(cx, row, query->size[POSITION])),
                  index_mod(cx, row, query->size[POSITION])};
    for (const View *view = key; view <= &operands[ATTENTION_VALUE]; view++)
        line(em, "const Cache<%s, %d> %s = {%s, %s};", type, (int)view->size[FEATURE]->lo,
             view == key ? "keys" : "values", row_address(em, view, cache),
             bare_value(em, view->stride[POSITION]));
    const char *splits = value(em, shares);
    const char *turn =
        format(cx, "threadIdx.x / 32 * %s + %s, %d * %s", splits, value(em, share), warps, splits);
    if (is_int(shares, 1))
        turn = format(cx, "threadIdx.x / 32, %d", warps);
    if (schedule->cluster > 1)
        line(em, "cluster_join();");
    if (em->waits_late) {
        open_scope(em, "%s", "");
        declare_range(em, kernel->routine, at, turn, true);
        line(em, "keys.prefetch_first(range);");
        line(em, "values.prefetch_first(range);");
        close_scope(em);
        wait_for_earlier(em);
    }
    declare_range(em, kernel->routine, at, turn, false);
    const char *mixture = format(cx, "Mixture<%d>", width);
    shared_array(em, "by_warp", mixture, attention_state_bytes(width), warps);
    const char *bias = operands[ATTENTION_BIAS].buffer
                           ? row_address(em, &operands[ATTENTION_BIAS], at)
                           : "nullptr";
    const char *scale =
        bare_value(em, expr_cast(cx, DT_F32, kernel->routine->attributes[ATTENTION_SCALE]));
    line(em, "attend<%s>(by_warp[threadIdx.x / 32], %s, keys, values, %s, %s, range, row_end);",
         type, row_address(em, query, at), bias, scale);
    const char *result = row_address(em, &operands[ATTENTION_RESULT], at), *sharing = "";
    if (own != row)
        result = format(cx, "%s ? %s : nullptr", value(em, index_less(cx, own, rows)), result);
    if (kernel->split_states) {
        const char *states = bare_value(em, index_mul(cx, group, schedule->splits));
        line(em, "auto *const by_block = (%s *)%s + %s;", mixture,
             buffer_name(em, kernel->split_states), states);
        sharing = format(cx, ", by_block, %s, %s, &control->tickets[%s]", bare_value(em, share),
                         splits, bare_value(em, group));
        em->launch->uses_control = true;
    } else if (schedule->cluster > 1) {
        shared_array(em, "by_block", mixture, attention_state_bytes(width), schedule->cluster);
        sharing = format(cx, ", by_block, %s, %s", bare_value(em, share), splits);
    }
    line(em, "merge_attention</*WARPS=*/%d%s>(%s, by_warp%s);", warps,
         schedule->cluster > 1 ? ", /*IN_CLUSTER=*/true" : "", result, sharing);
}
