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
    return dtype >= FXCC_F16;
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

static void print_list(FILE *out, const int64_t *numbers, int count) {
    (void)fputc('[', out);
    for (int i = 0; i < count; i++)
        (void)fprintf(out, "%s%" PRId64, i ? ", " : "", numbers[i]);
    (void)fputc(']', out);
}

void print_type(FILE *out, const Tensor *tensor) {
    (void)fputs(fxcc_dtype_name(tensor->dtype), out);
    print_list(out, tensor->sizes, tensor->rank);
}

void print_position(FILE *out, const Tensor *tensor, int64_t index) {
    int64_t position[FXCC_MAX_RANK];
    for (int d = tensor->rank - 1; d >= 0; d--) {
        position[d] = index % tensor->sizes[d];
        index /= tensor->sizes[d];
    }
    print_list(out, position, tensor->rank);
}

static void print_real(FILE *out, fxcc_dtype dtype, double value, bool with_sign) {
    enum { FEWEST_DIGITS = 4, MOST_DIGITS = 17 };
    char text[32];
    for (int digits = FEWEST_DIGITS; digits <= MOST_DIGITS; digits++) {
        double rounded;
        (void)snprintf(text, sizeof text, "%.*g", digits, isnan(value) ? fabs(value) : value);
        fxcc_element_set(dtype, &rounded, 0, strtod(text, NULL));
        if (fxcc_element_get(dtype, &rounded, 0) == value)
            break;
    }
    (void)fprintf(out, "%s%s", with_sign && text[0] != '-' ? "+" : "", text);
}

void print_element(FILE *out, const Tensor *tensor, int64_t index) {
    double value = fxcc_element_get(tensor->dtype, tensor->data, index);
    if (tensor->dtype == FXCC_BOOL) {
        (void)fputs(value != 0 ? "True" : "False", out);
    } else if (tensor->dtype == FXCC_I64) {
        (void)fprintf(out, "%" PRId64, ((const int64_t *)tensor->data)[index]);
    } else if (tensor->dtype == FXCC_C64) {
        print_real(out, FXCC_F32, value, false);
        print_real(out, FXCC_F32, fxcc_element_get(FXCC_F32, tensor->data, 2 * index + 1), true);
        (void)fputc('j', out);
    } else if (is_floating(tensor->dtype)) {
        print_real(out, tensor->dtype, value, false);
    } else {
        (void)fprintf(out, "%.0f", value);
    }
}
