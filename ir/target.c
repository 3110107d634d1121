// The GPUs that fxcc knows.
#include "ir/target.h"

// Measured on an H100 SXM, and used for every GPU.
static const Rates h100_rates = {
    .launch = 1.5,
    .library_launch = 4,
    .bytes = 21e3,
    .instructions = 190e3,
    .lone_speedup = 1.6,
    .latency = 0.6,
    .cluster_meeting = 1,
    .memory_meeting = 1.5,
    .cluster_merge = 2,
    .cluster_packet = 0.65,
    .cluster_share = 0.85,
    .transposed = 0.3,
    .reloaded = 0.8,
    .recomputing = 1.3,
    .small_cluster = 1.3,
    .large_cluster = 1.6,
    .single_elements = 1.6,
    .overlap = 0.1,
    .roomy_registers = 80,
};

Target target_for(Context *cx, int arch, int multiprocessors) {
    static const Target known[] = {
        {75, 40, 1024, 64 << 10, 1},    {80, 108, 2048, 163 << 10, 1},
        {86, 84, 1536, 99 << 10, 1},    {87, 16, 1536, 163 << 10, 1},
        {88, 16, 1536, 99 << 10, 1},    {89, 128, 1536, 99 << 10, 1},
        {90, 132, 2048, 227 << 10, 16}, {100, 148, 2048, 227 << 10, 16},
        {101, 20, 1536, 227 << 10, 8},  {103, 148, 2048, 227 << 10, 16},
        {110, 20, 1536, 227 << 10, 8},  {120, 170, 1536, 99 << 10, 8},
    };
    arch = arch ? arch : 90;
    if (arch < known[0].arch || multiprocessors < 0)
        fail(cx, FAIL_ARGUMENT,
             "sm_%d with %d multiprocessors is no GPU that fxcc supports; use sm_%d or later", arch,
             multiprocessors, known[0].arch);
    int at = COUNT_OF(known) - 1;
    while (known[at].arch > arch)
        at--;
    Target target = known[at];
    target.arch = arch;
    target.multiprocessors = multiprocessors ? multiprocessors : target.multiprocessors;
    target.registers = 64 << 10;
    target.rates = h100_rates;
    return target;
}
