// The persistent threads that run a grid, or a parallel loop.
//
// One call at a time has the pool. It posts its job in the mailbox of each worker that it wants, and starts on it
// itself. When the work has run out it takes back what was not picked up, so it never waits for one that is asleep.

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cpu.h"

enum {
    // How long a thread polls before it gives up its core. Waking it again costs about as much.
    SpinNanoseconds = 100000,
    StackBytes = 64 << 20,
    MostThreads = 1024,
};

typedef enum { Empty, Asleep, Posted, Working, Dismissed } Mail;

typedef struct {
    APART _Atomic Mail mailbox;
    sem_t bell;
    pthread_t thread;
    Workspace *workspace;
} Worker;

// Whoever has set `is_taken` may change the rest.
static struct {
    APART atomic_bool is_taken;
    unsigned worker_count;
    APART Call *call;
    Work *work;
    void *job;
    // The caller's, or -1 if it is not known.
    int core;
    // Thread 0 is the caller, so the first is never used.
    Worker workers[MostThreads];
} pool;

static unsigned cores;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

// Waits a moment, and says whether polling that began at `start` should go on.
static bool spin(int64_t start) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
    return now() - start < SpinNanoseconds;
}

static bool exchange(Worker *worker, Mail expected, Mail replacement) {
    return atomic_load_explicit(&worker->mailbox, memory_order_relaxed) == expected &&
           atomic_compare_exchange_strong(&worker->mailbox, &expected, replacement);
}

static void post(Worker *worker, Mail mail) {
    if (atomic_exchange(&worker->mailbox, mail) == Asleep) sem_post(&worker->bell);
}

// Waits for a job, and says whether one came before the dismissal.
static bool await_job(Worker *worker) {
    for (int64_t start = now(); !exchange(worker, Posted, Working);) {
        if (atomic_load(&worker->mailbox) == Dismissed) return false;
        if (!spin(start) && exchange(worker, Empty, Asleep)) {
            while (sem_wait(&worker->bell) != 0) continue;
            start = now();
        }
    }
    return true;
}

// The core that a worker keeps off, and its cores before and after that was taken away.
typedef struct {
    int avoided;
    cpu_set_t before, after;
} Placement;

// Linux may wake a worker on the caller's core while another is idle, and leave it there for a tenth of a second.
static void avoid(Placement *placement, int core) {
    cpu_set_t cores;
    if (core < 0 || core == placement->avoided) return;
    placement->avoided = core;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
    // Cores that somebody else has set since are the ones that count.
    if (!CPU_EQUAL(&cores, &placement->after)) placement->before = cores;
    placement->after = placement->before;
    CPU_CLR(core, &placement->after);
    // An empty set is refused, and changes nothing.
    sched_setaffinity(0, sizeof cores, &placement->after);
}

static void *serve(void *argument) {
    Worker *worker = argument;
    Placement placement = {.avoided = -1};
    while (await_job(worker)) {
        avoid(&placement, pool.core);
        // Not before: a thread's first use of its variables can wait for a lock that `dlclose` holds.
        tegula_workspace = worker->workspace;
        tegula_take_part(pool.call, pool.work, pool.job, worker - pool.workers);
        atomic_store_explicit(&worker->mailbox, Empty, memory_order_release);
    }
    return NULL;
}

static bool start_worker(Worker *worker) {
    pthread_attr_t attributes;
    if (!(worker->workspace = tegula_borrow_workspace())) return false;
    atomic_store(&worker->mailbox, Empty);
    sem_init(&worker->bell, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, StackBytes);

    // The host's signals are for its own threads, but its handlers of faults must still run.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t at = 0; at < sizeof faults / sizeof *faults; at++) sigdelset(&blocked, faults[at]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool has_started = pthread_create(&worker->thread, &attributes, serve, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    pthread_attr_destroy(&attributes);
    if (has_started) pthread_setname_np(worker->thread, "tegula-worker");
    else tegula_return_workspace(worker->workspace);
    return has_started;
}

// The child of a `fork` has none of the threads, so it starts its own.
static void forget_workers(void) {
    pool.worker_count = 0;
    atomic_store(&pool.is_taken, false);
}

// The cores that the process may run on, or fewer if its container has a quota.
static unsigned count_cores(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    FILE *limits = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (limits) {
        long quota, period;
        bool has_quota = fscanf(limits, "%ld %ld", &quota, &period) == 2 && period > 0;
        if (has_quota && quota / period < count) count = quota / period;
        fclose(limits);
    }
    return count > 1 ? count : 1;
}

__attribute__((constructor)) static void load(void) {
    cores = count_cores();
    pthread_atfork(NULL, NULL, forget_workers);
}

// At `exit`, other threads may still be calling. The pool then stays with them, or they go on without it.
__attribute__((destructor)) static void unload(void) {
    if (!atomic_exchange(&pool.is_taken, true)) {
        for (unsigned thread = 1; thread <= pool.worker_count; thread++) post(&pool.workers[thread], Dismissed);
        for (; pool.worker_count > 0; pool.worker_count--) {
            Worker *worker = &pool.workers[pool.worker_count];
            pthread_join(worker->thread, NULL);
            sem_destroy(&worker->bell);
            tegula_return_workspace(worker->workspace);
        }
    }
    tegula_free_idle_workspaces();
}

unsigned tegula_reserve_threads(const Call *call, uint64_t count) {
    uint64_t wanted = call->threads ? call->threads : cores;
    if (wanted > count) wanted = count;
    if (wanted > MostThreads) wanted = MostThreads;
    // If another call has the workers, the cores are busy anyway.
    if (wanted <= 1 || atomic_load(&pool.is_taken) || atomic_exchange(&pool.is_taken, true)) return 1;
    while (pool.worker_count + 1 < wanted && start_worker(&pool.workers[pool.worker_count + 1])) pool.worker_count++;
    unsigned threads = pool.worker_count + 1 < wanted ? pool.worker_count + 1 : wanted;
    if (threads == 1) atomic_store(&pool.is_taken, false);
    return threads;
}

void tegula_share(Call *call, unsigned threads, Work *work, void *job) {
    if (threads == 1) {
        tegula_take_part(call, work, job, 0);
        return;
    }
    pool.call = call;
    pool.work = work;
    pool.job = job;
    pool.core = sched_getcpu();
    for (unsigned thread = 1; thread < threads; thread++) post(&pool.workers[thread], Posted);
    tegula_take_part(call, work, job, 0);
    for (unsigned thread = 1; thread < threads; thread++) {
        Worker *worker = &pool.workers[thread];
        if (exchange(worker, Posted, Empty)) continue;
        for (int64_t start = now(); atomic_load(&worker->mailbox) == Working;) {
            if (!spin(start)) sched_yield();
        }
    }
    atomic_store_explicit(&pool.is_taken, false, memory_order_release);
}
