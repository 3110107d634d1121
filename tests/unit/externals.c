// A host's functions: what they are given, and what the graph makes of what they do.
#include "tests/unit/unit.h"

#include <fxcc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 4, MOST_TENSORS = 3 };

typedef struct {
    _Alignas(16) float inputs[MOST_TENSORS][COUNT], outputs[MOST_TENSORS][COUNT];
    char log[64]; // the nodes that were called
    const void *written;
} Host;

// Adds its first tensor that is only read to each that is written, and stores it in each result.
static int accumulate(void *data, const fxcc_call *call) {
    Host *host = data;
    const fxcc_argument *source = NULL;
    (void)snprintf(strchr(host->log, '\0'), sizeof host->log - strlen(host->log), "%s ",
                   call->node);
    for (int i = call->argument_count; i-- > 0;)
        if (call->arguments[i]->kind == FXCC_ARGUMENT_TENSOR && !call->arguments[i]->is_written)
            source = call->arguments[i];
    for (int i = 0; source && i < call->argument_count + call->result_count; i++) {
        bool is_result = i >= call->argument_count;
        const fxcc_argument *to =
            is_result ? call->results[i - call->argument_count] : call->arguments[i];
        for (int64_t at = 0; to->is_written && at < to->sizes[0]; at++) {
            float *element = (float *)to->data + at * to->strides[0];
            *element =
                (is_result ? 0 : *element) + ((float *)source->data)[at * source->strides[0]];
        }
        host->written = to->is_written ? to->data : host->written;
    }
    return 0;
}

// The inputs are x = 1, 2, 3, 4, then 10 x and 100 x.
static fxcc_status run(Host *host, const char *body, fxcc_device_kind kind, fxcc_function function,
                       fxcc_error **error) {
    char text[1024];
    (void)snprintf(text, sizeof text, "def forward(x: 'f32[4]', y: 'f32[4]', z: 'f32[4]'):\n%s",
                   body);
    *host = (Host){{{1, 2, 3, 4}, {10, 20, 30, 40}, {100, 200, 300, 400}}};
    fxcc_program *program;
    fxcc_device *device;
    fxcc_instance *instance;
    assert_int_equal(fxcc_program_create(&program, text, strlen(text), NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_device_open(&device, kind, NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_instance_create(&instance, program, device, NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_instance_register(instance, "my.op", function, host, NULL), FXCC_OK);
    fxcc_status status = fxcc_instance_prepare(instance, NULL, error);
    fxcc_launch launch = {sizeof launch,
                          (void *[]){host->inputs[0], host->inputs[1], host->inputs[2]},
                          MOST_TENSORS,
                          (void *[]){host->outputs[0], host->outputs[1], host->outputs[2]},
                          fxcc_instance_output_count(instance),
                          .stream = host};
    status = status ? status : fxcc_instance_launch(instance, &launch, error);
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    return status;
}

#define OP "torch.ops.my.op.default"
#define WRAPPED "torch.ops.higher_order."

static void changes_reach_their_readers_and_no_others(void **state) {
    static const struct {
        const char *body;
        float first[COUNT], second[COUNT], z[COUNT];
        bool is_in_place;
    } cases[] = {
        {"a = neg(y)\n b = " WRAPPED "auto_functionalized(" OP
         ", source=x, target=a, _mutates=['target'])\n"
         "c = b[1]\n return (c * 2, a + c)",
         {-18, -36, -54, -72},
         {-19, -38, -57, -76},
         {100, 200, 300, 400}},
        {"b = " WRAPPED "auto_functionalized(" OP
         ", source=x, cache=z)\n c = b[1]\n d: 'f32[4]' = b[0]\n"
         "e = copy_(z, c)\n return (c + 1, d)",
         {102, 203, 304, 405},
         {1, 2, 3, 4},
         {101, 202, 303, 404}},
        {"b = " WRAPPED "auto_functionalized_v2(" OP
         ", source=x, _cache_base_index=0, _cache_size=(2,), "
         "_cache_stride=(2,), _cache_storage_offset=0, _all_bases=[z])\n c = b[1]\n"
         "old = z * 2\n e = copy_(z, c)\n return (c + 1, y * 1)",
         {102, 201, 303, 401},
         {10, 20, 30, 40},
         {101, 200, 302, 400},
         true},
        {"a = y * 1\n b = " WRAPPED "auto_functionalized_v2(" OP
         ", source=x, _parts_length=2, _parts_0_base_index=0, "
         "_parts_1_base_index=None, _half_base_index=1, _half_slice_dim=0, _half_slice_start=2, "
         "_half_slice_end=4, _all_bases=[a, z])\n c = b[1]\n d = b[2]\n return (c, d)",
         {10, 20, 30, 40},
         {100, 200, 301, 402},
         {100, 200, 300, 400}},
        {"a = sort(y)[0]\n before = a * 3\n " OP "(a, x, _mutates=[0])\n " OP
         "(a, z, _mutates=[0])\n"
         "return (a + 1, before)",
         {112, 223, 334, 445},
         {30, 60, 90, 120},
         {100, 200, 300, 400}},
        {"b = " WRAPPED "with_effects(y, " OP ", x)\n c: 'f32[4]' = b[1]\n return (c, b[0] + c)",
         {1, 2, 3, 4},
         {11, 22, 33, 44},
         {100, 200, 300, 400}},
    };
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        Host host;
        fxcc_device_kind kind = i % 2 ? FXCC_DEVICE_EMU : FXCC_DEVICE_CPU;
        assert_int_equal(run(&host, cases[i / 2].body, kind, accumulate, NULL), FXCC_OK);
        assert_memory_equal(host.outputs[0], cases[i / 2].first, sizeof host.outputs[0]);
        assert_memory_equal(host.outputs[1], cases[i / 2].second, sizeof host.outputs[1]);
        assert_memory_equal(host.inputs[2], cases[i / 2].z, sizeof host.inputs[2]);
        assert_true(!cases[i / 2].is_in_place || kind == FXCC_DEVICE_CPU ||
                    host.written == host.inputs[2]);
    }
}

// Fusing `a` with `d` would otherwise pull the last call ahead of the others.
static void calls_keep_their_order_even_if_unread(void **state) {
    Host host;
    assert_int_equal(run(&host,
                         "a = neg(x)\n p: 'f32[4]' = " OP "(a)\n q: 'f32[4]' = " OP "(y)\n"
                         "r: 'f32[4]' = " OP "(z)\n d = a * r\n return (p, d)",
                         FXCC_DEVICE_EMU, accumulate, NULL),
                     FXCC_OK);
    assert_string_equal(host.log, "p q r ");
    assert_true(host.outputs[1][3] == -1600);
}

static int inspect(void *data, const fxcc_call *call) {
    const Host *host = data;
    const fxcc_argument *const *given = call->arguments, *list = fxcc_call_argument(call, "list");
    assert_string_equal(call->name, "my.op");
    assert_ptr_equal(call->stream, host);
    assert_int_equal(call->argument_count, 6);
    assert_ptr_equal(given[0]->data, &host->inputs[1][1]);
    assert_true(given[0]->rank == 1 && given[0]->sizes[0] == 2 && given[0]->strides[0] == 2);
    assert_true(given[1]->dtype == FXCC_I64 && given[1]->integer == 4);
    assert_true(given[2]->dtype == FXCC_F64 && given[2]->real == 0.5);
    assert_int_equal(given[3]->kind, FXCC_ARGUMENT_NONE);
    assert_string_equal(fxcc_call_argument(call, "mode")->string, "fast");
    assert_true(list->item_count == 2 && list->items[0]->dtype == FXCC_BOOL);
    assert_true(list->items[1]->kind == FXCC_ARGUMENT_DTYPE && list->items[1]->dtype == FXCC_BF16);
    assert_null(fxcc_call_argument(call, "absent"));
    assert_true(call->result_count == 2 && call->results[0]->kind == FXCC_ARGUMENT_NONE);
    assert_true(call->results[1]->dtype == FXCC_I32 && call->results[1]->strides[1] == 2);
    return 7;
}

static void a_function_gets_the_arguments_and_may_fail(void **state) {
    Host host;
    fxcc_error *error;
    assert_int_equal(run(&host,
                         "a = " OP "(slice(y, 0, 1, 4, 2), sym_size(x, 0), 0.5, None, mode='fast', "
                         "list=[True, torch.bfloat16])\n b: 'i32[2, 2][1, 2]' = a[1]\n return b",
                         FXCC_DEVICE_CPU, inspect, &error),
                     FXCC_ERROR_RUNTIME);
    assert_non_null(strstr(fxcc_error_message(error),
                           ":2:1: error: the host's function for 'my.op' returned 7"));
    fxcc_error_free(error);
}

static void prepare_names_each_missing_function(void **state) {
    Host host;
    fxcc_error *error;
    assert_int_equal(run(&host, OP "(x)\n torch.ops.my.op.out(x)\n torch.ops.your.op(x)\n return x",
                         FXCC_DEVICE_CPU, accumulate, &error),
                     FXCC_ERROR_UNSUPPORTED);
    assert_non_null(strstr(fxcc_error_message(error), "'my.op.out' is a custom op"));
    assert_non_null(strstr(fxcc_error_message(error), "'your.op' is a custom op"));
    assert_null(strstr(fxcc_error_message(error), "'my.op' is"));
    fxcc_error_free(error);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_reach_their_readers_and_no_others),
        cmocka_unit_test(calls_keep_their_order_even_if_unread),
        cmocka_unit_test(a_function_gets_the_arguments_and_may_fail),
        cmocka_unit_test(prepare_names_each_missing_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
