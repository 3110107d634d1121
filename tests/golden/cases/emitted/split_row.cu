// Nodes: y
// Schedule: split-row vector=4 inner=256 outer=1 unroll=4 resident=0 lean=0 staged=0 cluster=1 splits=1024 blocks=1 occupancy=0
// Launch: 1024 blocks of 256 threads, 48 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_split_row_y(const float *in_x, unsigned char *tmp_states, float *__restrict__ out_y,
    Control *control) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x;
    Sum<float> y = {0.0f};
    #pragma unroll 1
    for (int first = share * 1024; first < 4194304; first += 1048576) {
        Packet<float, 4> x[4];
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 256 + inner_thread;
            x[part] = load<4>(&in_x[inner * 4]);
        }
        issue_loads();
        #pragma unroll
        for (int part = 0; part < 4; part++) {
            const int inner = first + part * 256 + inner_thread;
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                y.value = fmaf(x[part][element], x[part][element], y.value);
            }
        }
    }
    merge_lanes<32>(y);
    auto *const y_by_warp = shared_array<Sum<float>, 8, /*FROM=*/0, /*TO=*/32>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y;
    }
    __syncthreads();
    auto *const y_merged = shared_array<Sum<float>, 1, /*FROM=*/32, /*TO=*/48>();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
        y_merged, y_by_warp, /*rows=*/8, /*row_stride=*/1, /*cell_stride=*/1, {0.0f});
    __syncthreads();
    auto *const y_by_block = (Sum<float> *)tmp_states;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 1; cell += 256) {
        y_by_block[cell * 1024 + share] = y_merged[cell];
    }
    if (arrives_last(&control->tickets[0], 1024)) {
        merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/32, /*BATCH=*/16>(
            y_merged, y_by_block, /*rows=*/1024, /*row_stride=*/1, /*cell_stride=*/1024, {0.0f});
        __syncthreads();
        y = y_merged[0];
        if (inner_thread == 0) {
            out_y[0] = y.value;
        }
    }
}
