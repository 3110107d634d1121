// Bundles against the mock driver, which is an sm_90 with 114 multiprocessors.
#include "runtime/bundle/bundle.h"
#include "ir/index.h"
#include "ir/routine.h"
#include "ir/scalar.h"
#include "runtime/instance.h"
#include "tests/cuda/gpu_host.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static const char mixed[] =
    "def forward(x: 'f32[n, 96]', counts: 'i64[n]'):\n"
    "    noise = inductor_random([n, 96], inductor_lookup_seed(inductor_seeds(1), 0), 'rand')\n"
    "    y = sub(add(x, noise), mean(x, [0], True))\n"
    "    more = add_(counts, 1)\n"
    "    return (y, None, permute(y, [1, 0]), n)\n";
static const char negate[] = "def forward(x: 'f32[n]'):\n    return neg(x)\n";

static fxcc_bytes bundle_of(const char *text, fxcc_range range, int arch) {
    fxcc_program *program = program_of(text, (fxcc_program_options){0});
    fxcc_bundle_options options = {sizeof options, (int[]){80, arch}, 2, 114, &range, 1};
    fxcc_bytes bytes;
    assert_ok(fxcc_program_bundle(program, NULL, &options, &bytes, NULL, NULL));
    fxcc_program_destroy(program);
    return bytes;
}

// All that the host and the driver learn from one run, but for the names of kernels.
static const char *trace_of(Context *cx, fxcc_instance *instance, int64_t n, int skew) {
    Text trace = {0};
    fxcc_sizes sizes = {sizeof sizes, &(fxcc_dim){"n", n}, 1};
    fxcc_launch launch = launch_of(cx, 2, 4, skew);
    mock.launch_count = 0;
    assert_ok(fxcc_instance_run(instance, &sizes, &launch, NULL));
    const Executable *variant = &instance->variant->executable;
    text_printf(cx, &trace, "workspace %zu\n", fxcc_instance_workspace_bytes(instance));
    for (int i = -2; i < 4; i++) {
        fxcc_port port = describe_port(&variant->signature, &n, i < 0, i < 0 ? i + 2 : i);
        text_printf(cx, &trace, "%s: %d %d [%ld %ld] [%ld %ld] %zu %d %d %d %ld\n",
                    port.name ? port.name : "out", port.kind, port.dtype, port.sizes[0],
                    port.sizes[1], port.strides[0], port.strides[1], port.storage_bytes,
                    port.owner_input, port.owner_output, port.is_mutated, port.integer);
    }
    for (const MockLaunch *seen = mock.launches; seen < mock.launches + mock.launch_count; seen++)
        text_printf(cx, &trace, "grid %u %u %u %d\n", seen->config.grid[0], seen->config.block[0],
                    seen->config.shared_bytes, seen->overlaps);
    EACH (step, variant->steps) {
        EACH (buffer, step->buffers)
            text_printf(cx, &trace, "%s+%ld/%d ", (*buffer)->name, instance->offsets[(*buffer)->id],
                        (*buffer)->alignment);
        text_printf(cx, &trace, "symbols %d control %d seed %d\n", step->symbols.count,
                    step->uses_control, step->uses_seed);
    }
    return trace.data;
}

static void it_launches_what_the_compiler_would_without_nvrtc(Context *cx) {
    static const struct { int n, skew; } runs[] = {{128, 0}, {4096, 0}, {4096, 8}, {128, 0}};
    const char *expected[COUNT_OF(runs)];
    fxcc_instance *instance =
        instance_of(program_of(mixed, (fxcc_program_options){0}), FXCC_DEVICE_CUDA);
    for (int i = 0; i < COUNT_OF(runs); i++)
        expected[i] = trace_of(cx, instance, runs[i].n, runs[i].skew);
    fxcc_instance_destroy(instance);
    assert_contains(expected[0], "seed 1");
    assert_string_not_equal(expected[1], expected[2]);

    instance = instance_from(bundle_of(mixed, (fxcc_range){"n", 128, 4096}, 90));
    setenv("FXCC_CACHE_MB", "-1", 1); // so that any attempt to compile fails
    for (int i = 0; i < COUNT_OF(runs); i++)
        assert_string_equal(trace_of(cx, instance, runs[i].n, runs[i].skew), expected[i]);
    assert_int_equal(fxcc_program_variant_count(instance->program), 3);
    fxcc_instance_destroy(instance);
}

static void it_serves_each_size_at_which_the_graph_is_sound(Context *cx) {
    static const char text[] = "def forward(x: 'f32[n]'):\n"
                               "    return sum(view(x, [-1, 6]), [1])\n";
    fxcc_instance *instance = instance_from(bundle_of(text, (fxcc_range){"n", 5, 300}, 90));
    fxcc_range range = fxcc_program_symbol_range(instance->program, 0);
    assert_true(range.lowest == 5 && range.highest == 300);
    for (int n = 1; n < 320; n++) {
        fxcc_error *error;
        prepare_at(instance, "n", n, &error);
        if (n < 5 || n > 300)
            expect_refusal(error, FXCC_ERROR_ARGUMENT,
                           "the bundle serves n=5..300, but the sizes are n=");
        else if (n % 6)
            expect_refusal(error, FXCC_ERROR_GRAPH, "the graph contradicts itself at n=");
        else
            assert_null(error);
    }
    fxcc_instance_destroy(instance);
}

typedef struct {
    VEC(Executable *) variants;
    ExprList conditions;
    int calls;
} Decisions;

static bool holds(const Executable *variant, const int64_t *symbols) {
    return executable_serves(variant, (Binding){symbols});
}

// A compiler that decides each condition, and makes a variant for each class of the first symbol.
static const Executable *decide_all(Context *cx, void *data, const int64_t *symbols) {
    Decisions *made = data;
    made->calls++;
    EACH (variant, made->variants)
        if (holds(*variant, symbols))
            return *variant;
    Executable *variant = NEW(cx, Executable);
    PUSH(cx, variant->ranges, symbols[0] < 9 ? (Symbol){"a", 0, 8} : (Symbol){"a", 9, INT64_MAX});
    PUSH(cx, variant->ranges, (Symbol){"b", 0, INT64_MAX});
    EACH (condition, made->conditions)
        PUSH(cx, variant->guards,
             size_evaluate(*condition, symbols).i ? *condition
                                                  : expr_unary(cx, OP_NOT, *condition));
    PUSH(cx, made->variants, variant);
    return variant;
}

static void covering_misses_no_point_and_visits_few(Context *cx) {
    PUSH(cx, cx->symbols, (Symbol){"a", 0, INT64_MAX});
    PUSH(cx, cx->symbols, (Symbol){"b", 0, INT64_MAX});
    Expr *a = index_symbol(cx, 0), *b = index_symbol(cx, 1), *area = index_mul(cx, a, b);
    Expr *conditions[] = {
        index_equal(cx, index_mod(cx, area, index_const(cx, 8)), index_const(cx, 0)),
        index_equal(cx, index_mod(cx, b, index_const(cx, 3)), index_const(cx, 1)),
        index_equal(cx, a, index_const(cx, 77)),
        index_less(cx, area, index_const(cx, 1000)),
        index_equal(cx, index_div(cx, a, index_const(cx, 5)), b),
    };
    Decisions made = {.conditions = {conditions, COUNT_OF(conditions)}};
    cover_ranges(cx, (Symbol[]){{"a", 1, 150}, {"b", 0, 90}}, 2, decide_all, &made);
    int found = made.variants.count;
    for (int64_t point[] = {1, 0}; point[0] <= 150; point[0]++)
        for (point[1] = 0; point[1] <= 90; point[1]++)
            decide_all(cx, &made, point);
    assert_int_equal(made.variants.count, found);

    made = (Decisions){.conditions = {conditions, 3}};
    cover_ranges(cx, (Symbol[]){{"a", 1, 1 << 20}, {"b", 1, 1 << 20}}, 2, decide_all, &made);
    assert_int_equal(made.variants.count, 12);
    assert_true(made.calls < 5000);

    made = (Decisions){.conditions = {&conditions[4], 1}};
    cover_ranges(cx, (Symbol[]){{"a", 1, 1 << 20}, {"b", 1, 1 << 20}}, 2, decide_all, &made);
    assert_int_equal(made.variants.count, 4);
    assert_true(made.calls < 5000);
}

static void another_generation_of_gpu_is_refused(Context *cx) {
    fxcc_error *error;
    fxcc_instance *instance = instance_from(bundle_of(negate, (fxcc_range){"n", 4, 4}, 100));
    fxcc_instance_prepare(instance, NULL, &error);
    expect_refusal(error, FXCC_ERROR_UNAVAILABLE,
                   "sm_80, sm_100 do not run on this GPU; make it with --arch sm_90");
    instance->device->target = target_for(cx, 89, 0);
    assert_ok(fxcc_instance_prepare(instance, NULL, NULL));
    assert_int_equal(instance->variant->executable.target.arch, 80);
    fxcc_instance_destroy(instance);
}

static fxcc_status status_of_reading(const char *bytes, size_t length, fxcc_error **error) {
    fxcc_program *program;
    fxcc_status status = fxcc_program_create(&program, bytes, length, NULL, error);
    fxcc_program_destroy(program);
    return status;
}

static void damage_and_newer_formats_are_errors(Context *cx) {
    enum { VERSION_AT = 8, CHECKSUM_AT = 16, HEADER = 24, PLANS = 400 };
    fxcc_bytes bytes = bundle_of(negate, (fxcc_range){"n", 4, 4}, 90);
    fxcc_error *error;
    for (size_t at = 0; at < bytes.length; at += at < HEADER ? 1 : 37) {
        assert_int_not_equal(status_of_reading(bytes.data, at, NULL), FXCC_OK);
        bytes.data[at] ^= 1;
        assert_int_not_equal(status_of_reading(bytes.data, bytes.length, NULL), FXCC_OK);
        bytes.data[at] ^= 1;
    }
    status_of_reading(bytes.data, bytes.length - 1, &error);
    expect_refusal(error, FXCC_ERROR_GRAPH, "is damaged");

    // The reader checks its numbers even where the checksum agrees.
    int refused = 0;
    for (uint64_t round = 0; round < 2000; round++) {
        char *copy = arena_copy(cx, bytes.data, bytes.length, 1);
        uint64_t draw = splitmix64(1, round);
        copy[round % 2 ? HEADER + draw % PLANS : bytes.length - 1 - draw % PLANS] =
            (char)(draw >> 32);
        memcpy(copy + CHECKSUM_AT, &(uint64_t){XXH3_64bits(copy + HEADER, bytes.length - HEADER)},
               8);
        refused += status_of_reading(copy, bytes.length, NULL) == FXCC_ERROR_GRAPH;
    }
    assert_true(refused > 500 && refused < 2000);
    bytes.data[VERSION_AT] = 100;
    status_of_reading(bytes.data, bytes.length, &error);
    expect_refusal(error, FXCC_ERROR_UNSUPPORTED, "has format 100");
    fxcc_bytes_free(&bytes);
}

// Two launches, and then one with the constant at another address.
static const char *launches_of(Context *cx, fxcc_instance *instance) {
    Text trace = {0};
    // The mock's products read and write their operands.
    enum { ROOM = 64 * 64 };
    float *memory = NEW_ARRAY(cx, float, 4 * ROOM);
    void *inputs[] = {memory, NULL}, *output = &memory[ROOM];
    fxcc_launch launch = {sizeof launch, inputs, 2, &output, 1};
    assert_ok(fxcc_instance_prepare(instance, NULL, NULL));
    text_printf(cx, &trace, "workspace %zu, launches", fxcc_instance_workspace_bytes(instance));
    for (int i = 0; i < 3; i++) {
        inputs[1] = &memory[i < 2 ? 2 * ROOM : 3 * ROOM];
        mock.launch_count = 0;
        assert_ok(fxcc_instance_launch(instance, &launch, NULL));
        text_printf(cx, &trace, " %d", mock.launch_count);
    }
    inputs[1] = inputs[0];
    text_printf(cx, &trace, ", inputs %s overlap",
                fxcc_instance_launch(instance, &launch, NULL) ? "may not" : "may");
    fxcc_instance_destroy(instance);
    return trace.data;
}

static void it_keeps_the_marks_of_inputs(Context *cx) {
    static const char text[] = "def forward(x: 'f32[64, 64]', w: 'f32[64, 64]'):\n"
                               "    return mm(relu(mm(neg(x), exp(w))), w)\n";
    const char *traces[2];
    for (int is_marked = 0; is_marked <= 1; is_marked++) {
        fxcc_program *program =
            program_of(text, is_marked ? (fxcc_program_options){.donated = "x", .constant = "w"}
                                       : (fxcc_program_options){0});
        fxcc_bytes bytes;
        assert_ok(fxcc_program_bundle(program, NULL, NULL, &bytes, NULL, NULL));
        traces[is_marked] = launches_of(cx, instance_from(bytes));
        assert_string_equal(traces[is_marked],
                            launches_of(cx, instance_of(program, FXCC_DEVICE_CUDA)));
    }
    assert_string_equal(traces[0], "workspace 49152, launches 2 2 2, inputs may overlap");
    assert_string_equal(traces[1], "workspace 16384, launches 3 2 3, inputs may not overlap");
}

static void it_keeps_the_words_of_a_failed_check(Context *cx) {
    fxcc_instance *instance = instance_from(bundle_of(negate, (fxcc_range){"n", 4, 4}, 90));
    const Bundle *bundle = instance->program->bundle;
    PUSH(cx, bundle->variants.items[0]->check_messages,
         (CheckMessage){0, "needs a positive value, not"});
    Bytes again = bundle_encode(cx, bundle).items[0];
    fxcc_instance_destroy(instance);
    const Executable *read = bundle_decode(cx, "b", again, NEW(cx, Weights))->variants.items[0];
    assert_int_equal(read->check_messages.count, 1);
    assert_contains(read->check_messages.items[0].text, "needs a positive value");
}

static fxcc_bytes pinned(Context *cx, const char *name) {
    fxcc_bytes file = file_bytes(cx, PINNED_BUNDLES, name);
    return heap_bytes(cx, file.data, file.length);
}

static void the_first_formats_kernels_get_the_arguments_that_they_were_built_for(Context *cx) {
    fxcc_instance *instance = instance_from(pinned(cx, "v1_kernels.fxb"));
    fxcc_launch launch = launch_of(cx, 4, 5, 0);
    mock.parameter_sizes = "88888888";
    assert_ok(prepare_at(instance, "rows", 8, NULL));
    assert_ok(fxcc_instance_launch(instance, &launch, NULL));
    const uint64_t *first = mock.launches[0].arguments, *second = mock.launches[1].arguments;
    static const int tensors[] = {1, 0, 5, 2, 3, 0, 4}; // zero is in the workspace
    for (int i = 0; i < COUNT_OF(tensors); i++)
        assert_true(!tensors[i] || first[i] == (uint64_t)tensors[i] << 32);
    assert_true(first[7] == 8 && first[1] != first[5]);
    assert_true(second[0] == first[5] && second[1] == (uint64_t)7 << 32 && second[2] == 8);
    assert_int_equal(mock.launch_count, 2);
    assert_int_equal(mock.launches[0].config.grid[0], 634);
    assert_int_equal(mock.launches[0].config.shared_bytes, 48);
    assert_int_equal(mock.launches[1].config.block[0], 128);
    assert_true(mock.launches[1].overlaps);
    fxcc_instance_destroy(instance);
}

// The mock has no libraries, so the calls are read as those would read them.
static void the_first_formats_library_calls_keep_their_meaning(Context *cx) {
    fxcc_bytes bytes = pinned(cx, "v1_calls.fxb");
    const Executable *variant =
        bundle_decode(cx, "pinned", (Bytes){bytes.data, bytes.length}, NEW(cx, Weights))
            ->variants.items[0];
    fxcc_bytes_free(&bytes);
    const Routine *calls[ROUTINE_COUNT] = {0};
    EACH (step, variant->steps)
        if (step->call)
            calls[step->call->row->kind] = step->call;
    INVARIANT(cx, calls[ROUTINE_PRODUCT] && calls[ROUTINE_CONVOLUTION] && calls[ROUTINE_ATTENTION]);
    const View *b = &calls[ROUTINE_PRODUCT]->operands[PRODUCT_B];
    assert_string_equal(sizes_text(cx, b->size, b->rank), "[1, 16, 8]");
    Expr **settings = calls[ROUTINE_CONVOLUTION]->attributes;
    assert_true(is_int(settings[CONVOLUTION_GROUPS], 2));
    assert_string_equal(sizes_text(cx, settings + CONVOLUTION_STRIDE, 2), "[2, 3]");
    assert_string_equal(sizes_text(cx, settings + CONVOLUTION_PADDING, 2), "[1, 0]");
    assert_string_equal(sizes_text(cx, settings + CONVOLUTION_DILATION, 2), "[1, 2]");
    settings = calls[ROUTINE_ATTENTION]->attributes;
    assert_true(is_real(settings[ATTENTION_SCALE], 0.25) && is_int(settings[ATTENTION_CAUSAL], 1));
}

// It is tests/stored/counter.pt2, which tests/cli/test_archive.py describes.
static void the_second_formats_weights_and_state_reach_its_kernel(Context *cx) {
    fxcc_instance *instance = instance_from(pinned(cx, "v2_export.fxb"));
    fxcc_range rows = fxcc_program_symbol_range(instance->program, 0);
    assert_true(rows.lowest == 3 && rows.highest == 8);
    assert_int_equal(fxcc_program_find_output(instance->program, "total"), 1);
    fxcc_launch launch = launch_of(cx, 1, 2, 0);
    mock.parameter_sizes = "888884";
    assert_ok(prepare_at(instance, "x.0", 7, NULL));
    assert_ok(fxcc_instance_launch(instance, &launch, NULL));
    fxcc_port weight = FXCC_INIT(fxcc_port), state = weight;
    assert_ok(fxcc_instance_input(instance, 1, &weight, NULL));
    assert_ok(fxcc_instance_input(instance, 2, &state, NULL));
    assert_true(weight.role == FXCC_ROLE_WEIGHT && state.role == FXCC_ROLE_STATE);
    assert_string_equal(state.target, "total");
    // The mock's memory is the host's.
    assert_memory_equal(weight.data, ((float[]){1, 2, 3, 4}), 4 * sizeof(float));
    assert_memory_equal(state.data, ((float[]){10, 20, 30, 40}), 4 * sizeof(float));
    const uint64_t wanted[] = {(uintptr_t)weight.data, 1ULL << 32, 2ULL << 32,
                               (uintptr_t)state.data,  3ULL << 32, 7};
    assert_memory_equal(mock.launches[0].arguments, wanted, sizeof wanted);
    fxcc_instance_destroy(instance);
}

// It is mine.twice(mm(neg(x), exp(w)), 3, mode='fast'), with --tf32 --donate x --constant w.
static void the_second_formats_marks_and_steps_keep_their_meaning(Context *cx) {
    fxcc_bytes file = file_bytes(cx, PINNED_BUNDLES, "v2_steps.fxb");
    const Bundle *bundle =
        bundle_decode(cx, "pinned", (Bytes){file.data, file.length}, NEW(cx, Weights));
    const InputRole *roles = bundle->signature.roles;
    assert_true(roles[0] == INPUT_DONATED && roles[1] == INPUT_CONSTANT && bundle->tf32.products);
    const Executable *variant = bundle->variants.items[0];
    const Step *steps = variant->steps.items;
    assert_true(variant->steps.count == 4 && variant->setup_steps == 1);
    assert_true(is_int(steps[2].call->attributes[PRODUCT_TF32], 1));
    assert_true(steps[2].call->operands[PRODUCT_A].buffer->reuses->is_donated);
    assert_true(steps[2].call->operands[PRODUCT_B].buffer->is_constant);
    assert_int_equal(steps[3].kind, STEP_EXTERNAL);
    assert_string_equal(steps[3].call->row->name, "mine.twice");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GPU_TEST(it_launches_what_the_compiler_would_without_nvrtc),
        GPU_TEST(it_serves_each_size_at_which_the_graph_is_sound),
        GPU_TEST(covering_misses_no_point_and_visits_few),
        GPU_TEST(it_keeps_the_marks_of_inputs),
        GPU_TEST(it_keeps_the_words_of_a_failed_check),
        GPU_TEST(another_generation_of_gpu_is_refused),
        GPU_TEST(the_first_formats_kernels_get_the_arguments_that_they_were_built_for),
        GPU_TEST(the_first_formats_library_calls_keep_their_meaning),
        GPU_TEST(the_second_formats_weights_and_state_reach_its_kernel),
        GPU_TEST(the_second_formats_marks_and_steps_keep_their_meaning),
        GPU_TEST(damage_and_newer_formats_are_errors),
    };
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
