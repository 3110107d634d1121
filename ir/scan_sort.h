// Scans and sorts, which work along the last dimension of their views. Lowering states the work,
// and divide_scans_and_sorts divides it into phases, a launch each.
#pragma once

#include "ir/kernel.h"

typedef enum {
    ROW_SUM,
    ROW_PRODUCT,
    ROW_LOG_SUM_EXP,
    ROW_MAX, // with the last place of the extreme so far
    ROW_MIN,
    ROW_SORT, // the first of the sorted row, as many as the results hold
} ScanSortOp;

// How the first k of a sort are arranged. The last two are what eager's topk does on CUDA.
typedef enum {
    ARRANGE_SORTED,   // equal values in the order of their places
    ARRANGE_BY_PLACE, // unsorted: by place, but with those that equal the k-th last
    ARRANGE_NETWORK,  // that, and then sorted by a bitonic network of NETWORK_WIDTH
} Arrangement;

enum { NETWORK_WIDTH = 32, MOST_SELECTED = 128, SCAN_STATE_BYTES = 16 };

typedef enum {
    PHASE_WHOLE,  // not divided yet
    PHASE_TOTALS, // the total of each chunk
    PHASE_SCAN,   // each chunk, after the totals of those before it
    PHASE_SELECT, // the first few of each chunk, without sorting the rest
    PHASE_SORT,   // each chunk into a sorted run
    PHASE_MERGE,  // pairs of runs
    PHASE_RANK,   // `items` runs at once: more work than merging, but fewer launches
} Phase;

struct ScanSort {
    ScanSortOp op;
    bool descending;
    Arrangement arrangement;
    int node;
    union {
        // Any may be absent. `earlier` and `later` are 32-bit words that phases hand on.
        struct {
            View operand, earlier, values, places, later;
        };
        View views[5];
    };

    // A row is cut into chunks, and a team of threads takes each.
    Phase phase;
    DType dtype;         // the operand's
    DType result;        // the values'
    Expr *rows, *chunks; // chunks of one row
    Expr *length;        // of a row, as this phase finds it
    Expr *span;          // of a chunk; for merging and ranking, of a run that it reads
    Expr *keep;          // sorts: the most entries that a run which it writes has
    int threads, team;   // in a block, and for a chunk
    int items;           // that a thread holds at once
    int entry_bytes;     // sorts: a key with its place
    int most_kept;       // selection: a bound of `keep`
    bool across;         // neighbouring teams take neighbouring rows, not chunks
};

static inline Expr *row_length(View view) {
    return view.size[view.rank - 1];
}

Kernel *scan_sort_kernel(Context *cx, ScanSort work);
Expr *scan_sort_blocks(Context *cx, const ScanSort *work);
const char *phase_name(Phase phase);
