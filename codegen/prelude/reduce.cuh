// The states of reductions, and how threads combine them. Each state has `add` for an element and
// `merge` for another state. Threads merge in a fixed order, so results repeat bit for bit.

template <class T>
struct Sum {
    alignas(T) alignas(4) T value;
    __device__ void add(T x) { value += x; }
    __device__ void merge(Sum other) { add(other.value); }
};

template <class T>
struct Product {
    alignas(T) alignas(4) T value;
    __device__ void add(T x) { value *= x; }
    __device__ void merge(Product other) { add(other.value); }
};

template <class T>
struct Max {
    alignas(T) alignas(4) T value;
    __device__ void add(T x) { value = maximum(value, x); }
    __device__ void merge(Max other) { add(other.value); }
};

template <class T>
struct Min {
    alignas(T) alignas(4) T value;
    __device__ void add(T x) { value = minimum(value, x); }
    __device__ void merge(Min other) { add(other.value); }
};

// The first position of the greatest (or least) value. NaN beats every number.
template <class T, class Position, bool GREATEST>
struct Winner {
    T value;
    Position position;
    __device__ void add(T x, Position at) {
        const bool better = GREATEST ? x > value : x < value;
        const bool tied = x == value || (x != x && value != value);
        if (tied ? at < position : better || x != x) {
            value = x;
            position = at;
        }
    }
    __device__ void merge(Winner other) { add(other.value, other.position); }
};

__device__ inline float multiply_add(float a, float b, float c) {
    return fmaf(a, b, c);
}
__device__ inline double multiply_add(double a, double b, double c) {
    return fma(a, b, c);
}

// The mean and the sum of squared deviations from it.
template <class T>
struct Moments {
    T value, squares, count;
    __device__ void merge(Moments other) {
        const T step = other.value - value, total = count + other.count;
        const T ratio =
            sizeof(T) == 4 ? other.count * rough_reciprocal(total) : other.count / total;
        // An empty state is all zeros. In this order no product overflows on its account.
        const T share = count == 0 ? 1 : ratio;
        squares = multiply_add(step, step * (count * share), squares + other.squares);
        value = share == 0 ? value : multiply_add(step, share, value);
        count = total;
    }
};

// One thread's share of Moments. Deviations from its first element stay small under a large mean.
// Their sum is kept in units of UNIT, which costs nothing and keeps the mean of huge values finite.
template <class T>
struct Deviations {
    static const int UNIT = 4096;
    T pivot, sum, squares;
    int count;
    __device__ void add(T x) {
        pivot = count++ ? pivot : x;
        sum = multiply_add(x - pivot, (T)1 / UNIT, sum);
        squares = multiply_add(x - pivot, x - pivot, squares);
    }
    __device__ Moments<T> moments() const {
        const T shift = (sizeof(T) == 4 ? sum * rough_reciprocal(count) : sum / count) * UNIT;
        const T centred = maximum<T>(multiply_add(-shift, sum * UNIT, squares), 0);
        if (count == 0)
            return {};
        // Squares that overflow are infinite, but an infinite element makes them NaN.
        return {pivot + shift, squares < infinity() ? centred : squares + (sum - sum), (T)count};
    }
};

// What turns a difference over `divisor` into a power of two. It differs from row to row, so an
// empty state may hold zero instead, and learns it in a merge.
__device__ inline float exp2_scale(float divisor) {
    return minimum(1.4426950408889634f / fabsf(divisor), 0x1.fffffep127f);
}

// sum(exp((x - max(x)) / divisor)), against the maximum so far.
struct SumExp {
    float sum, top, scale;
    // While the maximum is -inf, a finite stand-in for it keeps the sum at zero.
    __device__ static float finite(float top) { return maximum(top, -0x1.fffffep127f); }
    __device__ void raise(float higher) {
        sum *= rough_exp2((finite(top) - finite(higher)) * scale);
        top = higher;
    }
    template <int N>
    __device__ void add(const float (&x)[N], unsigned valid = ~0u) {
        float higher = top;
#pragma unroll
        for (int i = 0; i < N; i++)
            higher = valid >> i & 1 ? maximum(higher, x[i]) : higher;
        raise(higher);
#pragma unroll
        for (int i = 0; i < N; i++)
            sum += valid >> i & 1 ? rough_exp2((x[i] - finite(top)) * scale) : 0;
    }
    __device__ void merge(SumExp other) {
        scale = other.scale = maximum(scale, other.scale);
        raise(maximum(top, other.top));
        other.raise(top);
        sum += other.sum;
    }
    __device__ float total(float divisor) const {
        return top == -infinity() || divisor == 0 ? not_a_number() : sum;
    }
};

// argmax(softmax(x / divisor) / cost). Two elements are compared directly, so no maximum is needed.
template <class Position>
struct ArgmaxExp {
    float x, cost, scale;
    Position position;
    // The cost below which an element of this x would take the lead.
    __device__ float limit(float other) const { return cost * rough_exp2((other - x) * scale); }
    __device__ bool may_lose_to(float other, float least_cost) const {
        return !(least_cost * 0.9999f > limit(other));
    }
    __device__ void add(float other, float other_cost, Position at) {
        const float to_beat = limit(other);
        if (other_cost < to_beat || (other_cost == to_beat && at < position)) {
            x = other;
            cost = other_cost;
            position = at;
        }
        // A softmax with one NaN is all NaN. So is every later limit, which keeps it so.
        x = to_beat != to_beat ? to_beat : x;
    }
    __device__ void merge(ArgmaxExp other) {
        scale = maximum(scale, other.scale);
        add(other.x, other.cost, other.position);
    }
    __device__ Position winner(float divisor) const {
        return x < infinity() && divisor > 0 ? position : 0;
    }
};

template <class State>
struct Words {
    unsigned words[sizeof(State) / 4];
};

// Merges each set of LANES lanes of a warp that lie STRIDE apart. All of them get the result.
template <int LANES, int STRIDE = 1, class State>
__device__ inline void merge_lanes(State &state) {
#pragma unroll
    for (int distance = STRIDE; distance < LANES * STRIDE; distance *= 2) {
        Words<State> other = bit_cast<Words<State>>(state);
        for (unsigned &word : other.words)
            word = __shfl_xor_sync(0xffffffff, word, distance);
        state.merge(bit_cast<State>(other));
    }
}

// Gives those lanes the state of their first. A merge that rounds otherwise when its two states
// change places leaves them a last bit apart, and equal elements would get unequal results.
template <int LANES, int STRIDE = 1, class State>
__device__ inline void follow_first_lane(State &state) {
    Words<State> first = bit_cast<Words<State>>(state);
    for (unsigned &word : first.words)
        word = __shfl_sync(0xffffffff, word, threadIdx.x % 32 & ~((LANES - 1) * STRIDE));
    state = bit_cast<State>(first);
}

// A whole warp's maximum in one exchange. A float's bits are first put in the order of its values,
// where the NaN that `maximum` gives is greatest. From sm_80.
__device__ inline void merge_warp(Max<float> &state) {
    const auto ordered = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    state.value = __int_as_float(ordered(warp_maximum(ordered(__float_as_int(state.value)))));
}
__device__ inline void merge_warp(Max<bool> &state) {
    state.value = __any_sync(0xffffffff, state.value);
}

// With the maximum known, each lane rescales only once.
__device__ inline void merge_warp_of_exponentials(SumExp &state) {
    Max<float> top = {state.top};
    merge_warp(top);
    state.raise(top.value);
    Sum<float> sum = {state.sum};
    merge_lanes<32>(sum);
    state.sum = sum.value;
}

// A warp's best candidate, or one nearly as good: it serves only to rule others out.
template <class Position>
__device__ inline ArgmaxExp<Position> warp_lead(ArgmaxExp<Position> state) {
    float top = state.x;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, distance));
    // Limits order as their bits do, and the last five of those make room for the lane.
    unsigned best = (__float_as_uint(state.limit(top)) & ~31u) | threadIdx.x % 32;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        best = min(best, __shfl_xor_sync(0xffffffff, best, distance));
    return {__shfl_sync(0xffffffff, state.x, best % 32),
            __shfl_sync(0xffffffff, state.cost, best % 32), state.scale,
            __shfl_sync(0xffffffff, state.position, best % 32)};
}

// Shows a block its best candidate so far, so that most later elements fail the cheapest test.
template <int WARPS, class Position>
__device__ inline void share_lead(ArgmaxExp<Position> &state, ArgmaxExp<Position> *leads) {
    const ArgmaxExp<Position> lead = warp_lead(state);
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        leads[threadIdx.x / 32] = lead;
    __syncthreads();
    state.merge(warp_lead(leads[threadIdx.x % 32 % WARPS]));
}

// For one thread: the merge of ROWS states that lie STRIDE apart.
template <int ROWS, int STRIDE = 1, class State>
__device__ inline State merge_column(const State *states) {
    State state = states[0];
#pragma unroll
    for (int row = 1; row < ROWS; row++)
        state.merge(states[row * STRIDE]);
    return state;
}

// For THREADS neighbouring threads: merges the rows of a table of CELLS columns into `result`. Each
// column gets TEAM of them, which read BATCH rows at a time.
template <int THREADS, int CELLS, int TEAM, int BATCH, class State>
__device__ inline void merge_table(State *result, const State *table, int rows, int row_stride,
                                   int cell_stride, State empty, unsigned thread = threadIdx.x) {
#pragma unroll
    for (int first = 0; first < CELLS; first += THREADS / TEAM) {
        const int cell = first + thread / TEAM;
        State state = empty;
#pragma unroll 1
        for (int row = threadIdx.x % TEAM; row < rows && cell < CELLS; row += BATCH * TEAM) {
            State batch[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                batch[i] = row + i * TEAM < rows
                               ? table[(row + i * TEAM) * row_stride + cell * cell_stride]
                               : empty;
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                state.merge(batch[i]);
        }
        merge_lanes<TEAM>(state);
        if (cell < CELLS && threadIdx.x % TEAM == 0)
            result[cell] = state;
    }
}

// Copies a block's CELLS states into its own row of a table in each block of its cluster.
// Returns the bytes that each gets from all.
template <int THREADS, int CELLS, int CLUSTER, class State>
__device__ inline int send_to_cluster(State *table, const State *own, int rank,
                                      unsigned long long *inbox) {
    constexpr int BYTES = CELLS * sizeof(State), PIECES = BYTES / (BYTES % 16 ? 4 : 16);
    for (int i = threadIdx.x; i < PIECES * CLUSTER; i += THREADS) {
        const int at = rank * PIECES + i % PIECES;
        if constexpr (BYTES % 16)
            post((unsigned *)table + at, ((const unsigned *)own)[i % PIECES], inbox, i / PIECES);
        else
            post((uint4 *)table + at, ((const uint4 *)own)[i % PIECES], inbox, i / PIECES);
    }
    return CLUSTER * BYTES;
}
