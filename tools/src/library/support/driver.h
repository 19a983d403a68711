// The part of NVIDIA's driver API that is used here, declared so that no toolkit is needed. All of it is in CUDA 12.0.

#pragma once

#include "checks.h"

// A context, a module, a function or a stream.
typedef void *Handle;

typedef struct {
    // CUDA 13 asks for twice the alignment that CUDA 12 does.
    _Alignas(128) uint64_t words[16];
} EncodedMap;

#define DRIVER_FUNCTIONS(X)                                                                                            \
    X(cuInit, unsigned flags)                                                                                          \
    X(cuDriverGetVersion, int *version)                                                                                \
    X(cuGetErrorName, int status, const char **text)                                                                   \
    X(cuGetErrorString, int status, const char **text)                                                                 \
    X(cuDeviceGet, int *device, int ordinal)                                                                           \
    X(cuDeviceGetAttribute, int *value, int attribute, int device)                                                     \
    X(cuDevicePrimaryCtxRetain, Handle *context, int device)                                                           \
    X(cuDevicePrimaryCtxRelease_v2, int device)                                                                        \
    X(cuCtxGetCurrent, Handle *context)                                                                                \
    X(cuCtxGetDevice, int *device)                                                                                     \
    X(cuCtxGetId, Handle context, unsigned long long *id)                                                              \
    X(cuCtxPushCurrent_v2, Handle context)                                                                             \
    X(cuCtxPopCurrent_v2, Handle *context)                                                                             \
    X(cuCtxSynchronize, void)                                                                                          \
    X(cuModuleLoadDataEx, Handle *module, const void *image, unsigned count, int *options, void **values)              \
    X(cuModuleUnload, Handle module)                                                                                   \
    X(cuModuleGetFunction, Handle *function, Handle module, const char *name)                                          \
    X(cuFuncGetAttribute, int *value, int attribute, Handle function)                                                  \
    X(cuFuncSetAttribute, Handle function, int attribute, int value)                                                   \
    X(cuMemAlloc_v2, uint64_t *address, size_t bytes)                                                                  \
    X(cuMemFree_v2, uint64_t address)                                                                                  \
    X(cuTensorMapEncodeTiled, EncodedMap *map, int element, uint32_t rank, void *address, const uint64_t *sizes,       \
      const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave, int swizzle, int promotion, \
      int fill)                                                                                                        \
    X(cuLaunchKernel, Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,            \
      unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream, void **parameters, void **extra)

typedef struct {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
    // 12040 for CUDA 12.4.
    int version;
} Driver;

// Valid once `tegula_open_driver` has succeeded.
extern Driver tegula_driver;

// Calls the driver, and gives a `Status`.
#define CALL(name, ...) tegula_driver_status(#name, tegula_driver.name(__VA_ARGS__))

// driver.c

Status tegula_open_driver(void);
Status tegula_driver_status(const char *function, int status);

// Has the driver compile `ptx` for the current context.
Status tegula_load_module(const char *ptx, Handle *module);

// tensor_map.c

// Whether it has no element. No map can be so, and the kernel then copies only boxes outside it.
bool tegula_is_empty(const TensorMap *map);

// Encodes the map of a tensor at `address`, or of a single element there if it is empty.
Status tegula_encode_map(const Signature *signature, const TensorMap *map, uint64_t address, EncodedMap *encoded);
