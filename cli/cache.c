// fxcc cache: what the disk cache holds, after clearing it if asked.
#include "describe.h"
#include "options.h"

#include <stdio.h>

static const char *why_unused(const fxcc_cache_info *info) {
    return !info->folder.length  ? "neither FXCC_CACHE_DIR nor HOME is set"
           : !info->capacity     ? "FXCC_CACHE_MB is 0"
           : info->is_distrusted ? "it is not a folder of yours alone; remove it"
                                 : NULL;
}

static void print_info(const fxcc_cache_info *info) {
    printf("folder   %s\ncubins   %lld\ntunings  %lld\n", info->folder.data,
           (long long)info->cubins, (long long)info->tunings);
    printf("size     %s of %lld MiB\n", bytes_text((double)info->bytes).text,
           (long long)info->capacity >> 20);
    if (why_unused(info))
        printf("not used: %s\n", why_unused(info));
}

static json_t *info_as_json(const fxcc_cache_info *info) {
    return json_pack("{s:o, s:I, s:I, s:I, s:I, s:b}", "folder", json_text(info->folder.data),
                     "cubins", (json_int_t)info->cubins, "tunings", (json_int_t)info->tunings,
                     "bytes", (json_int_t)info->bytes, "capacity", (json_int_t)info->capacity,
                     "is_used", !why_unused(info));
}

ExitStatus cache_command(const Options *options) {
    Problem problem = {0};
    fxcc_cache_info info = FXCC_INIT(fxcc_cache_info);
    bool ok = (!options->clears || succeeded(&problem, fxcc_cache_clear(&problem.error))) &&
              succeeded(&problem, fxcc_cache_describe(&info, &problem.error));
    if (ok && options->json)
        write_json(stdout, info_as_json(&info));
    else if (ok)
        print_info(&info);
    fxcc_bytes_free(&info.folder);
    return report_problem(&problem);
}
