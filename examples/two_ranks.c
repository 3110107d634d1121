// Two processes share one MLP. Each holds half of the hidden units, and its host serves the graph's
// all_reduce over a socket pair. Rank 0 then runs the undivided graph, and compares the results.
// Usage: two_ranks [cuda|emu|cpu]
#include <fxcc.h>

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define HEAD                                                                                       \
    "def forward(x: 'f32[3, 4]', up: 'f32[hidden, 4]', down: 'f32[hidden, 4]'):\n"                 \
    "    y = mm(relu(mm(x, t(up))), down)\n"
#define REDUCE                                                                                     \
    "    y = torch.ops._c10d_functional.all_reduce.default(y, 'sum', '0')\n"                       \
    "    y = torch.ops._c10d_functional.wait_tensor.default(y)\n"
#define TAIL "    return add(x, y)\n"

enum { ROWS = 3, WIDTH = 4, HIDDEN = 8, COUNT = ROWS * WIDTH, INPUTS = 3 };

typedef struct {
    fxcc_device *device;
    int peer;
} Rank;

// With NCCL, this would be one call of ncclAllReduce on call->stream. These copies wait for the
// default stream, which is the one that the launch uses.
static int all_reduce(void *data, const fxcc_call *call) {
    const Rank *rank = data;
    const fxcc_argument *input = fxcc_call_argument(call, "input"), *result = call->results[0];
    float own[COUNT], other[COUNT];
    if (strcmp(fxcc_call_argument(call, "reduce_op")->string, "sum") != 0 ||
        input->dtype != FXCC_F32 || input->rank != 2 ||
        input->sizes[0] * input->sizes[1] != COUNT ||
        fxcc_device_read(rank->device, own, input->data, sizeof own, NULL) ||
        send(rank->peer, own, sizeof own, MSG_NOSIGNAL) != sizeof own ||
        recv(rank->peer, other, sizeof other, MSG_WAITALL) != sizeof other)
        return 1;
    for (int i = 0; i < COUNT; i++)
        own[i] += other[i];
    return (int)fxcc_device_write(rank->device, result->data, own, sizeof own, NULL);
}

// Runs the graph on `count` hidden units from `first`. The values are whole numbers, so that the
// order of the sums changes nothing.
static int run(Rank *rank, const char *graph, int first, int count, float *y, fxcc_error **error) {
    float values[INPUTS][HIDDEN * WIDTH];
    for (int i = 0; i < HIDDEN * WIDTH; i++) {
        values[0][i] = (float)(i % 5 - 1);
        values[1][i] = (float)((first * WIDTH + i) % 7 - 2);
        values[2][i] = (float)((first * WIDTH + i) % 3 - 1);
    }
    void *inputs[INPUTS] = {NULL}, *output = NULL;
    fxcc_sizes sizes = {sizeof sizes, &(fxcc_dim){"hidden", count}, 1};
    fxcc_launch launch = {sizeof launch, inputs, INPUTS, &output, 1};
    fxcc_device *device = rank->device;
    fxcc_program *program = NULL;
    fxcc_instance *instance = NULL;
    int failed = 0;
    for (int i = 0; i < INPUTS && !failed; i++)
        failed = fxcc_device_allocate(device, &inputs[i], sizeof values[i], error) ||
                 fxcc_device_write(device, inputs[i], values[i], sizeof values[i], error);
    failed =
        failed || fxcc_device_allocate(device, &output, COUNT * sizeof *y, error) ||
        fxcc_program_create(&program, graph, strlen(graph), NULL, error) ||
        fxcc_instance_create(&instance, program, device, NULL, error) ||
        fxcc_instance_register(instance, "_c10d_functional.all_reduce", all_reduce, rank, error) ||
        fxcc_instance_run(instance, &sizes, &launch, error) ||
        fxcc_device_read(device, y, output, COUNT * sizeof *y, error);
    for (int i = 0; i < INPUTS; i++)
        fxcc_device_free(device, inputs[i]);
    fxcc_device_free(device, output);
    fxcc_instance_destroy(instance);
    fxcc_program_destroy(program);
    return failed;
}

static int compare(const float *shared, const float *whole) {
    int differs = 0;
    for (int i = 0; i < COUNT; i++) {
        printf("%g%c", shared[i], i % WIDTH == WIDTH - 1 ? '\n' : ' ');
        differs |= shared[i] != whole[i];
    }
    printf("two ranks %s the undivided graph\n", differs ? "differ from" : "agree with");
    return differs;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "cuda";
    fxcc_device_kind kind = !strcmp(name, "cpu")   ? FXCC_DEVICE_CPU
                            : !strcmp(name, "emu") ? FXCC_DEVICE_EMU
                                                   : FXCC_DEVICE_CUDA;
    // A CUDA context does not survive a fork, so each process opens its own.
    int pair[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ? -1 : fork();
    if (child < 0) {
        perror("two_ranks");
        return 1;
    }
    int number = child == 0, status = 0;
    close(pair[!number]);
    Rank rank = {NULL, pair[number]};
    float shared[COUNT], whole[COUNT];
    fxcc_error *error = NULL;
    int failed = fxcc_device_open(&rank.device, kind, NULL, &error) ||
                 run(&rank, HEAD REDUCE TAIL, number * HIDDEN / 2, HIDDEN / 2, shared, &error) ||
                 (number == 0 &&
                  (run(&rank, HEAD TAIL, 0, HIDDEN, whole, &error) || compare(shared, whole)));
    if (error)
        (void)fprintf(stderr, "rank %d: %s", number, fxcc_error_message(error));
    fxcc_error_free(error);
    fxcc_device_close(rank.device);
    close(rank.peer);
    return (number == 0 && (waitpid(child, &status, 0) < 0 || status)) || failed;
}
