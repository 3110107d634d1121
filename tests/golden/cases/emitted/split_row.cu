// Nodes: y
// Schedule: split-row vector=4 inner=256 outer=1 unroll=4 resident=0 lean=0 staged=0 cluster=1 splits=1024 blocks=1 occupancy=0 compute_bound=0
// Launch: 1024 blocks of 256 threads, 48 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_split_row_y(const float *__restrict__ in_x, unsigned char *tmp_states,
    float *__restrict__ out_y, Control *control) {
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x;
    const int group = 0;
    const int outer = group + outer_thread;
    Sum<float> sum_0 = {0.0f};
    #pragma unroll 1
    for (int first = share * 1024; first < 4194304; first += 1048576) {
        Packet<float, 4> from_in_x_1[4];
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 256 + inner_thread;
            from_in_x_1[part] = load<4>(&in_x[inner * 4]);
        }
        issue_loads();
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 256 + inner_thread;
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                sum_0.value = fmaf(from_in_x_1[part][element], from_in_x_1[part][element], sum_0.value);
            }
        }
    }
    merge_lanes<1, 32>(sum_0);
    Sum<float> *const by_warp_2 = (Sum<float> *)(shared_memory() + 0);
    if (inner_thread % 32 == 0) {
        by_warp_2[inner_thread / 32 * 1 + outer_thread] = sum_0;
    }
    __syncthreads();
    Sum<float> *const merged_3 = (Sum<float> *)(shared_memory() + 32);
    merge_table<256, 1, 8, 1>(merged_3, by_warp_2, 8, 1, 1, {0.0f});
    __syncthreads();
    Sum<float> *const by_block_4 = (Sum<float> *)&tmp_states[0] + group * 1024 * 1;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 1; cell += 256) {
        by_block_4[cell * 1024 + share] = merged_3[cell];
    }
    if (arrives_last(&control->tickets[group], 1024)) {
        merge_table<256, 1, 32, 16>(merged_3, by_block_4, 1024, 1, 1024, {0.0f});
        __syncthreads();
        sum_0 = merged_3[outer_thread];
        if (inner_thread == 0) {
            out_y[0] = sum_0.value;
        }
    }
}
