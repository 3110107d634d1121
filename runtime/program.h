// A program is a graph and its variants, which each serve a range of sizes on one target.
#pragma once

#include "ir/plan.h"
#include "runtime/device.h"
#include "runtime/weights.h"

// Immutable once it is in its program's list.
typedef struct Variant {
    struct Variant *next;
    Context cx;
    Executable executable;
    Target target; // the device's; a bundle's executable may be for a similar GPU
    const Backend *backend;
    void *module;
} Variant;

// A program's weights on one device, and what has been computed from them alone.
typedef struct Resident {
    struct Resident *next;
    fxcc_device *device;
    void *memory;
    bool is_uploaded;
    struct Constants *constants;
    char *addresses[]; // of each blob; one in host memory may be used where it lies
} Resident;

struct fxcc_program {
    atomic_int references;
    Context cx;
    Signature signature;
    const char *schedule;
    bool tunes, is_deterministic;
    Tf32 tf32;
    bool has_foreign_ops;    // so it may have external steps
    bool keeps_compilations; // for the tuner, which looks at the steps' parts
    Progress progress;
    const struct Bundle *bundle; // if it was read from one; the signature's graph then has no terms
    pthread_mutex_t lock;        // held while a variant is compiled
    Variant *_Atomic variants;   // only ever added at the head, so readers need no lock
    Weights weights;
    Bytes mapping; // of its file, if it made one
    pthread_mutex_t residents_lock;
    Resident *residents;
};

// The same graph under another schedule, without variants. It borrows both from their owners.
fxcc_program *program_sibling(Context *cx, const fxcc_program *program, const char *schedule);

// Settles every symbol and checks the inputs that `sizes` describes. The result lives in `cx`.
Binding bind_sizes(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes);
// Which symbols the caller's own dims and inputs settle.
const bool *settled_symbols(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes);
// The size that a symbol, an integer parameter or "x.1" stands for. Fails on any other name.
const Expr *size_named(Context *cx, const Signature *signature, const char *name);
// As a user knows it: "dimension 1 of 'x' (s43)".
const char *symbol_title(Context *cx, const Signature *signature, int symbol);
// "x.1" where that is the symbol, and else its own name.
const char *symbol_alias(Context *cx, const Signature *signature, int symbol);
// Fails unless the export allows the value.
void require_allowed(Context *cx, const Signature *signature, int symbol, int64_t value);
// Every tensor is aligned to a packet or, if `is_loose`, only to its elements.
Binding uniform_binding(Context *cx, const fxcc_program *program, const int64_t *symbols,
                        bool is_loose);

// resident.c
void free_residents(fxcc_program *program);

// Adds the warnings of `from` to `all`, unless they are there.
void add_warnings(Context *cx, Text *all, const Context *from);
// The whole graph, even of a bundle.
const Graph *program_graph(Context *cx, const fxcc_program *program);
// Starts a plan in the empty context `cx`, ready for run_passes.
void begin_plan(Context *cx, Plan *plan, const fxcc_program *program, Target target,
                Binding binding);
// Finds or compiles one. The program owns it.
const Variant *program_variant(Context *cx, fxcc_program *program, fxcc_device *device,
                               Binding binding);
