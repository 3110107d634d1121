// A plan is one variant of a graph: its buffers, its kernels in order, and the launches that run
// them.
#pragma once

#include "ir/executable.h"

// A step while it is planned. Code generation sets its arguments and its text.
typedef Step Launch;

// Why two kernels that touch `buffer` are not one.
typedef struct {
    Buffer *buffer;
    int from_node, to_node;
    const char *reason;
} Boundary;

typedef VEC(struct Clause *) Overrides;

// Where float32 factors may be rounded to TF32.
typedef struct {
    bool products, convolutions;
} Tf32;

typedef struct {
    const Graph *graph;
    Target target;
    const char *forced_schedule; // NULL, or what overrides each kernel's
    Overrides overrides;         // that text, parsed
    const int *input_alignment;  // NULL, or for each input the bytes that divide its address
    bool has_loose_outputs;      // outputs are aligned only to their elements
    const InputRole *roles;      // NULL, or what the caller promises of each input
    bool is_reference;           // it is for the evaluator, so nothing is fused
    bool is_deterministic;       // no result may depend on the order of atomics
    Tf32 tf32;

    PortList inputs, outputs;
    IntList *views;     // for each graph node, the nodes that it reads which have no kernel
    Map check_messages; // graph node -> what its check asks of the data, where that is no index's
                        // range
    BufferList buffers;
    KernelList kernels;
    VEC(Boundary) boundaries;
    VEC(Launch) launches;
    int setup_kernels, setup_launches; // how many of the first depend on constants alone
} Plan;

// Only letters, digits and underscores of the graph's text reach the code, its comments included.
const char *safe_name(Context *cx, const char *name);
// A buffer of no plan yet, and so without an id. The name is made safe for C.
Buffer *buffer_new(Context *cx, const char *name, DType dtype, Expr *elements, int node);
Buffer *plan_adopt(Context *cx, Plan *plan, Buffer *buffer);
Buffer *plan_add_buffer(Context *cx, Plan *plan, const char *name, DType dtype, Expr *elements,
                        int node);
// The next version of an input's memory.
Buffer *plan_add_version(Context *cx, Plan *plan, Buffer *replaced);
// Whether the buffer is an input's, and every input that views it has the role.
bool has_role(const Plan *plan, const Buffer *buffer, InputRole role);
// Ends a plan that has been through the passes: it drops the unused temporaries and numbers the
// other buffers anew. The result points into `cx`.
Executable executable_of(Context *cx, Plan *plan);
// The graph nodes that the kernel computes, in order.
IntList plan_source_nodes(Context *cx, const Plan *plan, const Kernel *kernel);

const char *schedule_text(Context *cx, const Kernel *kernel);

const char *expr_text(Context *cx, Expr *e);
// "[2, s0]"
const char *sizes_text(Context *cx, Expr *const *sizes, int count);
void plan_print(Context *cx, Text *out, const Plan *plan);
// Fails with FAIL_INTERNAL, naming `pass`, if the plan breaks a rule of the IR.
void plan_verify(Context *cx, const Plan *plan, const char *pass);
