// fxcc compile: one stage of a graph's compilation, as text or as an image.
#include "job.h"

#include <unistd.h>

typedef struct {
    Problem *problem;
    Output *output;
} Sink;

static int write_piece(void *data, const void *piece, size_t length) {
    const Sink *sink = data;
    return !output_write(sink->problem, sink->output, piece, length);
}

static fxcc_status produce(const Options *options, Job *job, Sink *sink, fxcc_bytes *bytes,
                           fxcc_bytes *warnings) {
    fxcc_error **error = &sink->problem->error;
    fxcc_bundle_options bundle = {
        sizeof bundle,   options->archs,       options->arch_count, options->multiprocessors,
        options->ranges, options->range_count, write_piece,         sink};
    if (options->emits_bundle)
        return fxcc_program_bundle(job->program, &job->sizes, &bundle, bytes, warnings, error);
    fxcc_inspect_options target = inspect_options(options);
    job->sizes.fallback = FALLBACK_SIZE;
    return fxcc_program_emit(job->program, options->form, &job->sizes, &target, bytes, warnings,
                             error);
}

static void emit(Problem *problem, const Options *options, Job *job, Output *output) {
    if (!output_open(problem, output, options->output ? options->output : "-"))
        return;
    if ((options->emits_bundle || options->form == FXCC_EMIT_CUBIN) &&
        isatty(fileno(output->stream))) {
        complain(problem, EXIT_BAD_INPUT, "a %s is binary; give -o a file",
                 options->emits_bundle ? "bundle" : "cubin");
        return;
    }
    fxcc_bytes bytes, warnings;
    succeeded(problem, produce(options, job, &(Sink){problem, output}, &bytes, &warnings));
    if (warnings.data)
        (void)fputs(warnings.data, stderr);
    else
        job_print_warnings(job);
    // The passes that ran before a failure are worth reading; a file is dropped all the same.
    output_write(problem, output, bytes.data, bytes.length);
    fxcc_bytes_free(&bytes);
    fxcc_bytes_free(&warnings);
}

ExitStatus compile_command(const Options *options) {
    return with_job(options, emit);
}
