// Chooses and runs a cuDNN engine: the first that its heuristics suggest and that is deterministic
// and computes in full precision. Nothing is timed, so every run gives the same bits.
#include "runtime/library/cudnn.h"

#include "runtime/library/gpu.h"
#include "runtime/toolkit.h"

static const char *last_error(Context *cx, const Cudnn *dnn) {
    char text[512] = "";
    dnn->last_error(text, sizeof text);
    return *text ? format(cx, ": %s", text) : "";
}

static void check(Context *cx, const Cudnn *dnn, int status, const char *action) {
    if (status)
        fail(cx, FAIL_RUNTIME,
             "cuDNN could not %s (status %d%s); set CUDNN_LOGLEVEL_DBG=2 to see more", action,
             status, last_error(cx, dnn));
}

static void open_cudnn(Context *cx, void *state) {
    static const ToolkitLibrary library = {
        "cuDNN", "FXCC_CUDNN", {"libcudnn.so.9"}, "nvidia-cudnn-cu13"};
    static const ToolkitCall calls[] = {
#define CONSTANT(...)
#define CALL(member, symbol, parameters) {#symbol, offsetof(Cudnn, member)},
#include "runtime/library/cudnn.def"
    };
    Cudnn *dnn = state;
    toolkit_bind(cx, &library, calls, COUNT_OF(calls), dnn);
    check(cx, dnn, dnn->create(&dnn->handle), "start");
}

static void close_cudnn(void *state) {
    const Cudnn *dnn = state;
    if (dnn->handle)
        dnn->destroy(dnn->handle);
}

// Returns a status. After a failure, there is no descriptor.
static int try_describe(const Cudnn *dnn, int type, const Attribute *attributes,
                        void **descriptor) {
    *descriptor = NULL;
    int status = dnn->make(type, descriptor);
    for (const Attribute *at = attributes; !status && at->count >= 0; at++)
        status = at->count ? dnn->set(*descriptor, at->name, at->type, at->count, at->values) : 0;
    status = status ? status : dnn->finish(*descriptor);
    if (status && *descriptor) {
        dnn->release(*descriptor);
        *descriptor = NULL;
    }
    return status;
}

static void **reserve(Builder *builder) {
    Execution *execution = builder->execution;
    INVARIANT(builder->cx, execution->descriptor_count < MOST_DESCRIPTORS);
    return &execution->descriptors[execution->descriptor_count++];
}

void *cudnn_describe(Builder *builder, int type, const Attribute *attributes) {
    void **descriptor = reserve(builder);
    int status = try_describe(builder->dnn, type, attributes, descriptor);
    if (status)
        fail(builder->cx, FAIL_UNSUPPORTED,
             "cuDNN refuses the %s (status %d%s); update it, or use other sizes",
             problem_text(builder->cx, builder->problem), status,
             last_error(builder->cx, builder->dnn));
    return *descriptor;
}

static bool is_acceptable(const Builder *builder, void *config) {
    enum { MOST_NOTES = 32 };
    const Cudnn *dnn = builder->dnn;
    unsigned refused = 1 << DNN_NONDETERMINISTIC;
    if (builder->problem->kind != LIBRARY_ATTENTION)
        refused |=
            1 << DNN_NARROWS_INPUTS | 1 << DNN_NARROWS_SUMS | 1 << DNN_FFT | 1 << DNN_WINOGRAD;
    if (builder->problem->operands->dtype == DT_F32)
        refused |= 1 << DNN_TENSOR_CORES;
    void *engine = NULL;
    int notes[MOST_NOTES];
    int64_t count = 0;
    if (dnn->make(DNN_ENGINE, &engine))
        return false;
    bool is_so =
        !dnn->get(config, DNN_CONFIG_ENGINE, DNN_AS_DESCRIPTOR, 1, &count, (void *)&engine) &&
        !dnn->get(engine, DNN_ENGINE_NOTES, DNN_AS_NOTE, MOST_NOTES, &count, notes);
    for (int i = 0; is_so && i < MIN(count, MOST_NOTES); i++)
        is_so = notes[i] >= MOST_NOTES || !(refused >> notes[i] & 1);
    dnn->release(engine);
    return is_so;
}

// Sets the execution's plan if the engine can run the graph in a modest scratch.
static void try_engine(Builder *builder, void *config, int64_t *scratch_bytes) {
    const Cudnn *dnn = builder->dnn;
    const Problem *problem = builder->problem;
    int64_t count, most = 256 << 20;
    for (const Operand *at = problem->operands; at < problem->operands + problem->count; at++)
        most += 4 * operand_elements(at) * dtype_size(at->dtype);
    void *plan = NULL;
    if (!is_acceptable(builder, config) ||
        try_describe(
            dnn, DNN_PLAN,
            ATTRIBUTES((Attribute){DNN_PLAN_HANDLE, DNN_AS_HANDLE, 1, (const void *)&dnn->handle},
                       LINK(DNN_PLAN_CONFIG, config)),
            &plan))
        return;
    if (dnn->get(plan, DNN_PLAN_SCRATCH, DNN_AS_I64, 1, &count, scratch_bytes) ||
        *scratch_bytes > most)
        dnn->release(plan);
    else
        builder->execution->plan = plan;
}

static void try_heuristic(Builder *builder, void *graph, int mode, int64_t *scratch_bytes) {
    const Cudnn *dnn = builder->dnn;
    void **heuristic = reserve(builder), **chosen = reserve(builder);
    int64_t count = 0, made = 0;
    if (try_describe(dnn, DNN_HEURISTIC,
                     ATTRIBUTES(LINK(DNN_HEURISTIC_GRAPH, graph),
                                CHOICE(DNN_HEURISTIC_MODE, DNN_AS_HEURISTIC, mode)),
                     heuristic) ||
        dnn->get(*heuristic, DNN_HEURISTIC_RESULTS, DNN_AS_DESCRIPTOR, 0, &count, NULL))
        return;
    void **configs = NEW_ARRAY(builder->cx, void *, count + 1);
    while (made < count && !dnn->make(DNN_CONFIG, &configs[made]))
        made++;
    if (dnn->get(*heuristic, DNN_HEURISTIC_RESULTS, DNN_AS_DESCRIPTOR, made, &count,
                 (void *)configs))
        count = 0;
    for (int i = 0; i < made; i++) {
        if (i < count && !*chosen) {
            try_engine(builder, configs[i], scratch_bytes);
            *chosen = builder->execution->plan ? configs[i] : NULL;
        }
        if (configs[i] != *chosen)
            dnn->release(configs[i]);
    }
}

static size_t choose_engine(Context *cx, void *state, const Problem *problem, void *method) {
    const Cudnn *dnn = state;
    Execution *execution = method;
    Builder builder = {cx, dnn, problem, execution};
    execution->operand_count = problem->count;
    (problem->kind == LIBRARY_ATTENTION ? describe_attention : describe_convolution)(&builder);
    void *graph = cudnn_describe(
        &builder, DNN_GRAPH,
        ATTRIBUTES((Attribute){DNN_GRAPH_OPERATIONS, DNN_AS_DESCRIPTOR, builder.operations.count,
                               (const void *)builder.operations.items},
                   (Attribute){DNN_GRAPH_HANDLE, DNN_AS_HANDLE, 1, (const void *)&dnn->handle}));
    int64_t scratch_bytes = 0;
    try_heuristic(&builder, graph, DNN_QUICK, &scratch_bytes);
    if (!execution->plan)
        try_heuristic(&builder, graph, DNN_FALLBACK, &scratch_bytes);
    if (!execution->plan)
        fail(cx, FAIL_UNSUPPORTED,
             "cuDNN has no deterministic engine for the %s%s; update it, or use other sizes",
             problem_text(cx, problem), last_error(cx, dnn));
    return (size_t)scratch_bytes;
}

static void forget_engine(void *state, void *method) {
    const Cudnn *dnn = state;
    const Execution *execution = method;
    if (execution->plan)
        dnn->release(execution->plan);
    for (int i = execution->descriptor_count - 1; i >= 0; i--)
        if (execution->descriptors[i])
            dnn->release(execution->descriptors[i]);
}

static void enqueue_engine(Context *cx, void *state, const void *method, void *const *pointers,
                           void *scratch, void *stream) {
    const Cudnn *dnn = state;
    const Execution *execution = method;
    int operands = execution->operand_count, count = operands + execution->scalar_count;
    int64_t ids[MOST_OPERANDS + MOST_SCALARS];
    const void *all[MOST_OPERANDS + MOST_SCALARS];
    for (int i = 0; i < count; i++) {
        ids[i] = i + 1;
        all[i] = i < operands ? pointers[i] : &execution->scalars[i - operands];
    }
    void *pack;
    check(cx, dnn, dnn->set_stream(dnn->handle, stream), "use the stream");
    check(cx, dnn,
          try_describe(
              dnn, DNN_PACK,
              ATTRIBUTES((Attribute){DNN_PACK_IDS, DNN_AS_I64, count, ids},
                         (Attribute){DNN_PACK_POINTERS, DNN_AS_POINTER, count, (const void *)all},
                         (Attribute){DNN_PACK_SCRATCH, DNN_AS_POINTER, 1, (const void *)&scratch}),
              &pack),
          "take the operands");
    int status = dnn->execute(dnn->handle, execution->plan, pack);
    dnn->release(pack);
    check(cx, dnn, status, "launch an engine");
}

const Vendor cudnn_vendor = {sizeof(Cudnn), sizeof(Execution), open_cudnn,    close_cudnn,
                             choose_engine, forget_engine,     enqueue_engine};
