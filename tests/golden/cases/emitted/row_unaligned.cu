// Nodes: y
// Schedule: row vector=8 inner=160 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=2048 occupancy=0
// Launch: 2048 blocks of 160 threads, 32 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(160)
k0_row_y(const f16 *in_x, f16 *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x;
    const int group = blockIdx.x;
    const int outer = group;
    const int index = modulo(outer * 3, 8);
    Packet<f16, 8> x[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 160 + inner_thread;
        if (inner < 627) {
            const bool test = ((inner * 8) < (index + 5003)) & ((inner * 8) < (index + 4996));
            const bool test_v2 = (index < (inner * 8 + 1)) & test;
            if (test_v2) {
                x[part] = load<8>(&in_x[outer * 5003 + (-index + inner * 8)]);
            } else {
                x[part] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool test_v3 = (index < (element + inner * 8 + 1)) & ((element + inner * 8) < (index + 5003));
                    if (test_v3) x[part].read<1>(element, &in_x[outer * 5003 + (element - index + inner * 8)]);
                }
            }
        }
    }
    Max<float> y = {-infinity()};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = part * 160 + inner_thread;
        if (inner < 627) {
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                const bool test = (index < (element + inner * 8 + 1)) & ((element + inner * 8) < (index + 5003));
                if (test) y.add(x[part][element]);
            }
        }
    }
    merge_warp(y);
    auto *const y_by_warp = shared_array<Max<float>, 5, /*FROM=*/0, /*TO=*/32>();
    if (inner_thread % 32 == 0) {
        y_by_warp[quotient(inner_thread, 32)] = y;
    }
    __syncthreads();
    y = merge_column</*ROWS=*/5>(&y_by_warp[0]);
    if (inner_thread == 0) {
        const float y_f16 = f16::round(y.value);
        out_y[outer] = narrow<f16>(y_f16);
    }
}
