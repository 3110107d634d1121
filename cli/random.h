// Random inputs, made at about the speed of memory.
#pragma once

#include "problem.h"

typedef struct {
    uint64_t state;
    bool is_positive;    // floats lie in [0.5, 1.5); otherwise they are close to standard normal
    fxcc_interval range; // of integers
} Generator;

// Each input has a stream of its own, so giving one from a file leaves the others as they were.
Generator generator_for(uint64_t seed, int input, bool is_positive);
// Booleans are 0 or 1, and so are integers until the caller sets the range.
void fill_random(Generator *generator, fxcc_dtype dtype, void *data, size_t count);
