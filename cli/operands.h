// A job's tensors in device memory: putting the inputs there, launching, and fetching the results.
#pragma once

#include "job.h"

// Which random float inputs are kept positive, as a variance or the operand of a log must be.
typedef enum { POSITIVE_NONE, POSITIVE_SMALLER, POSITIVE_ALL } Positives;

typedef struct {
    uint64_t seed;
    Positives positives;
    bool repeats; // a few megabytes of random values are used over and over, which is quicker
} Randomness;

// They serve every job of one graph on one device. The zero value can be freed.
typedef struct {
    fxcc_device *device;
    int input_count, output_count;            // of those that the host passes
    void **input_storages, **output_storages; // NULL but for the ports that own theirs
    void **first_elements;                    // of the inputs
    void *workspace;
    size_t workspace_bytes;
} Operands;

bool operands_create(Problem *problem, Operands *operands, const Job *job, Randomness randomness);
void operands_free(Operands *operands);

// Fills in a launch of `job`, with a workspace that is large enough. `seed` may be NULL.
bool operands_bind(Problem *problem, Operands *operands, const Job *job, const uint64_t *seed,
                   fxcc_launch *launch);
// Runs the job once on fresh operands. The results are its outputs in order, then its mutated
// inputs; the caller frees them even after a failure.
bool run_job(Problem *problem, const Job *job, Randomness randomness, const uint64_t *seed,
             TensorList *results);
// The tensors that run_job would give the job. The caller frees them even after a failure.
bool draw_inputs(Problem *problem, const Job *job, Randomness randomness, TensorList *inputs);
