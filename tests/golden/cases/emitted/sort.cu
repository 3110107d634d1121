// Nodes: y
// Schedule: sort team=64 items=8 chunks=1
// Launch: 1024 blocks of 128 threads, 9216 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(128)
k0_sort_y(const float *in_x, float *__restrict__ out_y, long long *__restrict__ out_y_v2) {
    wait_for_earlier_kernels();
    const long long number = blockIdx.x * 2ll + threadIdx.x / 64;
    const bool live = number < 2048;
    const int team = live ? number : 0;
    const long long chunk = 0;
    const long long length = live ? 500 : 0;
    using Entry = PackedEntry<unsigned long long>;
    static_assert(sizeof(Entry) == 8);
    using Order = Ordering<unsigned, /*SIGNED=*/false, /*GREATEST=*/0x7f800000, /*DESCENDING=*/true>;
    const SortOperand<Entry, Order> operand = {{(const unsigned *)&in_x[team * 500], /*stride=*/1}};
    const auto &source = operand;
    const SortResults<Entry, Order> sink = {operand, {(unsigned *)&out_y[team * 500], /*stride=*/1}, {(long long *)&out_y_v2[team * 500], /*stride=*/1}};
    sort_chunk<Entry, /*TEAM=*/64, /*ITEMS=*/8>(source, sink, chunk, length, /*keep=*/500);
}
