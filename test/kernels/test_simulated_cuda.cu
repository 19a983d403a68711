// The kernels of test_simulated_cuda.py. They need no CUDA headers, and the first three compile for the host too.

using u64 = unsigned long long;
using i64 = long long;

#ifdef __CUDA__
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global)) void
#define SHARED __attribute__((shared))
#define CONSTANT __attribute__((constant))
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define BLOCK __nvvm_read_ptx_sreg_ctaid_x()
#define INDEX (BLOCK * __nvvm_read_ptx_sreg_ntid_x() + THREAD)
#define FOR_EACH(name, body) \
    KERNEL name(const u64 *x, u64 *out) { body(x[2 * INDEX], x[2 * INDEX + 1], out + 32 * INDEX); }
#else
#define DEVICE
#define CONSTANT
#define FOR_EACH(name, body)                                                      \
    extern "C" void name(const u64 *x, u64 *out, int count) {                     \
        for (int i = 0; i < count; ++i) body(x[2 * i], x[2 * i + 1], out + 32 * i); \
    }
#endif

template <class Signed, class Unsigned> DEVICE u64 *arithmetic(Signed a, Signed b, u64 *out) {
    constexpr int bits = 8 * sizeof a;
    Unsigned x = a, y = b;
    *out++ = Signed(a * b + (a >> (y % bits))) ^ Unsigned(x >> (y % bits));
    *out++ = b > 0 ? a / b * 3 + a % b : a / 7;
    *out++ = y ? x / y + x % y : x % 10;
    *out++ = (a < b ? a : b) + u64(x > y ? x : y);
    *out++ = Unsigned(x << (y % bits) | x >> (-u64(y) % bits));
    *out++ = __builtin_elementwise_add_sat(a, b) ^ __builtin_elementwise_sub_sat(x, y);
    *out++ = __builtin_popcountg(x) + 100 * __builtin_clzg(x, 77) + 10000 * __builtin_ctzg(y, 77);
    return out;
}

DEVICE void all_integers(u64 a, u64 b, u64 *out) {
    out = arithmetic<signed char, unsigned char>(a, b, out);
    out = arithmetic<short, unsigned short>(a, b, out);
    out = arithmetic<int, unsigned>(a, b, out);
    out = arithmetic<i64, u64>(a, b, out);
    *out++ = (__int128(i64(a)) * i64(b) + (__int128(b) << 40)) >> 61;
    *out++ = __builtin_bswap64(a) + __builtin_bswap32(b) + __builtin_bswap16(b);
    *out++ = __builtin_bitreverse64(a) + __builtin_bitreverse32(b);
    *out++ = (a >> 13 & 0x7ff) * (int(b << 5) >> 20);
}
FOR_EACH(integers, all_integers)

/// The bits of a result, with one NaN for all.
DEVICE u64 bits(double value) { return value != value ? 1 : __builtin_bit_cast(u64, value); }

template <class Float> DEVICE u64 *real(Float a, Float b, u64 *out) {
    *out++ = bits(Float(a + b));
    *out++ = bits(Float(a * b));
    *out++ = bits(Float(a / b));
    *out++ = bits(__builtin_elementwise_sqrt(__builtin_elementwise_abs(a)));
    *out++ = bits(__builtin_elementwise_floor(a)) + 3 * bits(__builtin_elementwise_rint(b));
    *out++ = bits(__builtin_elementwise_copysign(a, b));
    *out++ = (a < b) + 2 * !(a >= b) + 4 * (a != b) + 8 * __builtin_isinf(a);
    *out++ = a > -1e4f && a < 1e4f ? int(a) : 0;
    return out;
}

DEVICE void all_floats(u64 a, u64 b, u64 *out) {
    using half = _Float16;
    double x = __builtin_bit_cast(double, a), y = __builtin_bit_cast(double, b);
    out = real(x, y, out);
    out = real(__builtin_bit_cast(float, unsigned(a)), __builtin_bit_cast(float, unsigned(b)), out);
    out = real(__builtin_bit_cast(half, short(a)), __builtin_bit_cast(half, short(b)), out);
    *out++ = bits(float(a));
    *out++ = bits(double(i64(b)));
    *out++ = bits(float(x));
    *out++ = bits(half(float(int(a)) / 65536));
    *out++ = bits(__builtin_fma(x, y, -x * y));
}
FOR_EACH(floats, all_floats)

struct Pair {
    short small;
    u64 large;
};

CONSTANT const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

DEVICE __attribute__((noinline)) Pair swap(Pair pair) { return {short(pair.large), u64(pair.small)}; }
DEVICE __attribute__((noinline)) u64 paths(int n, int m) { return n && m ? paths(n - 1, m) + 2 * paths(n, m - 1) : 1; }
DEVICE u64 halve(u64 a) { return a / 2; }
DEVICE u64 triple(u64 a) { return 3 * a + 1; }
DEVICE u64 (*steps[])(u64) = {halve, triple};

DEVICE void all_control(u64 a, u64 b, u64 *out) {
    for (u64 n = a % 50 + 1; n != 1; n = steps[n % 2](n)) ++out[0];
    out[1] = paths(a % 4, b % 4);
    Pair pair = swap({short(a), b});
    out[2] = pair.small - pair.large;
    unsigned char digits[8] = {};
    for (u64 rest = a; rest; rest /= 8) digits[rest % 8] += primes[rest / 8 % 8];
    __builtin_memcpy(out + 3, digits, 8);
    switch (b % 9) {
    case 0: out[4] = a; break;
    case 1: out[5] = b;
    case 2: out[6] = 2; break;
    case 3: return;
    case 4: out[7] = a ^ b; break;
    case 6: out[8] = 6; break;
    default: out[9] = 9;
    }
    out[10] = 1;
}
FOR_EACH(control, all_control)

#ifdef __CUDA__
extern "C" DEVICE int printf(const char *, ...);

KERNEL sum_with_a_lock(const int *x, int *result) {
    SHARED int partial[4];
    int sum = x[INDEX];
    for (int distance = 16; distance; distance /= 2) sum += __nvvm_shfl_sync_down_i32(-1, sum, distance, 31);
    if (THREAD % 32 == 0) partial[THREAD / 32] = sum;
    __syncthreads();
    if (THREAD >= 4) return;
    for (int free = 0; !__atomic_compare_exchange_n(result + 1, &free, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);)
        free = 0;
    result[0] += partial[THREAD];
    __atomic_store_n(result + 1, 0, __ATOMIC_RELEASE);
    if (THREAD == 0) printf("block %d: %.1f\n", BLOCK, (partial[0] + partial[1] + partial[2] + partial[3]) / 2.0);
}

KERNEL reverse_without_a_barrier(int *x) {
    SHARED int tile[128];
    tile[THREAD] = -1;
    __syncthreads();
    tile[THREAD] = x[INDEX];        // Races.
    x[INDEX] = tile[127 - THREAD];  // Races.
}
#endif
