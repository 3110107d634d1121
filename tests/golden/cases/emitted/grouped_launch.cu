// Nodes: x
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=3 blocks=1 occupancy=0
// Nodes: y
// Schedule: map vector=8 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=10 blocks=1 occupancy=0
// Nodes: z
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=1 occupancy=0
// Launch: 14 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_x(const float *in_a, float *__restrict__ out_x, const bf16 *in_b,
    bf16 *__restrict__ out_y, const int *in_c, int *__restrict__ out_z) {
    wait_for_earlier_kernels();
    if (blockIdx.x < 3) {
        const int inner_thread = threadIdx.x;
        const int share = blockIdx.x;
        const int first = share * 256;
        Packet<float, 4> a;
        const int inner = first + inner_thread;
        if (inner < 750) {
            a = load<4>(&in_a[inner * 4]);
        }
        if (inner < 750) {
            float x_out[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                const float x = -a[element];
                x_out[element] = x;
            }
            store<4>(&out_x[inner * 4], x_out);
        }
    }
    if (blockIdx.x >= 3 && blockIdx.x < 13) {
        const int inner_thread = threadIdx.x;
        const int share = (blockIdx.x - 3);
        const int first = share * 256;
        Packet<bf16, 8> b;
        const int inner = first + inner_thread;
        b = load<8>(&in_b[inner * 8]);
        const auto y = multiply_packets(b, b);
        store<8>(&out_y[inner * 8], y);
    }
    if (blockIdx.x >= 13 && blockIdx.x < 14) {
        const int inner_thread = threadIdx.x;
        Packet<int, 4> c;
        const int inner = inner_thread;
        if (inner < 20) {
            if (inner < 19) {
                c = load<4>(&in_c[inner * 4]);
            } else {
                c = {};
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    if ((element + inner * 4) < 77) c.read<1>(element, &in_c[element + inner * 4]);
                }
            }
        }
        if (inner < 20) {
            int z_out[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                const int z = wrap_add<int>(c[element], 1);
                z_out[element] = z;
            }
            if (inner < 19) {
                store<4>(&out_z[inner * 4], z_out);
            } else {
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    if ((element + inner * 4) < 77) out_z[element + inner * 4] = z_out[element];
                }
            }
        }
    }
}
