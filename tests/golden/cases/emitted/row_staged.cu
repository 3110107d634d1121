// Nodes: y
// Schedule: row vector=8 inner=256 outer=1 unroll=16 resident=1 lean=0 staged=1 cluster=4 splits=1 blocks=1024 occupancy=0
// Launch: 4096 blocks of 256 threads, 65696 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256) __cluster_dims__(4, 1, 1)
k0_row_y(const bf16 *__restrict__ in_x, bf16 *__restrict__ out_y) {
    cluster_arrive();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x % 4;
    const int group = blockIdx.x / 4;
    const int first = share * 4096;
    const int outer = group;

    // Traversal 1 of 2.
    auto *const x_staged = shared_array<Packet<bf16, 8>, 4096, /*FROM=*/0, /*TO=*/65536>();
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 256 + inner_thread;
        copy_async(&x_staged[part * 256 + threadIdx.x], &in_x[outer * 131072 + inner * 8]);
    }
    commit_copies();
    wait_for_copies<0>();
    SumExp y_sum_exp = {0, -infinity()};
    y_sum_exp.scale = exp2_scale(1.0f);
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 256 + inner_thread;
        float exponents[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            exponents[element] = x_staged[part * 256 + threadIdx.x][element];
        }
        y_sum_exp.add(exponents);
    }
    merge_lanes<32>(y_sum_exp);
    auto *const y_by_warp = shared_array<SumExp, 8, /*FROM=*/65536, /*TO=*/65632>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum_exp;
    }
    __syncthreads();
    auto *const y_merged = shared_array<SumExp, 1, /*FROM=*/65632, /*TO=*/65648>();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/8, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    auto *const y_by_block = shared_array<SumExp, 4, /*FROM=*/65648, /*TO=*/65696>();
    cluster_wait();
    send_to_cluster</*THREADS=*/256, /*CELLS=*/1, /*CLUSTER=*/4>(y_by_block, y_merged, share);
    cluster_arrive();
    cluster_wait();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/4, /*BATCH=*/1>(
        y_merged, y_by_block, /*rows=*/4, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    y_sum_exp = y_merged[0];

    // Traversal 2 of 2.
    const float y_log = logf(y_sum_exp.total(1.0f));
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 256 + inner_thread;
        float y_out[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            const float y_sub = x_staged[part * 256 + threadIdx.x][element] - y_sum_exp.top;
            const float y = y_sub - y_log;
            y_out[element] = y;
        }
        store<8>(&out_y[outer * 131072 + inner * 8], y_out);
    }
}
