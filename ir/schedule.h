// How a kernel's axes are laid over the GPU. They form two sides, each flattened: the inner side,
// which reductions run over, and the outer side. Packets and neighbouring threads run along one.
#pragma once

#include "ir/expr.h"

enum { WARP = 32 };
enum { MOST_TILE_BYTES = 40 << 10, SHORTEST_TILE = WARP / 2 }; // steps along a column's inner side

typedef enum {
    PRESET_MAP,
    PRESET_TILE,
    PRESET_ROW,
    PRESET_SPLIT_ROW,
    PRESET_COLUMN,
    PRESET_MMA,
    PRESET_COUNT
} Preset;

typedef struct {
    Preset preset;
    int order[MAX_AXES]; // the axes' slots, fastest first
    AxisSet inner;
    AxisSet kept; // outer axes that partial sums do not run over: a block has one point of them.
                  // Under PRESET_MMA they are the rows, and a block has a tile of them.
    bool vector_outer; // packets run along the outer side
    Expr *head;        // elements by which a row's first packet starts early, so that it is aligned
    int tile_bytes;    // of shared memory, for the operands that are transposed
#define NUMBER(word, member, most) int member;
#define SIZE(word, member, most) Expr *member;
#include "ir/schedule.def"
} Schedule;

// Memory, arithmetic and latency overlap; the launch and the meetings of blocks add to them.
typedef enum {
    TIME_LAUNCH,
    TIME_MEETINGS,
    TIME_MEMORY,
    TIME_ARITHMETIC,
    TIME_LATENCY,
    TIME_COUNT
} TimeKind;

typedef struct {
#define COST(name, kind, weight) double name;
#include "ir/terms.def"
} Terms;

// What the cost model expects of a scheduled kernel, in microseconds.
typedef struct {
    double total, by_kind[TIME_COUNT];
    Terms terms;
} Estimate;

static inline int block_threads(const Schedule *schedule) {
    return schedule->inner_threads * schedule->outer_threads;
}

const char *preset_name(Preset preset);
