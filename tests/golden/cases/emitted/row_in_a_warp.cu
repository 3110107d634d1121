// Nodes: y
// Schedule: row vector=4 inner=4 outer=32 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=2048 occupancy=0 compute_bound=0
// Launch: 2048 blocks of 128 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_row_y(const float *__restrict__ in_x, float *__restrict__ out_y) {
    const int inner_thread = threadIdx.x % 4, outer_thread = threadIdx.x / 4;
    const int group = blockIdx.x;
    const int first = 0;
    const int outer = group * 32 + outer_thread;

    // Traversal 1 of 3.
    Packet<float, 4> from_in_x_0[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4 + inner_thread;
        from_in_x_0[part] = load<4>(&in_x[outer * 64 + inner * 4]);
    }
    Max<float> max_1 = {(-infinity())};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            max_1.add(from_in_x_0[part][element]);
        }
    }
    merge_lanes<1, 4>(max_1);

    // Traversal 2 of 3.
    Sum<float> sum_2 = {0.0f};
    float held_3[4][4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float sub_4 = from_in_x_0[part][element] - max_1.value;
            const float exp_5 = expf(sub_4);
            sum_2.add(exp_5);
            held_3[part][element] = exp_5;
        }
    }
    merge_lanes<1, 4>(sum_2);

    // Traversal 3 of 3.
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 4 + inner_thread;
        float output_6[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float div_fast_7 = divide(held_3[part][element], sum_2.value);
            output_6[element] = div_fast_7;
        }
        store<4>(&out_y[outer * 64 + inner * 4], output_6);
    }
}
