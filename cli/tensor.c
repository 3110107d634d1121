// Layouts and printing of host tensors.
#include "tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const Tensor *tensors_find(const TensorList *tensors, const char *name) {
    for (int i = 0; i < tensors->count; i++)
        if (!strcmp(tensors->items[i].name, name))
            return &tensors->items[i];
    return NULL;
}

void tensors_add(TensorList *tensors, Tensor tensor) {
    Tensor *items = realloc(tensors->items, (size_t)(tensors->count + 1) * sizeof *items);
    if (!items)
        out_of_memory();
    tensors->items = items;
    items[tensors->count++] = tensor;
}

void tensors_free(TensorList *tensors) {
    for (int i = 0; i < tensors->count; i++) {
        free(tensors->items[i].name);
        if (i >= tensors->in_file)
            free(tensors->items[i].data);
    }
    free(tensors->items);
    free(tensors->file);
    *tensors = (TensorList){0};
}

void normalise_booleans(const Tensor *tensor) {
    for (size_t i = tensor->dtype == FXCC_BOOL ? byte_count(tensor) : 0; i-- > 0;)
        tensor->data[i] = (char)(tensor->data[i] != 0);
}

bool is_floating(fxcc_dtype dtype) {
    return dtype >= FXCC_F16 && (dtype < FXCC_U16 || dtype > FXCC_U64);
}

static int64_t product(const int64_t *sizes, int rank) {
    uint64_t elements = 1; // the sizes beside a zero may be anything
    for (int d = 0; d < rank; d++)
        elements *= (uint64_t)sizes[d];
    return (int64_t)elements;
}

bool is_countable(const Tensor *tensor) {
    int64_t bytes = (int64_t)fxcc_dtype_size(tensor->dtype);
    for (int d = 0; d < tensor->rank; d++)
        if (__builtin_mul_overflow(bytes, tensor->sizes[d] ? tensor->sizes[d] : 1, &bytes))
            return false;
    return true;
}

int64_t element_count(const Tensor *tensor) {
    return product(tensor->sizes, tensor->rank);
}

size_t byte_count(const Tensor *tensor) {
    return (size_t)element_count(tensor) * fxcc_dtype_size(tensor->dtype);
}

// How many of the last dimensions form one run in memory.
static int adjacent_dimensions(const fxcc_port *port) {
    int64_t run = 1;
    int d = port->rank;
    while (d > 0 && (port->sizes[d - 1] == 1 || port->strides[d - 1] == run))
        run *= port->sizes[--d];
    return port->rank - d;
}

bool is_row_major(const fxcc_port *port) {
    return !product(port->sizes, port->rank) || adjacent_dimensions(port) == port->rank;
}

static void copy_runs(const fxcc_port *port, char *to, const char *from, bool to_storage) {
    int64_t elements = product(port->sizes, port->rank);
    if (!elements)
        return;
    int outer_rank = port->rank - adjacent_dimensions(port);
    int64_t size = (int64_t)fxcc_dtype_size(port->dtype);
    int64_t run = product(port->sizes + outer_rank, port->rank - outer_rank);
    int64_t position[FXCC_MAX_RANK] = {0}, strided = port->offset;
    for (int64_t flat = 0; flat < elements; flat += run) {
        memcpy(to + (to_storage ? strided : flat) * size,
               from + (to_storage ? flat : strided) * size, (size_t)(run * size));
        for (int d = outer_rank - 1; d >= 0; d--) {
            strided += port->strides[d];
            if (++position[d] < port->sizes[d])
                break;
            strided -= port->strides[d] * port->sizes[d];
            position[d] = 0;
        }
    }
}

void scatter(const fxcc_port *port, char *storage, const char *values) {
    copy_runs(port, storage, values, true);
}

void gather(const fxcc_port *port, char *values, const char *storage) {
    copy_runs(port, values, storage, false);
}

Phrase list_text(const int64_t *numbers, int count) {
    Phrase list = {""};
    for (int i = 0; i < count; i++)
        list = phrase("%s%s%" PRId64, list.text, i ? ", " : "", numbers[i]);
    return phrase("[%s]", list.text);
}

Phrase type_text(const Tensor *tensor) {
    return phrase("%s%s", fxcc_dtype_name(tensor->dtype),
                  list_text(tensor->sizes, tensor->rank).text);
}

Phrase position_text(const Tensor *tensor, int64_t index) {
    int64_t position[FXCC_MAX_RANK];
    for (int d = tensor->rank - 1; d >= 0; d--) {
        position[d] = index % tensor->sizes[d];
        index /= tensor->sizes[d];
    }
    return list_text(position, tensor->rank);
}

static Phrase real_text(fxcc_dtype dtype, double value) {
    enum { FEWEST_DIGITS = 4, MOST_DIGITS = 17 };
    for (int digits = FEWEST_DIGITS;; digits++) {
        double rounded;
        Phrase real = phrase("%.*g", digits, isnan(value) ? fabs(value) : value);
        fxcc_element_set(dtype, &rounded, 0, strtod(real.text, NULL));
        if (fxcc_element_get(dtype, &rounded, 0) == value || digits == MOST_DIGITS)
            return real;
    }
}

Phrase number_text(const Tensor *tensor, int64_t index) {
    double value = fxcc_element_get(tensor->dtype, tensor->data, index);
    if (tensor->dtype == FXCC_BOOL)
        return phrase(value != 0 ? "True" : "False");
    if (tensor->dtype == FXCC_I64)
        return phrase("%" PRId64, ((const int64_t *)tensor->data)[index]);
    if (tensor->dtype == FXCC_U64)
        return phrase("%" PRIu64, ((const uint64_t *)tensor->data)[index]);
    if (tensor->dtype != FXCC_C64)
        return is_floating(tensor->dtype) ? real_text(tensor->dtype, value) : phrase("%.0f", value);
    Phrase imaginary = real_text(FXCC_F32, fxcc_element_get(FXCC_F32, tensor->data, 2 * index + 1));
    return phrase("%s%s%sj", real_text(FXCC_F32, value).text, *imaginary.text == '-' ? "" : "+",
                  imaginary.text);
}
