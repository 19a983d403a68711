// The memory of `memref.alloc`.
//
// A workspace keeps the blocks that are freed in it, so that a second call has no page faults. It also lists those that
// are in use, since a failed assertion jumps past the code that would free them.
//
//     | padding | Block | the buffer, aligned to 64 |

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu.h"

enum {
    // A cache line, and the widest vector.
    Alignment = 64,
    KeptBytes = 1 << 30,
    // Addresses that differ by a multiple of this compete for the same sets of the first cache.
    CacheWay = 4096,
    // How much further into a way each large buffer starts than the one before it.
    Stagger = 11 * Alignment,
    HugePagesFrom = 4 << 20,
};

struct Block {
    void *start;
    size_t capacity, alignment;
    // Its place among the live blocks.
    size_t position;
};

static size_t round_up(size_t bytes, size_t step) {
    return (bytes + step - 1) / step * step;
}

// Rounds a size up by at most an eighth, so that buffers of nearly the same size can share a block.
static size_t size_class(size_t bytes) {
    size_t step = (size_t)1 << (63 - __builtin_clzll(bytes | 1)) >> 3;
    return round_up(bytes ? bytes : 1, step > Alignment ? step : Alignment);
}

static Block *create(Heap *heap, size_t capacity, size_t alignment) {
    size_t stagger = capacity >= CacheWay ? heap->colour : 0, padding = round_up(sizeof(Block) + stagger, alignment);
    if (capacity >= CacheWay) heap->colour = (heap->colour + Stagger) % CacheWay;
    void *start;
    if (posix_memalign(&start, alignment, padding + capacity) != 0) tegula_give_up();
    Block *block = (Block *)((char *)start + padding) - 1;
    *block = (Block){.start = start, .capacity = capacity, .alignment = alignment};
    if (capacity >= HugePagesFrom) {
        size_t before_page = -(uintptr_t)(block + 1) % sysconf(_SC_PAGESIZE);
        madvise((char *)(block + 1) + before_page, capacity - before_page, MADV_HUGEPAGE);
    }
    return block;
}

static Block *take_kept(Heap *heap, size_t position) {
    Block *block = heap->kept[position];
    memmove(&heap->kept[position], &heap->kept[position + 1], (--heap->kept_count - position) * sizeof(Block *));
    heap->kept_bytes -= block->capacity;
    return block;
}

static void keep(Heap *heap, Block *block) {
    heap->kept[heap->kept_count++] = block;
    heap->kept_bytes += block->capacity;
    while (heap->kept_count > KeptBlocks || heap->kept_bytes > KeptBytes) free(take_kept(heap, 0)->start);
}

// The newest block that fits is the likeliest to be in cache.
static Block *find(Heap *heap, size_t capacity, size_t alignment) {
    for (size_t position = heap->kept_count; position-- > 0;) {
        const Block *block = heap->kept[position];
        if (block->capacity == capacity && block->alignment == alignment) return take_kept(heap, position);
    }
    return create(heap, capacity, alignment);
}

// Compiled code never looks for null, so a lack of memory ends the call from here.
void *tegula_aligned_alloc(size_t alignment, size_t bytes) {
    Heap *heap = &tegula_workspace->heap;
    if (bytes > SIZE_MAX / 4 || alignment > SIZE_MAX / 4) tegula_give_up();
    heap->live = tegula_grow(heap->live, &heap->live_capacity, heap->live_count + 1, sizeof(Block *));
    Block *block = find(heap, size_class(bytes), alignment > Alignment ? alignment : Alignment);
    block->position = heap->live_count++;
    heap->live[block->position] = block;
    return block + 1;
}

void *tegula_malloc(size_t bytes) {
    return tegula_aligned_alloc(Alignment, bytes);
}

void *tegula_calloc(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) tegula_give_up();
    return memset(tegula_malloc(bytes), 0, bytes);
}

void tegula_free(void *buffer) {
    if (!buffer) return;
    Heap *heap = &tegula_workspace->heap;
    Block *block = (Block *)buffer - 1;
    // One that an earlier call left in a global is not listed.
    if (block->position < heap->live_count && heap->live[block->position] == block) {
        Block *last = heap->live[--heap->live_count];
        last->position = block->position;
        heap->live[last->position] = last;
    }
    keep(heap, block);
}

void tegula_settle_heap(Heap *heap, bool has_failed) {
    while (has_failed && heap->live_count > 0) keep(heap, heap->live[--heap->live_count]);
    heap->live_count = 0;
}

void tegula_release_heap(Heap *heap) {
    for (size_t position = 0; position < heap->kept_count; position++) free(heap->kept[position]->start);
    free(heap->live);
}
