// Makes a bundle: for each architecture, variants that cover the stated ranges, once for aligned
// tensors and once for any.
#include "codegen/codegen.h"
#include "ir/index.h"
#include "ir/scalar.h"
#include "passes/passes.h"
#include "runtime/bundle/bundle.h"
#include "runtime/cuda/cuda.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VARIANTS = 256 }; // for one architecture and alignment
static const int64_t largest_size = (int64_t)1 << 40;
static const char planning[] = "planning variants";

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

// The values of a symbol for which the size that `range` names, such as 2*s0 + 1, lies in it.
static int ranged_symbol(Context *cx, const Signature *signature, fxcc_range *range) {
    const Expr *size = size_named(cx, signature, range->name);
    fxcc_range given = *range;
    bool is_sane = given.lowest >= -largest_size && given.highest <= largest_size;
    if (is_sane && size->op == OP_SUM && size->count == 1 && size->coefs[0] > 0 &&
        llabs(size->value.i) <= largest_size) {
        range->lowest =
            -floor_quotient(size->value.i - MIN(given.lowest, largest_size), size->coefs[0]);
        range->highest =
            floor_quotient(MAX(given.highest, -largest_size) - size->value.i, size->coefs[0]);
        size = size->args[0];
    }
    if (range->lowest > range->highest || !is_sane)
        fail(cx, FAIL_ARGUMENT,
             "the range %s=%" PRId64 "..%" PRId64 " is empty or goes past 2^40; write LOW..HIGH",
             given.name, given.lowest, given.highest);
    if (size->op != OP_SYMBOL)
        fail(cx, FAIL_ARGUMENT, "'%s' is %s, so it takes no range", range->name,
             is_const(size) ? "fixed in the graph" : "made of other sizes");
    require_allowed(cx, signature, size->detail, range->lowest);
    return size->detail;
}

static Symbol exported_range(Context *cx, const Signature *signature, int number) {
    enum { MOST_IF_UNBOUNDED = 16384 }; // where a class of sizes ends
    const GraphSymbol *symbol = &signature->graph->symbols.items[number];
    // An integer may well be 0, as a position is. An empty tensor is not worth its variants.
    bool is_integer =
        ANY(port, signature->inputs,
            port->number && port->number->op == OP_SYMBOL && port->number->detail == number);
    Symbol range = {symbol->name, nearest_allowed(symbol, !is_integer), symbol->hi};
    if (range.hi <= largest_size)
        return range;
    range.lo = MIN(range.lo, largest_size);
    range.hi = MIN(MAX(MOST_IF_UNBOUNDED, MAX(range.lo, symbol->stated)), largest_size);
    note(cx,
         "the export does not bound %s, so the bundle serves it up to %" PRId64
         "; choose another range with --dim %s=LOW..HIGH",
         symbol_title(cx, signature, number), range.hi, symbol_alias(cx, signature, number));
    return range;
}

// A symbol without a range has the value that the sizes give it, or else its export's range.
static Symbol *settle_ranges(Context *cx, const Maker *maker, const fxcc_bundle_options *options) {
    const Signature *signature = &maker->program->signature;
    const GraphSymbol *symbols = signature->graph->symbols.items;
    int count = signature->graph->symbols.count;
    Symbol *ranges = NEW_ARRAY(cx, Symbol, count);
    fxcc_sizes sizes;
    read_options(cx, &sizes, sizeof sizes, maker->sizes);
    const bool *is_settled = settled_symbols(cx, maker->program, maker->sizes);
    VEC(fxcc_dim) dims = {0};
    for (int i = 0; sizes.dims && i < sizes.dim_count; i++)
        PUSH(cx, dims, sizes.dims[i]);
    for (int i = 0; options->ranges && i < options->range_count; i++) {
        fxcc_range range = options->ranges[i];
        int number = ranged_symbol(cx, signature, &range);
        if (ranges[number].name ||
            ANY(dim, dims,
                !strcmp(dim->name, range.name) || !strcmp(dim->name, symbols[number].name)))
            fail(cx, FAIL_ARGUMENT, "'%s' is given twice; keep one range", range.name);
        ranges[number] = (Symbol){symbols[number].name, range.lowest, range.highest};
    }
    for (int i = 0; i < count; i++) {
        if (!ranges[i].name && !is_settled[i] && symbols[i].has_range)
            ranges[i] = exported_range(cx, signature, i);
        if (ranges[i].name)
            PUSH(cx, dims, (fxcc_dim){ranges[i].name, ranges[i].hi});
    }
    sizes = (fxcc_sizes){sizeof sizes, dims.items,        dims.count,
                         sizes.inputs, sizes.input_count, sizes.fallback};
    const int64_t *values = bind_sizes(cx, maker->program, &sizes).symbols;
    for (int i = 0; i < count; i++)
        if (!ranges[i].name)
            ranges[i] = (Symbol){symbols[i].name, values[i], values[i]};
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
    text_add(cx, &cx->errors, errors);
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
    tell_task(cx, planning, maker->bundle.variants.count, -1);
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
    tell_task(cx, planning, bundle->variants.count, bundle->variants.count);
    // In one call, so that equal kernels are compiled once and all of them in parallel.
    Step *source = maker->sources.items;
    compile_steps(cx, source, maker->sources.count, target.arch, &bundle->images);
    for (int i = first; i < bundle->variants.count; i++)
        EACH (step, bundle->variants.items[i]->steps) {
            step->image = source->image;
            step->function = source++->function;
        }
}

static void deliver(Context *cx, const Maker *maker, const fxcc_bundle_options *options,
                    Pieces pieces) {
    static const char task[] = "writing the bundle";
    size_t total = 0, done = 0;
    EACH (piece, pieces)
        total += piece->length;
    if (!options->write)
        *maker->bytes = (fxcc_bytes){heap_alloc(cx, total + 1, 1), total};
    EACH (piece, pieces) {
        if (!piece->length)
            continue;
        if (!options->write)
            memcpy(maker->bytes->data + done, piece->data, piece->length);
        else if (options->write(options->write_data, piece->data, piece->length))
            fail(cx, FAIL_RUNTIME, "the bundle could not be written");
        tell_task(cx, task, (int64_t)(done += piece->length), (int64_t)total);
    }
}

static void make(Context *cx, void *data) {
    Maker *maker = data;
    Bundle *bundle = &maker->bundle;
    DEFER(cx, context_release, &maker->compilation);
    fxcc_bundle_options options;
    require_argument(cx, maker->program, "the program");
    cx->progress = maker->program->progress;
    read_options(cx, &options, sizeof options, maker->options);
    if (!options.write)
        require_argument(cx, maker->bytes, "the place for the bytes");
    Text graph = {0};
    graph_print(cx, &graph, program_graph(cx, maker->program));
    *bundle = (Bundle){FXCC_VERSION, graph.data, maker->program->tf32, maker->program->signature,
                       settle_ranges(cx, maker, &options)};
    bundle->weights = (Weights *)&maker->program->weights;
    check_weights(cx, bundle->weights);
    const char *unheld = unheld_weights_text(cx, bundle->signature.graph);
    if (unheld)
        warn(cx, "the bundle lacks the weights %s, so its host must pass them; give --weights",
             unheld);
    add_warnings(cx, &maker->warned, &maker->program->cx);
    add_warnings(cx, &maker->warned, cx);
    int arch_count = options.archs ? options.arch_count : 0;
    for (int i = 0; i < MAX(arch_count, 1); i++)
        add_target(cx, maker,
                   target_for(cx, i < arch_count ? options.archs[i] : 0, options.multiprocessors));
    Pieces pieces = bundle_encode(cx, bundle);
    if (maker->warnings)
        *maker->warnings = heap_bytes(cx, text_string(&maker->warned), maker->warned.length);
    deliver(cx, maker, &options, pieces);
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
