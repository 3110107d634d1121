// Element types, and packets of them. In registers a narrow float is a float that has been rounded.

__device__ inline float infinity() {
    return __uint_as_float(0x7f800000);
}

__device__ inline float not_a_number() {
    return __uint_as_float(0x7fc00000);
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

struct f16 {
    typedef void Narrow;
    static const unsigned ONE = 0x3c00;
    unsigned short bits;
    __device__ static float decode(unsigned word, int at) { return widen_f16(word >> 16 * at); }
    __device__ static unsigned encode(const float *values, int count) {
        return pack_f16(values[0], count > 1 ? values[1] : 0);
    }
    __device__ static float round(float value) { return widen_f16(pack_f16(value, 0)); }
};

// An 8-bit float. With three mantissa bits it has no infinity, and saturates.
template <int MANTISSA>
struct float8 {
    typedef void Narrow;
    unsigned char bits;
    static const unsigned BIAS = MANTISSA == 3 ? 7 : 15, LIMIT = MANTISSA == 3 ? 0x7e : 0x7c;
    static const unsigned SHIFT = 23 - MANTISSA;
    __device__ static float decode(unsigned word, int at) {
        const unsigned pair = word >> at / 2 * 16;
        return widen_f16(MANTISSA == 2 ? word >> 8 * at << 8 : e4m3_to_f16(pair) >> at % 2 * 16);
    }
    __device__ static unsigned encode_one(float value) {
        unsigned wide = __float_as_uint(fabsf(value)), magic = (127 - BIAS + SHIFT + 1) << 23;
        unsigned rounded = wide + (1 << (SHIFT - 1)) - 1 + (wide >> SHIFT & 1);
        unsigned magnitude = wide < (128 - BIAS) << 23
                                 ? __float_as_uint(fabsf(value) + __uint_as_float(magic)) - magic
                                 : (rounded - ((127 - BIAS) << 23)) >> SHIFT;
        magnitude = value != value ? 0x7f : magnitude < LIMIT ? magnitude : LIMIT;
        return magnitude | __float_as_uint(value) >> 31 << 7;
    }
    __device__ static unsigned encode(const float *values, int count) {
        unsigned word = 0;
        for (int at = 0; at < count; at++)
            word |= encode_one(values[at]) << 8 * at;
        return word;
    }
    __device__ static float round(float value) { return decode(encode_one(value), 0); }
};

using f8e4m3 = float8<3>;

using f8e5m2 = float8<2>;

// A float's exponent alone, rounded: a power of two, or NaN.
struct f8e8m0 {
    typedef void Narrow;
    unsigned char bits;
    __device__ static float decode(unsigned word, int at) {
        const unsigned exponent = word >> 8 * at & 0xff;
        return __uint_as_float(exponent << 23 | (exponent % 0xff == 0) << 22);
    }
    __device__ static unsigned encode(const float *values, int count) {
        unsigned word = 0;
        for (int at = 0; at < count; at++) {
            const unsigned wide = __float_as_uint(fabsf(values[at])), up = (wide + (1 << 22)) >> 23;
            word |= (wide < 3 << 21 ? 0 : up < 0xff ? up : 0xff) << 8 * at;
        }
        return word;
    }
    __device__ static float round(float value) { return decode(encode(&value, 1), 0); }
};

// A complex64 is kept as its bits, the real part in the low half.
using c64 = unsigned long long;

template <class T>
__device__ inline float widen(T element) {
    return T::decode(element.bits, 0);
}

template <class T>
__device__ inline T narrow(float value) {
    return {(decltype(T::bits))T::encode(&value, 1)};
}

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

// One packet that nothing reads again soon.
template <int N, class T>
__device__ inline Packet<T, N> load_once(const T *from) {
    return bit_cast<Packet<T, N>>(read_once(from));
}

// An integer of up to 22 bits is put in the last places of a float, which takes no conversion.
__device__ inline float small_to_float(int value) {
    return __int_as_float(0x4b400000 + value) - 0x1.8p23f;
}

template <class T, int N>
__device__ inline float byte_to_float(Packet<T, N> packet, int element) {
    const unsigned sign = (T)-1 < 0 ? 0x80 : 0;
    const unsigned word = packet.words[element / 4] ^ sign * 0x01010101;
    return __uint_as_float(__byte_perm(word, 0x4b000000, 0x7650 + element % 4)) - (0x1p23f + sign);
}

// Rounds N floats to the narrow type T.
template <class T, int N>
__device__ inline Packet<T, N> pack(const float (&values)[N]) {
    const int each = N * sizeof(T) < 4 ? N : 4 / sizeof(T);
    Packet<T, N> packet;
#pragma unroll
    for (int i = 0; i < packet.WORDS; i++)
        packet.words[i] = T::encode(values + i * each, each);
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

// These two move N elements between memory and a tile of floats, which is aligned to WIDTH.
template <int N, int WIDTH, class T>
__device__ inline void into_tile(float *tile, Packet<T, N> packet) {
    float values[N];
#pragma unroll
    for (int element = 0; element < N; element++)
        values[element] = packet[element];
    store<N, WIDTH>(tile, values);
}

template <int N, int WIDTH, class T>
__device__ inline void out_of_tile(T *to, const float *tile) {
    const Packet<float, N> packet = load<N, WIDTH>(tile);
    float values[N];
#pragma unroll
    for (int element = 0; element < N; element++)
        values[element] = packet[element];
    store<N>(to, values);
}

template <class T, int N>
__device__ inline Packet<T, N> repeat_bits(unsigned bits) {
    Packet<T, N> packet;
    for (unsigned &word : packet.words)
        word = bits * 0x10001;
    return packet;
}

template <class T, int N>
__device__ inline Packet<T, N> repeat(float value) {
    return repeat_bits<T, N>(T::encode(&value, 1));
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

template <class T, int N>
__device__ inline Packet<T, N> subtract_packets(Packet<T, N> a, Packet<T, N> b) {
    return multiply_add_packets(b, repeat_bits<T, N>(T::ONE | 0x8000), a);
}

// Adding minus zero changes no product, not even a zero.
template <class T, int N>
__device__ inline Packet<T, N> multiply_packets(Packet<T, N> a, Packet<T, N> b) {
    return multiply_add_packets(a, b, repeat_bits<T, N>(0x8000));
}

// COUNT items in the bytes of shared memory that the compiler set aside for them.
template <class T, int COUNT, int FROM, int TO>
__device__ inline T *shared_array() {
    static_assert(COUNT * sizeof(T) <= TO - FROM);
    return (T *)(shared_memory() + FROM);
}
