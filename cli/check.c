// fxcc check: the kernels against the reference evaluator, on the same inputs and seed.
#include "compare.h"
#include "operands.h"
#include "sweep.h"

#include <stdlib.h>

typedef struct {
    Randomness randomness;
    TensorList results;
    fxcc_dtype *rounding; // for each result
    Problem problem;
} Reference;

static const Tensor *first_with_many_nans(const TensorList *results) {
    for (int i = 0; i < results->count; i++)
        if (results->items[i].kind == FXCC_TENSOR && has_many_nans(&results->items[i]))
            return &results->items[i];
    return NULL;
}

static bool has_random_floats(const Job *job) {
    for (const fxcc_port *port = job->inputs; port < job->inputs + job->input_count; port++)
        if (port->kind == FXCC_TENSOR && is_floating(port->dtype) &&
            !tensors_find(job->given, port->name))
            return true;
    return false;
}

// Looks for inputs under which the graph yields numbers.
static bool evaluate(Reference *reference, const Job *job) {
    Randomness *randomness = &reference->randomness;
    while (run_job(&reference->problem, job, *randomness, &randomness->seed, &reference->results)) {
        const Tensor *spoilt = first_with_many_nans(&reference->results);
        if (!spoilt || !has_random_floats(job))
            return true;
        if (randomness->positives == POSITIVE_ALL) {
            (void)fprintf(
                stderr, "note: random inputs leave NaNs in %s, which test little; give --inputs\n",
                spoilt->name);
            return true;
        }
        tensors_free(&reference->results);
        randomness->positives++;
    }
    return false;
}

static void find_rounding(Reference *reference, const Job *job) {
    fxcc_report *report;
    Problem *problem = &reference->problem;
    if (!succeeded(problem, fxcc_instance_report(job->instance, NULL, &report, &problem->error)))
        return;
    fxcc_dtype *next = reference->rounding =
        allocate((size_t)reference->results.count, sizeof *next);
    for (int i = 0; i < job->output_count; i++)
        *next++ = report->output_rounding[i];
    for (int i = 0; i < job->input_count; i++)
        if (job->inputs[i].is_mutated)
            *next++ = report->input_rounding[i];
    fxcc_report_free(report);
}

static void make_reference(Reference *reference, const Subject *subject, const TensorList *given) {
    Problem *problem = &reference->problem;
    fxcc_device *device = NULL;
    Job job = {0};
    if (succeeded(problem, fxcc_device_open(&device, FXCC_DEVICE_CPU, NULL, &problem->error)) &&
        job_open(problem, &job, subject->options, &subject->file, NULL, given) &&
        job_prepare(problem, &job, device) && evaluate(reference, &job))
        find_rounding(reference, &job);
    job_free(&job);
    fxcc_device_close(device);
}

static void print_verdict(const Subject *subject, const Trial *trial, const char *verdict) {
    printf("%s", subject->file.name);
    if (subject->trial_count > 1 || subject->options->schedules.items[0])
        printf(" (%s)", trial->schedule);
    printf(": %s\n", verdict);
}

static ExitStatus judge(const Subject *subject, const Trial *trial, const Reference *reference,
                        const TensorList *results) {
    fxcc_bytes details = {0};
    FILE *out = open_memstream(&details.data, &details.length);
    if (!out)
        out_of_memory();
    bool same = true;
    for (int i = 0; i < results->count; i++)
        same &=
            agrees(out, &results->items[i], &reference->results.items[i], reference->rounding[i]);
    if (fclose(out))
        out_of_memory();
    char *verdict = formatted("%s %s the reference", device_word(subject->kind),
                              same ? "agrees with" : "differs from");
    print_verdict(subject, trial, verdict);
    (void)fputs(details.data, stdout);
    free(verdict);
    free(details.data);
    return same ? EXIT_DONE : EXIT_FAILED;
}

static ExitStatus check_subject(Subject *subject) {
    Reference reference = {{subject->options->seed}};
    ExitStatus status = EXIT_DONE;
    for (Trial *trial = subject->trials; trial < subject->trials + subject->trial_count; trial++) {
        if (!trial->problem.status && !reference.rounding && !reference.problem.status)
            make_reference(&reference, subject, trial->job.given);
        TensorList results = {0};
        if (!trial->problem.status && reference.rounding &&
            run_job(&trial->problem, &trial->job, reference.randomness, &reference.randomness.seed,
                    &results))
            status = worse(status, judge(subject, trial, &reference, &results));
        else if (subject->trial_count * subject->options->graphs.count > 1)
            print_verdict(subject, trial, "not checked");
        status = worse(status, report_problem(&trial->problem));
        tensors_free(&results);
    }
    tensors_free(&reference.results);
    free(reference.rounding);
    return worse(status, report_problem(&reference.problem));
}

ExitStatus check_command(const Options *options) {
    Problem problem = {0};
    if (options->has_device && options->device == FXCC_DEVICE_CPU) {
        complain(&problem, EXIT_BAD_INPUT,
                 "cpu is the reference that check compares with; use --device cuda or emu");
        return report_problem(&problem);
    }
    return sweep(options, FXCC_DEVICE_EMU, check_subject);
}
