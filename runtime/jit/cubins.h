// From the text of kernels to cubins, by way of the cache. It needs no GPU.
#pragma once

#include "ir/executable.h"
#include "runtime/jit/nvrtc.h"

typedef VEC(Image) ImageList;

// Adds the cubins of the steps' code to `images`, in `cx`, and tells each step where its kernel is.
void compile_steps(Context *cx, Step *steps, int count, int arch, ImageList *images);
