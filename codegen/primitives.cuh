// What kernels need of the GPU itself. The emulator has a host twin of each paragraph, so whatever
// can be plain C++ belongs in prelude/. A paragraph is emitted only where a kernel names it.

// Two floats rounded to bfloat16, `low` in the low half.
__device__ inline unsigned pack_bf16(float low, float high) {
    unsigned pair;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    unsigned a = __float_as_uint(low), b = __float_as_uint(high);
    a = low != low ? 0x7fff0000 : a + 0x7fff + (a >> 16 & 1);
    b = high != high ? 0x7fff0000 : b + 0x7fff + (b >> 16 & 1);
    pair = a >> 16 | (b & 0xffff0000);
#endif
    return pair;
}

// Two floats rounded to float16, `low` in the low half.
__device__ inline unsigned pack_f16(float low, float high) {
    unsigned pair;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    asm("{ .reg .b16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }"
        : "=r"(pair)
        : "f"(low), "f"(high));
#endif
    return pair;
}

__device__ inline float widen_f16(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// Two float8_e4m3fn values as float16 ones.
__device__ inline unsigned e4m3_to_f16(unsigned short pair) {
    unsigned halves;
#if __CUDA_ARCH__ >= 890 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1201
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
#else
    const unsigned spread = __byte_perm(pair, 0, 0x4140), magnitudes = spread & 0x7f007f;
    const unsigned nans = ((magnitudes + 0x10001) >> 7 & 0x10001) * 0x7fff;
    asm("mul.f16x2 %0, %1, %2;" : "=r"(halves) : "r"(magnitudes << 7), "r"(0x5c005c00)); // by 256
    halves |= nans | (spread ^ magnitudes) << 8;
#endif
    return halves;
}

// a * b + c with one rounding, on two bfloat16 or two float16 values in each word. From sm_80.
template <bool BFLOAT>
__device__ inline unsigned multiply_add_pairs(unsigned a, unsigned b, unsigned c) {
    if constexpr (BFLOAT)
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

// One instruction, where the compiler would spend two on a factor with its top bit set.
__device__ inline unsigned long long wide_product(unsigned a, unsigned b) {
    unsigned long long product;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
}

// Two additions, which the assembler would otherwise turn back into a product and two moves.
__device__ inline unsigned long long wide_sum(unsigned long long a, unsigned long long b) {
    unsigned low, high;
    asm("{ .reg .u32 low; add.cc.u32 low, %2, %3; addc.u32 %1, %4, %5; mov.u32 %0, low; }"
        : "=r"(low), "=r"(high)
        : "r"((unsigned)a), "r"((unsigned)b), "r"((unsigned)(a >> 32)), "r"((unsigned)(b >> 32)));
    return (unsigned long long)high << 32 | low;
}

// Keeps the compiler from regrouping the terms of a value with those around it.
__device__ inline unsigned bracketed(unsigned word) {
    asm("" : "+r"(word));
    return word;
}

// The high word of a 32-bit number times a constant, in the low half; `a` has nothing in its high
// half. Where doubles are fast, a subnormal product rounded down spares the integer multiplier.
__device__ inline unsigned long long high_product(unsigned long long a, unsigned b) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
    return __double_as_longlong(__dmul_rd(__longlong_as_double(a), b * 0x1p-32));
#else
    return __umulhi(a, b);
#endif
}

// Adds `bit` if `flag` holds, in one instruction where the compiler would spend three.
__device__ inline unsigned with_flag(unsigned word, bool flag, unsigned bit) {
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
        : "+r"(word)
        : "r"((unsigned)flag), "r"(bit));
    return word;
}

// NaN wins, as in PyTorch.
__device__ inline float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a != a || a > b ? a : b;
#endif
}

__device__ inline float min_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a != a || a < b ? a : b;
#endif
}

// The greatest of a warp's values. From sm_80.
__device__ inline int warp_maximum(int value) {
    asm volatile("redux.sync.max.s32 %0, %0, 0xffffffff;" : "+r"(value));
    return value;
}

// Within 1 ulp; subnormal operands and results are flushed to zero.
__device__ inline float rough_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Within 2 ulp; subnormal results are flushed to zero.
__device__ inline float rough_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// One access of sizeof(T) bytes, to which the address is aligned.
template <class T>
__device__ inline T read_aligned(const void *address) {
    return *(const T *)address;
}

// Sixteen aligned bytes that are not worth a place in L1. It stays on its side of a wait.
__device__ inline uint4 read_once(const void *address) {
    uint4 words;
    asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "l"(address));
    return words;
}

// A word that another kernel may still be writing. It leaves no stale copy in L1.
__device__ inline int peek(const int *address) {
    return *(const volatile int *)address;
}

// A warp's sums[16, 8] += a[16, 16] @ b[16, 8], of bfloat16 or float16 pairs. From sm_80.
template <bool BFLOAT>
__device__ inline void multiply_tiles(float (&sums)[4], const unsigned (&a)[4],
                                      const unsigned (&b)[2]) {
    if constexpr (BFLOAT)
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    else
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// A warp reads four 8 x 8 tiles of 16-bit values from shared memory. Lane l gives the row l % 8 of
// tile l / 8, and gets of each tile the pair l % 4 of the row l / 4, or with TURNED of that column.
template <bool TURNED>
__device__ inline void read_tiles(unsigned (&words)[4], const void *row) {
    const unsigned shared = (unsigned)__cvta_generic_to_shared(row);
    if constexpr (TURNED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared));
}

template <class T>
__device__ inline void write_aligned(void *address, T value) {
    *(T *)address = value;
}

// Adds N floats to neighbouring elements, each atomically. The address is aligned to WIDTH of them.
template <int N, int WIDTH = N>
__device__ inline void atomic_add(float *to, const float *x) {
#pragma unroll
    for (int at = 0; at < N; at += WIDTH, to += WIDTH, x += WIDTH) {
#if __CUDA_ARCH__ >= 900 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1201
        if constexpr (WIDTH == 4)
            asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(x[0]),
                         "f"(x[1]), "f"(x[2]), "f"(x[3]));
        else if constexpr (WIDTH == 2)
            asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(to), "f"(x[0]), "f"(x[1]));
        else
#endif
            for (int element = 0; element < WIDTH; element++)
                atomicAdd(to + element, x[element]);
    }
}

// The number of tickets taken so far. It orders nothing.
__device__ inline unsigned tickets_taken(unsigned *counter) {
    unsigned count;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter));
    return count;
}

// The next of `count` tickets; after the last they start again from zero. The taker sees what was
// written before each earlier ticket was taken, which costs less than a fence on either side.
__device__ inline unsigned take_ticket(unsigned *counter, unsigned count) {
    unsigned ticket;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(ticket)
                 : "l"(counter), "r"(count - 1)
                 : "memory");
    return ticket;
}

// Hides a value's origin, so that what derives from it is computed again and not held in registers.
__device__ inline void forget_origin(unsigned &word) {
    asm volatile("" : "+r"(word));
}

// Keeps the loads above it there. To save registers, the assembler would put each off until it is
// needed, and the waits would follow one another. It moves nothing past a profiler's event.
__device__ inline void issue_loads() {
    asm volatile("pmevent 0;");
}

// Asks for the line that holds `address` to be brought into L2.
__device__ inline void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ inline unsigned char *shared_memory() {
    extern __shared__ __align__(16) unsigned char dynamic_shared[];
    return dynamic_shared;
}

// Starts a copy of 16 aligned bytes into shared memory.
__device__ inline void copy_async(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    unsigned shared = (unsigned)__cvta_generic_to_shared(to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
#else
    *(uint4 *)to = *(const uint4 *)from;
#endif
}

// The same for the first `bytes` of them; the rest become zeros.
__device__ inline void copy_part_async(void *to, const void *from, int bytes) {
#if __CUDA_ARCH__ >= 800
    unsigned shared = (unsigned)__cvta_generic_to_shared(to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(from),
                 "r"(bytes)
                 : "memory");
#else
    *(uint4 *)to = bytes == 16 ? *(const uint4 *)from : uint4{};
    for (int at = 0; at < bytes % 16; at++)
        ((char *)to)[at] = ((const char *)from)[at];
#endif
}

// Closes the group of the copies that this thread has started since the last.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most PENDING of this thread's latest groups are unfinished.
template <int PENDING>
__device__ inline void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// The two halves of a barrier of every thread in the cluster, which also orders their memory.
__device__ inline void cluster_arrive() {
    asm volatile("barrier.cluster.arrive;" ::: "memory");
}

__device__ inline void cluster_wait() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

// An arrival that only says that this block has started, and so need not wait for memory.
__device__ inline void cluster_join() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

// The same place in the shared memory of the cluster's block number `rank`.
template <class T>
__device__ inline T *cluster_peer(T *own, unsigned rank) {
    T *peer;
    asm("mapa.u64 %0, %1, %2;" : "=l"(peer) : "l"(own), "r"(rank));
    return peer;
}

// An mbarrier that counts the bytes which the blocks of a cluster post to this one. It spares the
// fence of a cluster's barrier, which waits for all the stores of the multiprocessor. One thread
// opens it before the cluster joins, and it serves once.
__device__ inline void open_inbox(unsigned long long *inbox) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(inbox))
                 : "memory");
}

// Stores 4 or 16 bytes at the same place in the block number `rank`, and tells its inbox.
template <class T>
__device__ inline void post(T *place, T words, unsigned long long *inbox, unsigned rank) {
#if 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1201
    unsigned to = __cvta_generic_to_shared(place), counter = __cvta_generic_to_shared(inbox);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(to) : "r"(rank));
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(counter) : "r"(rank));
    if constexpr (sizeof(T) == 4)
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %2, [%1];"
                     :
                     : "r"(to), "r"(counter), "r"(words)
                     : "memory");
    else
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], "
                     "{%2, %3, %4, %5}, [%1];"
                     :
                     : "r"(to), "r"(counter), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
                     : "memory");
#else
    *cluster_peer(place, rank) = words;
#endif
}

// For the whole cluster: waits until this many bytes have been posted to each block.
__device__ inline void wait_for_post(unsigned long long *inbox, unsigned bytes) {
#if 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1201
    const unsigned counter = __cvta_generic_to_shared(inbox);
    if (threadIdx.x == 0)
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(counter), "r"(bytes)
                     : "memory");
    for (unsigned is_full = 0; !is_full;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; "
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(is_full)
                     : "r"(counter)
                     : "memory");
#else
    cluster_arrive();
    cluster_wait();
#endif
}

// Programmatic dependent launch: a kernel may start early, and waits here before it touches memory.
__device__ inline void wait_for_earlier_kernels() {
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

__device__ inline void admit_next_kernel() {
    asm volatile("griddepcontrol.launch_dependents;");
}
