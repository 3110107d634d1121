// Nodes: y
// Schedule: row vector=8 inner=128 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=4096 occupancy=0 compute_bound=0
// Launch: 4096 blocks of 128 threads, 16 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_row_y(const bf16 *__restrict__ in_x, const bf16 *__restrict__ in_weight,
    bf16 *__restrict__ out_y) {
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int group = blockIdx.x;
    const int first = 0;
    const int outer = group + outer_thread;

    // Traversal 1 of 2.
    Packet<bf16, 8> from_in_x_0[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 128 + inner_thread;
        from_in_x_0[part] = load<8>(&in_x[outer * 4096 + inner * 8]);
    }
    Sum<float> sum_1 = {0.0f};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 128 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            sum_1.value = fmaf(from_in_x_0[part][element], from_in_x_0[part][element], sum_1.value);
        }
    }
    merge_lanes<1, 32>(sum_1);
    Sum<float> *const by_warp_2 = (Sum<float> *)(shared_memory() + 0);
    if (inner_thread % 32 == 0) {
        by_warp_2[inner_thread / 32 * 1 + outer_thread] = sum_1;
    }
    __syncthreads();
    sum_1 = merge_column<4, 1>(&by_warp_2[outer_thread]);

    // Traversal 2 of 2.
    Packet<bf16, 8> from_in_weight_3[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 128 + inner_thread;
        from_in_weight_3[part] = load<8>(&in_weight[inner * 8]);
    }
    const float div_4 = sum_1.value / 4096.0f;
    const float add_5 = div_4 + 1e-06f;
    const float rsqrt_6 = rsqrtf(add_5);
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 128 + inner_thread;
        from_in_x_0[part].forget();
        float output_7[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            const float mul_8 = from_in_x_0[part][element] * rsqrt_6;
            const float mul_9 = mul_8 * from_in_weight_3[part][element];
            output_7[element] = mul_9;
        }
        store<8>(&out_y[outer * 4096 + inner * 8], output_7);
    }
}
