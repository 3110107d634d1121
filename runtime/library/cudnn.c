// Chooses and runs a cuDNN engine: the first that its heuristics suggest and that is deterministic
// and as precise as the call asks. Nothing is timed, so every run gives the same bits.
#include "runtime/library/cudnn.h"

#include "runtime/jit/toolkit.h"
#include "runtime/library/gpu.h"

static const char *last_error(Context *cx, const Cudnn *dnn) {
    char text[512] = "";
    dnn->cudnnGetLastErrorString(text, sizeof text);
    return *text ? format(cx, ": %s", text) : "";
}

static void check(Context *cx, const Cudnn *dnn, int status, const char *action) {
    if (status)
        fail(cx, FAIL_RUNTIME,
             "cuDNN could not %s (status %d%s); set CUDNN_LOGLEVEL_DBG=2 to see more", action,
             status, last_error(cx, dnn));
}

static const ToolkitLibrary library = {
    "cuDNN",
    "FXCC_CUDNN",
    {{13, "libcudnn.so.9", "nvidia-cudnn-cu13"}, {12, "libcudnn.so.9", "nvidia-cudnn-cu12"}}};

static void open_cudnn(Context *cx, void *state) {
    static const ToolkitCall calls[] = {
#define TYPE(...)
#define CALL(result, name, parameters) {#name, offsetof(Cudnn, name)},
#define CONSTANT(...)
#include "runtime/library/cudnn.def"
    };
    Cudnn *dnn = state;
    toolkit_bind(cx, &library, calls, COUNT_OF(calls), dnn);
    // Its file has one name, whichever CUDA it is for.
    toolkit_require_driver(cx, &library, (int)(dnn->cudnnGetCudartVersion() / 1000));
    check(cx, dnn, dnn->cudnnCreate(&dnn->handle), "start");
}

static void close_cudnn(void *state) {
    const Cudnn *dnn = state;
    if (dnn->handle)
        dnn->cudnnDestroy(dnn->handle);
}

// Returns a status. After a failure, there is no descriptor.
static int try_describe(const Cudnn *dnn, int type, const Attribute *attributes,
                        void **descriptor) {
    *descriptor = NULL;
    int status = dnn->cudnnBackendCreateDescriptor(type, descriptor);
    for (const Attribute *at = attributes; !status && at->count >= 0; at++)
        status = at->count ? dnn->cudnnBackendSetAttribute(*descriptor, at->name, at->type,
                                                           at->count, at->values)
                           : 0;
    status = status ? status : dnn->cudnnBackendFinalize(*descriptor);
    if (status && *descriptor) {
        dnn->cudnnBackendDestroyDescriptor(*descriptor);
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
    unsigned refused = 1 << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    if (builder->problem->row->kind != ROUTINE_ATTENTION)
        refused |= 1 << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                   1 << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION |
                   1 << CUDNN_NUMERICAL_NOTE_FFT | 1 << CUDNN_NUMERICAL_NOTE_WINOGRAD;
    int tf32 = tf32_slot(builder->problem->row);
    if (builder->problem->operands->dtype == DT_F32 &&
        (tf32 < 0 || !builder->problem->attributes[tf32].i))
        refused |= 1 << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    void *engine = NULL;
    int notes[MOST_NOTES];
    int64_t count = 0;
    if (dnn->cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine))
        return false;
    bool is_so =
        !dnn->cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, (void *)&engine) &&
        !dnn->cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                       CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, &count, notes);
    for (int i = 0; is_so && i < MIN(count, MOST_NOTES); i++)
        is_so = notes[i] >= MOST_NOTES || !(refused >> notes[i] & 1);
    dnn->cudnnBackendDestroyDescriptor(engine);
    return is_so;
}

// Sets the execution's plan if the engine can run the graph in a modest scratch.
static void try_engine(Builder *builder, void *config, int64_t *scratch_bytes) {
    const Cudnn *dnn = builder->dnn;
    const Problem *problem = builder->problem;
    int64_t count, most = 256 << 20;
    for (const Operand *at = problem->operands;
         at < problem->operands + problem->row->operand_count; at++)
        most += 4 * operand_elements(at) * dtype_size(at->dtype);
    void *plan = NULL;
    if (!is_acceptable(builder, config) ||
        try_describe(dnn, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                     ATTRIBUTES((Attribute){CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                                            (const void *)&dnn->handle},
                                LINK(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)),
                     &plan))
        return;
    if (dnn->cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                      CUDNN_TYPE_INT64, 1, &count, scratch_bytes) ||
        *scratch_bytes > most)
        dnn->cudnnBackendDestroyDescriptor(plan);
    else
        builder->execution->plan = plan;
}

static void try_heuristic(Builder *builder, void *graph, int mode, int64_t *scratch_bytes) {
    const Cudnn *dnn = builder->dnn;
    void **heuristic = reserve(builder), **chosen = reserve(builder);
    int64_t count = 0, made = 0;
    if (try_describe(dnn, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                     ATTRIBUTES(LINK(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph),
                                CHOICE(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)),
                     heuristic) ||
        dnn->cudnnBackendGetAttribute(*heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, NULL))
        return;
    void **configs = NEW_ARRAY(builder->cx, void *, count + 1);
    while (made < count &&
           !dnn->cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &configs[made]))
        made++;
    if (dnn->cudnnBackendGetAttribute(*heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_TYPE_BACKEND_DESCRIPTOR, made, &count, (void *)configs))
        count = 0;
    for (int i = 0; i < made; i++) {
        if (i < count && !*chosen) {
            try_engine(builder, configs[i], scratch_bytes);
            *chosen = builder->execution->plan ? configs[i] : NULL;
        }
        if (configs[i] != *chosen)
            dnn->cudnnBackendDestroyDescriptor(configs[i]);
    }
}

// NVIDIA's own front end keeps attention from 9.10.0 and 9.10.1, for their known bugs.
static void require_sound_attention(Context *cx, const Cudnn *dnn) {
    size_t version = dnn->cudnnGetVersion();
    if (version < 91002)
        fail(cx, FAIL_UNAVAILABLE,
             "attention needs cuDNN 9.10.2 or later, and this is %zu.%zu.%zu; %s", version / 10000,
             version / 100 % 100, version % 100, toolkit_advice(cx, &library));
}

static size_t choose_engine(Context *cx, void *state, const Problem *problem, void *method) {
    const Cudnn *dnn = state;
    Execution *execution = method;
    Builder builder = {cx, dnn, problem, execution};
    execution->operand_count = problem->row->operand_count;
    if (problem->row->kind == ROUTINE_ATTENTION)
        require_sound_attention(cx, dnn);
    describe_problem(&builder);
    void *graph = cudnn_describe(
        &builder, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        ATTRIBUTES((Attribute){CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                               builder.operations.count, (const void *)builder.operations.items},
                   (Attribute){CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1,
                               (const void *)&dnn->handle}));
    int64_t scratch_bytes = 0;
    try_heuristic(&builder, graph, CUDNN_HEUR_MODE_A, &scratch_bytes);
    if (!execution->plan)
        try_heuristic(&builder, graph, CUDNN_HEUR_MODE_FALLBACK, &scratch_bytes);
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
        dnn->cudnnBackendDestroyDescriptor(execution->plan);
    for (int i = execution->descriptor_count - 1; i >= 0; i--)
        if (execution->descriptors[i])
            dnn->cudnnBackendDestroyDescriptor(execution->descriptors[i]);
}

static void enqueue_engine(Context *cx, void *state, const void *method, void *const *pointers,
                           void *scratch, void *stream) {
    const Cudnn *dnn = state;
    const Execution *execution = method;
    int operands = execution->operand_count, count = 0;
    int64_t ids[MOST_OPERANDS + MOST_SCALARS];
    const void *all[MOST_OPERANDS + MOST_SCALARS];
    for (int i = 0; i < operands + execution->scalar_count; i++) {
        ids[count] = i + 1;
        all[count] = i < operands ? pointers[i] : &execution->scalars[i - operands];
        count += all[count] != NULL;
    }
    void *pack;
    check(cx, dnn, dnn->cudnnSetStream(dnn->handle, stream), "use the stream");
    check(cx, dnn,
          try_describe(dnn, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                       ATTRIBUTES((Attribute){CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                              count, ids},
                                  (Attribute){CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS,
                                              CUDNN_TYPE_VOID_PTR, count, (const void *)all},
                                  (Attribute){CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
                                              CUDNN_TYPE_VOID_PTR, 1, (const void *)&scratch}),
                       &pack),
          "take the operands");
    int status = dnn->cudnnBackendExecute(dnn->handle, execution->plan, pack);
    dnn->cudnnBackendDestroyDescriptor(pack);
    check(cx, dnn, status, "launch an engine");
}

const Vendor cudnn_vendor = {sizeof(Cudnn), sizeof(Execution), open_cudnn,    close_cudnn,
                             choose_engine, forget_engine,     enqueue_engine};
