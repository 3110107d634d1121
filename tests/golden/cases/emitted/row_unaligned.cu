// Nodes: y
// Schedule: row vector=8 inner=160 outer=1 unroll=4 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=2048 occupancy=0 compute_bound=0
// Launch: 2048 blocks of 160 threads, 32 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(160)
k0_row_y(const f16 *__restrict__ in_x, f16 *__restrict__ out_y) {
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int group = blockIdx.x;
    const int first = 0;
    const int outer = group + outer_thread;
    const int index_0 = modulo(outer * 3, 8);
    Packet<f16, 8> from_in_x_1[4];
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 160 + inner_thread;
        if (inner < 627) {
            const bool and_2 = (index_0 < (inner * 8 + 1)) & ((inner * 8) < (index_0 + 5003));
            const bool and_3 = and_2 & ((inner * 8) < (index_0 + 4996));
            if (and_3) {
                from_in_x_1[part] = load<8>(&in_x[outer * 5003 + (-index_0 + inner * 8)]);
            } else {
                from_in_x_1[part] = {};
                #pragma unroll
                for (int element = 0; element < 8; element++) {
                    const bool and_4 = (index_0 < (element + inner * 8 + 1)) & ((element + inner * 8) < (index_0 + 5003));
                    if (and_4) from_in_x_1[part].read<1>(element, &in_x[outer * 5003 + (element - index_0 + inner * 8)]);
                }
            }
        }
    }
    Max<float> max_5 = {(-infinity())};
    #pragma unroll
    for (int part = 0; part < 4; part++) {
        const int inner = first + part * 160 + inner_thread;
        if (inner < 627) {
            #pragma unroll
            for (int element = 0; element < 8; element++) {
                const bool and_6 = (index_0 < (element + inner * 8 + 1)) & ((element + inner * 8) < (index_0 + 5003));
                if (and_6) max_5.add(from_in_x_1[part][element]);
            }
        }
    }
    merge_lanes<1, 32>(max_5);
    Max<float> *const by_warp_7 = (Max<float> *)(shared_memory() + 0);
    if (inner_thread % 32 == 0) {
        by_warp_7[inner_thread / 32 * 1 + outer_thread] = max_5;
    }
    __syncthreads();
    max_5 = merge_column<5, 1>(&by_warp_7[outer_thread]);
    if (inner_thread == 0) {
        const float cast_8 = f16::round(max_5.value);
        out_y[outer] = narrow<f16>(cast_8);
    }
}
