// The table of element types, and conversions between them as PyTorch makes them.
#include "ir/dtype.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const DTypeInfo dtypes[DT_COUNT] = {
    [DT_BOOL] = {"b8", "bool", 1, CLASS_BOOL, .max = 1},
    [DT_U8] = {"u8", "uint8", 1, CLASS_INT, .max = UINT8_MAX},
    [DT_I8] = {"i8", "int8", 1, CLASS_INT, .min = INT8_MIN, .max = INT8_MAX},
    [DT_I16] = {"i16", "int16", 2, CLASS_INT, .min = INT16_MIN, .max = INT16_MAX},
    [DT_I32] = {"i32", "int32", 4, CLASS_INT, .min = INT32_MIN, .max = INT32_MAX},
    [DT_I64] = {"i64", "int64", 8, CLASS_INT, .min = INT64_MIN, .max = INT64_MAX},
    [DT_F16] = {"f16", "float16", 2, CLASS_FLOAT, .exponent_bits = 5, .mantissa_bits = 10},
    [DT_BF16] = {"bf16", "bfloat16", 2, CLASS_FLOAT, .exponent_bits = 8, .mantissa_bits = 7},
    [DT_F32] = {"f32", "float32", 4, CLASS_FLOAT, .exponent_bits = 8, .mantissa_bits = 23},
    [DT_F64] = {"f64", "float64", 8, CLASS_FLOAT, .exponent_bits = 11, .mantissa_bits = 52},
    [DT_F8E4M3] = {"f8e4m3fn", "float8_e4m3fn", 1, CLASS_FLOAT, .exponent_bits = 4,
                   .mantissa_bits = 3},
    [DT_F8E5M2] = {"f8e5m2", "float8_e5m2", 1, CLASS_FLOAT, .exponent_bits = 5, .mantissa_bits = 2},
    [DT_C64] = {"c64", "complex64", 8, .class = CLASS_COMPLEX},
    [DT_U16] = {"u16", "uint16", 2, CLASS_INT, .max = UINT16_MAX},
    [DT_U32] = {"u32", "uint32", 4, CLASS_INT, .max = UINT32_MAX},
    [DT_U64] = {"u64", "uint64", 8, CLASS_INT, .max = INT64_MAX},
    [DT_F8E8M0] = {"f8e8m0fnu", "float8_e8m0fnu", 1, CLASS_FLOAT, .exponent_bits = 8},
    [DT_INDEX] = {"index", "", 8, CLASS_INT, .min = INT64_MIN, .max = INT64_MAX},
};

static const struct {
    const char *name;
    DType dtype;
} aliases[] = {{"short", DT_I16}, {"int", DT_I32},    {"long", DT_I64},  {"half", DT_F16},
               {"float", DT_F32}, {"double", DT_F64}, {"cfloat", DT_C64}};

const DTypeInfo *dtype_info(DType dtype) {
    return &dtypes[dtype];
}

bool dtype_from_name(const char *name, DType *dtype) {
    for (*dtype = 0; *dtype < DT_INDEX; ++*dtype)
        if (!strcmp(name, dtypes[*dtype].name) || !strcmp(name, dtypes[*dtype].torch_name))
            return true;
    for (int i = 0; i < COUNT_OF(aliases); i++) {
        *dtype = aliases[i].dtype;
        if (!strcmp(name, aliases[i].name))
            return true;
    }
    return false;
}

bool dtype_holds(DType to, DType from) {
    const DTypeInfo *wide = &dtypes[to], *narrow = &dtypes[from];
    if (to == DT_F8E8M0 || from == DT_U64)
        return to == from;
    if (to == from || from == DT_BOOL)
        return true;
    if (is_float(to) && is_float(from))
        return wide->exponent_bits >= narrow->exponent_bits &&
               wide->mantissa_bits >= narrow->mantissa_bits;
    if (is_float(to) && is_integer(from))
        return narrow->max >> (wide->mantissa_bits + 1) == 0;
    return is_integer(to) && is_integer(from) && wide->min <= narrow->min &&
           wide->max >= narrow->max;
}

DType dtype_promote(DType a, DType b) {
    if (dtypes[a].class != dtypes[b].class)
        return dtypes[a].class > dtypes[b].class ? a : b;
    if (dtype_holds(a, b))
        return a;
    return dtype_holds(b, a)                        ? b
           : is_float(a)                            ? DT_F32
           : MAX(dtype_size(a), dtype_size(b)) == 1 ? DT_I16
                                                    : DT_I64;
}

// float8_e8m0fnu is a float32's exponent alone: no sign, no zero and no infinity. Ties go up. Its
// least value, 2^-127, lies among a float32's subnormals.
static uint32_t exponent_encode(uint32_t bits) {
    bits &= INT32_MAX;
    return bits < 3U << 21 ? 0 : MIN((bits + (1U << 22)) >> 23, UINT8_MAX);
}

// Rounds to nearest even. float8_e4m3fn has no infinity: it saturates.
static uint32_t narrow_encode(DType dtype, float value) {
    int mantissa = dtypes[dtype].mantissa_bits, exponent = dtypes[dtype].exponent_bits;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (dtype == DT_F8E8M0)
        return exponent_encode(bits);
    uint32_t sign = bits >> 31 << (exponent + mantissa), nan = (1U << (exponent + mantissa)) - 1;
    uint32_t overflow = dtype == DT_F8E4M3 ? nan - 1 : nan >> mantissa << mantissa;
    if (isnan(value))
        return sign | nan;
    bits &= INT32_MAX;
    int bias = (1 << (exponent - 1)) - 1, dropped = 23 - mantissa;
    uint32_t rebias = (uint32_t)(127 - bias) << 23;
    if (bits < rebias + (1U << 23))
        return sign | (uint32_t)nearbyint(ldexp(fabsf(value), bias - 1 + mantissa));
    bits = (bits - rebias + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    return sign | MIN(bits, overflow);
}

static float narrow_decode(DType dtype, uint32_t bits) {
    int mantissa = dtypes[dtype].mantissa_bits, exponent = dtypes[dtype].exponent_bits;
    uint32_t all = (1U << (exponent + mantissa)) - 1, infinity = all >> mantissa << mantissa;
    uint32_t magnitude = bits & all;
    int bias = (1 << (exponent - 1)) - 1;
    float value;
    if (dtype == DT_F8E8M0)
        return bits == all ? NAN : ldexpf(1, (int)bits - bias);
    if (dtype == DT_F8E4M3 ? magnitude == all : magnitude >= infinity) {
        value = magnitude == infinity ? INFINITY : NAN;
    } else if (magnitude >> mantissa == 0) {
        value = ldexpf((float)magnitude, 1 - bias - mantissa);
    } else {
        uint32_t wide = (magnitude << (23 - mantissa)) + ((uint32_t)(127 - bias) << 23);
        memcpy(&value, &wide, sizeof value);
    }
    return bits > all ? -value : value;
}

static int64_t wrap(int64_t value, DType dtype) {
    if (dtype_size(dtype) == 8)
        return value;
    uint64_t least = (uint64_t)dtypes[dtype].min, span = (uint64_t)dtypes[dtype].max - least;
    return (int64_t)((((uint64_t)value - least) & span) + least);
}

// Saturates as the GPU does, to int32 or int64; narrower types then wrap.
static int64_t truncate_float(double value, DType to) {
    const DTypeInfo *limit = &dtypes[to == DT_I32 ? DT_I32 : DT_I64];
    if (isnan(value))
        return 0;
    if (to == DT_U64 && value >= 0x1p63)
        return value >= 0x1p64 ? -1 : (int64_t)(uint64_t)value;
    return value >= (double)limit->max   ? limit->max
           : value <= (double)limit->min ? limit->min
                                         : (int64_t)value;
}

Scalar scalar_convert(Scalar value, DType from, DType to) {
    float parts[2] = {0};
    if (from == DT_C64 && to != DT_C64) {
        memcpy(parts, &value, sizeof parts);
        value.f = to == DT_BOOL && parts[1] != 0 ? 1 : parts[0];
        from = DT_F32;
    }
    if (to == DT_BOOL)
        return (Scalar){.i = is_float(from) ? value.f != 0 : value.i != 0};
    if (is_integer(to))
        return (Scalar){.i = wrap(is_float(from) ? truncate_float(value.f, to) : value.i, to)};
    if (from == DT_U64 && value.i < 0) {
        value.f = to == DT_F64 ? (double)(uint64_t)value.i : (float)(uint64_t)value.i;
        from = DT_F64;
    }
    if (to == DT_F64)
        return (Scalar){.f = is_float(from) ? value.f : (double)value.i};
    if (from == DT_C64)
        return value;
    parts[0] = is_float(from) ? (float)value.f : (float)value.i;
    if (to == DT_C64)
        memcpy(&value, parts, sizeof parts);
    else
        value.f = to == DT_F32 ? parts[0] : narrow_decode(to, narrow_encode(to, parts[0]));
    return value;
}

Scalar scalar_extreme(DType dtype, bool greatest) {
    if (is_float(dtype))
        return (Scalar){.f = greatest ? INFINITY : -INFINITY};
    if (dtype == DT_U64)
        return (Scalar){.i = -greatest};
    return (Scalar){.i = greatest ? dtypes[dtype].max : dtypes[dtype].min};
}

// Memory is little-endian, as on every host that CUDA supports.
Scalar scalar_load(DType dtype, const void *base, int64_t index) {
    const char *at = (const char *)base + index * dtypes[dtype].size;
    Scalar value = {0};
    if (dtype == DT_F32) {
        float single;
        memcpy(&single, at, sizeof single);
        return (Scalar){.f = single};
    }
    memcpy(&value, at, (size_t)dtypes[dtype].size);
    if (is_narrow(dtype))
        return (Scalar){.f = narrow_decode(dtype, (uint32_t)value.i)};
    return dtype == DT_BOOL ? (Scalar){.i = value.i != 0} : (Scalar){.i = wrap(value.i, dtype)};
}

void scalar_store(DType dtype, void *base, int64_t index, Scalar value) {
    char *at = (char *)base + index * dtypes[dtype].size;
    if (dtype == DT_F32) {
        float single = (float)value.f;
        memcpy(at, &single, sizeof single);
        return;
    }
    if (is_narrow(dtype))
        value.i = narrow_encode(dtype, (float)value.f);
    memcpy(at, &value, (size_t)dtypes[dtype].size);
}

// The host program may have set a locale whose decimal mark is a comma.
static locale_t enter_c_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : (locale_t)0;
}

static void leave_c_locale(locale_t previous) {
    if (previous)
        freelocale(uselocale(previous));
}

double float_from_text(const char *text) {
    locale_t previous = enter_c_locale();
    double value = strtod(text, NULL);
    leave_c_locale(previous);
    return value;
}

const char *float_text(Context *cx, double value, bool single) {
    if (!isfinite(value))
        return isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
    char digits[40];
    locale_t previous = enter_c_locale();
    for (int precision = 6; precision <= 17; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    leave_c_locale(previous);
    return format(cx, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}
