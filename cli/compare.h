// Whether a result agrees with the reference, allowing for rounding and for nothing else.
#pragma once

#include "tensor.h"

// `rounding` is the coarsest dtype on the way to the result. If they differ, says how on `out`.
void compare_result(FILE *out, const Tensor *got, const Tensor *wanted, fxcc_dtype rounding);
// Whether a hundredth of it or more is NaN, which would hide a wrong result.
bool has_many_nans(const Tensor *tensor);
