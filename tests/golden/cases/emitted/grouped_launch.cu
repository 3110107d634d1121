// Nodes: x
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=3 blocks=1 occupancy=0 compute_bound=0
// Nodes: y
// Schedule: map vector=8 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=10 blocks=1 occupancy=0 compute_bound=0
// Nodes: z
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=1 occupancy=0 compute_bound=0
// Launch: 14 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_x(const float *__restrict__ in_a, float *__restrict__ out_x,
    const bf16 *__restrict__ in_b, bf16 *__restrict__ out_y, const int *__restrict__ in_c,
    int *__restrict__ out_z) {
    if (blockIdx.x < 3) {
        const int inner_thread = threadIdx.x, outer_thread = 0;
        const int share = blockIdx.x;
        const int group = 0;
        const int first = (int)share * 256;
        const int outer = group + outer_thread;
        Packet<float, 4> from_in_a_0;
        {
            const int inner = first + inner_thread;
            if (inner < 750) {
                from_in_a_0 = load<4>(&in_a[inner * 4]);
            }
        }
        {
            const int inner = first + inner_thread;
            if (inner < 750) {
                float output_1[4];
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    const float neg_2 = -from_in_a_0[element];
                    output_1[element] = neg_2;
                }
                store<4>(&out_x[inner * 4], output_1);
            }
        }
    }
    if (blockIdx.x >= 3 && blockIdx.x < 13) {
        const int inner_thread = threadIdx.x, outer_thread = 0;
        const int share = (blockIdx.x - 3);
        const int group = 0;
        const int first = (int)share * 256;
        const int outer = group + outer_thread;
        Packet<bf16, 8> from_in_b_3;
        {
            const int inner = first + inner_thread;
            from_in_b_3 = load<8>(&in_b[inner * 8]);
        }
        {
            const int inner = first + inner_thread;
            const auto packet_4 = multiply_packets(from_in_b_3, from_in_b_3);
            store<8>(&out_y[inner * 8], packet_4);
        }
    }
    if (blockIdx.x >= 13 && blockIdx.x < 14) {
        const int inner_thread = threadIdx.x, outer_thread = 0;
        const int group = 0;
        const int first = 0;
        const int outer = group + outer_thread;
        Packet<int, 4> from_in_c_5;
        {
            const int inner = first + inner_thread;
            if (inner < 20) {
                if (inner < 19) {
                    from_in_c_5 = load<4>(&in_c[inner * 4]);
                } else {
                    from_in_c_5 = {};
                    #pragma unroll
                    for (int element = 0; element < 4; element++) {
                        if ((element + inner * 4) < 77) from_in_c_5.read<1>(element, &in_c[element + inner * 4]);
                    }
                }
            }
        }
        {
            const int inner = first + inner_thread;
            if (inner < 20) {
                int output_6[4];
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    const int add_7 = wrap_add<int>(from_in_c_5[element], 1);
                    output_6[element] = add_7;
                }
                if (inner < 19) {
                    store<4>(&out_z[inner * 4], output_6);
                } else {
                    #pragma unroll
                    for (int element = 0; element < 4; element++) {
                        if ((element + inner * 4) < 77) out_z[element + inner * 4] = output_6[element];
                    }
                }
            }
        }
    }
}
