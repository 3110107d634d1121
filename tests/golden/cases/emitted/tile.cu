// Nodes: y
// Schedule: tile vector=4 inner=16 outer=16 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=32 blocks=16 occupancy=0 compute_bound=0
// Launch: 512 blocks of 256 threads, 16896 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_tile_y(const float *__restrict__ in_a, const float *__restrict__ in_b,
    float *__restrict__ out_y) {
    const int outer_thread = threadIdx.x % 16, inner_thread = threadIdx.x / 16;
    const int group = blockIdx.x % 16;
    const int share = blockIdx.x / 16;
    const int first = (int)share * 64;
    const int outer = group * 16 + outer_thread;
    Packet<float, 4> from_in_a_0[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 16 + inner_thread;
        from_in_a_0[part] = load<4>(&in_a[outer * 4 + inner * 1024]);
    }
    Packet<float, 4> from_in_b_1[4] = {};
    #pragma unroll
    for (int turn = 0; turn < 4; turn++) {
        const int point = turn * 1024 + threadIdx.x * 4;
        const int across = quotient(point, 64), along = modulo(point, 64);
        const int element = modulo(across, 4);
        const int outer = minimum<int>(group * 16 + quotient(across, 4), 256 - 1);
        const int inner = minimum<int>(first + along, 2048 - 4);
        from_in_b_1[turn] = load<4>(&in_b[outer * 8192 + inner + element * 2048]);
    }
    float *const tile_2 = (float *)(shared_memory() + 0);
    #pragma unroll
    for (int turn = 0; turn < 4; turn++) {
        const int point = turn * 1024 + threadIdx.x * 4;
        const int across = quotient(point, 64), along = modulo(point, 64);
        const int element = modulo(across, 4);
        into_tile<4, 2>(&tile_2[(element * 16 + quotient(across, 4)) * 66 + along], from_in_b_1[turn]);
    }
    __syncthreads();
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 16 + inner_thread;
        float output_3[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float add_4 = from_in_a_0[part][element] + tile_2[(element * 16 + outer_thread) * 66 + part * 16 + inner_thread];
            output_3[element] = add_4;
        }
        store<4>(&out_y[outer * 4 + inner * 1024], output_3);
    }
}
