// Reads a sentence's token ids from each line, and prints its embedding. MODEL is what
// export_encoder.py saves, or a bundle of it.
// Usage: echo 101 7592 2088 102 | embed MODEL [cuda|emu|cpu]
#include <fxcc.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 64, LONGEST = 8192 };

static fxcc_error *error;
static int64_t ids[BATCH][LONGEST], mask[BATCH][LONGEST];

static void check(fxcc_status status) {
    if (status == FXCC_OK)
        return;
    (void)fputs(fxcc_error_message(error), stderr);
    exit(1);
}

// Fills a row of `ids` and of `mask`. Returns its length, or -1 past the last line.
static int read_sentence(int row) {
    static char line[16 * LONGEST];
    if (!fgets(line, sizeof line, stdin))
        return -1;
    char *at = line, *end;
    int length = 0;
    for (int i = 0; i < LONGEST; i++, at = end) {
        ids[row][i] = strtoll(at, &end, 10);
        length += (int)(mask[row][i] = end != at);
    }
    if (!length || at[strspn(at, " \t\r\n")])
        exit((fprintf(stderr, "error: each line must hold 1 to %d token ids\n", LONGEST), 2));
    return length;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return fputs("usage: embed MODEL [cuda|emu|cpu] < LINES_OF_IDS\n", stderr), 2;
    const char *name = argc > 2 ? argv[2] : "";
    fxcc_device_kind kind = !strcmp(name, "cpu")   ? FXCC_DEVICE_CPU
                            : !strcmp(name, "emu") ? FXCC_DEVICE_EMU
                                                   : FXCC_DEVICE_CUDA;
    fxcc_program *program;
    fxcc_device *device = NULL;
    fxcc_instance *instance;
    check(fxcc_program_open(&program, argv[1], NULL, &error));
    if (*name || fxcc_device_open(&device, kind, NULL, NULL))
        check(fxcc_device_open(&device, *name ? kind : FXCC_DEVICE_CPU, NULL, &error));
    check(fxcc_instance_create(&instance, program, device, NULL, &error));
    for (;;) {
        int64_t sizes[] = {0, 0}, strides[] = {LONGEST, 1}, length;
        for (; sizes[0] < BATCH && (length = read_sentence((int)sizes[0])) > 0; sizes[0]++)
            sizes[1] = length > sizes[1] ? length : sizes[1];
        if (!sizes[0])
            break;
        fxcc_named_value inputs[] = {
            {"input_ids", {FXCC_TENSOR, FXCC_I64, 2, sizes, strides, ids}},
            {"attention_mask", {FXCC_TENSOR, FXCC_I64, 2, sizes, strides, mask}}};
        fxcc_value out;
        check(fxcc_instance_invoke(instance, inputs, 2, &error));
        check(fxcc_instance_result(instance, "embeddings", &out, &error));
        for (int64_t i = 0; i < out.sizes[0] * out.sizes[1]; i++)
            printf("%.6f%c", fxcc_element_get(out.dtype, out.data, i),
                   (i + 1) % out.sizes[1] ? ' ' : '\n');
    }
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    return 0;
}
