// Nodes: y
// Schedule: column vector=4 inner=32 outer=16 unroll=4 resident=0 lean=0 staged=0 cluster=1 splits=16 blocks=16 occupancy=0 compute_bound=0
// Launch: 256 blocks of 512 threads, 4608 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k0_column_y(const bf16 *__restrict__ in_x, unsigned char *tmp_states, bf16 *__restrict__ out_y,
    Control *control) {
    const int outer_thread = threadIdx.x % 16, inner_thread = threadIdx.x / 16;
    const int group = blockIdx.x % 16;
    const int share = blockIdx.x / 16;
    const int outer = group * 16 + outer_thread;
    Sum<float> sum_0[4];
    for (auto &state : sum_0) state = {0.0f};
    #pragma unroll 1
    for (int first = share * 128; first < 16384; first += 2048) {
        Packet<bf16, 4> from_in_x_1[4];
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 32 + inner_thread;
            from_in_x_1[part] = load<4>(&in_x[outer * 4 + inner * 1024]);
        }
        issue_loads();
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 32 + inner_thread;
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                sum_0[element].add(from_in_x_1[part][element]);
            }
        }
    }
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        merge_lanes<16, 32>(sum_0[element]);
    }
    Sum<float> *const by_warp_2 = (Sum<float> *)(shared_memory() + 0);
    if (inner_thread % 2 == 0) {
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            by_warp_2[inner_thread / 2 * 68 + element * 16 + outer_thread] = sum_0[element];
        }
    }
    __syncthreads();
    Sum<float> *const merged_3 = (Sum<float> *)(shared_memory() + 4352);
    merge_table<512, 64, 8, 2>(merged_3, by_warp_2, 16, 68, 1, {0.0f});
    __syncthreads();
    Sum<float> *const by_block_4 = (Sum<float> *)&tmp_states[0] + group * 16 * 64;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 64; cell += 512) {
        by_block_4[cell * 16 + share] = merged_3[cell];
    }
    if (arrives_last(&control->tickets[group], 16)) {
        merge_table<512, 64, 8, 2>(merged_3, by_block_4, 16, 1, 16, {0.0f});
        __syncthreads();
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            sum_0[element] = merged_3[element * 16 + outer_thread];
        }
        if (inner_thread == 0) {
            float output_5[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                output_5[element] = sum_0[element].value;
            }
            store<4>(&out_y[outer * 4], output_5);
        }
    }
}
