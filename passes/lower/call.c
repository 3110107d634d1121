// Finds an op's rows and binds a call's arguments to the first that fits.
#include "passes/lower/call.h"
#include "passes/passes.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const OpRow *row;
    int family;
    bool parsed;
    VEC(Formal) formals;
} Overload;
typedef VEC(Overload) OverloadList;

static const struct {
    const char *name;
    const OpRow *rows;
} families[] = {
    {"pointwise", pointwise_ops},
    {"view", view_ops},
    {"view", reinterpret_ops},
    {"creation", creation_ops},
    {"random", random_ops},
    {"reduction", reduction_ops},
    {"predicated read", rearrange_ops},
    {"indirect read", indirect_ops},
    {"scatter", scatter_ops},
    {"window", window_ops},
    {"window", resample_ops},
    {"scan", scan_ops},
    {"sort", sort_ops},
    {"library call", matmul_ops},
    {"library call", scaled_ops},
    {"library call", grouped_ops},
    {"library call", convolution_ops},
    {"library call", attention_ops},
    {"library call", attention_backward_ops},
    {"list", foreach_ops},
    {"composite", composite_ops},
    {"composite", recipe_ops},
    {"composite", layer_ops},
    {"composite", shape_ops},
    {"composite", search_ops},
    {"composite", einsum_ops},
    {"composite", recurrent_ops},
    {"quantization", quantized_ops},
    {"synonym", synonym_ops},
    {"number", number_ops},
};

void list_ops(Context *cx, Text *out) {
    for (int family = 0; family < COUNT_OF(families); family++)
        for (const OpRow *row = families[family].rows; row->name; row++)
            if (*row->name != '$')
                text_printf(cx, out, "%s\t%s\t%s\n", families[family].name, row->name,
                            row->signature);
}

static OverloadList *find_exact(Lowering *lowering, const char *name) {
    Context *cx = lowering->cx;
    for (int family = lowering->ops.count ? COUNT_OF(families) : 0; family < COUNT_OF(families);
         family++) {
        for (const OpRow *row = families[family].rows; row->name; row++) {
            OverloadList *list = names_get(&lowering->ops, row->name);
            if (!list)
                names_put(cx, &lowering->ops, row->name, list = NEW(cx, OverloadList));
            PUSH(cx, *list, (Overload){row, family});
        }
    }
    return names_get(&lowering->ops, name);
}

// A prim that has no row of its own means what the ATen op of its name does, and the reverse.
static OverloadList *find_rows(Lowering *lowering, const char *name) {
    OverloadList *list = find_exact(lowering, name);
    if (list)
        return list;
    bool is_prim = !strncmp(name, "prims.", strlen("prims."));
    return find_exact(lowering,
                      is_prim ? name + strlen("prims.") : format(lowering->cx, "prims.%s", name));
}

static OverloadList *find_functional_rows(Lowering *lowering, const char *name) {
    size_t length = strlen(name);
    return length > 1 && name[length - 1] == '_'
               ? find_rows(lowering, arena_string(lowering->cx, name, length - 1))
               : NULL;
}

bool op_is_known(Lowering *lowering, const char *name) {
    return find_rows(lowering, name) || find_functional_rows(lowering, name);
}

static Value parse_literal(Context *cx, const char *text) {
    if (!strcmp(text, "None"))
        return (Value){0};
    if (!strcmp(text, "[]"))
        return (Value){.kind = VALUE_LIST};
    if (!strcmp(text, "True") || !strcmp(text, "False"))
        return number_value(expr_bool(cx, *text == 'T'));
    if (*text == '\'')
        return (Value){.kind = VALUE_WORD, .word = arena_string(cx, text + 1, strlen(text) - 2)};
    return number_value(strpbrk(text, ".e") ? expr_real(cx, DT_F64, float_from_text(text))
                                            : index_const(cx, strtoll(text, NULL, 10)));
}

static void parse_signature(Context *cx, Overload *overload) {
    char *rest = format(cx, "%s", overload->row->signature);
    bool keyword_only = false;
    for (char *type; (type = strtok_r(rest, ", ", &rest));) {
        if (*type == '*') {
            keyword_only = true;
            continue;
        }
        char *name = strtok_r(rest, ", ", &rest), *fallback = strchr(name, '='),
             *mark = strchr(type, '?');
        Formal formal = {.type = type,
                         .name = name,
                         .optional = mark,
                         .keyword_only = keyword_only,
                         .has_default = fallback};
        if (mark)
            *mark = '\0';
        if (fallback) {
            *fallback = '\0';
            formal.fallback = parse_literal(cx, fallback + 1);
        }
        PUSH(cx, overload->formals, formal);
    }
    overload->parsed = true;
}

static bool equals_literal(Context *cx, Value value, Value literal) {
    if (value.kind != literal.kind)
        return false;
    if (value.kind == VALUE_NUMBER)
        return expr_cast(cx, DT_F64, value.number) == expr_cast(cx, DT_F64, literal.number);
    return value.kind != VALUE_WORD || !strcmp(value.word, literal.word);
}

static bool has_type(Context *cx, Value value, const char *type) {
    static const struct {
        const char *name;
        unsigned kinds;
        bool integral;
        const char *item;
    } types[] = {
        {"Tensor", 1 << VALUE_TENSOR, false, NULL},
        {"Complex", 1 << VALUE_TENSOR, false, NULL},
        {"Mask", 1 << VALUE_TENSOR, false, NULL},
        {"Any", 1 << VALUE_TENSOR | 1 << VALUE_NUMBER, false, NULL},
        {"Scalar", 1 << VALUE_NUMBER, false, NULL},
        {"Setting", 1 << VALUE_NUMBER, false, NULL},
        {"int", 1 << VALUE_NUMBER, true, NULL},
        {"bool", 1 << VALUE_NUMBER, true, NULL},
        {"ints", 1 << VALUE_LIST | 1 << VALUE_NUMBER, true, "int"},
        {"Tensors", 1 << VALUE_LIST, false, "Tensor"},
        {"List", 1 << VALUE_LIST, false, NULL},
        {"Each", 1 << VALUE_LIST | 1 << VALUE_TENSOR | 1 << VALUE_NUMBER, false, "Any"},
        {"dtype", 1 << VALUE_DTYPE, false, NULL},
        {"Value", ~0U, false, NULL},
        {"word", 1 << VALUE_WORD, false, NULL},
    };
    if (*type == '=')
        return equals_literal(cx, value, parse_literal(cx, type + 1));
    int at = 0;
    while (at < COUNT_OF(types) && strcmp(types[at].name, type) != 0)
        at++;
    INVARIANT(cx, at < COUNT_OF(types));
    if (!(types[at].kinds & 1U << value.kind) ||
        (types[at].integral && value.number && is_float(value.number->dtype)) ||
        (types[at].integral && types[at].item && value.number && value.number->dtype == DT_BOOL))
        return false;
    if (!strcmp(type, "Complex"))
        return value.tensor->dtype == DT_C64;
    return !types[at].item || EVERY(item, value.items, has_type(cx, *item, types[at].item));
}

static bool is_ignored(const char *keyword) {
    static const char *const ignored[] = {"layout",       "device",        "pin_memory",
                                          "non_blocking", "requires_grad", "generator"};
    for (int i = 0; i < COUNT_OF(ignored); i++)
        if (!strcmp(keyword, ignored[i]))
            return true;
    return false;
}

// NULL where the arguments fit, else why they do not.
static const char *bind(Context *cx, const Overload *overload, ValueList given, Value *args) {
    const Formal *formals = overload->formals.items;
    int count = overload->formals.count, next = 0;
    bool *bound = NEW_ARRAY(cx, bool, count + 1);
    EACH (value, given) {
        int at = value->keyword ? 0 : next++;
        while (value->keyword && at < count && strcmp(formals[at].name, value->keyword) != 0)
            at++;
        if (at >= count && value->keyword && is_ignored(value->keyword))
            continue;
        if (at >= count || (!value->keyword && formals[at].keyword_only))
            return value->keyword ? format(cx, "it has no argument '%s'", value->keyword)
                                  : "there are too many arguments";
        if (bound[at])
            return format(cx, "'%s' is given twice", formals[at].name);
        if (!(formals[at].optional && value->kind == VALUE_NONE) &&
            !has_type(cx, *value, formals[at].type))
            return format(cx, "'%s' cannot be %s", formals[at].name, value_text(cx, *value));
        bound[at] = true;
        args[at] = *value;
        args[at].keyword = NULL;
    }
    for (int at = 0; at < count; at++) {
        if (!bound[at] && !formals[at].has_default)
            return format(cx, "'%s' is missing", formals[at].name);
        args[at] = bound[at] ? args[at] : formals[at].fallback;
    }
    return NULL;
}

static Value call_rows(Lowering *lowering, const char *name, OverloadList *rows, ValueList given) {
    Context *cx = lowering->cx;
    const char *why = NULL;
    EACH (overload, *rows) {
        if (!overload->row->lower)
            return call_op(lowering, overload->row->formula, given);
        if (!overload->parsed)
            parse_signature(cx, overload);
        int count = overload->formals.count;
        Call call = {
            cx,   lowering, overload->row, overload->formals.items, NEW_ARRAY(cx, Value, count + 1),
            count};
        why = bind(cx, overload, given, call.args);
        if (why)
            continue;
        const OpRow *outer = lowering->library_rows;
        if (!outer && !strcmp(families[overload->family].name, "library call"))
            lowering->library_rows = families[overload->family].rows;
        Value result = overload->row->lower(&call);
        lowering->library_rows = outer;
        return result;
    }
    fail(cx, FAIL_GRAPH, "these arguments do not fit '%s': %s; it takes (%s)", name, why,
         rows->items[rows->count - 1].row->signature);
}

// Gives `result` to `operand`, or each item of a list to the operand's.
static void assign(Lowering *lowering, const char *name, Value operand, Value result) {
    if (operand.kind == VALUE_LIST && result.kind == VALUE_LIST &&
        operand.items.count == result.items.count) {
        for (int i = 0; i < result.items.count; i++)
            assign(lowering, name, operand.items.items[i], result.items.items[i]);
        return;
    }
    Tensor *target = operand.tensor;
    bool is_view = target && result.tensor && result.tensor->storage == target->storage;
    if (!target || !result.tensor || (is_view && target->storage->input))
        fail(lowering->cx, FAIL_UNSUPPORTED,
             "'%s' cannot change this operand in place; use the form without the underscore", name);
    if (dtype_info(result.tensor->dtype)->class > dtype_info(target->dtype)->class)
        fail(lowering->cx, FAIL_GRAPH, "'%s' gives %s, which %s cannot hold; convert it first",
             name, dtype_name(result.tensor->dtype), tensor_text(lowering->cx, target));
    if (is_view)
        *target = *result.tensor;
    else
        tensor_assign(lowering, target, result.tensor);
}

Value call_op(Lowering *lowering, const char *name, ValueList args) {
    OverloadList *rows = find_rows(lowering, name);
    if (rows)
        return call_rows(lowering, name, rows, args);
    rows = find_functional_rows(lowering, name);
    INVARIANT(lowering->cx, rows != NULL);
    Value result = call_rows(lowering, name, rows, args),
          changed = args.count ? args.items[0] : (Value){0};
    // An optimizer gives a list for each of its first operands.
    if (result.items.count && result.items.items->kind == VALUE_LIST)
        changed = list_value(lowering->cx, args.items, MIN(args.count, result.items.count));
    assign(lowering, name, changed, result);
    return changed.tensor ? tensor_value(changed.tensor) : (Value){0};
}

Value arg(const Call *call, const char *name) {
    for (int at = 0; at < call->count; at++)
        if (!strcmp(call->formals[at].name, name))
            return call->args[at];
    return (Value){0};
}

void require_float(const Call *call, DType dtype) {
    if (!is_float(dtype))
        fail(call->cx, dtype == DT_C64 ? FAIL_UNSUPPORTED : FAIL_GRAPH,
             "'%s' needs floats, but this is %s; convert it first", call->row->name,
             dtype_name(dtype));
}

Expr *index_arg(const Call *call, const char *name) {
    return expr_cast(call->cx, DT_INDEX, number_arg(call, name));
}

bool bool_arg(const Call *call, const char *name) {
    return has_arg(call, name) &&
           !decide_equal(call->cx, index_arg(call, name), index_const(call->cx, 0));
}

DType dtype_arg(const Call *call, const char *name, DType fallback) {
    return has_arg(call, name) ? arg(call, name).dtype : fallback;
}

int ints_arg(const Call *call, const char *name, Expr **out) {
    Value value = arg(call, name);
    ValueList items = value.kind == VALUE_NUMBER ? (ValueList){&value, 1, 0} : value.items;
    require_rank(call->cx, items.count);
    for (int i = 0; i < items.count; i++)
        out[i] = expr_cast(call->cx, DT_INDEX, items.items[i].number);
    return items.count;
}

void strided_args(const Call *call, Tensor *view) {
    Context *cx = call->cx;
    Expr *zero = index_const(cx, 0);
    view->rank = ints_arg(call, "size", view->size);
    if (ints_arg(call, "stride", view->stride) != view->rank)
        fail(cx, FAIL_GRAPH, "the numbers of sizes and strides differ; give one stride for each");
    for (int d = 0; d < view->rank; d++)
        if (decide_less(cx, view->size[d], zero) || decide_less(cx, view->stride[d], zero))
            fail(cx, FAIL_GRAPH, "a size or stride cannot be negative");
}

int wrap_dim(Context *cx, Expr *dim, int rank) {
    int64_t value = decide_value(cx, expr_cast(cx, DT_INDEX, dim));
    int range = MAX(rank, 1);
    if (value < -range || value >= range)
        fail(cx, FAIL_GRAPH, "dimension %lld is out of range; use one from %d to %d",
             (long long)value, -range, range - 1);
    return (int)(value < 0 ? value + range : value);
}

int dim_arg(const Call *call, const char *name, int rank) {
    return wrap_dim(call->cx, number_arg(call, name), rank);
}

uint32_t dims_arg(const Call *call, const char *name, int rank) {
    Expr *dims[MAX_RANK];
    int count = ints_arg(call, name, dims);
    uint32_t all = (1U << rank) - 1, set = count ? 0 : all;
    for (int i = 0; i < count; i++) {
        int dim = wrap_dim(call->cx, dims[i], rank);
        if (set >> dim & 1)
            fail(call->cx, FAIL_GRAPH, "dimension %d is listed twice; remove one", dim);
        set |= 1U << dim;
    }
    return set & all;
}

const int *memory_format_arg(const Call *call, const Tensor *like, int rank) {
    const char *word = arg(call, "memory_format").word;
    if (!word || !strcmp(word, "preserve_format"))
        return like ? tensor_order(call->cx, like) : NULL;
    if (!strcmp(word, "contiguous_format"))
        return NULL;
    if ((rank == 4 && !strcmp(word, "channels_last")) ||
        (rank == 5 && !strcmp(word, "channels_last_3d")))
        return channels_last_order(rank);
    fail(call->cx, FAIL_GRAPH,
         "the memory format '%s' does not apply to %d dimensions; use torch.contiguous_format",
         word, rank);
}
