// What the passes may assume of the GPU. Tests shrink it, so that small tensors reach every path.
#pragma once

#include "ir/context.h"

// The GPU's speeds, for passes/schedule/cost.c. Times are in microseconds.
typedef struct {
    double launch;         // of any kernel
    double library_launch; // of a library's product, with the time that it takes to fill the GPU
    double bytes, instructions; // that one multiprocessor gets through in a microsecond
    double lone_speedup;        // of its memory, while the others idle
} Rates;

enum { REGISTERS = 64 << 10 }; // of a multiprocessor, on every GPU

typedef struct {
    int arch; // 90 for sm_90
    int multiprocessors;
    int threads_per_multiprocessor;
    int shared_bytes; // that one block may use
    int max_cluster;  // 1 before sm_90
    int cache_bytes;  // of L2
    Rates rates;
} Target;

// What is assumed of a GPU that is not at hand. Zero gives an H100's figure.
Target target_for(Context *cx, int arch, int multiprocessors);
// From the peak bandwidth of the whole GPU's memory, and the clock of its multiprocessors.
void set_speeds(Target *target, double gigabytes_per_second, double megahertz);

// The bytes of L2 that prefetched data may take. With the 50 MB of an H200, 4 and 8 MB gained 3 to
// 4%, and 14 MB lost 14%.
static inline double prefetch_room(const Target *target) {
    return target->cache_bytes / 8.0;
}
