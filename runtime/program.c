// Reading a program, and compiling its variants as they are first needed.
#include "runtime/program.h"

#include "grammar/limits.h"
#include "grammar/read.h"
#include "ir/index.h"
#include "runtime/bundle/bundle.h"
#include "runtime/cuda/tune.h"
#include "runtime/roles.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(FXCC_MAX_TEXT_BYTES == MAX_TEXT_BYTES, "the header states the reader's limit");

typedef struct {
    fxcc_program **result;
    const char *text;
    size_t length;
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

static void read_program(Context *cx, void *data) {
    enum { TYPICAL_SIZE = 1024 };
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
    const char *name = options.name ? options.name : "<graph>";
    program->progress = (Progress){options.progress, options.progress_data};
    if (is_bundle(creation->text, creation->length)) {
        if (options.kept_count > 0)
            fail(cx, FAIL_ARGUMENT, "a bundle's outputs are fixed; keep nodes when you make it");
        read_overrides(cx, NULL, program->schedule);
        open_bundle(cx, program, name, creation->text, creation->length);
        return;
    }
    Graph *graph =
        read_graph(cx, name, creation->text, creation->length, reading_options(cx, &options));
    infer_symbols(cx, graph);
    for (int i = 0; i < options.kept_count; i++) {
        require_argument(cx, options.kept ? options.kept[i] : NULL, "the name of a kept node");
        graph_keep(cx, graph, options.kept[i]);
    }
    read_overrides(cx, graph, program->schedule);
    int64_t *examples = NEW_ARRAY(cx, int64_t, graph->symbols.count + 1);
    for (int i = 0; i < graph->symbols.count; i++) {
        const GraphSymbol *symbol = &graph->symbols.items[i];
        examples[i] = symbol->is_stated && symbol->stated > 0 ? symbol->stated : TYPICAL_SIZE;
        PUSH(cx, cx->symbols, (Symbol){symbol->name, 0, INT64_MAX});
    }
    cx->examples = examples;
    program->signature.graph = graph;
    program->signature.roles = read_roles(cx, graph, &options);
    lower_inputs(cx, &program->signature);
}

static fxcc_program *empty_program(Context *cx) {
    fxcc_program *program = heap_alloc(cx, 1, sizeof *program);
    program->references = 1;
    pthread_mutex_init(&program->lock, NULL);
    return program;
}

fxcc_program *program_sibling(Context *cx, const fxcc_program *program, const char *schedule) {
    fxcc_program *sibling = empty_program(cx);
    sibling->signature = program->signature;
    sibling->schedule = schedule;
    return sibling;
}

static void create_program(Context *cx, void *data) {
    Creation *creation = data;
    require_argument(cx, creation->result, "the place for the program");
    require_argument(cx, creation->text, "the graph's text");
    fxcc_program *program = creation->program = empty_program(cx);
    if (context_try(&program->cx, read_program, creation))
        return;
    // They say which graph of several the errors are about.
    if (program->cx.errors.length)
        text_printf(cx, &cx->errors, "%s", text_string(&program->cx.warnings));
    pass_on_failure(cx, &program->cx);
}

fxcc_status fxcc_program_create(fxcc_program **program, const char *text, size_t length,
                                const fxcc_program_options *options, fxcc_error **error) {
    Creation creation = {program, text, length, options, NULL};
    fxcc_status status = api_call(create_program, &creation, error);
    if (status != FXCC_OK)
        fxcc_program_destroy(creation.program);
    if (program)
        *program = status == FXCC_OK ? creation.program : NULL;
    return status;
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
    list_graphs(cx, &list, options.name ? options.name : "<graph>", survey->text, survey->length);
    *survey->list = heap_bytes(cx, list.data, list.length);
}

fxcc_status fxcc_list_graphs(const char *text, size_t length, const fxcc_program_options *options,
                             fxcc_bytes *list, fxcc_error **error) {
    return api_call(survey_text, &(Survey){text, length, options, list}, error);
}

void fxcc_program_destroy(fxcc_program *program) {
    if (!program || --program->references > 0)
        return;
    while (program->variants) {
        Variant *variant = program->variants;
        program->variants = variant->next;
        if (variant->module && variant->backend->unload)
            variant->backend->unload(variant->module);
        context_release(&variant->cx);
        free(variant);
    }
    pthread_mutex_destroy(&program->lock);
    context_release(&program->cx);
    free(program);
}

int fxcc_program_input_count(const fxcc_program *program) {
    return program ? program->signature.graph->parameters.count : 0;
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
    if (!name || !program->bundle)
        return (fxcc_range){name, INT64_MIN, INT64_MAX};
    return (fxcc_range){name, program->bundle->ranges[index].lo, program->bundle->ranges[index].hi};
}

int fxcc_program_returns_tuple(const fxcc_program *program) {
    return program && program->signature.graph->result->kind == TERM_LIST;
}

// Variants are only ever added at the head, so the list below it needs no lock.
static const Variant *newest_variant(fxcc_program *program) {
    pthread_mutex_lock(&program->lock);
    const Variant *variant = program->variants;
    pthread_mutex_unlock(&program->lock);
    return variant;
}

int fxcc_program_variant_count(fxcc_program *program) {
    int count = 0;
    for (const Variant *variant = program ? newest_variant(program) : NULL; variant;
         variant = variant->next)
        count++;
    return count;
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
    text_printf(cx, &all, "%s", text_string(&warnings->program->cx.warnings));
    for (const Variant *variant = newest_variant(warnings->program); variant;
         variant = variant->next)
        if (!strstr(text_string(&all), text_string(&variant->cx.warnings)))
            text_printf(cx, &all, "%s", text_string(&variant->cx.warnings));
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
                   .has_loose_outputs = binding.has_loose_outputs,
                   .input_alignment = arena_copy(cx, binding.alignment,
                                                 (size_t)graph->parameters.count, sizeof(int))};
    declare_symbols(cx, &program->signature, binding.symbols);
}

bool variant_serves(const Variant *variant, Binding binding) {
    const Context *cx = &variant->cx;
    for (int i = 0; i < cx->symbols.count; i++)
        if (binding.symbols[i] < cx->symbols.items[i].lo ||
            binding.symbols[i] > cx->symbols.items[i].hi)
            return false;
    for (int i = 0; i < variant->plan.inputs.count; i++)
        if (binding.alignment[i] != variant->plan.input_alignment[i])
            return false;
    EACH (guard, cx->guards)
        if (!size_evaluate(*guard, binding.symbols).i)
            return false;
    return binding.has_loose_outputs == variant->plan.has_loose_outputs;
}

typedef struct {
    const fxcc_program *program;
    fxcc_device *device;
    Binding binding;
    Variant *variant;
} Compilation;

static void compile(Context *cx, void *data) {
    Compilation *job = data;
    Variant *variant = job->variant;
    if (job->program->bundle && variant->backend == &cuda_backend) {
        unpack_variant(cx, variant, job->program->bundle, job->device, job->binding);
        return;
    }
    variant->made_for = job->device->target;
    begin_plan(cx, &variant->plan, job->program, job->device->target, job->binding);
    if (job->program->tunes && variant->backend == &cuda_backend)
        variant->plan.forced_schedule = tuned_schedule(cx, job->program, job->device, job->binding);
    run_passes(cx, &variant->plan, variant->backend->goal, NULL);
    if (variant->backend->load)
        variant->module = variant->backend->load(cx, job->device, &variant->plan);
}

const Variant *program_variant(Context *cx, fxcc_program *program, fxcc_device *device,
                               Binding binding) {
    Variant *fresh = heap_alloc(cx, 1, sizeof *fresh);
    pthread_mutex_lock(&program->lock);
    Variant *found = program->variants;
    while (found && !(found->backend == device->backend &&
                      !memcmp(&found->plan.target, &device->target, sizeof(Target)) &&
                      variant_serves(found, binding)))
        found = found->next;
    fresh->backend = device->backend;
    fresh->next = program->variants;
    if (!found && context_try(&fresh->cx, compile, &(Compilation){program, device, binding, fresh}))
        found = program->variants = fresh;
    pthread_mutex_unlock(&program->lock);
    if (found == fresh)
        return found;
    Context failed = fresh->cx;
    free(fresh);
    if (!found)
        pass_on_failure(cx, &failed);
    return found;
}
