// The parts of fusion.
#pragma once

#include "passes/schedule/schedule.h"

// passes/fuse/align_axes.c
// Copies of two kernels over one set of axes, chosen so that they touch shared buffers at the same
// points. False where there is no such set.
bool align_axes(Context *cx, const Kernel *a, const Kernel *b, Kernel **matched_a,
                Kernel **matched_b);

// passes/fuse/merge.c
// `a` runs before `b`, and `unread` holds the buffers that nothing else reads. Returns why they
// cannot be one kernel, or NULL.
const char *merge_kernels(Context *cx, const Kernel *a, const Kernel *b, const Map *unread,
                          Kernel **result);
