// Nodes: hidden
// Schedule: row vector=16 inner=128 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=512 occupancy=0 dots=8
// Launch: 512 blocks of 128 threads, 144 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_row_hidden(const bf16 *in_x, const bf16 *in_gain, const signed char *in_up,
    bf16 *__restrict__ tmp_hidden) {
    wait_for_earlier_kernels();
    admit_next_kernel();
    const int inner_thread = threadIdx.x;
    const int group = blockIdx.x;
    const int outer = group;

    // Traversal 1 of 2.
    Packet<bf16, 16> x;
    Packet<bf16, 16> gain;
    Packet<signed char, 16> up;
    Packet<signed char, 16> up_v2;
    Packet<signed char, 16> up_v3;
    Packet<signed char, 16> up_v4;
    Packet<signed char, 16> up_v5;
    Packet<signed char, 16> up_v6;
    Packet<signed char, 16> up_v7;
    Packet<signed char, 16> up_v8;
    const int inner = inner_thread;
    x = load<16, /*WIDTH=*/8>(&in_x[inner * 16]);
    gain = load<16, /*WIDTH=*/8>(&in_gain[inner * 16]);
    up = load_once<16>(&in_up[outer * 16384 + inner * 16]);
    up_v2 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 2048]);
    up_v3 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 4096]);
    up_v4 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 6144]);
    up_v5 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 8192]);
    up_v6 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 10240]);
    up_v7 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 12288]);
    up_v8 = load_once<16>(&in_up[outer * 16384 + inner * 16 + 14336]);
    issue_loads();
    Sum<float> hidden_sum = {0.0f};
    #pragma unroll
    for (int element = 0; element < 16; element++) {
        const float hidden_mul = x[element] * x[element];
        hidden_sum.add(hidden_mul);
    }
    merge_lanes<32>(hidden_sum);
    auto *const hidden_by_warp = shared_array<Sum<float>, 4, /*FROM=*/0, /*TO=*/16>();
    if (inner_thread % 32 == 0) {
        hidden_by_warp[quotient(inner_thread, 32)] = hidden_sum;
    }
    __syncthreads();
    hidden_sum = merge_column</*ROWS=*/4>(&hidden_by_warp[0]);

    // Traversal 2 of 2.
    const float hidden_div = hidden_sum.value / 2048.0f;
    const float hidden_add = hidden_div + 1e-05f;
    const float hidden_rsqrt = rsqrtf(hidden_add);
    Sum<float> hidden_dot = {0};
    Sum<float> hidden_dot_v2 = {0};
    Sum<float> hidden_dot_v3 = {0};
    Sum<float> hidden_dot_v4 = {0};
    Sum<float> hidden_dot_v5 = {0};
    Sum<float> hidden_dot_v6 = {0};
    Sum<float> hidden_dot_v7 = {0};
    Sum<float> hidden_dot_v8 = {0};
    #pragma unroll
    for (int element = 0; element < 16; element++) {
        const float hidden_mul = x[element] * hidden_rsqrt;
        const float hidden_mul_v2 = hidden_mul * gain[element];
        const float hidden_bf16 = bf16::round(hidden_mul_v2);
        const float hidden_bf16_v2 = byte_to_float(up, element);
        hidden_dot.value = fmaf(hidden_bf16, hidden_bf16_v2, hidden_dot.value);
        const float hidden_bf16_v3 = byte_to_float(up_v2, element);
        hidden_dot_v2.value = fmaf(hidden_bf16, hidden_bf16_v3, hidden_dot_v2.value);
        const float hidden_bf16_v4 = byte_to_float(up_v3, element);
        hidden_dot_v3.value = fmaf(hidden_bf16, hidden_bf16_v4, hidden_dot_v3.value);
        const float hidden_bf16_v5 = byte_to_float(up_v4, element);
        hidden_dot_v4.value = fmaf(hidden_bf16, hidden_bf16_v5, hidden_dot_v4.value);
        const float hidden_bf16_v6 = byte_to_float(up_v5, element);
        hidden_dot_v5.value = fmaf(hidden_bf16, hidden_bf16_v6, hidden_dot_v5.value);
        const float hidden_bf16_v7 = byte_to_float(up_v6, element);
        hidden_dot_v6.value = fmaf(hidden_bf16, hidden_bf16_v7, hidden_dot_v6.value);
        const float hidden_bf16_v8 = byte_to_float(up_v7, element);
        hidden_dot_v7.value = fmaf(hidden_bf16, hidden_bf16_v8, hidden_dot_v7.value);
        const float hidden_bf16_v9 = byte_to_float(up_v8, element);
        hidden_dot_v8.value = fmaf(hidden_bf16, hidden_bf16_v9, hidden_dot_v8.value);
    }
    merge_lanes<32>(hidden_dot);
    merge_lanes<32>(hidden_dot_v2);
    merge_lanes<32>(hidden_dot_v3);
    merge_lanes<32>(hidden_dot_v4);
    merge_lanes<32>(hidden_dot_v5);
    merge_lanes<32>(hidden_dot_v6);
    merge_lanes<32>(hidden_dot_v7);
    merge_lanes<32>(hidden_dot_v8);
    auto *const hidden_by_warp_v2 = shared_array<Sum<float>, 4, /*FROM=*/16, /*TO=*/32>();
    auto *const hidden_by_warp_v3 = shared_array<Sum<float>, 4, /*FROM=*/32, /*TO=*/48>();
    auto *const hidden_by_warp_v4 = shared_array<Sum<float>, 4, /*FROM=*/48, /*TO=*/64>();
    auto *const hidden_by_warp_v5 = shared_array<Sum<float>, 4, /*FROM=*/64, /*TO=*/80>();
    auto *const hidden_by_warp_v6 = shared_array<Sum<float>, 4, /*FROM=*/80, /*TO=*/96>();
    auto *const hidden_by_warp_v7 = shared_array<Sum<float>, 4, /*FROM=*/96, /*TO=*/112>();
    auto *const hidden_by_warp_v8 = shared_array<Sum<float>, 4, /*FROM=*/112, /*TO=*/128>();
    auto *const hidden_by_warp_v9 = shared_array<Sum<float>, 4, /*FROM=*/128, /*TO=*/144>();
    if (inner_thread % 32 == 0) {
        hidden_by_warp_v2[quotient(inner_thread, 32)] = hidden_dot;
        hidden_by_warp_v3[quotient(inner_thread, 32)] = hidden_dot_v2;
        hidden_by_warp_v4[quotient(inner_thread, 32)] = hidden_dot_v3;
        hidden_by_warp_v5[quotient(inner_thread, 32)] = hidden_dot_v4;
        hidden_by_warp_v6[quotient(inner_thread, 32)] = hidden_dot_v5;
        hidden_by_warp_v7[quotient(inner_thread, 32)] = hidden_dot_v6;
        hidden_by_warp_v8[quotient(inner_thread, 32)] = hidden_dot_v7;
        hidden_by_warp_v9[quotient(inner_thread, 32)] = hidden_dot_v8;
    }
    __syncthreads();
    hidden_dot = merge_column</*ROWS=*/4>(&hidden_by_warp_v2[0]);
    hidden_dot_v2 = merge_column</*ROWS=*/4>(&hidden_by_warp_v3[0]);
    hidden_dot_v3 = merge_column</*ROWS=*/4>(&hidden_by_warp_v4[0]);
    hidden_dot_v4 = merge_column</*ROWS=*/4>(&hidden_by_warp_v5[0]);
    hidden_dot_v5 = merge_column</*ROWS=*/4>(&hidden_by_warp_v6[0]);
    hidden_dot_v6 = merge_column</*ROWS=*/4>(&hidden_by_warp_v7[0]);
    hidden_dot_v7 = merge_column</*ROWS=*/4>(&hidden_by_warp_v8[0]);
    hidden_dot_v8 = merge_column</*ROWS=*/4>(&hidden_by_warp_v9[0]);
    if (inner_thread == 0) {
        const float hidden_bf16 = bf16::round(hidden_dot.value);
        const float hidden = maximum(hidden_bf16, 0.0f);
        const float hidden_bf16_v2 = bf16::round(hidden_dot_v2.value);
        const float hidden_v2 = maximum(hidden_bf16_v2, 0.0f);
        const float hidden_bf16_v3 = bf16::round(hidden_dot_v3.value);
        const float hidden_v3 = maximum(hidden_bf16_v3, 0.0f);
        const float hidden_bf16_v4 = bf16::round(hidden_dot_v4.value);
        const float hidden_v4 = maximum(hidden_bf16_v4, 0.0f);
        const float hidden_bf16_v5 = bf16::round(hidden_dot_v5.value);
        const float hidden_v5 = maximum(hidden_bf16_v5, 0.0f);
        const float hidden_bf16_v6 = bf16::round(hidden_dot_v6.value);
        const float hidden_v6 = maximum(hidden_bf16_v6, 0.0f);
        const float hidden_bf16_v7 = bf16::round(hidden_dot_v7.value);
        const float hidden_v7 = maximum(hidden_bf16_v7, 0.0f);
        const float hidden_bf16_v8 = bf16::round(hidden_dot_v8.value);
        const float hidden_v8 = maximum(hidden_bf16_v8, 0.0f);
        tmp_hidden[outer * 8] = narrow<bf16>(hidden);
        tmp_hidden[outer * 8 + 1] = narrow<bf16>(hidden_v2);
        tmp_hidden[outer * 8 + 2] = narrow<bf16>(hidden_v3);
        tmp_hidden[outer * 8 + 3] = narrow<bf16>(hidden_v4);
        tmp_hidden[outer * 8 + 4] = narrow<bf16>(hidden_v5);
        tmp_hidden[outer * 8 + 5] = narrow<bf16>(hidden_v6);
        tmp_hidden[outer * 8 + 6] = narrow<bf16>(hidden_v7);
        tmp_hidden[outer * 8 + 7] = narrow<bf16>(hidden_v8);
    }
}

// Nodes: y
// Schedule: row vector=8 inner=128 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=128 occupancy=0 dots=2
// Launch: 128 blocks of 128 threads, 32 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k1_row_y(const bf16 *in_down, const bf16 *tmp_hidden, bf16 *out_y) {
    const int inner_thread = threadIdx.x;
    const int group = blockIdx.x;
    const int outer = group;
    Packet<bf16, 8> down[4];
    Packet<bf16, 8> down_v2[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        down[part] = load_once<8>(&in_down[outer * 8192 + inner * 8]);
        down_v2[part] = load_once<8>(&in_down[outer * 8192 + inner * 8 + 4096]);
    }
    wait_for_earlier_kernels();
    Packet<bf16, 8> hidden[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        hidden[part] = load<8>(&tmp_hidden[inner * 8]);
    }
    Sum<float> dot = {0};
    Sum<float> dot_v2 = {0};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 128 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            dot.value = fmaf(hidden[part][element], down[part][element], dot.value);
            dot_v2.value = fmaf(hidden[part][element], down_v2[part][element], dot_v2.value);
        }
    }
    merge_lanes<32>(dot);
    merge_lanes<32>(dot_v2);
    auto *const by_warp = shared_array<Sum<float>, 4, /*FROM=*/0, /*TO=*/16>();
    auto *const by_warp_v2 = shared_array<Sum<float>, 4, /*FROM=*/16, /*TO=*/32>();
    if (inner_thread % 32 == 0) {
        by_warp[quotient(inner_thread, 32)] = dot;
        by_warp_v2[quotient(inner_thread, 32)] = dot_v2;
    }
    __syncthreads();
    dot = merge_column</*ROWS=*/4>(&by_warp[0]);
    dot_v2 = merge_column</*ROWS=*/4>(&by_warp_v2[0]);
    if (inner_thread == 0) {
        const float bf16_v2 = bf16::round(dot.value);
        const float bf16_v3 = bf16::round(dot_v2.value);
        out_y[outer * 2] = narrow<bf16>(bf16_v2);
        out_y[outer * 2 + 1] = narrow<bf16>(bf16_v3);
    }
}
