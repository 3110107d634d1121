// Attention for a few queries is generated, since its time is that of reading the keys and values.
// Blocks split the keys, and skip those that the bias hides from all their queries.
#include "ir/axes.h"
#include "ir/dots.h"
#include "ir/routine.h"
#include "ir/scalar.h"
#include "passes/passes.h"

#include <math.h>

enum { BATCH, HEAD, POSITION, FEATURE };

// The blocks that share no query: each takes a tile of those that one head of keys serves.
static Expr *tiles_of(Context *cx, const View *query, const View *key) {
    Expr *rows =
        index_scale(cx, query->size[POSITION], query->size[HEAD]->lo / key->size[HEAD]->lo);
    return index_mul(cx, index_mul(cx, key->size[BATCH], key->size[HEAD]),
                     index_ceil_div(cx, rows, index_const(cx, MMA_SIDE)));
}

// Each tile reads the keys anew, so there must be few tiles to a head, or few keys and one wave.
static bool has_few_queries(Context *cx, const Target *target, const View *query, const View *key) {
    enum { MOST_ROWS = 64, SHORT = 256 };
    int64_t queries = query->size[POSITION]->hi, keys = key->size[POSITION]->hi;
    if (queries <= FEW_QUERIES &&
        query->size[HEAD]->lo / key->size[HEAD]->lo * queries <= MOST_ROWS)
        return keys <= INT32_MAX / 2;
    return keys <= SHORT && queries <= SHORT &&
           planned(cx, tiles_of(cx, query, key)) <= 2.0 * target->multiprocessors;
}

static bool is_generated(Context *cx, const Target *target, const Routine *routine) {
    const View *query = &routine->operands[ATTENTION_QUERY],
               *key = &routine->operands[ATTENTION_KEY],
               *value = &routine->operands[ATTENTION_VALUE];
    return is_int(routine->attributes[ATTENTION_AHEAD], 0) &&
           is_int(routine->attributes[ATTENTION_WINDOW], 0) &&
           !routine->operands[ATTENTION_SEED].buffer &&
           !routine->operands[ATTENTION_LOG_SUM].buffer && is_const(query->size[HEAD]) &&
           is_const(key->size[HEAD]) && key->size[HEAD] == value->size[HEAD] &&
           is_const(key->size[FEATURE]) && is_const(value->size[FEATURE]) &&
           has_few_queries(cx, target, query, key);
}

// A query with a bias above this has no use for the keys that HIDING_BIAS hides.
static const double plain_bias = -1e4;

// Adds the kernel that finds, for each query, the first key that it sees or the end of those.
static View add_bound(Context *cx, Plan *plan, KernelList *kernels, View bias, bool is_end,
                      int node) {
    View bound = view_copy(cx, bias);
    bound.rank = FEATURE;
    bound.offset = index_const(cx, 0);
    dense_strides(cx, bound.rank, bound.size, NULL, bound.stride);
    bound.buffer = plan_add_buffer(cx, plan, is_end ? "end_key" : "first_key", DT_I32,
                                   index_product(cx, bound.size, bound.rank), node);
    Expr *keys = bias.size[FEATURE], *key = index_axis(cx, FEATURE, keys),
         *zero = expr_int(cx, DT_I32, 0);
    Expr *value = expr_cast(cx, DT_F32, view_read(cx, bias, NULL)),
         *all = expr_cast(cx, DT_I32, keys);
    Expr *place =
        expr_select(cx, expr_binary(cx, OP_LE, value, expr_real(cx, DT_F32, HIDING_BIAS)),
                    is_end ? zero : all, expr_cast(cx, DT_I32, index_offset(cx, key, is_end)));
    Expr *sees_any = expr_binary(cx, OP_LT, expr_real(cx, DT_F32, plain_bias),
                                 expr_reduced(cx, REDUCE_MAX, key->axes, value));
    Kernel *kernel = kernel_filling(
        cx, bound,
        expr_select(cx, sees_any,
                    expr_reduced(cx, is_end ? REDUCE_MAX : REDUCE_MIN, key->axes, place),
                    is_end ? all : zero),
        node);
    kernel_add_axis(cx, kernel, keys);
    PUSH(cx, *kernels, kernel);
    return bound;
}

// Calls that share a bias share its bounds. `bounded` maps where a bias is read to its first call.
static void bound_keys(Context *cx, Plan *plan, KernelList *kernels, Map *bounded,
                       Routine *routine) {
    enum { FEWEST_KEYS = 128 };
    View *operands = routine->operands, bias = operands[ATTENTION_BIAS];
    // Under the causal flag, the only keys that a query sees may be those that the bias lowers.
    if (!bias.buffer || planned(cx, bias.size[FEATURE]) < FEWEST_KEYS ||
        !is_int(routine->attributes[ATTENTION_CAUSAL], 0))
        return;
    const Expr *read = view_read(cx, bias, NULL);
    const Routine *earlier = map_get(bounded, read);
    for (int slot = ATTENTION_FIRST_KEY; slot <= ATTENTION_END_KEY; slot++)
        operands[slot] =
            earlier ? earlier->operands[slot]
                    : add_bound(cx, plan, kernels, bias, slot == ATTENTION_END_KEY, routine->node);
    map_put(cx, bounded, read, routine);
}

// The numbers come from sweeps on an H100.
static void schedule_attention(Context *cx, Plan *plan, Kernel *kernel) {
    enum { WARPS = 8, CLUSTER = 8, MOST_SPLITS = 32, WIDE = 128 };
    const View *operands = kernel->routine->operands, *query = &operands[ATTENTION_QUERY],
               *key = &operands[ATTENTION_KEY];
    int64_t features = operands[ATTENTION_VALUE].size[FEATURE]->lo;
    Expr *groups = tiles_of(cx, query, key);
    int64_t widest = MAX(features, key->size[FEATURE]->lo), all = plan->target.multiprocessors;
    // Blocks of a cluster meet sooner than others, but a grid of clusters must be small to fit.
    bool clusters = plan->target.arch >= 90 && is_const(groups) && widest <= WIDE &&
                    groups->lo * CLUSTER <= all / 2 &&
                    key->size[POSITION]->hi <= (int64_t)CLUSTER * 2 * WARPS * KEYS_FOR_WARP;
    bool doubles =
        clusters ? widest <= WIDE / 2 : widest <= WIDE && 2 * planned(cx, groups) > (double)all;
    int64_t turns = ceil_power_of_two(ceil_quotient(key->size[POSITION]->hi, KEYS_FOR_WARP));
    int warps = (int)MIN(doubles ? 2 * WARPS : WARPS, MAX(turns, WARPS / 2));
    Expr *one = index_const(cx, 1);
    Expr *rounds =
        index_ceil_div(cx, key->size[POSITION], index_const(cx, (int64_t)warps * KEYS_FOR_WARP));
    Expr *wanted = index_div(cx, index_const(cx, all * 2 * WARPS / warps), groups);
    Expr *splits = index_max(
        cx, one, index_min(cx, index_min(cx, wanted, index_const(cx, MOST_SPLITS)), rounds));
    int cluster = clusters && rounds->hi > 1 ? CLUSTER : 1;
    splits = clusters ? one : splits;
    kernel->kind = KERNEL_ATTENTION;
    kernel->schedule = (Schedule){.inner_threads = warps * QUAD,
                                  .outer_threads = MMA_SIDE,
                                  .cluster = cluster,
                                  .splits = splits,
                                  .blocks = groups};
    if (!is_int(splits, 1))
        kernel->split_states = plan_add_buffer(
            cx, plan, "states", DT_U8,
            index_scale(cx, index_mul(cx, groups, splits), attention_state_bytes(features)), -1);
}

void choose_attention(Context *cx, Plan *plan) {
    KernelList kernels = {0};
    Map bounded = {0};
    EACH (kernel, plan->kernels) {
        Routine *routine = call_of(*kernel, ROUTINE_ATTENTION);
        if (routine && is_generated(cx, &plan->target, routine)) {
            bound_keys(cx, plan, &kernels, &bounded, routine);
            schedule_attention(cx, plan, *kernel);
        }
        PUSH(cx, kernels, *kernel);
    }
    plan->kernels = kernels;
}
