// PyTorch's functional collectives. Each tensor of one becomes an external step from a contiguous
// operand to a new contiguous result, whatever the form of the op: in place, `out=` or coalesced.
// Steps follow each other on one stream, so there is nothing to wait for.
#include "passes/lower/external.h"

#include <inttypes.h>
#include <string.h>

#define SPACE "_c10d_functional."

typedef enum { SAME, GATHERED, SCATTERED, EXCHANGED } Rows;

typedef struct {
    const char *name;
    Rows rows;
    const char *parameters[5];
} Collective;

static const Collective collectives[] = {
    {SPACE "all_reduce", SAME, {"input", "reduce_op", "group_name"}},
    {SPACE "broadcast", SAME, {"input", "src", "group_name"}},
    {SPACE "all_gather_into_tensor", GATHERED, {"input", "group_size", "group_name"}},
    {SPACE "reduce_scatter_tensor", SCATTERED, {"input", "reduce_op", "group_size", "group_name"}},
    {SPACE "all_to_all_single",
     EXCHANGED,
     {"input", "output_split_sizes", "input_split_sizes", "group_name"}},
};

// Also of c10d_functional, which came before, and of _c10d_functional_autograd.
static const char *without_namespace(const char *op) {
    const char *dot = strchr(op += *op == '_', '.');
    return dot && !strncmp(op, "c10d_functional", strlen("c10d_functional")) ? dot + 1 : "";
}

static bool only_waits(const char *op) {
    op = without_namespace(op);
    return !strcmp(op, "wait_tensor") || !strcmp(op, "wait_tensors") ||
           !strcmp(op, "_wrap_tensor_autograd");
}

static const Collective *find_collective(const char *op) {
    static const char *const forms[] = {"", "_", "_out", "_coalesced", "_coalesced_"};
    op = without_namespace(op);
    for (int i = 0; i < COUNT_OF(collectives); i++) {
        const char *name = collectives[i].name + strlen(SPACE);
        for (int form = 0; form < COUNT_OF(forms) && !strncmp(op, name, strlen(name)); form++)
            if (!strcmp(op + strlen(name), forms[form]))
                return &collectives[i];
    }
    return NULL;
}

bool is_collective(const char *op) {
    return only_waits(op) || find_collective(op);
}

const char *collective_name(const char *op) {
    return only_waits(op) ? NULL : find_collective(op)->name;
}

static Value *named(ValueList args, const char *name) {
    EACH (value, args)
        if (value->keyword && !strcmp(value->keyword, name))
            return value;
    return NULL;
}

// The `%` form prints the group '0' as 0.
static const char *group_text(Context *cx, const Term *term) {
    return term->kind == TERM_STRING ? term->text : term_text(cx, term);
}

// An all_reduce does not say how many ranks it has, but another collective of its group may.
static int64_t stated_size(Lowering *lowering, const char *group) {
    Context *cx = lowering->cx;
    Map *sizes = &lowering->group_sizes;
    for (int at = sizes->count ? 0 : lowering->plan->graph->nodes.count; at-- > 0;) {
        const Term *call = lowering->plan->graph->nodes.items[at].value;
        const Collective *row = call->spelling ? find_collective(call->text) : NULL;
        int last = row && row->rows == GATHERED ? 2 : 3;
        if (!row || row->rows == SAME || call->items.count <= last)
            continue;
        const Term *size = call->items.items[last - 1];
        int64_t ranks = size->kind == TERM_INT ? size->value.i : size->items.count;
        names_put(cx, sizes, group_text(cx, call->items.items[last]), CLONE(cx, ranks));
    }
    names_put(cx, sizes, "", NEW(cx, int64_t));
    const int64_t *ranks = names_get(sizes, group);
    return ranks ? *ranks : 0;
}

static ValueList with_names(Lowering *lowering, const Collective *row, bool is_old,
                            ValueList args) {
    static const char *const old_group[] = {"tag", "ranks", "group_size", NULL};
    Context *cx = lowering->cx;
    const char *const *next = row->parameters;
    EACH (value, args) {
        if (is_old && !strncmp(*next, "group_", strlen("group_"))) {
            next = old_group;
            is_old = false;
        }
        value->keyword = value->keyword ? value->keyword : *next ? *next++ : "config";
    }
    Value *group = named(args, "group_name");
    if (group && group->number)
        *group = (Value){VALUE_WORD, .word = expr_text(cx, group->number), .keyword = "group_name"};
    int64_t ranks = group && group->word ? stated_size(lowering, group->word) : 0;
    Value size = ranks > 0 ? number_value(index_const(cx, ranks)) : (Value){0};
    size.keyword = "group_size";
    if (!named(args, "group_size"))
        PUSH(cx, args, size);
    return args;
}

static Expr *integer(Context *cx, const Value *value, const char *name) {
    if (!value || !value->number || value->number->dtype != DT_INDEX ||
        decide_less(cx, value->number, index_const(cx, 0)))
        fail(cx, FAIL_GRAPH, "this collective needs '%s' as integers from 0; check its arguments",
             name);
    return value->number;
}

static Expr *result_rows(Context *cx, const Collective *row, ValueList args, Expr *rows) {
    if (row->rows == EXCHANGED) {
        const Value *splits = named(args, "output_split_sizes");
        if (splits && splits->items.count)
            rows = index_const(cx, 0);
        for (int i = 0; splits && i < splits->items.count; i++)
            rows = index_add(cx, rows, integer(cx, &splits->items.items[i], splits->keyword));
        return rows;
    }
    Expr *ranks = integer(cx, named(args, "group_size"), "group_size"), *zero = index_const(cx, 0);
    if (decide_equal(cx, ranks, zero) ||
        (row->rows == SCATTERED && !decide_equal(cx, index_mod(cx, rows, ranks), zero)))
        fail(cx, FAIL_GRAPH, "%s rows cannot be shared among %s ranks; check the group's size",
             expr_text(cx, rows), expr_text(cx, ranks));
    return (row->rows == GATHERED ? index_mul : index_div)(cx, rows, ranks);
}

static Tensor *add_collective(Lowering *lowering, const Collective *row, ValueList args,
                              Value operand) {
    Context *cx = lowering->cx;
    if (!operand.tensor)
        fail(cx, FAIL_GRAPH, "'%s' takes a tensor first, but this is %s", row->name,
             value_text(cx, operand));
    args.items[0] = CALL(lowering, "contiguous", tensor_value(operand.tensor));
    args.items[0].keyword = "input";
    Tensor *shape = row->rows == SAME ? operand.tensor : at_least_1d(cx, operand.tensor);
    if (row->rows != SAME)
        shape->size[0] = result_rows(cx, row, args, shape->size[0]);
    Tensor *result = tensor_allocate(lowering, shape->dtype, shape->rank, shape->size, NULL);
    add_external(lowering, row->name, args, tensor_value(result), &(Map){0});
    return result;
}

Value lower_collective(Lowering *lowering, const char *op, ValueList args) {
    if (!args.count)
        fail(lowering->cx, FAIL_GRAPH, "'%s' needs a tensor", op);
    if (only_waits(op))
        return args.items[0];
    const Collective *row = find_collective(op);
    const Value *out = named(args, "out");
    Tensor *given = out ? out->tensor : NULL;
    args.count -= out == &args.items[args.count - 1];
    args = with_names(lowering, row, *op != '_', args);
    Value first = args.items[0];
    ValueList tensors = first.kind == VALUE_LIST ? first.items : (ValueList){&first, 1},
              results = {0};
    EACH (operand, tensors) {
        Tensor *result = add_collective(lowering, row, args, *operand);
        Tensor *target = strchr(op, '\0')[-1] == '_' ? operand->tensor : given;
        if (target)
            tensor_assign(lowering, target, result);
        PUSH(lowering->cx, results, tensor_value(target ? target : result));
    }
    return first.kind == VALUE_LIST ? (Value){VALUE_LIST, .items = results} : results.items[0];
}
