// What tests can see and set of the mock CUDA driver. It serves one thread.
#pragma once

#include "runtime/cuda/driver.h"

enum { MOCK_GPUS = 2, MOCK_LAUNCHES = 8, MOCK_ARGUMENTS = 8, MOCK_CONTEXT_DEPTH = 8 };

struct CUctx_st {
    CUdevice gpu;
};

struct CUgraph_st {
    double microseconds;
};

struct CUstream_st {
    bool is_non_blocking;
    struct CUgraph_st *capture; // NULL unless it is being captured
};

typedef struct {
    char name[64];
    LaunchConfig config;
    CUcontext context;
    bool overlaps;
    uint64_t arguments[MOCK_ARGUMENTS];
} MockLaunch;

typedef struct {
    // Set by the test.
    CUresult init_result;
    int version;          // of CUDA, if not 13000
    int arch;             // if not 90
    int largest_cluster;  // if not 16
    int memory_kilohertz; // zero where the driver does not know it
    bool refuses_ptx;
    size_t free_bytes;
    int calls_until_failure;     // counts down the calls that may fail; the one that reaches 0 does
    const char *parameter_sizes; // a digit for each argument to record, such as "884"
    double kernel_microseconds;  // of a kernel other than the timer's own
    double (*kernel_time)(const LaunchConfig *config, const char *name); // if set, in its place
    bool host_is_capturing; // on a blocking stream, in global mode

    int violations; // calls that a real driver would refuse, or that would spoil the host's capture
    int live;       // allocations, streams, events, graphs, libraries and retained contexts
    int calls, allocations, libraries_loaded, launch_count;
    MockLaunch launches[MOCK_LAUNCHES]; // the first few
    double clock;                       // microseconds of simulated GPU time
    struct CUctx_st primary[MOCK_GPUS];
    CUcontext contexts[MOCK_CONTEXT_DEPTH];
    int context_depth;
    CUstreamCaptureMode capture_mode;
} Mock;

extern Mock mock;

#define MOCK_BYTES_PER_MICROSECOND 3e6
