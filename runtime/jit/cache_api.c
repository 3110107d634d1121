// The public calls that show and clear the disk cache.
#include "runtime/api.h"
#include "runtime/jit/cache.h"

#include <string.h>

static void describe(Context *cx, void *data) {
    fxcc_cache_info *given = data, info = FXCC_INIT(fxcc_cache_info);
    write_result(cx, given, &info, sizeof info);
    Cache cache = cache_from_environment(cx);
    Census census = cache_census(&cache, false);
    const char *folder = cache.folder ? cache.folder : "";
    if (given->struct_size >= offsetof(fxcc_cache_info, cubins))
        info.folder = heap_bytes(cx, folder, strlen(folder));
    info.cubins = census.cubins;
    info.tunings = census.tunings;
    info.bytes = census.bytes;
    info.capacity = (int64_t)cache.capacity;
    info.is_distrusted = census.is_distrusted;
    write_result(cx, given, &info, sizeof info);
}

fxcc_status fxcc_cache_describe(fxcc_cache_info *info, fxcc_error **error) {
    return api_call(describe, info, error);
}

static void clear(Context *cx, void *data) {
    Cache cache = cache_from_environment(cx);
    Census left = cache_census(&cache, true);
    if (left.is_distrusted)
        fail(cx, FAIL_RUNTIME, "'%s' is not a folder of yours alone; remove it by hand",
             cache.folder);
    char reason[128];
    if (left.refusal)
        fail(cx, FAIL_RUNTIME, "could not clear '%s': %s; make it writable", cache.folder,
             strerror_r(left.refusal, reason, sizeof reason));
}

fxcc_status fxcc_cache_clear(fxcc_error **error) {
    return api_call(clear, NULL, error);
}
