// Any bytes as a bundle. Its checksum is made to agree, so that the reader goes on to its body.
#include "tests/fuzz/outcome.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { VERSION_AT = 8, CHECKSUM_AT = 16, BODY_AT = 24, LEAST = BODY_AT + sizeof(uint64_t) };
    char *copy = size >= LEAST && *data == 0x89 ? malloc(size) : NULL;
    if (!copy)
        return 0;
    memcpy(copy, data, size);
    uint64_t length = size - BODY_AT, stated;
    memcpy(&stated, copy + BODY_AT, sizeof stated);
    if (copy[VERSION_AT] >= 2 && stated <= length)
        length = stated;
    memcpy(copy + CHECKSUM_AT, &(uint64_t){XXH3_64bits(copy + BODY_AT, length)}, sizeof length);
    load(copy, size);
    free(copy);
    return 0;
}
