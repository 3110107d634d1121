// Any bytes as a safetensors file and as a .npy file. What is accepted must lie inside the file.
#include "cli/npy.h"
#include "cli/safetensors.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static fxcc_bytes copy_of(const void *data, size_t size) {
    return (fxcc_bytes){memcpy(allocate(size, 1), data, size), size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Problem problem = {0};
    TensorList tensors;
    Tensor array;
    bool ok = safetensors_parse(&problem, "input", copy_of(data, size), &tensors);
    if (!ok) {
        tensors_free(&tensors);
        fxcc_bytes file = copy_of(data, size);
        if ((ok = npy_parse(&problem, "input", file, &array)))
            tensors_add(&tensors, array);
        free(file.data);
    }
    size_t total = 0;
    for (int i = 0; ok && i < tensors.count; i++) {
        // Copying touches every byte, under the sanitizer's eye.
        free(copy_of(tensors.items[i].data, byte_count(&tensors.items[i])).data);
        total += byte_count(&tensors.items[i]);
    }
    if (total > size || (!ok && !problem.message))
        abort();
    tensors_free(&tensors);
    free(problem.message);
    return 0;
}
