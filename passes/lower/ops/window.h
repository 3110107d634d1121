// The windows of pooling, shared with the scatter that PyTorch prints for its backward pass.
#pragma once

#include "passes/lower/call.h"

enum { MOST_SIDES = 3, MOST_UNROLLED = 25 };

// One pooled dimension. An adaptive one has windows that divide it evenly, and no other setting.
typedef struct {
    Expr *in, *out;
    Expr *size, *stride, *padding, *dilation;
    bool is_adaptive;
} Side;

typedef struct {
    int count, first; // of the pooled dimensions, which are the last
    Side side[MOST_SIDES];
    Expr *in[MAX_RANK], *out[MAX_RANK];
} Pooling;

// The element under `tap` of the window of output `o`.
Expr *window_point(Context *cx, const Side *s, Expr *o, Expr *tap);

// A window that may have an element under one of its taps. It may be beyond the first or the last.
typedef struct {
    Expr *window, *tap, *holds;
} Cover;

// How many windows of a fixed side must be asked for one element, and the one numbered `back`.
Expr *cover_count(Context *cx, const Side *s);
Cover cover_of(Context *cx, const Side *s, Expr *i, Expr *back);

// Notes that each of `indices` names the element of its window that `offsets` picks.
void remember_windows(Lowering *lowering, const Pooling *p, const Tensor *offsets,
                      const Tensor *indices);
// scatter_add(self, 1, index, source) where `index` holds such indices, a plane in a row; else
// NULL.
Tensor *add_from_windows(Lowering *lowering, const Tensor *self, const Tensor *index,
                         const Tensor *source);
