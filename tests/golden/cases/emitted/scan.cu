// Nodes: y
// Schedule: totals team=512 items=8 chunks=49
// Launch: 196 blocks of 512 threads, 256 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k0_totals_totals(const float *__restrict__ in_x, int *__restrict__ tmp_totals) {
    admit_next_kernel();
    const bool live = true;
    const int team = blockIdx.x;
    const int index_0 = modulo(team, 49);
    const long long chunk = index_0;
    const long long length = live ? 200000 : 0;
    using State = RunningSum<float>;
    const int index_1 = quotient(team, 49);
    const ScanOperand<float, 4> source = {{(const float *)(in_x + (index_1 * 200000)), 1}};
    State carry = State::empty();
    const NoResults sink = {};
    const long long span = 4096;
    scan_span<512, 8>(carry, source, sink, chunk * span, span, length);
    if (live && threadIdx.x % 512 == 0) ((State *)(tmp_totals + (index_1 * 196)))[chunk] = carry;
}

// Nodes: y
// Schedule: scan team=512 items=8 chunks=49
// Launch: 196 blocks of 512 threads, 256 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(512)
k1_scan_y(const float *__restrict__ in_x, const int *tmp_totals, float *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const bool live = true;
    const int team = blockIdx.x;
    const int index_0 = modulo(team, 49);
    const long long chunk = index_0;
    const long long length = live ? 200000 : 0;
    using State = RunningSum<float>;
    const int index_1 = quotient(team, 49);
    const ScanOperand<float, 4> source = {{(const float *)(in_x + (index_1 * 200000)), 1}};
    State carry = State::empty();
    const ScanTotals<State> totals = {(const State *)(tmp_totals + (index_1 * 196))};
    scan_span<512, 8>(carry, totals, NoResults(), 0, 49, chunk);
    const ScanResults<float, 4, 1> sink = {{(float *)(out_y + (index_1 * 200000)), 1}, {}};
    const long long span = 4096;
    scan_span<512, 8>(carry, source, sink, chunk * span, span, length);
}
