// The disk cache of cubins. It can only save time: whatever goes wrong with it is a miss.
#pragma once

#include "runtime/jit/nvrtc.h"

typedef struct {
    uint64_t high, low;
} CacheKey;

// A cache without a folder or without capacity is turned off. Threads may share one.
typedef struct {
    const char *folder;
    uint64_t capacity; // in bytes
    bool of_tunings;   // tuning records share the folder and its capacity, under names of their own
} Cache;

// As FXCC_CACHE_DIR and FXCC_CACHE_MB set it. Touches no file.
Cache cache_from_environment(Context *cx);
CacheKey cache_key(const char *compiler, int arch, const char *source);
// The image lives in `cx`. Its data is NULL on a miss.
Image cache_get(Context *cx, const Cache *cache, CacheKey key);
void cache_put(const Cache *cache, CacheKey key, Image image);

typedef struct {
    int64_t cubins, tunings, bytes;
    int refusal; // the errno of a file that could not be removed
    bool is_distrusted;
} Census;

// Counts what the cache holds; with `clears`, what it still holds after removing all that it can.
Census cache_census(const Cache *cache, bool clears);
