// What the tests' C programs share.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))

// Checks the status of a call, and that its message has `text` in it.
#define FAILS(call, status, text)                                                                          \
    do {                                                                                                   \
        int found = (call);                                                                                \
        if (found != (status) || !strstr(k_last_error(), text)) printf("%d: %s\n", found, k_last_error()); \
        CHECK(found == (status) && strstr(k_last_error(), text));                                          \
    } while (0)

// The bytes of a file, aligned to no more than `alignment`.
static inline void *load(const char *path, size_t bytes, size_t alignment) {
    char *memory = (char *)aligned_alloc(256, (bytes / 256 + 2) * 256) + alignment;
    FILE *file = fopen(path, "rb");
    CHECK(file && fread(memory, 1, bytes, file) == bytes && fclose(file) == 0);
    return memory;
}

static inline void save(const char *path, const void *memory, size_t bytes) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(memory, 1, bytes, file) == bytes && fclose(file) == 0);
}
