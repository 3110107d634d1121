// The CUDA driver, loaded at run time and declared here so that fxcc builds without the toolkit.
// tests/cuda/abi.c holds these declarations against cuda.h.
#pragma once

#include "ir/context.h"

typedef struct {
    unsigned id;
    union {
        int flag;
        uint64_t words[8];
    } value;
} LaunchAttribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    struct CUstream_st *stream;
    LaunchAttribute *attributes;
    unsigned attribute_count;
} LaunchConfig;

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUstreamCaptureMode,
    CUstreamCaptureStatus, CUjit_option, CUlibraryOption;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUlib_st *CUlibrary;
typedef struct CUkern_st *CUkernel;
typedef struct CUfunc_st *CUfunction;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef LaunchConfig CUlaunchConfig;
#endif

enum {
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_INVALID_IMAGE = 200,
    DRIVER_NO_BINARY_FOR_GPU = 209,

    GPU_KILOHERTZ = 13,
    GPU_MULTIPROCESSORS = 16,
    GPU_MEMORY_KILOHERTZ = 36,
    GPU_MEMORY_BUS_BITS = 37,
    GPU_L2_BYTES = 38,
    GPU_THREADS_PER_MULTIPROCESSOR = 39,
    GPU_MAJOR = 75,
    GPU_MINOR = 76,
    GPU_SHARED_BYTES = 97,

    FUNCTION_SHARED_BYTES = 8,
    FUNCTION_LARGE_CLUSTERS = 14,
    LAUNCH_MAY_OVERLAP = 6,
    STREAM_NON_BLOCKING = 1,
    CAPTURE_RELAXED = 2,
};

typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a parameter list takes no more of them
#define CALL(member, symbol, parameters) CUresult(*member) parameters;
#include "runtime/cuda/driver.def"
#undef CALL
} Driver;

// The CUDA that the machine's driver is for, as 1000 * major + 10 * minor, or 0 if there is none.
// This does not start it.
int driver_version(void);
// Whether a driver of that version runs a cubin for the architecture `built` on a `gpu`.
bool cubin_runs_on(int built, int gpu, int version);
// Loads and starts the driver, which then stays for the rest of the process.
void driver_open(Context *cx, Driver *driver);
// Such as "out of memory (CUDA_ERROR_OUT_OF_MEMORY)".
const char *driver_error_text(Context *cx, const Driver *driver, CUresult result);
// Unless `result` is success, fails with "could not ACTION" and the driver's reason.
void driver_check(Context *cx, const Driver *driver, CUresult result, const char *action);
