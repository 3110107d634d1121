// Reading graph text: its forms, Python's precedence, and malformed input.
#include "grammar/read.h"
#include "ir/scalar.h"
#include "tests/unit/unit.h"

static const char annotated[] =
    "class GraphModule(torch.nn.Module):\n"
    "    def forward(self, n: \"Sym(s0)\", x: \"bf16[s0, 8][16, 1]cuda:0\"):\n"
    "        # File: model.py:3 in forward, code: return x.sum(\n"
    "        sum_1: \"f32[s0][1]cuda:0\" = torch.ops.aten.sum.dim_IntList(x, [1],\n"
    "            dtype = torch.float32);  x = None\n"
    "        iota: \"i64[s0]\" = torch.ops.prims.iota.default(n, start = 0, step = -1)\n"
    "        return (sum_1, None, iota)\n";

static const char repro[] = "s3 = 12\n"
                            "class Repro(torch.nn.Module):\n"
                            "    def forward(self, a, b):\n"
                            "        add = torch.ops.aten.add.Tensor(a, b);  a = b = None\n"
                            "        return (add,)\n"
                            "def load_args(reader):\n"
                            "    buf0 = reader.storage(None, 400)\n"
                            "    reader.tensor(buf0, (s3,), dtype=torch.int32)  # a\n"
                            "    reader.tensor(buf0, (s3,), (2,), storage_offset=5, "
                            "dtype=torch.int32)  # b\n";

static Graph *parse(Context *cx, const char *text) {
    return read_graph(cx, "test.fx", text, strlen(text), (ReadOptions){0});
}

static const char *printed(Context *cx, const char *text) {
    Text out = {0};
    graph_print(cx, &out, parse(cx, text));
    return out.data;
}

static const char *with_line(Context *cx, const char *line) {
    return format(cx, "def forward(x: \"f32[4]\"):\n    y = %s\n    return y\n", line);
}

static void the_annotated_form_is_read(Context *cx) {
    const Graph *graph = parse(cx, annotated);
    assert_int_equal(graph->parameters.count, 2);
    assert_int_equal(graph->parameters.items[0].type.kind, TYPE_NUMBER);
    const Type *x = &graph->parameters.items[1].type;
    assert_int_equal(x->dtype, DT_BF16);
    assert_string_equal(x->sizes.items[0]->text, "s0");
    assert_int_equal(x->strides.items[0]->value.i, 16);
    assert_int_equal(graph->nodes.count, 2);
    assert_string_equal(graph->nodes.items[0].value->text, "sum");
    assert_string_equal(graph->nodes.items[0].value->items.items[2]->keyword, "dtype");
    assert_string_equal(graph->nodes.items[1].value->text, "prims.iota");
    assert_int_equal(graph->nodes.items[1].at.line, 6);
    assert_int_equal(graph->result->items.items[1]->kind, TERM_NONE);
}

static void the_repro_form_is_read(Context *cx) {
    const Graph *graph = parse(cx, repro);
    const Parameter *a = graph->parameters.items, *b = a + 1;
    assert_int_equal(graph->symbols.count, 1);
    assert_int_equal(graph->symbols.items[0].stated, 12);
    assert_int_equal(a->type.dtype, DT_I32);
    assert_true(a->storage && a->storage == b->storage);
    assert_int_equal(b->offset->value.i, 5);
    assert_int_equal(b->type.strides.items[0]->value.i, 2);
}

static void the_short_form_reads_back(Context *cx) {
    const char *texts[] = {annotated, repro,
                           with_line(cx, "f(-inf, nan, 1e-05, 2.0, -(1 + x) // 3, [[], 'a'], "
                                         "-9223372036854775808, (-2) ** x, -(2 ** x))")};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        const char *once = printed(cx, texts[i]);
        assert_string_equal(printed(cx, once), once);
    }
    assert_string_equal(printed(cx, with_line(cx, "torch.ops.aten.amax.default(x, [-1], True)")),
                        printed(cx, with_line(cx, "amax(x, [-1], True)")));
}

static void operators_bind_as_in_python(Context *cx) {
    static const char *const pairs[][2] = {
        {"a + b * c", "a + (b * c)"},   {"a - b - c", "(a - b) - c"},
        {"a // b % c", "(a // b) % c"}, {"a ** b ** c", "a ** (b ** c)"},
        {"-a ** b", "-(a ** b)"},       {"a | b & c < d", "(a | (b & c)) < d"},
        {"a << b + c", "a << (b + c)"}, {"-a // b", "(-a) // b"},
    };
    for (int i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(printed(cx, with_line(cx, pairs[i][0])),
                            printed(cx, with_line(cx, pairs[i][1])));
    assert_string_not_equal(printed(cx, with_line(cx, "a - b - c")),
                            printed(cx, with_line(cx, "a - (b - c)")));
}

static void try_parse(Context *cx, void *text) {
    parse(cx, text);
}

static void errors_name_their_place_and_cause(Context *cx) {
    const char *const cases[][2] = {
        {"", "found no `def forward"},
        {"def forward(x):\n    return x\n", "test.fx:1:13: error: the input 'x' has no type"},
        {"def forward(x: \"f32[4]\"):\n    y = x\n", "no `return`"},
        {"def forward(x: \"q8[4]\"):\n    return x\n", "the type 'q8' is not supported"},
        {"def forward(x: \"f32[4][1, 1]\"):\n    return x\n", "1 sizes but 2 strides"},
        {with_line(cx, "add(x, $)"), "test.fx:2:16: error: syntax error: unexpected '$'"},
        {with_line(cx, "add(x x)"), "test.fx:2:15: error: syntax error"},
        {with_line(cx, "f('a)"), "this string does not end"},
        {with_line(cx, "99999999999999999999"), "does not fit in 64 bits"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_contains(failure_of(cx, try_parse, (void *)cases[i][0]), cases[i][1]);
}

static void deep_nesting_is_refused(Context *cx) {
    static const char *const pieces[][2] = {{"[", "]"}, {"f(", ")"}, {"x + ", ""}, {"", "[0]"}};
    for (int i = 0; i < COUNT_OF(pieces); i++) {
        Text line = {0};
        for (int side = 0; side < 2; side++) {
            for (int depth = 0; depth < 200000; depth++)
                text_add(cx, &line, pieces[i][side]);
            text_append(cx, &line, "x", !side);
        }
        assert_contains(failure_of(cx, try_parse, (void *)with_line(cx, line.data)), "deep");
    }
}

static void try_print(Context *cx, void *text) {
    printed(cx, text);
}

static void damaged_text_is_read_or_diagnosed(void **state) {
    static const char noise[] = "()[],=:;\"'\n#-.0x \\";
    uint64_t diagnosed = 0, rounds = 10 * fuzz_rounds();
    for (uint64_t seed = 0; seed < rounds; seed++) {
        Context cx = {0};
        char *text = format(&cx, "%s", seed % 2 ? annotated : repro);
        for (uint64_t edit = 0; edit <= seed % 3 && *text; edit++) {
            uint64_t random = splitmix64(seed, edit);
            char *at = text + random % strlen(text);
            const char *resume = at + strnlen(at, random >> 60);
            if (random >> 59 & 1)
                *at = noise[(random >> 32) % sizeof noise];
            else
                memmove(at, resume, strlen(resume) + 1);
        }
        if (!context_try(&cx, try_print, text)) {
            assert_true(cx.failure == FAIL_GRAPH || cx.failure == FAIL_UNSUPPORTED);
            assert_contains(text_string(&cx.errors), "test.fx:");
            diagnosed++;
        }
        context_release(&cx);
    }
    assert_in_range(diagnosed, 1, rounds - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_annotated_form_is_read),
        CONTEXT_TEST(the_repro_form_is_read),
        CONTEXT_TEST(the_short_form_reads_back),
        CONTEXT_TEST(operators_bind_as_in_python),
        CONTEXT_TEST(errors_name_their_place_and_cause),
        CONTEXT_TEST(deep_nesting_is_refused),
        cmocka_unit_test(damaged_text_is_read_or_diagnosed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
