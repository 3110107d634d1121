// Makes a bundle: for each architecture, variants that cover the stated ranges, once for aligned
// tensors and once for any.
#include "codegen/codegen.h"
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

    // Where the graph contradicts itself, a variant that failed marks the sizes that need none.
    VEC(Packed *) attempts;
    int first_attempt; // for the target and alignment in hand
    Target target;
    Binding binding;
} Maker;

static int ranged_symbol(Context *cx, const Plan *signature, const fxcc_range *range) {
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
    const Plan *signature = &maker->program->signature;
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
        bool is_repeated = symbol->name;
        EACH (dim, dims)
            is_repeated |= dim->name && !strcmp(dim->name, range->name);
        if (is_repeated)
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
    const Maker *maker = data;
    Plan *plan = &maker->attempts.items[maker->attempts.count - 1]->variant.plan;
    begin_plan(cx, plan, maker->program, maker->target, maker->binding);
    plan->roles = NULL; // a bundle holds its host to no promises about the inputs
    run_passes(cx, plan, GOAL_KERNELS, NULL);
    // Kernels of several variants may share a cubin.
    EACH (launch, plan->launches)
        launch->name = format(cx, "%s_v%d", launch->name, maker->bundle.variants.count);
    generate_code(cx, plan);
}

static _Noreturn void fail_as(Context *cx, const Context *failed) {
    text_append(cx, &cx->errors, text_string(&failed->errors), failed->errors.length);
    if (failed->errors.length && failed->symbols.count && failed->examples)
        text_printf(
            cx, &cx->errors, "note: this was at %s\n",
            values_text(cx, failed->symbols.items, failed->examples, failed->symbols.count));
    cx->failure = failed->failure;
    escape(cx);
}

static const Context *serve(Context *cx, void *data, const int64_t *symbols) {
    Maker *maker = data;
    maker->binding.symbols = symbols;
    for (int i = maker->first_attempt; i < maker->attempts.count; i++)
        if (variant_serves(&maker->attempts.items[i]->variant, maker->binding))
            return &maker->attempts.items[i]->variant.cx;
    if (maker->attempts.count - maker->first_attempt == MOST_VARIANTS)
        fail(cx, FAIL_UNSUPPORTED, "the sizes %s need more than %d variants; narrow the ranges",
             ranges_text(cx, maker->bundle.ranges, maker->bundle.signature.graph->symbols.count),
             MOST_VARIANTS);
    Packed *packed = NEW(cx, Packed);
    Context *own = &packed->variant.cx;
    PUSH(cx, maker->attempts, packed);
    if (context_try(own, plan_attempt, maker))
        PUSH(cx, maker->bundle.variants, packed);
    else if (own->failure != FAIL_GRAPH || !own->examples)
        fail_as(cx, own);
    return own;
}

// In one call, so that equal kernels are compiled once and all of them in parallel.
static void compile_variants(Context *cx, Bundle *bundle, int first, int arch) {
    VEC(Launch) launches = {0};
    for (int i = first; i < bundle->variants.count; i++)
        EACH (launch, bundle->variants.items[i]->variant.plan.launches)
            PUSH(cx, launches, *launch);
    Cubins cubins = compile_launches(cx, launches.items, launches.count, arch);
    for (int i = 0; i < launches.count; i++)
        cubins.entries[i].image += bundle->images.count;
    EACH (image, cubins.images)
        PUSH(cx, bundle->images, *image);
    for (int i = first; i < bundle->variants.count; i++) {
        bundle->variants.items[i]->entries = cubins.entries;
        cubins.entries += bundle->variants.items[i]->variant.plan.launches.count;
    }
}

static void cover_target(Context *cx, Maker *maker, Target target) {
    Bundle *bundle = &maker->bundle;
    int first = bundle->variants.count;
    maker->target = target;
    for (int is_loose = 0; is_loose <= 1; is_loose++) {
        maker->binding = uniform_binding(cx, maker->program, NULL, is_loose);
        maker->first_attempt = maker->attempts.count;
        cover_ranges(cx, bundle->ranges, bundle->signature.graph->symbols.count, serve, maker);
        if (bundle->variants.count == first)
            fail_as(cx, &maker->attempts.items[maker->first_attempt]->variant.cx);
    }
}

static void add_target(Context *cx, Maker *maker, Target target) {
    Bundle *bundle = &maker->bundle;
    int first = bundle->variants.count;
    EACH (packed, bundle->variants)
        if ((*packed)->variant.plan.target.arch == target.arch)
            return;
    cover_target(cx, maker, target);
    // Not every GPU of an architecture runs its largest clusters.
    bool is_portable = true;
    for (int i = first; i < bundle->variants.count; i++)
        is_portable &=
            largest_cluster(&bundle->variants.items[i]->variant.plan) <= PORTABLE_CLUSTER;
    if (!is_portable) {
        target.max_cluster = PORTABLE_CLUSTER;
        cover_target(cx, maker, target);
    }
    compile_variants(cx, bundle, first, target.arch);
}

static fxcc_bytes gather_warnings(Context *cx, const Maker *maker) {
    Text all = {0};
    text_printf(cx, &all, "%s", text_string(&maker->program->cx.warnings));
    EACH (packed, maker->bundle.variants)
        if (!strstr(all.data, text_string(&(*packed)->variant.cx.warnings)))
            text_printf(cx, &all, "%s", text_string(&(*packed)->variant.cx.warnings));
    return heap_bytes(cx, all.data, all.length);
}

static void make(Context *cx, void *data) {
    Maker *maker = data;
    Bundle *bundle = &maker->bundle;
    fxcc_bundle_options options;
    require_argument(cx, maker->bytes, "the place for the bytes");
    require_argument(cx, maker->program, "the program");
    cx->progress = maker->program->progress;
    read_options(cx, &options, sizeof options, maker->options);
    Text graph = {0};
    graph_print(cx, &graph, program_graph(cx, maker->program));
    *bundle = (Bundle){FXCC_VERSION, graph.data, maker->program->signature,
                       settle_ranges(cx, maker, &options)};
    int arch_count = options.archs ? options.arch_count : 0;
    for (int i = 0; i < MAX(arch_count, 1); i++)
        add_target(cx, maker,
                   target_for(cx, i < arch_count ? options.archs[i] : 0, options.multiprocessors));
    Text encoded = bundle_encode(cx, bundle);
    if (maker->warnings)
        *maker->warnings = gather_warnings(cx, maker);
    *maker->bytes = heap_bytes(cx, encoded.data, encoded.length);
}

static void make_and_release(Context *cx, void *data) {
    Maker *maker = data;
    bool is_made = context_try(cx, make, maker);
    EACH (packed, maker->attempts)
        context_release(&(*packed)->variant.cx);
    if (is_made)
        return;
    fxcc_bytes_free(maker->warnings);
    escape(cx);
}

fxcc_status fxcc_program_bundle(const fxcc_program *program, const fxcc_sizes *sizes,
                                const fxcc_bundle_options *options, fxcc_bytes *bytes,
                                fxcc_bytes *warnings, fxcc_error **error) {
    if (bytes)
        *bytes = (fxcc_bytes){0};
    if (warnings)
        *warnings = (fxcc_bytes){0};
    return api_call(make_and_release, &(Maker){program, sizes, options, bytes, warnings}, error);
}
