// Chooses and runs a cuDNN engine: the first that its heuristics suggest and that is deterministic
// and as precise as the call asks. Nothing is timed, so every run gives the same bits.
#include "runtime/library/cudnn.h"

#include "runtime/jit/cache.h"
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
    text_printf(builder->cx, &builder->outline, "\n%d", type);
    for (const Attribute *at = attributes; at->count >= 0; at++)
        text_printf(builder->cx, &builder->outline, " %d*%d", at->name, (int)at->count);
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
    bool repeats = builder->problem->row->kind != ROUTINE_BACKWARD ||
                   builder->problem->attributes[BACKWARD_DETERMINISTIC].i;
    unsigned refused = (unsigned)repeats << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    if (!is_attention(builder->problem->row))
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

// Sets the execution's plan, from an engine or from its JSON, unless its scratch is immodest.
// Attention has few engines to choose from, and its backward pass may need one number a score.
static void try_plan(Builder *builder, Attribute source, int64_t *scratch_bytes) {
    const Cudnn *dnn = builder->dnn;
    const Problem *problem = builder->problem;
    int64_t count, most = 256 << 20;
    for (const Operand *at = problem->operands;
         at < problem->operands + problem->row->operand_count; at++)
        most += 4 * operand_elements(at) * dtype_size(at->dtype);
    void *plan = NULL;
    if (try_describe(dnn, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                     ATTRIBUTES((Attribute){CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                                            (const void *)&dnn->handle},
                                source),
                     &plan))
        return;
    if (dnn->cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                      CUDNN_TYPE_INT64, 1, &count, scratch_bytes) ||
        (*scratch_bytes > most && !is_attention(problem->row)))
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
        if (i < count && !*chosen && is_acceptable(builder, configs[i])) {
            try_plan(builder, LINK(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configs[i]),
                     scratch_bytes);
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

static void search_engines(Builder *builder, int64_t *scratch_bytes) {
    const Cudnn *dnn = builder->dnn;
    void *graph = cudnn_describe(
        builder, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        ATTRIBUTES((Attribute){CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                               builder->operations.count, (const void *)builder->operations.items},
                   (Attribute){CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1,
                               (const void *)&dnn->handle}));
    try_heuristic(builder, graph, CUDNN_HEUR_MODE_A, scratch_bytes);
    if (!builder->execution->plan)
        try_heuristic(builder, graph, CUDNN_HEUR_MODE_FALLBACK, scratch_bytes);
    if (!builder->execution->plan)
        fail(builder->cx, FAIL_UNSUPPORTED,
             "cuDNN has no suitable engine for the %s%s; update it, or use other sizes",
             problem_text(builder->cx, builder->problem), last_error(builder->cx, dnn));
}

// With a NUL past its length. It has no data where cuDNN gives none.
static Image json_of(const Builder *builder, void *descriptor, int name) {
    int64_t length = 0;
    if (builder->dnn->cudnnBackendGetAttribute(descriptor, name, CUDNN_TYPE_CHAR, 0, &length, NULL))
        return (Image){0};
    char *json = NEW_ARRAY(builder->cx, char, length + 1);
    return builder->dnn->cudnnBackendGetAttribute(descriptor, name, CUDNN_TYPE_CHAR, length,
                                                  &length, json)
               ? (Image){0}
               : (Image){json, (size_t)length};
}

// What cuDNN knows of the GPU, or NULL.
static const char *gpu_identity(Builder *builder) {
    void **gpu = reserve(builder);
    return try_describe(builder->dnn, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR,
                        ATTRIBUTES((Attribute){CUDNN_ATTR_DEVICEPROP_HANDLE, CUDNN_TYPE_HANDLE, 1,
                                               (const void *)&builder->dnn->handle}),
                        gpu)
               ? NULL
               : json_of(builder, *gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION).data;
}

// A plan holds the kernels that cuDNN compiled for it, so it is kept with fxcc's own.
static size_t choose_engine(Context *cx, void *state, const Problem *problem, void *method) {
    const Cudnn *dnn = state;
    Execution *execution = method;
    Builder builder = {cx, dnn, problem, execution};
    if (is_attention(problem->row))
        require_sound_attention(cx, dnn);
    describe_problem(&builder);
    const char *gpu = gpu_identity(&builder);
    Cache cache = gpu ? cache_from_environment(cx) : (Cache){0};
    CacheKey key =
        cache_key(format(cx, "cuDNN %zu %zu %s", dnn->cudnnGetVersion(),
                         dnn->cudnnGetCudartVersion(), gpu ? gpu : ""),
                  0, format(cx, "%s%s", problem_text(cx, problem), builder.outline.data));
    Image json = cache_get(cx, &cache, key);
    int64_t scratch_bytes = 0;
    if (json.data)
        try_plan(&builder,
                 (Attribute){CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                             (int64_t)json.length, json.data},
                 &scratch_bytes);
    if (!execution->plan) {
        search_engines(&builder, &scratch_bytes);
        json = json_of(&builder, execution->plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION);
        if (json.length)
            cache_put(&cache, key, json);
    }
    return (size_t)(execution->tensor_bytes + scratch_bytes);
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
    int count = execution->tensor_count;
    int64_t ids[MOST_TENSORS];
    const void *all[MOST_TENSORS];
    for (int i = 0; i < count; i++) {
        const Residence *residence = &execution->tensors[i];
        ids[i] = i + 1;
        all[i] = residence->kind == IN_OPERAND ? pointers[residence->place]
                 : residence->kind == BY_VALUE ? (const void *)&residence->scalar
                                               : (char *)scratch + residence->place;
    }
    scratch = scratch ? (char *)scratch + execution->tensor_bytes : NULL;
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
