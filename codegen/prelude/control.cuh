// What an instance keeps on the device between runs, and the random numbers that it seeds.

// Zeroed before the first run, but for the random state.
struct Control {
    unsigned long long random_state;
    unsigned random_readers;
    int bad_node;
    long long bad_index;
    unsigned tickets[16384];
};

// Keeps the first index out of range, for the host to report.
__device__ inline void report_index(Control *control, int node, long long index) {
    if (atomicCAS(&control->bad_node, 0, node + 1) == 0)
        control->bad_index = index;
}

// A thread's first index out of range, kept without a branch and reported at the end.
struct BadIndex {
    bool is_found;
    int node;
    long long index;
    __device__ void keep(bool is_bad, int its_node, long long its_index) {
        node = is_found ? node : its_node;
        index = is_found ? index : its_index;
        is_found |= is_bad;
    }
    __device__ void report(Control *control) const {
        if (is_found)
            report_index(control, node, index);
    }
};

// Whether this block is the last of `count` to arrive; it then sees what the others wrote.
__device__ inline bool arrives_last(unsigned *ticket, unsigned count) {
    __syncthreads();
    return __syncthreads_or(threadIdx.x == 0 && take_ticket(ticket, count) == count - 1);
}

// Memory is fastest when it is walked in order, but blocks that loop drift apart. So each of the
// `turns` of all blocks takes a ticket, and a block whose turn is ahead of its ticket waits. No
// result depends on it.
struct Pace {
    unsigned *counter;
    int turn, turns, blocks, ticket;
    __device__ Pace(unsigned *counter, int turn, int turns, int blocks)
        : counter(counter), turn(turn), turns(turns), blocks(blocks),
          ticket(threadIdx.x == 0 ? atomicInc(counter, turns - 1) : turns) {}
    // The others may not be running, so the wait is short, and a block far ahead gives it up.
    __device__ void keep() const {
        const int slack = blocks / 2, lead = turn - ticket, next = turn + blocks;
        if (lead > slack && lead < 3 * blocks && next < turns)
            for (int tries = 0; tries < 16 && (int)tickets_taken(counter) < next - slack;)
                tries++;
        __syncthreads();
    }
};

// The last block to have read the random state moves it on, so each replay draws afresh.
__device__ inline void advance_seed(Control *control, unsigned long long seed) {
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1 &&
        atomicInc(&control->random_readers, gridDim.x - 1) == gridDim.x - 1)
        control->random_state = seed * 0xd1342543de82ef95 + 1;
}

// Output `number`, from 0, of SplitMix64 started at `seed`.
__device__ inline long long splitmix64(unsigned long long seed, long long number) {
    unsigned long long z = seed + (number + 1ull) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

// The first two words of Philox4x32-10 at the counter (position + step, 0, 0, 0). The sum must not
// wrap; elements that differ only in a constant `step` share their first product.
// COMPUTE_BOUND spends registers to share the multiplications between two of the GPU's units.
template <bool COMPUTE_BOUND>
__device__ inline unsigned long long philox(unsigned long long seed, unsigned position,
                                            unsigned step) {
    const unsigned long long first =
        wide_sum(wide_product(position, 0xd2511f53), step * 0xd2511f53ull);
    // Two chains of high words swap places each round; the lead goes through high_product.
    unsigned key0 = seed, key1 = seed >> 32, lead_low = first, other = key0, other_low = 0;
    unsigned long long lead = (unsigned)(first >> 32) ^ key1;
#pragma unroll
    for (int round = 1; round < 10; round++) {
        key0 += 0x9e3779b9, key1 += 0xbb67ae85;
        const bool even = round % 2 == 0;
        const unsigned factor = even ? 0xd2511f53 : 0xcd9e8d57, key = even ? key1 : key0,
                       other_key = even ? key0 : key1;
        const unsigned long long product = wide_product(lead, factor),
                                 across = wide_product(other, even ? 0xcd9e8d57 : 0xd2511f53);
        const unsigned low = COMPUTE_BOUND ? (unsigned)lead * factor : product, high = across >> 32;
        // In the first two rounds, one pair of terms depends on the seed alone.
        lead = (COMPUTE_BOUND ? high_product(lead, factor) : product >> 32) ^
               (round == 2 ? bracketed(other_low ^ key) : other_low ^ key);
        other = round == 1 ? lead_low ^ bracketed(high ^ other_key) : high ^ (lead_low ^ other_key);
        lead_low = low, other_low = across;
    }
    return (unsigned long long)lead_low << 32 | lead;
}

// In [0, 1), bit for bit as Triton converts it.
__device__ inline float to_uniform(int word) {
    return (word ^ word >> 31) * 0x1.fffffep-32f;
}

template <bool COMPUTE_BOUND = false>
__device__ inline float random_uniform(long long seed, unsigned position, unsigned step) {
    return to_uniform(philox<COMPUTE_BOUND>(seed, position, step));
}

template <bool COMPUTE_BOUND = false>
__device__ inline float random_normal(long long seed, unsigned position, unsigned step) {
    const unsigned long long words = philox<COMPUTE_BOUND>(seed, position, step);
    const float radius = sqrtf(-2 * logf(maximum(to_uniform(words), 1e-7f)));
    return radius * cosf(6.283185307179586f * to_uniform(words >> 32));
}

// In [0, span); a span of zero stands for 2^64.
template <bool COMPUTE_BOUND = false>
__device__ inline long long random_below(long long seed, unsigned position, unsigned step,
                                         unsigned long long span) {
    return span ? philox<COMPUTE_BOUND>(seed, position, step) % span
                : philox<COMPUTE_BOUND>(seed, position, step);
}

// Any of the four words. It has no assembly, so that the compiler computes the rounds once for the
// elements of a packet that share a counter.
__device__ inline int random_word(unsigned long long seed, unsigned counter, int word) {
    unsigned key0 = seed, key1 = seed >> 32, c0 = counter, c1 = 0, c2 = 0, c3 = 0;
#pragma unroll
    for (int round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
        const unsigned long long p = c0 * 0xd2511f53ull, q = c2 * 0xcd9e8d57ull;
        c0 = (unsigned)(q >> 32) ^ c1 ^ key0;
        c1 = q;
        c2 = (unsigned)(p >> 32) ^ c3 ^ key1;
        c3 = p;
    }
    return word == 0 ? c0 : word == 1 ? c1 : word == 2 ? c2 : c3;
}
