// Element types, their promotion rules, and how a value of each sits in memory.
#pragma once

#include "ir/context.h"

// The order up to DT_INDEX is that of fxcc_dtype.
typedef enum {
    DT_BOOL,
    DT_U8,
    DT_I8,
    DT_I16,
    DT_I32,
    DT_I64,
    DT_F16,
    DT_BF16,
    DT_F32,
    DT_F64,
    DT_F8E4M3,
    DT_F8E5M2,
    DT_C64,
    DT_U16,
    DT_U32,
    DT_U64,
    DT_F8E8M0,
    DT_INDEX, // a mathematical integer: sizes and indices, never stored
    DT_COUNT,
} DType;

typedef enum { CLASS_BOOL, CLASS_INT, CLASS_FLOAT, CLASS_COMPLEX } TypeClass;

typedef struct {
    const char *name;       // as annotations print it
    const char *torch_name; // after "torch."
    int size;
    TypeClass class;
    int exponent_bits, mantissa_bits; // floats
    int64_t min, max;                 // integers; a u64 above `max` is held as a negative number
} DTypeInfo;

// Floats of every width are held as `f`; integers, booleans and a complex's bits as `i`.
typedef union {
    int64_t i;
    double f;
} Scalar;

const DTypeInfo *dtype_info(DType dtype);
// Takes either spelling, and torch's aliases such as "long".
bool dtype_from_name(const char *name, DType *dtype);

static inline int dtype_size(DType dtype) {
    return dtype_info(dtype)->size;
}
static inline const char *dtype_name(DType dtype) {
    return dtype_info(dtype)->name;
}
static inline bool is_float(DType dtype) {
    return dtype_info(dtype)->class == CLASS_FLOAT;
}
static inline bool is_integer(DType dtype) {
    return dtype_info(dtype)->class == CLASS_INT;
}
// A float that is computed as float32 and then rounded.
static inline bool is_narrow(DType dtype) {
    return is_float(dtype) && dtype_size(dtype) < 4;
}
static inline DType compute_type(DType dtype) {
    return is_narrow(dtype) ? DT_F32 : dtype;
}

DType dtype_promote(DType a, DType b);
// Whether every value of `from` is also one of `to`.
bool dtype_holds(DType to, DType from);

Scalar scalar_convert(Scalar value, DType from, DType to);
// The greatest (or least) value: an infinity for floats.
Scalar scalar_extreme(DType dtype, bool greatest);
Scalar scalar_load(DType dtype, const void *base, int64_t index);
void scalar_store(DType dtype, void *base, int64_t index, Scalar value);
// The shortest decimal that reads back as `value`, in any locale; it always looks like a float.
const char *float_text(Context *cx, double value, bool single);
double float_from_text(const char *text);
