// What the parts of the `cpu` device share. They follow `tegula_runtime::cpu`, whose ideas are explained there.
//
// All that a thread needs to run compiled code is in a workspace. A worker has its own, and a caller borrows one for
// the length of a call. So no thread of the host's keeps anything that must be freed, and the library can be unloaded.

#pragma once

#include <setjmp.h>
#include <stdatomic.h>

#include "checks.h"

// Two cache lines, since processors fetch them in pairs.
#define APART _Alignas(128)

// What the threads of one call share.
typedef struct {
    // The most threads to use, or zero for one for each core.
    uint32_t threads;
    // The first message of a failed assertion, or `tegula_no_memory`.
    _Atomic(const char *) failure;
} Call;

extern const char tegula_no_memory[];

typedef struct Block Block;

enum { KeptBlocks = 64 };

typedef struct {
    // The blocks that this call has allocated and not freed.
    Block **live;
    size_t live_count, live_capacity;
    // Those that have been freed, oldest first.
    Block *kept[KeptBlocks + 1];
    size_t kept_count, kept_bytes;
    // How far into a way of the cache the next large buffer starts.
    size_t colour;
} Heap;

// What has been printed since the last newline.
typedef struct {
    char *text;
    size_t length, capacity;
} Line;

typedef struct {
    Call *call;
    // Where compiled code jumps to when an assertion fails.
    jmp_buf entry;
    // Where the thread's share of the work was begun.
    jmp_buf *escape;
    Heap heap;
    Line line;
} Workspace;

// That of this thread, while it runs compiled code.
extern _Thread_local Workspace *tegula_workspace;

// One thread's share of a grid or a loop. Thread 0 is the one that posted it.
typedef void Work(void *job, unsigned thread);

// workspace.c

// Null, if there is no memory for one.
Workspace *tegula_borrow_workspace(void);
void tegula_return_workspace(Workspace *workspace);
void tegula_free_idle_workspaces(void);

// Does `work` for `call` in this thread's workspace. If the call has failed, what it allocated is then freed.
void tegula_take_part(Call *call, Work *work, void *job, unsigned thread);

// Leaves the work that this thread is doing, for lack of memory.
_Noreturn void tegula_give_up(void);

// Makes room in an array for `count` items, or gives up.
void *tegula_grow(void *items, size_t *capacity, size_t count, size_t item_bytes);

// pool.c

// How many threads, with the caller's, to put on `count` items. If it is more than one, `tegula_share` must follow.
unsigned tegula_reserve_threads(const Call *call, uint64_t count);

// Does `work` as thread 0, and offers it to the others, which may never come. It returns when all have left it.
void tegula_share(Call *call, unsigned threads, Work *work, void *job);

// heap.c

void *tegula_malloc(size_t bytes);
void tegula_free(void *buffer);
void tegula_settle_heap(Heap *heap, bool has_failed);
void tegula_release_heap(Heap *heap);

// print.c

void tegula_flush_line(Line *line);

// helpers.c

float tegula_widen_f16(uint16_t bits);
float tegula_widen_bf16(uint16_t bits);

// features.c

// Finds the best code that this processor can run.
Status tegula_choose_code(const CpuFunction *function, const CpuCode **code);
