// fxcc compile: one stage of a graph's compilation, as text or as an image.
#include "files.h"
#include "job.h"

#include <stdlib.h>
#include <unistd.h>

static bool emit(Problem *problem, const Options *options, Job *job, Output *output) {
    if (options->form == FXCC_EMIT_CUBIN && isatty(fileno(output->stream)))
        return complain(problem, EXIT_BAD_INPUT, "a cubin is binary; give -o a file");
    fxcc_inspect_options target = inspect_options(options);
    fxcc_bytes bytes, warnings;
    job->sizes.fallback = FALLBACK_SIZE;
    bool ok = succeeded(problem, fxcc_program_emit(job->program, options->form, &job->sizes,
                                                   &target, &bytes, &warnings, &problem->error));
    if (warnings.data)
        (void)fputs(warnings.data, stderr);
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
