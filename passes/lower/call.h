// The table of ATen ops, and a call to one of its rows with the arguments bound by name.
#pragma once

#include "passes/lower/tensor.h"

typedef enum {
    VALUE_NONE,
    VALUE_TENSOR,
    VALUE_NUMBER,
    VALUE_LIST,
    VALUE_DTYPE,
    VALUE_WORD
} ValueKind;

typedef struct Value Value;
typedef VEC(Value) ValueList;

struct Value {
    ValueKind kind;
    Tensor *tensor;
    Expr *number; // of type DT_INDEX, DT_F64 or DT_BOOL
    ValueList items;
    DType dtype;
    const char *word; // a string, or a name such as torch.channels_last without its "torch."
    const char *keyword;
    Location at;
    bool is_as_traced; // a tensor whose annotation decides its dtype, and whether it is empty
};

typedef struct Call Call;

// A signature lists parameters as `TYPE name=default`, with `*` before those taken only by keyword.
//   Tensor, Mask (a tensor outside type promotion), Any (a tensor or a number), Scalar (a number),
//   Setting (a number outside type promotion), int, bool, ints, Tensors, List, dtype, word,
//   Each (an Any, or a list of them), Complex (a tensor of c64), Value (anything)
//   TYPE?     also takes None
//   =LITERAL  takes only that number or 'word'
// The first row of a name that fits the arguments is taken. Keywords such as `device` that cannot
// change a value are accepted everywhere, and `name_` is `name` assigned to its first argument.
// A name that starts with `$` serves other rows; no graph can spell it.
// A row without a function is another name of the op in its formula.
typedef struct OpRow {
    const char *name, *signature;
    Value (*lower)(Call *call);
    int datum;
    const char *formula; // see formula_evaluate and lower_recipe
} OpRow;

// Each ends with an empty row.
extern const OpRow pointwise_ops[], view_ops[], creation_ops[], reduction_ops[], number_ops[],
    rearrange_ops[], indirect_ops[], scatter_ops[], window_ops[], resample_ops[], random_ops[],
    reinterpret_ops[], composite_ops[], recipe_ops[], scan_ops[], sort_ops[], matmul_ops[],
    scaled_ops[], grouped_ops[], convolution_ops[], attention_ops[], attention_backward_ops[],
    foreach_ops[];
extern const OpRow einsum_ops[], layer_ops[], quantized_ops[], recurrent_ops[], search_ops[],
    shape_ops[], synonym_ops[];

typedef struct {
    const char *type, *name;
    bool optional, keyword_only, has_default;
    Value fallback;
} Formal;

struct Call {
    Context *cx;
    Lowering *lowering;
    const OpRow *row;
    const Formal *formals;
    Value *args;
    int count;
};

bool op_is_known(Lowering *lowering, const char *name);
Value call_op(Lowering *lowering, const char *name, ValueList args);
// Lets one op be written in terms of others: CALL(lowering, "sum", tensor_value(x)).
#define CALL(lowering, name, ...)                                                                  \
    call_op(lowering, name,                                                                        \
            (ValueList){(Value[]){__VA_ARGS__}, COUNT_OF(((Value[]){__VA_ARGS__})), 0})

// A parameter that the row lacks reads as None.
Value arg(const Call *call, const char *name);
static inline bool has_arg(const Call *call, const char *name) {
    return arg(call, name).kind != VALUE_NONE;
}
static inline Tensor *tensor_arg(const Call *call, const char *name) {
    return arg(call, name).tensor;
}
static inline Expr *number_arg(const Call *call, const char *name) {
    return arg(call, name).number;
}
Expr *index_arg(const Call *call, const char *name);
bool bool_arg(const Call *call, const char *name);
DType dtype_arg(const Call *call, const char *name, DType fallback);
// Fills `out`, which holds MAX_RANK, and returns the count.
int ints_arg(const Call *call, const char *name, Expr **out);
// Sets the rank, sizes and strides of `view` from the arguments `size` and `stride`.
void strided_args(const Call *call, Tensor *view);
// Dimensions of a tensor of `rank`; negative ones count from the end.
int dim_arg(const Call *call, const char *name, int rank);
int wrap_dim(Context *cx, Expr *dim, int rank);
// A bit for each dimension listed; None or an empty list means all.
uint32_t dims_arg(const Call *call, const char *name, int rank);
// The order that a `memory_format` argument asks for; without one, that of `like`.
const int *memory_format_arg(const Call *call, const Tensor *like, int rank);

static inline Value tensor_value(Tensor *tensor) {
    return (Value){.kind = VALUE_TENSOR, .tensor = tensor};
}
static inline Value number_value(Expr *number) {
    return (Value){.kind = VALUE_NUMBER, .number = number};
}
Value list_value(Context *cx, const Value *items, int count);
Value ints_value(Context *cx, Expr *const *items, int count);
const char *value_text(Context *cx, Value value);

// The value of a term of the graph: names, literals, arithmetic on numbers, and calls.
Value evaluate_term(Lowering *lowering, const Term *term);
// Python's arithmetic on numbers.
Expr *apply_to_numbers(Context *cx, Op op, Expr *a, Expr *b);
// The integer that OP_FLOOR, OP_CEIL, OP_TRUNC or OP_ROUND makes of a double, as Python's does.
Expr *round_to_size(Context *cx, Op op, Expr *real);
// Functions such as Max and math.ceil. NULL unless `name` is one and the arguments fit it.
Expr *apply_number_function(Context *cx, const char *name, ValueList args);
bool is_number_function(const char *name);
// Returns `number`, or fails if it is too large an expression for a size.
Expr *require_small(Context *cx, Expr *number);
bool names_device(const Term *term);
// Whether the annotation's sizes and strides use only symbols that the graph defines.
bool is_checkable(Lowering *lowering, const Type *type);
// A tensor without a storage; NULL unless the annotation is a tensor's, and checkable.
Tensor *annotated_tensor(Lowering *lowering, const Type *type);
#define DATA_DEPENDENT                                                                             \
    "gives a data-dependent size or number, and fxcc must know those before it launches; split "   \
    "the graph there, and pass the result in"
// Fails with a list of every op in the graph that cannot be compiled.
void require_known_ops(Lowering *lowering);
// Lowers a row whose formula is a recipe: `name = expression;` steps and then the result, written
// like the nodes of a graph, over the row's parameters.
Value lower_recipe(Call *call);
// Recipes have two calls that evaluate their own arguments: `$when(condition, then, otherwise)`,
// and
// `$for(name, count, item)`, which makes a list. False unless `term` is one of them.
bool evaluate_control(Lowering *lowering, const Term *term, Value *value);
#define RECIPE(name, signature, recipe)                                                            \
    { name, signature, lower_recipe, 0, recipe }
Loop loop_over_size_arg(const Call *call);
void require_float(const Call *call, DType dtype);

// A number or a 0-d tensor as a 0-d tensor of `dtype`.
Tensor *tensor_of_scalar(const Call *call, Value scalar, DType dtype);

// The part of dimension `dim` that the arguments `start`, `end` and `step` name.
typedef struct {
    int dim;
    Expr *start, *length, *step;
} Slice;
Slice slice_args(const Call *call, const Tensor *self);
// The same for one `index`.
Slice select_args(const Call *call, const Tensor *self);
Tensor *tensor_slice(Context *cx, const Tensor *tensor, Slice slice);

// PyTorch's result_type: tensors with dimensions outrank 0-d ones, which outrank numbers.
DType promote_values(const Value *values, int count);
// A formula is calls of the scalar ops of ir/ops.def, `gt`, `ge`, `where`, `complex`, `real` and
// `imag`, over literals, which take the type `dtype`, and the parameters of `call`, whose values
// are `operands`. In `a | b`, the second formula is for integers and booleans.
Expr *formula_evaluate(const Call *call, const char *formula, Expr *const *operands, DType dtype);
