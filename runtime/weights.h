// The inputs whose values a program holds: an export's weights, which every instance on a device
// shares, and its state, of which each instance has a copy. They follow the host's own inputs.
#pragma once

#include "grammar/archive/archive.h"
#include "ir/executable.h"
#include "runtime/api.h"

#include <stdatomic.h>

// One storage, in host memory.
typedef struct {
    Bytes bytes;
    uint64_t checksum; // in a bundle
} Blob;

// The zero value holds nothing.
typedef struct Weights {
    IntList blob_of; // for each held input
    VEC(Blob) blobs;
    // Optional. Fails if the file that they lie in is damaged; that takes reading all of it.
    void (*check)(Context *cx, const struct Weights *weights);
    const char *name;
    Bytes file;
    atomic_bool is_checked;
} Weights;

// Where the values of the held inputs are to come from.
typedef VEC(struct Supply) Supplies;

// Moves behind the others the inputs of an export that `options` or `archive` has values for, and
// drops those that nothing reads. `archive` may be NULL.
Supplies choose_held_inputs(Context *cx, Graph *graph, const fxcc_program_options *options,
                            const Archive *archive);
// Gives them their blobs, and marks as constant those that the graph does not write.
void hold_inputs(Context *cx, Weights *weights, Signature *signature, Supplies supplies);
void require_blobs_fit(Context *cx, const Weights *weights, const Signature *signature);
void check_weights(Context *cx, const Weights *weights);
// Copies the blobs into `cx`, so that the caller's memory may go.
void own_weights(Context *cx, Weights *weights);
// "'a', 'b' and 3 more": PyTorch's names of those of the host's inputs that are an export's
// weights. NULL if there are none.
const char *unheld_weights_text(Context *cx, const Graph *graph);
