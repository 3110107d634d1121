// The names of the routines that a library runs.
#include "ir/routine.h"

#include <string.h>

static const char *const names[LIBRARY_COUNT] = {
    [LIBRARY_MATMUL] = "matmul",
    [LIBRARY_CONVOLUTION] = "convolution",
    [LIBRARY_INPUT_GRADIENT] = "convolution_input_gradient",
    [LIBRARY_WEIGHT_GRADIENT] = "convolution_weight_gradient",
    [LIBRARY_ATTENTION] = "attention",
};

const char *library_name(LibraryKind kind) {
    return names[kind];
}

LibraryKind library_kind(const Kernel *kernel) {
    for (LibraryKind kind = LIBRARY_MATMUL; kernel->routine && kind < LIBRARY_COUNT; kind++)
        if (!strcmp(kernel->routine->name, names[kind]))
            return kind;
    return LIBRARY_NONE;
}
