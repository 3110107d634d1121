// Reading a program, and compiling its variants as they are first needed.
#include "runtime/program.h"

#include "codegen/codegen.h"
#include "grammar/limits.h"
#include "grammar/read.h"
#include "passes/passes.h"
#include "runtime/bundle/bundle.h"
#include "runtime/cuda/tune.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(FXCC_MAX_TEXT_BYTES == MAX_TEXT_BYTES, "the header states the reader's limit");

typedef struct {
    fxcc_program **result;
    Bytes file;
    const char *path; // of the file, where the program is to map it
    const fxcc_program_options *options;
    fxcc_program *program;
} Creation;

static ReadOptions reading_options(Context *cx, const fxcc_program_options *options) {
    ReadOptions reading = {options->graph};
    for (int i = 0; options->types && i < options->type_count; i++) {
        const fxcc_input_type *given = &options->types[i];
        require_argument(cx, given->name, "the name of an input");
        require_argument(cx, given->type, "the type of an input");
        PUSH(cx, reading.types, (GivenType){given->name, given->type, given->is_fallback});
    }
    return reading;
}

// `list` has names, positions and ranges of positions.
static void mark_inputs(Context *cx, Signature *signature, const char *list, InputRole role) {
    const Graph *graph = signature->graph;
    if (!list)
        return;
    if (!signature->roles)
        signature->roles = NEW_ARRAY(cx, InputRole, graph->parameters.count);
    InputRole *roles = (InputRole *)signature->roles;
    for (char *rest = format(cx, "%s", list), *word, *end; (word = strtok_r(rest, ", ", &rest));) {
        int64_t first = graph_find_parameter(graph, word), last = first;
        if (first < 0) {
            first = last = strtoll(word, &end, 10);
            if (end[0] == '-' && end[1])
                last = strtoll(end + 1, &end, 10);
            first = *end ? -1 : first;
        }
        if (first < 0 || last < first || last >= host_input_count(graph))
            fail(cx, FAIL_ARGUMENT,
                 "the graph has no input '%s' to mark; give a name, or positions from 0 as in 2 or "
                 "4-9",
                 word);
        for (int64_t at = first; at <= last; at++) {
            if (roles[at] && roles[at] != role)
                fail(cx, FAIL_ARGUMENT, "the input '%s' is both donated and constant; choose one",
                     graph->parameters.items[at].name);
            roles[at] = role;
        }
    }
}

typedef struct {
    const char *name;
    Bytes text;
    ReadOptions options;
} Reading;

static void read_text(Context *cx, void *data) {
    const Reading *reading = data;
    read_graph(cx, reading->name, reading->text.data, reading->text.length, reading->options);
}

// A graph that is refused is refused for all its causes at once.
static Graph *read_or_refuse(Context *cx, fxcc_program *program, const char *name, Bytes text,
                             const fxcc_program_options *options) {
    Graph *graph = NULL;
    Reading reading = {name, text, reading_options(cx, options)};
    reading.options.accepted = &graph;
    bool is_read = context_try(cx, read_text, &reading);
    program->has_foreign_ops = graph && has_foreign_ops(graph);
    if (graph && (!is_read || program->has_foreign_ops))
        report_refusals(cx, graph, options->refuses_externals ? &(Hosting){0} : NULL);
    if (!graph || cx->failure)
        escape(cx);
    return graph;
}

static void read_source(Context *cx, fxcc_program *program, Bytes file,
                        const fxcc_program_options *options) {
    enum { TYPICAL_SIZE = 1024 };
    const char *name = program->weights.name;
    Archive archive = is_archive(file) ? read_archive(cx, name, file) : (Archive){0};
    Bytes text = archive.text.data ? (Bytes){archive.text.data, archive.text.length} : file;
    Graph *graph = read_or_refuse(cx, program, name, text, options);
    infer_symbols(cx, graph);
    for (int i = 0; i < options->kept_count; i++) {
        require_argument(cx, options->kept ? options->kept[i] : NULL, "the name of a kept node");
        graph_keep(cx, graph, options->kept[i]);
    }
    Supplies supplies = choose_held_inputs(cx, graph, options, archive.text.data ? &archive : NULL);
    read_overrides(cx, graph, program->schedule);
    int64_t *examples = NEW_ARRAY(cx, int64_t, graph->symbols.count + 1);
    for (int i = 0; i < graph->symbols.count; i++) {
        const GraphSymbol *symbol = &graph->symbols.items[i];
        examples[i] = symbol->is_stated && symbol->stated > 0
                          ? symbol->stated
                          : nearest_allowed(symbol, TYPICAL_SIZE);
        PUSH(cx, cx->symbols, (Symbol){symbol->name, 0, INT64_MAX});
    }
    cx->examples = examples;
    program->signature = lower_signature(cx, graph);
    cx->at = (Location){0};
    mark_inputs(cx, &program->signature, options->donated, INPUT_DONATED);
    mark_inputs(cx, &program->signature, options->constant, INPUT_CONSTANT);
    hold_inputs(cx, &program->weights, &program->signature, supplies);
}

static void read_program(Context *cx, void *data) {
    Creation *creation = data;
    fxcc_program *program = creation->program;
    fxcc_program_options options;
    read_options(cx, &options, sizeof options, creation->options);
    program->schedule = options.schedule ? format(cx, "%s", options.schedule) : NULL;
    program->tunes = options.tunes;
    program->is_deterministic = options.deterministic;
    if (program->tunes && program->is_deterministic)
        fail(cx, FAIL_ARGUMENT,
             "tuning chooses by the clock, so it is not deterministic; tune first, and force the "
             "schedule that it finds");
    if ((unsigned)options.tf32 > FXCC_TF32_CONVOLUTIONS)
        fail(cx, FAIL_ARGUMENT, "tf32 is %d; give a value of fxcc_tf32", (int)options.tf32);
    program->tf32 = (Tf32){options.tf32 == FXCC_TF32_ALL || options.tf32 == FXCC_TF32_PRODUCTS,
                           options.tf32 == FXCC_TF32_ALL || options.tf32 == FXCC_TF32_CONVOLUTIONS};
    const char *name = options.name ? options.name : creation->path ? creation->path : "<graph>";
    program->progress = (Progress){options.progress, options.progress_data, options.task_progress};
    program->weights.name = format(cx, "%s", name);
    Bytes file = program->weights.file = creation->file;
    if (is_bundle(file)) {
        if (options.kept_count > 0)
            fail(cx, FAIL_ARGUMENT, "a bundle's outputs are fixed; keep nodes when you make it");
        if (options.weights)
            fail(cx, FAIL_ARGUMENT, "a bundle's weights are fixed; give them when you make it");
        read_overrides(cx, NULL, program->schedule);
        open_bundle(cx, program, name, file);
    } else {
        read_source(cx, program, file, &options);
    }
    if (!options.borrows && (options.weights || !creation->path))
        own_weights(cx, &program->weights);
}

static fxcc_program *empty_program(Context *cx) {
    fxcc_program *program = heap_alloc(cx, 1, sizeof *program);
    program->references = 1;
    pthread_mutex_init(&program->lock, NULL);
    pthread_mutex_init(&program->residents_lock, NULL);
    return program;
}

fxcc_program *program_sibling(Context *cx, const fxcc_program *program, const char *schedule) {
    fxcc_program *sibling = empty_program(cx);
    sibling->signature = program->signature;
    sibling->schedule = schedule;
    sibling->tf32 = program->tf32;
    sibling->keeps_compilations = true;
    return sibling;
}

static Bytes map_file(Context *cx, const char *path) {
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_known = file >= 0 && !fstat(file, &about);
    bool is_plain = is_known && S_ISREG(about.st_mode) && about.st_size;
    void *start =
        is_plain ? mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    int cause = errno;
    if (file >= 0)
        close(file);
    char text[128];
    if (start == MAP_FAILED)
        fail(cx, cause == ENOMEM && is_plain ? FAIL_MEMORY : FAIL_ARGUMENT, "cannot read '%s': %s",
             path,
             is_known && !is_plain ? "it is empty, or not a plain file"
                                   : strerror_r(cause, text, sizeof text));
    return (Bytes){start, (size_t)about.st_size};
}

static void create_program(Context *cx, void *data) {
    Creation *creation = data;
    require_argument(cx, creation->result, "the place for the program");
    require_argument(cx, creation->path ? creation->path : creation->file.data,
                     "the graph's text or path");
    fxcc_program *program = creation->program = empty_program(cx);
    if (creation->path)
        creation->file = program->mapping = map_file(cx, creation->path);
    if (context_try(&program->cx, read_program, creation))
        return;
    // They say which graph of several the errors are about.
    if (program->cx.errors.length)
        text_add(cx, &cx->errors, text_string(&program->cx.warnings));
    pass_on_failure(cx, &program->cx);
}

static fxcc_status create(Creation creation, fxcc_error **error) {
    fxcc_status status = api_call(create_program, &creation, error);
    if (status != FXCC_OK)
        fxcc_program_destroy(creation.program);
    if (creation.result)
        *creation.result = status == FXCC_OK ? creation.program : NULL;
    return status;
}

fxcc_status fxcc_program_create(fxcc_program **program, const char *text, size_t length,
                                const fxcc_program_options *options, fxcc_error **error) {
    return create((Creation){program, {text, length}, .options = options}, error);
}

fxcc_status fxcc_program_open(fxcc_program **program, const char *path,
                              const fxcc_program_options *options, fxcc_error **error) {
    return create((Creation){program, .path = path, options}, error);
}

typedef struct {
    const char *text;
    size_t length;
    const fxcc_program_options *options;
    fxcc_bytes *list;
} Survey;

static void survey_text(Context *cx, void *data) {
    Survey *survey = data;
    require_argument(cx, survey->text, "the text");
    require_argument(cx, survey->list, "the place for the list");
    fxcc_program_options options;
    read_options(cx, &options, sizeof options, survey->options);
    Text list = {0};
    const char *name = options.name ? options.name : "<graph>";
    Bytes file = {survey->text, survey->length};
    if (is_archive(file)) {
        Text text = read_archive(cx, name, file).text;
        file = (Bytes){text.data, text.length};
    }
    list_graphs(cx, &list, name, file.data, file.length);
    *survey->list = heap_bytes(cx, list.data, list.length);
}

fxcc_status fxcc_list_graphs(const char *text, size_t length, const fxcc_program_options *options,
                             fxcc_bytes *list, fxcc_error **error) {
    return api_call(survey_text, &(Survey){text, length, options, list}, error);
}

static void free_variant(Variant *variant) {
    if (variant->module && variant->backend->unload)
        variant->backend->unload(variant->module);
    context_release(&variant->cx);
    free(variant);
}

void fxcc_program_destroy(fxcc_program *program) {
    if (!program || --program->references > 0)
        return;
    free_residents(program);
    for (Variant *variant = program->variants, *next; variant; variant = next) {
        next = variant->next;
        free_variant(variant);
    }
    if (program->mapping.data)
        munmap((void *)program->mapping.data, program->mapping.length);
    pthread_mutex_destroy(&program->lock);
    pthread_mutex_destroy(&program->residents_lock);
    context_release(&program->cx);
    free(program);
}

int fxcc_program_input_count(const fxcc_program *program) {
    return program ? program->signature.inputs.count - program->weights.blob_of.count : 0;
}

int fxcc_program_held_count(const fxcc_program *program) {
    return program ? program->weights.blob_of.count : 0;
}

int fxcc_program_has_state(const fxcc_program *program) {
    for (int i = fxcc_program_input_count(program); program && i < program->signature.inputs.count;
         i++)
        if (program->signature.roles[i] != INPUT_CONSTANT)
            return true;
    return false;
}

int fxcc_program_find_input(const fxcc_program *program, const char *name) {
    int position = program && name ? graph_find_parameter(program->signature.graph, name) : -1;
    return position < fxcc_program_input_count(program) ? position : -1;
}

int fxcc_program_find_output(const fxcc_program *program, const char *name) {
    if (!program || !name)
        return -1;
    EACH (named, program->signature.graph->output_names)
        if (!strcmp(named->name, name))
            return named->position;
    return output_position(name);
}

const char *fxcc_program_input_name(const fxcc_program *program, int index) {
    return index >= 0 && index < fxcc_program_input_count(program)
               ? program->signature.graph->parameters.items[index].name
               : NULL;
}

fxcc_kind fxcc_program_input_kind(const fxcc_program *program, int index) {
    if (!fxcc_program_input_name(program, index))
        return FXCC_NONE;
    return program->signature.inputs.items[index].number ? FXCC_NUMBER : FXCC_TENSOR;
}

int fxcc_program_symbol_count(const fxcc_program *program) {
    return program ? program->signature.graph->symbols.count : 0;
}

const char *fxcc_program_symbol_name(const fxcc_program *program, int index) {
    return index >= 0 && index < fxcc_program_symbol_count(program)
               ? program->signature.graph->symbols.items[index].name
               : NULL;
}

fxcc_range fxcc_program_symbol_range(const fxcc_program *program, int index) {
    const char *name = fxcc_program_symbol_name(program, index);
    const GraphSymbol *symbol = name ? &program->signature.graph->symbols.items[index] : NULL;
    if (!name || !program->bundle)
        return name && symbol->has_range ? (fxcc_range){name, symbol->lo, symbol->hi}
                                         : (fxcc_range){name, INT64_MIN, INT64_MAX};
    return (fxcc_range){name, program->bundle->ranges[index].lo, program->bundle->ranges[index].hi};
}

int fxcc_program_returns_tuple(const fxcc_program *program) {
    return program && program->signature.graph->result->kind == TERM_LIST;
}

int fxcc_program_variant_count(fxcc_program *program) {
    int count = 0;
    for (const Variant *variant = program ? program->variants : NULL; variant;
         variant = variant->next)
        count++;
    return count;
}

void add_warnings(Context *cx, Text *all, const Context *from) {
    if (!strstr(text_string(all), text_string(&from->warnings)))
        text_add(cx, all, text_string(&from->warnings));
}

typedef struct {
    fxcc_program *program;
    fxcc_bytes *text;
} Warnings;

static void collect_warnings(Context *cx, void *data) {
    Warnings *warnings = data;
    require_argument(cx, warnings->program, "the program");
    require_argument(cx, warnings->text, "the place for the text");
    Text all = {0};
    add_warnings(cx, &all, &warnings->program->cx);
    for (const Variant *variant = warnings->program->variants; variant; variant = variant->next)
        add_warnings(cx, &all, &variant->cx);
    *warnings->text = heap_bytes(cx, text_string(&all), all.length);
}

fxcc_status fxcc_program_warnings(fxcc_program *program, fxcc_bytes *text, fxcc_error **error) {
    return api_call(collect_warnings, &(Warnings){program, text}, error);
}

const Graph *program_graph(Context *cx, const fxcc_program *program) {
    return program->bundle ? bundled_graph(cx, program->bundle) : program->signature.graph;
}

void begin_plan(Context *cx, Plan *plan, const fxcc_program *program, Target target,
                Binding binding) {
    const Graph *graph = program_graph(cx, program);
    cx->source = graph->source;
    cx->progress = program->progress;
    *plan = (Plan){.graph = graph,
                   .target = target,
                   .roles = program->signature.roles,
                   .forced_schedule = program->schedule,
                   .is_deterministic = program->is_deterministic,
                   .tf32 = program->tf32,
                   .has_loose_outputs = binding.has_loose_outputs,
                   .input_alignment = arena_copy(cx, binding.alignment,
                                                 (size_t)graph->parameters.count, sizeof(int))};
    declare_symbols(cx, &program->signature, binding.symbols);
}

typedef struct {
    const fxcc_program *program;
    fxcc_device *device;
    Binding binding;
    Variant *variant;
    Context scratch;
    Text encoded;
} Compilation;

static void compile(Context *cx, void *data) {
    Compilation *job = data;
    Variant *variant = job->variant;
    const Backend *backend = variant->backend;
    Plan plan;
    begin_plan(cx, &plan, job->program, variant->target, job->binding);
    if (job->program->tunes && backend == &cuda_backend)
        plan.forced_schedule = tuned_schedule(cx, job->program, job->device, job->binding);
    run_passes(cx, &plan, backend->interprets ? GOAL_REFERENCE : GOAL_KERNELS, NULL);
    if (!backend->interprets)
        generate_code(cx, &plan);
    variant->executable = executable_of(cx, &plan);
    if (cx == &job->scratch)
        job->encoded = executable_encode(cx, &variant->executable);
    variant->module = backend->load(cx, job->device, &variant->executable);
}

static void make_variant(Context *cx, void *data) {
    Compilation *job = data;
    Variant *variant = job->variant;
    if (job->program->bundle && variant->backend == &cuda_backend) {
        unpack_variant(cx, variant, job->program->bundle, job->device, job->binding);
    } else if (variant->backend->interprets || job->program->keeps_compilations) {
        compile(cx, job);
    } else {
        if (!context_try(&job->scratch, compile, job))
            pass_on_failure(cx, &job->scratch);
        // The graph that a bundle's text gave was the compilation's.
        Signature signature = {program_graph(cx, job->program), job->program->signature.roles};
        variant->executable = *executable_decode(cx, &signature, job->encoded);
        variant->executable.target = variant->target;
        add_warnings(cx, &cx->warnings, &job->scratch);
    }
}

static Variant *find_variant(const fxcc_program *program, const fxcc_device *device,
                             Binding binding) {
    for (Variant *it = program->variants; it; it = it->next)
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison, cert-exp42-c, cert-flp37-c): a copy
        if (!memcmp(&it->target, &device->target, sizeof(Target)) &&
            it->backend == device->backend && executable_serves(&it->executable, binding))
            return it;
    return NULL;
}

const Variant *program_variant(Context *cx, fxcc_program *program, fxcc_device *device,
                               Binding binding) {
    Variant *found = find_variant(program, device, binding);
    if (found)
        return found;
    Variant *fresh = heap_alloc(cx, 1, sizeof *fresh);
    Compilation job = {program, device, binding, fresh};
    pthread_mutex_lock(&program->lock);
    *fresh = (Variant){program->variants, .target = device->target, .backend = device->backend};
    // The thread that held the lock may have made this very one.
    found = find_variant(program, device, binding);
    if (!found && context_try(&fresh->cx, make_variant, &job))
        program->variants = found = fresh;
    pthread_mutex_unlock(&program->lock);
    context_release(&job.scratch);
    if (found == fresh)
        return found;
    Context failed = fresh->cx;
    fresh->cx = (Context){0};
    free_variant(fresh);
    if (!found)
        pass_on_failure(cx, &failed);
    return found;
}
