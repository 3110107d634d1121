// The nodes of an archive's graph as the lines that PyTorch would print.
#include "grammar/archive/schema.h"

#include "grammar/lines.h"

enum { INDENT = 4, POSITIONAL = 1 };

typedef struct {
    Schema *schema;
    Text *out;
    const json_t *graph;
    int depth, unnamed;
    VEC(const json_t *) nested; // the arguments that are graphs
} Printer;

// `: "type"`, or nothing.
static const char *annotation(Schema *schema, const json_t *graph, const char *name,
                              bool with_strides) {
    const json_t *tensor = json_object_get(json_object_get(graph, "tensor_values"), name),
                 *number = json_object_get(json_object_get(graph, "sym_int_values"), name);
    if (number)
        return format(schema->cx, ": \"Sym(%s)\"", size_text(schema, number));
    const char *type = tensor ? tensor_text_of(schema, tensor, with_strides) : NULL;
    return type ? format(schema->cx, ": \"%s\"", type) : "";
}

const char *input_text(Schema *schema, const json_t *graph, const json_t *argument,
                       bool with_strides) {
    const char *name = argument_text(schema, argument);
    return format(schema->cx, "%s%s", name, annotation(schema, graph, name, with_strides));
}

static void print_statement(Printer *printer, const char *name, const char *value) {
    text_printf(printer->schema->cx, printer->out, "%*s%s%s = %s\n", (printer->depth + 1) * INDENT,
                "", name, annotation(printer->schema, printer->graph, name, false), value);
}

static const char *new_name(Printer *printer) {
    return format(printer->schema->cx, "_node_%d", printer->unnamed++);
}

static const char *operand_text(Printer *printer, const json_t *input) {
    Schema *schema = printer->schema;
    const json_t *argument = member_of(schema, input, "arg", JSON_OBJECT),
                 *nested = json_object_get(argument, "as_graph");
    if (!nested)
        return argument_text(schema, argument);
    const char *name = new_name(printer);
    PUSH(schema->cx, printer->nested, nested);
    print_statement(
        printer, name,
        format(schema->cx, "self.%s", name_text(schema, json_object_get(nested, "name"), false)));
    return name;
}

// NULL unless the node is one of Python's operators, as sizes are computed with.
static const char *operator_text(Printer *printer, const char *target, const json_t *inputs) {
    static const char *const operators[][2] = {
        {"add", "+"}, {"sub", "-"},     {"mul", "*"},     {"truediv", "/"}, {"floordiv", "//"},
        {"mod", "%"}, {"pow", "**"},    {"eq", "=="},     {"ne", "!="},     {"lt", "<"},
        {"le", "<="}, {"gt", ">"},      {"ge", ">="},     {"and_", "&"},    {"or_", "|"},
        {"xor", "^"}, {"lshift", "<<"}, {"rshift", ">>"}, {"neg", "-"},     {"pos", ""}};
    Context *cx = printer->schema->cx;
    if (!starts_with(target, "_operator."))
        return NULL;
    target += strlen("_operator.");
    const char *a = operand_text(printer, json_array_get(inputs, 0));
    const char *b =
        json_array_size(inputs) > 1 ? operand_text(printer, json_array_get(inputs, 1)) : NULL;
    a = *a == '-' ? format(cx, "(%s)", a) : a;
    for (int i = 0; i < COUNT_OF(operators); i++)
        if (!strcmp(target, operators[i][0]))
            return b ? format(cx, "%s %s %s", a, operators[i][1], b)
                     : format(cx, "%s%s", operators[i][1], a);
    return b && !strcmp(target, "getitem") ? format(cx, "%s[%s]", a, b) : NULL;
}

static const char *call_text(Printer *printer, const json_t *node) {
    static const char sizes[] = "torch.fx.experimental.sym_node.";
    Schema *schema = printer->schema;
    const char *target = name_text(schema, json_object_get(node, "target"), true);
    const json_t *inputs = member_of(schema, node, "inputs", JSON_ARRAY);
    const char *operation = operator_text(printer, target, inputs);
    if (operation)
        return operation;
    Text operands = {0};
    EACH_JSON (input, inputs) {
        const json_t *name = member_of(schema, input, "name", JSON_STRING),
                     *kind = json_object_get(input, "kind");
        text_add(schema->cx, &operands, input_at ? ", " : "");
        if (json_string_length(name) && json_integer_value(kind) != POSITIONAL &&
            starts_with(target, "torch.ops."))
            text_printf(schema->cx, &operands, "%s=", name_text(schema, name, false));
        text_add(schema->cx, &operands, operand_text(printer, input));
    }
    if (starts_with(target, sizes))
        target = format(schema->cx, "torch.%s", target + strlen(sizes));
    return format(schema->cx, "%s(%s)", target, text_string(&operands));
}

// `result` names a value, or each item of a list, or nothing.
static void print_result(Printer *printer, const json_t *result, const char *value) {
    Schema *schema = printer->schema;
    json_t *items;
    const char *kind = case_of(schema, result, &items);
    if (!json_is_array(items)) {
        const char *name = argument_text(schema, result);
        bool is_named = name_length(name, false) && !is_reserved(name);
        print_statement(printer, is_named ? name : new_name(printer), value);
        return;
    }
    const char *list = new_name(printer);
    print_statement(printer, list, value);
    EACH_JSON (item, items) {
        const char *part = format(schema->cx, "%s[%zu]", list, item_at);
        if (strcmp(kind, "as_tensors") != 0)
            print_result(printer, item, part);
        else
            print_statement(printer, name_text(schema, json_object_get(item, "name"), false), part);
    }
}

static void print_node(Printer *printer, const json_t *node) {
    Schema *schema = printer->schema;
    const char *call = call_text(printer, node);
    const json_t *results = member_of(schema, node, "outputs", JSON_ARRAY),
                 *first = json_array_get(results, 0);
    bool is_tuple_of_one = json_is_false(json_object_get(node, "is_hop_single_tensor_return"));
    if (json_array_size(results) == 1 && !is_tuple_of_one) {
        print_result(printer, first, call);
        return;
    }
    const char *tuple = new_name(printer);
    print_statement(printer, tuple, call);
    EACH_JSON (result, results)
        if (!json_object_get(result, "as_none"))
            print_result(printer, result, format(schema->cx, "%s[%zu]", tuple, result_at));
}

static void print_nested(Schema *schema, Text *out, const json_t *nested, int depth) {
    const json_t *graph = member_of(schema, nested, "graph", JSON_OBJECT),
                 *inputs = member_of(schema, graph, "inputs", JSON_ARRAY);
    text_printf(schema->cx, out, "\n%*sclass %s(torch.nn.Module):\n%*sdef forward(self",
                depth * INDENT, "", name_text(schema, json_object_get(nested, "name"), false),
                (depth + 1) * INDENT, "");
    EACH_JSON (input, inputs)
        text_printf(schema->cx, out, ", %s", input_text(schema, graph, input, false));
    text_printf(schema->cx, out, "):\n");
    print_body(schema, out, graph, member_of(schema, graph, "outputs", JSON_ARRAY), depth + 1);
}

void print_body(Schema *schema, Text *out, const json_t *graph, const json_t *results, int depth) {
    Printer printer = {schema, out, graph, depth};
    const json_t *nodes = member_of(schema, graph, "nodes", JSON_ARRAY);
    EACH_JSON (node, nodes)
        print_node(&printer, node);
    bool is_bare = json_array_size(results) == 1 &&
                   json_is_true(json_object_get(graph, "is_single_tensor_return"));
    text_printf(schema->cx, out, "%*sreturn %s", (depth + 1) * INDENT, "", is_bare ? "" : "(");
    EACH_JSON (result, results)
        text_printf(schema->cx, out, "%s%s", result_at ? ", " : "", argument_text(schema, result));
    text_printf(schema->cx, out, "%s\n", is_bare ? "" : json_array_size(results) == 1 ? ",)" : ")");
    EACH (nested, printer.nested)
        print_nested(schema, out, *nested, depth);
}
