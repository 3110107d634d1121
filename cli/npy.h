// NumPy's .npy format: a magic string, a Python dict that describes the array, then its bytes.
#pragma once

#include "tensor.h"

// Gives `tensor` its own row-major, little-endian copy of the data, and no name.
bool npy_parse(Problem *problem, const char *name, fxcc_bytes file, Tensor *tensor);
