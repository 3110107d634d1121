// fxcc bench: time, bytes and share of the copy bandwidth, for each kernel and in all.
#include "describe.h"
#include "operands.h"
#include "sweep.h"

#include <stdlib.h>

// How long a plain copy takes to read and write as many bytes.
static double copy_microseconds(const fxcc_timing *timing, int64_t bytes) {
    return timing->copy_bytes_per_second > 0 ? (double)bytes * 1e6 / timing->copy_bytes_per_second
                                             : 0;
}

static double copy_share(const fxcc_timing *timing, int64_t bytes, double microseconds) {
    return microseconds > 0 ? copy_microseconds(timing, bytes) / microseconds : 0;
}

static void add_time(json_t *object, const fxcc_timing *timing, int64_t bytes,
                     double microseconds) {
    json_object_update_new(object,
                           json_pack("{s:f, s:f, s:f}", "microseconds", microseconds,
                                     "copy_microseconds", copy_microseconds(timing, bytes),
                                     "copy_share", copy_share(timing, bytes, microseconds)));
}

static void print_as_json(const Subject *subject, const Trial *trial, const fxcc_timing *timing) {
    const fxcc_report *report = trial->report;
    json_t *object = json_pack("{s:o, s:o}", "graph", json_text(subject->file.name), "schedule",
                               json_text(trial->schedule));
    if (trial->problem.status) {
        json_object_set_new(object, "error", json_text(trial->problem.message));
        write_json(stdout, object);
        return;
    }
    json_object_set_new(object, "device", json_text(fxcc_device_name(subject->device)));
    json_object_set_new(object, "copy_bytes_per_second", json_real(timing->copy_bytes_per_second));
    add_time(object, timing, total_bytes(report), timing->microseconds);
    json_t *steps = add_report(object, report, false);
    for (int i = 0; i < report->step_count; i++)
        add_time(json_array_get(steps, (size_t)i), timing, report->steps[i]->bytes,
                 timing->step_microseconds[i]);
    json_decref(steps);
    write_json(stdout, object);
}

static int widest(Words words, int least) {
    for (int i = 0; i < words.count; i++) {
        int width = words.items[i] ? snprintf(NULL, 0, "%s", words.items[i]) : 0;
        least = width > least ? width : least;
    }
    return least;
}

static void print_labels(const Options *options, const char *graph, const char *schedule) {
    printf("%-*s  %-*s", widest(options->graphs, sizeof "<stdin>" - 1), graph,
           widest(options->schedules, sizeof "schedule" - 1), schedule);
}

static void print_briefly(const Subject *subject, const Trial *trial, const fxcc_timing *timing) {
    print_labels(subject->options, subject->file.name, trial->schedule);
    if (trial->problem.status) {
        printf(" %10s\n", "failed");
        return;
    }
    const fxcc_report *report = trial->report;
    printf(" %10.2f %10.2f ", timing->microseconds, copy_microseconds(timing, total_bytes(report)));
    for (int i = 0; i < report->step_count; i++) {
        printf(" %.2f", timing->step_microseconds[i]);
        if (report->steps[i]->registers)
            printf("(%dr%s)", report->steps[i]->registers,
                   report->steps[i]->spill_bytes ? ",spills" : "");
    }
    putchar('\n');
}

static void print_row(const fxcc_timing *timing, int64_t bytes, double microseconds,
                      const char *name) {
    printf("%10.2f %9s %7.0f%%  %s", microseconds, bytes_text((double)bytes).text,
           100 * copy_share(timing, bytes, microseconds), name);
}

static void print_in_full(const Subject *subject, const Trial *trial, const fxcc_timing *timing) {
    const Options *options = subject->options;
    bool is_alone = options->graphs.count * options->schedules.count == 1;
    if (trial->problem.status) {
        if (!is_alone)
            printf("%s (%s): failed\n\n", subject->file.name, trial->schedule);
        return;
    }
    const fxcc_report *report = trial->report;
    printf("%s (%s) on %s, where a copy moves %s/s\n%10s %9s %8s  %s\n", subject->file.name,
           trial->schedule, fxcc_device_name(subject->device),
           bytes_text(timing->copy_bytes_per_second).text, "us", "moved", "of copy", "step");
    for (int i = 0; i < report->step_count; i++) {
        const fxcc_report_step *step = report->steps[i];
        if (step->is_external) {
            printf("%10s %9s %8s  %s (a stand-in, so not in the total)\n", "-", "-", "-",
                   step->name);
            continue;
        }
        print_row(timing, step->bytes, timing->step_microseconds[i], step->name);
        for (int p = 0; p < step->part_count; p++)
            printf("%s%s", p ? "; " : ": ",
                   step->routine ? step->routine : step->parts[p]->schedule);
        if (step->runs_once)
            printf(" (once, so not in the total)");
        if (step->registers)
            printf(" (%d registers, %s spilled)", step->registers,
                   bytes_text(step->spill_bytes).text);
        putchar('\n');
        for (int p = 0; p < step->part_count && step->parts[p]->estimate; p++) {
            const fxcc_report_estimate *e = step->parts[p]->estimate;
            printf("%10.2f %19s estimated: launch %.1f, meetings %.1f, memory %.1f, arithmetic "
                   "%.1f, latency %.1f\n",
                   e->total, "", e->launch, e->meetings, e->memory, e->arithmetic, e->latency);
        }
    }
    print_row(timing, total_bytes(report), timing->microseconds, "in all");
    puts(is_alone ? "" : "\n");
}

static bool time_trial(Trial *trial, const Options *options, Operands *operands,
                       fxcc_timing *timing) {
    Problem *problem = &trial->problem;
    const Job *job = &trial->job;
    if (!operands->device &&
        !operands_create(problem, operands, job,
                         (Randomness){.seed = options->seed, .repeats = true})) {
        operands_free(operands);
        return false;
    }
    timing->budget_milliseconds = options->budget;
    timing->step_capacity = trial->report->step_count;
    timing->step_microseconds = allocate((size_t)timing->step_capacity, sizeof(double));
    fxcc_launch launch;
    return operands_bind(problem, operands, job, options->has_seed ? &options->seed : NULL,
                         &launch) &&
           succeeded(problem,
                     fxcc_instance_time(job->instance, &launch, timing, &problem->error)) &&
           succeeded(problem, fxcc_instance_check(job->instance, NULL, &problem->error));
}

static ExitStatus bench_subject(Subject *subject) {
    const Options *options = subject->options;
    Operands operands = {0};
    ExitStatus status = EXIT_DONE;
    if (options->brief && subject->is_first) {
        print_labels(options, "graph", "schedule");
        printf(" %10s %10s  %s\n", "total us", "copy us", "us of each step");
    }
    for (Trial *trial = subject->trials; trial < subject->trials + subject->trial_count; trial++) {
        fxcc_timing timing = FXCC_INIT(fxcc_timing);
        if (!trial->problem.status)
            time_trial(trial, options, &operands, &timing);
        (options->json    ? print_as_json
         : options->brief ? print_briefly
                          : print_in_full)(subject, trial, &timing);
        (void)fflush(stdout);
        status = worse(status, report_problem(&trial->problem));
        free(timing.step_microseconds);
    }
    operands_free(&operands);
    return status;
}

ExitStatus bench_command(const Options *options) {
    Problem problem = {0};
    if (options->has_device && options->device != FXCC_DEVICE_CUDA) {
        complain(&problem, EXIT_BAD_INPUT,
                 "only a GPU can be timed; use --device cuda, or fxcc explain for the bytes moved");
        return report_problem(&problem);
    }
    return sweep(options, FXCC_DEVICE_CUDA, bench_subject);
}
