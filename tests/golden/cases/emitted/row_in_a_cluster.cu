// Nodes: y
// Schedule: row vector=4 inner=1024 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=16 splits=1 blocks=8 occupancy=0
// Launch: 128 blocks of 1024 threads, 592 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(1024) __cluster_dims__(16, 1, 1)
k0_row_y(const float *__restrict__ in_x, float *__restrict__ out_y) {
    cluster_join();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x % 16;
    const int group = blockIdx.x / 16;
    const int first = share * 1024;
    const int outer = group;

    // Traversal 1 of 2.
    Packet<float, 4> x;
    const int inner = first + inner_thread;
    x = load<4>(&in_x[outer * 65536 + inner * 4]);
    issue_loads();
    SumExp y_sum_exp = {0, -infinity()};
    y_sum_exp.scale = exp2_scale(1.0f);
    float exponents[4];
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        exponents[element] = x[element];
    }
    y_sum_exp.add(exponents);
    merge_lanes<32>(y_sum_exp);
    auto *const y_by_warp = shared_array<SumExp, 32, /*FROM=*/0, /*TO=*/384>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum_exp;
    }
    __syncthreads();
    auto *const y_merged = shared_array<SumExp, 1, /*FROM=*/384, /*TO=*/400>();
    merge_table</*THREADS=*/1024, /*CELLS=*/1, /*TEAM=*/32, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/32, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    auto *const y_by_block = shared_array<SumExp, 16, /*FROM=*/400, /*TO=*/592>();
    cluster_wait();
    send_to_cluster</*THREADS=*/1024, /*CELLS=*/1, /*CLUSTER=*/16>(y_by_block, y_merged, share);
    cluster_arrive();
    cluster_wait();
    merge_table</*THREADS=*/1024, /*CELLS=*/1, /*TEAM=*/16, /*BATCH=*/1>(
        y_merged, y_by_block, /*rows=*/16, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    y_sum_exp = y_merged[0];

    // Traversal 2 of 2.
    const float y_rough_reciprocal = rough_reciprocal(y_sum_exp.total(1.0f));
    float y_out[4];
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        const float y_sub = x[element] - y_sum_exp.top;
        const float y_exp = expf(y_sub);
        const float y_mul = y_exp * y_rough_reciprocal;
        y_out[element] = y_mul;
    }
    store<4>(&out_y[outer * 65536 + inner * 4], y_out);
}
