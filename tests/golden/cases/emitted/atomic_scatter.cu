// Nodes: y
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=7500 blocks=1 occupancy=0 compute_bound=0
// Launch: 7500 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const float *__restrict__ in_base, float *__restrict__ out_y) {
    admit_next_kernel();
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x;
    const int group = 0;
    const int first = (int)share * 256;
    const int outer = group + outer_thread;
    Packet<float, 4> from_in_base_0;
    {
        const int inner = first + inner_thread;
        from_in_base_0 = load<4>(&in_base[inner * 4]);
    }
    {
        const int inner = first + inner_thread;
        store<4>(&out_y[inner * 4], from_in_base_0);
    }
}

// Nodes: y
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1024 blocks=1 occupancy=0 compute_bound=0
// Launch: 1024 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k1_map_y(const float *__restrict__ in_rows, const long long *__restrict__ in_at,
    float *__restrict__ out_y, Control *control) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x;
    const int group = 0;
    const int first = (int)share * 256;
    const int outer = group + outer_thread;
    Packet<float, 4> from_in_rows_0;
    long long from_in_at_1;
    {
        const int inner = first + inner_thread;
        from_in_rows_0 = load<4>(&in_rows[inner * 4]);
        const int index_2 = quotient(inner, 64);
        from_in_at_1 = in_at[index_2];
    }
    {
        const int inner = first + inner_thread;
        const int index_3 = modulo(inner, 64);
        const bool or_4 = (from_in_at_1 < 0) | (!(from_in_at_1 < 30000));
        if (or_4) report_index(control, 0, from_in_at_1);
        const bool and_5 = ((-1) < from_in_at_1) & (from_in_at_1 < 30000);
        float output_6[4];
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            output_6[element] = from_in_rows_0[element];
        }
        if (and_5) atomic_add<4>(&out_y[index_3 * 4 + (int)from_in_at_1 * 256], output_6);
    }
}
