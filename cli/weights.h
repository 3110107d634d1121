// A state dict in safetensors files, which stay mapped.
#pragma once

#include "files.h"
#include "tensor.h"

typedef struct {
    Contents contents;
    TensorList tensors;
} Shard;

// The zero value is empty.
typedef struct {
    Shard *shards;
    int shard_count;
    fxcc_named_value *values;
    int count;
} StateDict;

// Adds a safetensors file, the shards that a .json index names, or those files of a folder. The
// caller frees the state dict even after a failure.
bool state_dict_add(Problem *problem, StateDict *dict, const char *path);
void state_dict_free(StateDict *dict);
