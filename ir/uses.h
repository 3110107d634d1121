// Who reads and writes each buffer, and the order of steps that follows from it.
//
// A buffer holds one value: all its writers come before all its readers. Memory that changes is a
// chain of buffers, each of which `replaces` the one before. So equal loads are equal values
// wherever they stand, and a load may move anywhere between its buffer's last writer and the first
// writer of the replacement.
#pragma once

#include "ir/plan.h"

typedef struct {
    IntList writers, readers; // steps, in order
    IntList whole_writers;    // the writers that do not store a piece
    int replaced_at;          // the first step that overwrites it, or INT_MAX
} Use;

// Steps are numbered by their places in the list that this was found for.
typedef struct {
    KernelList steps;
    BufferList *reads, *writes; // by step
    int *follows;               // by step: for an external one, the one before it; else -1
    Use *by_buffer;
    int buffer_count;
} Uses;

Uses find_uses(Context *cx, const Plan *plan);
// A buffer that was made after find_uses has none.
const Use *use_of(const Uses *uses, const Buffer *buffer);
// The one step that writes the buffer, or NULL.
Kernel *sole_writer(const Uses *uses, const Buffer *buffer);
// Whether anything looks at the buffer: a step, or the caller.
bool is_observed(const Uses *uses, const Buffer *buffer);
// The steps that must end before this one starts; some may be listed twice.
IntList steps_before(Context *cx, const Uses *uses, int step);
// The first step that overwrites something that the kernel reads, or INT_MAX. Its loads may move
// to any step before that.
int reads_last_until(Context *cx, const Uses *uses, const Kernel *kernel);
