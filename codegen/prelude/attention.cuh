// Products on tensor cores, and attention for a few queries. A tile has eight rows, and the quad of
// lanes `lane / 4` stands for one.

// The products of eight rows with eight columns. A lane brings packets of its quad's row and of its
// quad's column, and holds that row's sums for the columns `2 * (lane % 4)` and the next. Any order
// of the depth will do, since both factors share it.
struct TileSum {
    float values[4];
    template <class T, int N>
    __device__ void add(Packet<T, N> rows, Packet<T, N> columns) {
#pragma unroll
        for (int i = 0; i < rows.WORDS; i += 2)
            multiply_tiles<T::ONE == 0x3f80>(values, {rows.words[i], 0, rows.words[i + 1], 0},
                                             {columns.words[i], columns.words[i + 1]});
    }
    __device__ void leave(Sum<float> *tiles) const {
        store<2>(&tiles[2 * threadIdx.x].value, values);
    }
};

// The keys that a warp takes: sixteen from `first`, and again every `step` up to `end`.
struct KeyRange {
    int first, end, step;
    // From what each row sees, and from the warp's turn among all that share the keys.
    __device__ KeyRange(int row_first, int row_end, int turn, int turns)
        : first(row_first), end(row_end), step(16 * turns) {
#pragma unroll
        for (int distance = 4; distance < 32; distance *= 2) {
            first = min(first, __shfl_xor_sync(0xffffffff, first, distance));
            end = max(end, __shfl_xor_sync(0xffffffff, end, distance));
        }
        first += 16 * turn;
    }
};

// Keys or values, each of WIDTH features.
template <class T, int WIDTH>
struct Cache {
    const T *start;
    long long stride;
    __device__ Packet<T, 8> read(int key, int feature) const {
        return feature < WIDTH ? load_once<8>(start + key * stride + feature) : Packet<T, 8>{};
    }
    __device__ void prefetch_first(KeyRange range) const {
        const int key = range.first + threadIdx.x % 32 / 2;
#pragma unroll
        for (int feature = threadIdx.x % 2 * 16; feature < WIDTH && key < range.end; feature += 32)
            prefetch(start + key * stride + feature);
    }
};

// Softmax's weights times the values, over some of the keys: each row has WIDTH unnormalised sums,
// then the maximum score and the sum of the weights.
template <int WIDTH>
struct Mixture {
    alignas(16) float rows[8][WIDTH + 4];
};

// exp(score - top). While the maximum is -inf, a finite stand-in for it keeps the weights at zero.
__device__ inline float softmax_weight(float score, float top) {
    return rough_exp2((score - maximum(top, -0x1.fffffep127f)) * 1.4426950408889634f);
}

// One warp's online softmax. `query` and `bias` are the rows of the lane's quad, which sees no key
// from `row_end` on.
template <class T, int DEPTH, int WIDTH>
__device__ inline void attend(Mixture<WIDTH> &result, const T *query, Cache<T, DEPTH> keys,
                              Cache<T, WIDTH> values, const T *bias, float scale, KeyRange range,
                              int row_end) {
    const int SLICES = (DEPTH + 31) / 32, SPANS = (WIDTH + 63) / 64;
    const int quad = threadIdx.x % 32 / 4, place = threadIdx.x % 4, last = range.end - 1;
    Packet<T, 8> q[SLICES] = {};
#pragma unroll
    for (int i = 0; i < SLICES; i++)
        if (i * 32 + place * 8 < DEPTH)
            q[i] = load<8>(query + i * 32 + place * 8);
    // The values are the tall factor, so a lane's sums are of the rows 2 * place and the next.
    float top = -infinity(), sum = 0, mixed[SPANS][4][4] = {};
#pragma unroll 1
    for (int first = range.first; first <= last; first += range.step) {
        Packet<T, 8> k[2][SLICES], v[4][SPANS];
        float scores[4];
#pragma unroll
        for (int i = 0; i < 2 * SLICES; i++)
            k[i / SLICES][i % SLICES] =
                keys.read(min(first + i / SLICES * 8 + quad, last), i % SLICES * 32 + place * 8);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const int key = min(first + j / 2 * 8 + place * 2 + j % 2, last);
            scores[j] = bias ? widen(bias[key]) : 0;
#pragma unroll
            for (int i = 0; i < SPANS; i++)
                v[j][i] = values.read(key, i * 64 + quad * 8);
        }
        issue_loads();
        TileSum products[2] = {};
#pragma unroll
        for (int i = 0; i < 2 * SLICES; i++)
            products[i % 2].add(q[i / 2], k[i % 2][i / 2]);
        Max<float> higher = {top};
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const bool is_seen = first + j / 2 * 8 + place * 2 + j % 2 < row_end;
            scores[j] =
                is_seen ? fmaf(products[j / 2].values[j % 2], scale, scores[j]) : -infinity();
            higher.add(scores[j]);
        }
        merge_lanes<4>(higher);
        const float shrink = softmax_weight(top, higher.value);
        const float shrinks[2] = {__shfl_sync(0xffffffff, shrink, place * 8),
                                  __shfl_sync(0xffffffff, shrink, place * 8 + 4)};
        top = higher.value;
        sum *= shrink;
#pragma unroll
        for (int j = 0; j < 4; j++)
            sum += scores[j] = softmax_weight(scores[j], top);
        const Packet<T, 4> weights = pack<T>(scores);
#pragma unroll
        for (int i = 0; i < 4 * SPANS; i++) {
            unsigned pairs[4];
#pragma unroll
            for (int j = 0; j < 4; j++) {
                mixed[i / 4][i % 4][j] *= shrinks[j % 2];
                pairs[j] = __byte_perm(v[j & 2][i / 4].words[i % 4], v[j | 1][i / 4].words[i % 4],
                                       j % 2 ? 0x7632 : 0x5410);
            }
            multiply_tiles<T::ONE == 0x3f80>(mixed[i / 4][i % 4], pairs, weights.words);
        }
    }
    Sum<float> total = {sum};
    merge_lanes<4>(total);
    if (place == 0) {
        result.rows[quad][WIDTH] = top;
        result.rows[quad][WIDTH + 1] = total.value;
    }
#pragma unroll
    for (int i = 0; i < 16 * SPANS; i++)
        if (i / 16 * 64 + quad * 8 < WIDTH)
            result.rows[2 * place + i % 2][i / 16 * 64 + quad * 8 + i % 16 / 2] =
                mixed[i / 16][i / 4 % 4][i % 4];
}

// Four features of one row, merged over some mixtures.
struct Mixed {
    float values[4], top, sum;
    template <int WIDTH>
    __device__ Mixed(const Mixture<WIDTH> *mixtures, int count, int row, int feature)
        : values{}, top(-infinity()), sum(0) {
#pragma unroll 8
        for (int i = 0; i < count; i++) {
            const Packet<float, 4> other = load<4>(&mixtures[i].rows[row][feature]);
            const Packet<float, 2> state = load<2>(&mixtures[i].rows[row][WIDTH]);
            const float higher = maximum(top, state[0]);
            const float own = softmax_weight(top, higher), share = softmax_weight(state[0], higher);
            for (int j = 0; j < 4; j++)
                values[j] = fmaf(other[j], share, values[j] * own);
            sum = fmaf(state[1], share, sum * own);
            top = higher;
        }
    }
    // A row that sees no key gives zeros.
    template <class T>
    __device__ void finish(T *result) {
        for (float &value : values)
            value = sum == 0 ? 0 : value / sum;
        store<4>(result, values);
    }
};

// Merges a block's warps, and then the blocks that share the keys: in the last to arrive, or
// without a ticket, in the first of their cluster. `result` is the row of the lane's quad, or null
// past the last.
template <int WARPS, bool IN_CLUSTER = false, class T, int WIDTH>
__device__ inline void merge_attention(T *result, const Mixture<WIDTH> *by_warp,
                                       Mixture<WIDTH> *by_block = nullptr, int share = 0,
                                       int shares = 1, unsigned *ticket = nullptr) {
    const int row = threadIdx.x % 32 / 4, own = (threadIdx.x / 32 * 4 + threadIdx.x % 4) * 4;
    Mixture<WIDTH> *mine = by_block + share;
    if constexpr (IN_CLUSTER) {
        cluster_wait();
        mine = cluster_peer(mine, 0);
    }
    __syncthreads();
    for (int feature = own; feature < WIDTH && result; feature += 16 * WARPS) {
        Mixed mixed(by_warp, WARPS, row, feature);
        if (shares == 1) {
            mixed.finish(result + feature);
            continue;
        }
        store<4>(&mine->rows[row][feature], mixed.values);
        if (feature == 0) {
            mine->rows[row][WIDTH] = mixed.top;
            mine->rows[row][WIDTH + 1] = mixed.sum;
        }
    }
    if constexpr (IN_CLUSTER) {
        cluster_arrive();
        cluster_wait();
    }
    if (IN_CLUSTER ? share == 0 : shares > 1 && arrives_last(ticket, shares))
        for (int feature = own; feature < WIDTH && result; feature += 16 * WARPS)
            Mixed(by_block, shares, row, feature).finish(result + feature);
}
