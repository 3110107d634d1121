// fxcc ops: the op table, as the library lists it.
#include "options.h"

#include <stdio.h>

ExitStatus ops_command(const Options *options) {
    Problem problem = {0};
    fxcc_bytes text = {0};
    if (succeeded(&problem, fxcc_list_ops(&text, &problem.error)))
        fputs(text.data, stdout);
    fxcc_bytes_free(&text);
    return report_problem(&problem);
}
