// Finding inputs under which the reference says something, and holding a device against it.
#include "check.h"

#include <stdlib.h>

static const Tensor *first_with_many_nans(const TensorList *results) {
    for (int i = 0; i < results->count; i++)
        if (results->items[i].kind == FXCC_TENSOR && has_many_nans(&results->items[i]))
            return &results->items[i];
    return NULL;
}

static bool has_random_floats(const Job *job) {
    for (const fxcc_port *port = job->inputs; port < job->inputs + job->passed_count; port++)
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
            reference->spoilt = spoilt->name;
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

void reference_make(Reference *reference, const Options *options, const GraphFile *graph,
                    const TensorList *given) {
    Problem *problem = &reference->problem;
    fxcc_device *device = NULL;
    Job *job = &reference->job;
    if (succeeded(problem, fxcc_device_open(&device, FXCC_DEVICE_CPU, NULL, &problem->error)) &&
        job_open(problem, job, options, graph, NULL, given) && job_prepare(problem, job, device) &&
        evaluate(reference, job))
        find_rounding(reference, job);
    fxcc_device_close(device);
}

void reference_free(Reference *reference) {
    job_free(&reference->job);
    tensors_free(&reference->results);
    free(reference->rounding);
    free(reference->problem.message);
}

char *differences(Problem *problem, const Job *job, const Reference *reference) {
    TensorList results;
    fxcc_bytes text = {0};
    if (run_job(problem, job, reference->randomness, &reference->randomness.seed, &results)) {
        FILE *out = text_stream(&text);
        for (int i = 0; i < results.count; i++)
            compare_result(out, &results.items[i], &reference->results.items[i],
                           reference->rounding[i]);
        close_text_stream(out);
    }
    tensors_free(&results);
    return text.data;
}
