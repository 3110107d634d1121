// Nodes: y
// Schedule: map vector=8 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=501 blocks=1 occupancy=0 compute_bound=0
// Launch: 501 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const float *__restrict__ in_scale, const bf16 *__restrict__ in_x,
    bf16 *__restrict__ out_y) {
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x;
    const int group = 0;
    const int first = (int)share * 256;
    const int outer = group + outer_thread;
    const float from_in_scale_0 = in_scale[0];
    Packet<bf16, 8> from_in_x_1;
    {
        const int inner = first + inner_thread;
        if (inner < 128003) {
            if (inner < 128002) {
                from_in_x_1 = load<8>(&in_x[inner * 8]);
            } else {
                from_in_x_1 = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    if ((inner * 8 + element) < 1024023) from_in_x_1.read<1>(element, &in_x[inner * 8 + element]);
                }
            }
        }
    }
    const float cast_2 = bf16::round(from_in_scale_0);
    {
        const int inner = first + inner_thread;
        if (inner < 128003) {
            float elements_3[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                const float neg_4 = -from_in_x_1[element];
                const float exp_5 = expf(neg_4);
                const float add_6 = 1.0f + exp_5;
                const float div_fast_7 = divide(from_in_x_1[element], add_6);
                elements_3[element] = div_fast_7;
            }
            const auto packet_8 = pack<bf16>(elements_3);
            const auto packet_9 = multiply_packets(packet_8, repeat<bf16, 8>(cast_2));
            float output_10[8];
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                output_10[element] = packet_9[element];
            }
            if (inner < 128002) {
                store<8>(&out_y[inner * 8], output_10);
            } else {
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    if ((inner * 8 + element) < 1024023) out_y[inner * 8 + element] = narrow<bf16>(output_10[element]);
                }
            }
        }
    }
}
