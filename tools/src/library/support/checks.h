// Errors, and the checks of arguments that every device shares.

#pragma once

#include "interface.h"

#define TRY(call)                               \
    do {                                        \
        Status tried = (call);                  \
        if (tried != Success) return tried;     \
    } while (0)

// Sets this thread's last error, and gives `status`.
__attribute__((format(printf, 2, 3))) Status tegula_error(Status status, const char *format, ...);

// Adds to the end of that error.
__attribute__((format(printf, 1, 2))) void tegula_explain(const char *format, ...);

size_t tegula_slot_count(const Signature *signature);

// Checks the requirements, and finds the `grid`: the one that is `given`, or else that of the directives.
Status tegula_find_grid(const Signature *signature, const Directives *directives, const uint64_t *slots,
                        const uint32_t *given, const uint32_t limits[3], uint32_t grid[3]);

// Checks all that compiled code relies on and that can be seen from here, and fills in the strides of memrefs.
Status tegula_check_arguments(const Signature *signature, uint64_t *slots, bool allows_null);
