// Nodes: y
// Schedule: row vector=8 inner=352 outer=1 unroll=3 resident=1 lean=0 staged=1 cluster=2 splits=1 blocks=4096 occupancy=0 compute_bound=0
// Launch: 2*rows blocks of 352 threads, 17088 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(352) __cluster_dims__(2, 1, 1)
k0_row_y(const bf16 *__restrict__ in_x, const bf16 *__restrict__ in_bias,
    bf16 *__restrict__ out_y, int dim_rows, int dim_columns) {
    cluster_arrive();
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x % 2;
    const int group = blockIdx.x / 2;
    const int first = (int)share * 352;
    const int outer = group + outer_thread;

    // Traversal 1 of 2.
    const int index_0 = modulo(dim_columns * outer, 8);
    Packet<bf16, 8> *const stage_1 = (Packet<bf16, 8> *)(shared_memory() + 0);
    const int index_2 = quotient(dim_columns + 6, 8);
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_2 + 1)) {
            const bool and_3 = (index_0 < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_0));
            const bool and_4 = and_3 & ((inner * 8) < (dim_columns + index_0 - 7));
            if (and_4) {
                copy_async(&stage_1[part * 352 + threadIdx.x], &in_x[dim_columns * outer + (-index_0 + inner * 8)]);
            } else {
                stage_1[part * 352 + threadIdx.x] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool and_5 = (index_0 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_0));
                    if (and_5) stage_1[part * 352 + threadIdx.x].read<1>(element, &in_x[dim_columns * outer + (element - index_0 + inner * 8)]);
                }
            }
        }
    }
    commit_copies();
    wait_for_copies<0>();
    Packet<bf16, 8> from_in_bias_6[3];
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_2 + 1)) {
            const bool and_7 = (index_0 < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_0));
            const bool and_8 = and_7 & ((inner * 8) < (dim_columns + index_0 - 7));
            if (and_8) {
                from_in_bias_6[part] = load<8, 1>(&in_bias[-index_0 + inner * 8]);
            } else {
                from_in_bias_6[part] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool and_9 = (index_0 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_0));
                    if (and_9) from_in_bias_6[part].read<1>(element, &in_bias[element - index_0 + inner * 8]);
                }
            }
        }
    }
    SumExp sum_exp_10 = {0, -infinity()};
    sum_exp_10.scale = exp2_scale(1.0f);
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_2 + 1)) {
            const auto packet_12 = add_packets(stage_1[part * 352 + threadIdx.x], from_in_bias_6[part]);
            float exponents_13[8];
            unsigned exponents_13_valid = 0;
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                exponents_13[element] = packet_12[element];
                const bool and_14 = (index_0 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_0));
                exponents_13_valid |= and_14 << element;
            }
            sum_exp_10.add(exponents_13, exponents_13_valid);
            float to_hold_0[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                to_hold_0[element] = packet_12[element];
            }
            stage_1[part * 352 + threadIdx.x] = pack<bf16>(to_hold_0);
        }
    }
    merge_lanes<1, 32>(sum_exp_10);
    SumExp *const by_warp_15 = (SumExp *)(shared_memory() + 16896);
    if (inner_thread % 32 == 0) {
        by_warp_15[inner_thread / 32 * 1 + outer_thread] = sum_exp_10;
    }
    __syncthreads();
    SumExp *const merged_16 = (SumExp *)(shared_memory() + 17040);
    merge_table<352, 1, 16, 1>(merged_16, by_warp_15, 11, 1, 1, {0, -infinity()});
    __syncthreads();
    SumExp *const by_block_17 = (SumExp *)(shared_memory() + 17056);
    cluster_wait();
    send_to_cluster<352, 1, 2>(by_block_17, merged_16, share);
    cluster_arrive();
    cluster_wait();
    merge_table<352, 1, 2, 1>(merged_16, by_block_17, 2, 1, 1, {0, -infinity()});
    __syncthreads();
    sum_exp_10 = merged_16[outer_thread];

    // Traversal 2 of 2.
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_2 + 1)) {
            float output_18[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                const float sub_19 = stage_1[part * 352 + threadIdx.x][element] - sum_exp_10.top;
                const float exp_20 = expf(sub_19);
                const float div_fast_21 = divide(exp_20, sum_exp_10.total(1.0f));
                output_18[element] = div_fast_21;
            }
            const bool and_22 = (index_0 < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_0));
            const bool and_23 = and_22 & ((inner * 8) < (dim_columns + index_0 - 7));
            if (and_23) {
                store<8>(&out_y[dim_columns * outer + (-index_0 + inner * 8)], output_18);
            } else {
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool and_24 = (index_0 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_0));
                    if (and_24) out_y[dim_columns * outer + (element - index_0 + inner * 8)] = narrow<bf16>(output_18[element]);
                }
            }
        }
    }
}
