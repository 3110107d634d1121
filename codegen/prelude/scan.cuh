// Scans. A state stands for a stretch of a row, and `then` joins it to the stretch that follows.
// Stretches are joined in a fixed order, so results repeat bit for bit.

// One row of a tensor. Without a base, it is a result that nothing reads.
template <class T>
struct Strided {
    T *base;
    long long stride;
    __device__ T &operator[](long long at) const { return base[at * stride]; }
};

template <class State>
__device__ inline State from_lane(State state, int lane) {
    Words<State> moved = bit_cast<Words<State>>(state);
    for (unsigned &word : moved.words)
        word = __shfl_sync(0xffffffff, word, lane & 31);
    return bit_cast<State>(moved);
}

template <class T>
struct RunningSum {
    T total;
    __device__ static RunningSum empty() { return {0}; }
    __device__ static RunningSum of(T x, long long) { return {x}; }
    __device__ RunningSum then(RunningSum later) const { return {total + later.total}; }
    __device__ T result() const { return total; }
    __device__ long long place() const { return 0; }
};

template <class T>
struct RunningProduct {
    T total;
    __device__ static RunningProduct empty() { return {1}; }
    __device__ static RunningProduct of(T x, long long) { return {x}; }
    __device__ RunningProduct then(RunningProduct later) const { return {total * later.total}; }
    __device__ T result() const { return total; }
    __device__ long long place() const { return 0; }
};

// log(sum(exp(x))) as top + log1p(rest), which keeps small terms beside a top of zero.
template <class T>
struct RunningLogSum {
    T top, rest;
    __device__ static RunningLogSum empty() { return {-infinity(), 0}; }
    __device__ static RunningLogSum of(T x, long long) { return {x, 0}; }
    __device__ RunningLogSum then(RunningLogSum later) const {
        const RunningLogSum high = top < later.top ? later : *this;
        const RunningLogSum low = top < later.top ? *this : later;
        const T gap = low.top == high.top ? 0 : low.top - high.top;
        const T weight = sizeof(T) == 4 ? expf(gap) : exp((double)gap);
        return {high.top, high.rest + (1 + low.rest) * weight};
    }
    __device__ T result() const {
        return top + (T)(sizeof(T) == 4 ? log1pf(rest) : log1p((double)rest));
    }
    __device__ long long place() const { return 0; }
};

// The last place of the greatest (or least) value. NaN beats every number.
template <class T, bool GREATEST>
struct RunningExtreme {
    long long at;
    T value;
    __device__ static RunningExtreme empty() { return {-1, 0}; }
    __device__ static RunningExtreme of(T x, long long at) { return {at, x}; }
    __device__ RunningExtreme then(RunningExtreme later) const {
        const bool reaches = GREATEST ? later.value >= value : later.value <= value;
        const bool wins = later.at >= 0 && (at < 0 || reaches || later.value != later.value);
        return {wins ? later.at : at, wins ? later.value : value};
    }
    __device__ T result() const { return value; }
    __device__ long long place() const { return at; }
};

// A source reads the `count` elements from `at`, and fills up with empty states.
template <class T, int WIDTH>
struct ScanOperand {
    Strided<const T> row;
    template <class State, int ITEMS>
    __device__ void read(State (&states)[ITEMS], long long at, int count) const {
        if (WIDTH > 1 && count == ITEMS) {
            const Packet<T, ITEMS> packet = load<ITEMS, WIDTH>(&row[at]);
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                states[i] = State::of(packet[i], at + i);
            return;
        }
        Packet<T, 1> singles[ITEMS] = {};
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            if (i < count)
                singles[i] = load<1>(&row[at + i]);
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            states[i] = i < count ? State::of(singles[i][0], at + i) : State::empty();
    }
};

template <class State>
struct ScanTotals {
    const State *totals;
    template <int ITEMS>
    __device__ void read(State (&states)[ITEMS], long long at, int count) const {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            states[i] = i < count ? totals[at + i] : State::empty();
    }
};

template <int WIDTH, class T, class Value, int ITEMS>
__device__ inline void store_items(Strided<T> row, long long at, const Value (&values)[ITEMS],
                                   int count) {
    if (!row.base)
        return;
    if (WIDTH > 1 && count == ITEMS) {
        store<ITEMS, WIDTH>(&row[at], values);
        return;
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (i < count)
            store<1>(&row[at + i], values + i);
}

template <class T, int WIDTH, int PLACE_WIDTH>
struct ScanResults {
    Strided<T> values;
    Strided<long long> places;
    template <class State, int ITEMS>
    __device__ void write(const State (&states)[ITEMS], long long at, int count) const {
        typename Codec<T>::Value results[ITEMS];
        long long found[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            results[i] = states[i].result();
            found[i] = states[i].place();
        }
        store_items<WIDTH>(values, at, results, count);
        store_items<PLACE_WIDTH>(places, at, found, count);
    }
};

struct NoResults {
    __device__ void write(const void *, long long, int) const {}
};

// Returns `carry` and then the states of the team's earlier threads; moves `carry` past them all.
template <int TEAM, class State>
__device__ inline State scan_team(State own, State &carry) {
    const int LANES = TEAM < 32 ? TEAM : 32, lane = threadIdx.x % 32;
    State before = carry;
    if constexpr (TEAM > 1) {
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2) {
            const State joined = from_lane(own, lane - distance).then(own);
            if (lane % LANES >= distance)
                own = joined;
        }
        const State neighbours = from_lane(own, lane - 1);
        if constexpr (TEAM > 32) {
            State *const warps = (State *)shared_memory() + threadIdx.x / TEAM * (TEAM / 32);
            const int warp = threadIdx.x % TEAM / 32;
            __syncthreads();
            if (lane == 31)
                warps[warp] = own;
            __syncthreads();
            own = State::empty();
#pragma unroll 4
            for (int other = 0; other < TEAM / 32; other++) {
                if (other == warp)
                    before = carry.then(own);
                own = own.then(warps[other]);
            }
        } else {
            own = from_lane(own, lane | (LANES - 1));
        }
        if (lane % LANES > 0)
            before = before.then(neighbours);
    }
    carry = carry.then(own);
    return before;
}

// Scans the `span` elements from `first` that lie below `end`. A block's teams have the same span.
template <int TEAM, int ITEMS, class State, class Source, class Sink>
__device__ inline void scan_span(State &carry, Source source, Sink sink, long long first,
                                 long long span, long long end) {
#pragma unroll 1
    for (long long done = 0; done < span; done += TEAM * ITEMS) {
        const long long at = first + done + threadIdx.x % TEAM * ITEMS;
        const int count = at + ITEMS <= end ? ITEMS : at < end ? end - at : 0;
        State states[ITEMS];
        source.read(states, at, count);
#pragma unroll
        for (int i = 1; i < ITEMS; i++)
            states[i] = states[i - 1].then(states[i]);
        const State before = scan_team<TEAM>(states[ITEMS - 1], carry);
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            states[i] = before.then(states[i]);
        sink.write(states, at, count);
    }
}
