// fxcc compile: one stage of a graph's compilation, as text or as an image.
#include "files.h"
#include "job.h"

#include <stdlib.h>
#include <unistd.h>

static fxcc_status produce(const Options *options, Job *job, fxcc_bytes *bytes,
                           fxcc_bytes *warnings, fxcc_error **error) {
    fxcc_bundle_options bundle = {sizeof bundle,       options->archs,
                                  options->arch_count, options->multiprocessors,
                                  options->ranges,     options->range_count};
    if (options->emits_bundle)
        return fxcc_program_bundle(job->program, &job->sizes, &bundle, bytes, warnings, error);
    fxcc_inspect_options target = inspect_options(options);
    job->sizes.fallback = FALLBACK_SIZE;
    return fxcc_program_emit(job->program, options->form, &job->sizes, &target, bytes, warnings,
                             error);
}

static bool emit(Problem *problem, const Options *options, Job *job, Output *output) {
    if ((options->emits_bundle || options->form == FXCC_EMIT_CUBIN) &&
        isatty(fileno(output->stream)))
        return complain(problem, EXIT_BAD_INPUT, "a %s is binary; give -o a file",
                        options->emits_bundle ? "bundle" : "cubin");
    fxcc_bytes bytes, warnings;
    bool ok = succeeded(problem, produce(options, job, &bytes, &warnings, &problem->error));
    if (warnings.data)
        (void)fputs(warnings.data, stderr);
    else
        job_print_warnings(job);
    // The passes that ran before a failure are worth reading; a file is dropped all the same.
    ok = output_write(problem, output, bytes.data, bytes.length) && ok;
    fxcc_bytes_free(&bytes);
    fxcc_bytes_free(&warnings);
    return ok;
}

ExitStatus compile_command(const Options *options) {
    Problem problem = {0};
    GraphFile graph = {0};
    TensorList given = {0};
    Job job = {0};
    Output output = {0};
    if (read_graph_file(&problem, options->graphs.items[0], &graph) &&
        read_given(&problem, options, &given) &&
        job_open(&problem, &job, options, &graph, options->schedules.items[0], &given) &&
        output_open(&problem, &output, options->output ? options->output : "-"))
        emit(&problem, options, &job, &output);
    output_close(&problem, &output);
    job_free(&job);
    tensors_free(&given);
    free(graph.text.data);
    return report_problem(&problem);
}
