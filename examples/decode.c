// A decode loop: captures the token sampler in a CUDA graph once, and replays it for each step.
// The random state lives on the GPU, so every replay draws fresh tokens.
// Usage: decode examples/sampler.fx, or a bundle made from it
#include <cuda.h>
#include <fxcc.h>

#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 4, VOCABULARY = 32000, STEPS = 8 };

static fxcc_error *error;

static void check(fxcc_status status) {
    if (status == FXCC_OK)
        return;
    (void)fputs(fxcc_error_message(error), stderr);
    exit(1);
}

static void check_cuda(CUresult result) {
    const char *text = "unknown";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorString(result, &text);
    (void)fprintf(stderr, "CUDA error: %s\n", text);
    exit(1);
}

static fxcc_program *read_program(const char *path) {
    FILE *file = fopen(path, "rb");
    long length = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
    char *bytes = length < 0 || fseek(file, 0, SEEK_SET) ? NULL : malloc((size_t)length + 1);
    if (!bytes || fread(bytes, 1, (size_t)length, file) != (size_t)length) {
        perror(path);
        exit(1);
    }
    (void)fclose(file);
    fxcc_program *program;
    fxcc_program_options options = FXCC_INIT(fxcc_program_options);
    options.name = path;
    check(fxcc_program_create(&program, bytes, (size_t)length, &options, &error));
    free(bytes);
    return program;
}

static void *upload(fxcc_device *device, const void *data, size_t bytes) {
    void *memory;
    check(fxcc_device_allocate(device, &memory, bytes, &error));
    check(fxcc_device_write(device, memory, data, bytes, &error));
    return memory;
}

int main(int argc, char **argv) {
    // The host owns the context and the stream; fxcc uses whichever context is current.
    CUdevice gpu;
    CUcontext context;
    CUstream stream;
    check_cuda(cuInit(0));
    check_cuda(cuDeviceGet(&gpu, 0));
    check_cuda(cuDevicePrimaryCtxRetain(&context, gpu));
    check_cuda(cuCtxPushCurrent(context));
    check_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    fxcc_program *program = read_program(argc > 1 ? argv[1] : "examples/sampler.fx");
    fxcc_device *device;
    fxcc_instance *instance;
    fxcc_sizes sizes = FXCC_INIT(fxcc_sizes);
    sizes.dims = &(fxcc_dim){"batch", BATCH};
    sizes.dim_count = 1;
    check(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, &error));
    check(fxcc_instance_create(&instance, program, device, NULL, &error));
    check(fxcc_instance_prepare(instance, &sizes, &error));

    // A model would write these in each step. Here, row r favours the tokens 100r to 100r + 99.
    static uint16_t logits[BATCH * VOCABULARY];
    for (int i = 0; i < BATCH * VOCABULARY; i++)
        fxcc_element_set(FXCC_BF16, logits, i, i % VOCABULARY / 100 == i / VOCABULARY ? 30 : 0);
    float temperatures[BATCH] = {1, 1, 0.8F, 0.5F};
    int64_t tokens[BATCH] = {0};
    void *inputs[] = {upload(device, logits, sizeof logits),
                      upload(device, temperatures, sizeof temperatures)};
    void *output = upload(device, tokens, sizeof tokens);

    fxcc_launch launch = FXCC_INIT(fxcc_launch);
    launch.inputs = inputs;
    launch.input_count = 2;
    launch.outputs = &output;
    launch.output_count = 1;
    launch.stream = stream;
    CUgraph graph;
    CUgraphExec replay;
    check_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    check(fxcc_instance_launch(instance, &launch, &error));
    check_cuda(cuStreamEndCapture(stream, &graph));
    check_cuda(cuGraphInstantiateWithFlags(&replay, graph, 0));

    for (int step = 0; step < STEPS; step++) {
        check_cuda(cuGraphLaunch(replay, stream));
        check_cuda(cuStreamSynchronize(stream));
        check(fxcc_device_read(device, tokens, output, sizeof tokens, &error));
        for (int row = 0; row < BATCH; row++)
            printf("%3lld%c", (long long)tokens[row], row + 1 < BATCH ? ' ' : '\n');
    }

    // The captured graph refers to the instance's memory and kernels, so it goes first.
    cuGraphExecDestroy(replay);
    cuGraphDestroy(graph);
    fxcc_device_free(device, inputs[0]);
    fxcc_device_free(device, inputs[1]);
    fxcc_device_free(device, output);
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    cuStreamDestroy(stream);
    cuDevicePrimaryCtxRelease(gpu);
    return 0;
}
