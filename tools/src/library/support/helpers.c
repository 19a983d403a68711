// What compiled code calls where the processor has no instruction, and `memref.copy`.

#include <math.h>
#include <string.h>

#include "cpu.h"

enum { Magnitude = 0x7fffffff, Infinity = 0x7f800000 };

static uint32_t bits_of(float value) {
    return tegula_float_slot(value);
}

static float from_bits(uint32_t bits) {
    return (union { uint32_t bits; float value; }){bits}.value;
}

// Drops the low bits, and rounds to the nearest or to even.
static uint32_t round_off(uint32_t value, unsigned bits) {
    return (value + (1u << (bits - 1)) - 1 + (value >> bits & 1)) >> bits;
}

// Narrows `value` so that rounding the result again is the same as rounding `value` once: if it is inexact it is odd.
static float round_to_odd(double value) {
    float nearest = value;
    if (isnan(value) || nearest == value) return nearest;
    return from_bits((bits_of(nearest) - (fabs(nearest) > fabs(value))) | 1);
}

float tegula_widen_f16(uint16_t bits) {
    uint32_t sign = (uint32_t)(bits >> 15) << 31, exponent = bits >> 10 & 31, fraction = bits & 1023;
    if (exponent == 0) return from_bits(sign | bits_of(fraction * 0x1p-24f));
    if (exponent == 31) return from_bits(sign | Infinity | (fraction ? fraction | 512 : 0) << 13);
    return from_bits(sign | (exponent + 127 - 15) << 23 | fraction << 13);
}

float tegula_widen_bf16(uint16_t bits) {
    return from_bits((uint32_t)bits << 16);
}

static uint16_t narrow_to_f16(float value) {
    uint32_t sign = bits_of(value) >> 31 << 15, magnitude = bits_of(value) & Magnitude, exponent = magnitude >> 23;
    if (magnitude > Infinity) return sign | 0x7e00 | (magnitude >> 13 & 1023);
    if (exponent > 127 + 15) return sign | 0x7c00;
    if (exponent > 127 - 15) return sign | round_off(magnitude - ((127 - 15) << 23), 13);
    if (exponent < 127 - 25) return sign;
    return sign | round_off((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
}

static uint16_t narrow_to_bf16(float value) {
    return (bits_of(value) & Magnitude) > Infinity ? bits_of(value) >> 16 | 64 : round_off(bits_of(value), 16);
}

// Both architectures pass a 16-bit float in the low bits of a float register. Not every C compiler has such types, so a
// `float` carries the bits.

float tegula_extendhfsf2(float carrier) { return tegula_widen_f16(bits_of(carrier)); }
double tegula_extendhfdf2(float carrier) { return tegula_widen_f16(bits_of(carrier)); }
float tegula_truncsfhf2(float value) { return from_bits(narrow_to_f16(value)); }
float tegula_truncdfhf2(double value) { return from_bits(narrow_to_f16(round_to_odd(value))); }
float tegula_truncsfbf2(float value) { return from_bits(narrow_to_bf16(value)); }
float tegula_truncdfbf2(double value) { return from_bits(narrow_to_bf16(round_to_odd(value))); }

// All compiled code counts on the default rounding mode, in which these round ties to even.

float tegula_roundevenf(float value) { return nearbyintf(value); }
double tegula_roundeven(double value) { return nearbyint(value); }

// MLIR's memref descriptor.
typedef struct {
    void *allocated;
    char *aligned;
    int64_t offset;
    // The sizes, and then the strides.
    int64_t numbers[];
} Descriptor;

typedef struct {
    int64_t rank;
    const Descriptor *descriptor;
} Unranked;

// `memref.copy`, where the layouts are not both dense.
void tegula_memrefCopy(int64_t element_bytes, const Unranked *source, const Unranked *target) {
    const Descriptor *from = source->descriptor, *to = target->descriptor;
    int64_t axes = source->rank, rows = 1, row_bytes = element_bytes;
    const int64_t *sizes = from->numbers, *from_strides = sizes + axes, *to_strides = to->numbers + axes;
    if (axes > 0 && from_strides[axes - 1] == 1 && to_strides[axes - 1] == 1) row_bytes *= sizes[--axes];
    for (int64_t axis = 0; axis < axes; axis++) rows *= sizes[axis];
    for (int64_t row = 0; row < rows && row_bytes > 0; row++) {
        int64_t read = from->offset, written = to->offset;
        for (int64_t axis = axes, rest = row; axis-- > 0; rest /= sizes[axis]) {
            read += rest % sizes[axis] * from_strides[axis];
            written += rest % sizes[axis] * to_strides[axis];
        }
        memmove(to->aligned + written * element_bytes, from->aligned + read * element_bytes, row_bytes);
    }
}
