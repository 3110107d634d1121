// Nodes: y
// Schedule: row vector=8 inner=352 outer=1 unroll=3 resident=1 lean=0 staged=1 cluster=2 splits=1 blocks=4096 occupancy=0
// Launch: 2*rows blocks of 352 threads, 17088 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(352) __cluster_dims__(2, 1, 1)
k0_row_y(const bf16 *__restrict__ in_x, const bf16 *__restrict__ in_bias,
    bf16 *__restrict__ out_y, int dim_rows, int dim_columns) {
    cluster_arrive();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x % 2;
    const int group = blockIdx.x / 2;
    const int first = share * 352;
    const int outer = group;

    // Traversal 1 of 2.
    const int index = modulo(dim_columns * outer, 8);
    auto *const x_staged = shared_array<Packet<bf16, 8>, 1056, /*FROM=*/0, /*TO=*/16896>();
    const int index_v2 = quotient(dim_columns + 6, 8);
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const bool test = ((inner * 8) < (dim_columns + index)) & ((inner * 8) < (dim_columns + index - 7));
            const bool test_v2 = (index < (inner * 8 + 1)) & test;
            if (test_v2) {
                copy_async(&x_staged[part * 352 + threadIdx.x], &in_x[dim_columns * outer + (-index + inner * 8)]);
            } else {
                x_staged[part * 352 + threadIdx.x] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v3 = (index < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index));
                    if (test_v3) x_staged[part * 352 + threadIdx.x].read<1>(element, &in_x[dim_columns * outer + (element - index + inner * 8)]);
                }
            }
        }
    }
    commit_copies();
    wait_for_copies<0>();
    SkewedPacket<bf16, 8> bias[3];
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const bool test = ((inner * 8) < (dim_columns + index)) | ((inner * 8) < (dim_columns + index - 7));
            const int index_v3 = floor_mod<int>(-dim_columns * outer, 2);
            const bool test_v2 = ((index + index_v3) < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index + index_v3 - 9));
            const bool test_v3 = test & test_v2;
            if (test_v3) {
                bias[part].read_around(&in_bias[-index + inner * 8 - index_v3]);
            } else {
                bias[part] = {};
            }
        }
    }
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const int index_v4 = floor_mod<int>(-dim_columns * outer, 2);
            bias[part].slide(index_v4);
            const bool test = ((inner * 8) < (dim_columns + index)) & ((inner * 8) < (dim_columns + index - 7));
            const bool test_v2 = (index < (inner * 8 + 1)) & test;
            const bool test_v3 = ((index + index_v4) < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index + index_v4 - 9));
            const bool test_v4 = test_v2 & test_v3;
            if (!test_v4) {
                bias[part] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v5 = (index < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index));
                    if (test_v5) bias[part].read<1>(element, &in_bias[element - index + inner * 8]);
                }
            }
        }
    }
    SumExp y_sum_exp = {0, -infinity()};
    y_sum_exp.scale = exp2_scale(1.0f);
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const auto y_add = add_packets(x_staged[part * 352 + threadIdx.x], bias[part]);
            float exponents[8];
            unsigned valid = 0;
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                exponents[element] = y_add[element];
                const bool test = (index < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index));
                valid |= test << element;
            }
            y_sum_exp.add(exponents, valid);
            float y_to_hold[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                y_to_hold[element] = y_add[element];
            }
            x_staged[part * 352 + threadIdx.x] = pack<bf16>(y_to_hold);
        }
    }
    merge_lanes<32>(y_sum_exp);
    auto *const y_by_warp = shared_array<SumExp, 11, /*FROM=*/16896, /*TO=*/17040>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum_exp;
    }
    __syncthreads();
    auto *const y_merged = shared_array<SumExp, 1, /*FROM=*/17040, /*TO=*/17056>();
    merge_table</*THREADS=*/352, /*CELLS=*/1, /*TEAM=*/16, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/11, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    auto *const y_by_block = shared_array<SumExp, 2, /*FROM=*/17056, /*TO=*/17088>();
    cluster_wait();
    send_to_cluster</*THREADS=*/352, /*CELLS=*/1, /*CLUSTER=*/2>(y_by_block, y_merged, share);
    cluster_arrive();
    cluster_wait();
    merge_table</*THREADS=*/352, /*CELLS=*/1, /*TEAM=*/2, /*BATCH=*/1>(
        y_merged, y_by_block, /*rows=*/2, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    y_sum_exp = y_merged[0];

    // Traversal 2 of 2.
    const float y_rough_reciprocal = rough_reciprocal(y_sum_exp.total(1.0f));
    #pragma unroll
    for (int part = 0; part < 3; part++) {
        const int inner = first + part * 704 + inner_thread;
        if (inner < (index_v2 + 1)) {
            float y_out[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                const float y_sub = x_staged[part * 352 + threadIdx.x][element] - y_sum_exp.top;
                const float y_exp = expf(y_sub);
                const float y = y_exp * y_rough_reciprocal;
                y_out[element] = y;
            }
            const bool test = (index < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index));
            const bool test_v2 = test & ((inner * 8) < (dim_columns + index - 7));
            if (test_v2) {
                store<8>(&out_y[dim_columns * outer + (-index + inner * 8)], y_out);
            } else {
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v3 = (index < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index));
                    if (test_v3) out_y[dim_columns * outer + (element - index + inner * 8)] = narrow<bf16>(y_out[element]);
                }
            }
        }
    }
}
