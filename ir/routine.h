// Calls of the routines in ir/routines.def. Lowering gives their operands any strides, and each
// output a dense buffer of its own; passes/library/ then gives them the layouts that they demand.
#pragma once

#include "ir/kernel.h"
#include "ir/target.h"

enum { MOST_SPATIAL = 3 };
enum { FEW_QUERIES = 8 };    // that attention is generated for, at any number of keys
enum { KEYS_IN_TILE = 128 }; // of cuDNN's attention

// A key whose bias is this far below another's has no weight, unless scores differ by as much.
// Masks are written with -inf, with -65504 or with a dtype's least value.
#define HIDING_BIAS (-6e4)

#define FOR_EACH_SIDE(prefix, name)                                                                \
    ATTRIBUTE(prefix, name "0", INDEX)                                                             \
    ATTRIBUTE(prefix##_1, name "1", INDEX) ATTRIBUTE(prefix##_2, name "2", INDEX)
#define CONVOLUTION_SETTINGS(row)                                                                  \
    ATTRIBUTE(row##_GROUPS, "groups", INDEX)                                                       \
    FOR_EACH_SIDE(row##_STRIDE, "stride")                                                          \
    FOR_EACH_SIDE(row##_PADDING, "padding")                                                        \
    FOR_EACH_SIDE(row##_DILATION, "dilation") ATTRIBUTE(row##_TF32, "tf32?", BOOL)

// Attention and its backward pass have these in the same slots.
#define ATTENTION_INPUTS(row)                                                                      \
    INPUT(row##_QUERY, "query", 4, ROWS)                                                           \
    INPUT(row##_KEY, "key", 4, ROWS)                                                               \
    INPUT(row##_VALUE, "value", 4, ROWS)                                                           \
    INPUT(row##_BIAS, "bias?", 4, SHARED_ROWS)                                                     \
    INPUT(row##_SEED, "seed?", 4, DENSE)                                                           \
    INPUT(row##_OFFSET, "offset?", 4, DENSE)
#define ATTENTION_SETTINGS(row)                                                                    \
    ATTRIBUTE(row##_SCALE, "scale", F64)                                                           \
    ATTRIBUTE(row##_CAUSAL, "causal", BOOL)                                                        \
    ATTRIBUTE(row##_DROPOUT, "dropout?", F64)                                                      \
    ATTRIBUTE(row##_AHEAD, "ahead?", INDEX) ATTRIBUTE(row##_WINDOW, "window?", INDEX)

typedef enum {
#define ROUTINE(kind, ...) ROUTINE_##kind,
#include "ir/routines.def"
    ROUTINE_COUNT,
    ROUTINE_EXTERNAL, // see ir/external.h
} RoutineKind;

// The slots of each routine's operands, and of its attributes.
#define ROUTINE(kind, name, library, describe, reference, operands, attributes)                    \
    enum { operands kind##_OPERANDS };                                                             \
    enum { attributes kind##_ATTRIBUTES };
#define INPUT(slot, ...) slot,
#define OUTPUT(slot, ...) slot,
#define ATTRIBUTE(slot, ...) slot,
#include "ir/routines.def"

typedef enum {
    LAYOUT_DENSE,       // row-major
    LAYOUT_MATRIX,      // a stack of matrices, in which either side is adjacent
    LAYOUT_IMAGE,       // dense, with the channels fastest where tensor cores gain by it
    LAYOUT_ROWS,        // the last dimension is adjacent, and every row is aligned
    LAYOUT_SHARED_ROWS, // the same, but the first two dimensions may broadcast
} Layout;

typedef struct {
    const char *name; // with a last "?" where it may be absent
    int most_rank;
    Layout layout;
    bool is_output;
} OperandRow;

typedef struct {
    const char *name; // with a last "?" where it is zero unless given
    DType dtype;
} AttributeRow;

typedef struct {
    RoutineKind kind;
    const char *name;
    int operand_count, attribute_count;
    const OperandRow *operands;
    const AttributeRow *attributes;
} RoutineRow;

typedef struct Argument Argument;

struct Routine {
    const RoutineRow *row;
    View *operands;    // by slot; one that is absent has no buffer
    Expr **attributes; // by slot
    int node;
    Argument *arguments, *results; // of an external step: two lists
};

const RoutineRow *routine_row(RoutineKind kind);
// NULL where there is none.
const RoutineRow *routine_named(const char *name);
int input_count(const RoutineRow *row);
bool is_optional(const OperandRow *operand);
// The slot of the flag that lets tensor cores round float32 factors to TF32, or -1.
int tf32_slot(const RoutineRow *row);
bool uses_tf32(const Routine *routine);

static inline bool is_attention(const RoutineRow *row) {
    return row->kind == ROUTINE_ATTENTION || row->kind == ROUTINE_BACKWARD;
}

// Whether cuBLASLt and cuDNN compute in it.
static inline bool is_library_dtype(DType dtype) {
    return is_float(dtype) && dtype_size(dtype) > 1;
}

static inline bool multiplies_float8(const Target *target, DType a, DType b) {
    return target->arch >= 89 && (a == DT_F8E4M3 || b == DT_F8E4M3);
}

// A call whose operands are all absent and whose attributes are unset, or zero if optional.
Routine *routine_new(Context *cx, const RoutineRow *row, int node);
Kernel *kernel_calling(Context *cx, Routine *routine);
// The kernel's routine if it is of this kind, else NULL.
Routine *call_of(const Kernel *kernel, RoutineKind kind);
// The bias of a call of attention or of its backward pass, or NULL.
View *bias_of_call(const Kernel *kernel);
// Whether its operands and attributes are what its row asks for.
bool fits_row(const Routine *routine);
