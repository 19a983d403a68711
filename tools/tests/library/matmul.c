// Checks `matmul_f16` on a GPU: `program M N K`. It prints why a call fails, and exits with that call's status.

#include <pthread.h>

#include "k.h"
#include "test.h"

int cuInit(unsigned flags);
int cuDeviceGet(int *device, int ordinal);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);
int cuMemAlloc_v2(k_f16 **address, size_t bytes);
int cuMemFree_v2(k_f16 *address);
int cuMemcpyHtoDAsync_v2(k_f16 *to, const void *from, size_t bytes, struct CUstream_st *stream);
int cuMemcpyDtoHAsync_v2(void *to, const k_f16 *from, size_t bytes, struct CUstream_st *stream);
int cuStreamCreate(struct CUstream_st **stream, unsigned flags);
int cuStreamSynchronize(struct CUstream_st *stream);
int cuStreamDestroy_v2(struct CUstream_st *stream);

// This is defined as empty for a kernel that has a `tegula.grid`.
#ifndef GRID
#define GRID (m + 127) / 128, (n + 127) / 128, 1,
#endif

static int64_t m, n, k;
static k_f16 *a, *b, *c;
static struct CUstream_st *stream;

// The bits of a whole number of at most 2048.
static k_f16 half(int value) {
    uint32_t bits = (union { float value; uint32_t bits; }){value}.bits;
    return value == 0 ? 0 : (bits >> 31 << 15) | (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10));
}

// -1, 0 or 1, so that every sum is exact.
static int element(int64_t position) {
    return (int)((uint32_t)(position * position * 2654435761u) >> 16) % 3 - 1;
}

// An empty matrix has no address, as in PyTorch.
static k_f16 *upload(int64_t count) {
    k_f16 *host = malloc(count * 2), *device = NULL;
    for (int64_t at = 0; at < count; at++) host[at] = half(element(at));
    CHECK(count == 0 || !cuMemAlloc_v2(&device, count * 2));
    CHECK(count == 0 || !(cuMemcpyHtoDAsync_v2(device, host, count * 2, stream) || cuStreamSynchronize(stream)));
    free(host);
    return device;
}

static void *multiply(void *unused) {
    k_status status = k_matmul_f16_cuda(GRID stream, a, b, c, m, n, k);
    if (status != K_OK) puts(k_last_error()), fflush(stdout), _Exit(status);
    return unused;
}

static void check_product(void) {
    k_f16 *found = malloc(m * n * 2);
    CHECK(!cuMemcpyDtoHAsync_v2(found, c, m * n * 2, stream) && !cuStreamSynchronize(stream));
    for (int64_t at = 0; at < m * n; at++) {
        int sum = 0;
        for (int64_t step = 0; step < k; step++) sum += element(at / n * k + step) * element(step * n + at % n);
        CHECK(found[at] == half(sum) || (sum == 0 && found[at] == 0x8000));
    }
    free(found);
}

static void *multiply_and_unload(void *unused) {
    multiply(NULL);
    CHECK(k_cuda_unload() == K_OK);
    return unused;
}

int main(int count, char **words) {
    int device;
    void *context;
    pthread_t thread;
    CHECK(count == 4 && !cuInit(0) && !cuDeviceGet(&device, 0));
    m = atoll(words[1]), n = atoll(words[2]), k = atoll(words[3]);
    // The second context may have the address of the first.
    for (int round = 0; round < 2; round++) {
        CHECK(!cuDevicePrimaryCtxRetain(&context, device) && !cuCtxPushCurrent_v2(context));
        CHECK(!cuStreamCreate(&stream, 1));
        a = upload(m * k), b = upload(k * n), c = upload(m * n);
        multiply(NULL);
        check_product();
        // A thread with no context gets the primary one.
        CHECK(!pthread_create(&thread, NULL, round ? multiply_and_unload : multiply, NULL));
        CHECK(!pthread_join(thread, NULL));
        check_product();
        CHECK(k_cuda_unload() == K_OK);
        CHECK(!(a && cuMemFree_v2(a)) && !(b && cuMemFree_v2(b)) && !cuMemFree_v2(c) && !cuStreamDestroy_v2(stream));
        CHECK(!cuCtxPopCurrent_v2(&context) && k_cuda_unload() == K_OK && !cuDevicePrimaryCtxRelease_v2(device));
    }
    puts("right");
}
