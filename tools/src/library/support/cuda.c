// A call on a GPU: its context, the kernel in that context, and the launch.
//
// A context is known by its id, since the driver may give a new context the address of one that was destroyed.

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

// Of `CUdevice_attribute`.
enum { CapabilityMajor = 75, CapabilityMinor = 76, MostSharedBytes = 97 };

// Of `CUfunction_attribute`.
enum { MostBlockThreads = 0, StaticSharedBytes = 1, MostDynamicSharedBytes = 8 };

// The shared memory that a block may have without asking for more.
enum { OrdinarySharedBytes = 48 << 10 };

// An entry that has been loaded into a context.
typedef struct Kernel {
    unsigned long long context;
    const CudaFunction *function;
    const CudaCode *code;
    Handle module, handle;
    // What the map of an empty tensor points to, since that tensor may have no address.
    uint64_t stand_in;
    struct Kernel *next;
} Kernel;

// Guards the two variables after it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Kernel *kernels;
// The primary context of the first GPU, once a thread with no context has called.
static Handle primary;

// The driver refuses to work in the child of a `fork`. That must be an error, and not a wait for a thread that is gone.
static void reset_lock(void) {
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void load(void) {
    pthread_atfork(NULL, NULL, reset_lock);
}

// By now the driver may have shut down and the contexts be gone, so their modules are left to them.
__attribute__((destructor)) static void forget_kernels(void) {
    if (pthread_mutex_trylock(&lock) != 0) return;
    for (Kernel *next; kernels; kernels = next) {
        next = kernels->next;
        free(kernels);
    }
    pthread_mutex_unlock(&lock);
}

static Status choose_code(const CudaFunction *function, int device, const CudaCode **code) {
    int major, minor;
    TRY(CALL(cuDeviceGetAttribute, &major, CapabilityMajor, device));
    TRY(CALL(cuDeviceGetAttribute, &minor, CapabilityMinor, device));
    int capability = 10 * major + minor;
    for (size_t at = 0; at < function->code_count; at++) {
        *code = &function->codes[at];
        if ((*code)->earliest <= capability && capability <= (*code)->latest) return Success;
    }
    tegula_error(Unsupported, "the GPU is sm_%d, but `%s` has code only for", capability, function->signature.name);
    for (size_t at = 0; at < function->code_count; at++) {
        tegula_explain("%s %s", at ? "," : "", function->codes[at].target);
    }
    return Unsupported;
}

// Finds the kernel in its module, and sees that the GPU has room for a block of it.
static Status prepare(Kernel *kernel, int device) {
    const char *name = kernel->function->signature.name;
    const CudaCode *code = kernel->code;
    int fixed, most_bytes, most_threads;
    TRY(CALL(cuModuleGetFunction, &kernel->handle, kernel->module, name));
    TRY(CALL(cuFuncGetAttribute, &fixed, StaticSharedBytes, kernel->handle));
    TRY(CALL(cuFuncGetAttribute, &most_threads, MostBlockThreads, kernel->handle));
    TRY(CALL(cuDeviceGetAttribute, &most_bytes, MostSharedBytes, device));
    int64_t bytes = (int64_t)fixed + code->shared_bytes, threads = code->block[0] * code->block[1] * code->block[2];
    if (bytes > most_bytes) {
        return tegula_error(Unsupported, "`%s` needs %" PRId64 " bytes of shared memory, but a block on this GPU can "
                            "have at most %d; compile it with a lower `--num-stages`", name, bytes, most_bytes);
    } else if (threads > most_threads) {
        return tegula_error(Unsupported, "`%s` has blocks of %" PRId64 " threads, but this GPU has registers for only "
                            "%d; compile it with a lower `--num-warps`", name, threads, most_threads);
    } else if (bytes > OrdinarySharedBytes) {
        TRY(CALL(cuFuncSetAttribute, kernel->handle, MostDynamicSharedBytes, code->shared_bytes));
    }
    return code->map_count > 0 ? CALL(cuMemAlloc_v2, &kernel->stand_in, 16) : Success;
}

// Copies out the kernel of `function` in `context`, which is current, and loads it first if need be.
static Status find_kernel(const CudaFunction *function, Handle context, Kernel *kernel) {
    *kernel = (Kernel){.function = function, .next = kernels};
    TRY(CALL(cuCtxGetId, context, &kernel->context));
    for (const Kernel *known = kernels; known; known = known->next) {
        if (known->function != function || known->context != kernel->context) continue;
        *kernel = *known;
        return Success;
    }
    int device;
    TRY(CALL(cuCtxGetDevice, &device));
    TRY(choose_code(function, device, &kernel->code));
    TRY(tegula_load_module(kernel->code->ptx, &kernel->module));
    Kernel *kept = malloc(sizeof *kept);
    Status status = kept ? prepare(kernel, device) : tegula_error(OutOfMemory, "there is not enough memory");
    if (status == Success) {
        *kept = *kernel;
        kernels = kept;
    } else {
        tegula_driver.cuModuleUnload(kernel->module);
        free(kept);
    }
    return status;
}

static Status launch_in(Handle context, const CudaFunction *function, Handle stream, const uint32_t *size,
                        uint64_t *slots) {
    Kernel kernel;
    pthread_mutex_lock(&lock);
    Status status = find_kernel(function, context, &kernel);
    pthread_mutex_unlock(&lock);
    TRY(status);

    const CudaCode *code = kernel.code;
    uint32_t grid[3], limits[] = {INT32_MAX, 65535, 65535};
    TRY(tegula_find_grid(&function->signature, &code->directives, slots, size, limits, grid));
    if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0) return Success;

    size_t count = function->signature.count;
    void *parameters[count + code->map_count + 1];
    TensorMap maps[code->map_count + 1];
    EncodedMap encoded[code->map_count + 1];
    for (size_t at = 0; at < count; at++) parameters[at] = &slots[at];
    code->describe_maps(slots, maps);
    for (size_t at = 0; at < code->map_count; at++) {
        uint64_t address = tegula_is_empty(&maps[at]) ? kernel.stand_in : slots[maps[at].base] + maps[at].offset;
        TRY(tegula_encode_map(&function->signature, &maps[at], address, &encoded[at]));
        parameters[count + at] = &encoded[at];
    }
    return CALL(cuLaunchKernel, kernel.handle, grid[0], grid[1], grid[2], code->block[0], code->block[1],
                code->block[2], code->shared_bytes, stream, parameters, NULL);
}

static Status retain_primary(void) {
    int device;
    if (primary) return Success;
    TRY(CALL(cuDeviceGet, &device, 0));
    return CALL(cuDevicePrimaryCtxRetain, &primary, device);
}

// Pops the context that was pushed for a call, and keeps that call's error if it has one.
static Status leave(Status status) {
    Handle popped;
    int result = tegula_driver.cuCtxPopCurrent_v2(&popped);
    return status == Success ? tegula_driver_status("cuCtxPopCurrent_v2", result) : status;
}

Status tegula_launch(const CudaFunction *function, void *stream, const uint32_t *grid, uint64_t *slots) {
    Handle context;
    // An empty tensor on a GPU has no address.
    TRY(tegula_check_arguments(&function->signature, slots, true));
    TRY(tegula_open_driver());
    TRY(CALL(cuCtxGetCurrent, &context));
    if (context) return launch_in(context, function, stream, grid, slots);

    pthread_mutex_lock(&lock);
    Status status = retain_primary();
    context = primary;
    pthread_mutex_unlock(&lock);
    TRY(status);
    TRY(CALL(cuCtxPushCurrent_v2, context));
    return leave(launch_in(context, function, stream, grid, slots));
}

static Status unload_from(Handle context) {
    unsigned long long id;
    TRY(CALL(cuCtxGetId, context, &id));
    TRY(CALL(cuCtxSynchronize, ));
    for (Kernel **link = &kernels; *link;) {
        Kernel kernel = **link;
        if (kernel.context != id) {
            link = &(*link)->next;
            continue;
        }
        free(*link);
        *link = kernel.next;
        if (kernel.stand_in) TRY(CALL(cuMemFree_v2, kernel.stand_in));
        TRY(CALL(cuModuleUnload, kernel.module));
    }
    return Success;
}

static Status unload(void) {
    Handle context;
    int device;
    if (!kernels && !primary) return Success;
    TRY(CALL(cuCtxGetCurrent, &context));
    if (context || !primary) return context ? unload_from(context) : Success;
    TRY(CALL(cuDeviceGet, &device, 0));
    TRY(CALL(cuCtxPushCurrent_v2, primary));
    TRY(leave(unload_from(primary)));
    primary = NULL;
    return CALL(cuDevicePrimaryCtxRelease_v2, device);
}

Status tegula_unload(void) {
    pthread_mutex_lock(&lock);
    Status status = unload();
    pthread_mutex_unlock(&lock);
    return status;
}
