// Kernels round each op as the reference does, but they reorder sums, and a last bit that differs
// before a rounding can be a whole step after it.
#include "check.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MOST_SHOWN = 5,
    EDGE = 16,             // numbers at each end of a tensor, where a wrong loop bound shows
    ONE_STRAY_IN = 500000, // this rarely, a value lands on the edge of a rounding or a comparison
    ENOUGH_TO_AVERAGE = 256,
    AVERAGE_TIGHTER_BY = 5,
};

static double tolerance_of(fxcc_dtype rounding) {
    static const double tolerances[] = {
        [FXCC_F64] = 1e-10, [FXCC_F32] = 1e-4,    [FXCC_C64] = 1e-4,    [FXCC_F16] = 2e-2,
        [FXCC_BF16] = 2e-2, [FXCC_F8E4M3] = 0.13, [FXCC_F8E5M2] = 0.26, [FXCC_F8E8M0] = 1};
    return tolerances[rounding];
}

// A complex element is two numbers.
static int64_t number_count(const Tensor *tensor) {
    return element_count(tensor) * (tensor->dtype == FXCC_C64 ? 2 : 1);
}

static double number_at(const Tensor *tensor, int64_t index) {
    return fxcc_element_get(tensor->dtype == FXCC_C64 ? FXCC_F32 : tensor->dtype, tensor->data,
                            index);
}

bool has_many_nans(const Tensor *tensor) {
    int64_t count = is_floating(tensor->dtype) ? number_count(tensor) : 0, nans = 0;
    for (int64_t i = 0; i < count; i++)
        nans += isnan(number_at(tensor, i)) != 0;
    return nans && nans >= count / 100;
}

// Of the finite numbers. Long doubles keep the squares of large doubles finite.
static double root_mean_square(const Tensor *tensor) {
    long double squares = 0;
    int64_t count = number_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        double value = number_at(tensor, i);
        squares += isfinite(value) ? (long double)value * value : 0;
    }
    return (double)sqrtl(squares / (long double)count);
}

typedef struct {
    int64_t count, first[MOST_SHOWN];
    bool is_inexcusable; // rounding cannot explain one of them
    double average;      // the root mean square of all errors, over that of the reference
} Differences;

static void add_difference(Differences *found, int64_t index, int64_t count) {
    if (found->count < MOST_SHOWN)
        found->first[found->count] = index;
    found->count++;
    found->is_inexcusable |= index < EDGE || index >= count - EDGE;
}

static Differences compare_floats(const Tensor *got, const Tensor *wanted, double tolerance) {
    Differences found = {0};
    int64_t count = number_count(wanted);
    double typical = root_mean_square(wanted), squares = 0;
    for (int64_t i = 0; i < count; i++) {
        double a = number_at(got, i), b = number_at(wanted, i);
        if (a == b || (isnan(a) && isnan(b)))
            continue;
        bool are_finite = isfinite(a) && isfinite(b);
        if (are_finite && fabs(a - b) <= tolerance * fabs(b) + tolerance * typical) {
            squares += pow((a - b) / typical, 2);
        } else {
            add_difference(&found, i, count);
            found.is_inexcusable |= !are_finite;
        }
    }
    found.average = sqrt(squares / (double)count);
    return found;
}

static Differences compare_integers(const Tensor *got, const Tensor *wanted) {
    Differences found = {0};
    size_t size = fxcc_dtype_size(wanted->dtype);
    int64_t count = number_count(wanted);
    for (int64_t i = 0; i < count; i++)
        if (memcmp(got->data + (size_t)i * size, wanted->data + (size_t)i * size, size) != 0)
            add_difference(&found, i, count);
    return found;
}

static void print_differences(FILE *out, const Tensor *got, const Tensor *wanted,
                              const Differences *found) {
    for (int i = 0; i < found->count && i < MOST_SHOWN; i++) {
        int64_t element = found->first[i] / (wanted->dtype == FXCC_C64 ? 2 : 1);
        (void)fprintf(out, "    %s%s is %s, not %s\n", wanted->name,
                      position_text(wanted, element).text, number_text(got, element).text,
                      number_text(wanted, element).text);
    }
}

static bool same_type(const Tensor *a, const Tensor *b) {
    return a->kind == b->kind && a->dtype == b->dtype && a->rank == b->rank &&
           !memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes);
}

void compare_result(FILE *out, const Tensor *got, const Tensor *wanted, fxcc_dtype rounding) {
    if (!same_type(got, wanted)) {
        (void)fprintf(out, "  %s is %s, not %s\n", wanted->name, type_text(got).text,
                      type_text(wanted).text);
        return;
    }
    if (wanted->kind == FXCC_NONE || !memcmp(got->data, wanted->data, byte_count(wanted)))
        return;
    int64_t count = number_count(wanted);
    double tolerance = tolerance_of(rounding);
    Differences found = is_floating(wanted->dtype) ? compare_floats(got, wanted, tolerance)
                                                   : compare_integers(got, wanted);
    int64_t strays = rounding == FXCC_F64 ? 0 : count / ONE_STRAY_IN;
    if (found.count > strays || found.is_inexcusable) {
        (void)fprintf(out, "  %s: %" PRId64 " of %" PRId64 " values differ", wanted->name,
                      found.count, count);
        if (is_floating(wanted->dtype))
            (void)fprintf(out, " by more than %g of their size", tolerance);
        (void)fputc('\n', out);
        print_differences(out, got, wanted, &found);
    } else if (count >= ENOUGH_TO_AVERAGE && found.average > tolerance / AVERAGE_TIGHTER_BY) {
        (void)fprintf(out, "  %s: the relative error over the whole tensor is %.3g, above %g\n",
                      wanted->name, found.average, tolerance / AVERAGE_TIGHTER_BY);
    }
}
