// The GPUs that fxcc knows.
#include "ir/target.h"

// Measured on an H100 SXM, and used for every GPU. The speeds of memory and arithmetic are its own.
static const Rates h100_rates = {
    .launch = 1.5,
    .library_launch = 4,
    .lone_speedup = 1.6,
};

void set_speeds(Target *target, double gigabytes_per_second, double megahertz) {
    enum { LANES = 128 }; // that a multiprocessor issues in a cycle
    const double of_memory = 0.827, of_arithmetic = 0.7497; // the shares that an H100 reaches
    target->rates.bytes = of_memory * 1e3 * gigabytes_per_second / target->multiprocessors;
    target->rates.instructions = of_arithmetic * LANES * megahertz;
}

Target target_for(Context *cx, int arch, int multiprocessors) {
    // clang-format off
    static const struct {
        Target target;
        int gigabytes_per_second, megahertz;
    } known[] = {
        {{75,  40,  1024, 64 << 10,  1,  4 << 20},   320,  1590}, // T4
        {{80,  108, 2048, 163 << 10, 1,  40 << 20},  2039, 1410}, // A100
        {{86,  84,  1536, 99 << 10,  1,  6 << 20},   696,  1740}, // A40
        {{87,  16,  1536, 163 << 10, 1,  4 << 20},   205,  1300}, // Orin
        {{88,  16,  1536, 99 << 10,  1,  4 << 20},   205,  1300},
        {{89,  128, 1536, 99 << 10,  1,  72 << 20},  1008, 2520}, // RTX 4090
        {{90,  132, 2048, 227 << 10, 16, 50 << 20},  3352, 1980}, // H100 SXM
        {{100, 148, 2048, 227 << 10, 16, 126 << 20}, 7672, 1965}, // B200
        {{101, 20,  1536, 227 << 10, 8,  32 << 20},  273,  1575}, // Thor
        {{103, 148, 2048, 227 << 10, 16, 126 << 20}, 7672, 1965}, // B300
        {{110, 20,  1536, 227 << 10, 8,  32 << 20},  273,  1575}, // Thor
        {{120, 170, 1536, 99 << 10,  8,  96 << 20},  1792, 2407}, // RTX 5090
    };
    // clang-format on
    arch = arch ? arch : 90;
    if (arch < known[0].target.arch || multiprocessors < 0)
        fail(cx, FAIL_ARGUMENT,
             "sm_%d with %d multiprocessors is no GPU that fxcc supports; use sm_%d or later", arch,
             multiprocessors, known[0].target.arch);
    int at = COUNT_OF(known) - 1;
    while (known[at].target.arch > arch)
        at--;
    Target target = known[at].target;
    target.arch = arch;
    target.rates = h100_rates;
    // Each of any other number of multiprocessors keeps its share of memory's speed.
    set_speeds(&target, known[at].gigabytes_per_second, known[at].megahertz);
    target.multiprocessors = multiprocessors ? multiprocessors : target.multiprocessors;
    return target;
}
