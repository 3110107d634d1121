// Nodes: y
// Schedule: row vector=8 inner=128 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=1 occupancy=0
// Launch: 1 blocks of 128 threads, 48 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_row_y(const bool *in_seen, bf16 *__restrict__ tmp_y, int *__restrict__ tmp_first_key,
    int *__restrict__ tmp_end_key) {
    wait_for_earlier_kernels();
    admit_next_kernel();
    const int inner_thread = threadIdx.x;
    Packet<bool, 8> seen;
    const int inner = inner_thread;
    seen = load<8>(&in_seen[inner * 8]);
    Max<float> max = {-infinity()};
    Min<int> min = {2147483647};
    Max<int> max_v2 = {-2147483648};
    float y_out[8];
    #pragma unroll
    for (int element = 0; element < 8; element++) {
        const float y_select = seen[element] ? 0.0f : (-infinity());
        max.add(y_select);
        const bool test = y_select <= (-60000.0f);
        const int i32 = (int)(inner * 8 + element);
        const int select = test ? 1024 : i32;
        min.add(select);
        const int i32_v2 = (int)(inner * 8 + element + 1);
        const int select_v2 = test ? 0 : i32_v2;
        max_v2.add(select_v2);
        y_out[element] = y_select;
    }
    store<8>(&tmp_y[inner * 8], y_out);
    merge_warp(max);
    merge_lanes<32>(min);
    merge_lanes<32>(max_v2);
    auto *const by_warp = shared_array<Max<float>, 4, /*FROM=*/0, /*TO=*/16>();
    auto *const by_warp_v2 = shared_array<Min<int>, 4, /*FROM=*/16, /*TO=*/32>();
    auto *const by_warp_v3 = shared_array<Max<int>, 4, /*FROM=*/32, /*TO=*/48>();
    if (inner_thread % 32 == 0) {
        by_warp[quotient(inner_thread, 32)] = max;
        by_warp_v2[quotient(inner_thread, 32)] = min;
        by_warp_v3[quotient(inner_thread, 32)] = max_v2;
    }
    __syncthreads();
    max = merge_column</*ROWS=*/4>(&by_warp[0]);
    min = merge_column</*ROWS=*/4>(&by_warp_v2[0]);
    max_v2 = merge_column</*ROWS=*/4>(&by_warp_v3[0]);
    if (inner_thread == 0) {
        const bool test = (-10000.0f) < max.value;
        const int select = test ? min.value : 0;
        const int select_v2 = test ? max_v2.value : 1024;
        tmp_first_key[0] = select;
        tmp_end_key[0] = select_v2;
    }
}

// Nodes: y
// Schedule: attention warps=16 cluster=8 splits=1 blocks=2
// Launch: 16 blocks of 512 threads, 52224 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512) __cluster_dims__(8, 1, 1)
k1_attention_y(const bf16 *in_k, const bf16 *in_v, const int *tmp_first_key,
    const int *tmp_end_key, const bf16 *tmp_y, const bf16 *in_q, bf16 *out_y) {
    const int block = blockIdx.x;
    const int quad = threadIdx.x % 32 / 4;
    const int index = quotient(block, 8);
    const Cache<bf16, 64> keys = {&in_k[index * 65536], 64};
    const Cache<bf16, 64> values = {&in_v[index * 65536], 64};
    const int index_v2 = modulo(block, 8);
    cluster_join();
    {
        const int row_end = min(max(peek(&tmp_end_key[0]), 0), 1024);
        const KeyRange range(min(max(peek(&tmp_first_key[0]), 0), 1024), row_end, threadIdx.x / 32 * 8 + index_v2, 16 * 8);
        keys.prefetch_first(range);
        values.prefetch_first(range);
    }
    wait_for_earlier_kernels();
    const int row_end = min(tmp_end_key[0], 1024);
    const KeyRange range(min(tmp_first_key[0], 1024), row_end, threadIdx.x / 32 * 8 + index_v2, 16 * 8);
    auto *const by_warp = shared_array<Mixture<64>, 16, /*FROM=*/0, /*TO=*/34816>();
    const int index_v3 = minimum<int>(quad, 3);
    attend<bf16>(by_warp[threadIdx.x / 32], &in_q[index * 256 + index_v3 * 64], keys, values, &tmp_y[0], 0.125f, range, row_end);
    auto *const by_block = shared_array<Mixture<64>, 8, /*FROM=*/34816, /*TO=*/52224>();
    merge_attention</*WARPS=*/16, /*IN_CLUSTER=*/true>((quad < 4) ? &out_y[index * 256 + index_v3 * 64] : nullptr, by_warp, by_block, index_v2, 8);
}
