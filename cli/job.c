// From the command line to a prepared instance.
#include "job.h"

#include "npy.h"
#include "progress.h"
#include "safetensors.h"

#include <stdlib.h>
#include <string.h>

bool read_graph_file(Problem *problem, const Options *options, const char *path, GraphFile *graph) {
    graph->name = input_name(path);
    bool ok = map_file(problem, path, FXCC_MAX_TEXT_BYTES, &graph->contents);
    for (int i = 0; ok && i < options->weights.count; i++)
        ok = state_dict_add(problem, &graph->weights, options->weights.items[i]);
    return ok;
}

void graph_file_free(GraphFile *graph) {
    contents_free(&graph->contents);
    state_dict_free(&graph->weights);
}

static bool read_array(Problem *problem, const Pair *array, TensorList *given) {
    if (tensors_find(given, array->name))
        return complain(problem, EXIT_BAD_INPUT, "two files give the input '%s'; keep one",
                        array->name);
    fxcc_bytes file;
    Tensor tensor;
    bool ok = read_file(problem, array->value, SIZE_MAX, &file) &&
              npy_parse(problem, input_name(array->value), file, &tensor);
    free(file.data);
    if (ok) {
        tensor.name = formatted("%s", array->name);
        tensors_add(given, tensor);
    }
    return ok;
}

bool read_given(Problem *problem, const Options *options, TensorList *given) {
    *given = (TensorList){0};
    fxcc_bytes file;
    bool ok =
        !options->inputs || (read_file(problem, options->inputs, SIZE_MAX, &file) &&
                             safetensors_parse(problem, input_name(options->inputs), file, given));
    for (int i = 0; ok && i < options->arrays.count; i++)
        ok = read_array(problem, &options->arrays.items[i], given);
    return ok;
}

static void announce_fallback(const fxcc_error *error, fxcc_device_kind fallback) {
    const char *message = fxcc_error_message(error), *after = strstr(message, "error: ");
    const char *cause = after ? after + strlen("error: ") : message;
    (void)fprintf(stderr, "note: using --device %s, as there is no GPU: %.*s\n",
                  device_word(fallback), (int)strcspn(cause, ";\n"), cause);
}

bool open_device(Problem *problem, const Options *options, fxcc_device_kind fallback,
                 fxcc_device **device, fxcc_device_kind *kind) {
    fxcc_device_options target = {sizeof target, options->arch, options->multiprocessors};
    *kind = options->has_device ? options->device : FXCC_DEVICE_CUDA;
    fxcc_status status = fxcc_device_open(device, *kind, &target, &problem->error);
    if (status == FXCC_ERROR_UNAVAILABLE && !options->has_device && fallback != *kind) {
        announce_fallback(problem->error, fallback);
        fxcc_error_free(problem->error);
        *kind = fallback;
        status = fxcc_device_open(device, *kind, &target, &problem->error);
    }
    if (!succeeded(problem, status))
        return false;
    return *kind != FXCC_DEVICE_CUDA || !(target.arch || target.multiprocessors) ||
           complain(problem, EXIT_BAD_INPUT,
                    "--arch and --multiprocessors cannot change a real GPU; drop them, or use "
                    "--device emu");
}

bool job_knows(const Job *job, const char *name) {
    for (int i = 0; i < fxcc_program_symbol_count(job->program); i++)
        if (!strcmp(fxcc_program_symbol_name(job->program, i), name))
            return true;
    const char *dot = strrchr(name, '.');
    char *input = formatted("%.*s", dot ? (int)(dot - name) : 0, name);
    bool is_known = fxcc_program_find_input(job->program, name) >= 0 ||
                    fxcc_program_find_input(job->program, input) >= 0;
    free(input);
    return is_known;
}

static bool no_such_input(Problem *problem, const Job *job, const char *file, const char *name) {
    enum { MOST_LISTED = 8 };
    int count = fxcc_program_input_count(job->program);
    char *names = formatted("%s", count ? fxcc_program_input_name(job->program, 0) : "no inputs");
    for (int i = 1; i < count && i <= MOST_LISTED; i++) {
        char *longer = formatted(
            "%s, %s", names, i < MOST_LISTED ? fxcc_program_input_name(job->program, i) : "...");
        free(names);
        names = longer;
    }
    complain(problem, EXIT_BAD_INPUT,
             "'%s' holds '%s', but the graph takes %s; rename or remove it", file, name, names);
    free(names);
    return false;
}

// A file holds an integer parameter as --outputs writes an integer.
static fxcc_value value_of(const Job *job, const Tensor *tensor, int input) {
    fxcc_value value = {FXCC_TENSOR, tensor->dtype, tensor->rank, tensor->sizes};
    if (tensor->dtype == FXCC_I64 && !tensor->rank &&
        fxcc_program_input_kind(job->program, input) == FXCC_NUMBER) {
        value.kind = FXCC_NUMBER;
        memcpy(&value.number, tensor->data, sizeof value.number);
    }
    return value;
}

// Where the text has no type for an input, its given values or its --dim imply one.
static bool create_program(Problem *problem, Job *job, const Options *options,
                           const GraphFile *graph, const char *schedule) {
    int count = 0, most = options->types.count + options->dim_count + job->given->count;
    fxcc_input_type *types = allocate((size_t)most, sizeof *types);
    for (const Pair *pair = options->types.items; count < options->types.count; pair++)
        types[count++] = (fxcc_input_type){pair->name, formatted("%s", pair->value)};
    for (const fxcc_dim *dim = options->dims; dim < options->dims + options->dim_count; dim++)
        types[count++] = (fxcc_input_type){dim->name, formatted("Sym(%s)", dim->name), true};
    for (int i = 0; i < job->given->count; i++)
        types[count++] =
            (fxcc_input_type){job->given->items[i].name,
                              formatted("%s", type_text(&job->given->items[i]).text), true};
    fxcc_program_options reading = {
        sizeof reading,          .name = graph->name,         .schedule = schedule,
        .tunes = options->tunes, .kept = options->kept.items, .kept_count = options->kept.count,
        .types = types,          .type_count = count,         .graph = options->graph};
    reading.donated = options->donated;
    reading.constant = options->constant;
    reading.deterministic = options->is_deterministic;
    reading.tf32 = options->allows_tf32 ? FXCC_TF32_ALL : FXCC_TF32_NONE;
    reading.refuses_externals = options->runs && !options->stands_in;
    reading.weights = graph->weights.values;
    reading.weight_count = graph->weights.count;
    reading.borrows = true;
    show_progress(&reading);
    fxcc_bytes file = graph->contents.bytes;
    bool ok = succeeded(problem, fxcc_program_create(&job->program, file.data, file.length,
                                                     &reading, &problem->error));
    for (int i = 0; i < count; i++)
        free((char *)types[i].type);
    free(types);
    return ok;
}

bool job_open(Problem *problem, Job *job, const Options *options, const GraphFile *graph,
              const char *schedule, const TensorList *given) {
    *job = (Job){graph->name, .given = given, .tunes = options->tunes,
                 .stands_in = options->stands_in, .seed = options->seed};
    if (!create_program(problem, job, options, graph, schedule))
        return false;
    int input_count = fxcc_program_input_count(job->program);
    fxcc_dim *dims = allocate((size_t)options->dim_count, sizeof *dims);
    fxcc_value *values = allocate((size_t)input_count, sizeof *values);
    job->sizes = (fxcc_sizes){sizeof job->sizes, dims, 0, values, input_count};
    // Among several graphs, each takes the dims that it has.
    for (int i = 0; i < options->dim_count; i++)
        if (options->graphs.count == 1 || job_knows(job, options->dims[i].name))
            dims[job->sizes.dim_count++] = options->dims[i];
    for (int i = 0; i < given->count; i++) {
        int input = fxcc_program_find_input(job->program, given->items[i].name);
        if (input < 0)
            return no_such_input(problem, job,
                                 i < given->in_file ? input_name(options->inputs) : "--input",
                                 given->items[i].name);
        values[input] = value_of(job, &given->items[i], input);
    }
    return true;
}

static bool read_ports(Problem *problem, const Job *job, fxcc_port **ports, int count,
                       fxcc_status (*describe)(const fxcc_instance *, int, fxcc_port *,
                                               fxcc_error **)) {
    *ports = allocate((size_t)count, sizeof **ports);
    for (int i = 0; i < count; i++) {
        (*ports)[i].struct_size = sizeof **ports;
        if (!succeeded(problem, describe(job->instance, i, &(*ports)[i], &problem->error)))
            return false;
    }
    return true;
}

static bool read_ranges(Problem *problem, Job *job) {
    bool is_needed = false;
    for (const fxcc_port *port = job->inputs; port < job->inputs + job->passed_count; port++)
        is_needed |= port->kind == FXCC_TENSOR && port->dtype >= FXCC_U8 &&
                     port->dtype <= FXCC_I64 && !tensors_find(job->given, port->name);
    if (!is_needed)
        return true;
    job->ranges = allocate((size_t)job->input_count, sizeof *job->ranges);
    return succeeded(problem, fxcc_instance_input_ranges(job->instance, job->ranges,
                                                         job->passed_count, &problem->error));
}

bool job_prepare(Problem *problem, Job *job, fxcc_device *device) {
    fxcc_instance_options options = {sizeof options, .lends_workspace = true};
    job->device = device;
    if (!succeeded(problem, fxcc_instance_create(&job->instance, job->program, device, &options,
                                                 &problem->error)) ||
        (job->stands_in && !stand_in(problem, &job->stand_ins, job->instance, device, job->seed)) ||
        !succeeded(problem, fxcc_instance_prepare(job->instance, &job->sizes, &problem->error)))
        return false;
    job->passed_count = fxcc_program_input_count(job->program);
    job->input_count = job->passed_count + fxcc_program_held_count(job->program);
    job->output_count = fxcc_instance_output_count(job->instance);
    return read_ports(problem, job, &job->inputs, job->input_count, fxcc_instance_input) &&
           read_ports(problem, job, &job->outputs, job->output_count, fxcc_instance_output) &&
           read_ranges(problem, job);
}

static void name_random_weights(const Job *job) {
    enum { MOST_NAMED = 12 };
    int count = 0;
    for (const fxcc_port *port = job->inputs; port && port < job->inputs + job->passed_count;
         port++)
        if (port->target && !tensors_find(job->given, port->name) && ++count <= MOST_NAMED)
            (void)fprintf(stderr, "%s'%s'",
                          count > 1 ? ", " : "warning: these weights are random: ", port->target);
    if (count > MOST_NAMED)
        (void)fprintf(stderr, " and %d more", count - MOST_NAMED);
    if (count)
        (void)fputs("; give their values with --weights\n", stderr);
}

void job_print_warnings(const Job *job) {
    fxcc_bytes text = {0};
    if (job->program && fxcc_program_warnings(job->program, &text, NULL) == FXCC_OK)
        (void)fputs(text.data, stderr);
    fxcc_bytes_free(&text);
    fxcc_report *report = NULL;
    if (job->stands_in && fxcc_instance_report(job->instance, NULL, &report, NULL) == FXCC_OK)
        announce_stand_ins(report);
    fxcc_report_free(report);
    name_random_weights(job);
    if (job->tunes && *fxcc_instance_schedule(job->instance))
        (void)fprintf(stderr, "note: tuned to --schedule '%s'\n",
                      fxcc_instance_schedule(job->instance));
}

void job_free(Job *job) {
    fxcc_instance_destroy(job->instance);
    stand_ins_free(job->stand_ins);
    fxcc_program_destroy(job->program);
    free((void *)job->sizes.dims);
    free((void *)job->sizes.inputs);
    free(job->inputs);
    free(job->outputs);
    free(job->ranges);
    *job = (Job){0};
}

ExitStatus with_job(const Options *options,
                    void (*body)(Problem *, const Options *, Job *, Output *)) {
    Problem problem = {0};
    GraphFile graph = {0};
    TensorList given = {0};
    Job job = {0};
    Output output = {0};
    if (read_graph_file(&problem, options, options->graphs.items[0], &graph) &&
        read_given(&problem, options, &given) &&
        job_open(&problem, &job, options, &graph, options->schedules.items[0], &given))
        body(&problem, options, &job, &output);
    else
        job_print_warnings(&job);
    output_close(&problem, &output);
    job_free(&job);
    tensors_free(&given);
    graph_file_free(&graph);
    return report_problem(&problem);
}

fxcc_inspect_options inspect_options(const Options *options) {
    return (fxcc_inspect_options){sizeof(fxcc_inspect_options), options->arch,
                                  options->multiprocessors, options->registers};
}
