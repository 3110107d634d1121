// SplitMix64 gives the bits, and the sum of four uniform numbers stands in for a normal one.
#include "random.h"

#include "tensor.h"

#include <string.h>

static uint64_t next_bits(Generator *generator) {
    uint64_t z = generator->state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

Generator generator_for(uint64_t seed, int input, bool is_positive) {
    Generator mixer = {~seed};
    mixer.state = next_bits(&mixer) + (uint64_t)input;
    return (Generator){next_bits(&mixer), is_positive, {0, 1}};
}

static inline double next_real(Generator *generator) {
    const double sqrt_3 = 1.7320508075688772;
    uint64_t bits = next_bits(generator);
    if (generator->is_positive)
        return 0.5 + (double)(int64_t)(bits >> 11) * 0x1p-53;
    int64_t sum = (int64_t)((bits >> 32) + (bits << 16 >> 32) + (uint32_t)bits +
                            (uint32_t)(bits << 16 | bits >> 48));
    return ((double)sum * 0x1p-32 - 2) * sqrt_3;
}

// Rounding to a narrow float is slow and its values are few, so most are picked from a pool.
static void fill_narrow(Generator *generator, fxcc_dtype dtype, void *data, size_t count) {
    enum { POOL = 1 << 13 };
    for (size_t i = 0; i < count && i < POOL; i++)
        fxcc_element_set(dtype, data, (int64_t)i, next_real(generator));
    uint16_t *halves = data;
    uint8_t *bytes = data;
    bool is_half = fxcc_dtype_size(dtype) == sizeof *halves;
    uint64_t bits = 0;
    for (size_t i = POOL; i < count; i++) {
        bits = i % 4 ? bits >> 16 : next_bits(generator);
        if (is_half)
            halves[i] = halves[bits % POOL];
        else
            bytes[i] = bytes[bits % POOL];
    }
}

static void fill_integers(Generator *generator, size_t size, uint8_t *bytes, size_t count) {
    fxcc_interval range = generator->range;
    if (range.lowest != 0 || range.highest != 1) {
        uint64_t span = (uint64_t)range.highest - (uint64_t)range.lowest + 1;
        for (size_t i = 0; i < count; i++) {
            uint64_t value = (uint64_t)range.lowest + next_bits(generator) % span;
            memcpy(bytes + i * size, &value, size);
        }
        return;
    }
    memset(bytes, 0, count * size);
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        bits = i % 64 ? bits >> 1 : next_bits(generator);
        bytes[i * size] = bits & 1;
    }
}

void fill_random(Generator *generator, fxcc_dtype dtype, void *data, size_t count) {
    if (dtype == FXCC_F32 || dtype == FXCC_C64) {
        for (size_t i = 0; i < (dtype == FXCC_C64 ? 2 * count : count); i++)
            ((float *)data)[i] = (float)next_real(generator);
    } else if (dtype == FXCC_F64) {
        for (size_t i = 0; i < count; i++)
            ((double *)data)[i] = next_real(generator);
    } else if (is_floating(dtype)) {
        fill_narrow(generator, dtype, data, count);
    } else {
        fill_integers(generator, fxcc_dtype_size(dtype), data, count);
    }
}
