// The ranges of the size symbols that one variant serves, which the passes may assume.
#include "ir/index.h"
#include "ir/scalar.h"
#include "passes/passes.h"

static bool inputs_fit(const Signature *signature, const int64_t *values, double limit) {
    EACH (port, signature->inputs) {
        double elements = 1;
        for (int d = 0; d < port->view.rank; d++)
            elements *= (double)size_evaluate(port->view.size[d], values).i;
        if (elements > limit)
            return false;
    }
    return true;
}

// A variant serves one class of each symbol, and is tuned for the planned value.
static const struct {
    int64_t least, planned;
} size_classes[] = {{1, 2}, {9, 32}, {129, 2048}, {16385, 131072}};

void declare_symbols(Context *cx, const Signature *signature, const int64_t *values) {
    enum { MOST_DOUBLINGS = 30, FEWEST_DOUBLINGS = 3 };
    const Graph *graph = signature->graph;
    int count = graph->symbols.count;
    int64_t *highest = NEW_ARRAY(cx, int64_t, count + 1);
    for (int i = 0; i < count; i++)
        highest[i] = values[i] > 0 ? 1 : values[i];
    // Doubling in turn from 1 gives the same ranges for most values, so that they share a variant.
    for (int round = 0; round < MOST_DOUBLINGS; round++) {
        for (int i = 0; i < count; i++) {
            int64_t before = highest[i];
            highest[i] = before > 0 ? 2 * before : before;
            highest[i] = inputs_fit(signature, highest, INT32_MAX) ? highest[i] : before;
        }
    }
    int64_t *planned_values = NEW_ARRAY(cx, int64_t, count + 1);
    for (int i = 0; i < count; i++) {
        if (values[i] > highest[i])
            highest[i] = ceil_power_of_two(MIN(values[i], INT64_MAX >> (FEWEST_DOUBLINGS + 2)))
                         << FEWEST_DOUBLINGS;
        int class = COUNT_OF(size_classes) - 1;
        while (class > 0 && values[i] < size_classes[class].least)
            class --;
        int64_t lo = MIN(values[i], size_classes[class].least);
        int64_t hi =
            class + 1 < COUNT_OF(size_classes) ? size_classes[class + 1].least - 1 : INT64_MAX;
        const GraphSymbol *symbol = &graph->symbols.items[i];
        hi = MAX(MIN(hi, MIN(highest[i], symbol->has_range ? symbol->hi : hi)), values[i]);
        lo = MIN(MAX(lo, symbol->has_range ? symbol->lo : lo), values[i]);
        planned_values[i] = MAX(MIN(size_classes[class].planned, hi), lo);
        PUSH(cx, cx->symbols, (Symbol){symbol->name, lo, hi});
    }
    cx->planned = planned_values;
    cx->examples = arena_copy(cx, values, (size_t)count, sizeof *values);
}
