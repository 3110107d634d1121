// Graphs are compiled a batch at a time: results come early, and nothing disturbs a timing.
#include "sweep.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    const Options *options;
    fxcc_device *device;
    Trial *trials;
    int count;
    atomic_int next;
} Batch;

static void *compile_trials(void *data) {
    Batch *batch = data;
    fxcc_inspect_options inspect = inspect_options(batch->options);
    for (int i = batch->next++; i < batch->count; i = batch->next++) {
        Trial *trial = &batch->trials[i];
        Problem *problem = &trial->problem;
        if (!problem->status && job_prepare(problem, &trial->job, batch->device))
            succeeded(problem, fxcc_instance_report(trial->job.instance, &inspect, &trial->report,
                                                    &problem->error));
    }
    return NULL;
}

static void compile_batch(Batch *batch, int thread_count) {
    pthread_t *threads = allocate((size_t)thread_count, sizeof *threads);
    int started = 0;
    while (started + 1 < thread_count && started + 1 < batch->count &&
           !pthread_create(&threads[started], NULL, compile_trials, batch))
        started++;
    compile_trials(batch);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    free(threads);
}

static int core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

// Returns whether any of its trials can go on.
static bool open_subject(Subject *subject, const char *path, const TensorList *given) {
    const Options *options = subject->options;
    bool is_usable = false;
    Problem unread = {0};
    read_graph_file(&unread, options, path, &subject->file);
    for (int i = 0; i < subject->trial_count; i++) {
        Trial *trial = &subject->trials[i];
        const char *schedule = options->schedules.items[i];
        trial->schedule = schedule ? schedule : "auto";
        if (unread.status)
            trial->problem = (Problem){unread.status, formatted("%s", unread.message)};
        else
            is_usable |=
                job_open(&trial->problem, &trial->job, options, &subject->file, schedule, given);
    }
    free(unread.message);
    return is_usable;
}

// Each job of several passes over the dims that its graph lacks, so a misspelt one is caught here.
static bool check_dims(Problem *problem, const Options *options, const Trial *trials, int count) {
    for (int d = 0; d < options->dim_count && options->graphs.count > 1; d++) {
        int i = 0;
        while (i < count && !trials[i].problem.status &&
               !job_knows(&trials[i].job, options->dims[d].name))
            i++;
        if (i == count)
            return complain(problem, EXIT_BAD_INPUT,
                            "none of the graphs has a size symbol or integer parameter '%s'",
                            options->dims[d].name);
    }
    return true;
}

static void close_subject(Subject *subject) {
    for (Trial *trial = subject->trials; trial < subject->trials + subject->trial_count; trial++) {
        job_free(&trial->job);
        fxcc_report_free(trial->report);
        free(trial->problem.message);
    }
    graph_file_free(&subject->file);
    *subject = (Subject){0};
}

static ExitStatus visit_all(const Options *options, Subject *subjects, fxcc_device *device,
                            fxcc_device_kind kind, ExitStatus (*visit)(Subject *)) {
    enum { TRIALS_FOR_A_THREAD = 8 };
    int threads = options->jobs ? options->jobs : core_count();
    int per_graph = options->schedules.count;
    int per_batch = (TRIALS_FOR_A_THREAD * threads + per_graph - 1) / per_graph;
    ExitStatus status = EXIT_DONE;
    for (int i = 0; i < options->graphs.count && !ferror(stdout); i++) {
        int left = options->graphs.count - i;
        if (i % per_batch == 0)
            compile_batch(&(Batch){options, device, subjects[i].trials,
                                   (left < per_batch ? left : per_batch) * per_graph},
                          threads);
        subjects[i].device = device;
        subjects[i].kind = kind;
        job_print_warnings(&subjects[i].trials[0].job);
        status = worse(status, visit(&subjects[i]));
        (void)fflush(stdout);
        close_subject(&subjects[i]);
    }
    return status;
}

ExitStatus sweep(const Options *options, fxcc_device_kind fallback,
                 ExitStatus (*visit)(Subject *)) {
    int graph_count = options->graphs.count, per_graph = options->schedules.count;
    Subject *subjects = allocate((size_t)graph_count, sizeof *subjects);
    Trial *trials = allocate((size_t)graph_count * (size_t)per_graph, sizeof *trials);
    Problem problem = {0};
    TensorList given;
    fxcc_device *device = NULL;
    fxcc_device_kind kind = options->device;
    bool ok = read_given(&problem, options, &given), needs_device = false;
    for (int i = 0; ok && i < graph_count; i++) {
        subjects[i] = (Subject){options, .is_first = !i,
                                .trials = trials + (ptrdiff_t)i * per_graph, per_graph};
        needs_device |= open_subject(&subjects[i], options->graphs.items[i], &given);
    }
    ok = ok && check_dims(&problem, options, trials, graph_count * per_graph) &&
         (!needs_device || open_device(&problem, options, fallback, &device, &kind));
    ExitStatus status = ok ? visit_all(options, subjects, device, kind, visit) : EXIT_DONE;
    for (int i = 0; i < graph_count; i++)
        close_subject(&subjects[i]);
    fxcc_device_close(device);
    tensors_free(&given);
    free(trials);
    free(subjects);
    return worse(status, report_problem(&problem));
}
