// Errors, and the checks of arguments that every device shares.

#include "checks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[1024];

const char *tegula_message(void) {
    return last_error;
}

static void append(const char *format, va_list arguments) {
    size_t length = strlen(last_error);
    vsnprintf(last_error + length, sizeof last_error - length, format, arguments);
}

Status tegula_error(Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    last_error[0] = '\0';
    append(format, arguments);
    va_end(arguments);
    return status;
}

void tegula_explain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
}

static size_t width(const Parameter *parameter) {
    return parameter->kind == MemRef ? 3 + 2 * parameter->rank : 1;
}

size_t tegula_slot_count(const Signature *signature) {
    size_t count = 0;
    for (size_t position = 0; position < signature->count; position++) count += width(&signature->parameters[position]);
    return count;
}

// The bytes that an argument is known to reach: all of a memref, and the first element at a pointer.
typedef struct {
    uint64_t start, bytes;
} Extent;

// Gives a memref the strides of a dense row-major array, unless its size overflows.
static bool lay_out(const Parameter *parameter, uint64_t *slots, uint64_t *bytes) {
    uint64_t *sizes = slots + 3, *strides = sizes + parameter->rank, elements = 1;
    int64_t bound = parameter->bytes;
    for (unsigned axis = parameter->rank; axis-- > 0;) {
        if (__builtin_mul_overflow(bound, sizes[axis] ? sizes[axis] : 1, &bound)) return false;
        strides[axis] = elements;
        elements *= sizes[axis];
    }
    *bytes = elements * parameter->bytes;
    return true;
}

static Status check_argument(const Parameter *parameter, uint64_t *slots, bool allows_null, Extent *extent) {
    const char *label = parameter->label;
    uint64_t value = slots[0], divisor = parameter->divisor;
    *extent = (Extent){value, 0};
    if (parameter->kind == Number) {
        if (divisor == 1 || (int64_t)value % (int64_t)divisor == 0) return Success;
        return tegula_error(InvalidArgument, "%s is %" PRId64 ", but must be a multiple of %" PRIu64, label,
                            (int64_t)value, divisor);
    }
    uint64_t bytes = parameter->bytes;
    if (parameter->kind == MemRef && !lay_out(parameter, slots, &bytes)) {
        return tegula_error(InvalidArgument, "%s has a size that is negative, or too large for any memory", label);
    } else if (value == 0) {
        return allows_null || bytes == 0 ? Success : tegula_error(InvalidArgument, "%s is null", label);
    } else if (value % divisor != 0) {
        return tegula_error(InvalidArgument, "%s is at %#" PRIx64 ", but must be aligned to %" PRIu64 " bytes", label,
                            value, divisor);
    }
    extent->bytes = bytes;
    return Success;
}

static bool overlap(Extent a, Extent b) {
    return a.bytes > 0 && b.bytes > 0 && (b.start - a.start < a.bytes || a.start - b.start < b.bytes);
}

Status tegula_check_arguments(const Signature *signature, uint64_t *slots, bool allows_null) {
    Extent extents[signature->count + 1];
    for (size_t position = 0; position < signature->count; position++) {
        const Parameter *parameter = &signature->parameters[position];
        TRY(check_argument(parameter, slots, allows_null, &extents[position]));
        slots += width(parameter);
        for (size_t earlier = 0; earlier < position && !signature->may_alias; earlier++) {
            const Parameter *other = &signature->parameters[earlier];
            if ((parameter->is_written || other->is_written) && overlap(extents[earlier], extents[position])) {
                return tegula_error(InvalidArgument, "%s overlaps %s; to allow that, give the function the attribute "
                                    "`tile.may_alias`", parameter->label, other->label);
            }
        }
    }
    return Success;
}
