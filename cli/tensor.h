// Tensors in host memory, as files hold them: row-major, with no strides.
#pragma once

#include "problem.h"

#include <stdio.h>

typedef struct {
    char *name;
    fxcc_kind kind; // a number is held as a tensor of rank 0
    fxcc_dtype dtype;
    int rank;
    int64_t sizes[FXCC_MAX_RANK];
    char *data;
} Tensor;

typedef struct {
    Tensor *items;
    int count;
    char *file; // holds the data of the first `in_file`; each of the others owns its own
    int in_file;
} TensorList;

const Tensor *tensors_find(const TensorList *tensors, const char *name);
// Takes over the tensor's name and data.
void tensors_add(TensorList *tensors, Tensor tensor);
void tensors_free(TensorList *tensors);

// Kernels count on a true value being 1.
void normalise_booleans(const Tensor *tensor);

bool is_floating(fxcc_dtype dtype);
// Whether its bytes can be counted in 63 bits, as the next two need.
bool is_countable(const Tensor *tensor);
int64_t element_count(const Tensor *tensor);
size_t byte_count(const Tensor *tensor);
// Whether the port's elements lie one after the other, in row-major order.
bool is_row_major(const fxcc_port *port);
// These copy between row-major `values` and the port's elements in the whole of its `storage`.
void scatter(const fxcc_port *port, char *storage, const char *values);
void gather(const fxcc_port *port, char *values, const char *storage);

// "[2, 3]"
Phrase list_text(const int64_t *numbers, int count);
// "bf16[2, 3]"
Phrase type_text(const Tensor *tensor);
// With the fewest digits that name the value.
Phrase number_text(const Tensor *tensor, int64_t index);
// "[1, 0]"
Phrase position_text(const Tensor *tensor, int64_t index);
