// One line on standard error, rewritten as long work goes on and erased at its end.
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

static void draw_task(void *data, const char *task, int64_t done, int64_t total) {
    enum { FEWEST_BYTES = 64 << 20, FEWEST_COUNTED = 2 };
    if (done == total)
        (void)fputs(ERASE_LINE, stderr);
    else if (total >= FEWEST_BYTES)
        (void)fprintf(stderr, ERASE_LINE "%s: %lld of %lld MB\r", task, (long long)done >> 20,
                      (long long)total >> 20);
    else if (total < 0 && done >= FEWEST_COUNTED)
        (void)fprintf(stderr, ERASE_LINE "%s: %lld so far\r", task, (long long)done);
}

void show_progress(fxcc_program_options *options) {
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || !terminal || !strcmp(terminal, "dumb"))
        return;
    options->progress = draw;
    options->task_progress = draw_task;
}
