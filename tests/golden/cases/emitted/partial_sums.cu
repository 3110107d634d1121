// Nodes: product, dx, dw
// Schedule: row vector=4 inner=256 outer=2 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=264 occupancy=2 compute_bound=0
// Launch: 264 blocks of 512 threads, 12352 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512, 2)
k0_row_dx(const float *__restrict__ in_g, const float *__restrict__ in_x,
    float *__restrict__ out_dx, float *__restrict__ tmp_dw_partial) {
    admit_next_kernel();
    const int inner_thread = threadIdx.x % 256, outer_thread = threadIdx.x / 256;
    const int group = blockIdx.x;
    const int first = 0;
    float sums_0[4] = {};
    #pragma unroll 1
    for (int base = group * 2; base < 16384; base += 528) {
        const int outer = base + outer_thread;

        // Traversal 1 of 2.
        Packet<float, 4> from_in_g_1;
        Packet<float, 4> from_in_x_2;
        {
            const int inner = first + inner_thread;
            from_in_g_1 = load<4>(&in_g[outer * 1024 + inner * 4]);
            from_in_x_2 = load<4>(&in_x[outer * 1024 + inner * 4]);
        }
        Sum<float> sum_3 = {0.0f};
        {
            const int inner = first + inner_thread;
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                const float mul_rounded_4 = from_in_g_1[element] * from_in_x_2[element];
                sum_3.add(mul_rounded_4);
                sums_0[element] += mul_rounded_4;
            }
        }
        merge_lanes<1, 32>(sum_3);
        Sum<float> *const by_warp_5 = (Sum<float> *)(shared_memory() + 0);
        if (inner_thread % 32 == 0) {
            by_warp_5[inner_thread / 32 * 2 + outer_thread] = sum_3;
        }
        __syncthreads();
        sum_3 = merge_column<8, 2>(&by_warp_5[outer_thread]);

        // Traversal 2 of 2.
        const float div_6 = sum_3.value / 1024.0f;
        {
            const int inner = first + inner_thread;
            float output_7[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                const float sub_8 = from_in_g_1[element] - div_6;
                output_7[element] = sub_8;
            }
            store<4>(&out_dx[outer * 1024 + inner * 4], output_7);
        }
        __syncthreads();
    }
    {
        Sum<float> *const by_row_9 = (Sum<float> *)(shared_memory() + 64);
        Sum<float> *const merged_10 = (Sum<float> *)(shared_memory() + 8256);
        __syncthreads();
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            by_row_9[outer_thread * 1024 + element * 256 + inner_thread] = {sums_0[element]};
        }
        __syncthreads();
        merge_table<512, 1024, 1, 2>(merged_10, by_row_9, 2, 1024, 1, {0});
        __syncthreads();
        {
            const int inner = first + inner_thread;
            float output_11[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                output_11[element] = merged_10[element * 256 + inner_thread].value;
            }
            if (outer_thread == 0) store<4>(&tmp_dw_partial[inner * 4 + group * 1024], output_11);
        }
    }
}

// Nodes: dw
// Schedule: column vector=4 inner=128 outer=4 unroll=3 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=64 occupancy=0 compute_bound=0
// Launch: 64 blocks of 512 threads, 1088 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k1_column_dw(const float *tmp_dw_partial, float *__restrict__ out_dw) {
    wait_for_earlier_kernels();
    const int outer_thread = threadIdx.x % 4, inner_thread = threadIdx.x / 4;
    const int group = blockIdx.x;
    const int first = 0;
    const int outer = group * 4 + outer_thread;
    Packet<float, 4> from_tmp_dw_partial_0[3];
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 128 + inner_thread;
        if (inner < 264) {
            from_tmp_dw_partial_0[part] = load<4>(&tmp_dw_partial[inner * 1024 + outer * 4]);
        }
    }
    Sum<float> sum_1[4];
    for (auto &state : sum_1) state = {0.0f};
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 128 + inner_thread;
        if (inner < 264) {
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                sum_1[element].add(from_tmp_dw_partial_0[part][element]);
            }
        }
    }
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        merge_lanes<4, 32>(sum_1[element]);
    }
    Sum<float> *const by_warp_2 = (Sum<float> *)(shared_memory() + 0);
    if (inner_thread % 8 == 0) {
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            by_warp_2[inner_thread / 8 * 16 + element * 4 + outer_thread] = sum_1[element];
        }
    }
    __syncthreads();
    Sum<float> *const merged_3 = (Sum<float> *)(shared_memory() + 1024);
    merge_table<512, 16, 16, 1>(merged_3, by_warp_2, 16, 16, 1, {0.0f});
    __syncthreads();
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        sum_1[element] = merged_3[element * 4 + outer_thread];
    }
    if (inner_thread == 0) {
        float output_4[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            output_4[element] = sum_1[element].value;
        }
        store<4>(&out_dw[outer * 4], output_4);
    }
}
