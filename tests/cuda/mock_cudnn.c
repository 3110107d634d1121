// A cuDNN of the versions that the environment names, which starts and then refuses every graph.
#include <stdlib.h>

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

static int refuse(void) {
    return 3000;
}

#define SAME_AS(other, name) __typeof__(other) name __attribute__((alias(#other)))
SAME_AS(accept, cudnnCreate);
SAME_AS(accept, cudnnDestroy);
SAME_AS(accept, cudnnSetStream);
SAME_AS(accept, cudnnGetLastErrorString);
SAME_AS(refuse, cudnnBackendCreateDescriptor);
SAME_AS(refuse, cudnnBackendSetAttribute);
SAME_AS(refuse, cudnnBackendGetAttribute);
SAME_AS(refuse, cudnnBackendFinalize);
SAME_AS(refuse, cudnnBackendDestroyDescriptor);
SAME_AS(refuse, cudnnBackendExecute);
