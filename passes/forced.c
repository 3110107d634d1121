// Reads a forced schedule, in the form that schedule_text prints.
#include "passes/schedule.h"

#include <stdlib.h>
#include <string.h>

static void set_field(Context *cx, Forced *forced, const char *word) {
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
        *(int *)((char *)forced + fields[i].offset) = (int)value;
        return;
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

void check_forced_names(Context *cx, const Graph *graph, const char *text) {
    for (const char *at = text; at && (at = strchr(at, '@'));) {
        at++;
        const char *name = arena_string(cx, at, strcspn(at, " ,;"));
        bool is_known = false;
        EACH (node, graph->nodes)
            is_known |= !strcmp(node->name, name);
        if (!is_known)
            fail(cx, FAIL_ARGUMENT,
                 "the schedule names '@%s', but the graph has no such node; see fxcc explain",
                 name);
    }
}

Forced forced_for(Context *cx, const Plan *plan, const Kernel *kernel) {
    const char *text = plan->forced_schedule;
    Forced forced = {.resident = -1, .lean = -1, .staged = -1};
    char *clauses = format(cx, "%s", text ? text : "");
    for (char *clause; (clause = strtok_r(clauses, ";", &clauses));) {
        Forced trial = forced;
        bool applies = true;
        for (char *word; (word = strtok_r(clause, " ,", &clause));) {
            Preset named = 0;
            while (named < PRESET_COUNT && strcmp(word, preset_name(named)) != 0)
                named++;
            if (named < PRESET_COUNT)
                applies &= family(named) == family(kernel->schedule.preset);
            else if (word[0] == '@')
                applies &= stores_node(plan->graph, kernel, word + 1);
            else
                set_field(cx, &trial, word);
        }
        forced = applies ? trial : forced;
    }
    return forced;
}
