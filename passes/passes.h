// The passes. Each maps a plan to a plan; passes/pipeline.c lists them in order.
#pragma once

#include "ir/interval.h"
#include "ir/plan.h"

// Gives the context the graph's symbols, with `values` as their examples and with the widest ranges
// that keep the inputs' indices in 32 bits. One variant serves those ranges. `signature` may be of
// any context.
void declare_symbols(Context *cx, const Signature *signature, const int64_t *values);
// Gives a value to each symbol that the text leaves without one, where its uses allow only one of
// the integers that the graph is passed.
void infer_symbols(Context *cx, Graph *graph);
// The inputs alone, with their sizes as expressions.
Signature lower_signature(Context *cx, const Graph *graph);

// Which external steps have a function. Without `serves`, none has.
typedef struct {
    bool (*serves)(const void *data, const char *name);
    const void *data;
} Hosting;

// Whether it calls something outside ATen, or what can never be compiled.
bool has_foreign_ops(const Graph *graph);
// Reports, and goes on, every op that cannot be compiled; with `hosting`, also those that cannot
// run.
void report_refusals(Context *cx, const Graph *graph, const Hosting *hosting);
void report_unhosted(Context *cx, const char *name, const char *also);

typedef enum {
    GOAL_REFERENCE, // one kernel for each op, as the evaluator runs them
    GOAL_KERNELS,   // fused and scheduled, for code generation
} Goal;

// Verifies the plan after each pass, and prints it there too if `dump` is set.
void run_passes(Context *cx, Plan *plan, Goal goal, Text *dump);

// Parses a forced schedule, which may be NULL. Without a graph, its nodes' names are not checked.
Overrides read_overrides(Context *cx, const Graph *graph, const char *text);

// A line for each form of each op: its family, name and parameters, between tabs.
void list_ops(Context *cx, Text *out);

void lower_graph(Context *cx, Plan *plan);
void find_attention(Context *cx, Plan *plan);
void choose_products(Context *cx, Plan *plan);
void remove_dead_stores(Context *cx, Plan *plan);
void fold_masks(Context *cx, Plan *plan);
void update_in_place(Context *cx, Plan *plan);
void use_equalities(Context *cx, Plan *plan);
void choose_numerics(Context *cx, Plan *plan);
void join_accumulators(Context *cx, Plan *plan);
void compose_patches(Context *cx, Plan *plan);
void meet_demands(Context *cx, Plan *plan);
void choose_groups(Context *cx, Plan *plan);
void inline_pointwise(Context *cx, Plan *plan);
void turn_accumulators(Context *cx, Plan *plan);
void lend_temporaries(Context *cx, Plan *plan);
void adopt_outputs(Context *cx, Plan *plan);
void share_biases(Context *cx, Plan *plan);
void choose_attention(Context *cx, Plan *plan);
void fuse_products(Context *cx, Plan *plan);
void fuse_kernels(Context *cx, Plan *plan);
void recompute_stored(Context *cx, Plan *plan);
void schedule_kernels(Context *cx, Plan *plan);
void peephole(Context *cx, Plan *plan);
void divide_scans_and_sorts(Context *cx, Plan *plan);
void free_early(Context *cx, Plan *plan);
void hoist_constants(Context *cx, Plan *plan);
void group_launches(Context *cx, Plan *plan);
void launch_each(Context *cx, Plan *plan);
void find_lifetimes(Context *cx, Plan *plan);
void reuse_buffers(Context *cx, Plan *plan);

// For each buffer of a plan that was run GOAL_REFERENCE: if it is an input that indices are
// computed from, values that keep them in range at the symbols' examples; else an empty interval.
Interval *infer_input_ranges(Context *cx, const Plan *plan);
