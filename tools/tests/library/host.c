// A host that does all that hosts do: it calls from many threads, forks, and loads and unloads libraries.

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "k.h"
#include "test.h"

typedef struct {
    void *handle;
    __typeof__(k_count) *count;
    __typeof__(k_triangle) *triangle;
    __typeof__(k_last_error) *last_error;
} Library;

static Library open_library(const char *path) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    CHECK(handle);
    return (Library){handle, dlsym(handle, "k_count"), dlsym(handle, "k_triangle"), dlsym(handle, "k_last_error")};
}

static int thread_count(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

// A grid, a shared loop, and a grid that fails with a mebibyte allocated.
static void exercise(const Library *library) {
    int32_t counts[100] = {0};
    int64_t sums[200] = {0};
    CHECK(library->count(100, 1, 1, 3, counts, 1, 1, 100, 4, NULL) == K_OK);
    CHECK(library->triangle(3, sums, 200) == K_OK);
    for (int at = 0; at < 100; at++) CHECK(counts[at] == 1);
    for (int at = 0; at < 200; at++) CHECK(sums[at] == at * (at - 1) / 2);
    CHECK(library->count(100, 1, 1, 3, counts, 1, 1, 50, 1 << 20, NULL) == K_ASSERTION_FAILED);
}

static atomic_bool is_over;
static pthread_barrier_t stopped, closed;

// Calls until it is told to stop, and ends only when the library is gone.
static void *keep_calling(void *argument) {
    const Library *library = argument;
    CHECK(strcmp(library->last_error(), "") == 0);
    do {
        exercise(library);
        CHECK(strstr(library->last_error(), "the grid is too wide"));
    } while (!is_over);
    pthread_barrier_wait(&stopped);
    pthread_barrier_wait(&closed);
    return NULL;
}

static void fork_and_call(const Library *library) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        exercise(library);
        CHECK(thread_count() == 3);
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void threads_and_forks_share_two_libraries(void) {
    enum { Callers = 4 };
    Library libraries[] = {open_library("./libk.so"), open_library("./twin/libk.so")};
    pthread_t callers[Callers];
    CHECK(libraries[0].count != libraries[1].count);
    pthread_barrier_init(&stopped, NULL, Callers + 1);
    pthread_barrier_init(&closed, NULL, Callers + 1);
    for (int at = 0; at < Callers; at++) CHECK(!pthread_create(&callers[at], NULL, keep_calling, &libraries[at % 2]));
    for (int round = 0; round < 20; round++) {
        CHECK(libraries[0].triangle(0, NULL, 1) == K_INVALID_ARGUMENT);
        fork_and_call(&libraries[round % 2]);
        CHECK(strstr(libraries[0].last_error(), "is null") && strcmp(libraries[1].last_error(), "") == 0);
    }
    is_over = true;
    pthread_barrier_wait(&stopped);
    CHECK(dlclose(libraries[0].handle) == 0 && dlclose(libraries[1].handle) == 0);
    pthread_barrier_wait(&closed);
    for (int at = 0; at < Callers; at++) pthread_join(callers[at], NULL);
}

static void nothing_is_left_behind(void) {
    size_t before = heap_bytes();
    for (int round = 0; round < 10; round++) {
        Library library = open_library("./libk.so");
        for (int call = 0; call < 20; call++) exercise(&library);
        CHECK(thread_count() >= 3 && heap_bytes() < before + (4 << 20));
        CHECK(dlclose(library.handle) == 0 && !dlopen("./libk.so", RTLD_NOW | RTLD_NOLOAD));
        // A thread is listed for a moment after it has been joined. If one is left, the alarm rings.
        while (thread_count() > 1) usleep(1000);
    }
    CHECK(heap_bytes() < before + (64 << 10));
    if (fork() == 0) _exit(0);
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

int main(void) {
    alarm(300);
    nothing_is_left_behind();
    threads_and_forks_share_two_libraries();

    // The process ends while a call is running.
    static Library library;
    pthread_t caller;
    library = open_library("./libk.so");
    is_over = false;
    CHECK(pthread_create(&caller, NULL, keep_calling, &library) == 0);
    exercise(&library);
}
