// The prelude: what the kernels call. They follow the line of equals signs.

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

// a * b + c with one rounding, on two bfloat16 or two float16 values in each word. From sm_80.
template <bool BFLOAT>
__device__ inline unsigned multiply_add_pairs(unsigned a, unsigned b, unsigned c) {
    if constexpr (BFLOAT)
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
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

// One access of sizeof(T) bytes, to which the address is aligned.
template <class T>
__device__ inline T read_aligned(const void *address) {
    return *(const T *)address;
}

template <class T>
__device__ inline void write_aligned(void *address, T value) {
    *(T *)address = value;
}

// Hides a value's origin, so that what derives from it is computed again and not held in registers.
__device__ inline void forget_origin(unsigned &word) {
    asm volatile("" : "+r"(word));
}

// Programmatic dependent launch: a kernel may start early, and waits here before it touches memory.
__device__ inline void wait_for_earlier_kernels() {
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

// The same bits as another type.
template <class To, class From>
__device__ inline To bit_cast(From value) {
    union {
        From from;
        To to;
    } both = {value};
    return both.to;
}

struct bf16 {
    typedef void Narrow;
    static const unsigned ONE = 0x3f80;
    unsigned short bits;
    __device__ static float decode(unsigned word, int at) {
        return __uint_as_float(at ? word & 0xffff0000 : word << 16);
    }
    __device__ static unsigned encode(const float *values, int count) {
        return pack_bf16(values[0], count > 1 ? values[1] : 0);
    }
    __device__ static float round(float value) { return __uint_as_float(pack_bf16(0, value)); }
};

// How elements sit in 32-bit words.
template <class T, class = void, int BYTES = sizeof(T)>
struct Codec {
    typedef T Value;
    __device__ static T get(const unsigned *words, int at) {
        const unsigned mask = (1u << 8 * BYTES) - 1;
        return (T)(words[at * BYTES / 4] >> at * BYTES % 4 * 8 & mask);
    }
    __device__ static unsigned word(const T *values, int first, int count) {
        unsigned word = 0;
        for (int at = 0; at < count; at++) {
            if constexpr ((T)2 == 1)
                word = with_flag(word, values[first + at], 1 << 8 * at);
            else
                word |= ((unsigned)values[first + at] & ((1u << 8 * BYTES) - 1)) << at * 8 * BYTES;
        }
        return word;
    }
};
template <class T>
struct Codec<T, void, 4> {
    typedef T Value;
    __device__ static T get(const unsigned *words, int at) { return bit_cast<T>(words[at]); }
    __device__ static unsigned word(const T *values, int first, int) {
        return bit_cast<unsigned>(values[first]);
    }
};
template <class T>
struct Codec<T, void, 8> {
    typedef T Value;
    __device__ static T get(const unsigned *words, int at) {
        return bit_cast<T>((unsigned long long)words[2 * at + 1] << 32 | words[2 * at]);
    }
};
template <class T, int BYTES>
struct Codec<T, typename T::Narrow, BYTES> {
    typedef float Value;
    __device__ static float get(const unsigned *words, int at) {
        return T::decode(words[at * sizeof(T) / 4], at % (4 / sizeof(T)));
    }
    __device__ static unsigned word(const float *values, int first, int count) {
        return T::encode(values + first, count);
    }
};

// What one instruction moves.
template <int BYTES>
struct Chunk {
    alignas(BYTES) unsigned words[BYTES / 4];
};
template <>
struct Chunk<2> {
    unsigned short words[1];
};
template <>
struct Chunk<1> {
    unsigned char words[1];
};

// N neighbouring elements, held as they lie in memory.
template <class T, int N>
struct Packet {
    static const int WORDS = (N * sizeof(T) + 3) / 4;
    alignas(WORDS > 4 ? 16 : 4 * WORDS) unsigned words[WORDS];
    __device__ typename Codec<T>::Value operator[](int element) const {
        return Codec<T>::get(words, element);
    }
    // Fills WIDTH elements, starting at `element`, from an address that is aligned to that many.
    template <int WIDTH>
    __device__ void read(int element, const T *from) {
        const int bytes = WIDTH * sizeof(T), first = element * sizeof(T);
        const Chunk<bytes> chunk = read_aligned<Chunk<bytes>>(from);
        for (int i = 0; i < (bytes + 3) / 4; i++)
            words[first / 4 + i] |= (unsigned)chunk.words[i] << first % 4 * 8;
    }
    __device__ void forget() {
        for (int i = 0; i < WORDS; i++)
            forget_origin(words[i]);
    }
};

// A packet of small elements that may start inside a word.
template <class T, int N>
struct SkewedPacket : Packet<T, N> {
    unsigned next_word;
    // Takes one word more than it holds, from the one in which it starts.
    __device__ void read_around(const T *from) {
        for (int i = 0; i < this->WORDS; i++)
            this->words[i] = read_aligned<unsigned>(from + i * 4 / sizeof(T));
        next_word = read_aligned<unsigned>(from + N);
    }
    // Drops the `skew` elements before its first.
    __device__ void slide(unsigned skew) {
        for (int i = 0; i < this->WORDS; i++) {
            const unsigned long long above = i + 1 < this->WORDS ? this->words[i + 1] : next_word;
            this->words[i] = (above << 32 | this->words[i]) >> skew * 8 * sizeof(T) % 32;
        }
    }
};

// N elements from an address that is aligned to WIDTH of them.
template <int N, int WIDTH = N, class T>
__device__ inline Packet<T, N> load(const T *from) {
    Packet<T, N> packet = {};
#pragma unroll
    for (int element = 0; element < N; element += WIDTH)
        packet.template read<WIDTH>(element, from + element);
    return packet;
}

template <int N, int WIDTH = N, class T>
__device__ inline void store(T *to, const typename Codec<T>::Value *values) {
    const int bytes = WIDTH * sizeof(T), each = bytes < 4 ? WIDTH : 4 / sizeof(T);
#pragma unroll
    for (int element = 0; element < N; element += WIDTH) {
        Chunk<bytes> chunk;
#pragma unroll
        for (int i = 0; i < (bytes + 3) / 4; i++) {
            if constexpr (sizeof(T) == 8)
                chunk.words[i] =
                    bit_cast<unsigned long long>(values[element + i / 2]) >> i % 2 * 32;
            else
                chunk.words[i] = Codec<T>::word(values, element + i * each, each);
        }
        write_aligned(to + element, chunk);
    }
}
template <int N, class T>
__device__ inline void store(T *to, Packet<T, N> packet) {
    const int bytes = N * sizeof(T);
    Chunk<bytes> chunk;
#pragma unroll
    for (int i = 0; i < packet.WORDS; i++)
        chunk.words[i] = packet.words[i];
    write_aligned(to, chunk);
}

template <class T, int N>
__device__ inline Packet<T, N> repeat_bits(unsigned bits) {
    Packet<T, N> packet;
    for (unsigned &word : packet.words)
        word = bits * 0x10001;
    return packet;
}

template <class T, int N>
__device__ inline Packet<T, N> multiply_add_packets(Packet<T, N> a, Packet<T, N> b,
                                                    Packet<T, N> c) {
#pragma unroll
    for (int i = 0; i < a.WORDS; i++)
        a.words[i] = multiply_add_pairs<T::ONE == 0x3f80>(a.words[i], b.words[i], c.words[i]);
    return a;
}

template <class T, int N>
__device__ inline Packet<T, N> add_packets(Packet<T, N> a, Packet<T, N> b) {
    return multiply_add_packets(a, repeat_bits<T, N>(T::ONE), b);
}

__device__ inline int modulo(int a, int b) {
    return (unsigned)a % (unsigned)b;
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

// ==================== Kernels ====================

// Nodes: shifted, y
// Schedule: map vector=8 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=1 blocks=1 occupancy=0
// Launch: 1 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const bf16 *in_x, const bf16 *in_bias, bf16 *__restrict__ out_y) {
    wait_for_earlier_kernels();
    const int inner_thread = threadIdx.x;
    Packet<bf16, 8> x;
    Packet<bf16, 8> bias;
    const int inner = inner_thread;
    if (inner < 64) {
        x = load<8>(&in_x[inner * 8]);
        const int index = modulo(inner, 8);
        bias = load<8>(&in_bias[index * 8]);
    }
    if (inner < 64) {
        const auto shifted = add_packets(x, bias);
        float y_out[8];
        #pragma unroll
        for (int element = 0; element < 8; element++) {
            const float y = maximum(shifted[element], 0.0f);
            y_out[element] = y;
        }
        store<8>(&out_y[inner * 8], y_out);
    }
}
