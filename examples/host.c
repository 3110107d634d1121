// A minimal host: compiles a graph, runs it once and prints the result.
// Usage: host [cuda|emu|cpu]
#include <fxcc.h>

#include <stdio.h>
#include <string.h>

static const char graph[] = "def forward(x: 'f32[rows, 4]'):\n"
                            "    e = exp(sub(x, amax(x, [-1], True)))\n"
                            "    return div(e, sum(e, [-1], True))\n";

enum { ROWS = 2, COLUMNS = 4 };

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "cuda";
    fxcc_device_kind kind = !strcmp(name, "cpu")   ? FXCC_DEVICE_CPU
                            : !strcmp(name, "emu") ? FXCC_DEVICE_EMU
                                                   : FXCC_DEVICE_CUDA;
    float x[ROWS][COLUMNS] = {{0, 0, 0, 0}, {1, 2, 3, 4}}, y[ROWS][COLUMNS];
    void *input = NULL, *output = NULL;

    fxcc_dim rows = {"rows", ROWS};
    fxcc_sizes sizes = FXCC_INIT(fxcc_sizes);
    sizes.dims = &rows;
    sizes.dim_count = 1;
    fxcc_launch launch = FXCC_INIT(fxcc_launch);
    launch.inputs = &input;
    launch.outputs = &output;
    launch.input_count = launch.output_count = 1;

    fxcc_error *error = NULL;
    fxcc_program *program = NULL;
    fxcc_device *device = NULL;
    fxcc_instance *instance = NULL;
    int failed = fxcc_program_create(&program, graph, strlen(graph), NULL, &error) ||
                 fxcc_device_open(&device, kind, NULL, &error) ||
                 fxcc_instance_create(&instance, program, device, NULL, &error) ||
                 fxcc_instance_prepare(instance, &sizes, &error) ||
                 fxcc_device_allocate(device, &input, sizeof x, &error) ||
                 fxcc_device_allocate(device, &output, sizeof y, &error) ||
                 fxcc_device_write(device, input, x, sizeof x, &error) ||
                 fxcc_instance_launch(instance, &launch, &error) ||
                 fxcc_instance_check(instance, NULL, &error) ||
                 fxcc_device_read(device, y, output, sizeof y, &error);
    if (failed)
        (void)fputs(fxcc_error_message(error), stderr);
    for (int row = 0; row < ROWS && !failed; row++)
        printf("%.4f %.4f %.4f %.4f\n", y[row][0], y[row][1], y[row][2], y[row][3]);

    fxcc_error_free(error);
    fxcc_device_free(device, input);
    fxcc_device_free(device, output);
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    return failed;
}
