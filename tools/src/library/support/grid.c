// A call on the processor: its checks, and then each program of its grid.

#include <string.h>

#include "cpu.h"

// The program's id, the grid's size and the scratch memory.
enum { GridSlots = 7 };

// A chunk is this fraction of one thread's share of what is left, so even the first leaves room to even things out.
enum { ChunksPerShare = 4 };

typedef struct {
    Call call;
    const CpuFunction *function;
    const CpuCode *code;
    const uint64_t *arguments;
    size_t argument_count;
    void *const *results;
    uint32_t size[3];
    uint64_t programs;
    unsigned threads;
    APART _Atomic uint64_t next;
} Grid;

// Hands out the programs in contiguous chunks that shrink: few at first, for locality, and single ones at the end.
static bool take_chunk(Grid *grid, uint64_t *start, uint64_t *count) {
    *start = atomic_load_explicit(&grid->next, memory_order_relaxed);
    do {
        if (*start == grid->programs) return false;
        *count = (grid->programs - *start) / (grid->threads * ChunksPerShare);
        if (*count == 0) *count = 1;
    } while (!atomic_compare_exchange_weak(&grid->next, start, *start + *count));
    return true;
}

static bool has_failed(Grid *grid) {
    return atomic_load_explicit(&grid->call.failure, memory_order_relaxed);
}

static void give_results(const Grid *grid, const uint64_t *slots) {
    for (size_t at = 0; at < grid->function->result_count; at++) {
        unsigned bits = grid->function->result_bits[at];
        uint64_t value = bits == 1 ? slots[at] & 1 : slots[at];
        if (grid->results[at]) memcpy(grid->results[at], &value, (bits + 7) / 8);
    }
}

static void run_programs(void *job, unsigned thread) {
    (void)thread;
    Grid *grid = job;
    const CpuCode *code = grid->code;
    uint64_t slots[grid->argument_count + GridSlots + grid->function->result_count], *id = slots + grid->argument_count;
    uint64_t width = grid->size[0], height = grid->size[1];
    void *scratch = code->scratch_bytes ? tegula_malloc(code->scratch_bytes) : NULL;
    memcpy(slots, grid->arguments, grid->argument_count * sizeof *slots);
    memcpy(id + 3, (uint64_t[]){width, height, grid->size[2], (uintptr_t)scratch}, 4 * sizeof *slots);
    for (uint64_t start, count; !has_failed(grid) && take_chunk(grid, &start, &count);) {
        uint64_t x = start % width, y = start / width % height, z = start / width / height;
        for (; count > 0 && !has_failed(grid); count--) {
            id[0] = x, id[1] = y, id[2] = z;
            code->entry(slots);
            // Counting is cheaper than dividing, which could take as long as a tiny program.
            if (++x == width) x = 0, y++;
            if (y == height) y = 0, z++;
        }
    }
    // A plain function reads none of the grid's slots, and writes its results over them.
    if (grid->programs == 1 && !has_failed(grid)) give_results(grid, code->takes_grid ? id + GridSlots : id);
    tegula_free(scratch);
}

static Status count_programs(Grid *grid, const uint32_t *given) {
    static const uint32_t limits[] = {INT32_MAX, INT32_MAX, INT32_MAX};
    const Signature *signature = &grid->function->signature;
    TRY(tegula_find_grid(signature, &grid->code->directives, grid->arguments, given, limits, grid->size));
    if (__builtin_mul_overflow((uint64_t)grid->size[0] * grid->size[1], grid->size[2], &grid->programs)) {
        return tegula_error(InvalidArgument, "the grid of `%s` has 2^64 programs or more", signature->name);
    }
    for (size_t at = 0; at < grid->function->result_count && grid->programs != 1; at++) {
        if (!grid->results[at]) continue;
        return tegula_error(InvalidArgument, "`%s` has results only on a grid of one program; pass null for them",
                            signature->name);
    }
    return Success;
}

static Status report(const char *name, const char *failure) {
    if (failure == tegula_no_memory) return tegula_error(OutOfMemory, "%s to run `%s`", failure, name);
    int length = strlen(failure);
    while (length > 0 && failure[length - 1] == '\n') length--;
    return tegula_error(AssertionFailed, "%.*s", length, failure);
}

Status tegula_run(const CpuFunction *function, const uint32_t *size, uint32_t threads, uint64_t *slots,
                  void *const *results) {
    const Signature *signature = &function->signature;
    Grid grid = {.call.threads = threads, .function = function, .arguments = slots, .results = results};
    grid.argument_count = tegula_slot_count(signature);
    TRY(tegula_choose_code(function, &grid.code));
    TRY(count_programs(&grid, size));
    TRY(tegula_check_arguments(signature, slots, grid.programs == 0));
    if (grid.programs == 0) return Success;

    Workspace *workspace = tegula_workspace = tegula_borrow_workspace();
    if (!workspace) return report(signature->name, tegula_no_memory);
    grid.threads = tegula_reserve_threads(&grid.call, grid.programs);
    tegula_share(&grid.call, grid.threads, run_programs, &grid);
    tegula_return_workspace(workspace);
    const char *failure = atomic_load(&grid.call.failure);
    return failure ? report(signature->name, failure) : Success;
}
