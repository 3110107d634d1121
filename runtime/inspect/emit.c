// A program as text or as an image, at any stage of its compilation and with no GPU at hand.
#include "codegen/codegen.h"
#include "passes/passes.h"
#include "runtime/inspect/repro/repro.h"
#include "runtime/jit/nvrtc.h"
#include "runtime/program.h"

#include <string.h>

typedef struct {
    const fxcc_program *program;
    fxcc_form form;
    const fxcc_sizes *sizes;
    const fxcc_inspect_options *options;
    fxcc_bytes *bytes, *warnings;
    Plan plan;
    Text text;
} Emission;

static void run_all_passes(Context *cx, void *data) {
    Emission *job = data;
    run_passes(cx, &job->plan, GOAL_KERNELS, job->form == FXCC_EMIT_IR ? &job->text : NULL);
}

static const char *cuda_source(Context *cx, const Plan *plan) {
    Text kernels = {0};
    EACH (launch, plan->launches) {
        if (!launch->code)
            continue;
        text_add(cx, &kernels, kernels.length ? "\n" : "");
        text_add(cx, &kernels, launch->code);
    }
    return with_prelude(cx, text_string(&kernels), true);
}

static void compile_to_form(Context *cx, Emission *job) {
    fxcc_inspect_options options;
    read_options(cx, &options, sizeof options, job->options);
    Target target = target_for(cx, options.arch, options.multiprocessors);
    begin_plan(cx, &job->plan, job->program, target, bind_sizes(cx, job->program, job->sizes));
    if (!context_try(cx, run_all_passes, job)) {
        *job->bytes = heap_bytes(cx, text_string(&job->text), job->text.length);
        escape(cx);
    }
    if (job->form == FXCC_EMIT_PLAN)
        plan_print(cx, &job->text, &job->plan);
    if (job->form == FXCC_EMIT_PLAN || job->form == FXCC_EMIT_IR)
        return;
    generate_code(cx, &job->plan);
    const char *source = cuda_source(cx, &job->plan);
    Image image = job->form == FXCC_EMIT_CUDA
                      ? (Image){source, strlen(source)}
                      : nvrtc_compile(cx, source, target.arch, job->form == FXCC_EMIT_PTX);
    text_append(cx, &job->text, image.data, image.length);
}

static void emit(Context *cx, void *data) {
    Emission *job = data;
    require_argument(cx, job->bytes, "the place for the bytes");
    require_argument(cx, job->program, "the program");
    if ((unsigned)job->form > FXCC_EMIT_REPRO)
        fail(cx, FAIL_ARGUMENT, "%d is not a form that fxcc %s emits", (int)job->form,
             FXCC_VERSION);
    if (job->form == FXCC_EMIT_GRAPH)
        graph_print(cx, &job->text, program_graph(cx, job->program));
    if (job->form == FXCC_EMIT_REPRO)
        repro_print(cx, &job->text, job->program, bind_sizes(cx, job->program, job->sizes).symbols);
    if (!job->text.length)
        compile_to_form(cx, job);
    const char *warnings =
        format(cx, "%s%s", text_string(&job->program->cx.warnings), text_string(&cx->warnings));
    *job->bytes = heap_bytes(cx, text_string(&job->text), job->text.length);
    if (job->warnings)
        *job->warnings = heap_bytes(cx, warnings, strlen(warnings));
}

fxcc_status fxcc_program_emit(const fxcc_program *program, fxcc_form form, const fxcc_sizes *sizes,
                              const fxcc_inspect_options *options, fxcc_bytes *bytes,
                              fxcc_bytes *warnings, fxcc_error **error) {
    if (bytes)
        *bytes = (fxcc_bytes){0};
    if (warnings)
        *warnings = (fxcc_bytes){0};
    return api_call(emit, &(Emission){program, form, sizes, options, bytes, warnings}, error);
}
