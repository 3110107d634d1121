// Grouped products. A block of four warps makes a tile of 128 x 128 results of one group, and each
// warp a quarter of it. The factors come through shared memory, 128 bytes of depth at a time.

// The part of a dimension that a group, or one of its tiles, starts at and ends before.
struct Span {
    int group, first, end;
};

// A group starts where the furthest of those before it ends, so no order of `ends` makes groups
// overlap. A lane gets the span of the group `base + lane`, and one past the last has the rest.
__device__ inline Span lane_span(const int *ends, int groups, int length, int base, int start) {
    const int lane = threadIdx.x % 32, group = base + lane;
    int end = max(start, group < groups ? min(ends[group], length) : length);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        end = max(end, __shfl_up_sync(0xffffffff, end, distance));
    const int before = __shfl_up_sync(0xffffffff, end, 1);
    return {group, lane ? before : start, end};
}

__device__ inline Span span_from(Span span, int lane) {
    return {__shfl_sync(0xffffffff, span.group, lane), __shfl_sync(0xffffffff, span.first, lane),
            __shfl_sync(0xffffffff, span.end, lane)};
}

__device__ inline Span find_group(const int *ends, int groups, int length, int group) {
    Span span = {};
    for (int base = 0; base <= group; base += 32)
        span = span_from(lane_span(ends, groups, length, base, span.end), min(group - base, 31));
    return span;
}

// Each group's rows begin a new tile. The span is empty past the last tile.
__device__ inline Span find_tile(const int *ends, int groups, int rows, int tile) {
    for (int base = 0, start = 0; base <= groups; base += 32) {
        Span span = lane_span(ends, groups, rows, base, start);
        const int own = (span.end - span.first + 127) / 128;
        int through = own;
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            const int earlier = __shfl_up_sync(0xffffffff, through, distance);
            through += threadIdx.x % 32 >= distance ? earlier : 0;
        }
        const unsigned reached = __ballot_sync(0xffffffff, through > tile);
        if (reached) {
            span.first += 128 * min(max(tile - (through - own), 0), own);
            return span_from(span, 32 - __popc(reached));
        }
        tile -= __shfl_sync(0xffffffff, through, 31);
        start = __shfl_sync(0xffffffff, span.end, 31);
    }
    return {};
}

// A block's view of one factor: `sides` rows of the left one, or columns of the right one. It lies
// in lines, `stride` apart, which run along the depth or else across it. In shared memory, each
// line's packets are permuted, so that eight lines can be read at once without bank conflicts.
template <class T, bool ALONG_DEPTH>
struct Factor {
    static const int WIDTH = 16 / sizeof(T), DEPTH = 8 * WIDTH, RUN = ALONG_DEPTH ? 8 : 128 / WIDTH;
    const T *start;
    long long stride;
    int sides;
    __device__ static int place(int line, int packet) { return line * RUN + (packet ^ line % 8); }
    // What lies past the sides or the depth becomes zero.
    __device__ void fetch(uint4 *tile, int at, int depth) const {
        const int packet = threadIdx.x % RUN, first = threadIdx.x / RUN;
        const int lines = ALONG_DEPTH ? sides : depth - at;
        const int length = (ALONG_DEPTH ? depth - at : sides) - packet * WIDTH;
        const int bytes = min(max(length, 0), +WIDTH) * sizeof(T);
        const T *from = start + (ALONG_DEPTH ? at : at * stride) + first * stride + packet * WIDTH;
#pragma unroll
        for (int line = 0; line < 1024 / RUN; line += 128 / RUN, from += 128 / RUN * stride)
            copy_part_async(&tile[place(first + line, packet)], from,
                            first + line < lines ? bytes : 0);
    }
    __device__ static float element(const uint4 *tile, int side, int at) {
        const int line = ALONG_DEPTH ? side : at, along = ALONG_DEPTH ? at : side;
        return load<1>((const T *)&tile[place(line, along / WIDTH)] + along % WIDTH)[0];
    }
    // Sixteen sides by sixteen depths, as multiply_tiles takes its left factor.
    __device__ static void read(unsigned (&words)[4], const uint4 *tile, int side, int at) {
        side += threadIdx.x & 8;
        at += threadIdx.x / 2 & 8;
        const int line = (ALONG_DEPTH ? side : at) + threadIdx.x % 8;
        read_tiles<!ALONG_DEPTH>(words, &tile[place(line, (ALONG_DEPTH ? at : side) / 8)]);
    }
};

// A warp's 64 x 64 sums, as tiles of 16 x 8 in the layout of multiply_tiles.
struct QuarterSums {
    float values[4][8][4];
    int row, column;
    template <class A, class B, class T>
    __device__ void add_on_tensor_cores(const uint4 *left, const uint4 *right) {
#pragma unroll
        for (int at = 0; at < A::DEPTH; at += 16) {
            unsigned a[4][4], b[4][4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                A::read(a[i], left, row + 16 * i, at);
                B::read(b[i], right, column + 16 * i, at);
            }
#pragma unroll
            for (int i = 0; i < 32; i++)
                multiply_tiles<T::ONE == 0x3f80>(values[i / 8][i % 8], a[i / 8],
                                                 {b[i % 8 / 2][i % 2], b[i % 8 / 2][i % 2 + 2]});
        }
    }
    template <class A, class B>
    __device__ void add(const uint4 *left, const uint4 *right) {
#pragma unroll 1
        for (int at = 0; at < A::DEPTH; at++) {
            float a[8], b[16];
#pragma unroll
            for (int i = 0; i < 8; i++)
                a[i] = A::element(left, own_row(i), at);
#pragma unroll
            for (int j = 0; j < 16; j++)
                b[j] = B::element(right, own_column(j), at);
#pragma unroll
            for (int i = 0; i < 128; i++)
                values[i / 32][i / 4 % 8][i % 4] +=
                    a[i / 32 * 2 + i / 2 % 2] * b[i / 4 % 8 * 2 + i % 2];
        }
    }
    // They pass through `room`, so that a warp writes whole lines of memory.
    template <class R>
    __device__ void leave(R *result, long long stride, int rows, int columns, uint4 *room) const {
        const int width = 16 / sizeof(R), run = 64 / width, lane = threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < 64; i++) {
            const int line = own_row(i / 8) - row, along = own_column(i % 8 * 2) - column;
            store<2>((R *)&room[line * run + (along / width ^ line % 8)] + along % width,
                     &values[i / 16][i % 8][i / 8 % 2 * 2]);
        }
        __syncwarp();
        const int first = column + lane % run * width;
#pragma unroll 4
        for (int line = lane / run; line < min(64, rows - row); line += 32 / run) {
            const uint4 *packet = &room[line * run + (lane % run ^ line % 8)];
            R *to = result + (row + line) * stride + first;
            if (first + width <= columns)
                write_aligned(to, read_aligned<uint4>(packet));
            else
                for (int element = 0; first + element < columns; element++)
                    to[element] = ((const R *)packet)[element];
        }
    }
    __device__ int own_row(int i) const {
        return row + 8 * i + threadIdx.x % 32 / 4;
    }
    __device__ int own_column(int j) const {
        return column + j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2;
    }
};

// result[rows, columns] = left @ right, where `tiles` has room for STAGES of both factors.
template <int STAGES, bool TENSOR_CORES, class R, class T, bool LEFT, bool RIGHT>
__device__ inline void multiply_group(R *result, long long stride, Factor<T, LEFT> left,
                                      Factor<T, RIGHT> right, int depth, uint4 *tiles) {
    typedef Factor<T, LEFT> A;
    typedef Factor<T, RIGHT> B;
    QuarterSums sums = {{}, (int)threadIdx.x / 64 * 64, (int)threadIdx.x / 32 % 2 * 64};
    const bool has_work = sums.row < left.sides && sums.column < right.sides;
    // The first rounds only fetch.
    for (int at = (1 - STAGES) * A::DEPTH, filled = 0; at < depth; at += A::DEPTH) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        const int ahead = at + (STAGES - 1) * A::DEPTH;
        if (ahead < depth) {
            left.fetch(tiles + 2048 * filled, ahead, depth);
            right.fetch(tiles + 2048 * filled + 1024, ahead, depth);
        }
        commit_copies();
        filled = filled + 1 < STAGES ? filled + 1 : 0;
        const uint4 *ready = tiles + 2048 * filled;
        if (at < 0 || !has_work)
            continue;
        if constexpr (TENSOR_CORES)
            sums.add_on_tensor_cores<A, B, T>(ready, ready + 1024);
        else
            sums.add<A, B>(ready, ready + 1024);
    }
    __syncthreads();
    if (has_work)
        sums.leave(result, stride, left.sides, right.sides, tiles + threadIdx.x / 32 * 1024);
}

// Blocks go down a band of sixteen columns of tiles at a time, whose right factors stay in L2.
struct TilePlace {
    int row, column;
    __device__ TilePlace(int block, int rows, int columns) {
        const int band = block / rows / 16 * 16, width = min(columns - band, 16);
        row = (block - band * rows) / width;
        column = band + (block - band * rows) % width;
    }
};
