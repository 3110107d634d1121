// The host's time for fxcc_instance_launch, beside a bare cuLaunchKernel of the same kernel.
#include <cuda.h>
#include <fxcc.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// A burst is short enough that the driver's queue never fills, which would time the GPU instead.
enum { BURST = 200, BURSTS = 101, BYTES = 4 * 8 * 1024 };

static const char graph[] = "def forward(x: 'f32[8, 1024]'):\n"
                            "    e = exp(sub(x, amax(x, [-1], True)))\n"
                            "    return div(e, sum(e, [-1], True))\n";

#define CHECK(call) ((call) ? ((void)fprintf(stderr, "failed: %s\n", #call), exit(1)) : (void)0)

static double microseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times) {
    qsort(times, BURSTS, sizeof *times, ascending);
    return times[BURSTS / 2];
}

int main(void) {
    CUcontext context;
    CUstream stream;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxPushCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    fxcc_program *program;
    fxcc_device *device;
    fxcc_instance *instance;
    fxcc_report *report;
    void *input, *output;
    CHECK(fxcc_program_create(&program, graph, strlen(graph), NULL, NULL));
    CHECK(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, NULL));
    CHECK(fxcc_instance_create(&instance, program, device, NULL, NULL));
    CHECK(fxcc_instance_prepare(instance, NULL, NULL));
    CHECK(fxcc_instance_report(instance, NULL, &report, NULL) || report->step_count != 1);
    CHECK(fxcc_device_allocate(device, &input, BYTES, NULL));
    CHECK(fxcc_device_allocate(device, &output, BYTES, NULL));
    fxcc_launch launch = {sizeof launch, &input, 1, &output, 1, stream};

    const fxcc_report_step *step = report->steps[0];
    fxcc_inspect_options gpu = {sizeof gpu, report->arch, report->multiprocessors};
    fxcc_bytes cubin;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CHECK(fxcc_program_emit(program, FXCC_EMIT_CUBIN, NULL, &gpu, &cubin, NULL, NULL));
    CHECK(cuLibraryLoadData(&library, cubin.data, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, step->name) ||
          cuKernelGetFunction(&function, kernel));
    void *arguments[] = {(void *)&input, (void *)&output};

    double ours[BURSTS], bare[BURSTS];
    for (int burst = 0; burst < 2 * BURSTS; burst++) {
        double start = microseconds_now();
        for (int i = 0; i < BURST; i++)
            if (burst % 2)
                CHECK(fxcc_instance_launch(instance, &launch, NULL));
            else
                CHECK(cuLaunchKernel(function, (unsigned)step->blocks, 1, 1,
                                     (unsigned)step->threads, 1, 1, (unsigned)step->shared_bytes,
                                     stream, arguments, NULL));
        (burst % 2 ? ours : bare)[burst / 2] = (microseconds_now() - start) / BURST;
        CHECK(cuStreamSynchronize(stream));
    }
    printf("%s: fxcc_instance_launch %.2f us, cuLaunchKernel %.2f us, difference %.2f us\n",
           fxcc_device_name(device), median(ours), median(bare), median(ours) - median(bare));
    return 0;
}
