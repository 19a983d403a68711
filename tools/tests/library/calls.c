// What a call takes, gives and refuses.

#include "k.h"
#include "test.h"

static void numbers_of_every_type_go_in_and_come_out(void) {
    struct {
        double l; float k; k_bf16 j; k_f16 i; uint64_t h; uint8_t g;
        int64_t f, e; int32_t d; int16_t c; int8_t b; bool a;
    } got;
    CHECK(k_types(0, true, -2, -3, -4, INT64_MIN, -6, 250, UINT64_MAX, 0x3c01, 0xbf81, 0.1f, 0.2, &got.l, &got.k,
                  &got.j, &got.i, &got.h, &got.g, &got.f, &got.e, &got.d, &got.c, &got.b, &got.a) == K_OK);
    CHECK(got.a && got.b == -2 && got.c == -3 && got.d == -4 && got.e == INT64_MIN && got.f == -6 && got.g == 250);
    CHECK(got.h == UINT64_MAX && got.i == 0x3c01 && got.j == 0xbf81 && got.k == 0.1f && got.l == 0.2);
}

static void each_program_runs_once(void) {
    static int32_t counts[5][30][70];
    int32_t *all = &counts[0][0][0], before;
    for (uint32_t threads = 0; threads < 6; threads++) {
        CHECK(k_count(70, 30, 5, threads, all, 5, 30, 70, 4, NULL) == K_OK);
    }
    CHECK(k_count(70, 30, 5, UINT32_MAX, all, 5, 30, 70, 4, NULL) == K_OK);
    CHECK(k_count(70, 0, 5, 0, NULL, 5, 30, 70, 4, NULL) == K_OK);
    for (int at = 0; at < 5 * 30 * 70; at++) CHECK(all[at] == 7);
    CHECK(k_count(1, 1, 1, 0, all, 5, 30, 70, 4, &before) == K_OK && before == 7);

    FAILS(k_count(2, 1, 1, 0, all, 5, 30, 70, 4, &before), K_INVALID_ARGUMENT, "results only on a grid of one program");
    FAILS(k_count(1, 1u << 31, 1, 0, all, 5, 30, 70, 4, NULL), K_INVALID_ARGUMENT, "to 2147483647 programs along y");
    FAILS(k_count(1 << 30, 1 << 30, 16, 0, all, 5, 30, 70, 4, NULL), K_INVALID_ARGUMENT, "2^64 programs or more");
    FAILS(k_count(71, 30, 5, 3, all, 5, 30, 70, 4, NULL), K_ASSERTION_FAILED, "assertion failed: the grid is too wide");
    FAILS(k_count(70, 1, 1, 3, all, 5, 30, 70, 1LL << 60, NULL), K_OUT_OF_MEMORY, "not enough memory to run `count`");
}

static void buffers_are_checked(void) {
    float x[16] = {1, 2, 3, 4};
    CHECK(k_copy(0, x, 4, x, x + 4, 4) == K_OK && x[7] == 4);
    CHECK(k_copy(0, NULL, 0, x, NULL, 0) == K_OK);
    CHECK(k_in_place(0, x, x) == K_OK && x[0] == 2);
    FAILS(k_copy(0, NULL, 4, x, x + 4, 4), K_INVALID_ARGUMENT, "`from` of `copy` is null");
    FAILS(k_copy(0, x, 4, x, (float *)((char *)(x + 4) + 2), 4), K_INVALID_ARGUMENT, "must be aligned to 4 bytes");
    FAILS(k_copy(0, x, -1, x, x + 4, 4), K_INVALID_ARGUMENT, "`from` of `copy` has a size that is negative");
    FAILS(k_copy(0, x, 5, x, x + 4, 5), K_INVALID_ARGUMENT, "`to` of `copy` overlaps `from` of `copy`");
    FAILS(k_copy(0, x + 8, 4, x + 3, x, 4), K_INVALID_ARGUMENT, "`to` of `copy` overlaps `unused`");
    CHECK(k_add(1, 1, 1, 0, x, x, x + 4, 4) == K_OK && x[7] == 8);
    FAILS(k_add(1, 1, 1, 0, x, x + 4, x, 4), K_INVALID_ARGUMENT, "`tile.may_alias`");
    FAILS(k_add(1, 1, 1, 0, x, NULL, x + 4, 4), K_INVALID_ARGUMENT, "`y` of `add` is null");
}

static void promises_are_checked(void) {
    static _Alignas(16) k_f16 m[3][72];
    CHECK(k_matmul_f16(1, 1, 1, 0, m[0], m[1], m[2], 8, 8, 8) == K_OK);
    FAILS(k_matmul_f16(1, 1, 1, 0, m[0], m[1] + 4, m[2], 8, 8, 8), K_INVALID_ARGUMENT, "must be aligned to 16 bytes");
    FAILS(k_matmul_f16(1, 1, 1, 0, m[0], m[1], m[2], 8, 8, -4), K_INVALID_ARGUMENT,
          "`k` of `matmul_f16` is -4, but must be a multiple of 8");
}

int main(void) {
    CHECK(strcmp(k_last_error(), "") == 0);
    numbers_of_every_type_go_in_and_come_out();
    each_program_runs_once();
    buffers_are_checked();
    promises_are_checked();
}
