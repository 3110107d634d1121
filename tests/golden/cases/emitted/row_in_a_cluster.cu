// Nodes: y
// Schedule: row vector=4 inner=256 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=16 splits=1 blocks=8 occupancy=0
// Launch: 128 blocks of 256 threads, 320 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256) __cluster_dims__(16, 1, 1)
k0_row_y(const float *in_x, float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    auto *const inboxes = shared_array<unsigned long long, 1, /*FROM=*/0, /*TO=*/16>();
    if (threadIdx.x < 1) open_inbox(&inboxes[threadIdx.x]);
    cluster_join();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x % 16;
    const int group = blockIdx.x / 16;
    const int first = share * 256;
    const int outer = group;

    // Traversal 1 of 2.
    Packet<float, 4> x[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4096 + inner_thread;
        x[part] = load<4>(&in_x[outer * 65536 + inner * 4]);
    }
    issue_loads();
    SumExp y_sum_exp = {0, -infinity()};
    y_sum_exp.scale = exp2_scale(1.0f);
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4096 + inner_thread;
        float exponents[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            exponents[element] = x[part][element];
        }
        y_sum_exp.add(exponents);
    }
    merge_warp_of_exponentials(y_sum_exp);
    auto *const y_by_warp = shared_array<SumExp, 8, /*FROM=*/16, /*TO=*/112>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum_exp;
    }
    __syncthreads();
    auto *const y_merged = shared_array<SumExp, 1, /*FROM=*/112, /*TO=*/128>();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/8, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    auto *const y_by_block = shared_array<SumExp, 16, /*FROM=*/128, /*TO=*/320>();
    cluster_wait();
    int posted = send_to_cluster</*THREADS=*/256, /*CELLS=*/1, /*CLUSTER=*/16>(
        y_by_block, y_merged, share, &inboxes[0]);
    wait_for_post(&inboxes[0], posted);
    y_sum_exp = y_by_block[inner_thread % 16];
    merge_lanes<16>(y_sum_exp);
    follow_first_lane<16>(y_sum_exp);

    // Traversal 2 of 2.
    const float y_rough_reciprocal = rough_reciprocal(y_sum_exp.total(1.0f));
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4096 + inner_thread;
        float y_out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float y_sub = x[part][element] - y_sum_exp.top;
            const float y_exp = expf(y_sub);
            const float y_mul = y_exp * y_rough_reciprocal;
            y_out[element] = y_mul;
        }
        store<4>(&out_y[outer * 65536 + inner * 4], y_out);
    }
}
