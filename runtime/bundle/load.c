// A bundle as a program. On a GPU its variants are chosen and never compiled.
#include "grammar/read.h"
#include "runtime/bundle/bundle.h"
#include "runtime/cuda/cuda.h"

#include <inttypes.h>
#include <string.h>

void open_bundle(Context *cx, fxcc_program *program, const char *name, Bytes file) {
    if (program->schedule || program->tunes)
        fail(cx, FAIL_ARGUMENT,
             "a bundle's kernels are compiled, so they take no schedule or tuning; make it with "
             "the schedule that you want");
    if (program->is_deterministic)
        fail(cx, FAIL_ARGUMENT,
             "a bundle's kernels are compiled; ask for determinism when you make it, not here");
    if (program->tf32.products || program->tf32.convolutions)
        fail(cx, FAIL_ARGUMENT,
             "a bundle's library calls are fixed; ask for TF32 when you make it, not here");
    const Bundle *bundle = program->bundle = bundle_decode(cx, name, file, &program->weights);
    program->tf32 = bundle->tf32;
    program->signature = bundle->signature;
    EACH (variant, bundle->variants)
        EACH (step, (*variant)->steps)
            program->has_foreign_ops |= step->kind == STEP_EXTERNAL;
    require_blobs_fit(cx, &program->weights, &program->signature);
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
    graph->held_count = stored->held_count;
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

int largest_cluster(const Executable *variant) {
    int largest = 1;
    EACH (step, variant->steps)
        largest = MAX(largest, step->cluster);
    return largest;
}

// Of the GPUs that run a cubin, some have less shared memory.
static bool runs_on(const Executable *variant, const fxcc_device *device) {
    const Target *gpu = &device->target;
    return cubin_runs_on(variant->target.arch, gpu->arch,
                         ((Cuda *)device->state)->driver_version) &&
           EVERY(step, variant->steps, step->shared_bytes <= gpu->shared_bytes);
}

static const Executable *choose_variant(Context *cx, const Bundle *bundle,
                                        const fxcc_device *device, Binding binding) {
    const Target *gpu = &device->target;
    int count = bundle->signature.graph->symbols.count;
    const char *sizes = values_text(cx, bundle->ranges, binding.symbols, count);
    for (int i = 0; i < count; i++)
        if (binding.symbols[i] < bundle->ranges[i].lo || binding.symbols[i] > bundle->ranges[i].hi)
            fail(cx, FAIL_ARGUMENT,
                 "the bundle serves %s, but the sizes are %s; make it with a wider range for %s",
                 ranges_text(cx, bundle->ranges, count), sizes,
                 symbol_title(cx, &bundle->signature, i));
    const Executable *best = NULL;
    Text archs = {0};
    int listed = 0, cluster = 0;
    EACH (it, bundle->variants) {
        const Executable *variant = *it;
        if (!executable_serves(variant, binding))
            continue;
        if (variant->target.arch != listed)
            text_printf(cx, &archs, "%ssm_%d", listed ? ", " : "", variant->target.arch);
        listed = variant->target.arch;
        if (!runs_on(variant, device))
            continue;
        cluster = largest_cluster(variant);
        if (cluster <= gpu->max_cluster && (!best || variant->target.arch > best->target.arch))
            best = variant;
    }
    if (!listed)
        fail(cx, FAIL_GRAPH,
             "the graph contradicts itself at %s; to see where, run it on the device 'cpu'", sizes);
    if (!best && cluster)
        fail(cx, FAIL_UNAVAILABLE,
             "the bundle's kernels need clusters of %d blocks, and this GPU runs at most %d; make "
             "it with --schedule cluster=%d",
             cluster, gpu->max_cluster, gpu->max_cluster);
    if (!best)
        fail(cx, FAIL_UNAVAILABLE,
             "the bundle's kernels for %s do not run on this GPU; make it with --arch sm_%d too",
             archs.data, gpu->arch);
    return best;
}

void unpack_variant(Context *cx, Variant *variant, const Bundle *bundle, fxcc_device *device,
                    Binding binding) {
    Executable *own = &variant->executable;
    *own = *choose_variant(cx, bundle, device, binding);
    own->ranges.items =
        arena_copy(cx, own->ranges.items, (size_t)own->ranges.count, sizeof(Symbol));
    for (int i = 0; i < own->ranges.count; i++) {
        Symbol *range = &own->ranges.items[i];
        range->lo = MAX(range->lo, bundle->ranges[i].lo);
        range->hi = MIN(range->hi, bundle->ranges[i].hi);
    }
    own->target = target_for(cx, own->target.arch, own->target.multiprocessors);
    own->target.max_cluster = MIN(own->target.max_cluster, device->target.max_cluster);
    variant->module = load_steps(cx, device, own->steps.items, own->steps.count, &bundle->images);
}
