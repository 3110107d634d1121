// A cuDNN of the versions that the environment names. It refuses every graph unless
// MOCK_CUDNN_ACCEPTS is set, and then it computes nothing. A plan knows which tensors lie in
// memory, and a launch must point to just those.
#include "runtime/library/cudnn.h"

#include <stdio.h>
#include <stdlib.h>

enum { NOT_SUPPORTED = 3000 };

typedef struct {
    int type;
    int64_t id;
    bool is_virtual;
    uint64_t tensors; // a bit for each id
} Descriptor;

int mock_compilations, mock_descriptors;
static uint64_t described;

static size_t number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : 0;
}

size_t cudnnGetVersion(void) {
    return number_in("MOCK_CUDNN_VERSION");
}

size_t cudnnGetCudartVersion(void) {
    return number_in("MOCK_CUDNN_CUDA");
}

static int accept(void) {
    return 0;
}

#define SAME_AS(other, name) __typeof__(other) name __attribute__((alias(#other)))
SAME_AS(accept, cudnnCreate);
SAME_AS(accept, cudnnDestroy);
SAME_AS(accept, cudnnSetStream);
SAME_AS(accept, cudnnGetLastErrorString);

int cudnnBackendCreateDescriptor(int type, Descriptor **descriptor) {
    *descriptor = number_in("MOCK_CUDNN_ACCEPTS") ? calloc(1, sizeof **descriptor) : NULL;
    if (!*descriptor)
        return NOT_SUPPORTED;
    (*descriptor)->type = type;
    mock_descriptors++;
    return 0;
}

int cudnnBackendDestroyDescriptor(Descriptor *descriptor) {
    free(descriptor);
    mock_descriptors--;
    return 0;
}

int cudnnBackendSetAttribute(Descriptor *descriptor, int name, int type, int64_t count,
                             const void *values) {
    for (int i = 0; i < count; i++) {
        if (name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)
            descriptor->tensors |= (uint64_t)1 << ((const int64_t *)values)[i];
        if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS && !((void *const *)values)[i])
            return NOT_SUPPORTED;
    }
    if (name == CUDNN_ATTR_TENSOR_UNIQUE_ID)
        descriptor->id = *(const int64_t *)values;
    descriptor->is_virtual |= name == CUDNN_ATTR_TENSOR_IS_VIRTUAL;
    if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
        descriptor->tensors = described;
        mock_compilations++;
    }
    if (name != CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)
        return 0;
    descriptor->tensors = strtoull(values, NULL, 16);
    return getenv("MOCK_CUDNN_FORGETS") ? NOT_SUPPORTED : 0;
}

int cudnnBackendFinalize(const Descriptor *descriptor) {
    if (descriptor->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR && !descriptor->is_virtual)
        described = (descriptor->id == 1 ? 0 : described) | (uint64_t)1 << descriptor->id;
    return 0;
}

int cudnnBackendGetAttribute(const Descriptor *descriptor, int name, int type, int64_t capacity,
                             int64_t *count, void *values) {
    *count = name != CUDNN_ATTR_ENGINE_NUMERICAL_NOTE;
    if (type == CUDNN_TYPE_CHAR)
        *count =
            snprintf(values, (size_t)capacity, "%llx", (unsigned long long)descriptor->tensors) + 1;
    if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
        *(int64_t *)values = 0;
    return 0;
}

int cudnnBackendExecute(void *handle, const Descriptor *plan, const Descriptor *pack) {
    return plan->tensors == pack->tensors ? 0 : NOT_SUPPORTED;
}
