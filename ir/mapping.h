// What a schedule makes of a kernel's axes, and what its traversals over the inner side share. The
// scheduler asks these questions of a candidate, and the emitter of the one chosen.
#pragma once

#include "ir/kernel.h"
#include "ir/walk.h"

// A mapped kernel has these four axes. A step is a packet on the side along which elements run, and
// a point on the other.
enum { SLOT_KEPT, SLOT_OUTER, SLOT_INNER, SLOT_ELEMENT, MAPPED_AXES };
#define BY_OUTER AXIS_BIT(SLOT_OUTER)
#define BY_INNER AXIS_BIT(SLOT_INNER)
#define BY_ELEMENT AXIS_BIT(SLOT_ELEMENT)

typedef struct {
    Substitution substitution; // of the kernel's axes, in terms of these
    Expr *axis[MAPPED_AXES];
    Expr *valid; // false for the elements of a packet that lie outside their side
} Mapping;

AxisSet schedule_outer(const Kernel *kernel);
Expr *schedule_steps(Context *cx, const Kernel *kernel, bool inner);
Expr *schedule_outer_groups(Context *cx, const Kernel *kernel);
Expr *schedule_kept_groups(Context *cx, const Kernel *kernel);
Expr *schedule_blocks(Context *cx, const Kernel *kernel);

// Whether a packet of the inner side can span two rows of the fastest axis, but no more.
bool packets_straddle(Context *cx, const Kernel *kernel);

void mapping_init(Context *cx, Mapping *mapping, const Kernel *kernel);
// The kernel over the mapping's axes. A store's mask then also leaves out the elements that are not
// valid and the points outside its domain, and its domain says only which axes it runs over.
Kernel *mapping_apply(Context *cx, Mapping *mapping, const Kernel *kernel);

// The step in elements between neighbours along the axis; zero where it is not a fixed one.
double planned_stride(Context *cx, Expr *offset, int slot);
// Whether it moves a share of the kernel's bytes that counts.
bool is_major(AccessList accesses, const Access *access);
// Whether it is far apart along the elements, and adjacent along the other side.
bool is_transposed(Context *cx, const Kernel *kernel, AccessList accesses, const Access *access);

Expr *at_element(Context *cx, Expr *e, int element);
// How many neighbouring elements of a mapped access can move as one; zero where they are not
// adjacent in memory, or where `predicate` could fail between two elements at which it holds.
int access_width(Context *cx, const Buffer *buffer, Expr *offset, Expr *predicate, int vector);

// Neighbours in memory that hold the elements of a mapped load, where those lie a few apart or
// repeat, as in pooling and upsampling. An element at either end may lie outside.
typedef struct {
    int length, width; // zero where there is no such run; the width is as above
    int first, count;  // of the elements in it
    Expr *start, *predicate;
    Expr *place; // of an element in it
} Run;
Run run_of_load(Context *cx, const Buffer *buffer, Expr *offset, int vector);

// A reduction runs in the traversal that its node names, and a store in the first that can make it.
int traversal_count(Context *cx, const Kernel *kernel, AxisSet inner);
// -1 for a store that is made once for a row.
int store_traversal(const Store *store, AxisSet inner, int traversals);
// All that the traversal computes for each point of the inner side.
ExprList traversal_roots(Context *cx, const Kernel *kernel, AxisSet inner, int traversal);

// The size of a reduction's state in the prelude, and of a block's `cells` of them in memory.
int reduce_state_bytes(const Expr *reduce);
int split_state_bytes(const Expr *reduce, int cells);
// Every array in shared memory starts on a packet.
static inline int shared_array_bytes(int item_bytes, int count) {
    return (item_bytes * count + PACKET_BYTES - 1) / PACKET_BYTES * PACKET_BYTES;
}

// A value that stays in registers from the traversal that makes it to the last that reads it.
typedef struct {
    Expr *value;
    int first, last;
} Held;
typedef VEC(Held) HeldList;

// What a resident kernel holds: loads, and unless it is lean, the results that are dear to
// recompute.
HeldList held_values(Context *cx, const Kernel *kernel, AxisSet inner, bool lean);
// The most bytes of them for one point, at any time.
int held_bytes(HeldList held);
