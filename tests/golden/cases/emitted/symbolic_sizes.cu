// Nodes: y
// Schedule: split-row vector=8 inner=256 outer=1 unroll=2 resident=0 lean=0 staged=0 cluster=1 splits=1 blocks=4096 occupancy=0
// Launch: rows*max(1, min(1056//rows, ((columns + 6)//4096) + 1)) blocks of 256 threads, 112 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_split_row_y(const bf16 *in_x, const bf16 *in_bias, unsigned char *tmp_states,
    float *__restrict__ tmp_y, float *__restrict__ tmp_y_v2, int dim_rows, int dim_columns,
    Control *control) {
    wait_for_earlier_kernels();
    admit_next_kernel();
    const int inner_thread = threadIdx.x;
    const int index = quotient(1056, dim_rows);
    const int index_v2 = quotient(dim_columns + 6, 4096);
    const int index_v3 = minimum<int>(index, index_v2 + 1);
    const int index_v4 = maximum<int>(1, index_v3);
    const int share = blockIdx.x % index_v4;
    const int group = blockIdx.x / index_v4;
    const int outer = group;
    const int index_v5 = modulo(dim_columns * outer, 8);
    SumExp y_sum_exp = {0, -infinity()};
    y_sum_exp.scale = exp2_scale(1.0f);
    const int index_v6 = quotient(dim_columns + 6, 8);
    #pragma unroll 1
    for (int first = share * 512; first < (index_v6 + 1); first += index_v4 * 512) {
        Packet<bf16, 8> x[2];
        SkewedPacket<bf16, 8> bias[2];
        #pragma unroll
        for (int part = 0; part < 2; part++) {
            const int inner = first + part * 256 + inner_thread;
            if (inner < (index_v6 + 1)) {
                const bool test = ((inner * 8) < (dim_columns + index_v5)) & ((inner * 8) < (dim_columns + index_v5 - 7));
                const bool test_v2 = (index_v5 < (inner * 8 + 1)) & test;
                if (test_v2) {
                    x[part] = load<8>(&in_x[dim_columns * outer + (-index_v5 + inner * 8)]);
                } else {
                    x[part] = {};
                    #pragma unroll
                    for (int element = 0; element < 8; element++) {
                        const bool test_v3 = (index_v5 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_v5));
                        if (test_v3) x[part].read<1>(element, &in_x[dim_columns * outer + (element - index_v5 + inner * 8)]);
                    }
                }
                const bool test_v4 = ((inner * 8) < (dim_columns + index_v5)) | ((inner * 8) < (dim_columns + index_v5 - 7));
                const int index_v7 = floor_mod<int>(-dim_columns * outer, 2);
                const bool test_v5 = ((index_v5 + index_v7) < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_v5 + index_v7 - 9));
                const bool test_v6 = test_v4 & test_v5;
                if (test_v6) {
                    bias[part].read_around(&in_bias[-index_v5 + inner * 8 - index_v7]);
                } else {
                    bias[part] = {};
                }
            }
        }
        issue_loads();
        #pragma unroll
        for (int part = 0; part < 2; part++) {
            const int inner = first + part * 256 + inner_thread;
            if (inner < (index_v6 + 1)) {
                const int index_v8 = floor_mod<int>(-dim_columns * outer, 2);
                bias[part].slide(index_v8);
                const bool test = ((inner * 8) < (dim_columns + index_v5)) & ((inner * 8) < (dim_columns + index_v5 - 7));
                const bool test_v2 = (index_v5 < (inner * 8 + 1)) & test;
                const bool test_v3 = ((index_v5 + index_v8) < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_v5 + index_v8 - 9));
                const bool test_v4 = test_v2 & test_v3;
                if (!test_v4) {
                    bias[part] = {};
                    #pragma unroll
                    for (int element = 0; element < 8; element++) {
                        const bool test_v5 = (index_v5 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_v5));
                        if (test_v5) bias[part].read<1>(element, &in_bias[element - index_v5 + inner * 8]);
                    }
                }
            }
        }
        #pragma unroll
        for (int part = 0; part < 2; part++) {
            const int inner = first + part * 256 + inner_thread;
            if (inner < (index_v6 + 1)) {
                const auto y_add = add_packets(x[part], bias[part]);
                float exponents[8];
                unsigned valid = 0;
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    exponents[element] = y_add[element];
                    const bool test = (index_v5 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_v5));
                    valid |= test << element;
                }
                y_sum_exp.add(exponents, valid);
            }
        }
    }
    merge_warp_of_exponentials(y_sum_exp);
    auto *const y_by_warp = shared_array<SumExp, 8, /*FROM=*/0, /*TO=*/96>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y_sum_exp;
    }
    __syncthreads();
    auto *const y_merged = shared_array<SumExp, 1, /*FROM=*/96, /*TO=*/112>();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/8, /*row_stride=*/1, /*cell_stride=*/1, {0, -infinity()});
    __syncthreads();
    auto *const y_by_block = (SumExp *)tmp_states + group * index_v4;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 1; cell += 256) {
        y_by_block[cell * index_v4 + share] = y_merged[cell];
    }
    if (index_v4 == 1 || arrives_last(&control->tickets[group], index_v4)) {
        if (index_v4 > 1) {
            merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
                y_merged, y_by_block, /*rows=*/index_v4, /*row_stride=*/1, /*cell_stride=*/index_v4, {0, -infinity()});
            __syncthreads();
        }
        y_sum_exp = y_merged[0];
        if (inner_thread == 0) {
            tmp_y[outer] = y_sum_exp.top;
            tmp_y_v2[outer] = y_sum_exp.total(1.0f);
        }
    }
}

// Nodes: y
// Schedule: map vector=8 inner=96 outer=2 unroll=2 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=2048 occupancy=0
// Launch: ((rows + 1)//2) + ((rows + 1)//2)*((columns + 6)//1536) blocks of 192 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(192)
k1_map_y(const bf16 *in_x, const bf16 *in_bias, const float *tmp_y, const float *tmp_y_v2,
    bf16 *out_y, int dim_columns, int dim_rows) {
    const int inner_thread = threadIdx.x % 96;
    const int outer_thread = threadIdx.x / 96;
    const int index = quotient(dim_columns + 6, 1536);
    const int share = blockIdx.x % (index + 1);
    const int group = blockIdx.x / (index + 1);
    const int first = share * 192;
    const bool live = group * 2 + outer_thread < dim_rows;
    const int outer = live ? group * 2 + outer_thread : dim_rows - 1;
    Packet<bf16, 8> x[2];
    SkewedPacket<bf16, 8> bias[2];
    const int index_v2 = quotient(dim_columns + 6, 8);
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 96 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const int index_v3 = modulo(dim_columns * outer, 8);
            const bool test = ((inner * 8) < (dim_columns + index_v3)) & ((inner * 8) < (dim_columns + index_v3 - 7));
            const bool test_v2 = (index_v3 < (inner * 8 + 1)) & test;
            if (test_v2) {
                x[part] = load<8>(&in_x[dim_columns * outer + (-index_v3 + inner * 8)]);
            } else {
                x[part] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v3 = (index_v3 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_v3));
                    if (test_v3) x[part].read<1>(element, &in_x[dim_columns * outer + (element - index_v3 + inner * 8)]);
                }
            }
            const bool test_v4 = ((inner * 8) < (dim_columns + index_v3)) | ((inner * 8) < (dim_columns + index_v3 - 7));
            const int index_v4 = floor_mod<int>(-dim_columns * outer, 2);
            const bool test_v5 = ((index_v3 + index_v4) < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_v3 + index_v4 - 9));
            const bool test_v6 = test_v4 & test_v5;
            if (test_v6) {
                bias[part].read_around(&in_bias[-index_v3 + inner * 8 - index_v4]);
            } else {
                bias[part] = {};
            }
        }
    }
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 96 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const int index_v5 = floor_mod<int>(-dim_columns * outer, 2);
            bias[part].slide(index_v5);
            const int index_v6 = modulo(dim_columns * outer, 8);
            const bool test = ((inner * 8) < (dim_columns + index_v6)) & ((inner * 8) < (dim_columns + index_v6 - 7));
            const bool test_v2 = (index_v6 < (inner * 8 + 1)) & test;
            const bool test_v3 = ((index_v6 + index_v5) < (inner * 8 + 1)) & ((inner * 8) < (dim_columns + index_v6 + index_v5 - 9));
            const bool test_v4 = test_v2 & test_v3;
            if (!test_v4) {
                bias[part] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v5 = (index_v6 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_v6));
                    if (test_v5) bias[part].read<1>(element, &in_bias[element - index_v6 + inner * 8]);
                }
            }
        }
    }
    wait_for_earlier_kernels();
    const float y = tmp_y[outer];
    const float y_v2 = tmp_y_v2[outer];
    const int index_v7 = modulo(dim_columns * outer, 8);
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 96 + inner_thread;
        if (inner < (index_v2 + 1)) {
            const auto y_add = add_packets(x[part], bias[part]);
            float y_out[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                const float y_sub = y_add[element] - y;
                const float y_exp = expf(y_sub);
                const float y_v3 = divide(y_exp, y_v2);
                y_out[element] = y_v3;
            }
            const bool test = ((inner * 8) < (dim_columns + index_v7)) & ((inner * 8) < (dim_columns + index_v7 - 7));
            const bool test_v2 = (index_v7 < (inner * 8 + 1)) & test;
            if (live && test_v2) {
                store<8>(&out_y[dim_columns * outer + (-index_v7 + inner * 8)], y_out);
            } else {
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v3 = (index_v7 < (element + inner * 8 + 1)) & ((element + inner * 8) < (dim_columns + index_v7));
                    if (live && test_v3) out_y[dim_columns * outer + (element - index_v7 + inner * 8)] = narrow<bf16>(y_out[element]);
                }
            }
        }
    }
}
