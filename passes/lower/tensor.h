// Tensors as lowering sees them: strided views with eager PyTorch's strides. An op reads them at
// explicit indices inside a loop, and the loop's one store becomes a kernel.
#pragma once

#include "ir/axes.h"
#include "ir/plan.h"

typedef struct Tensor Tensor;

// Mutation gives a storage a new buffer, which every view of it then reads.
typedef struct Storage {
    Buffer *buffer;
    Buffer *input;         // the caller's memory, if the storage is an input's
    VEC(Tensor *) written; // the views of that memory that were mutated
    // A view as another dtype is a copy of `original`, which then had the buffer `copied`.
    const struct Storage *original;
    const Buffer *copied;
    // Where the buffer was made for a view with gaps, that view can be read from its source
    // instead.
    const struct Gapped *gapped;
} Storage;

struct Tensor {
    Storage *storage;
    DType dtype;
    int rank;
    Expr *size[MAX_RANK], *stride[MAX_RANK], *offset;
};

typedef struct {
    Context *cx;
    Plan *plan;
    int node;    // the graph node being lowered; -1 outside any
    Map values;  // name -> Value
    Map ops;     // name -> its rows, parsed when first called
    Map windows; // buffer of max pooling's indices -> the windows that they point into
    Map checks;  // a check of an index, without its node -> the first such
    int draws;   // seeds handed to ops that name none
    const struct OpRow *library_rows; // the table of the outermost library call being lowered
    // For external steps.
    Map readers, group_sizes, schemas;
} Lowering;

// Fails if the storage is a copy that a mutation has left behind.
void require_current(Context *cx, const Storage *storage);
Tensor *tensor_copy_view(Context *cx, const Tensor *tensor);
View tensor_view(const Tensor *tensor);
Expr *tensor_elements(Context *cx, const Tensor *tensor);
// Elements from the first of the view to just past its last.
Expr *tensor_span(Context *cx, const Tensor *tensor);
Expr *tensor_offset(Context *cx, const Tensor *tensor, Expr *const *at);
Expr *tensor_read(Context *cx, const Tensor *tensor, Expr *const *at);
// Reads at indices that may lie outside the tensor, and ands into `inside` whether they do not.
Expr *tensor_read_predicated(Context *cx, const Tensor *tensor, Expr *const *at, Expr **inside);
bool tensor_is_empty(Context *cx, const Tensor *tensor);
bool same_sizes(Context *cx, const Tensor *a, const Tensor *b);
// "f32[2, s0]"
const char *tensor_text(Context *cx, const Tensor *tensor);
void require_rank(Context *cx, int rank);
// A view in which a 0-d tensor has one dimension of size 1.
Tensor *at_least_1d(Context *cx, const Tensor *tensor);

// The order that eager gives a pointwise result of `operands`, which broadcast to `size`.
int *pointwise_order(Context *cx, int rank, Expr *const *size, Tensor *const *operands, int count);
int *tensor_order(Context *cx, const Tensor *tensor);
// Channels-last where the strides suggest it, else row-major: what cat, padding and pooling keep.
const int *suggested_order(Context *cx, const Tensor *tensor);
// Whether the view holds each element of a range of its storage exactly once.
bool tensor_is_dense(Context *cx, const Tensor *tensor);
// Whether each stride steps past all that the smaller ones reach, so that no elements overlap.
bool tensor_is_nested(Context *cx, const Tensor *view);
// Widens `size` to also hold `operand`.
void broadcast_with(Context *cx, int *rank, Expr **size, const Tensor *operand);
Tensor *tensor_expand(Context *cx, const Tensor *tensor, int rank, Expr *const *size);
// The position of `at` among the points of `size` in row-major order, and the reverse.
Expr *flatten_index(Context *cx, int rank, Expr *const *size, Expr *const *at);
void unflatten_index(Context *cx, int rank, Expr *const *size, Expr *flat, Expr **at);

// One axis for each dimension of a result. Reductions add theirs with kernel_add_axis.
typedef struct {
    Lowering *lowering;
    Kernel *kernel;
    int rank;
    Expr *at[MAX_RANK];
} Loop;

Loop loop_over(Lowering *lowering, int rank, Expr *const *size);
// Reads an operand that broadcasts to the loop's sizes.
Expr *loop_read(const Loop *loop, const Tensor *operand);
// Ends the loop with a new dense tensor of `value`. A loop may be ended several times.
Tensor *loop_store(const Loop *loop, Expr *value, const int *order);
// Ends the loop with a store at `at` of a tensor that has other writers too. The caller may set the
// store's mask, mode and is_piece.
Store *loop_store_at(const Loop *loop, const Tensor *target, Expr *const *at, Expr *value);

// The kernel that loop_store made for the buffer, or NULL if there is none among the latest.
const Kernel *recent_definition(const Lowering *lowering, const Buffer *buffer);

// A dense tensor that no kernel has written yet.
Tensor *tensor_allocate(Lowering *lowering, DType dtype, int rank, Expr *const *size,
                        const int *order);
Tensor *tensor_convert(Lowering *lowering, const Tensor *tensor, DType dtype, const int *order);
// Adds a kernel that stores `source`, of the same sizes, into the memory that `target` views.
void store_into(Lowering *lowering, View target, const Tensor *source);
// `result` has just been defined as a changed copy of `base`. The kernels that are added between
// these two calls store only the changes into it, and run instead if it can take base's memory.
int begin_patch(const Lowering *lowering);
void end_patch(Lowering *lowering, int begun, const Tensor *base, const Tensor *result);
// A buffer like that of `view`'s storage, but holding `source` where `view` lies.
Buffer *overwritten(Lowering *lowering, const Tensor *view, const Tensor *source);
// A new tensor of `source` with the dtype, sizes and strides of `like`, gaps included.
Tensor *tensor_in_place_of(Lowering *lowering, const Tensor *like, const Tensor *source);
// Records that the view's elements have changed, so that an input gets them back.
void note_written(Context *cx, Tensor *view);
// `source` broadcasts and converts to `target`, whose other views see the change.
void tensor_assign(Lowering *lowering, Tensor *target, const Tensor *source);
