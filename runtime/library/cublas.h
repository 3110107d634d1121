// cuBLASLt's types and constants, declared here so that fxcc builds without the toolkit.
// tests/cuda/libraries.c holds them against NVIDIA's header.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t data[8];
} MatmulAlgo;

typedef struct {
    MatmulAlgo algo;
    size_t workspaceSize;
    int state;
    float wavesCount;
    int reserved[4];
} HeuristicResult;

#ifndef CUBLAS_VER_MAJOR
#define TYPE(name, ours) typedef ours name;
#define CALL(...)
#define CONSTANT(name, value) enum { name = (value) };
#include "runtime/library/cublas.def"
#endif
