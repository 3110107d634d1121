// Reads a forced schedule, in the form that schedule_text prints.
#include "passes/schedule/scheduler.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    size_t offset; // in Forced
    int value;
} Setting;

// Its settings apply to the kernels that are of all its presets and store all its nodes.
typedef struct Clause {
    VEC(Preset) presets;
    VEC(const char *) nodes;
    VEC(Setting) settings;
} Clause;

static Setting read_setting(Context *cx, const char *word) {
    static const struct {
        const char *name;
        size_t offset;
        int most;
    } fields[] = {
        {"vector", offsetof(Forced, vector), 16},
        {"inner", offsetof(Forced, inner), 1024},
        {"outer", offsetof(Forced, outer), 1024},
        {"unroll", offsetof(Forced, unroll), 32},
        {"cluster", offsetof(Forced, cluster), 16},
        {"splits", offsetof(Forced, splits), INT32_MAX},
        {"blocks", offsetof(Forced, blocks), INT32_MAX},
        {"occupancy", offsetof(Forced, occupancy), 32},
        {"resident", offsetof(Forced, resident), 1},
        {"lean", offsetof(Forced, lean), 1},
        {"staged", offsetof(Forced, staged), 1},
    };
    size_t length = strcspn(word, "=");
    for (int i = 0; i < COUNT_OF(fields) && word[length]; i++) {
        if (strlen(fields[i].name) != length || strncmp(word, fields[i].name, length) != 0)
            continue;
        char *end;
        long value = strtol(word + length + 1, &end, 10);
        if (*end || end == word + length + 1 || value < 0 || value > fields[i].most)
            fail(cx, FAIL_ARGUMENT, "in the schedule, '%s' must be a number from 0 to %d",
                 fields[i].name, fields[i].most);
        return (Setting){fields[i].offset, (int)value};
    }
    fail(cx, FAIL_ARGUMENT,
         "the schedule has no '%s'; write a preset and then pairs, as in 'row inner=64 unroll=2'",
         word);
}

static Preset family(Preset preset) {
    return preset == PRESET_SPLIT_ROW ? PRESET_ROW : preset;
}

static bool stores_node(const Graph *graph, const Kernel *kernel, const char *name) {
    EACH (store, kernel->stores)
        if (store->node >= 0 && !strcmp(graph->nodes.items[store->node].name, name))
            return true;
    return false;
}

static const char *read_node(Context *cx, const Graph *graph, const char *name) {
    if (!graph)
        return name;
    EACH (node, graph->nodes)
        if (!strcmp(node->name, name))
            return name;
    fail(cx, FAIL_ARGUMENT,
         "the schedule names '@%s', but the graph has no such node; see fxcc explain", name);
}

Overrides read_overrides(Context *cx, const Graph *graph, const char *text) {
    Overrides overrides = {0};
    char *clauses = format(cx, "%s", text ? text : "");
    for (char *words; (words = strtok_r(clauses, ";", &clauses));) {
        Clause *clause = NEW(cx, Clause);
        PUSH(cx, overrides, clause);
        for (char *word; (word = strtok_r(words, " ,", &words));) {
            Preset named = 0;
            while (named < PRESET_COUNT && strcmp(word, preset_name(named)) != 0)
                named++;
            if (named < PRESET_COUNT)
                PUSH(cx, clause->presets, named);
            else if (word[0] == '@')
                PUSH(cx, clause->nodes, read_node(cx, graph, word + 1));
            else
                PUSH(cx, clause->settings, read_setting(cx, word));
        }
    }
    return overrides;
}

Forced forced_for(Context *cx, const Plan *plan, const Kernel *kernel) {
    Forced forced = {.resident = -1, .lean = -1, .staged = -1};
    EACH (clause, plan->overrides) {
        bool applies = true;
        EACH (preset, (*clause)->presets)
            applies &= family(*preset) == family(kernel->schedule.preset);
        EACH (node, (*clause)->nodes)
            applies &= stores_node(plan->graph, kernel, *node);
        EACH (setting, (*clause)->settings)
            if (applies)
                *(int *)((char *)&forced + setting->offset) = setting->value;
    }
    return forced;
}
