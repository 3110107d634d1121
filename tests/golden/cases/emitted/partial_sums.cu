// Nodes: product, dx, dw
// Schedule: row vector=4 inner=256 outer=2 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=264 occupancy=2
// Launch: 264 blocks of 512 threads, 12352 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512, 2)
k0_row_dx(const float *in_g, const float *in_x, float *__restrict__ out_dx,
    float *__restrict__ tmp_dw_partial) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x % 256;
    const int outer_thread = threadIdx.x / 256;
    const int group = blockIdx.x;
    float dw_partial_sums[4] = {};
    #pragma unroll 1
    for (int base = group * 2; base < 16384; base += 528) {
        const int outer = base + outer_thread;

        // Traversal 1 of 2.
        Packet<float, 4> g;
        Packet<float, 4> x;
        const int inner = inner_thread;
        g = load<4>(&in_g[outer * 1024 + inner * 4]);
        x = load<4>(&in_x[outer * 1024 + inner * 4]);
        issue_loads();
        Sum<float> dx_sum = {0.0f};
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float product = g[element] * x[element];
            dx_sum.add(product);
            dw_partial_sums[element] += product;
        }
        merge_lanes<32>(dx_sum);
        auto *const dx_by_warp = shared_array<Sum<float>, 16, /*FROM=*/0, /*TO=*/64>();
        if (inner_thread % 32 == 0) {
            dx_by_warp[quotient(inner_thread, 32) * 2 + outer_thread] = dx_sum;
        }
        __syncthreads();
        dx_sum = merge_column</*ROWS=*/8, /*STRIDE=*/2>(&dx_by_warp[outer_thread]);

        // Traversal 2 of 2.
        const float dx_div = dx_sum.value / 1024.0f;
        float dx_out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float dx = g[element] - dx_div;
            dx_out[element] = dx;
        }
        store<4>(&out_dx[outer * 1024 + inner * 4], dx_out);
        __syncthreads();
    }
    admit_next_kernel();
    auto *const by_row = shared_array<Sum<float>, 2048, /*FROM=*/64, /*TO=*/8256>();
    auto *const merged = shared_array<Sum<float>, 1024, /*FROM=*/8256, /*TO=*/12352>();
    __syncthreads();
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        by_row[outer_thread * 1024 + element * 256 + inner_thread] = {dw_partial_sums[element]};
    }
    __syncthreads();
    merge_table</*THREADS=*/512, /*CELLS=*/1024, /*TEAM=*/1, /*BATCH=*/2>(
        merged, by_row, /*rows=*/2, /*row_stride=*/1024, /*cell_stride=*/1, {0});
    __syncthreads();
    const int inner = inner_thread;
    float out[4];
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        out[element] = merged[element * 256 + inner_thread].value;
    }
    if (outer_thread == 0) store<4>(&tmp_dw_partial[inner * 4 + group * 1024], out);
}

// Nodes: dw
// Schedule: column vector=4 inner=64 outer=4 unroll=5 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=64 occupancy=0
// Launch: 64 blocks of 256 threads, 576 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k1_column_dw(const float *tmp_dw_partial, float *__restrict__ out_dw) {
    wait_for_earlier_kernels();
    const int outer_thread = threadIdx.x % 4;
    const int inner_thread = threadIdx.x / 4;
    const int group = blockIdx.x;
    const int outer = group * 4 + outer_thread;
    Packet<float, 4> dw_partial[5];
    #pragma unroll
    for (int part = 0; part < 5; part++) {
        const int inner = part * 64 + inner_thread;
        if (inner < 264) {
            dw_partial[part] = load<4>(&tmp_dw_partial[inner * 1024 + outer * 4]);
        }
    }
    Sum<float> sum[4];
    for (auto &state : sum) state = {0.0f};
    #pragma unroll
    for (int part = 0; part < 5; part++) {
        const int inner = part * 64 + inner_thread;
        if (inner < 264) {
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                sum[element].add(dw_partial[part][element]);
            }
        }
    }
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        merge_lanes<8, /*STRIDE=*/4>(sum[element]);
    }
    auto *const by_warp = shared_array<Sum<float>, 128, /*FROM=*/0, /*TO=*/512>();
    if (inner_thread % 8 == 0) {
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            by_warp[quotient(inner_thread, 8) * 16 + element * 4 + outer_thread] = sum[element];
        }
    }
    __syncthreads();
    auto *const merged = shared_array<Sum<float>, 16, /*FROM=*/512, /*TO=*/576>();
    merge_table</*THREADS=*/256, /*CELLS=*/16, /*TEAM=*/8, /*BATCH=*/1>(
        merged, by_warp, /*rows=*/8, /*row_stride=*/16, /*cell_stride=*/1, {0.0f});
    __syncthreads();
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        sum[element] = merged[element * 4 + outer_thread];
    }
    if (inner_thread == 0) {
        float out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            out[element] = sum[element].value;
        }
        store<4>(&out_dw[outer * 4], out);
    }
}
