// Scheduled kernels to CUDA C.
#pragma once

#include "ir/plan.h"

// Fills in the code and the arguments of each launch that is not a library call. A kernel is
//   extern "C" __global__ void NAME(buffers..., symbols..., control, seed, has_seed)
// with a pointer for each of launch->buffers; an `int` or a `long long` for each of
// launch->symbols; `Control *` if uses_control; `unsigned long long` and `int` if uses_seed. Grids
// and blocks have one dimension, all shared memory is dynamic, and a cluster's size is an attribute
// in the code.
void generate_code(Context *cx, Plan *plan);

// `kernels` with the paragraphs of the prelude that they need before them. The emulator brings its
// own primitives. It may be called in any context, from any thread.
const char *with_prelude(Context *cx, const char *kernels, bool with_primitives);
