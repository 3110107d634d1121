// A generated product is a loop nest whose reductions are dot products. Its axes have roles, by
// which factors vary with them.
#pragma once

#include "ir/kernel.h"

// The factor with few rows, and the large one, whose loads are nearly all of the time.
enum { DOT_ACTIVATION, DOT_WEIGHT };

typedef struct {
    int count; // of distinct dot products at one point
    DType dtype;
    AxisSet depth, rows, columns, batch; // rows vary the activations alone, and columns the weights
    double weight_bytes;                 // that one point of one of them loads
    bool is_depth_adjacent;              // in the weights' memory
} Dots;

// Tensor cores multiply tiles of this many rows and columns, with a quad of threads along the
// depth.
enum { MMA_SIDE = 8, QUAD = 4 };

// Generated attention gives a warp this many keys at a time. It leaves, for each of a tile's rows,
// the mixed values, their maximum and their sum.
enum { KEYS_FOR_WARP = 16 };
static inline int attention_state_bytes(int64_t features) {
    return MMA_SIDE * ((int)features + 4) * 4;
}

// A grouped product's block makes a square tile, and holds both its factors for some of the depth
// in each stage of shared memory.
enum { GROUP_TILE = 128, GROUP_STAGE_BYTES = 2 * GROUP_TILE * 128 };
typedef struct {
    bool divides_depth;
    Expr *rows, *columns; // of tiles in one matrix of the result, at the most
} GroupTiles;
GroupTiles group_tiles(Context *cx, const Routine *call);

bool has_dots(const Kernel *kernel);
Dots kernel_dots(Context *cx, const Kernel *kernel);
