// The parts of fusion.
#pragma once

#include "passes/schedule/schedule.h"

// passes/fuse/align_axes.c
// Copies of two kernels over one set of axes, chosen so that they touch shared buffers at the same
// points. False where there is no such set.
bool align_axes(Context *cx, const Kernel *a, const Kernel *b, Kernel **matched_a,
                Kernel **matched_b);

// passes/fuse/follow_reader.c
// The writer over the reader's axes, where that reads each element of one of its results once.
// Else NULL.
Kernel *follow_reader(Context *cx, const Kernel *writer, const Kernel *reader);

// passes/fuse/merge.c
// `a` runs before `b`, and `unread` holds the buffers that nothing else reads. Returns why they
// cannot be one kernel, or NULL.
const char *merge_kernels(Context *cx, const Kernel *a, const Kernel *b, const Map *unread,
                          Kernel **result);
// Why the stores cannot be made by one kernel, or NULL.
const char *find_hazard(Context *cx, const Kernel *kernel);

// passes/fuse/cut_reader.c
// Parts a kernel that reads `buffer` over only one end of an axis, as padding and concatenation do,
// into that end and the rest. False where it does not, or the rest does more than fill or copy.
bool cut_reader(Context *cx, const Kernel *reader, const Buffer *buffer, Kernel **reading,
                Kernel **rest);

// passes/fuse/recompute_stored.c
// The store alone, with its layout. NULL unless it defines its whole buffer point by point.
Kernel *definition_of(Context *cx, const Kernel *writer, const Store *store);
