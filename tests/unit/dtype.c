// Element types: rounding against its definition, conversions at their edges, and promotion.
#include "ir/dtype.h"

#include "tests/unit/unit.h"

#include <float.h>
#include <math.h>

static double decode(DType dtype, uint16_t bits) {
    return scalar_load(dtype, &bits, 0).f;
}

static double rounded(DType dtype, double value) {
    return scalar_convert((Scalar){.f = value}, DT_F64, dtype).f;
}

static int64_t truncated(DType dtype, double value) {
    return scalar_convert((Scalar){.f = value}, DT_F64, dtype).i;
}

static int64_t wrapped(DType dtype, int64_t value) {
    return scalar_convert((Scalar){.i = value}, DT_I64, dtype).i;
}

static const struct {
    DType dtype;
    uint16_t one, greatest; // as bits
    double least_value, greatest_value;
} narrow[] = {
    {DT_F16, 0x3c00, 0x7bff, 0x1p-24, 65504},
    {DT_BF16, 0x3f80, 0x7f7f, 0x1p-133, 0x1.fep127},
    {DT_F8E4M3, 0x38, 0x7e, 0x1p-9, 448},
    {DT_F8E5M2, 0x3c, 0x7b, 0x1p-16, 57344},
};

static void narrow_floats_have_their_formats(void **state) {
    for (int i = 0; i < COUNT_OF(narrow); i++) {
        DType dtype = narrow[i].dtype;
        uint16_t sign = (uint16_t)(1 << (8 * dtype_size(dtype) - 1));
        assert_true(decode(dtype, 1) == narrow[i].least_value);
        assert_true(decode(dtype, narrow[i].one) == 1);
        assert_true(decode(dtype, narrow[i].one | sign) == -1);
        assert_true(decode(dtype, narrow[i].greatest) == narrow[i].greatest_value);
        assert_true(isnan(decode(dtype, sign - 1)));
        assert_true(signbit(decode(dtype, sign)));
    }
}

static void every_narrow_float_survives_memory(void **state) {
    for (int i = 0; i < COUNT_OF(narrow); i++) {
        DType dtype = narrow[i].dtype;
        for (int bits = 0; bits < 1 << 8 * dtype_size(dtype); bits++) {
            double value = decode(dtype, (uint16_t)bits);
            uint16_t again = 0;
            scalar_store(dtype, &again, 0, (Scalar){.f = value});
            assert_true(isnan(value) ? isnan(decode(dtype, again)) : again == bits);
        }
    }
}

static void rounding_is_to_nearest_even(void **state) {
    for (int i = 0; i < COUNT_OF(narrow); i++) {
        DType dtype = narrow[i].dtype;
        for (uint16_t bits = 0; bits < narrow[i].greatest; bits++) {
            double low = decode(dtype, bits), high = decode(dtype, bits + 1);
            float middle = (float)((low + high) / 2);
            assert_true(rounded(dtype, nextafterf(middle, 0)) == low);
            assert_true(rounded(dtype, nextafterf(middle, INFINITY)) == high);
            assert_true(rounded(dtype, middle) == (bits % 2 ? high : low));
            assert_true(rounded(dtype, -middle) == -(bits % 2 ? high : low));
        }
    }
}

static void overflow_gives_infinity_where_there_is_one(void **state) {
    assert_true(rounded(DT_F16, 65519.996) == 65504);
    assert_true(rounded(DT_F16, 65520) == INFINITY);
    assert_true(rounded(DT_BF16, -FLT_MAX) == -INFINITY);
    assert_true(rounded(DT_F32, 1e39) == INFINITY);
    assert_true(rounded(DT_F8E5M2, 61440) == INFINITY);
    assert_true(rounded(DT_F8E4M3, 464) == 448);
    assert_true(rounded(DT_F8E4M3, 465) == 448);
    assert_true(rounded(DT_F8E4M3, -INFINITY) == -448);
    assert_true(isnan(rounded(DT_F8E4M3, NAN)));
    assert_true(signbit(rounded(DT_F16, -1e-30)));
}

static void integers_wrap_and_floats_truncate(void **state) {
    assert_int_equal(wrapped(DT_U8, -1), 255);
    assert_int_equal(wrapped(DT_I8, 128), -128);
    assert_int_equal(wrapped(DT_I16, 0x12348000), -32768);
    assert_int_equal(wrapped(DT_I32, INT64_MAX), -1);
    assert_int_equal(wrapped(DT_BOOL, 256), 1);
    assert_int_equal(truncated(DT_I32, -2.9), -2);
    assert_int_equal(truncated(DT_I32, 1e10), INT32_MAX);
    assert_int_equal(truncated(DT_I64, -INFINITY), INT64_MIN);
    assert_int_equal(truncated(DT_I64, 0x1p63), INT64_MAX);
    assert_int_equal(truncated(DT_U8, 257.5), 1);
    assert_int_equal(truncated(DT_BOOL, NAN), 1);
    assert_int_equal(truncated(DT_BOOL, -0.0), 0);
}

// By way of a double, this would round twice and come out low.
static void a_long_rounds_once_to_float(void **state) {
    Scalar just_over_a_tie = {.i = (1LL << 60) + (1LL << 36) + 1};
    assert_true(scalar_convert(just_over_a_tie, DT_I64, DT_F32).f == 0x1p60 + 0x1p37);
}

static void promotion_is_pytorchs(void **state) {
    static const DType rows[][3] = {
        {DT_BOOL, DT_U8, DT_U8},  {DT_U8, DT_I8, DT_I16},      {DT_U8, DT_I32, DT_I32},
        {DT_I64, DT_F16, DT_F16}, {DT_F16, DT_BF16, DT_F32},   {DT_BF16, DT_F64, DT_F64},
        {DT_I16, DT_I64, DT_I64}, {DT_BOOL, DT_BOOL, DT_BOOL}, {DT_F32, DT_C64, DT_C64}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(dtype_promote(rows[i][0], rows[i][1]), rows[i][2]);
        assert_int_equal(dtype_promote(rows[i][1], rows[i][0]), rows[i][2]);
    }
}

static void floats_print_short_and_read_back(Context *cx) {
    assert_string_equal(float_text(cx, 0.1F, true), "0.1");
    assert_string_equal(float_text(cx, 3, false), "3.0");
    assert_string_equal(float_text(cx, -0.0, false), "-0.0");
    static const double awkward[] = {0.1 + 0.2, DBL_MAX, DBL_TRUE_MIN, 1e22,
                                     -5.960464477539063e-08};
    for (int i = 0; i < COUNT_OF(awkward); i++)
        assert_true(float_from_text(float_text(cx, awkward[i], false)) == awkward[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_floats_have_their_formats),
        cmocka_unit_test(every_narrow_float_survives_memory),
        cmocka_unit_test(rounding_is_to_nearest_even),
        cmocka_unit_test(overflow_gives_infinity_where_there_is_one),
        cmocka_unit_test(integers_wrap_and_floats_truncate),
        cmocka_unit_test(a_long_rounds_once_to_float),
        cmocka_unit_test(promotion_is_pytorchs),
        CONTEXT_TEST(floats_print_short_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
