// A bundle as a program. On a GPU its variants are chosen and never compiled.
#include "grammar/read.h"
#include "runtime/bundle/bundle.h"
#include "runtime/cuda/cuda.h"

#include <inttypes.h>
#include <string.h>

void open_bundle(Context *cx, fxcc_program *program, const char *name, const char *bytes,
                 size_t length) {
    if (program->schedule || program->tunes)
        fail(cx, FAIL_ARGUMENT,
             "a bundle's kernels are compiled, so they take no schedule or tuning; make it with "
             "the schedule that you want");
    if (program->is_deterministic)
        fail(cx, FAIL_ARGUMENT,
             "a bundle's kernels are compiled; ask for determinism when you make it, not here");
    const Bundle *bundle = program->bundle = bundle_decode(cx, name, bytes, length);
    program->signature = bundle->signature;
    const Symbol *range = bundle->ranges;
    EACH (symbol, program->signature.graph->symbols) {
        symbol->is_stated |= range->lo == range->hi;
        symbol->stated = range->lo == range->hi ? range->lo : symbol->stated;
        range++;
    }
}

const Graph *bundled_graph(Context *cx, const Bundle *bundle) {
    const Graph *stored = bundle->signature.graph;
    const char *name = format(cx, "<the short form of %s>", stored->source.name);
    Graph *graph = arena_copy(
        cx, read_graph(cx, name, bundle->graph_text, strlen(bundle->graph_text), (ReadOptions){0}),
        1, sizeof *graph);
    INVARIANT(cx, graph->parameters.count == stored->parameters.count);
    graph->symbols = stored->symbols;
    return graph;
}

const char *ranges_text(Context *cx, const Symbol *ranges, int count) {
    Text text = {0};
    for (int i = 0; i < count; i++) {
        text_printf(cx, &text, "%s%s=%" PRId64, i ? ", " : "", ranges[i].name, ranges[i].lo);
        if (ranges[i].hi != ranges[i].lo)
            text_printf(cx, &text, "..%" PRId64, ranges[i].hi);
    }
    return text_string(&text);
}

const char *values_text(Context *cx, const Symbol *symbols, const int64_t *values, int count) {
    Symbol *points = NEW_ARRAY(cx, Symbol, count);
    for (int i = 0; i < count; i++)
        points[i] = (Symbol){symbols[i].name, values[i], values[i]};
    return ranges_text(cx, points, count);
}

int largest_cluster(const Plan *plan) {
    int largest = 1;
    EACH (launch, plan->launches)
        largest = MAX(largest, launch->cluster);
    return largest;
}

// Of the GPUs that run a cubin, some have less shared memory.
static bool runs_on(const Plan *plan, const fxcc_device *device) {
    const Target *gpu = &device->target;
    bool fits =
        cubin_runs_on(plan->target.arch, gpu->arch, ((Cuda *)device->state)->driver_version);
    EACH (launch, plan->launches)
        fits &= launch->shared_bytes <= gpu->shared_bytes;
    return fits;
}

static const Packed *choose_variant(Context *cx, const Bundle *bundle, const fxcc_device *device,
                                    Binding binding) {
    const Target *gpu = &device->target;
    int count = bundle->signature.graph->symbols.count;
    const char *sizes = values_text(cx, bundle->ranges, binding.symbols, count);
    for (int i = 0; i < count; i++)
        if (binding.symbols[i] < bundle->ranges[i].lo || binding.symbols[i] > bundle->ranges[i].hi)
            fail(cx, FAIL_ARGUMENT,
                 "the bundle serves %s, but the sizes are %s; make it with wider ranges",
                 ranges_text(cx, bundle->ranges, count), sizes);
    const Packed *best = NULL;
    Text archs = {0};
    int listed = 0, cluster = 0;
    EACH (packed, bundle->variants) {
        const Plan *plan = &(*packed)->variant.plan;
        if (!variant_serves(&(*packed)->variant, binding))
            continue;
        if (plan->target.arch != listed)
            text_printf(cx, &archs, "%ssm_%d", listed ? ", " : "", plan->target.arch);
        listed = plan->target.arch;
        if (!runs_on(plan, device))
            continue;
        cluster = largest_cluster(plan);
        if (cluster <= gpu->max_cluster &&
            (!best || plan->target.arch > best->variant.plan.target.arch))
            best = *packed;
    }
    if (!listed)
        fail(cx, FAIL_GRAPH,
             "the graph contradicts itself at %s; to see where, run it on the device 'cpu'", sizes);
    if (!best && cluster)
        fail(cx, FAIL_UNAVAILABLE,
             "the bundle's kernels need clusters of %d blocks, and this GPU runs at most %d; make "
             "it "
             "with --schedule cluster=%d",
             cluster, gpu->max_cluster, gpu->max_cluster);
    if (!best)
        fail(cx, FAIL_UNAVAILABLE,
             "the bundle's kernels for %s do not run on this GPU; make it with --arch sm_%d too",
             archs.data, gpu->arch);
    return best;
}

// The driver is given only the images that the variant uses.
static Cubins cubins_of(Context *cx, const Bundle *bundle, const Packed *packed) {
    int count = packed->variant.plan.launches.count;
    int *numbers = NEW_ARRAY(cx, int, bundle->images.count);
    Cubins cubins = {.entries = arena_copy(cx, packed->entries, (size_t)count, sizeof(Entry))};
    for (Entry *entry = cubins.entries; entry < cubins.entries + count; entry++) {
        if (!entry->name)
            continue;
        if (!numbers[entry->image]) {
            PUSH(cx, cubins.images, bundle->images.items[entry->image]);
            numbers[entry->image] = cubins.images.count;
        }
        entry->image = numbers[entry->image] - 1;
    }
    return cubins;
}

void unpack_variant(Context *cx, Variant *variant, const Bundle *bundle, fxcc_device *device,
                    Binding binding) {
    const Packed *packed = choose_variant(cx, bundle, device, binding);
    const Context *assumed = &packed->variant.cx;
    for (int i = 0; i < assumed->symbols.count; i++) {
        Symbol range = assumed->symbols.items[i];
        PUSH(cx, cx->symbols,
             (Symbol){range.name, MAX(range.lo, bundle->ranges[i].lo),
                      MIN(range.hi, bundle->ranges[i].hi)});
    }
    cx->guards = assumed->guards;
    cx->planned = cx->examples = assumed->examples;
    cx->source = bundle->signature.graph->source;
    variant->plan = packed->variant.plan;
    variant->plan.target = device->target;
    variant->made_for = target_for(cx, packed->variant.plan.target.arch,
                                   packed->variant.plan.target.multiprocessors);
    variant->made_for.max_cluster = MIN(variant->made_for.max_cluster, device->target.max_cluster);
    Cubins cubins = cubins_of(cx, bundle, packed);
    variant->module = load_compiled_plan(cx, device, &variant->plan, &cubins);
}
