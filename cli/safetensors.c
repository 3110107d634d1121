// Reading and writing safetensors files. Nothing in a header is trusted.
#include "safetensors.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100 * 1000 * 1000 };

static const char *const dtype_names[] = {
    [FXCC_BOOL] = "BOOL", [FXCC_U8] = "U8",          [FXCC_I8] = "I8",
    [FXCC_I16] = "I16",   [FXCC_I32] = "I32",        [FXCC_I64] = "I64",
    [FXCC_F16] = "F16",   [FXCC_BF16] = "BF16",      [FXCC_F32] = "F32",
    [FXCC_F64] = "F64",   [FXCC_F8E4M3] = "F8_E4M3", [FXCC_F8E5M2] = "F8_E5M2",
    [FXCC_C64] = "C64",   [FXCC_U16] = "U16",        [FXCC_U32] = "U32",
    [FXCC_U64] = "U64",   [FXCC_F8E8M0] = "F8_E8M0",
};

static bool read_dtype(const char *name, Tensor *tensor) {
    for (int dtype = 0; dtype < COUNT_OF(dtype_names); dtype++) {
        tensor->dtype = (fxcc_dtype)dtype;
        if (!strcmp(dtype_names[dtype], name))
            return true;
    }
    return false;
}

static bool read_shape(const json_t *shape, Tensor *tensor) {
    if (!json_is_array(shape) || json_array_size(shape) > FXCC_MAX_RANK)
        return false;
    tensor->rank = (int)json_array_size(shape);
    for (int d = 0; d < tensor->rank; d++) {
        const json_t *size = json_array_get(shape, (size_t)d);
        tensor->sizes[d] = json_integer_value(size);
        if (!json_is_integer(size) || tensor->sizes[d] < 0)
            return false;
    }
    return is_countable(tensor);
}

static bool read_entry(Problem *problem, const char *file, json_t *entry, fxcc_bytes data,
                       Tensor *tensor) {
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                    &begin, &end))
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' in '%s' lacks a dtype, a shape or data_offsets; save the file again",
                        tensor->name, file);
    if (!read_dtype(dtype, tensor))
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' in '%s' is %s, a dtype that fxcc does not have; convert it",
                        tensor->name, file, dtype);
    if (!read_shape(shape, tensor))
        return complain(problem, EXIT_BAD_INPUT,
                        "the shape of '%s' in '%s' is not a list of at most %d possible sizes; "
                        "save the file again",
                        tensor->name, file, FXCC_MAX_RANK);
    if (begin < 0 || end < begin || (size_t)(end - begin) != byte_count(tensor))
        return complain(problem, EXIT_BAD_INPUT,
                        "the data_offsets of '%s' in '%s' do not span the %zu bytes of its shape; "
                        "save the file again",
                        tensor->name, file, byte_count(tensor));
    if ((size_t)end > data.length)
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' is cut short: it ends before the data of '%s' does; copy it again",
                        file, tensor->name);
    tensor->data = data.data + begin;
    return true;
}

static int by_address(const void *a, const void *b) {
    const Tensor *first = a, *second = b;
    if (first->data != second->data)
        return first->data < second->data ? -1 : 1;
    return (byte_count(first) > 0) - (byte_count(second) > 0);
}

static bool check_coverage(Problem *problem, const char *file, fxcc_bytes data,
                           TensorList *tensors) {
    qsort(tensors->items, (size_t)tensors->count, sizeof(Tensor), by_address);
    const char *next = data.data;
    int placed = 0;
    while (placed < tensors->count && tensors->items[placed].data == next)
        next += byte_count(&tensors->items[placed++]);
    return (placed == tensors->count && next == data.data + data.length) ||
           complain(problem, EXIT_BAD_INPUT,
                    "the tensors in '%s' overlap or leave a gap; save the file again", file);
}

bool safetensors_parse(Problem *problem, const char *name, fxcc_bytes file, TensorList *tensors) {
    *tensors = (TensorList){.file = file.data};
    uint64_t length = 0;
    if (file.length > LENGTH_BYTES && file.data[LENGTH_BYTES] == '{')
        memcpy(&length, file.data, LENGTH_BYTES);
    if (!length || length > LONGEST_HEADER)
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' is not a safetensors file; write one with "
                        "safetensors.torch.save_file, or give a .npy file as --input NAME=FILE",
                        name);
    if (length > file.length - LENGTH_BYTES)
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' is cut short: it ends inside its header; copy it again", name);
    json_error_t error;
    json_t *header = json_loadb(file.data + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES, &error);
    if (!header)
        return complain(problem, EXIT_BAD_INPUT,
                        "the header of '%s' is damaged (%s); save the file again", name,
                        error.text);
    fxcc_bytes data = {file.data + LENGTH_BYTES + length, file.length - LENGTH_BYTES - length};
    json_object_del(header, "__metadata__");
    tensors->items = allocate(json_object_size(header), sizeof(Tensor));
    bool ok = true;
    for (void *at = json_object_iter(header); ok && at; at = json_object_iter_next(header, at)) {
        Tensor *tensor = &tensors->items[tensors->count++];
        tensors->in_file++;
        *tensor = (Tensor){formatted("%s", json_object_iter_key(at)), FXCC_TENSOR};
        ok = read_entry(problem, name, json_object_iter_value(at), data, tensor);
    }
    json_decref(header);
    if (!ok || !check_coverage(problem, name, data, tensors))
        return false;
    for (int i = 0; i < tensors->count; i++)
        normalise_booleans(&tensors->items[i]);
    return true;
}

// Wider elements go first, so that every tensor is aligned without padding.
static int order_for_file(const TensorList *tensors, const Tensor **order) {
    int count = 0;
    for (size_t size = sizeof(int64_t); size; size /= 2)
        for (int i = 0; i < tensors->count; i++)
            if (tensors->items[i].kind != FXCC_NONE &&
                fxcc_dtype_size(tensors->items[i].dtype) == size)
                order[count++] = &tensors->items[i];
    return count;
}

static char *header_text(Problem *problem, const Tensor *const *order, int count) {
    json_t *header = json_object();
    json_int_t begin = 0;
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = order[i];
        json_int_t end = begin + (json_int_t)byte_count(tensor);
        json_t *shape = json_array();
        for (int d = 0; d < tensor->rank; d++)
            json_array_append_new(shape, json_integer(tensor->sizes[d]));
        if (json_object_get(header, tensor->name))
            complain(problem, EXIT_BAD_INPUT,
                     "the graph mutates an input named '%s', as an output is; rename the input",
                     tensor->name);
        if (json_object_set_new(header, tensor->name,
                                json_pack("{s:s, s:o, s:[II]}", "dtype", dtype_names[tensor->dtype],
                                          "shape", shape, "data_offsets", begin, end)))
            complain(problem, EXIT_BAD_INPUT, "the name '%s' is not UTF-8; rename the input",
                     tensor->name);
        begin = end;
    }
    char *text = json_dumps(header, JSON_COMPACT);
    json_decref(header);
    if (!text)
        out_of_memory();
    return text;
}

bool safetensors_write(Problem *problem, Output *output, const TensorList *tensors) {
    const Tensor **order = (const Tensor **)allocate((size_t)tensors->count, sizeof *order);
    int count = order_for_file(tensors, order);
    char *header = header_text(problem, order, count);
    size_t length = strlen(header), padding = -length % LENGTH_BYTES;
    uint64_t padded = length + padding;
    bool ok = !problem->status && output_write(problem, output, &padded, LENGTH_BYTES) &&
              output_write(problem, output, header, length) &&
              output_write(problem, output, "        ", padding);
    for (int i = 0; ok && i < count; i++)
        ok = output_write(problem, output, order[i]->data, byte_count(order[i]));
    free(header);
    free((void *)order);
    return ok;
}
