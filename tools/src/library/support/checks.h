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

Status tegula_check_grid(const Signature *signature, const uint32_t grid[3], const uint32_t limits[3]);

// Checks all that compiled code relies on and that can be seen from here, and fills in the strides of memrefs.
Status tegula_check_arguments(const Signature *signature, uint64_t *slots, bool allows_null);
