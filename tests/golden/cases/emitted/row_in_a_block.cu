// Nodes: y
// Schedule: row vector=8 inner=128 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=4096 occupancy=0
// Launch: 4096 blocks of 128 threads, 16 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_row_y(const bf16 *in_x, const bf16 *in_weight, bf16 *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x;
    const int group = blockIdx.x;
    const int outer = group;

    // Traversal 1 of 2.
    Packet<bf16, 8> x[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        x[part] = load<8>(&in_x[outer * 4096 + inner * 8]);
    }
    Sum<float> y_sum = {0.0f};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            y_sum.value = fmaf(x[part][element], x[part][element], y_sum.value);
        }
    }
    merge_lanes<32>(y_sum);
    auto *const y_by_warp = shared_array<Sum<float>, 4, /*FROM=*/0, /*TO=*/16>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum;
    }
    __syncthreads();
    y_sum = merge_column</*ROWS=*/4>(&y_by_warp[0]);

    // Traversal 2 of 2.
    Packet<bf16, 8> weight[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        weight[part] = load<8>(&in_weight[inner * 8]);
    }
    const float y_div = y_sum.value / 4096.0f;
    const float y_add = y_div + 1e-06f;
    const float y_rsqrt = rsqrtf(y_add);
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        x[part].forget();
        float y_out[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            const float y_mul = x[part][element] * y_rsqrt;
            const float y = y_mul * weight[part][element];
            y_out[element] = y;
        }
        store<8>(&out_y[outer * 4096 + inner * 8], y_out);
    }
}
