// Workspaces, and how running code reaches its call to fail it.

#include <stdlib.h>

#include "cpu.h"

// Callers beyond this many at once get a fresh workspace each time.
enum { IdleWorkspaces = 64 };

const char tegula_no_memory[] = "there is not enough memory";

_Thread_local Workspace *tegula_workspace;

// There is no lock, so a `fork` cannot find one held.
static _Atomic(Workspace *) idle[IdleWorkspaces];

Workspace *tegula_borrow_workspace(void) {
    for (int at = 0; at < IdleWorkspaces; at++) {
        Workspace *found = atomic_load(&idle[at]) ? atomic_exchange(&idle[at], NULL) : NULL;
        if (found) return found;
    }
    return calloc(1, sizeof(Workspace));
}

static void destroy(Workspace *workspace) {
    tegula_release_heap(&workspace->heap);
    free(workspace->line.text);
    free(workspace);
}

void tegula_return_workspace(Workspace *workspace) {
    for (int at = 0; at < IdleWorkspaces; at++) {
        if (atomic_compare_exchange_strong(&idle[at], &(Workspace *){NULL}, workspace)) return;
    }
    destroy(workspace);
}

void tegula_free_idle_workspaces(void) {
    for (int at = 0; at < IdleWorkspaces; at++) {
        Workspace *found = atomic_exchange(&idle[at], NULL);
        if (found) destroy(found);
    }
}

void tegula_take_part(Call *call, Work *work, void *job, unsigned thread) {
    Workspace *workspace = tegula_workspace;
    jmp_buf escape, *outer = workspace->escape;
    workspace->call = call;
    workspace->escape = &escape;
    if (!_setjmp(escape)) work(job, thread);
#ifdef __x86_64__
    // A store that goes past the caches is not ordered by a later release, as any other is.
    __builtin_ia32_sfence();
#endif
    workspace->escape = outer;
    if (!outer) {
        tegula_flush_line(&workspace->line);
        tegula_settle_heap(&workspace->heap, atomic_load(&call->failure));
    }
}

// Compiled code calls this when an assertion fails, and then jumps back to its entry point.
void tegula_fail(const char *message) {
    atomic_compare_exchange_strong(&tegula_workspace->call->failure, &(const char *){NULL}, message);
}

void *tegula_jump_buffer(void) {
    return tegula_workspace->entry;
}

void tegula_give_up(void) {
    tegula_fail(tegula_no_memory);
    _longjmp(*tegula_workspace->escape, 1);
}

void *tegula_grow(void *items, size_t *capacity, size_t count, size_t item_bytes) {
    if (count <= *capacity) return items;
    void *moved = realloc(items, 2 * count * item_bytes);
    if (!moved) tegula_give_up();
    *capacity = 2 * count;
    return moved;
}
