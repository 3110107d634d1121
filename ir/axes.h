// How a kernel's axes meet memory.
#pragma once

#include "ir/index.h"
#include "ir/mapping.h"

// ir/view.c
// An order lists dimensions, fastest first; NULL is row-major.
void dense_strides(Context *cx, int rank, Expr *const *size, const int *order, Expr **stride);
// The channels-last order of a rank of 4 or 5, else NULL.
const int *channels_last_order(int rank);
// With sizes and strides of its own.
View view_copy(Context *cx, View like);
// At the indices `at`, or where that is NULL, at the axes.
Expr *view_read(Context *cx, View view, Expr *const *at);
// These three put the view's dimension n on the axis in slot n.
Expr *view_offset_at_axes(Context *cx, View view);
Kernel *kernel_filling(Context *cx, View view, Expr *value, int node);
// The same for a view that is the whole of its buffer, which can then be inlined.
Kernel *kernel_defining(Context *cx, View view, Expr *value, int node);
// The value that a kernel with a layout stores at `offset` of its buffer.
Expr *read_definition(Context *cx, const Kernel *definition, Expr *offset);
// The same for one that reduces over one axis, which becomes `depth`.
Expr *read_reduction(Context *cx, const Kernel *definition, Expr *offset, Expr *depth);

// ir/axes.c
// Splits axes until no index divides them, then joins those that always move together.
void normalize_axes(Context *cx, Kernel *kernel);
// Gives up the axes that no store runs over or uses.
void drop_unused_axes(Context *cx, Kernel *kernel);
// The axes whose points are independent: each has its own stores, and no reduction runs over them.
AxisSet divisible_axes(Context *cx, const Kernel *kernel);
// Whether the store sets each element of its buffer once.
bool fills_buffer(Context *cx, const Kernel *kernel, const Store *store);
// The kernel at the points of such an axis from `first` up to `end`.
Kernel *kernel_part(Context *cx, const Kernel *kernel, int slot, int64_t first, int64_t end);
// The kernel without such an axis, of constant extent: each point has the stores of all its parts.
Kernel *unroll_axis(Context *cx, const Kernel *kernel, int slot);
// Fills `order` with the kernel's axes, first those along which most bytes are adjacent.
int order_axes(Context *cx, const Kernel *kernel, AccessList accesses, int *order);
// The offset into a dense buffer over `axes`, laid out as `order` lists the kernel's axes.
Expr *offset_in_order(Context *cx, const Kernel *kernel, const int *order, AxisSet axes);
// Register blocking: the same stores, with `size` points of the axis at each of the kernel's. They
// are neighbours, of which the axis must have that many, or they lie evenly apart.
Kernel *block_axis(Context *cx, const Kernel *kernel, int slot, int size, bool is_strided);
