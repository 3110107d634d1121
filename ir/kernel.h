// A kernel is one set of axes and the stores made over them. Lowering makes one for each op, with a
// single store; every later pass maps kernels to kernels.
#pragma once

#include "ir/graph.h"
#include "ir/schedule.h"

typedef enum { BUFFER_TEMPORARY, BUFFER_INPUT, BUFFER_OUTPUT } BufferKind;

enum { PACKET_BYTES = 16 };

struct Buffer {
    int id;
    const char *name;
    BufferKind kind;
    DType dtype;
    Expr *elements;
    int node;                // the graph node that defines it; -1 for an input
    int position;            // the input or output whose pointer locates it
    Expr *origin;            // inputs: how many elements into the buffer that pointer is
    int alignment;           // of its start, in bytes
    bool is_mutated;         // inputs: the graph writes it
    bool is_donated;         // inputs: a temporary takes its memory
    bool is_constant;        // temporaries: computed once, and kept outside the workspace
    bool is_laid;            // temporaries: its layout is a library's, not the graph's
    Buffer *memory;          // itself, or the input of which it is a later version
    Buffer *replaces;        // what writing it overwrites, or NULL: see ir/uses.h
    Buffer *reuses;          // temporaries: the buffer whose memory it takes over, or NULL
    int first_use, last_use; // temporaries: the launches between which it holds data
};

// A strided window on a buffer, as a PyTorch tensor is on its storage.
typedef struct {
    Buffer *buffer;
    int rank;
    Expr **size, **stride, *offset;
} View;

typedef enum {
    STORE_SET,
    STORE_ADD,
    STORE_MUL,
    STORE_MAX,
    STORE_MIN,     // atomic
    STORE_PARTIAL, // each block sums the value over its share of the outer axes, into a row of its
                   // own
} StoreMode;

// The ops that a store's value came from: one as it was lowered, or two such sets.
typedef struct Origin {
    int node; // -1 for a copy that a pass made
    const Buffer *result;
    Expr *value, *offset;
    const struct Origin *first, *then;
} Origin;

typedef struct {
    Buffer *buffer;
    Expr *offset, *value;
    Expr *mask;     // the store is made where this holds
    AxisSet domain; // it is made once for each point of these axes
    StoreMode mode;
    bool is_piece; // it overlaps no other piece of its buffer, so pieces need no order
    int node;
    const Origin *origin;
} Store;

const Origin *origin_new(Context *cx, int node, const Store *store);
const Origin *origin_after(Context *cx, const Origin *first, const Origin *then);

typedef VEC(View) ViewList;

// Loops `it` over those of a ViewList that are present.
#define EACH_OPERAND(it, views)                                                                    \
    for (View *it = (views).items, *it##_end = (it) ? (it) + (views).count : NULL;                 \
         (it) != it##_end; (it)++)                                                                 \
        if ((it)->buffer)

typedef enum {
    KERNEL_LOOPS,     // stores over axes, each an expression of its indices
    KERNEL_CALL,      // of a routine: see ir/routine.h
    KERNEL_ATTENTION, // the attention routine, generated for a few queries
    KERNEL_SCAN_SORT, // see ir/scan_sort.h
} KernelKind;

typedef struct Routine Routine;
typedef struct ScanSort ScanSort;
typedef struct Patch Patch;

typedef struct {
    KernelKind kind;
    int axis_count;
    Expr *extent[MAX_AXES]; // the constant 1 marks a slot that is not in use
    VEC(Store) stores;
    Expr **layout;   // where its one store defines a whole buffer: the stride of each axis
    Patch *patch;    // set by lowering, where that buffer is mostly a copy of another
    bool is_blocked; // each point stands for several of a stencil's
    Schedule schedule;
    Estimate estimate;
    const struct Realized *realized; // how fusion found that it would run, if it asked
    Buffer *split_states; // where blocks leave reduction states for the last of them to combine
    // The other kinds have no axes or stores, and keep their operands in memory.
    Routine *routine;
    ScanSort *scan_sort;
} Kernel;

typedef VEC(Kernel *) KernelList;
typedef VEC(Buffer *) BufferList;

// Another way to define a buffer: it starts out equal to `base`, and these kernels store into it.
struct Patch {
    Buffer *base;
    KernelList kernels;
};

// The operands of a kernel that is not of loops, present or not.
ViewList kernel_inputs(const Kernel *kernel);
ViewList kernel_outputs(const Kernel *kernel);
// The last graph node that it computes.
int kernel_node(const Kernel *kernel);

AxisSet kernel_axes(const Kernel *kernel);
// Returns the new axis, or zero where `extent` is 1.
Expr *kernel_add_axis(Context *cx, Kernel *kernel, Expr *extent);
Expr *kernel_axis(Context *cx, const Kernel *kernel, int slot);
// The number of points of `axes`.
Expr *kernel_extent(Context *cx, const Kernel *kernel, AxisSet axes);
Kernel *kernel_copy(Context *cx, const Kernel *kernel);

// The distinct nodes of all stores, operands first; with `has`, only those with one of these flags.
ExprList kernel_nodes(Context *cx, const Kernel *kernel, unsigned has);
ExprList kernel_loads(Context *cx, const Kernel *kernel);
ExprList kernel_reductions(Context *cx, const Kernel *kernel);
BufferList kernel_reads(Context *cx, const Kernel *kernel);
BufferList kernel_writes(Context *cx, const Kernel *kernel);

struct Rewriter;
struct Substitution;
void kernel_rewrite(Kernel *kernel, struct Rewriter *rewriter);
// Also maps the stores' domains. The caller sets the extents.
void kernel_substitute(Kernel *kernel, struct Substitution *substitution);

// One load or store, with the bytes of memory that it touches at the planned sizes.
typedef struct {
    Buffer *buffer;
    Expr *offset;
    double bytes;
    bool is_store;
} Access;
typedef VEC(Access) AccessList;

// The share of the points at which the predicates of `offset` hold, roughly.
double predicated_share(Context *cx, Expr *offset);
AccessList kernel_accesses(Context *cx, const Kernel *kernel);
// The least traffic that the kernel needs: no buffer counts for more than its size each way.
double kernel_bytes(Context *cx, const Kernel *kernel);
// GPU instructions for one point, roughly.
int kernel_cost(Context *cx, const Kernel *kernel);
