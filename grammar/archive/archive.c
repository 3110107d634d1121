// An archive's layout: which members hold the program and the weights, and what its signature makes
// of each input and output.
#include "grammar/archive/schema.h"
#include "grammar/archive/zip.h"
#include "grammar/lines.h"

// The inputs that an export lifts out of its module.
static const struct {
    const char *key, *target, *kind;
} lifted[] = {{"parameter", "parameter_name", "PARAMETER"},
              {"buffer", "buffer_name", "BUFFER"},
              {"tensor_constant", "tensor_constant_name", "CONSTANT_TENSOR"}},
  mutations[] = {{"buffer_mutation", "buffer_name", "BUFFER_MUTATION"},
                 {"parameter_mutation", "parameter_name", "PARAMETER_MUTATION"},
                 {"user_input_mutation", "user_input_name", "USER_INPUT_MUTATION"}};
static const char *const folders[] = {"weights", "constants"};

typedef struct {
    Schema schema;
    Bytes file;
    MemberList members;
    Map by_path;
    json_t *kept; // a list of all the JSON that was read, which is freed at the end
    const json_t *graph, *configs[COUNT_OF(folders)];
    Text parameters, rows; // of `forward`, and of the signature
    Archive archive;
} Reading;

static bool describes(const char *path) {
    const char *dot = strrchr(path, '.');
    return !strcmp(path, "byteorder") || (dot && !strcmp(dot, ".json"));
}

static bool holds_weights(const char *path) {
    return starts_with(path, "data/weights/") || starts_with(path, "data/constants/");
}

static bool is_wanted(const char *path) {
    return describes(path) || holds_weights(path);
}

bool is_archive(Bytes file) {
    return file.length >= 4 && !memcmp(file.data, "PK\3\4", 4);
}

void check_archived_weights(Context *cx, const char *name, Bytes file) {
    zip_check(cx, name, file, holds_weights);
}

static json_t *keep(Reading *reading, json_t *value) {
    if (json_array_append_new(reading->kept, value))
        fail(reading->schema.cx, FAIL_MEMORY, "out of host memory");
    return value;
}

static json_t *parse_json(Reading *reading, const char *what, Bytes text) {
    json_error_t error = {.text = "it is too long"};
    json_t *value = text.length > MAX_TEXT_BYTES
                        ? NULL
                        : json_loadb(text.data, text.length, JSON_DECODE_ANY, &error);
    if (!value)
        refuse_schema(&reading->schema, format(reading->schema.cx, "%s (%s)", what, error.text));
    return keep(reading, value);
}

static json_t *parse_string(Reading *reading, const json_t *object, const char *key) {
    const json_t *text = member_of(&reading->schema, object, key, JSON_STRING);
    return parse_json(reading, key, (Bytes){json_string_value(text), json_string_length(text)});
}

static _Noreturn void explain_absence(const Reading *reading) {
    static const struct {
        const char *path, *message;
    } guesses[] = {
        {"data/aotinductor/", "is a package of AOTInductor, with kernels but no graph"},
        {"serialized_exported_program", "is an export of PyTorch 2.7 or earlier, whose weights are "
                                        "pickles"},
        {"data.pkl", "is from torch.save or TorchScript, and fxcc reads no pickles"},
    };
    const char *message = "is a zip file with no exported program in it";
    EACH (member, reading->members)
        for (int i = 0; i < COUNT_OF(guesses); i++)
            message = starts_with(member->path, guesses[i].path) ? guesses[i].message : message;
    fail(reading->schema.cx, FAIL_UNSUPPORTED,
         "'%s' %s; save the model with torch.export.save, from PyTorch 2.9 or later",
         reading->schema.name, message);
}

static const Member *find_model(const Reading *reading) {
    const Member *model = names_get(&reading->by_path, "models/model.json");
    if (model)
        return model;
    EACH (member, reading->members) {
        if (!starts_with(member->path, "models/") || !describes(member->path))
            continue;
        if (model)
            fail(reading->schema.cx, FAIL_UNSUPPORTED,
                 "the archive '%s' holds several programs, such as %s and %s; save each with "
                 "torch.export.save",
                 reading->schema.name, model->path, member->path);
        model = member;
    }
    if (!model)
        explain_absence(reading);
    return model;
}

static const json_t *open_model(Reading *reading) {
    enum { MAJOR = 8 };
    Schema *schema = &reading->schema;
    Context *cx = schema->cx;
    zip_check(cx, schema->name, reading->file, describes);
    reading->members = zip_members(cx, schema->name, reading->file, is_wanted);
    EACH (member, reading->members)
        names_put(cx, &reading->by_path, member->path, member);
    const Member *file = find_model(reading), *order = names_get(&reading->by_path, "byteorder");
    if (order && (order->bytes.length != 6 || memcmp(order->bytes.data, "little", 6) != 0))
        fail(cx, FAIL_UNSUPPORTED,
             "the archive '%s' is not little-endian; save it again on this machine", schema->name);
    const json_t *model = parse_json(reading, file->path, file->bytes);
    json_int_t major = json_integer_value(member_of(
        schema, member_of(schema, model, "schema_version", JSON_OBJECT), "major", JSON_INTEGER));
    if (major != MAJOR)
        fail(cx, FAIL_UNSUPPORTED,
             "the archive '%s' has schema version %lld, and fxcc reads version %d; %s",
             schema->name, major, MAJOR,
             major < MAJOR ? "save it with PyTorch 2.9 or later" : "use a newer fxcc");
    const char *stem = file->path + strlen("models/");
    for (int i = 0; i < COUNT_OF(folders); i++) {
        const char *path = format(cx, "data/%s/%.*s_%s_config.json", folders[i],
                                  (int)(strlen(stem) - strlen(".json")), stem, folders[i]);
        const Member *config = names_get(&reading->by_path, path);
        if (!config)
            fail(cx, FAIL_UNSUPPORTED,
                 "the archive '%s' lacks %s, so its weights are pickles or lost; save it with "
                 "PyTorch 2.9 or later",
                 schema->name, path);
        reading->configs[i] =
            member_of(schema, parse_json(reading, path, config->bytes), "config", JSON_OBJECT);
    }
    return model;
}

// The declaration of a weight whose values are in the archive; NULL for any other.
static const char *stored_weight(Reading *reading, const char *name, const char *target) {
    Schema *schema = &reading->schema;
    Context *cx = schema->cx;
    int folder = !json_object_get(reading->configs[0], target);
    const json_t *entry = json_object_get(reading->configs[folder], target);
    if (!entry)
        return NULL;
    if (json_is_true(json_object_get(entry, "use_pickle")))
        fail(cx, FAIL_UNSUPPORTED,
             "the weight '%s' in '%s' is a pickle, as a tensor subclass is saved, and fxcc reads "
             "no pickles; make it a plain tensor, as run_decompositions() does",
             target, schema->name);
    const char *path =
        format(cx, "data/%s/%s", folders[folder],
               json_string_value(member_of(schema, entry, "path_name", JSON_STRING)));
    const Member *member = names_get(&reading->by_path, path);
    if (!member)
        refuse_schema(schema, format(cx, "%s, which holds '%s',", path, target));
    const json_t *meta = member_of(schema, entry, "tensor_meta", JSON_OBJECT);
    const char *type = tensor_text_of(schema, meta, true);
    if (!type)
        fail(cx, FAIL_UNSUPPORTED,
             "the weight '%s' in '%s' has a dtype that fxcc lacks; convert it", target,
             schema->name);
    names_put(cx, &reading->archive.storages, name, &member->bytes);
    return format(cx, "%s: \"%s\" = storage(%td, %s)", name, type,
                  member - reading->members.items + 1,
                  size_text(schema, member_of(schema, meta, "storage_offset", JSON_OBJECT)));
}

static void add_row(Reading *reading, const char *name, const char *kind, const json_t *target) {
    text_printf(reading->schema.cx, &reading->rows, "    %s: %s target=%s\n", name, kind,
                string_text(&reading->schema, target));
}

// An argument that the export fixed is in the nodes. An integer keeps its place, to be checked.
static const char *declaration(Reading *reading, const json_t *spec, const json_t *argument) {
    Schema *schema = &reading->schema;
    json_t *value;
    const char *key = case_of(schema, spec, &value);
    for (int i = 0; i < COUNT_OF(lifted); i++) {
        if (strcmp(key, lifted[i].key) != 0)
            continue;
        const char *name = argument_text(schema, argument);
        const json_t *target = member_of(schema, value, lifted[i].target, JSON_STRING);
        add_row(reading, name, lifted[i].kind, target);
        const char *stored = stored_weight(reading, name, json_string_value(target));
        return stored ? stored : input_text(schema, reading->graph, argument, true);
    }
    if (!strcmp(key, "user_input"))
        return json_object_get(argument, "as_none")
                   ? NULL
                   : input_text(schema, reading->graph, argument, true);
    if (strcmp(key, "constant_input") != 0)
        fail(schema->cx, FAIL_UNSUPPORTED,
             "the program in '%s' takes a %.100s, and fxcc takes only tensors and integers; export "
             "the model without it",
             schema->name, key);
    return json_object_get(argument, "as_int")
               ? format(schema->cx, "%s: \"Sym(%s)\"",
                        name_text(schema, json_object_get(value, "name"), false),
                        argument_text(schema, argument))
               : NULL;
}

// The outputs that are the user's. The others are stored into inputs, as their rows say.
static const json_t *user_outputs(Reading *reading, const json_t *signature) {
    Schema *schema = &reading->schema;
    const json_t *specs = member_of(schema, signature, "output_specs", JSON_ARRAY),
                 *outputs = member_of(schema, reading->graph, "outputs", JSON_ARRAY);
    json_t *results = keep(reading, json_array());
    if (json_array_size(specs) != json_array_size(outputs))
        refuse_schema(schema, "an output");
    EACH_JSON (spec, specs) {
        json_t *value, *output = json_array_get(outputs, spec_at);
        const char *key = case_of(schema, spec, &value);
        int i = COUNT_OF(mutations) - 1;
        while (i >= 0 && strcmp(key, mutations[i].key) != 0)
            i--;
        if (i >= 0)
            add_row(reading, argument_text(schema, output), mutations[i].kind,
                    json_object_get(value, mutations[i].target));
        else if (json_array_append(results, output))
            fail(schema->cx, FAIL_MEMORY, "out of host memory");
    }
    return results;
}

// An output in a dict, or in one of Transformers' outputs, is named by the keys that lead to it.
static void name_outputs(Reading *reading, const json_t *tree, const char *path, int *position) {
    Context *cx = reading->schema.cx;
    if (!json_is_string(json_object_get(tree, "type"))) {
        if (path)
            add_row(reading, format(cx, "out%d", *position), "USER_OUTPUT",
                    keep(reading, json_string(path)));
        ++*position;
        return;
    }
    const json_t *context = json_object_get(tree, "context");
    const json_t *keys = json_is_string(context) && starts_with(json_string_value(context), "[")
                             ? parse_string(reading, tree, "context")
                             : context;
    const json_t *children = json_object_get(tree, "children_spec");
    EACH_JSON (child, children) {
        const char *key = json_string_value(json_array_get(keys, child_at));
        key = key || !path ? key : format(cx, "%zu", child_at);
        key = path ? format(cx, "%s.%s", path, key) : key;
        name_outputs(reading, child, key && strlen(key) <= MAX_NAME_BYTES ? key : NULL, position);
    }
}

static void print_ranges(Reading *reading, Text *out, const json_t *model) {
    Context *cx = reading->schema.cx;
    const char *name, *separator = "";
    json_t *range;
    text_printf(cx, out, "Range constraints: {");
    json_object_foreach(json_object_get(model, "range_constraints"), name, range) {
        const json_t *lowest = json_object_get(range, "min_val"),
                     *highest = json_object_get(range, "max_val");
        if (!*name || name[name_length(name, false)])
            continue;
        text_printf(
            cx, out, "%s%s: VR[%s, %s]", separator, name,
            json_is_integer(lowest) ? format(cx, "%lld", json_integer_value(lowest)) : "-int_oo",
            json_is_integer(highest) ? format(cx, "%lld", json_integer_value(highest)) : "int_oo");
        separator = ", ";
    }
    text_printf(cx, out, "}\n");
}

static void read_model(Context *cx, Reading *reading) {
    Schema *schema = &reading->schema;
    const json_t *model = open_model(reading),
                 *module = member_of(schema, model, "graph_module", JSON_OBJECT),
                 *signature = member_of(schema, module, "signature", JSON_OBJECT),
                 *specs = member_of(schema, signature, "input_specs", JSON_ARRAY);
    json_t *graph = member_of(schema, module, "graph", JSON_OBJECT);
    const json_t *inputs = member_of(schema, reading->graph = graph, "inputs", JSON_ARRAY);
    if (json_array_size(specs) != json_array_size(inputs))
        refuse_schema(schema, "an input");
    Map names = {0};
    EACH_JSON (spec, specs) {
        const char *declared = declaration(reading, spec, json_array_get(inputs, spec_at));
        if (!declared)
            continue;
        text_printf(cx, &reading->parameters, "        %s,\n", declared);
        names_put(cx, &names, arena_string(cx, declared, name_length(declared, false)), declared);
    }
    const json_t *results = user_outputs(reading, signature),
                 *call = json_array_get(json_object_get(module, "module_call_graph"), 0);
    call = json_object_get(call, "signature");
    if (json_is_object(call)) {
        const json_t *tree = json_array_get(parse_string(reading, call, "out_spec"), 1);
        name_outputs(reading, tree, NULL, &(int){0});
        json_object_set_new(graph, "is_single_tensor_return",
                            json_boolean(!json_is_string(json_object_get(tree, "type"))));
    }
    Text body = {0}, *out = &reading->archive.text;
    print_guards(schema, &body, json_object_get(model, "guards_code"), &names);
    print_body(schema, &body, graph, results, 1);
    EACH (symbol, schema->symbols)
        text_printf(cx, out, "%s = %lld\n", *symbol,
                    json_integer_value(names_get(&schema->hints, *symbol)));
    text_printf(cx, out,
                "class GraphModule(torch.nn.Module):\n    def forward(\n        self,\n%s    ):\n%s"
                "\nGraph signature:\n%s\n",
                text_string(&reading->parameters), body.data, text_string(&reading->rows));
    print_ranges(reading, out, model);
}

static void free_json(void *json) {
    json_decref(json);
}

Archive read_archive(Context *cx, const char *name, Bytes file) {
    Reading reading = {{cx, name}, file, .kept = json_array()};
    DEFER(cx, free_json, reading.kept);
    read_model(cx, &reading);
    return reading.archive;
}
