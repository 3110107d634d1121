// Nodes: y
// Schedule: mma vector=8 inner=32 outer=8 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=128 occupancy=0 dots=1
// Launch: 128 blocks of 256 threads, 4096 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_mma_y(const f16 *in_x, const f16 *in_weight, const f16 *in_bias, f16 *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int group = blockIdx.x;
    auto *const tiles = shared_array<Sum<float>, 1024, /*FROM=*/0, /*TO=*/4096>();
    {
        const int quad = threadIdx.x % 32 / 4;
        const int inner_thread = threadIdx.x / 32 * 4 + threadIdx.x % 4;
        const int outer = group * 8 + quad;
        const int kept = minimum<int>(quad, 5);
        Packet<f16, 8> x[4];
        Packet<f16, 8> weight[4];
        Packet<f16, 8> x_v2[4];
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = part * 32 + inner_thread;
            x[part] = load<8>(&in_x[kept * 1024 + inner * 8]);
            weight[part] = load_once<8>(&in_weight[outer * 1024 + inner * 8]);
            x_v2[part] = load<8>(&in_x[kept * 1024 + inner * 8 + 6144]);
        }
        TileSum dot = {0};
        TileSum dot_v2 = {0};
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = part * 32 + inner_thread;
            dot.add(x[part], weight[part]);
            dot_v2.add(x_v2[part], weight[part]);
        }
        dot.leave(&tiles[0]);
        dot_v2.leave(&tiles[512]);
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < 64; cell += 256) {
        const int outer = group * 8 + cell % 8;
        if (cell / 8 >= 6) continue;
        const int kept = cell / 8;
        const float dot = merge_column</*ROWS=*/8, /*STRIDE=*/64>(&tiles[cell]).value;
        const float dot_v2 = merge_column</*ROWS=*/8, /*STRIDE=*/64>(&tiles[512 + cell]).value;
        const float bias = widen(in_bias[outer]);
        const float add = dot + bias;
        const float f16_v2 = f16::round(add);
        const float add_v2 = dot_v2 + bias;
        const float f16_v3 = f16::round(add_v2);
        out_y[outer + kept * 1024] = narrow<f16>(f16_v2);
        out_y[outer + kept * 1024 + 6144] = narrow<f16>(f16_v3);
    }
}
