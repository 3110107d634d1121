// Nodes: y
// Schedule: row vector=8 inner=256 outer=1 unroll=16 resident=1 lean=0 staged=1 cluster=4 splits=1 blocks=1024 occupancy=0
// Launch: 4096 blocks of 256 threads, 65712 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256) __cluster_dims__(4, 1, 1)
k0_row_y(const bf16 *in_x, bf16 *__restrict__ out_y) {
    wait_for_earlier_kernels();
    auto *const inboxes = shared_array<unsigned long long, 1, /*FROM=*/0, /*TO=*/16>();
    if (threadIdx.x < 1) open_inbox(&inboxes[threadIdx.x]);
    cluster_join();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x % 4;
    const int group = blockIdx.x / 4;
    const int first = share * 256;
    const int outer = group;

    // Traversal 1 of 2.
    auto *const x_staged = shared_array<Packet<bf16, 8>, 4096, /*FROM=*/16, /*TO=*/65552>();
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 1024 + inner_thread;
        copy_async(&x_staged[part * 256 + threadIdx.x], &in_x[outer * 131072 + inner * 8]);
    }
    commit_copies();
    const int later = outer + 25;
    if (later < 1024) {
        #pragma unroll
        for (int part = 0; part < 16; part++) {
            const int inner = first + part * 1024 + inner_thread;
            prefetch(&in_x[later * 131072 + inner * 8]);
        }
    }
    wait_for_copies<0>();
    SumExp y_sum_exp = {0, -infinity()};
    y_sum_exp.scale = exp2_scale(1.0f);
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 1024 + inner_thread;
        float exponents[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            exponents[element] = x_staged[part * 256 + threadIdx.x][element];
        }
        y_sum_exp.add(exponents);
    }
    merge_warp_of_exponentials(y_sum_exp);
    auto *const y_by_warp = shared_array<SumExp, 8, /*FROM=*/65552, /*TO=*/65648>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum_exp;
    }
    __syncthreads();
    auto *const y_merged = shared_array<SumExp, 1, /*FROM=*/65648, /*TO=*/65664>();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/8, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    auto *const y_by_block = shared_array<SumExp, 4, /*FROM=*/65664, /*TO=*/65712>();
    cluster_wait();
    int posted = send_to_cluster</*THREADS=*/256, /*CELLS=*/1, /*CLUSTER=*/4>(
        y_by_block, y_merged, share, &inboxes[0]);
    wait_for_post(&inboxes[0], posted);
    y_sum_exp = merge_column</*ROWS=*/4>(&y_by_block[0]);

    // Traversal 2 of 2.
    const float y_log = logf(y_sum_exp.total(1.0f));
    #pragma unroll
    for (int part = 0; part < 16; part++) {
        const int inner = first + part * 1024 + inner_thread;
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
