// Nodes: y
// Schedule: row vector=4 inner=4 outer=32 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=2048 occupancy=0
// Launch: 2048 blocks of 128 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_row_y(const float *in_x, float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x % 4;
    const int outer_thread = threadIdx.x / 4;
    const int group = blockIdx.x;
    const int outer = group * 32 + outer_thread;

    // Traversal 1 of 3.
    Packet<float, 4> x[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 4 + inner_thread;
        x[part] = load<4>(&in_x[outer * 64 + inner * 4]);
    }
    Max<float> y_max = {-infinity()};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 4 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            y_max.add(x[part][element]);
        }
    }
    merge_lanes<4>(y_max);

    // Traversal 2 of 3.
    Sum<float> y_sum = {0.0f};
    float y_held[4][4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 4 + inner_thread;
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float y_sub = x[part][element] - y_max.value;
            const float y_exp = expf(y_sub);
            y_sum.add(y_exp);
            y_held[part][element] = y_exp;
        }
    }
    merge_lanes<4>(y_sum);

    // Traversal 3 of 3.
    const float y_rough_reciprocal = rough_reciprocal(y_sum.value);
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 4 + inner_thread;
        float y_out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float y_mul = y_held[part][element] * y_rough_reciprocal;
            y_out[element] = y_mul;
        }
        store<4>(&out_y[outer * 64 + inner * 4], y_out);
    }
}
