// cuDNN's graph interface. cudnn_graphs.c states a problem as operations; cudnn.c finds an engine
// for them and runs it.
#pragma once

#include "runtime/library/problem.h"

#define TYPE(name, ours) typedef ours name;
#define CALL(...)
#define CONSTANT(name, value) enum { name = (value) };
#include "runtime/library/cudnn.def"

enum { MOST_DESCRIPTORS = 96, MOST_SCALARS = 2 };

typedef struct {
#define TYPE(...)
#define CALL(result, name, parameters) result(*name) parameters; // NOLINT(*-macro-parentheses)
#define CONSTANT(...)
#include "runtime/library/cudnn.def"
    void *handle;
} Cudnn;

// The tensors that a launch points to are numbered from 1: the operands, then the scalars.
typedef struct {
    void *plan;
    void *descriptors[MOST_DESCRIPTORS]; // all that it owns
    int descriptor_count;
    int operand_count, scalar_count;
    float scalars[MOST_SCALARS];
} Execution;

typedef struct {
    Context *cx;
    const Cudnn *dnn;
    const Problem *problem;
    Execution *execution;
    VEC(void *) operations;
    int virtual_count;
} Builder;

// A count of zero leaves it out.
typedef struct {
    int name, type;
    int64_t count;
    const void *values;
} Attribute;

#define NUMBER(name, value) ((Attribute){name, CUDNN_TYPE_INT64, 1, &(int64_t){value}})
#define CHOICE(name, type, value) ((Attribute){name, type, 1, &(int){value}})
#define LINK(name, descriptor)                                                                     \
    ((Attribute){name, CUDNN_TYPE_BACKEND_DESCRIPTOR, (descriptor) != NULL,                        \
                 (const void *)&(void *){descriptor}})
#define ATTRIBUTES(...) ((Attribute[]){__VA_ARGS__, {.count = -1}})

// A finished descriptor, which the execution owns.
void *cudnn_describe(Builder *builder, int type, const Attribute *attributes);
// Adds the operations of the builder's problem.
void describe_problem(Builder *builder);
