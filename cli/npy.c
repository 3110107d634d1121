// Reading .npy files. Nothing in a header is trusted, and pickled objects are refused.
#include "npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, LENGTH_AT = MAGIC_BYTES + 2, LONGEST_HEADER = 1 << 20 };

typedef struct {
    bool is_big_endian, is_column_major;
} Layout;

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t\n");
}

// What follows `'key':`, or "".
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    at = at && at[strlen(key)] ? skip_spaces(at + strlen(key) + 1) : "";
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static bool read_dtype(const char *text, Tensor *tensor, Layout *layout) {
    static const char *const codes[] = {
        [FXCC_BOOL] = "b1", [FXCC_U8] = "u1",  [FXCC_I8] = "i1",  [FXCC_I16] = "i2",
        [FXCC_I32] = "i4",  [FXCC_I64] = "i8", [FXCC_F16] = "f2", [FXCC_F32] = "f4",
        [FXCC_F64] = "f8",  [FXCC_C64] = "c8", [FXCC_U16] = "u2", [FXCC_U32] = "u4",
        [FXCC_U64] = "u8"};
    if (strnlen(text, 5) < 5 || !strchr("'\"", text[0]) || !strchr("<>|=", text[1]) ||
        text[4] != text[0])
        return false;
    layout->is_big_endian = text[1] == '>';
    for (int dtype = 0; dtype < COUNT_OF(codes); dtype++) {
        tensor->dtype = (fxcc_dtype)dtype;
        if (codes[dtype] && !strncmp(codes[dtype], text + 2, 2))
            return true;
    }
    return false;
}

static bool read_shape(const char *at, Tensor *tensor) {
    if (*at != '(')
        return false;
    for (at = skip_spaces(at + 1); *at != ')'; at = skip_spaces(at + (*at == ','))) {
        if (*at < '0' || *at > '9' || tensor->rank == FXCC_MAX_RANK)
            return false;
        char *end;
        errno = 0;
        tensor->sizes[tensor->rank++] = strtoll(at, &end, 10);
        at = skip_spaces(end + (*end == 'L'));
        if (errno || (*at != ',' && *at != ')'))
            return false;
    }
    return is_countable(tensor);
}

static bool read_header(Problem *problem, const char *name, const char *header, Tensor *tensor,
                        Layout *layout) {
    const char *dtype = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    if (*dtype && !read_dtype(dtype, tensor, layout))
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' holds %.*s, a dtype that fxcc cannot read from .npy; convert it, or "
                        "for bf16 and float8 give --inputs a safetensors file",
                        name, (int)strnlen(dtype, strcspn(dtype, ",") % 32), dtype);
    layout->is_column_major = !strncmp(order, "True", strlen("True"));
    if (!*dtype || !(layout->is_column_major || !strncmp(order, "False", strlen("False"))) ||
        !read_shape(value_of(header, "shape"), tensor))
        return complain(problem, EXIT_BAD_INPUT,
                        "the header of '%s' lacks a dtype, an order or a shape of at most %d "
                        "possible sizes; save the file again",
                        name, FXCC_MAX_RANK);
    return true;
}

static void swap_bytes(const Tensor *tensor) {
    size_t size = fxcc_dtype_size(tensor->dtype) / (tensor->dtype == FXCC_C64 ? 2 : 1);
    for (char *at = tensor->data, *end = at + byte_count(tensor); at < end; at += size)
        for (size_t i = 0; i < size / 2; i++) {
            char first = at[i];
            at[i] = at[size - 1 - i];
            at[size - 1 - i] = first;
        }
}

static bool copy_data(Problem *problem, const char *data, Layout layout, Tensor *tensor) {
    tensor->data = allocate_large(problem, byte_count(tensor));
    if (!tensor->data)
        return false;
    fxcc_port port = {.dtype = tensor->dtype, .rank = tensor->rank};
    int64_t stride = 1;
    for (int i = 0; i < port.rank; i++) {
        int d = layout.is_column_major ? i : port.rank - 1 - i;
        port.sizes[d] = tensor->sizes[d];
        port.strides[d] = stride;
        stride *= port.sizes[d];
    }
    gather(&port, tensor->data, data);
    if (layout.is_big_endian)
        swap_bytes(tensor);
    normalise_booleans(tensor);
    return true;
}

bool npy_parse(Problem *problem, const char *name, fxcc_bytes file, Tensor *tensor) {
    *tensor = (Tensor){.kind = FXCC_TENSOR};
    uint32_t length = 0;
    if (file.length < LENGTH_AT + sizeof length || memcmp(file.data, magic, MAGIC_BYTES) != 0 ||
        file.data[MAGIC_BYTES] < 1 || file.data[MAGIC_BYTES] > 3)
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' is not a .npy file; write one with numpy.save, or give a "
                        "safetensors file to --inputs",
                        name);
    size_t start = LENGTH_AT + (file.data[MAGIC_BYTES] == 1 ? sizeof(uint16_t) : sizeof length);
    memcpy(&length, file.data + LENGTH_AT, start - LENGTH_AT);
    if (length > LONGEST_HEADER || length > file.length - start)
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' is cut short: it ends inside its header; copy it again", name);
    char *header = memcpy(allocate(length + 1, 1), file.data + start, length);
    Layout layout = {0};
    bool ok = read_header(problem, name, header, tensor, &layout);
    free(header);
    start += length;
    if (ok && file.length - start != byte_count(tensor))
        return complain(problem, EXIT_BAD_INPUT,
                        "'%s' holds %zu bytes of data, but its shape needs %zu; save or copy it "
                        "again",
                        name, file.length - start, byte_count(tensor));
    return ok && copy_data(problem, file.data + start, layout, tensor);
}
