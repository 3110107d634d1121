// How the threads that share a row combine their states: by shuffles in a warp, then through shared
// memory in a block, then across a cluster or, by way of global memory, across any blocks.
// A cell is one of the independent results that a block works on.
#include "codegen/emitter.h"
#include "ir/scalar.h"

enum { FEW_ROWS = 8 };

typedef struct {
    Emitter *em;
    ReducerList reducers;
    int threads, cells;
    const char *cell; // C for this thread's, inside open_states
} Combiner;

// Threads for each column of a table: enough to use the block, but no more than it has rows.
static int team_for(int threads, int cells, int64_t rows) {
    int team = 1;
    while (team < WARP && 2 * team * cells <= threads && team < rows)
        team *= 2;
    return team;
}

static void merge_table(Emitter *em, int threads, int cells, const char *result, const char *table,
                        Expr *rows, Expr *row_stride, Expr *cell_stride, const Reducer *reducer) {
    enum { BATCH_BYTES = 80 };
    int team = team_for(threads, cells, rows->hi);
    int64_t each = ceil_quotient((int64_t)planned(em->cx, rows), team),
            batches = ceil_quotient(each, BATCH_BYTES / reducer->bytes);
    const char *count = bare_value(em, rows), *across = bare_value(em, row_stride),
               *along = bare_value(em, cell_stride);
    bool is_group = threads < block_threads(em->schedule);
    line(em, "merge_table</*THREADS=*/%d, /*CELLS=*/%d, /*TEAM=*/%d, /*BATCH=*/%d>(", threads,
         cells, team, (int)ceil_quotient(each, batches));
    line(em, "    %s, %s, /*rows=*/%s, /*row_stride=*/%s, /*cell_stride=*/%s, %s%s);", result,
         table, count, across, along, reducer->empty,
         is_group ? format(em->cx, ", threadIdx.x %% %d", threads) : "");
}

static const char *stride_argument(Context *cx, int stride) {
    return stride > 1 ? format(cx, ", /*STRIDE=*/%d", stride) : "";
}

// The warps divide the reducers' tables among them, so that the waits for the tables overlap.
static int group_threads(const Combiner *c) {
    int groups = 1;
    while (2 * groups <= c->reducers.count && c->threads % (2 * groups * WARP) == 0)
        groups *= 2;
    return c->threads / groups;
}

// Rows are padded so that a team's threads read different banks.
static int row_stride(const Combiner *c, int rows) {
    int team = team_for(group_threads(c), c->cells, rows);
    return c->cells + (team > 1 && c->cells % WARP == 0 ? WARP / team : 0);
}

// What merges a whole warp's states by way of `redux`, or NULL.
static const char *warp_merger(const Expr *reduce) {
    bool is_word = reduce->dtype == DT_F32 || reduce->dtype == DT_BOOL;
    return reduce->detail == REDUCE_SUM_EXP          ? "merge_warp_of_exponentials"
           : reduce->detail == REDUCE_MAX && is_word ? "merge_warp"
                                                     : NULL;
}

static bool is_last_traversal(const Emitter *em) {
    return em->traversal + 1 >= em->traversals;
}

// `is_final` where the lanes go on with the result themselves.
static void merge_lanes(Emitter *em, const Reducer *reducer, int lanes, int stride, bool is_final) {
    const char *arguments = format(em->cx, "<%d%s>(%s%s)", lanes, stride_argument(em->cx, stride),
                                   reducer->name, state_index(em));
    line(em, "merge_lanes%s;", arguments);
    int kind = reducer->reduce->detail;
    if (is_final && !is_last_traversal(em) && (kind == REDUCE_MOMENTS || kind == REDUCE_SUM_EXP))
        line(em, "follow_first_lane%s;", arguments);
}

// Returns how many neighbouring inner threads then hold the same state.
static int merge_in_warp(const Combiner *c) {
    const Schedule *schedule = c->em->schedule;
    int first = schedule->vector_outer ? schedule->outer_threads : 1;
    int last = MIN(WARP, first * schedule->inner_threads), lanes = last / first;
    if (WARP % first || first >= last)
        return 1;
    open_states(c->em);
    EACH (reducer, c->reducers) {
        const char *merger = warp_merger(reducer->reduce);
        if (merger && lanes == WARP && c->em->plan->target.arch >= 80)
            line(c->em, "%s(%s%s);", merger, reducer->name, state_index(c->em));
        else
            merge_lanes(c->em, reducer, lanes, first,
                        lanes == schedule->inner_threads && schedule->cluster == 1);
    }
    close_scope(c->em);
    c->em->launch->synchronizes = true;
    return lanes;
}

static const char **declare_tables(const Combiner *c, const char *role, int rows) {
    const char **tables = NEW_ARRAY(c->em->cx, const char *, c->reducers.count);
    for (int i = 0; i < c->reducers.count; i++)
        tables[i] = shared_array(c->em, name_after(c->em, c->reducers.items[i].reduce, role),
                                 c->reducers.items[i].type, c->reducers.items[i].bytes,
                                 rows * row_stride(c, rows));
    return tables;
}

static void merge_tables(const Combiner *c, const char **results, const char **tables, Expr *rows,
                         Expr *row_stride, Expr *cell_stride) {
    int threads = group_threads(c), groups = c->threads / threads;
    value(c->em, rows);
    for (int i = 0; i < c->reducers.count; i++) {
        open_if(c->em, groups > 1 ? format(c->em->cx, "threadIdx.x / %d == %d", threads, i % groups)
                                  : NULL);
        merge_table(c->em, threads, c->cells, results[i], tables[i], rows, row_stride, cell_stride,
                    &c->reducers.items[i]);
        close_scope(c->em);
    }
    line(c->em, "__syncthreads();");
}

// A table of states for each reducer, with a row for each of those that share the cells.
typedef struct {
    const char **names;
    int rows, stride;
} Tables;

// Each warp merges its row's column for itself, a state in each lane, which spares a barrier.
static void read_states_by_lanes(const Combiner *c, Tables tables) {
    Emitter *em = c->em;
    int lanes = (int)ceil_power_of_two(tables.rows);
    const char *lane = format(em->cx, "inner_thread %% %d", lanes),
               *at = scaled_sum(em, lane, tables.stride, c->cell);
    for (int i = 0; i < c->reducers.count; i++) {
        const Reducer *reducer = &c->reducers.items[i];
        if (lanes == tables.rows)
            line(em, "%s = %s[%s];", reducer->name, tables.names[i], at);
        else
            line(em, "%s = %s < %d ? %s[%s] : %s%s;", reducer->name, lane, tables.rows,
                 tables.names[i], at, reducer->type, reducer->empty);
        merge_lanes(em, reducer, lanes, 1, true);
    }
}

static void read_states(const Combiner *c, Tables tables) {
    const char *element = state_index(c->em);
    open_states(c->em);
    for (int i = 0; i < c->reducers.count; i++) {
        const char *name = c->reducers.items[i].name;
        if (tables.rows == 1)
            line(c->em, "%s%s = %s[%s];", name, element, tables.names[i], c->cell);
        else
            line(c->em, "%s%s = merge_column</*ROWS=*/%d%s>(&%s[%s]);", name, element, tables.rows,
                 stride_argument(c->em->cx, tables.stride), tables.names[i], c->cell);
    }
    close_scope(c->em);
}

static Tables merge_in_block(const Combiner *c, Tables tables) {
    Context *cx = c->em->cx;
    Tables results = {declare_tables(c, "merged", 1), 1};
    merge_tables(c, results.names, tables.names, index_const(cx, tables.rows),
                 index_const(cx, tables.stride), index_const(cx, 1));
    return results;
}

// Gives each thread the merge of its cells' columns.
static void take_results(const Combiner *c, Tables tables) {
    Emitter *em = c->em;
    const Schedule *schedule = em->schedule;
    // Lanes take fewer turns, which counts where a merge is more than one instruction.
    bool is_plain = EVERY(reducer, c->reducers, reducer->bytes <= 4);
    bool by_lanes =
        !schedule->vector_outer && schedule->inner_threads >= WARP && !is_last_traversal(em);
    int states = tables.rows * (schedule->vector_outer ? schedule->vector : 1);
    if (by_lanes && tables.rows > (is_plain ? FEW_ROWS : FEW_ROWS / 2))
        read_states_by_lanes(c, tables);
    else
        read_states(c, tables.rows > 1 && states > FEW_ROWS ? merge_in_block(c, tables) : tables);
}

void join_cluster(Emitter *em) {
    int count = 0;
    EACH (reduce, kernel_reductions(em->cx, em->kernel))
        count = MAX(count, (*reduce)->traversal + 1);
    em->inboxes =
        shared_array(em, fresh_name(em, "inboxes"), "unsigned long long", sizeof(uint64_t), count);
    line(em, "if (threadIdx.x < %d) open_inbox(&%s[threadIdx.x]);", count, em->inboxes);
    line(em, "cluster_join();");
}

static Tables share_in_cluster(const Combiner *c, const char **results) {
    Emitter *em = c->em;
    int cluster = em->schedule->cluster;
    const char **tables = declare_tables(c, "by_block", cluster),
               *inbox = format(em->cx, "&%s[%d]", em->inboxes, em->traversal);
    if (!em->joined_cluster)
        line(em, "cluster_wait();");
    em->joined_cluster = true;
    const char *bytes = fresh_name(em, "posted");
    for (int i = 0; i < c->reducers.count; i++) {
        line(em, "%s%s %s send_to_cluster</*THREADS=*/%d, /*CELLS=*/%d, /*CLUSTER=*/%d>(",
             i ? "" : "int ", bytes, i ? "+=" : "=", c->threads, c->cells, cluster);
        line(em, "    %s, %s, share, %s);", tables[i], results[i], inbox);
    }
    line(em, "wait_for_post(%s, %s);", inbox, bytes);
    return (Tables){tables, cluster, c->cells};
}

static void share_in_memory(const Combiner *c, const char **results) {
    Emitter *em = c->em;
    Context *cx = em->cx;
    Expr *splits = em->schedule->splits, *blocks = index_mul(cx, splits, em->schedule->blocks),
         *start = index_const(cx, 0);
    const char **tables = NEW_ARRAY(cx, const char *, c->reducers.count),
               *count = value(em, splits);
    for (int i = 0; i < c->reducers.count; i++) {
        const Reducer *reducer = &c->reducers.items[i];
        const char *states = scaled_sum(em, buffer_name(em, em->kernel->split_states), 1,
                                        value(em, start)),
                   *before = *em->group == '0' ? "0" : format(cx, "group * %s", count);
        tables[i] = name_after(em, reducer->reduce, "by_block");
        states = format(cx, is_int(start, 0) ? "(%s *)%s" : "(%s *)(%s)", reducer->type, states);
        line(em, "auto *const %s = %s;", tables[i],
             scaled_sum(em, states, 1, scaled_sum(em, before, c->cells, "0")));
        start = index_add(cx, start,
                          index_scale(cx, blocks, split_state_bytes(reducer->reduce, c->cells)));
    }
    bool may_be_alone = splits->lo < 2;
    // A loop even for one cell: an `if`, or a function of the prelude, compiles to other code.
    line(em, "#pragma unroll 1");
    open_scope(em, "for (int cell = threadIdx.x; cell < %d; cell += %d)", c->cells, c->threads);
    for (int i = 0; i < c->reducers.count; i++)
        line(em, "%s[cell * %s + share] = %s[cell];", tables[i], count, results[i]);
    close_scope(em);
    open_scope(em, "if (%sarrives_last(&control->tickets[%s], %s))",
               may_be_alone ? format(cx, "%s == 1 || ", count) : "",
               scaled_sum(em, format(cx, "%d", em->tickets), 1, em->group), count);
    em->launch->uses_control = true;
    em->tickets += (int)em->schedule->blocks->hi;
    open_if(em, may_be_alone ? format(cx, "%s > 1", count) : NULL);
    merge_tables(c, results, tables, splits, index_const(cx, 1), splits);
    close_scope(em);
}

bool combine(Emitter *em, ReducerList reducers) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    int elements = schedule->vector_outer ? schedule->vector : 1;
    Combiner c = {
        em, reducers, block_threads(schedule), schedule->outer_threads * elements,
        scaled_sum(em, elements > 1 ? "element" : "0", schedule->outer_threads, em->outer_thread)};
    int merged = merge_in_warp(&c), rows = schedule->inner_threads / merged;
    bool is_split = !is_int(schedule->splits, 1), alone = !is_split && schedule->cluster == 1;
    if (rows == 1 && alone)
        return false;
    const char **tables = declare_tables(&c, "by_warp", rows);
    open_if(em, merged > 1 ? format(cx, "inner_thread %% %d == 0", merged) : NULL);
    open_states(em);
    const char *row = rows == 1    ? "0"
                      : merged > 1 ? format(cx, "quotient(inner_thread, %d)", merged)
                                   : "inner_thread";
    for (int i = 0; i < reducers.count; i++)
        line(em, "%s[%s] = %s%s;", tables[i], scaled_sum(em, row, row_stride(&c, rows), c.cell),
             reducers.items[i].name, state_index(em));
    close_scope(em);
    close_scope(em);
    line(em, "__syncthreads();");
    Tables states = {tables, rows, row_stride(&c, rows)};
    if (!alone)
        states = merge_in_block(&c, states);
    if (schedule->cluster > 1)
        states = share_in_cluster(&c, states.names);
    if (is_split)
        share_in_memory(&c, states.names);
    take_results(&c, states);
    return is_split;
}

// An expression that the kernel does not have, bound to `text`.
static Expr *stand_in(Emitter *em, int number, DType dtype, const char *text) {
    Expr *e = expr_intern(em->cx, (Expr){OP_AXIS, dtype, MAPPED_AXES + number, 1,
                                         .args = (Expr **)&em->schedule->blocks});
    bind(em, e, text);
    return e;
}

void store_partial_sums(Emitter *em, const Store *store, const char *sums) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    int cells = schedule->unroll * schedule->vector * schedule->inner_threads;
    const char *own =
        format(cx, "%s%s%s", sums, part_index(em), subscript(em, "element", schedule->vector));
    const char *cell = scaled_sum(
        em, scaled_sum(em, part_text(em), schedule->vector, schedule->vector > 1 ? "element" : "0"),
        schedule->inner_threads, em->inner_thread);
    int shared_before = em->shared_bytes;

    if (schedule->outer_threads > 1) {
        const char *type = format(cx, "Sum<%s>", value_type(store->value));
        const char *table =
            shared_array(em, fresh_name(em, "by_row"), type, dtype_size(store->value->dtype),
                         cells * schedule->outer_threads);
        const char *result = shared_array(em, fresh_name(em, "merged"), type,
                                          dtype_size(store->value->dtype), cells);
        line(em, "__syncthreads();");
        open_unrolled(em, "part", schedule->unroll);
        open_elements(em);
        line(em, "%s[outer_thread * %d + %s] = {%s};", table, cells, cell, own);
        close_scope(em);
        close_scope(em);
        line(em, "__syncthreads();");
        merge_table(em, block_threads(schedule), cells, result, table,
                    index_const(cx, schedule->outer_threads), index_const(cx, cells),
                    index_const(cx, 1),
                    &(Reducer){.empty = "{0}", .bytes = dtype_size(store->value->dtype)});
        line(em, "__syncthreads();");
        own = format(cx, "%s[%s].value", result, cell);
        em->live = "outer_thread == 0";
    }
    // The block's number stands in for the outer step.
    Expr *row = stand_in(em, 0, DT_INDEX, em->group),
         *sum = stand_in(em, 1, store->value->dtype, own);
    Store plain = *store;
    plain.mode = STORE_SET;
    plain.value = sum;
    plain.offset = index_add(
        cx, store->offset,
        index_mul(cx, row, index_exact_div(cx, store->buffer->elements, schedule->blocks)));
    int scopes = open_packets(em);
    Output output = begin_store(em, &plain);
    open_elements(em);
    continue_store(em, &output);
    close_scope(em);
    end_store(em, &output);
    for (int i = 0; i < scopes; i++)
        close_scope(em);
    em->live = NULL;
    em->shared_bytes = shared_before;
}
