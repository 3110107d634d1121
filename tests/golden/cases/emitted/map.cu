// Nodes: y
// Schedule: map vector=8 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=501 blocks=1 occupancy=0
// Launch: 501 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const float *in_scale, const bf16 *in_x, bf16 *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x;
    const int first = share * 256;
    const float scale = in_scale[0];
    Packet<bf16, 8> x;
    const int inner = first + inner_thread;
    if (inner < 128003) {
        if (inner < 128002) {
            x = load<8>(&in_x[inner * 8]);
        } else {
            x = {};
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                if ((inner * 8 + element) < 1024023) x.read<1>(element, &in_x[inner * 8 + element]);
            }
        }
    }
    const float y_bf16 = bf16::round(scale);
    if (inner < 128003) {
        float y_wide[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            const float y_mul = x[element] * 0.25f;
            const float y_neg = -x[element];
            const float y_exp = expf(y_neg);
            const float y_fma = fmaf(y_exp, 0.25f, 0.25f);
            const float y_rough_reciprocal = rough_reciprocal(y_fma);
            const float y_mul_v2 = y_mul * y_rough_reciprocal;
            y_wide[element] = y_mul_v2;
        }
        const auto y_mul = pack<bf16>(y_wide);
        const auto y = multiply_packets(y_mul, repeat<bf16, 8>(y_bf16));
        float y_out[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            y_out[element] = y[element];
        }
        if (inner < 128002) {
            store<8>(&out_y[inner * 8], y_out);
        } else {
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                if ((inner * 8 + element) < 1024023) out_y[inner * 8 + element] = narrow<bf16>(y_out[element]);
            }
        }
    }
}
