// Nodes: y
// Schedule: tile vector=4 inner=16 outer=8 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=32 blocks=32 occupancy=0
// Launch: 1024 blocks of 128 threads, 8320 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_tile_y(const float *in_a, const float *in_b, float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int outer_thread = threadIdx.x % 8;
    const int inner_thread = threadIdx.x / 8;
    const int group = blockIdx.x % 32;
    const int share = blockIdx.x / 32;
    const int first = share * 64;
    const int outer = group * 8 + outer_thread;
    Packet<float, 4> a[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 16 + inner_thread;
        a[part] = load<4>(&in_a[outer * 4 + inner * 1024]);
    }
    Packet<float, 4> b[4] = {};
    #pragma unroll
    for (int turn = 0; turn < 4; turn++) {
        const int point = turn * 512 + threadIdx.x * 4;
        const int across = quotient(point, 64), along = modulo(point, 64);
        const int element = modulo(across, 4);
        const int outer = minimum<int>(group * 8 + quotient(across, 4), 255);
        const int inner = minimum<int>(first + along, 2044);
        b[turn] = load<4>(&in_b[outer * 8192 + inner + element * 2048]);
    }
    auto *const b_tile = shared_array<float, 2080, /*FROM=*/0, /*TO=*/8320>();
    #pragma unroll
    for (int turn = 0; turn < 4; turn++) {
        const int point = turn * 512 + threadIdx.x * 4;
        const int across = quotient(point, 64), along = modulo(point, 64);
        const int element = modulo(across, 4);
        into_tile<4, /*WIDTH=*/4>(&b_tile[quotient(across, 4) * 260 + element * 64 + along], b[turn]);
    }
    __syncthreads();
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 16 + inner_thread;
        float y_out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float y = a[part][element] + b_tile[outer_thread * 260 + element * 64 + part * 16 + inner_thread];
            y_out[element] = y;
        }
        store<4>(&out_y[outer * 4 + inner * 1024], y_out);
    }
}
