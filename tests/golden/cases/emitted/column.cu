// Nodes: y
// Schedule: column vector=4 inner=32 outer=16 unroll=4 resident=0 lean=0 staged=0 cluster=1 splits=24 blocks=16 occupancy=0
// Launch: 384 blocks of 512 threads, 4608 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k0_column_y(const bf16 *in_x, unsigned char *tmp_states, bf16 *__restrict__ out_y,
    Control *control) {
    wait_for_earlier_kernels();
    const int outer_thread = threadIdx.x % 16;
    const int inner_thread = threadIdx.x / 16;
    const int group = blockIdx.x % 16;
    const int share = blockIdx.x / 16;
    const int outer = group * 16 + outer_thread;
    Sum<float> y[4];
    for (auto &state : y) state = {0.0f};
    #pragma unroll 1
    for (int first = share * 128; first < 16384; first += 3072) {
        Packet<bf16, 4> x[4];
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 32 + inner_thread;
            x[part] = load<4>(&in_x[outer * 4 + inner * 1024]);
        }
        issue_loads();
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 32 + inner_thread;
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                y[element].add(x[part][element]);
            }
        }
    }
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        merge_lanes<2, /*STRIDE=*/16>(y[element]);
    }
    auto *const y_by_warp = shared_array<Sum<float>, 1088, /*FROM=*/0, /*TO=*/4352>();
    if (inner_thread % 2 == 0) {
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            y_by_warp[quotient(inner_thread, 2) * 68 + element * 16 + outer_thread] = y[element];
        }
    }
    __syncthreads();
    auto *const y_merged = shared_array<Sum<float>, 64, /*FROM=*/4352, /*TO=*/4608>();
    merge_table</*THREADS=*/512, /*CELLS=*/64, /*TEAM=*/8, /*BATCH=*/2>(
        y_merged, y_by_warp, /*rows=*/16, /*row_stride=*/68, /*cell_stride=*/1, {0.0f});
    __syncthreads();
    auto *const y_by_block = (Sum<float> *)tmp_states + group * 24 * 64;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 64; cell += 512) {
        y_by_block[cell * 24 + share] = y_merged[cell];
    }
    if (arrives_last(&control->tickets[group], 24)) {
        merge_table</*THREADS=*/512, /*CELLS=*/64, /*TEAM=*/8, /*BATCH=*/3>(
            y_merged, y_by_block, /*rows=*/24, /*row_stride=*/1, /*cell_stride=*/24, {0.0f});
        __syncthreads();
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            y[element] = y_merged[element * 16 + outer_thread];
        }
        if (inner_thread == 0) {
            float y_out[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                y_out[element] = y[element].value;
            }
            store<4>(&out_y[outer * 4], y_out);
        }
    }
}
