// NVIDIA's driver, which is loaded at the first call and never unloaded.

#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EarliestVersion = 12000, LogBytes = 768 };

// Of `CUresult`.
enum { NoMemory = 2, NoDevice = 100, UnsupportedPtxVersion = 222 };

// Of `CUjit_option`.
enum { ErrorLogBuffer = 5, ErrorLogBufferBytes = 6 };

Driver tegula_driver;

// How opening it went, which every call reports alike.
static Status outcome;
static char cause[256];

Status tegula_driver_status(const char *function, int status) {
    if (status == 0) return Success;
    Status kind = status == NoMemory ? OutOfMemory : status == NoDevice ? Unsupported : DriverFailed;
    const char *name = NULL, *meaning = NULL;
    if (tegula_driver.cuGetErrorName(status, &name) || tegula_driver.cuGetErrorString(status, &meaning)) {
        return tegula_error(kind, "`%s` failed with the status %d", function, status);
    }
    return tegula_error(kind, "`%s` failed: %s (%s)", function, meaning, name);
}

static Status open_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) return tegula_error(Unsupported, "there is no CUDA driver: %s", dlerror());
    const char *missing = NULL;
#define FIND(name, ...) \
    if (!(tegula_driver.name = dlsym(library, #name)) && !missing) missing = #name;
    DRIVER_FUNCTIONS(FIND)
    if (missing) {
        return tegula_error(Unsupported, "the CUDA driver has no `%s`; one for CUDA 12.0 or later is needed", missing);
    }
    TRY(CALL(cuDriverGetVersion, &tegula_driver.version));
    int version = tegula_driver.version;
    if (version >= EarliestVersion) return CALL(cuInit, 0);
    return tegula_error(Unsupported, "the driver is for CUDA %d.%d, but CUDA 12.0 or later is needed", version / 1000,
                        version % 1000 / 10);
}

static void open_once(void) {
    outcome = open_driver();
    snprintf(cause, sizeof cause, "%s", tegula_message());
}

Status tegula_open_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    return outcome == Success ? Success : tegula_error(outcome, "%s", cause);
}

// A copy of `ptx` that declares the latest version that the driver reads, or null. CUDA 12.0 brought PTX 8.0, and each
// release the next, except 12.6.
static char *with_latest_version(const char *ptx) {
    int major = tegula_driver.version / 1000, minor = tegula_driver.version % 1000 / 10;
    const char *line = strstr(ptx, "\n.version "), *rest = line ? strchr(line + 1, '\n') : NULL;
    char *copy;
    if (!rest) return NULL;
    minor -= major == 12 && minor >= 6;
    return asprintf(&copy, "%.*s\n.version %d.%d%s", (int)(line - ptx), ptx, major - 4, minor, rest) < 0 ? NULL : copy;
}

static int compile(const char *ptx, Handle *module, char log[LogBytes]) {
    int options[] = {ErrorLogBuffer, ErrorLogBufferBytes};
    // An option that is a number travels in the place of a pointer.
    void *values[] = {log, (void *)(uintptr_t)(LogBytes - 1)};
    memset(log, 0, LogBytes);
    return tegula_driver.cuModuleLoadDataEx(module, ptx, 2, options, values);
}

Status tegula_load_module(const char *ptx, Handle *module) {
    char log[LogBytes];
    int result = compile(ptx, module, log);
    // The driver holds each instruction against the declared version, so declaring less is safe.
    char *older = result == UnsupportedPtxVersion ? with_latest_version(ptx) : NULL;
    if (older) result = compile(older, module, log);
    free(older);
    Status status = tegula_driver_status("cuModuleLoadDataEx", result);
    if (status != Success && log[0]) tegula_explain("\n%s", log);
    return status;
}
