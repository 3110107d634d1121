// An executable is what runs of one variant: the sizes that it serves, its tensors and its steps.
// The devices and bundles read this, and never the plan that it came from.
#pragma once

#include "ir/routine.h"
#include "ir/target.h"

// An input or a result: a tensor, a number, or None.
typedef struct {
    View view;    // a tensor, where view.buffer is set
    Expr *number; // a number, where this is set
} Port;
typedef VEC(Port) PortList;

typedef enum { INPUT_PLAIN, INPUT_DONATED, INPUT_CONSTANT } InputRole;

// What a program takes, for any sizes; or what a variant takes and gives, and all its buffers.
typedef struct {
    const Graph *graph;
    const InputRole *roles; // NULL, or what the caller promises of each input
    BufferList buffers;
    PortList inputs, outputs;
} Signature;

// The block of device memory that an instance keeps between runs. The prelude has its twin.
enum { MAX_TICKETS = 16384 };
typedef struct {
    uint64_t random_state;
    uint32_t random_readers;
    int32_t bad_node; // one more than the graph node that met a bad index
    int64_t bad_index;
    uint32_t tickets[MAX_TICKETS];
} Control;

// What a variant is chosen by.
typedef struct {
    const int64_t *symbols;
    const int *alignment; // for each input, the bytes that divide the start of its storage
    bool has_loose_outputs;
} Binding;

typedef enum { STEP_CALL, STEP_KERNEL, STEP_EXTERNAL, STEP_KINDS } StepKind;

typedef struct {
    StepKind kind;
    const char *name;
    Routine *call;

    // A kernel. Its arguments are those of runtime/device.h's kernel_arguments.
    Expr *blocks;
    int threads, cluster, shared_bytes;
    bool uses_control, uses_seed;
    bool synchronizes; // its threads wait for each other
    bool overlaps;     // it may start before its stream's last kernel ends, and waits for it inside
    BufferList buffers, atomics; // the second are those that it updates atomically
    IntList symbols;
    int image;            // the cubin, once there is one,
    const char *function; // and the name in it: equal kernels share the first one's

    // These stay with the compilation.
    bool is_chained;       // it overlaps a kernel of its run, which has waited for others' work
    const char *code;      // the kernel, without the prelude
    const char *anonymous; // the same without names and comments: equal for equal kernels
    KernelList parts;      // independent kernels that share the grid, or one routine
    bool advances_seed;    // it is the last to use the random state
} Step;

// What a node's check asks of the data, where that is no index's range.
typedef struct {
    int node;
    const char *text;
} CheckMessage;

typedef struct {
    Target target;
    const char *schedule; // that was forced, or NULL
    Binding binding;      // that it was compiled for; it serves other sizes too:
    SymbolList ranges;    // those in these ranges
    ExprList guards;      // for which all of these hold
    Signature signature;
    VEC(CheckMessage) check_messages;
    VEC(Step) steps;
    int setup_steps; // how many of the first depend on constants alone
} Executable;

bool executable_serves(const Executable *executable, Binding binding);
// At most INT64_MAX.
int64_t buffer_bytes(const Buffer *buffer, const int64_t *symbols);
