// From the text of kernels to cubins, by way of the cache. It needs no GPU.
#pragma once

#include "ir/plan.h"
#include "runtime/jit/nvrtc.h"

// Where a launch's kernel is. Equal kernels are compiled once, under the first one's name.
typedef struct {
    int image;
    const char *name; // NULL for a routine
} Entry;

typedef struct {
    VEC(Image) images;
    Entry *entries; // one for each launch
} Cubins;

// The launches must have their code. The result lives in `cx`, which need not be the plan's.
Cubins compile_launches(Context *cx, const Launch *launches, int count, int arch);
