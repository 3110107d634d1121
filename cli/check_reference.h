// The reference evaluator's results for a graph, and whether a device's agree with them.
#pragma once

#include "operands.h"

// It starts with the seed in `randomness` and all else zero.
typedef struct {
    Randomness randomness; // under which the graph yields numbers
    Job job;
    TensorList results;
    fxcc_dtype *rounding; // for each result; NULL unless the reference was made
    const char *spoilt;   // a result in which random inputs leave many NaNs
    Problem problem;
} Reference;

void reference_make(Reference *reference, const Options *options, const GraphFile *graph,
                    const TensorList *given);
void reference_free(Reference *reference);

// Runs the job on the reference's inputs. Gives how its results differ, as lines to print, and an
// empty text if they agree; the caller frees it. NULL after a problem.
char *differences(Problem *problem, const Job *job, const Reference *reference);
