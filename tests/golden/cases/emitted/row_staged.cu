// Nodes: y
// Schedule: row vector=8 inner=256 outer=1 unroll=16 resident=1 lean=0 staged=1 cluster=4 splits=1 blocks=1024 occupancy=0 compute_bound=0
// Launch: 4096 blocks of 256 threads, 65696 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256) __cluster_dims__(4, 1, 1)
k0_row_y(const bf16 *__restrict__ in_x, bf16 *__restrict__ out_y) {
    cluster_arrive();
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x % 4;
    const int group = blockIdx.x / 4;
    const int first = (int)share * 4096;
    const int outer = group + outer_thread;

    // Traversal 1 of 2.
    Packet<bf16, 8> *const stage_0 = (Packet<bf16, 8> *)(shared_memory() + 0);
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 256 + inner_thread;
        copy_async(&stage_0[part * 256 + threadIdx.x], &in_x[outer * 131072 + inner * 8]);
    }
    commit_copies();
    wait_for_copies<0>();
    SumExp sum_exp_1 = {0, -infinity()};
    sum_exp_1.scale = exp2_scale(1.0f);
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 256 + inner_thread;
        float exponents_2[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            exponents_2[element] = stage_0[part * 256 + threadIdx.x][element];
        }
        sum_exp_1.add(exponents_2);
    }
    merge_lanes<1, 32>(sum_exp_1);
    SumExp *const by_warp_3 = (SumExp *)(shared_memory() + 65536);
    if (inner_thread % 32 == 0) {
        by_warp_3[inner_thread / 32 * 1 + outer_thread] = sum_exp_1;
    }
    __syncthreads();
    SumExp *const merged_4 = (SumExp *)(shared_memory() + 65632);
    merge_table<256, 1, 8, 1>(merged_4, by_warp_3, 8, 1, 1, {0, -infinity()});
    __syncthreads();
    SumExp *const by_block_5 = (SumExp *)(shared_memory() + 65648);
    cluster_wait();
    send_to_cluster<256, 1, 4>(by_block_5, merged_4, share);
    cluster_arrive();
    cluster_wait();
    merge_table<256, 1, 4, 1>(merged_4, by_block_5, 4, 1, 1, {0, -infinity()});
    __syncthreads();
    sum_exp_1 = merged_4[outer_thread];

    // Traversal 2 of 2.
    const float log_6 = logf(sum_exp_1.total(1.0f));
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 256 + inner_thread;
        float output_7[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            const float sub_8 = stage_0[part * 256 + threadIdx.x][element] - sum_exp_1.top;
            const float sub_9 = sub_8 - log_6;
            output_7[element] = sub_9;
        }
        store<8>(&out_y[outer * 131072 + inner * 8], output_7);
    }
}
