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
    const char
        *cell; // C for this thread's, in a loop over elements where they run along the outer side
} Combiner;

// Threads for each column of a table: enough to use the block, but no more than it has rows.
static int team_for(int threads, int cells, int64_t rows) {
    int team = 1;
    while (team < WARP && 2 * team * cells <= threads && team < rows)
        team *= 2;
    return team;
}

static void merge_table(Emitter *em, int threads, int cells, const char *result, const char *table,
                        Expr *rows, const char *strides, const Reducer *reducer) {
    enum { BATCH_BYTES = 80 };
    int team = team_for(threads, cells, rows->hi);
    int64_t each = ceil_quotient((int64_t)planned(em->cx, rows), team),
            batches = ceil_quotient(each, BATCH_BYTES / reducer->bytes);
    const char *count = bare_value(em, rows);
    bool is_group = threads < block_threads(em->schedule);
    line(em, "merge_table<%d, %d, %d, %d>(%s, %s, %s, %s, %s%s);", threads, cells, team,
         (int)ceil_quotient(each, batches), result, table, count, strides, reducer->empty,
         is_group ? format(em->cx, ", threadIdx.x %% %d", threads) : "");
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

static const char *open_states(const Combiner *c) {
    if (!c->em->schedule->vector_outer)
        return "";
    open_elements(c->em);
    return "[element]";
}

static void close_states(const Combiner *c) {
    if (c->em->schedule->vector_outer)
        close_scope(c->em);
}

// Returns how many neighbouring inner threads then hold the same state.
static int merge_in_warp(const Combiner *c) {
    const Schedule *schedule = c->em->schedule;
    int first = schedule->vector_outer ? schedule->outer_threads : 1;
    int last = MIN(WARP, first * schedule->inner_threads);
    if (WARP % first || first >= last)
        return 1;
    const char *element = open_states(c);
    EACH (reducer, c->reducers)
        line(c->em, "merge_lanes<%d, %d>(%s%s);", first, last, reducer->name, element);
    close_states(c);
    c->em->launch->synchronizes = true;
    return last / first;
}

static const char **declare_tables(const Combiner *c, const char *stem, int rows) {
    const char **tables = NEW_ARRAY(c->em->cx, const char *, c->reducers.count);
    for (int i = 0; i < c->reducers.count; i++)
        tables[i] = shared_array(c->em, stem, c->reducers.items[i].type, c->reducers.items[i].bytes,
                                 rows * row_stride(c, rows));
    return tables;
}

static void merge_tables(const Combiner *c, const char **results, const char **tables, Expr *rows,
                         const char *strides) {
    int threads = group_threads(c), groups = c->threads / threads;
    value(c->em, rows);
    for (int i = 0; i < c->reducers.count; i++) {
        if (groups > 1)
            open_scope(c->em, "if (threadIdx.x / %d == %d)", threads, i % groups);
        merge_table(c->em, threads, c->cells, results[i], tables[i], rows, strides,
                    &c->reducers.items[i]);
        if (groups > 1)
            close_scope(c->em);
    }
    line(c->em, "__syncthreads();");
}

static void read_states(const Combiner *c, const char **tables, int rows) {
    const char *element = open_states(c);
    for (int i = 0; i < c->reducers.count; i++) {
        const char *name = c->reducers.items[i].name;
        if (rows == 1)
            line(c->em, "%s%s = %s[%s];", name, element, tables[i], c->cell);
        else
            line(c->em, "%s%s = merge_column<%d, %d>(&%s[%s]);", name, element, rows,
                 row_stride(c, rows), tables[i], c->cell);
    }
    close_states(c);
}

static void share_in_cluster(const Combiner *c, const char **results) {
    Emitter *em = c->em;
    int cluster = em->schedule->cluster;
    const char **tables = declare_tables(c, "by_block", cluster);
    if (!em->joined_cluster)
        line(em, "cluster_wait();");
    em->joined_cluster = true;
    for (int i = 0; i < c->reducers.count; i++)
        line(em, "send_to_cluster<%d, %d, %d>(%s, %s, share);", c->threads, c->cells, cluster,
             tables[i], results[i]);
    line(em, "cluster_arrive();");
    line(em, "cluster_wait();");
    merge_tables(c, results, tables, index_const(em->cx, cluster),
                 format(em->cx, "%d, 1", c->cells));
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
        const char *offset = bare_value(em, start);
        tables[i] = fresh_name(em, "by_block");
        line(em, "%s *const %s = (%s *)&%s[%s] + group * %s * %d;", reducer->type, tables[i],
             reducer->type, buffer_name(em, em->kernel->split_states), offset, count, c->cells);
        start = index_add(cx, start,
                          index_scale(cx, blocks, split_state_bytes(reducer->reduce, c->cells)));
    }
    bool may_be_alone = splits->lo < 2;
    line(em, "#pragma unroll 1");
    open_scope(em, "for (int cell = threadIdx.x; cell < %d; cell += %d)", c->cells, c->threads);
    for (int i = 0; i < c->reducers.count; i++)
        line(em, "%s[cell * %s + share] = %s[cell];", tables[i], count, results[i]);
    close_scope(em);
    open_scope(em, "if (%sarrives_last(&control->tickets[%sgroup], %s))",
               may_be_alone ? format(cx, "%s == 1 || ", count) : "",
               em->tickets ? format(cx, "%d + ", em->tickets) : "", count);
    em->launch->uses_control = true;
    em->tickets += (int)em->schedule->blocks->hi;
    if (may_be_alone)
        open_scope(em, "if (%s > 1)", count);
    merge_tables(c, results, tables, splits, format(cx, "1, %s", count));
    if (may_be_alone)
        close_scope(em);
}

bool combine(Emitter *em, ReducerList reducers) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    int elements = schedule->vector_outer ? schedule->vector : 1;
    Combiner c = {em, reducers, block_threads(schedule), schedule->outer_threads * elements,
                  schedule->vector_outer
                      ? format(cx, "element * %d + outer_thread", schedule->outer_threads)
                      : "outer_thread"};
    int merged = merge_in_warp(&c), rows = schedule->inner_threads / merged;
    bool is_split = !is_int(schedule->splits, 1), alone = !is_split && schedule->cluster == 1;
    if (rows == 1 && alone)
        return false;
    const char **tables = declare_tables(&c, "by_warp", rows);
    if (merged > 1)
        open_scope(em, "if (inner_thread %% %d == 0)", merged);
    const char *element = open_states(&c);
    for (int i = 0; i < reducers.count; i++)
        line(em, "%s[inner_thread%s * %d + %s] = %s%s;", tables[i],
             merged > 1 ? format(cx, " / %d", merged) : "", row_stride(&c, rows), c.cell,
             reducers.items[i].name, element);
    close_states(&c);
    if (merged > 1)
        close_scope(em);
    line(em, "__syncthreads();");
    if (alone && rows * elements <= FEW_ROWS) {
        read_states(&c, tables, rows);
        return false;
    }
    const char **results = declare_tables(&c, "merged", 1);
    merge_tables(&c, results, tables, index_const(cx, rows),
                 format(cx, "%d, 1", row_stride(&c, rows)));
    if (schedule->cluster > 1)
        share_in_cluster(&c, results);
    if (is_split)
        share_in_memory(&c, results);
    read_states(&c, results, 1);
    return is_split;
}

void store_partial_sums(Emitter *em, const Store *store, const char *sums) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    int cells = schedule->unroll * schedule->vector * schedule->inner_threads;
    const char *own = format(cx, "%s%s[element]", sums, part_index(em));
    const char *cell = format(
        cx, "%s * %d + inner_thread",
        schedule->unroll > 1 ? format(cx, "(part * %d + element)", schedule->vector) : "element",
        schedule->inner_threads);
    int shared_before = em->shared_bytes;
    open_scope(em, "%s", "");
    if (schedule->outer_threads > 1) {
        const char *type = format(cx, "Sum<%s>", value_type(store->value));
        const char *table = shared_array(em, "by_row", type, dtype_size(store->value->dtype),
                                         cells * schedule->outer_threads);
        const char *result =
            shared_array(em, "merged", type, dtype_size(store->value->dtype), cells);
        line(em, "__syncthreads();");
        if (schedule->unroll > 1)
            open_unrolled(em, "part", schedule->unroll);
        open_elements(em);
        line(em, "%s[outer_thread * %d + %s] = {%s};", table, cells, cell, own);
        for (int i = 0; i <= (schedule->unroll > 1); i++)
            close_scope(em);
        line(em, "__syncthreads();");
        merge_table(em, block_threads(schedule), cells, result, table,
                    index_const(cx, schedule->outer_threads), format(cx, "%d, 1", cells),
                    &(Reducer){.empty = "{0}", .bytes = dtype_size(store->value->dtype)});
        line(em, "__syncthreads();");
        own = format(cx, "%s[%s].value", result, cell);
        em->live = "outer_thread == 0";
    }
    // The block's number stands in for the outer step.
    Expr *row = expr_intern(cx, (Expr){.op = OP_AXIS,
                                       .dtype = DT_INDEX,
                                       .detail = MAPPED_AXES,
                                       .count = 1,
                                       .args = (Expr **)&schedule->blocks});
    Expr *sum = expr_intern(cx, (Expr){.op = OP_AXIS,
                                       .dtype = store->value->dtype,
                                       .detail = MAPPED_AXES + 1,
                                       .count = 1,
                                       .args = (Expr **)&schedule->blocks});
    Store plain = *store;
    plain.mode = STORE_SET;
    plain.value = sum;
    plain.offset = index_add(
        cx, store->offset,
        index_mul(cx, row, index_exact_div(cx, store->buffer->elements, schedule->blocks)));
    bind(em, row, "group");
    bind(em, sum, own);
    int scopes = open_packets(em);
    Output output = begin_store(em, &plain);
    open_elements(em);
    continue_store(em, &output);
    close_scope(em);
    end_store(em, &output);
    for (int i = 0; i <= scopes; i++)
        close_scope(em);
    em->live = NULL;
    em->shared_bytes = shared_before;
}
