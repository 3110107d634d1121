// fxcc check: the kernels against the reference evaluator, on the same inputs and seed.
#include "check.h"
#include "describe.h"

#include <stdlib.h>

static void print_verdict(const Subject *subject, const Trial *trial, const char *verdict) {
    printf("%s", subject->file.name);
    if (subject->trial_count > 1 || subject->options->schedules.items[0])
        printf(" (%s)", trial->schedule);
    printf(": %s\n", verdict);
}

static ExitStatus judge(const Subject *subject, Trial *trial, const Reference *reference,
                        const char *details, bool is_first_failure) {
    print_verdict(subject, trial,
                  phrase("%s %s the reference%s", device_word(subject->kind),
                         *details ? "differs from" : "agrees with",
                         external_count(trial->report) ? ", both with stand-ins" : "")
                      .text);
    (void)fputs(details, stdout);
    (void)fflush(stdout);
    // It takes many more runs, which would hold up a sweep.
    if (*details && is_first_failure && subject->options->graphs.count == 1)
        shrink_failure(&trial->problem, subject, trial, reference);
    return *details ? EXIT_FAILED : EXIT_DONE;
}

static ExitStatus check_subject(Subject *subject) {
    Reference reference = {{subject->options->seed}};
    ExitStatus status = EXIT_DONE, verdicts = EXIT_DONE;
    for (Trial *trial = subject->trials; trial < subject->trials + subject->trial_count; trial++) {
        if (!trial->problem.status && !reference.rounding && !reference.problem.status) {
            reference_make(&reference, subject->options, &subject->file, trial->job.given);
            if (reference.spoilt)
                (void)fprintf(stderr,
                              "note: random inputs leave NaNs in %s, which test little; give "
                              "--inputs\n",
                              reference.spoilt);
        }
        char *details = !trial->problem.status && reference.rounding
                            ? differences(&trial->problem, &trial->job, &reference)
                            : NULL;
        if (details)
            verdicts = worse(verdicts, judge(subject, trial, &reference, details, !verdicts));
        else if (subject->trial_count * subject->options->graphs.count > 1)
            print_verdict(subject, trial, "not checked");
        status = worse(status, report_problem(&trial->problem));
        free(details);
    }
    status = worse(status, report_problem(&reference.problem));
    reference_free(&reference);
    return worse(status, verdicts);
}

ExitStatus check_command(const Options *options) {
    Problem problem = {0};
    if (options->has_device && options->device == FXCC_DEVICE_CPU)
        complain(&problem, EXIT_BAD_INPUT,
                 "cpu is the reference that check compares with; use --device cuda or emu");
    if (options->minifies && options->graphs.count > 1)
        complain(&problem, EXIT_BAD_INPUT, "--minify takes one graph");
    if (options->output && !options->minifies)
        complain(&problem, EXIT_BAD_INPUT, "--output is for the graph that --minify finds; add it");
    return problem.status ? report_problem(&problem)
                          : sweep(options, FXCC_DEVICE_EMU, check_subject);
}
