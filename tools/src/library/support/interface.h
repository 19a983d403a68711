// What the generated part of a library asks of the rest.
//
// That part is tables, which describe each entry, and a wrapper for each, which only puts its arguments in slots of 64
// bits. A number or an address takes one. A memref takes those of MLIR's descriptor: its address twice, an offset, its
// sizes and its strides.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In the order of the header's statuses.
typedef enum { Success, InvalidArgument, Unsupported, AssertionFailed, OutOfMemory, DriverFailed } Status;

// Why the last call that failed on this thread did so.
const char *tegula_message(void);

typedef struct {
    // How messages name it.
    const char *label;
    enum { Number, Pointer, MemRef } kind;
    // The size of an element.
    unsigned bytes;
    unsigned rank;
    // What the number or the address must be a multiple of.
    uint64_t divisor;
    bool is_written;
} Parameter;

typedef struct {
    const char *name;
    const Parameter *parameters;
    size_t count;
    bool may_alias;
} Signature;

// One step of a formula, in postfix order. An operator applies to the two values before it.
typedef struct {
    enum {
        Constant, Slot, UnsignedSlot, Or, And, Equal, Unequal, AtMost, AtLeast, Less, Greater, Add, Subtract, Multiply,
        Divide, Remainder, DivideUp, Min, Max
    } kind;
    // A constant's value, or a slot's position.
    int64_t number;
} Term;

typedef struct {
    const char *text;
    const Term *terms;
    size_t count;
} Formula;

// A file's `tegula.require` and `tegula.grid`. Each list ends in a formula with no text.
typedef struct {
    const Formula *requirements, *grid;
} Directives;

static inline uint64_t tegula_float_slot(float value) {
    return (union { float value; uint32_t bits; }){value}.bits;
}

static inline uint64_t tegula_double_slot(double value) {
    return (union { double value; uint64_t bits; }){value}.bits;
}

// Processors.

// Instructions that a processor may lack, and where it says that it has them.
typedef struct {
    const char *name;
    // The input of `cpuid` and the register of its output; on AArch64, only the word of capabilities, from 1.
    unsigned leaf, subleaf, word;
    unsigned bit;
    // The registers that the operating system must save, as bits of `XCR0`.
    uint64_t state;
    bool is_present;
} Feature;

// All that code for this architecture may need, and then one with no name.
extern Feature tegula_features[];

typedef struct {
    const char *target;
    // Ends in null.
    const Feature *const *features;
    void (*entry)(uint64_t *slots);
    // Whether the arguments are followed by the program's id, the grid's size and scratch memory.
    bool takes_grid;
    size_t scratch_bytes;
    Directives directives;
} CpuCode;

typedef struct {
    Signature signature;
    // The best comes first.
    const CpuCode *codes;
    size_t code_count;
    const unsigned *result_bits;
    size_t result_count;
} CpuFunction;

// Fills in the strides of memrefs, and runs the grid, which if it is null is that of the code's directives. Each result
// goes where `results` says, unless that is null.
Status tegula_run(const CpuFunction *function, const uint32_t *grid, uint32_t threads, uint64_t *slots,
                  void *const *results);

// GPUs.

enum { MostAxes = 5 };

// A tensor that Hopper's copy engine moves in boxes. The innermost axis comes first, and has no stride.
typedef struct {
    // The driver's number for the type of an element, and that type's size.
    unsigned element, bytes;
    unsigned rank;
    // The position of the pointer that it is reached from.
    size_t base;
    int64_t offset, sizes[MostAxes], strides[MostAxes - 1];
    uint32_t box[MostAxes];
    // The driver's numbers.
    unsigned swizzle, fill;
} TensorMap;

typedef struct {
    const char *target;
    // The compute capabilities that run it.
    int earliest, latest;
    const char *ptx;
    uint32_t block[3], shared_bytes;
    void (*describe_maps)(const uint64_t *slots, TensorMap *maps);
    size_t map_count;
    Directives directives;
} CudaCode;

typedef struct {
    Signature signature;
    // The best comes first.
    const CudaCode *codes;
    size_t code_count;
} CudaFunction;

Status tegula_launch(const CudaFunction *function, void *stream, const uint32_t *grid, uint64_t *slots);
Status tegula_unload(void);

// The arithmetic of a tensor map, which wraps, and in which a division by zero gives zero.

static inline int64_t tegula_wrap(unsigned bits, uint64_t a) { return (int64_t)(a << (64 - bits)) >> (64 - bits); }
static inline int64_t tegula_add(uint64_t a, uint64_t b) { return a + b; }
static inline int64_t tegula_sub(uint64_t a, uint64_t b) { return a - b; }
static inline int64_t tegula_mul(uint64_t a, uint64_t b) { return a * b; }
static inline int64_t tegula_div(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? tegula_sub(0, a) : a / b; }
static inline int64_t tegula_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tegula_max(int64_t a, int64_t b) { return a < b ? b : a; }
static inline int64_t tegula_and(int64_t a, int64_t b) { return a & b; }
