// Nodes: centred
// Schedule: row vector=4 inner=256 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=256 occupancy=0
// Launch: 256 blocks of 256 threads, 32 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_row_centred(const float *in_y, float *__restrict__ tmp_centred) {
    wait_for_earlier_kernels();
    admit_next_kernel();
    const int inner_thread = threadIdx.x;
    const int group = blockIdx.x;
    const int outer = group;
    Packet<float, 4> y[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 256 + inner_thread;
        y[part] = load<4>(&in_y[outer * 4096 + inner * 4]);
    }
    Sum<float> centred_sum = {0.0f};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 256 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            centred_sum.add(y[part][element]);
        }
    }
    merge_lanes<32>(centred_sum);
    auto *const centred_by_warp = shared_array<Sum<float>, 8, /*FROM=*/0, /*TO=*/32>();
    if (inner_thread % 32 == 0) {
        centred_by_warp[quotient(inner_thread, 32)] = centred_sum;
    }
    __syncthreads();
    centred_sum = merge_column</*ROWS=*/8>(&centred_by_warp[0]);
    if (inner_thread == 0) {
        const float centred_div = centred_sum.value / 4096.0f;
        tmp_centred[outer] = centred_div;
    }
}

// Nodes: centred, top
// Schedule: column vector=4 inner=64 outer=4 unroll=2 resident=1 lean=0 staged=0 cluster=1 splits=32 blocks=16 occupancy=4
// Launch: 512 blocks of 256 threads, 576 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256, 4)
k1_column_centred(const float *in_y, const float *tmp_centred, float *out_centred,
    unsigned char *tmp_states, float *tmp_top, Control *control) {
    const int outer_thread = threadIdx.x % 4;
    const int inner_thread = threadIdx.x / 4;
    const int group = blockIdx.x % 16;
    const int share = blockIdx.x / 16;
    const int first = share * 128;
    const int outer = group * 4 + outer_thread;
    Packet<float, 4> y[2];
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 64 + inner_thread;
        y[part] = load<4>(&in_y[inner * 256 + outer * 4]);
    }
    wait_for_earlier_kernels();
    admit_next_kernel();
    float centred[2];
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 64 + inner_thread;
        const int index = quotient(inner, 16);
        centred[part] = tmp_centred[index];
    }
    Max<float> top[4];
    for (auto &state : top) state = {-infinity()};
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 64 + inner_thread;
        float centred_out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float centred_sub = y[part][element] - centred[part];
            const float centred_erf = error_function(centred_sub);
            const float centred_v2 = tanhf(centred_erf);
            top[element].add(centred_v2);
            centred_out[element] = centred_v2;
        }
        store<4>(&out_centred[inner * 256 + outer * 4], centred_out);
    }
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        merge_lanes<8, /*STRIDE=*/4>(top[element]);
    }
    auto *const top_by_warp = shared_array<Max<float>, 128, /*FROM=*/0, /*TO=*/512>();
    if (inner_thread % 8 == 0) {
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            top_by_warp[quotient(inner_thread, 8) * 16 + element * 4 + outer_thread] = top[element];
        }
    }
    __syncthreads();
    auto *const top_merged = shared_array<Max<float>, 16, /*FROM=*/512, /*TO=*/576>();
    merge_table</*THREADS=*/256, /*CELLS=*/16, /*TEAM=*/8, /*BATCH=*/1>(
        top_merged, top_by_warp, /*rows=*/8, /*row_stride=*/16, /*cell_stride=*/1, {-infinity()});
    __syncthreads();
    auto *const top_by_block = (Max<float> *)tmp_states + group * 32 * 16;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 16; cell += 256) {
        top_by_block[cell * 32 + share] = top_merged[cell];
    }
    if (arrives_last(&control->tickets[group], 32)) {
        merge_table</*THREADS=*/256, /*CELLS=*/16, /*TEAM=*/16, /*BATCH=*/2>(
            top_merged, top_by_block, /*rows=*/32, /*row_stride=*/1, /*cell_stride=*/32, {-infinity()});
        __syncthreads();
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            top[element] = top_merged[element * 4 + outer_thread];
        }
        if (inner_thread == 0) {
            float top_out[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                top_out[element] = top[element].value;
            }
            store<4>(&tmp_top[outer * 4], top_out);
        }
    }
}

// Nodes: out
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1024 blocks=1 occupancy=0
// Launch: 1024 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k2_map_out(const float *in_x, const float *tmp_top, const float *out_centred, float *out_out) {
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x;
    const int first = share * 256;
    Packet<float, 4> x;
    const int inner = first + inner_thread;
    x = load<4>(&in_x[inner * 4]);
    wait_for_earlier_kernels();
    Packet<float, 4> top;
    Packet<float, 4> centred;
    const int index = modulo(inner, 64);
    top = load<4>(&tmp_top[index * 4]);
    const int index_v2 = quotient(inner, 64);
    centred = load<4>(&out_centred[index * 4 - index_v2 * 256 + 1048320]);
    float out_out_v2[4];
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        const float out = fmaf(x[element], top[element], centred[element]);
        out_out_v2[element] = out;
    }
    store<4>(&out_out[inner * 4], out_out_v2);
}
