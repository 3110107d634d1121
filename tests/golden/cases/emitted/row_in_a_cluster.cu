// Nodes: y
// Schedule: row vector=4 inner=1024 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=16 splits=1 blocks=8 occupancy=0 compute_bound=0
// Launch: 128 blocks of 1024 threads, 592 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(1024) __cluster_dims__(16, 1, 1)
k0_row_y(const float *__restrict__ in_x, float *__restrict__ out_y) {
    cluster_join();
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x % 16;
    const int group = blockIdx.x / 16;
    const int first = (int)share * 1024;
    const int outer = group + outer_thread;

    // Traversal 1 of 2.
    Packet<float, 4> from_in_x_0;
    {
        const int inner = first + inner_thread;
        from_in_x_0 = load<4>(&in_x[outer * 65536 + inner * 4]);
    }
    SumExp sum_exp_1 = {0, -infinity()};
    sum_exp_1.scale = exp2_scale(1.0f);
    {
        const int inner = first + inner_thread;
        float exponents_2[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            exponents_2[element] = from_in_x_0[element];
        }
        sum_exp_1.add(exponents_2);
    }
    merge_lanes<1, 32>(sum_exp_1);
    SumExp *const by_warp_3 = (SumExp *)(shared_memory() + 0);
    if (inner_thread % 32 == 0) {
        by_warp_3[inner_thread / 32 * 1 + outer_thread] = sum_exp_1;
    }
    __syncthreads();
    SumExp *const merged_4 = (SumExp *)(shared_memory() + 384);
    merge_table<1024, 1, 32, 1>(merged_4, by_warp_3, 32, 1, 1, {0, -infinity()});
    __syncthreads();
    SumExp *const by_block_5 = (SumExp *)(shared_memory() + 400);
    cluster_wait();
    send_to_cluster<1024, 1, 16>(by_block_5, merged_4, share);
    cluster_arrive();
    cluster_wait();
    merge_table<1024, 1, 16, 1>(merged_4, by_block_5, 16, 1, 1, {0, -infinity()});
    __syncthreads();
    sum_exp_1 = merged_4[outer_thread];

    // Traversal 2 of 2.
    {
        const int inner = first + inner_thread;
        float output_6[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float sub_7 = from_in_x_0[element] - sum_exp_1.top;
            const float exp_8 = expf(sub_7);
            const float div_fast_9 = divide(exp_8, sum_exp_1.total(1.0f));
            output_6[element] = div_fast_9;
        }
        store<4>(&out_y[outer * 65536 + inner * 4], output_6);
    }
}
