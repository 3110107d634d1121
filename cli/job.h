// A job is one graph under one schedule, at the sizes that the command line gives it.
#pragma once

#include "files.h"
#include "stand_in.h"
#include "weights.h"

// The value of a size that nothing settles, for the commands that run nothing.
enum { FALLBACK_SIZE = 128 };

// With its --weights. It must outlive its jobs, and the zero value can be freed.
typedef struct {
    const char *name;
    Contents contents;
    StateDict weights;
} GraphFile;

// The zero value can be freed.
typedef struct {
    const char *name; // of the graph's file
    fxcc_program *program;
    fxcc_sizes sizes;
    const TensorList *given;
    bool tunes, stands_in;
    uint64_t seed;

    // Set by job_prepare.
    fxcc_device *device;
    fxcc_instance *instance;
    StandIns *stand_ins;
    fxcc_port *inputs, *outputs;
    fxcc_interval *ranges;         // of the inputs, where some random ones are integers
    int input_count, output_count; // the inputs that the program holds come last
    int passed_count;              // of those before them
} Job;

bool read_graph_file(Problem *problem, const Options *options, const char *path, GraphFile *graph);
void graph_file_free(GraphFile *graph);
// The tensors of --inputs and --input, if there are any. The caller frees them even after a
// failure.
bool read_given(Problem *problem, const Options *options, TensorList *given);
// Opens --device. Without that flag it opens the GPU, or else `fallback` and says so.
bool open_device(Problem *problem, const Options *options, fxcc_device_kind fallback,
                 fxcc_device **device, fxcc_device_kind *kind);

// Reads the graph. `given` must outlive the job.
bool job_open(Problem *problem, Job *job, const Options *options, const GraphFile *graph,
              const char *schedule, const TensorList *given);
// Compiles. The job allocates no workspace; its operands do.
bool job_prepare(Problem *problem, Job *job, fxcc_device *device);
void job_print_warnings(const Job *job);
void job_free(Job *job);

// Runs a command on the job of its one graph. If `body` opens the output, this closes it.
ExitStatus with_job(const Options *options,
                    void (*body)(Problem *, const Options *, Job *, Output *));

// Whether `name` is a size symbol, an input or a dimension of one in the job's graph.
bool job_knows(const Job *job, const char *name);
fxcc_inspect_options inspect_options(const Options *options);
