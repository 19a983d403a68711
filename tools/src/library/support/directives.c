// A file's `tegula.require` and `tegula.grid`, for the arguments of a call.

#include <inttypes.h>

#include "checks.h"

// An overflow or a division by zero gives this, which no `int64_t` is. Only `&&` and `||` can get rid of it again.
static const __int128 Undefined = (__int128)1 << 64;

static __int128 apply(const Term *term, __int128 a, __int128 b) {
    if (a == Undefined) return Undefined;
    if (term->kind == And && a == 0) return 0;
    if (term->kind == Or && a != 0) return 1;
    if (b == Undefined) return Undefined;
    switch (term->kind) {
    case Or:
    case And: return b != 0;
    case Equal: return a == b;
    case Unequal: return a != b;
    case AtMost: return a <= b;
    case AtLeast: return a >= b;
    case Less: return a < b;
    case Greater: return a > b;
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return a * b;
    case Divide: return b == 0 ? Undefined : a / b;
    case Remainder: return b == 0 ? Undefined : a % b;
    case DivideUp: return b == 0 ? Undefined : a / b + (a % b != 0 && (a < 0) == (b < 0));
    case Min: return a < b ? a : b;
    case Max: return a < b ? b : a;
    default: return Undefined;
    }
}

static Status evaluate(const Formula *formula, const uint64_t *slots, int64_t *value) {
    __int128 stack[formula->count], top = Undefined;
    size_t depth = 0;
    for (const Term *term = formula->terms; term < formula->terms + formula->count; term++) {
        switch (term->kind) {
        case Constant: stack[depth++] = top, top = term->number; break;
        case Slot: stack[depth++] = top, top = (int64_t)slots[term->number]; break;
        case UnsignedSlot: stack[depth++] = top, top = slots[term->number]; break;
        default: top = apply(term, stack[--depth], top);
        }
        if (top != (int64_t)top) top = Undefined;
    }
    *value = top;
    if (top != Undefined) return Success;
    return tegula_error(InvalidArgument, "cannot work out `%s`: it overflows, or divides by zero", formula->text);
}

Status tegula_find_grid(const Signature *signature, const Directives *directives, const uint64_t *slots,
                        const uint32_t *given, const uint32_t limits[3], uint32_t grid[3]) {
    int64_t value;
    for (const Formula *requirement = directives->requirements; requirement->text; requirement++) {
        TRY(evaluate(requirement, slots, &value));
        if (value != 0) continue;
        return tegula_error(InvalidArgument, "the arguments of `%s` do not meet the requirement `%s`", signature->name,
                            requirement->text);
    }
    const Formula *formula = directives->grid;
    for (int axis = 0; axis < 3; axis++) {
        value = given ? given[axis] : 1;
        if (!given && formula->text) TRY(evaluate(formula++, slots, &value));
        if (value < 0 || value > limits[axis]) {
            return tegula_error(InvalidArgument, "the grid of `%s` has 0 to %" PRIu32 " programs along %c, not %"
                                PRId64, signature->name, limits[axis], "xyz"[axis], value);
        }
        grid[axis] = value;
    }
    return Success;
}
