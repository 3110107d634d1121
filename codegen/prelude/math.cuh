// Arithmetic with PyTorch's meaning, where C's differs or is undefined.

// Of an index that is not negative.
__device__ inline int quotient(int a, int b) {
    return (unsigned)a / (unsigned)b;
}

__device__ inline int modulo(int a, int b) {
    return (unsigned)a % (unsigned)b;
}

__device__ inline long long wide_quotient(long long a, long long b) {
    return (unsigned long long)a / (unsigned long long)b;
}

__device__ inline long long wide_modulo(long long a, long long b) {
    return (unsigned long long)a % (unsigned long long)b;
}

template <class T>
__device__ inline T wrap_add(T a, T b) {
    return (T)((unsigned long long)a + (unsigned long long)b);
}

template <class T>
__device__ inline T wrap_sub(T a, T b) {
    return (T)((unsigned long long)a - (unsigned long long)b);
}

template <class T>
__device__ inline T wrap_mul(T a, T b) {
    return (T)((unsigned long long)a * (unsigned long long)b);
}

template <class T>
__device__ inline T wrap_abs(T a) {
    return a < 0 ? wrap_sub<T>(0, a) : a;
}

// Dividing by zero gives zero.
template <class T>
__device__ inline T trunc_div(T a, T b) {
    return b == 0 ? 0 : b < 0 && b == (T)-1 ? wrap_sub<T>(0, a) : a / b;
}

template <class T>
__device__ inline T trunc_mod(T a, T b) {
    return b == 0 || (b < 0 && b == (T)-1) ? 0 : a % b;
}

template <class T>
__device__ inline T floor_mod(T a, T b) {
    const T rest = trunc_mod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
__device__ inline T floor_div(T a, T b) {
    return trunc_div(a, b) - (floor_mod(a, b) != trunc_mod(a, b));
}

template <class T>
__device__ inline T int_pow(T base, T exponent) {
    if (exponent < 0)
        return base == 1 ? 1 : (long long)base != -1 ? 0 : exponent & 1 ? -1 : 1;
    T power = 1;
    for (; exponent; exponent >>= 1, base = wrap_mul(base, base))
        power = exponent & 1 ? wrap_mul(power, base) : power;
    return power;
}

template <class T>
__device__ inline T shift_left(T a, T b) {
    return (unsigned long long)b > 63 ? 0 : (T)((unsigned long long)a << b);
}

template <class T>
__device__ inline T shift_right(T a, T b) {
    if (sizeof(T) == 8 && (T)-1 > 0)
        return b > 63 ? 0 : a >> b;
    return (T)((long long)a >> ((unsigned long long)b > 63 ? 63 : b));
}

// Saturates to 32 bits for an int and to 64 for the rest, which then wrap. A u64 keeps its upper
// half.
template <class T, class F>
__device__ inline T to_integer(F value) {
    const bool is_int = sizeof(T) == 4 && (T)-1 < 0;
    if (sizeof(T) == 8 && (T)-1 > 0 && value >= (F)0x1p63)
        return value < (F)0x1p64 ? (T)value : (T)-1;
    const long long most = is_int ? 0x7fffffff : 0x7fffffffffffffff;
    if (!(value < (F)most && value > -(F)most - 1))
        return value != value ? 0 : (T)(value > 0 ? most : -most - 1);
    return is_int ? (T)value : (T)(long long)value;
}

template <class T>
__device__ inline T maximum(T a, T b) {
    return a != a || a > b ? a : b;
}
__device__ inline float maximum(float a, float b) {
    return max_or_nan(a, b);
}
__device__ inline bool maximum(bool a, bool b) {
    return a | b;
}

template <class T>
__device__ inline T minimum(T a, T b) {
    return a != a || a < b ? a : b;
}
__device__ inline float minimum(float a, float b) {
    return min_or_nan(a, b);
}
__device__ inline bool minimum(bool a, bool b) {
    return a & b;
}

// Within 2 ulp over the whole range. What depends on `b` alone is hoisted out of loops.
__device__ inline float divide(float a, float b) {
    const float scale = fabsf(b) > 0x1p126f ? 0.25f : fabsf(b) < 0x1p-126f ? 0x1p24f : 1;
    return a * scale * rough_reciprocal(b * scale);
}

// Rounded as a / count is, unless that is subnormal, for a constant of at least 1/2 and at most 20
// binary digits. The guess errs towards zero, so that it cannot overflow.
__device__ inline float divide_by_count(float a, float count) {
    const float guess = a * (0x1.fffffcp-1f / count);
    return fabsf(guess) < infinity() ? fmaf(fmaf(guess, count, -a), -1 / count, guess) : guess;
}

// Within 2 ulp. Two minimax polynomials and one selection take fewer instructions than erff does.
__device__ inline float error_function(float x) {
    const float near[] = {-8.01015762e-4f, 5.18832402e-3f, -2.6853811e-2f,
                          0.112835854f,    -0.37612626f,   0.128379166f};
    const float far[] = {-2.6346352e-3f, 1.42696006e-2f, -5.98728806e-2f,
                         -1.2163626f,    -3.80722427f,   -2.66841674f};
    const float square = x * x, beyond = min_or_nan(fabsf(x), 4) - 1;
    float ratio = 7.85372467e-5f, exponent = 2.67735828e-4f;
#pragma unroll
    for (int i = 0; i < 6; i++) {
        ratio = fmaf(ratio, square, near[i]);
        exponent = fmaf(exponent, beyond, far[i]);
    }
    // A branch around the exponential would cost more than it saves.
    unsigned tail = __float_as_uint(rough_exp2(exponent));
    forget_origin(tail);
    return beyond < 0 ? fmaf(ratio, x, x) : copysignf(1 - __uint_as_float(tail), x);
}
__device__ inline double error_function(double x) {
    return erf(x);
}

// Within 2^-22. The polynomial is a minimax fit of log2(erfc(x)) / x, and falls ever further
// past 4.
__device__ inline float coarse_erf(float x) {
    const float terms[] = {3.49988579e-4f, -1.1915589e-3f, -1.23890454e-3f, 2.86361761e-2f,
                           -0.14864324f,   -0.918385446f,  -1.62791049f};
    float slope = -3.33679818e-5f;
#pragma unroll
    for (const float term : terms)
        slope = fmaf(slope, fabsf(x), term);
    return copysignf(1 - rough_exp2(slope * fabsf(x)), x);
}

// Within 2^-22.
__device__ inline float coarse_tanh(float x) {
    return copysignf(fmaf(rough_reciprocal(1 + rough_exp2(fabsf(x) * 2.88539008f)), -2, 1), x);
}

__device__ inline float float_rest(float a, float b) {
    return fmodf(a, b);
}
__device__ inline double float_rest(double a, double b) {
    return fmod(a, b);
}

template <class T>
__device__ inline T floor_modulo(T a, T b) {
    const T rest = float_rest(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
__device__ inline T floor_divide(T a, T b) {
    if (b == 0)
        return a / b;
    const T rest = float_rest(a, b);
    const T exact = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (exact == 0)
        return (T)copysign(0.0, (double)(a / b));
    const T whole = (T)floor((double)exact);
    return exact - whole > (T)0.5 ? whole + 1 : whole;
}

// Applies `update` to an element of any type, through the word that holds it.
template <class T, class Update>
__device__ inline void atomic_update(T *element, Update update) {
    if constexpr (sizeof(T) == 8) {
        unsigned long long *word = (unsigned long long *)element, seen = *word, old;
        do {
            old = seen;
            seen = atomicCAS(word, old, bit_cast<unsigned long long>(update(bit_cast<T>(old))));
        } while (seen != old);
    } else {
        const int byte = (unsigned long long)element % 4;
        const unsigned mask = 0xffffffffu >> (32 - 8 * sizeof(T)) << 8 * byte;
        unsigned *word = (unsigned *)((char *)element - byte), seen = *word, old;
        do {
            old = seen;
            const typename Codec<T>::Value value = update(Codec<T>::get(&old, byte / sizeof(T)));
            const unsigned bits = Codec<T>::word(&value, 0, 1) << 8 * byte;
            seen = atomicCAS(word, old, (old & ~mask) | (bits & mask));
        } while (seen != old);
    }
}
