// Names, sizes, types and arguments, from their JSON to Python's spelling. Only what has been
// checked to be a name or a number reaches the text unquoted.
#include "grammar/archive/schema.h"

#include "grammar/lines.h"

enum { STRIDED = 7 };

// By PyTorch's numbers.
static const char *const dtypes[] = {[1] = "uint8",
                                     [2] = "int8",
                                     [3] = "int16",
                                     [4] = "int32",
                                     [5] = "int64",
                                     [6] = "float16",
                                     [7] = "float32",
                                     [8] = "float64",
                                     [9] = "complex32",
                                     [10] = "complex64",
                                     [11] = "complex128",
                                     [12] = "bool",
                                     [13] = "bfloat16",
                                     [28] = "uint16",
                                     [29] = "float8_e4m3fn",
                                     [30] = "float8_e5m2",
                                     [31] = "float8_e4m3fnuz",
                                     [32] = "float8_e5m2fnuz",
                                     [33] = "float8_e8m0fnu",
                                     [34] = "uint32",
                                     [35] = "uint64"};
static const char *const memory_formats[] = {NULL, "contiguous_format", "channels_last",
                                             "channels_last_3d", "preserve_format"};

void refuse_schema(const Schema *schema, const char *what) {
    fail_at(schema->cx, (Location){0}, FAIL_GRAPH,
            "the archive '%s' is not as torch.export.save writes one: %s is missing or malformed; "
            "save it again",
            schema->name, what);
}

json_t *member_of(const Schema *schema, const json_t *object, const char *key, json_type type) {
    json_t *value = json_object_get(object, key);
    if (!value || json_typeof(value) != type)
        refuse_schema(schema, format(schema->cx, "'%.100s'", key));
    return value;
}

const char *case_of(const Schema *schema, const json_t *choice, json_t **value) {
    if (json_object_size(choice) != 1)
        refuse_schema(schema, "an argument");
    void *only = json_object_iter((json_t *)choice);
    *value = json_object_iter_value(only);
    return json_object_iter_key(only);
}

const char *name_text(const Schema *schema, const json_t *name, bool dotted) {
    const char *text = json_string_value(name);
    if (!text || !*text || text[name_length(text, dotted)])
        refuse_schema(schema, "a name");
    return format(schema->cx, "%s", text);
}

const char *string_text(const Schema *schema, const json_t *string) {
    if (!json_is_string(string))
        refuse_schema(schema, "a string");
    char *text = format(schema->cx, "%s", json_string_value(string));
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("'\"\\&", *at))
            *at = (unsigned char)*at < ' ' ? ' ' : '`';
    return format(schema->cx, "'%s'", text);
}

static const char *word_of(const Schema *schema, const json_t *number, const char *const *words,
                           int count) {
    json_int_t at = json_integer_value(number);
    if (at <= 0 || at >= count || !words[at])
        fail(schema->cx, FAIL_UNSUPPORTED,
             "the archive '%s' has a dtype or a memory format, number %lld, that fxcc does not "
             "know; convert that tensor",
             schema->name, at);
    return words[at];
}

static const char *number_text(const Schema *schema, const json_t *number) {
    static const char *const specials[][2] = {
        {"Infinity", "inf"}, {"-Infinity", "-inf"}, {"NaN", "nan"}};
    if (json_is_integer(number))
        return format(schema->cx, "%lld", json_integer_value(number));
    if (json_is_real(number))
        return float_text(schema->cx, json_real_value(number), false);
    if (json_is_boolean(number))
        return json_is_true(number) ? "True" : "False";
    for (int i = 0; json_is_string(number) && i < COUNT_OF(specials); i++)
        if (!strcmp(json_string_value(number), specials[i][0]))
            return specials[i][1];
    refuse_schema(schema, "a number");
}

// From SymPy's srepr, as in Mul(Integer(2), Symbol('s0', integer=True)).
static Term *infix(const Schema *schema, Term *term) {
    static const char *const operators[][2] = {
        {"Add", "+"}, {"Mul", "*"}, {"Pow", "**"}, {"Rational", "/"}, {"FloorDiv", "//"}};
    Context *cx = schema->cx;
    if (term->kind == TERM_STRING || term->kind == TERM_INDEX || term->kind == TERM_LIST)
        refuse_schema(schema, "a size");
    if (term->kind != TERM_CALL || !term->items.count)
        return term;
    Term *first = term->items.items[0];
    if (first->kind == TERM_STRING && term_calls(term, "Float"))
        return infix(schema, parse_term(cx, first->text, strlen(first->text), first->at));
    if (first->kind == TERM_STRING && *first->text && !first->text[name_length(first->text, false)])
        return term_new(cx, TERM_NAME, first->at, first->text);
    EACH (item, term->items)
        *item = infix(schema, *item);
    Term *whole = term->items.items[0];
    for (int i = 0; i < COUNT_OF(operators); i++) {
        if (!term_calls(term, operators[i][0]))
            continue;
        for (int at = 1; at < term->items.count; at++)
            whole = term_operator(cx, term->at, operators[i][1], whole, term->items.items[at]);
        return whole;
    }
    return term_calls(term, "Integer") ? whole : term;
}

const char *size_text(Schema *schema, const json_t *size) {
    Context *cx = schema->cx;
    json_t *value;
    if (strcmp(case_of(schema, size, &value), "as_expr") != 0)
        return number_text(schema, value);
    const char *text = json_string_value(member_of(schema, value, "expr_str", JSON_STRING));
    if (strlen(text) > MAX_LINE_BYTES)
        refuse_schema(schema, "a size");
    const Term *term = infix(schema, parse_term(cx, text, strlen(text), (Location){0}));
    const json_t *hint = json_object_get(json_object_get(value, "hint"), "as_int");
    if (term->kind == TERM_NAME && json_is_integer(hint) &&
        !names_get(&schema->hints, term->text)) {
        names_put(cx, &schema->hints, term->text, hint);
        PUSH(cx, schema->symbols, term->text);
    }
    return term_text(cx, term);
}

static const char *sizes_text_of(Schema *schema, const json_t *meta, const char *key) {
    Text text = {0};
    const json_t *sizes = member_of(schema, meta, key, JSON_ARRAY);
    EACH_JSON (size, sizes)
        text_printf(schema->cx, &text, "%s%s", text.length ? ", " : "", size_text(schema, size));
    return format(schema->cx, "[%s]", text_string(&text));
}

const char *tensor_text_of(Schema *schema, const json_t *meta, bool with_strides) {
    if (json_integer_value(member_of(schema, meta, "layout", JSON_INTEGER)) != STRIDED)
        fail(schema->cx, FAIL_UNSUPPORTED,
             "the archive '%s' has a sparse or opaque tensor; export the model with dense ones",
             schema->name);
    DType dtype;
    if (!dtype_from_name(word_of(schema, json_object_get(meta, "dtype"), dtypes, COUNT_OF(dtypes)),
                         &dtype))
        return NULL;
    const char *sizes = sizes_text_of(schema, meta, "sizes");
    return format(schema->cx, "%s%s%s", dtype_name(dtype), sizes,
                  with_strides ? sizes_text_of(schema, meta, "strides") : "");
}

static bool is_case(const char *key, const char *cases) {
    const char *at = *key ? strstr(cases, key) : NULL;
    return at && at[-1] == ' ' && at[strlen(key)] == ' ';
}

// The case of a list says what its items are.
static const char *value_text(const Schema *schema, const char *key, const json_t *value) {
    Context *cx = schema->cx;
    if (json_is_array(value)) {
        Text text = {0};
        EACH_JSON (item, value)
            text_printf(cx, &text, "%s%s", text.length ? ", " : "", value_text(schema, key, item));
        return format(cx, "[%s]", text_string(&text));
    }
    if (is_case(key, " as_int as_ints as_int_lists as_float as_floats as_float_lists as_bool "
                     "as_bools "))
        return number_text(schema, value);
    if (is_case(key, " as_tensor as_tensors as_nested_tensors "))
        return name_text(schema, json_object_get(value, "name"), false);
    if (starts_with(key, "as_sym_") || starts_with(key, "as_optional_"))
        return argument_text(schema, value);
    if (is_case(key, " as_name as_operator "))
        return name_text(schema, value, true);
    if (is_case(key, " as_string as_strings "))
        return string_text(schema, value);
    if (is_case(key, " as_none "))
        return "None";
    if (is_case(key, " as_scalar_type "))
        return format(cx, "torch.%s", word_of(schema, value, dtypes, COUNT_OF(dtypes)));
    if (is_case(key, " as_memory_format "))
        return format(cx, "torch.%s",
                      word_of(schema, value, memory_formats, COUNT_OF(memory_formats)));
    if (is_case(key, " as_layout "))
        return json_integer_value(value) == STRIDED ? "torch.strided" : "torch.sparse_coo";
    if (is_case(key, " as_device "))
        return format(cx, "device(type=%s)", string_text(schema, json_object_get(value, "type")));
    if (is_case(key, " as_complex "))
        return format(cx, "complex(%s, %s)", number_text(schema, json_object_get(value, "real")),
                      number_text(schema, json_object_get(value, "imag")));
    fail(cx, FAIL_UNSUPPORTED,
         "the archive '%s' passes an op an argument of the kind '%.100s', which fxcc does not "
         "take; export the model without that op",
         schema->name, key);
}

const char *argument_text(const Schema *schema, const json_t *argument) {
    json_t *value;
    const char *key = case_of(schema, argument, &value);
    return value_text(schema, key, value);
}
