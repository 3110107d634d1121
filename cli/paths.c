// fxcc paths: where the files for a C host were installed, found from where the command is.
#include "describe.h"
#include "options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each folder is relative to the command's, and is known by a file in it.
static const struct {
    const char *name, *folder, *file;
} places[] = {
    {"include", FXCC_TO_INCLUDE, "fxcc.h"},
    {"lib", FXCC_TO_LIB, "libfxcc.so"},
    {"pkgconfig", FXCC_TO_LIB "/pkgconfig", "fxcc.pc"},
    {"examples", FXCC_TO_EXAMPLES, "generate.c"},
};

// The caller frees the result.
static char *find_place(Problem *problem, const char *command, int place) {
    char *folder =
        formatted("%.*s/%s", (int)(strrchr(command, '/') - command), command, places[place].folder);
    char *file = formatted("%s/%s", folder, places[place].file);
    char *found = access(file, R_OK) ? NULL : realpath(folder, NULL);
    if (!found)
        complain(problem, EXIT_FAILED,
                 "there is no %s, so this fxcc is not installed whole; use ./dev install or pip",
                 file);
    free(folder);
    free(file);
    return found;
}

ExitStatus paths_command(const Options *options) {
    Problem problem = {0};
    char *command = realpath("/proc/self/exe", NULL);
    json_t *all = json_object();
    for (int i = 0; command && i < COUNT_OF(places) && !problem.status; i++) {
        if (options->only && strcmp(options->only, places[i].name) != 0)
            continue;
        char *path = find_place(&problem, command, i);
        if (path)
            json_object_set_new(all, places[i].name, json_text(path));
        if (path && !options->json)
            printf("%-*s%s\n", options->only ? 0 : 11, options->only ? "" : places[i].name, path);
        free(path);
    }
    if (!command)
        complain(&problem, EXIT_FAILED, "cannot tell where fxcc is without /proc");
    if (!json_object_size(all))
        complain(&problem, EXIT_BAD_INPUT, "--only takes include, lib, pkgconfig or examples");
    if (options->json && !problem.status)
        write_json(stdout, json_incref(all));
    json_decref(all);
    free(command);
    return report_problem(&problem);
}
