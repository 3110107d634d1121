// Reads a forced schedule, in the form that schedule_text prints, and applies it to a proposal.
#include "passes/schedule/scheduler.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *word;
    int most;
} fields[] = {
#define NUMBER(word, member, most) {word, most},
#define SIZE NUMBER
#include "ir/schedule.def"
};

typedef struct {
    int field, value;
} Setting;

// Its settings apply to the kernels that are of all its presets and store all its nodes.
typedef struct Clause {
    VEC(Preset) presets;
    VEC(const char *) nodes;
    VEC(Setting) settings;
} Clause;

static Setting read_setting(Context *cx, const char *word) {
    size_t length = strcspn(word, "=");
    for (int i = 0; i < COUNT_OF(fields) && word[length]; i++) {
        if (strlen(fields[i].word) != length || strncmp(word, fields[i].word, length) != 0)
            continue;
        char *end;
        long value = strtol(word + length + 1, &end, 10);
        if (*end || end == word + length + 1 || value < 0 || value > fields[i].most)
            fail(cx, FAIL_ARGUMENT, "in the schedule, '%s' must be a number from 0 to %d",
                 fields[i].word, fields[i].most);
        return (Setting){i, (int)value};
    }
    fail(cx, FAIL_ARGUMENT,
         "the schedule has no '%s'; write a preset and then pairs, as in 'row inner=64 unroll=2'",
         word);
}

static Preset family(Preset preset) {
    return preset == PRESET_SPLIT_ROW ? PRESET_ROW : preset;
}

static bool stores_node(const Graph *graph, const Kernel *kernel, const char *name) {
    return ANY(store, kernel->stores,
               store->node >= 0 && !strcmp(graph->nodes.items[store->node].name, name));
}

static const char *read_node(Context *cx, const Graph *graph, const char *name) {
    if (!graph || ANY(node, graph->nodes, !strcmp(node->name, name)))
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

Schedule forced_numbers(Context *cx, const Plan *plan, const Kernel *kernel) {
    int values[COUNT_OF(fields)], *next = values;
    memset(values, -1, sizeof values);
    EACH (clause, plan->overrides) {
        bool applies =
            EVERY(preset, (*clause)->presets, family(*preset) == family(kernel->schedule.preset)) &&
            EVERY(node, (*clause)->nodes, stores_node(plan->graph, kernel, *node));
        // Zero is a value only of a flag.
        EACH (setting, (*clause)->settings)
            if (applies)
                values[setting->field] =
                    setting->value || fields[setting->field].most == 1 ? setting->value : -1;
    }
    Schedule forced = {0};
#define NUMBER(word, member, most) forced.member = *next++;
#define SIZE(word, member, most) forced.member = *next++ < 0 ? NULL : index_const(cx, next[-1]);
#include "ir/schedule.def"
    return forced;
}

// Where the proposal covers the inner side in one round, the free numbers cover it still.
static void refit_round(const Workload *work, const Schedule *forced) {
    Schedule *schedule = work->s->schedule;
    double steps = ceil((double)work->inner_steps->hi / schedule->cluster /
                        (forced->splits ? (double)forced->splits->lo : 1));
    if (forced->unroll < 0 && steps <= LARGEST_UNROLL * schedule->inner_threads)
        schedule->unroll = (int)ceil(steps / schedule->inner_threads);
    else if (forced->inner_threads < 0 && !schedule->vector_outer &&
             steps <= LARGEST_BLOCK * schedule->unroll)
        schedule->inner_threads = (int)ceil(steps / schedule->unroll);
}

void override_schedule(const Workload *work, const Schedule *forced) {
    Schedule *schedule = work->s->schedule, proposal = *schedule;
#define NUMBER(word, member, most)                                                                 \
    schedule->member = forced->member < 0 ? schedule->member : forced->member;
#define SIZE(word, member, most) schedule->member = forced->member;
#include "ir/schedule.def"
    int block = block_threads(&proposal);
    if (forced->staged > proposal.staged && forced->lean < 0)
        schedule->lean = work->can_stage ? !work->stages_results : proposal.lean;
    // Forced blocks may be more than run at once.
    if (forced->blocks && forced->paced < 0)
        schedule->paced = false;
    if (forced->splits && forced->cluster < 0 && work->s->traversals == 1)
        schedule->cluster = 1;
    if (forced->outer_threads > 0 && forced->inner_threads < 0 && schedule->vector_outer)
        schedule->inner_threads = floor_power_of_two((double)block / schedule->outer_threads);
    if (work->inner_steps->hi <=
            (int64_t)proposal.inner_threads * proposal.unroll * proposal.cluster &&
        (schedule->inner_threads != proposal.inner_threads || schedule->unroll != proposal.unroll ||
         schedule->cluster != proposal.cluster || forced->splits))
        refit_round(work, forced);
    if (forced->outer_threads < 0 && schedule->inner_threads != proposal.inner_threads)
        schedule->outer_threads = schedule->cluster > 1 && !schedule->vector_outer
                                      ? 1
                                      : MAX(1, block / schedule->inner_threads);
}
