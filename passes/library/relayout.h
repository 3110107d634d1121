// What a library may demand of an operand's layout, and the state of the pass that provides it.
#pragma once

#include "ir/axes.h"
#include "ir/uses.h"
#include "passes/passes.h"

typedef struct {
    Context *cx;
    Plan *plan;
    KernelList kernels;
    Uses uses;
    Map copies;     // buffer -> the kernel that defines it as a plain copy
    Map repacked;   // description -> Buffer
    int step, node; // of the call in hand
} Arranger;

// What a library asks of an operand.
typedef struct {
    enum { MATRIX, DENSE, ROWS } form; // either side adjacent; dense; the last dimension adjacent
    const int *order;                  // of a copy, and of a dense operand
    bool is_aligned;                   // every row starts on a packet
    Expr **size;                       // if set, larger sizes, to which it is filled with zeros
    int along;                         // if set, the side of a matrix that must be adjacent
} Demand;

int packet_width(View view);
// The same elements in the buffer that `view`'s was copied from, if they form a view there.
bool look_through(const Arranger *a, View *view);
bool is_whole_packets(const Arranger *a, View view, Expr *elements, bool may_guard);
// Whether the matrix, or what it is a copy of, is stored by columns. A copy keeps that.
bool runs_down_columns(const Arranger *a, View matrix);
void arrange_input(Arranger *a, View *view, Demand demand);
// Adds the copy, if one is needed, into the layout that the graph expects.
void arrange_output(Arranger *a, View *view, Demand demand);

// repeats.c
void read_through_repeats(const Arranger *a, Routine *attention);
