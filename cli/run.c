// fxcc run: compile a graph, run it once, and print or save what it returns.
#include "operands.h"
#include "safetensors.h"

#include <unistd.h>

static void print_result(const Tensor *result) {
    enum { MOST_SHOWN = 8 };
    printf("%s", result->name);
    if (result->kind == FXCC_NONE) {
        puts(" = None");
        return;
    }
    if (result->kind == FXCC_TENSOR)
        printf(": %s", type_text(result).text);
    printf(" = %s", result->rank ? "[" : "");
    int64_t count = element_count(result);
    for (int64_t i = 0; i < count && i < MOST_SHOWN; i++)
        printf("%s%s", i ? ", " : "", number_text(result, i).text);
    printf("%s%s\n", count > MOST_SHOWN ? ", ..." : "", result->rank ? "]" : "");
}

static bool open_outputs(Problem *problem, Output *output, const char *path) {
    return output_open(problem, output, path) &&
           (!isatty(fileno(output->stream)) ||
            complain(problem, EXIT_BAD_INPUT, "safetensors are binary; give --outputs a file"));
}

static void run(Problem *problem, const Options *options, Job *job, Output *output) {
    TensorList results = {0};
    fxcc_device *device = NULL;
    fxcc_device_kind kind;
    bool ok = (!options->output || open_outputs(problem, output, options->output)) &&
              open_device(problem, options, FXCC_DEVICE_CPU, &device, &kind) &&
              job_prepare(problem, job, device);
    job_print_warnings(job);
    ok = ok && run_job(problem, job, (Randomness){options->seed},
                       options->has_seed ? &options->seed : NULL, &results);
    if (ok && options->output)
        safetensors_write(problem, output, &results);
    for (int i = 0; ok && !options->output && i < results.count; i++)
        print_result(&results.items[i]);
    tensors_free(&results);
    fxcc_device_close(device);
}

ExitStatus run_command(const Options *options) {
    return with_job(options, run);
}
