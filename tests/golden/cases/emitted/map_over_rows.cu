// Nodes: y
// Schedule: map vector=4 inner=4 outer=32 unroll=2 resident=1 lean=0 staged=0 cluster=1 splits=6272 blocks=1 occupancy=0
// Launch: 6272 blocks of 128 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_map_y(const float *in_scale, const float *in_shift, const bf16 *in_x,
    float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int outer_thread = threadIdx.x % 32;
    const int inner_thread = threadIdx.x / 32;
    const int share = blockIdx.x;
    const int first = share * 8;
    const int outer = outer_thread;
    Packet<float, 4> scale;
    scale = load<4>(&in_scale[outer * 4]);
    Packet<float, 4> shift;
    shift = load<4>(&in_shift[outer * 4]);
    Packet<bf16, 4> x[2];
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 4 + inner_thread;
        x[part] = load<4>(&in_x[outer * 4 + inner * 128]);
    }
    #pragma unroll
    for (int part = 0; part < 2; part++) {
        const int inner = first + part * 4 + inner_thread;
        float y_out[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            const float y_fma = fmaf(x[part][element], scale[element], shift[element]);
            const float y = maximum(y_fma, 0.0f);
            y_out[element] = y;
        }
        store<4>(&out_y[outer * 4 + inner * 128], y_out);
    }
}
