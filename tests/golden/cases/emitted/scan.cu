// Nodes: y
// Schedule: totals team=512 items=8 chunks=49
// Launch: 196 blocks of 512 threads, 256 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k0_totals_totals(const float *in_x, int *__restrict__ tmp_totals) {
    wait_for_earlier_kernels();
    admit_next_kernel();
    const int team = blockIdx.x;
    const int index = modulo(team, 49);
    const long long chunk = index;
    const long long length = 200000;
    using State = RunningSum<float>;
    static_assert(sizeof(State) <= 16);
    const int index_v2 = quotient(team, 49);
    const ScanOperand<float, /*WIDTH=*/4> source = {{(const float *)&in_x[index_v2 * 200000], /*stride=*/1}};
    State carry = State::empty();
    const NoResults sink = {};
    const long long span = 4096;
    scan_span</*TEAM=*/512, /*ITEMS=*/8>(carry, source, sink, chunk * span, span, length);
    if (threadIdx.x % 512 == 0) ((State *)&tmp_totals[index_v2 * 196])[chunk] = carry;
}

// Nodes: y
// Schedule: scan team=512 items=8 chunks=49
// Launch: 196 blocks of 512 threads, 256 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k1_scan_y(const float *__restrict__ in_x, const int *tmp_totals, float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int team = blockIdx.x;
    const int index = modulo(team, 49);
    const long long chunk = index;
    const long long length = 200000;
    using State = RunningSum<float>;
    static_assert(sizeof(State) <= 16);
    const int index_v2 = quotient(team, 49);
    const ScanOperand<float, /*WIDTH=*/4> source = {{(const float *)&in_x[index_v2 * 200000], /*stride=*/1}};
    State carry = State::empty();
    const ScanTotals<State> totals = {(const State *)&tmp_totals[index_v2 * 196]};
    scan_span</*TEAM=*/512, /*ITEMS=*/8>(carry, totals, NoResults(), /*first=*/0, /*span=*/49, /*end=*/chunk);
    const ScanResults<float, /*WIDTH=*/4, /*PLACE_WIDTH=*/1> sink = {{(float *)&out_y[index_v2 * 200000], /*stride=*/1}, {}};
    const long long span = 4096;
    scan_span</*TEAM=*/512, /*ITEMS=*/8>(carry, source, sink, chunk * span, span, length);
}
