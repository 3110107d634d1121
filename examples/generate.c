// Reads a prompt's token ids, and prints the ids of a language model's greedy continuation. MODEL
// is what export_generator.py saves, or a bundle of it. On a GPU, each step replays a CUDA graph.
// Usage: echo 504 3575 282 4649 314 | generate MODEL [MOST_TOKENS] [cuda|emu|cpu]
#include <fxcc.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static fxcc_error *error;

static void check(fxcc_status status) {
    if (status == FXCC_OK)
        return;
    (void)fputs(fxcc_error_message(error), stderr);
    exit(1);
}

static void show(void *data, const char *task, int64_t done, int64_t total) {
    (void)fprintf(stderr, done < total ? "\r%s: %d%%" : "\r\033[K", task,
                  (int)(100 * done / total));
}

// The KV cache and the position are the instance's state, so a step takes only a token.
static int64_t step(fxcc_instance *instance, int64_t token, int *is_last) {
    fxcc_named_value input = {"token", {FXCC_TENSOR, FXCC_I64, 1, (int64_t[]){1}, .data = &token}};
    fxcc_value next;
    check(fxcc_instance_invoke(instance, &input, 1, &error));
    check(fxcc_instance_result(instance, "next", &next, &error));
    *is_last = ((int64_t *)next.data)[1] != 0;
    return ((int64_t *)next.data)[0];
}

int main(int argc, char **argv) {
    if (argc < 2)
        return fputs("usage: generate MODEL [MOST_TOKENS] [cuda|emu|cpu] < IDS\n", stderr), 2;
    long most = argc > 2 ? strtol(argv[2], NULL, 10) : 20;
    const char *name = argc > 3 ? argv[3] : "";
    fxcc_program_options options = FXCC_INIT(fxcc_program_options);
    options.task_progress = isatty(STDERR_FILENO) ? show : NULL;
    fxcc_program *program;
    fxcc_device *device = NULL;
    fxcc_instance *instance;
    check(fxcc_program_open(&program, argv[1], &options, &error));
    fxcc_device_kind kind = !strcmp(name, "cpu")   ? FXCC_DEVICE_CPU
                            : !strcmp(name, "emu") ? FXCC_DEVICE_EMU
                                                   : FXCC_DEVICE_CUDA;
    if (*name || fxcc_device_open(&device, kind, NULL, NULL))
        check(fxcc_device_open(&device, *name ? kind : FXCC_DEVICE_CPU, NULL, &error));
    check(fxcc_instance_create(&instance, program, device, NULL, &error));

    int64_t token, next = -1;
    int is_last = 0;
    while (scanf("%" SCNd64, &token) == 1) // NOLINT(cert-err34-c)
        next = step(instance, token, &is_last);
    if (next < 0 || !feof(stdin))
        return fputs("error: give the prompt's token ids on standard input\n", stderr), 2;
    for (long count = 1; count <= most; count++) {
        printf("%" PRId64 "%c", next, is_last || count == most ? '\n' : ' ');
        if (fflush(stdout) || is_last || count == most)
            break;
        next = step(instance, next, &is_last);
    }
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    return 0;
}
