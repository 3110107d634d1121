// Checks of the public API that hold on any device, a real GPU included.
// Usage: stress threads|alignment|cycles cuda|emu|cpu
#include <fxcc.h>

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 8, COLUMNS = 8, MOST_ROWS = 256, CYCLES = 1000, WARM_CYCLES = 20, SKIPPED = 77 };

static const char graph[] = "def forward(x: 'f32[rows, 8]'):\n"
                            "    y = mul(x, 2)\n"
                            "    return (y, sum(y, [1]))\n";

static _Noreturn void give_up(const char *message) {
    (void)fputs(message, stderr);
    exit(1);
}

#define CHECK(function, ...)                                                                       \
    do {                                                                                           \
        fxcc_error *error;                                                                         \
        if (function(__VA_ARGS__, &error))                                                         \
            give_up(fxcc_error_message(error));                                                    \
    } while (0)

typedef struct {
    fxcc_device *device;
    fxcc_program *shared;
    int number;
} Host;

static fxcc_program *new_program(void) {
    fxcc_program *program;
    CHECK(fxcc_program_create, &program, graph, strlen(graph), NULL);
    return program;
}

// The input and the first output start `skews` floats after aligned addresses.
static void run_and_compare(const Host *host, fxcc_program *program, int rows, const int skews[2]) {
    float x[MOST_ROWS * COLUMNS], y[MOST_ROWS * COLUMNS], sums[MOST_ROWS], *memory[3];
    for (int i = 0; i < rows * COLUMNS; i++)
        x[i] = (float)(i + host->number);
    for (int i = 0; i < 3; i++)
        CHECK(fxcc_device_allocate, host->device, (void **)&memory[i], sizeof x + 16);
    void *input = memory[0] + skews[0], *outputs[] = {memory[1] + skews[1], memory[2]};
    size_t bytes = sizeof(float) * COLUMNS * (size_t)rows;
    fxcc_sizes sizes = {sizeof sizes, &(fxcc_dim){"rows", rows}, 1};
    fxcc_launch launch = {sizeof launch, &input, 1, outputs, 2};
    fxcc_instance *instance;
    CHECK(fxcc_instance_create, &instance, program, host->device, NULL);
    CHECK(fxcc_device_write, host->device, input, x, bytes);
    CHECK(fxcc_instance_run, instance, &sizes, &launch);
    CHECK(fxcc_instance_check, instance, NULL);
    CHECK(fxcc_device_read, host->device, y, outputs[0], bytes);
    CHECK(fxcc_device_read, host->device, sums, outputs[1], bytes / COLUMNS);
    for (int i = 0; i < rows * COLUMNS; i++) {
        int row = i / COLUMNS;
        if (y[i] != 2 * x[i] || sums[row] != (float)(128 * row + 56 + 16 * host->number))
            give_up("a result is wrong\n");
    }
    fxcc_instance_destroy(instance);
    for (int i = 0; i < 3; i++)
        fxcc_device_free(host->device, memory[i]);
}

// Half of the threads share a program and race for its variants; the rest compile their own.
static void *work(void *data) {
    static const int rows[] = {3, 200};
    const Host *host = data;
    fxcc_program *own = host->number % 2 ? new_program() : NULL;
    for (int i = 0; i < 20; i++)
        run_and_compare(host, own ? own : host->shared, rows[(i + host->number / 2) % 2] + i % 5,
                        (int[]){0, 0});
    fxcc_program_destroy(own);
    return NULL;
}

static void check_threads(Host host) {
    Host hosts[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        hosts[i] = (Host){host.device, host.shared, i};
        if (pthread_create(&threads[i], NULL, work, &hosts[i]))
            give_up("a thread did not start\n");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d threads compiled and launched at once, and all were right\n", THREADS);
}

static void check_alignment(Host host) {
    static const int skews[][2] = {{1, 0}, {0, 1}, {3, 2}, {0, 0}};
    for (size_t i = 0; i < sizeof skews / sizeof *skews; i++)
        run_and_compare(&host, host.shared, 200, skews[i]);
    puts("misaligned inputs and outputs gave the right results");
}

// Zero without a GPU.
static long long free_gpu_bytes(fxcc_device_kind kind) {
    void *driver = kind == FXCC_DEVICE_CUDA ? dlopen("libcuda.so.1", RTLD_LAZY) : NULL, *context;
    if (!driver)
        return 0;
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int (*push)(void *) = dlsym(driver, "cuCtxPushCurrent_v2");
    int (*measure)(size_t *, size_t *) = dlsym(driver, "cuMemGetInfo_v2");
    size_t free_bytes, total_bytes;
    if (retain(&context, 0) || push(context) || measure(&free_bytes, &total_bytes))
        give_up("the GPU's memory could not be measured\n");
    return (long long)free_bytes;
}

static long long used_host_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (long long)heap.uordblks + (long long)heap.hblkhd;
}

// The first cycles fill the caches of the allocator and the driver.
static void check_cycles(Host host, fxcc_device_kind kind) {
    enum { SMALLEST_LEAK = 32 * CYCLES };
    long long host_bytes = 0, gpu_bytes = 0;
    for (int i = -WARM_CYCLES; i < CYCLES; i++) {
        if (i == 0) {
            gpu_bytes = free_gpu_bytes(kind);
            host_bytes = used_host_bytes();
        }
        fxcc_program *program = new_program();
        run_and_compare(&host, program, 5, (int[]){0, 0});
        fxcc_program_destroy(program);
    }
    host_bytes = used_host_bytes() - host_bytes;
    gpu_bytes -= free_gpu_bytes(kind);
    printf("%d cycles grew the heap by %lld bytes and the GPU's memory by %lld\n", CYCLES,
           host_bytes, gpu_bytes);
    if (host_bytes >= SMALLEST_LEAK || gpu_bytes > 0)
        give_up("memory leaked\n");
}

int main(int argc, char **argv) {
    if (argc != 3)
        give_up("usage: stress threads|alignment|cycles cuda|emu|cpu\n");
    fxcc_device_kind kind = !strcmp(argv[2], "cpu")   ? FXCC_DEVICE_CPU
                            : !strcmp(argv[2], "emu") ? FXCC_DEVICE_EMU
                                                      : FXCC_DEVICE_CUDA;
    Host host = {0};
    if (kind == FXCC_DEVICE_CUDA &&
        fxcc_device_open(&host.device, kind, NULL, NULL) == FXCC_ERROR_UNAVAILABLE)
        return SKIPPED;
    if (!host.device)
        CHECK(fxcc_device_open, &host.device, kind, NULL);
    host.shared = new_program();
    if (!strcmp(argv[1], "threads"))
        check_threads(host);
    else if (!strcmp(argv[1], "alignment"))
        check_alignment(host);
    else
        check_cycles(host, kind);
    fxcc_program_destroy(host.shared);
    fxcc_device_close(host.device);
    return 0;
}
