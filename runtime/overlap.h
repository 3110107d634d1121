// Holds the addresses of a launch against what its kernels assume: that nothing written overlaps
// anything else, and that inputs declared in one storage lie in one.
#pragma once

#include "ir/executable.h"
#include "runtime/api.h"

typedef struct Footprints Footprints;

// The result is for free().
Footprints *measure_footprints(Context *cx, const Signature *signature, const int64_t *symbols);
// Allocates nothing. Two tensors with gaps may interleave, so only a certain overlap fails.
void check_footprints(Context *cx, Footprints *all, const fxcc_launch *launch);
