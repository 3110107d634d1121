// Nodes: y
// Schedule: map vector=4 inner=8 outer=32 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1568 blocks=1 occupancy=0 compute_bound=0
// Launch: 1568 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const float *__restrict__ in_scale, const float *__restrict__ in_shift,
    const bf16 *__restrict__ in_x, float *__restrict__ out_y) {
    const int outer_thread = threadIdx.x % 32, inner_thread = threadIdx.x / 32;
    const int group = 0;
    const int share = blockIdx.x;
    const int first = (int)share * 32;
    const int outer = group * 32 + outer_thread;
    Packet<float, 4> from_in_scale_0;
    from_in_scale_0 = load<4>(&in_scale[outer * 4]);
    Packet<float, 4> from_in_shift_1;
    from_in_shift_1 = load<4>(&in_shift[outer * 4]);
    Packet<bf16, 4> from_in_x_2[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 8 + inner_thread;
        from_in_x_2[part] = load<4>(&in_x[outer * 4 + inner * 128]);
    }
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 8 + inner_thread;
        float output_3[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float fma_4 = fmaf(from_in_x_2[part][element], from_in_scale_0[element], from_in_shift_1[element]);
            const float max_5 = maximum(fma_4, 0.0f);
            output_3[element] = max_5;
        }
        store<4>(&out_y[outer * 4 + inner * 128], output_3);
    }
}
