// The safetensors format: the length of a JSON header, the header, then the tensors' bytes.
#pragma once

#include "files.h"
#include "tensor.h"

// Takes over `file`, even if it fails. The tensors' data may be unaligned.
bool safetensors_parse(Problem *problem, const char *name, fxcc_bytes file, TensorList *tensors);
// Leaves out those of kind FXCC_NONE.
bool safetensors_write(Problem *problem, Output *output, const TensorList *tensors);
