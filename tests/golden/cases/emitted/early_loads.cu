// Nodes: centred
// Schedule: row vector=4 inner=1024 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=256 occupancy=0
// Launch: 256 blocks of 1024 threads, 144 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(1024)
k0_row_centred(const float *__restrict__ in_y, float *__restrict__ tmp_centred) {
    admit_next_kernel();
    const int inner_thread = threadIdx.x;
    const int group = blockIdx.x;
    const int outer = group;
    Packet<float, 4> y;
    const int inner = inner_thread;
    y = load<4>(&in_y[outer * 4096 + inner * 4]);
    Sum<float> centred_sum = {0.0f};
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        centred_sum.add(y[element]);
    }
    merge_lanes<32>(centred_sum);
    auto *const centred_by_warp = shared_array<Sum<float>, 32, /*FROM=*/0, /*TO=*/128>();
    if (inner_thread % 32 == 0) {
        centred_by_warp[quotient(inner_thread, 32)] = centred_sum;
    }
    __syncthreads();
    auto *const centred_merged = shared_array<Sum<float>, 1, /*FROM=*/128, /*TO=*/144>();
    merge_table</*THREADS=*/1024, /*CELLS=*/1, /*TEAM=*/32, /*BATCH=*/1>(
        centred_merged, centred_by_warp, /*rows=*/32, /*row_stride=*/1, /*cell_stride=*/1, {0.0f});
    __syncthreads();
    centred_sum = centred_merged[0];
    if (inner_thread == 0) {
        const float centred_div = centred_sum.value / 4096.0f;
        tmp_centred[outer] = centred_div;
    }
}

// Nodes: centred, top
// Schedule: column vector=4 inner=64 outer=8 unroll=2 resident=1 lean=0 staged=0 cluster=1 splits=32 blocks=8 occupancy=0
// Launch: 256 blocks of 512 threads, 2304 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k1_column_centred(const float *in_y, const float *tmp_centred, float *out_centred,
    unsigned char *tmp_states, float *tmp_top, Control *control) {
    const int outer_thread = threadIdx.x % 8;
    const int inner_thread = threadIdx.x / 8;
    const int group = blockIdx.x % 8;
    const int share = blockIdx.x / 8;
    const int first = share * 128;
    const int outer = group * 8 + outer_thread;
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
        merge_lanes<4, /*STRIDE=*/8>(top[element]);
    }
    auto *const top_by_warp = shared_array<Max<float>, 544, /*FROM=*/0, /*TO=*/2176>();
    if (inner_thread % 4 == 0) {
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            top_by_warp[quotient(inner_thread, 4) * 34 + element * 8 + outer_thread] = top[element];
        }
    }
    __syncthreads();
    auto *const top_merged = shared_array<Max<float>, 32, /*FROM=*/2176, /*TO=*/2304>();
    merge_table</*THREADS=*/512, /*CELLS=*/32, /*TEAM=*/16, /*BATCH=*/1>(
        top_merged, top_by_warp, /*rows=*/16, /*row_stride=*/34, /*cell_stride=*/1, {-infinity()});
    __syncthreads();
    auto *const top_by_block = (Max<float> *)tmp_states + group * 32 * 32;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 32; cell += 512) {
        top_by_block[cell * 32 + share] = top_merged[cell];
    }
    if (arrives_last(&control->tickets[group], 32)) {
        merge_table</*THREADS=*/512, /*CELLS=*/32, /*TEAM=*/16, /*BATCH=*/2>(
            top_merged, top_by_block, /*rows=*/32, /*row_stride=*/1, /*cell_stride=*/32, {-infinity()});
        __syncthreads();
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            top[element] = top_merged[element * 8 + outer_thread];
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
