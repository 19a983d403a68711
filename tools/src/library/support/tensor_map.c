// Tensor maps, which tell Hopper's copy engine the shape of a tensor and of the boxes that it moves.
//
// The driver says no more of a bad map than "invalid argument", so the rules that arguments can break are checked here.

#include <inttypes.h>

#include "driver.h"

enum {
    MapAlignment = 16,
    // A kernel's coordinates have 32 bits, and it needs some that are outside every tensor.
    SizeLimit = INT32_MAX - 255,
    // Of `CUtensorMapInterleave` and `CUtensorMapL2promotion`.
    NoInterleave = 0,
    Promote128Bytes = 2,
};

bool tegula_is_empty(const TensorMap *map) {
    for (unsigned axis = 0; axis < map->rank; axis++) {
        if (map->sizes[axis] <= 0) return true;
    }
    return false;
}

static Status refuse(const Signature *signature, const TensorMap *map, const char *what, int64_t value,
                     const char *rule) {
    const char *label = signature->parameters[map->base].label;
    return tegula_error(InvalidArgument, "%s cannot be copied in bulk: its view has the %s %" PRId64 ", which must be "
                        "%s; compile with `--no-bulk-copies`", label, what, value, rule);
}

Status tegula_encode_map(const Signature *signature, const TensorMap *map, uint64_t address, EncodedMap *encoded) {
    uint64_t sizes[MostAxes], strides[MostAxes] = {0};
    // The bytes from the first element to the last. A float cannot overflow, and is exact while it is small.
    double span = 0;
    bool is_empty = tegula_is_empty(map);
    if (address == 0 || address % MapAlignment != 0) {
        return refuse(signature, map, "address", address, "a multiple of 16, and not null");
    }
    for (unsigned axis = 0; axis < map->rank; axis++) {
        int64_t size = is_empty ? 1 : map->sizes[axis];
        // An axis of one element never takes its step, so any stride will do for it.
        int64_t stride = axis == 0 ? map->bytes : size == 1 ? MapAlignment : map->strides[axis - 1];
        if (size > SizeLimit) return refuse(signature, map, "size", size, "at most 2^31 - 256");
        if (axis > 0 && (stride % MapAlignment != 0 || (uint64_t)stride >> 40 != 0)) {
            return refuse(signature, map, "stride", stride, "a multiple of 16 bytes from 0 to 2^40");
        }
        if (axis > 0) strides[axis - 1] = stride;
        sizes[axis] = size;
        span += (double)stride * (size - 1);
    }
    const uint32_t steps[MostAxes] = {1, 1, 1, 1, 1};
    TRY(CALL(cuTensorMapEncodeTiled, encoded, map->element, map->rank, (void *)(uintptr_t)address, sizes, strides,
             map->box, steps, NoInterleave, map->swizzle, Promote128Bytes, map->fill));
    // Drivers up to CUDA 13.1 may set this bit for a tensor that is too small for it.
    if (tegula_driver.version <= 13010 && span + 1 < 128 << 10) encoded->words[1] &= ~(UINT64_C(1) << 21);
    return Success;
}
