// Nodes: y
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=7500 blocks=1 occupancy=0
// Launch: 7500 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const float *in_base, float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x;
    const int first = share * 256;
    Packet<float, 4> base;
    const int inner = first + inner_thread;
    base = load<4>(&in_base[inner * 4]);
    store<4>(&out_y[inner * 4], base);
}

// Nodes: y
// Schedule: map vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1024 blocks=1 occupancy=0
// Launch: 1024 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k1_map_y(const float *in_rows, const long long *in_at, float *out_y, Control *control) {
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x;
    const int first = share * 256;
    Packet<float, 4> rows;
    long long at;
    const int inner = first + inner_thread;
    rows = load<4>(&in_rows[inner * 4]);
    const int index = quotient(inner, 64);
    at = in_at[index];
    wait_for_earlier_kernels();
    const int index_v2 = modulo(inner, 64);
    const bool test = (at < 0) | (!(at < 30000));
    if (test) report_index(control, 0, at);
    const bool test_v2 = ((-1) < at) & (at < 30000);
    float rows_out[4];
    #pragma unroll
    for (int element = 0; element < 4; element++) {
        rows_out[element] = rows[element];
    }
    if (test_v2) atomic_add<4>(&out_y[index_v2 * 4 + (int)at * 256], rows_out);
}
