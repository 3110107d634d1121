// The host's version of each paragraph of codegen/primitives.cuh.

namespace emu {

inline unsigned round_to_bf16(float value) {
    unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline unsigned round_to_f16(float value) {
    unsigned sign = __float_as_uint(value) >> 16 & 0x8000, bits = __float_as_uint(fabsf(value));
    if (value != value)
        return 0x7fff;
    if (fabsf(value) >= 65520.f)
        return sign | 0x7c00;
    // Beside one half, a float's last place is a subnormal float16's.
    if (fabsf(value) < 0x1p-14f)
        return sign | (__float_as_uint(fabsf(value) + .5f) - __float_as_uint(.5f));
    return sign | (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}

inline float flush(float x) {
    return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x;
}

EMU_UNCHECKED inline void finish_copies(unsigned pending_groups) {
    unsigned kept = 0;
    for (unsigned i = 0; i < self->copy_count; i++) {
        EmuCopy copy = self->copies[i];
        if (self->committed_groups - copy.group > pending_groups) {
            check(copy.to, sizeof(uint4), sizeof(uint4), true);
            *(uint4 *)copy.to = *(const uint4 *)copy.from;
        } else {
            self->copies[kept++] = copy;
        }
    }
    self->copy_count = kept;
}

} // namespace emu

inline unsigned pack_bf16(float low, float high) {
    return emu::round_to_bf16(low) | emu::round_to_bf16(high) << 16;
}

inline unsigned pack_f16(float low, float high) {
    return emu::round_to_f16(low) | emu::round_to_f16(high) << 16;
}

inline float widen_f16(unsigned short bits) {
    unsigned shifted = (bits & 0x7fffu) << 13;
    float size = (bits & 0x7c00) == 0x7c00 ? __uint_as_float(shifted | 0x7f800000)
                                           : __uint_as_float(shifted) * 0x1p112f;
    return bits & 0x8000 ? -size : size;
}

inline unsigned e4m3_to_f16(unsigned short pair) {
    const auto one = [](unsigned byte) {
        return (byte & 0x7f) == 0x7f ? __uint_as_float(0x7fc00000)
                                     : 256 * widen_f16((byte & 0x7f) << 7 | (byte & 0x80) << 8);
    };
    return pack_f16(one(pair), one(pair >> 8));
}

// Kernels use it only to add or to multiply, where rounding to float first changes nothing.
template <bool BFLOAT>
inline unsigned multiply_add_pairs(unsigned a, unsigned b, unsigned c) {
    float results[2];
    for (int half = 0; half < 2; half++, a >>= 16, b >>= 16, c >>= 16)
        results[half] = BFLOAT ? fmaf(__uint_as_float(a << 16), __uint_as_float(b << 16),
                                      __uint_as_float(c << 16))
                               : fmaf(widen_f16(a), widen_f16(b), widen_f16(c));
    return BFLOAT ? pack_bf16(results[0], results[1]) : pack_f16(results[0], results[1]);
}

inline unsigned long long wide_product(unsigned a, unsigned b) {
    return (unsigned long long)a * b;
}

inline unsigned long long wide_sum(unsigned long long a, unsigned long long b) {
    return a + b;
}

inline unsigned bracketed(unsigned word) {
    return word;
}

inline unsigned long long high_product(unsigned long long a, unsigned b) {
    return a * b >> 32;
}

inline unsigned with_flag(unsigned word, bool flag, unsigned bit) {
    return word + flag * bit;
}

// The instructions take -0 to be less than +0, and give a NaN without a sign.
inline float max_or_nan(float a, float b) {
    if (a != a || b != b)
        return __uint_as_float(0x7fffffff);
    return a > b || (a == b && signbit(b)) ? a : b;
}

inline float min_or_nan(float a, float b) {
    return a != a || a < b || (a == b && signbit(a)) ? a : b;
}

inline int warp_maximum(int value) {
    for (int distance = 1; distance < EMU_WARP; distance *= 2)
        value = max(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

inline float rough_reciprocal(float x) {
    return emu::flush(1 / emu::flush(x));
}

inline float rough_exp2(float x) {
    return emu::flush(exp2f(x));
}

template <class T>
EMU_UNCHECKED inline T read_aligned(const void *address) {
    emu::check(address, sizeof(T), sizeof(T), false);
    return *(const T *)address;
}

inline uint4 read_once(const void *address) {
    return read_aligned<uint4>(address);
}

inline int peek(const int *address) {
    return *address;
}

// Of a tile, lane l holds the row l / 4 of `a` and of the sums, and the row eight on; the column
// l / 4 of `b`; and a pair of depths, or of the sums' columns, from 2 * (l % 4).
template <bool BFLOAT>
inline void multiply_tiles(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    typedef unsigned long long Depths;
    const auto at = [](Depths four, int i) {
        const unsigned short bits = four >> 16 * i;
        return BFLOAT ? __uint_as_float((unsigned)bits << 16) : widen_f16(bits);
    };
    const int lane = emu::lane();
    for (int place = 0; place < 4; place++) {
        Depths rows[2], columns[2];
        for (int i = 0; i < 2; i++) {
            rows[i] = __shfl_sync(~0u, (Depths)a[i + 2] << 32 | a[i], lane / 4 * 4 + place);
            columns[i] =
                __shfl_sync(~0u, (Depths)b[1] << 32 | b[0], (lane % 4 * 2 + i) * 4 + place);
        }
        for (int i = 0; i < 16; i++)
            sums[i / 4] += at(rows[i / 8], i % 4) * at(columns[i / 4 % 2], i % 4);
    }
}

template <bool TURNED>
inline void read_tiles(unsigned (&words)[4], const void *row) {
    const int lane = emu::lane();
    read_aligned<uint4>(row);
    const auto at = [&](int tile, int line, int place) -> unsigned {
        const auto address = __shfl_sync(~0u, (unsigned long long)row, 8 * tile + line);
        return ((const unsigned short *)address)[place];
    };
    for (int tile = 0; tile < 4; tile++) {
        words[tile] = 0;
        for (int half = 0, other = lane % 4 * 2; half < 2; half++, other++)
            words[tile] |= (TURNED ? at(tile, other, lane / 4) : at(tile, lane / 4, other))
                           << 16 * half;
    }
}

template <class T>
EMU_UNCHECKED inline void write_aligned(void *address, T value) {
    emu::check(address, sizeof(T), sizeof(T), true);
    *(T *)address = value;
}

template <int N, int WIDTH = N>
inline void atomic_add(float *to, const float *x) {
    if ((unsigned long)to % (WIDTH * sizeof(float)))
        emu::fault(EMU_MISUSE, "adds a packet at an address that is not aligned to it");
    for (int lane = 0; lane < N; lane++)
        atomicAdd(to + lane, x[lane]);
}

inline unsigned tickets_taken(unsigned *counter) {
    return atomicAdd(counter, 0u);
}

inline unsigned take_ticket(unsigned *counter, unsigned count) {
    return atomicInc(counter, count - 1);
}

inline void forget_origin(unsigned &) {}

inline void issue_loads() {}

inline void prefetch(const void *) {}

EMU_UNCHECKED inline unsigned char *shared_memory() {
    return emu::grid->shared + emu::self->rank * emu::grid->shared_pitch;
}

// The destination holds poison until the wait.
EMU_UNCHECKED inline void copy_async(void *to, const void *from) {
    emu::check(from, sizeof(uint4), sizeof(uint4), false);
    emu::check(to, sizeof(uint4), sizeof(uint4), true);
    if ((unsigned long)to - (unsigned long)shared_memory() >= emu::grid->shared_bytes)
        emu::fault(EMU_MISUSE, "starts a copy to what is not its block's shared memory");
    if (emu::self->copy_count == EMU_MAX_COPIES)
        emu::fault(EMU_MISUSE, "has more copies under way than the emulator can hold");
    __builtin_memset(to, EMU_POISON, sizeof(uint4));
    emu::self->copies[emu::self->copy_count++] = {to, from, emu::self->committed_groups};
}

inline void copy_part_async(void *to, const void *from, int bytes) {
    if (bytes == sizeof(uint4))
        return copy_async(to, from);
    if (bytes && (unsigned long)from % sizeof(uint4))
        emu::fault(EMU_MISUSE, "starts a copy from an address that is not aligned");
    for (int at = 0; at < 8; at++)
        ((short *)to)[at] = 2 * at < bytes ? ((const short *)from)[at] : 0;
}

EMU_UNCHECKED inline void commit_copies() {
    emu::self->committed_groups++;
}

template <int PENDING>
inline void wait_for_copies() {
    emu::finish_copies(PENDING);
}

EMU_UNCHECKED inline void cluster_arrive() {
    if (emu::self->arrivals != emu::self->waits)
        emu::fault(EMU_MISUSE, "arrives at the cluster's barrier twice without waiting");
    emu::self->arrivals++;
}

inline void cluster_join() {
    cluster_arrive();
}

EMU_UNCHECKED inline void cluster_wait(EMU_LINE) {
    if (emu::self->arrivals == emu::self->waits)
        emu::fault(EMU_MISUSE, "waits at the cluster's barrier without having arrived");
    emu::wait(EMU_AT_CLUSTER_BARRIER, line);
    emu::self->waits++;
}

template <class T>
EMU_UNCHECKED inline T *cluster_peer(T *own, unsigned rank) {
    if (rank >= emu::grid->cluster)
        emu::fault(EMU_MISUSE, "names a peer outside its cluster");
    return (T *)((char *)own + ((long)rank - emu::self->rank) * emu::grid->shared_pitch);
}

inline void open_inbox(unsigned long long *inbox) {
    *inbox = 0;
}

EMU_UNCHECKED inline void count_post(unsigned long long *inbox, unsigned bytes) {
    *inbox += bytes;
}

template <class T>
inline void post(T *place, T words, unsigned long long *inbox, unsigned rank) {
    *cluster_peer(place, rank) = words;
    count_post(cluster_peer(inbox, rank), sizeof words);
}

EMU_UNCHECKED inline void wait_for_post(unsigned long long *inbox, unsigned bytes, EMU_LINE) {
    cluster_arrive();
    cluster_wait(line);
    if (*inbox != bytes)
        emu::fault(EMU_MISUSE, "expects other bytes in its inbox than were posted");
}

// Launches never overlap here.
inline void wait_for_earlier_kernels() {}

inline void admit_next_kernel() {}
