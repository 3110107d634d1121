// cuDNN's graph interface. cudnn_graphs.c and cudnn_attention.c state a problem as operations;
// cudnn.c finds an engine for them and runs it.
#pragma once

#include "runtime/library/problem.h"

#define TYPE(name, ours) typedef ours name;
#define CALL(...)
#define CONSTANT(name, value) enum { name = (value) };
#include "runtime/library/cudnn.def"

enum { MOST_DESCRIPTORS = 192, MOST_TENSORS = 24 };

typedef struct {
#define TYPE(...)
#define CALL(result, name, parameters) result(*name) parameters; // NOLINT(*-macro-parentheses)
#define CONSTANT(...)
#include "runtime/library/cudnn.def"
    void *handle;
} Cudnn;

// Where a launch finds a tensor. Its id is its place in the list, from 1.
typedef struct {
    enum { IN_OPERAND, BY_VALUE, IN_SCRATCH } kind;
    int64_t place; // an operand's slot, or an offset in the scratch
    union {
        float real;
        int32_t integer;
    } scalar;
} Residence;

typedef struct {
    void *plan;
    void *descriptors[MOST_DESCRIPTORS]; // all that it owns
    Residence tensors[MOST_TENSORS];
    int descriptor_count, tensor_count;
    int64_t tensor_bytes; // of the scratch; the engine's own part follows them
} Execution;

typedef struct {
    Context *cx;
    const Cudnn *dnn;
    const Problem *problem;
    Execution *execution;
    VEC(void *) operations;
    int virtual_count;
    Text outline; // the kinds of descriptor and their attributes, in order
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

// cudnn_graphs.c
int cudnn_type(DType dtype);
// cuDNN tells a layout by all the strides, even those of dimensions of size 1.
Operand with_dense_strides(Operand tensor, bool channels_last);
// Without a residence, it is virtual: it passes between operations, and need never reach memory.
void *describe_tensor(Builder *builder, Operand tensor, const Residence *residence);
void add_operation(Builder *builder, int type, const Attribute *attributes);

// cudnn_attention.c
void describe_attention(Builder *builder);
void describe_attention_backward(Builder *builder);
