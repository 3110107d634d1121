// A program's variants: what they keep, and who waits while one is compiled.
#include "runtime/instance.h"
#include "tests/cuda/gpu_host.h"

#include <semaphore.h>

static const char graph[] = "def forward(x: 'f32[n]'):\n    return neg(exp(abs(x)))\n";
enum { SMALL = 4, LARGE = 4096 };

// The mock serves one thread, so no two call it at once.
typedef struct {
    fxcc_instance *compiling, *bystander;
    bool is_armed;
    fxcc_status bystanders_status;
    int variants_meanwhile;
    pthread_t rival;
    sem_t rival_has_started;
    const Variant *rivals_variant;
} Scene;

static void *stand_by(void *data) {
    Scene *scene = data;
    scene->bystanders_status = prepare_at(scene->bystander, "n", SMALL, NULL);
    scene->variants_meanwhile = fxcc_program_variant_count(scene->bystander->program);
    return NULL;
}

static void ask_for_large(Context *cx, void *data) {
    Scene *scene = data;
    fxcc_program *program = scene->bystander->program;
    Binding binding = uniform_binding(cx, program, (int64_t[]){LARGE}, false);
    sem_post(&scene->rival_has_started);
    scene->rivals_variant = program_variant(cx, program, scene->bystander->device, binding);
}

static void *compete(void *scene) {
    (void)api_call(ask_for_large, scene, NULL);
    return NULL;
}

// A bystander that waited for the compilation would never be joined.
static void hold_compilation(void *data, int done, int total) {
    Scene *scene = data;
    if (!scene->is_armed || done)
        return;
    scene->is_armed = false;
    pthread_t bystander;
    assert_int_equal(pthread_create(&bystander, NULL, stand_by, scene), 0);
    pthread_join(bystander, NULL);
    assert_int_equal(pthread_create(&scene->rival, NULL, compete, scene), 0);
    sem_wait(&scene->rival_has_started);
}

static void only_a_thread_that_needs_the_new_variant_waits_for_it(Context *cx) {
    Scene scene = {0};
    sem_init(&scene.rival_has_started, 0, 0);
    fxcc_program *program = program_of(
        graph, (fxcc_program_options){.progress = hold_compilation, .progress_data = &scene});
    scene.compiling = instance_of(program, FXCC_DEVICE_CUDA);
    assert_ok(fxcc_instance_create(&scene.bystander, program, scene.compiling->device, NULL, NULL));
    assert_ok(prepare_at(scene.compiling, "n", SMALL, NULL));
    scene.is_armed = true;
    assert_ok(prepare_at(scene.compiling, "n", LARGE, NULL));
    assert_false(scene.is_armed);
    pthread_join(scene.rival, NULL);
    assert_ok(scene.bystanders_status);
    assert_int_equal(scene.variants_meanwhile, 1);
    assert_ptr_equal(scene.rivals_variant, scene.compiling->variant);
    assert_int_equal(fxcc_program_variant_count(program), 2);
    fxcc_instance_destroy(scene.bystander);
    fxcc_instance_destroy(scene.compiling);
    sem_destroy(&scene.rival_has_started);
}

static void a_variant_keeps_only_what_runs(Context *cx) {
    fxcc_instance *instance =
        instance_of(program_of(graph, (fxcc_program_options){0}), FXCC_DEVICE_CUDA);
    assert_ok(prepare_at(instance, "n", SMALL, NULL));
    const Variant *variant = instance->variant;
    assert_int_equal(variant->executable.signature.buffers.count, 2);
    assert_int_equal(variant->executable.steps.count, 1);
    assert_null(variant->executable.steps.items[0].code);
    for (uint32_t i = 0; i < variant->cx.interned_capacity; i++)
        assert_false(variant->cx.interned[i] && variant->cx.interned[i]->all_axes);
    fxcc_instance_destroy(instance);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GPU_TEST(only_a_thread_that_needs_the_new_variant_waits_for_it),
        GPU_TEST(a_variant_keeps_only_what_runs),
    };
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
