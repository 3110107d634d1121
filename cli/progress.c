// One line on standard error, rewritten as batches of kernels finish and erased after the last.
#include "progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static void draw(void *data, int done, int total) {
    enum { FEWEST_SHOWN = 3 }; // fewer batches are over before they could be read
    if (total < FEWEST_SHOWN)
        return;
    if (done < total)
        (void)fprintf(stderr, ERASE_LINE "compiling kernels: %d of %d batches\r", done, total);
    else
        (void)fputs(ERASE_LINE, stderr);
}

void show_progress(fxcc_program_options *options) {
    const char *terminal = getenv("TERM");
    if (isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0)
        options->progress = draw;
}
