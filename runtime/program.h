// A program is a graph and its variants: plans that each serve a range of sizes on one target.
#pragma once

#include "runtime/device.h"

#include <pthread.h>

// What a variant is chosen by.
typedef struct {
    const int64_t *symbols;
    const int *alignment; // for each input, the bytes that divide the start of its storage
    bool has_loose_outputs;
} Binding;

// Immutable once it is in its program's list.
typedef struct Variant {
    struct Variant *next;
    Context cx;
    Plan plan;
    Target made_for; // differs from the plan's where a bundle serves a similar GPU
    const Backend *backend;
    void *module;
} Variant;

struct fxcc_program {
    atomic_int references;
    Context cx;
    Plan signature; // the graph and its inputs, for any values of the symbols
    const char *schedule;
    bool tunes, is_deterministic;
    Progress progress;
    const struct Bundle *bundle; // if it was read from one; the signature's graph then has no terms
    pthread_mutex_t lock;        // held while the list is read or a variant is compiled
    Variant *variants;
};

// The same graph under another schedule, without variants. It borrows both from their owners.
fxcc_program *program_sibling(Context *cx, const fxcc_program *program, const char *schedule);

// Settles every symbol and checks the inputs that `sizes` describes. The result lives in `cx`.
Binding bind_sizes(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes);
// Every tensor is aligned to a packet or, if `is_loose`, only to its elements.
Binding uniform_binding(Context *cx, const fxcc_program *program, const int64_t *symbols,
                        bool is_loose);

// The whole graph, even of a bundle.
const Graph *program_graph(Context *cx, const fxcc_program *program);
// Starts a plan in the empty context `cx`, ready for run_passes.
void begin_plan(Context *cx, Plan *plan, const fxcc_program *program, Target target,
                Binding binding);
bool variant_serves(const Variant *variant, Binding binding);
// Finds or compiles one. The program owns it.
const Variant *program_variant(Context *cx, fxcc_program *program, fxcc_device *device,
                               Binding binding);
