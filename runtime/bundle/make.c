// Makes a bundle: for each architecture, variants that cover the stated ranges, once for aligned
// tensors and once for any.
#include "codegen/codegen.h"
#include "passes/passes.h"
#include "runtime/bundle/bundle.h"
#include "runtime/cuda/cuda.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_VARIANTS = 256 }; // for one architecture and alignment
static const int64_t largest_size = (int64_t)1 << 40;

typedef struct {
    const fxcc_program *program;
    const fxcc_sizes *sizes;
    const fxcc_bundle_options *options;
    fxcc_bytes *bytes, *warnings;
    Bundle bundle;
    Text warned;

    // For the target and alignment in hand. Where the graph contradicts itself, an attempt that
    // failed marks the sizes that need no variant.
    Target target;
    Binding binding;
    VEC(Executable *) attempts;
    const char *first_error;
    Context compilation; // of one attempt at a time
    Executable planned;  // in that context
    VEC(Step) sources;   // the code of each step of the architecture's variants
} Maker;

static int ranged_symbol(Context *cx, const Signature *signature, const fxcc_range *range) {
    require_argument(cx, range->name, "the name of a range");
    if (range->lowest > range->highest || range->lowest < -largest_size ||
        range->highest > largest_size)
        fail(cx, FAIL_ARGUMENT,
             "the range %s=%" PRId64 "..%" PRId64 " is empty or goes past 2^40; write LOW..HIGH",
             range->name, range->lowest, range->highest);
    int symbol = graph_find_symbol(signature->graph, range->name),
        parameter = graph_find_parameter(signature->graph, range->name);
    const Expr *number = parameter < 0 ? NULL : signature->inputs.items[parameter].number;
    if (symbol < 0 && !(number && number->op == OP_SYMBOL))
        fail(cx, FAIL_ARGUMENT, "the graph has no size symbol '%s' to give a range", range->name);
    return symbol < 0 ? number->detail : symbol;
}

// A symbol without a range has the one value that the sizes give it.
static Symbol *settle_ranges(Context *cx, const Maker *maker, const fxcc_bundle_options *options) {
    const Signature *signature = &maker->program->signature;
    int count = signature->graph->symbols.count;
    Symbol *ranges = NEW_ARRAY(cx, Symbol, count);
    fxcc_sizes sizes;
    read_options(cx, &sizes, sizeof sizes, maker->sizes);
    VEC(fxcc_dim) dims = {0};
    for (int i = 0; sizes.dims && i < sizes.dim_count; i++)
        PUSH(cx, dims, sizes.dims[i]);
    for (int i = 0; options->ranges && i < options->range_count; i++) {
        const fxcc_range *range = &options->ranges[i];
        Symbol *symbol = &ranges[ranged_symbol(cx, signature, range)];
        if (symbol->name || ANY(dim, dims, dim->name && !strcmp(dim->name, range->name)))
            fail(cx, FAIL_ARGUMENT, "'%s' is given twice; keep one range", range->name);
        *symbol = (Symbol){range->name, range->lowest, range->highest};
        PUSH(cx, dims, (fxcc_dim){range->name, range->highest});
    }
    sizes = (fxcc_sizes){sizeof sizes, dims.items,        dims.count,
                         sizes.inputs, sizes.input_count, sizes.fallback};
    const int64_t *values = bind_sizes(cx, maker->program, &sizes).symbols;
    for (int i = 0; i < count; i++) {
        if (!ranges[i].name)
            ranges[i].lo = ranges[i].hi = values[i];
        ranges[i].name = signature->graph->symbols.items[i].name;
    }
    return ranges;
}

static void plan_attempt(Context *cx, void *data) {
    Maker *maker = data;
    Plan plan;
    begin_plan(cx, &plan, maker->program, maker->target, maker->binding);
    run_passes(cx, &plan, GOAL_KERNELS, NULL);
    // Kernels of several variants may share a cubin.
    EACH (launch, plan.launches)
        launch->name = format(cx, "%s_v%d", launch->name, maker->bundle.variants.count);
    generate_code(cx, &plan);
    maker->planned = executable_of(cx, &plan);
}

static _Noreturn void fail_with(Context *cx, Failure failure, const char *errors) {
    text_printf(cx, &cx->errors, "%s", errors);
    cx->failure = failure;
    escape(cx);
}

static void add_variant(Context *cx, Maker *maker, Executable *variant) {
    PUSH(cx, maker->bundle.variants, variant);
    EACH (step, maker->planned.steps) {
        Step source = {step->kind, format(cx, "%s", step->name)};
        if (step->kind == STEP_KERNEL) {
            source.code = format(cx, "%s", step->code);
            source.anonymous = format(cx, "%s", step->anonymous);
        }
        PUSH(cx, maker->sources, source);
    }
    add_warnings(cx, &maker->warned, &maker->compilation);
}

// Makes an executable without steps, which marks the sizes that fail as this attempt did.
static void note_failure(Context *cx, Maker *maker) {
    const Context *failed = &maker->compilation;
    const char *errors = format(cx, "%s", text_string(&failed->errors));
    if (*errors && failed->symbols.count && failed->examples)
        errors =
            format(cx, "%snote: this was at %s\n", errors,
                   values_text(cx, failed->symbols.items, failed->examples, failed->symbols.count));
    if (failed->failure != FAIL_GRAPH || !failed->examples)
        fail_with(cx, failed->failure, errors);
    maker->first_error = maker->first_error ? maker->first_error : errors;
    maker->planned = (Executable){
        .binding = maker->binding, failed->symbols, failed->guards, maker->bundle.signature};
}

static const Executable *serve(Context *cx, void *data, const int64_t *symbols) {
    Maker *maker = data;
    maker->binding.symbols = symbols;
    EACH (attempt, maker->attempts)
        if (executable_serves(*attempt, maker->binding))
            return *attempt;
    if (maker->attempts.count == MOST_VARIANTS)
        fail(cx, FAIL_UNSUPPORTED, "the sizes %s need more than %d variants; narrow the ranges",
             ranges_text(cx, maker->bundle.ranges, maker->bundle.signature.graph->symbols.count),
             MOST_VARIANTS);
    bool is_sound = context_try(&maker->compilation, plan_attempt, maker);
    if (!is_sound)
        note_failure(cx, maker);
    Executable *attempt =
        executable_decode(cx, &maker->bundle.signature, executable_encode(cx, &maker->planned));
    PUSH(cx, maker->attempts, attempt);
    if (is_sound)
        add_variant(cx, maker, attempt);
    context_release(&maker->compilation);
    return attempt;
}

static void cover_target(Context *cx, Maker *maker, Target target) {
    Bundle *bundle = &maker->bundle;
    int first = bundle->variants.count;
    maker->target = target;
    maker->first_error = NULL;
    for (int is_loose = 0; is_loose <= 1; is_loose++) {
        maker->binding = uniform_binding(cx, maker->program, NULL, is_loose);
        maker->attempts.count = 0;
        cover_ranges(cx, bundle->ranges, bundle->signature.graph->symbols.count, serve, maker);
        if (bundle->variants.count == first)
            fail_with(cx, FAIL_GRAPH, maker->first_error);
    }
}

static void add_target(Context *cx, Maker *maker, Target target) {
    Bundle *bundle = &maker->bundle;
    int first = bundle->variants.count;
    EACH (variant, bundle->variants)
        if ((*variant)->target.arch == target.arch)
            return;
    maker->sources.count = 0;
    cover_target(cx, maker, target);
    // Not every GPU of an architecture runs its largest clusters.
    bool is_portable = true;
    for (int i = first; i < bundle->variants.count; i++)
        is_portable &= largest_cluster(bundle->variants.items[i]) <= PORTABLE_CLUSTER;
    if (!is_portable) {
        target.max_cluster = PORTABLE_CLUSTER;
        cover_target(cx, maker, target);
    }
    // In one call, so that equal kernels are compiled once and all of them in parallel.
    Step *source = maker->sources.items;
    compile_steps(cx, source, maker->sources.count, target.arch, &bundle->images);
    for (int i = first; i < bundle->variants.count; i++)
        EACH (step, bundle->variants.items[i]->steps) {
            step->image = source->image;
            step->function = source++->function;
        }
}

static void make(Context *cx, void *data) {
    Maker *maker = data;
    Bundle *bundle = &maker->bundle;
    DEFER(cx, context_release, &maker->compilation);
    fxcc_bundle_options options;
    require_argument(cx, maker->bytes, "the place for the bytes");
    require_argument(cx, maker->program, "the program");
    cx->progress = maker->program->progress;
    read_options(cx, &options, sizeof options, maker->options);
    Text graph = {0};
    graph_print(cx, &graph, program_graph(cx, maker->program));
    *bundle = (Bundle){FXCC_VERSION, graph.data, maker->program->tf32, maker->program->signature,
                       settle_ranges(cx, maker, &options)};
    add_warnings(cx, &maker->warned, &maker->program->cx);
    int arch_count = options.archs ? options.arch_count : 0;
    for (int i = 0; i < MAX(arch_count, 1); i++)
        add_target(cx, maker,
                   target_for(cx, i < arch_count ? options.archs[i] : 0, options.multiprocessors));
    Text encoded = bundle_encode(cx, bundle);
    if (maker->warnings)
        *maker->warnings = heap_bytes(cx, text_string(&maker->warned), maker->warned.length);
    *maker->bytes = heap_bytes(cx, encoded.data, encoded.length);
}

fxcc_status fxcc_program_bundle(const fxcc_program *program, const fxcc_sizes *sizes,
                                const fxcc_bundle_options *options, fxcc_bytes *bytes,
                                fxcc_bytes *warnings, fxcc_error **error) {
    if (bytes)
        *bytes = (fxcc_bytes){0};
    if (warnings)
        *warnings = (fxcc_bytes){0};
    fxcc_status status = api_call(make, &(Maker){program, sizes, options, bytes, warnings}, error);
    if (status != FXCC_OK)
        fxcc_bytes_free(warnings);
    return status;
}
