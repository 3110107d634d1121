// The fxcc command. It uses the library through fxcc.h alone.
#include "files.h"
#include "options.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static void *allocate_json(size_t bytes) {
    return allocate(bytes, 1);
}

int main(int argc, char **argv) {
    guard_process();
    json_set_alloc_funcs(allocate_json, free);
    Problem problem = {0};
    Options options;
    ExitStatus status = EXIT_DONE;
    if (parse_options(&problem, &options, argc, argv) && options.command)
        status = options.command->run(&options);
    options_free(&options);
    if (status == EXIT_DONE && fflush(stdout))
        complain(&problem, EXIT_FAILED, "cannot write '<stdout>': %s", strerror(errno));
    if (status == EXIT_DONE && ferror(stdout))
        complain(&problem, EXIT_FAILED, "cannot write '<stdout>': it is closed or full");
    return (int)worse(status, report_problem(&problem));
}
