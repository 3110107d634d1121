// The part of CUDA C that kernels use, for the host's C++ compiler.

#define __global__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __restrict__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define EMU_VECTORS(name, T)                                                                       \
    struct __align__(8) name##2 {                                                                  \
        T x, y;                                                                                    \
    };                                                                                             \
    struct __align__(16) name##4 {                                                                 \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    inline name##2 make_##name##2(T x, T y) {                                                      \
        return {x, y};                                                                             \
    }                                                                                              \
    inline name##4 make_##name##4(T x, T y, T z, T w) {                                            \
        return {x, y, z, w};                                                                       \
    }
EMU_VECTORS(uint, unsigned)
EMU_VECTORS(int, int)
EMU_VECTORS(float, float)

// Barriers and exchanges. The line tells one from another, so that divergence shows.

#define EMU_LINE int line = __builtin_LINE()

inline void __syncthreads(EMU_LINE) {
    emu::barrier(false, line);
}

inline int __syncthreads_or(int vote, EMU_LINE) {
    return emu::barrier(vote, line) != 0;
}

inline unsigned __ballot_sync(unsigned mask, int vote, EMU_LINE) {
    return (unsigned)emu::exchange(mask, vote != 0, -1, line);
}

// Of the exchanges, only this orders memory.
EMU_UNCHECKED inline void __syncwarp(unsigned mask = ~0u, EMU_LINE) {
    __ballot_sync(mask, 0, line);
    emu::self->warp_barriers++;
}

inline int __any_sync(unsigned mask, int vote, EMU_LINE) {
    return __ballot_sync(mask, vote, line) != 0;
}

inline int __all_sync(unsigned mask, int vote, EMU_LINE) {
    return __ballot_sync(mask, !vote, line) == 0;
}

namespace emu {

// Narrow integers travel as int, as CUDA's overloads make them.
template <class T>
inline auto shuffle(unsigned mask, T value, int source, int line) {
    union {
        unsigned long long bits;
        decltype(+value) typed;
    } word = {0};
    word.typed = value;
    word.bits = exchange(mask, word.bits, source, line);
    return word.typed;
}

inline int lane() {
    return threadIdx.x % EMU_WARP;
}

template <class T>
struct Exactly {
    typedef T Type;
};

} // namespace emu

template <class T>
inline auto __shfl_sync(unsigned mask, T value, int source, int width = EMU_WARP, EMU_LINE) {
    return emu::shuffle(mask, value, (emu::lane() & -width) | (source & (width - 1)), line);
}

template <class T>
inline auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = EMU_WARP, EMU_LINE) {
    int lane = emu::lane(), source = lane ^ flip % EMU_WARP;
    return emu::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source, line);
}

template <class T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned by, int width = EMU_WARP, EMU_LINE) {
    unsigned lane = emu::lane();
    by %= EMU_WARP;
    return emu::shuffle(mask, value, lane % width < by ? lane : lane - by, line);
}

template <class T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned by, int width = EMU_WARP, EMU_LINE) {
    unsigned lane = emu::lane();
    by %= EMU_WARP;
    return emu::shuffle(mask, value, lane % width + by >= width ? lane : lane + by, line);
}

// Memory. One thread runs at a time, so every access is atomic and ordered.

inline void __threadfence() {
    asm volatile("" ::: "memory");
}

template <class T>
inline T __ldcg(const T *address) {
    emu::check(address, sizeof(T), sizeof(T), false);
    return *address;
}

#define EMU_ATOMIC(name, update)                                                                   \
    template <class T>                                                                             \
    EMU_UNCHECKED inline T name(T *address, typename emu::Exactly<T>::Type value) {                \
        emu::check(address, sizeof(T), sizeof(T), true, true);                                     \
        T old = *address;                                                                          \
        *address = update;                                                                         \
        return old;                                                                                \
    }
EMU_ATOMIC(atomicAdd, old + value)
EMU_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
EMU_ATOMIC(atomicExch, value)
EMU_ATOMIC(atomicMax, old > value ? old : value)
EMU_ATOMIC(atomicMin, old < value ? old : value)
EMU_ATOMIC(atomicOr, old | value)

template <class T>
EMU_UNCHECKED inline T atomicCAS(T *address, typename emu::Exactly<T>::Type expected,
                                 typename emu::Exactly<T>::Type value) {
    emu::check(address, sizeof(T), sizeof(T), true, true);
    T old = *address;
    *address = old == expected ? value : old;
    return old;
}

// Bits and integers.

#define EMU_REINTERPRET(name, From, To)                                                            \
    inline To name(From from) {                                                                    \
        union {                                                                                    \
            From from;                                                                             \
            To to;                                                                                 \
        } both = {from};                                                                           \
        return both.to;                                                                            \
    }
EMU_REINTERPRET(__float_as_uint, float, unsigned)
EMU_REINTERPRET(__float_as_int, float, int)
EMU_REINTERPRET(__uint_as_float, unsigned, float)
EMU_REINTERPRET(__int_as_float, int, float)
EMU_REINTERPRET(__double_as_longlong, double, long long)
EMU_REINTERPRET(__longlong_as_double, long long, double)

inline unsigned __umulhi(unsigned a, unsigned b) {
    return (unsigned long long)a * b >> 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned long long bytes = (unsigned long long)high << 32 | low;
    auto pick = [=](int at) { return (unsigned)(bytes >> 8 * (selector >> 4 * at & 7) & 255); };
    return pick(0) | pick(1) << 8 | pick(2) << 16 | pick(3) << 24;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return ((unsigned long long)high << 32 | low) >> by % 32;
}

inline int __popc(unsigned word) {
    return __builtin_popcount(word);
}

inline int __clz(int word) {
    return word ? __builtin_clz(word) : 32;
}

inline int __ffs(int word) {
    return __builtin_ffs(word);
}

// As in CUDA, a NaN loses.
template <class A, class B>
inline auto min(A a, B b) -> decltype(a + b) {
    return b != b || a < b ? a : b;
}

template <class A, class B>
inline auto max(A a, B b) -> decltype(a + b) {
    return b != b || a > b ? a : b;
}

// Mathematics, from the host's libm.

// clang-format off
#define EMU_UNARY(name) extern "C" { float name##f(float) noexcept; double name(double) noexcept; }
#define EMU_BINARY(name) \
    extern "C" { float name##f(float, float) noexcept; double name(double, double) noexcept; }
EMU_UNARY(fabs) EMU_UNARY(floor) EMU_UNARY(ceil) EMU_UNARY(trunc) EMU_UNARY(rint) EMU_UNARY(sqrt)
EMU_UNARY(exp) EMU_UNARY(exp2) EMU_UNARY(expm1)
EMU_UNARY(log) EMU_UNARY(log2) EMU_UNARY(log10) EMU_UNARY(log1p)
EMU_UNARY(sin) EMU_UNARY(cos) EMU_UNARY(tan) EMU_UNARY(asin) EMU_UNARY(acos) EMU_UNARY(atan)
EMU_UNARY(sinh) EMU_UNARY(cosh) EMU_UNARY(tanh) EMU_UNARY(asinh) EMU_UNARY(acosh) EMU_UNARY(atanh)
EMU_UNARY(erf) EMU_UNARY(erfc) EMU_UNARY(lgamma)
EMU_BINARY(fmod) EMU_BINARY(pow) EMU_BINARY(copysign) EMU_BINARY(atan2) EMU_BINARY(hypot)
EMU_BINARY(fmax) EMU_BINARY(fmin) EMU_BINARY(nextafter)
extern "C" float fmaf(float, float, float) noexcept;
extern "C" double fma(double, double, double) noexcept;

// The module is compiled without contraction, so the plain operators round as these do.
#define EMU_ROUNDED(name, op) \
    inline float __f##name##_rn(float a, float b) { return a op b; } \
    inline double __d##name##_rn(double a, double b) { return a op b; }
EMU_ROUNDED(add, +) EMU_ROUNDED(sub, -) EMU_ROUNDED(mul, *) EMU_ROUNDED(div, /)

template <class T> inline bool isnan(T x) { return __builtin_isnan(x); }
template <class T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <class T> inline bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> inline bool signbit(T x) { return __builtin_signbit(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return (float)rsqrt(x); }
// clang-format on
