// auto_functionalized gives an op's own results, and then the new value of each argument that the
// op changes. Only the op's schema says which those are, and the text does not hold it. So items
// are matched with arguments, in order, by their types and by what else the graph does with them.
#include "passes/lower/external.h"

#include <string.h>

enum { UNFIT = -(1 << 20), MOST_ITEMS = 256 };

bool is_blank(const Lowering *lowering, const Tensor *tensor) {
    int node = tensor->storage->buffer->node;
    const Term *value = node < 0 ? NULL : lowering->plan->graph->nodes.items[node].value;
    return value && value->kind == TERM_CALL && !value->spelling && strstr(value->text, "empty");
}

bool take_stated_mutations(Context *cx, ValueList *args, IntList *places) {
    const Value *last = args->count ? &args->items[args->count - 1] : NULL;
    if (!last || !last->keyword || strcmp(last->keyword, "_mutates") != 0)
        return false;
    args->count--;
    if (last->kind != VALUE_LIST)
        fail_at(cx, last->at, FAIL_GRAPH, "_mutates is a list; write one like ['out'] or [0]");
    EACH (item, last->items) {
        int at = args->count - 1;
        while (at >= 0 && !(item->number && is_int(item->number, at)) &&
               !(item->word && args->items[at].keyword &&
                 !strcmp(item->word, args->items[at].keyword)))
            at--;
        if (at < 0)
            fail_at(cx, item->at, FAIL_GRAPH,
                    "the op has no such argument; give its keyword, or its position from 0");
        PUSH(cx, *places, at);
    }
    return true;
}

static const Node *item_at(Lowering *lowering, const Node *node, int64_t position) {
    EACH (item, readers_of(lowering, node)->items) {
        const Term *index = (*item)->value->items.items[1];
        if (index->kind == TERM_INT && index->value.i == position)
            return *item;
    }
    return NULL;
}

static int last_item(Lowering *lowering, const Node *node) {
    int64_t last = 0;
    EACH (item, readers_of(lowering, node)->items)
        last = MAX(last, (*item)->value->items.items[1]->value.i);
    return (int)MIN(last, MOST_ITEMS);
}

static bool may_hold(Lowering *lowering, const Node *item, Value value) {
    if (!item)
        return true;
    if (readers_of(lowering, item)->items.count)
        return value.kind == VALUE_LIST && value.items.count && value.items.items[0].tensor;
    if (!value.tensor || item->type.kind != TYPE_TENSOR)
        return value.tensor && item->type.kind == TYPE_UNKNOWN;
    const Tensor *stated = annotated_tensor(lowering, &item->type);
    return item->type.dtype == value.tensor->dtype &&
           (!stated || same_sizes(lowering->cx, stated, value.tensor));
}

int first_mutated_item(Lowering *lowering, const Node *node, ValueList mutated) {
    int last = last_item(lowering, node), first = MAX(1, last + 1 - mutated.count);
    for (int i = 0; i < mutated.count && first + i <= last;) {
        bool fits = may_hold(lowering, item_at(lowering, node, first + i), mutated.items[i]);
        first += !fits;
        i = fits ? i + 1 : 0;
    }
    return first;
}

// A graph reads no old value after the op has changed it, and stores a changed input back.
static int evidence(Lowering *lowering, const Node *item, const Term *term, Value value) {
    enum { CERTAIN = 1000, STRONG = 100, WEAK = 10 };
    const Tensor *tensor = value.items.count ? value.items.items[0].tensor : value.tensor;
    if (!tensor || !may_hold(lowering, item, value))
        return UNFIT;
    const Readers *readers =
        readers_of(lowering, term->kind == TERM_LIST ? term->items.items[0] : term);
    const Buffer *input = tensor->storage->input;
    if (item && readers_of(lowering, item)->copied_into == readers)
        return CERTAIN;
    if (input && !readers_of(lowering, &lowering->plan->graph->parameters.items[input->position])
                      ->is_overwritten)
        return -STRONG;
    if (is_blank(lowering, tensor))
        return STRONG;
    const char *name = value.keyword ? value.keyword : "";
    return (readers->last > lowering->node ? -STRONG : 0) +
           (strstr(name, "out") || strstr(name, "result") ? WEAK : 0);
}

typedef struct {
    int score;
    bool takes, is_tied;
} Match;

// What is known of an op, which its later calls share.
typedef struct {
    int arguments, first, score;
    IntList places;
    bool is_guess;
} Schema;

// Matches the items from `first` to `last`. The score is UNFIT if they fit no arguments.
static Schema match_items(Lowering *lowering, const Node *node, ValueList args, int first,
                          int last) {
    int count = last + 1 - first;
    Context *cx = lowering->cx;
    Term *const *terms = node->value->items.items + 1;
    int width = args.count + 1;
    // For the items from i on, among the arguments from j on.
    Match *best = NEW_ARRAY(cx, Match, (count + 1) * width);
    for (int i = count - 1; i >= 0; i--) {
        const Node *item = item_at(lowering, node, first + i);
        best[i * width + args.count].score = UNFIT;
        for (int j = args.count - 1; j >= 0; j--) {
            Match taken = best[(i + 1) * width + j + 1], passed = best[i * width + j + 1];
            int own = evidence(lowering, item, terms[j], args.items[j]);
            taken.score = MIN(own, taken.score) == UNFIT ? UNFIT : own + taken.score;
            taken = (Match){taken.score, true, taken.is_tied || taken.score == passed.score};
            passed.takes = false;
            best[i * width + j] = taken.score >= passed.score ? taken : passed;
        }
    }
    Schema schema = {args.count, first, best->score, .is_guess = best->is_tied || best->score < 0};
    for (int j = 0; best->score != UNFIT && schema.places.count < count; j++)
        if (best[schema.places.count * width + j].takes)
            PUSH(cx, schema.places, j);
    return schema;
}

static void warn_of_guess(Context *cx, const char *name, ValueList args, IntList places) {
    Text names = {0};
    EACH (place, places)
        text_printf(cx, &names, "%s'%s'", names.length ? ", " : "",
                    args.items[*place].keyword ? args.items[*place].keyword : "");
    warn(cx,
         "the text does not say which arguments '%s' changes, so fxcc guesses _mutates=[%s]; if "
         "that is wrong, end the call with that keyword and the right names",
         name, names.data);
}

IntList find_mutated(Lowering *lowering, const Node *node, ValueList args, int *first) {
    Context *cx = lowering->cx;
    const char *name = external_name(lowering, node->value);
    const Schema *known = names_get(&lowering->schemas, name);
    int last = last_item(lowering, node);
    if (!known || known->is_guess || known->arguments != args.count ||
        known->first + known->places.count <= last) {
        // Most ops have one result of their own, or None in its place.
        Schema schema = {args.count, last + 1, UNFIT};
        for (int own = 1; own <= last && schema.score < 0; own++) {
            Schema other = match_items(lowering, node, args, own, last);
            schema = other.score > schema.score ? other : schema;
        }
        cx->at = node->value->at;
        if (schema.is_guess && !(known && known->is_guess))
            warn_of_guess(cx, name, args, schema.places);
        names_put(cx, &lowering->schemas, name, known = CLONE(cx, schema));
    }
    *first = known->first;
    return known->places;
}
