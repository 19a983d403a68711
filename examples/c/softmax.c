// Calls a kernel from C. The program and its library need no Tegula to run. From the root of the repository:
//
//     tegula compile examples/softmax.mlir --target cpu --emit library -o libkernels.so
//     cc examples/c/softmax.c -I. -L. -lkernels -Wl,-rpath,'$ORIGIN' -o softmax && ./softmax

#include <stdio.h>

#include "kernels.h"

enum { Rows = 2, Columns = 4 };

int main(void) {
    const float scores[Rows][Columns] = {{1, 2, 3, 4}, {0, 0, 0, 0}};
    float weights[Rows][Columns];

    // A program for each row, on as many threads as there are cores.
    if (kernels_softmax(Rows, 1, 1, 0, &scores[0][0], &weights[0][0], Columns) != KERNELS_OK) {
        fprintf(stderr, "error: %s\n", kernels_last_error());
        return 1;
    }
    for (int row = 0; row < Rows; row++) {
        for (int column = 0; column < Columns; column++) {
            printf("%.4f%c", weights[row][column], column + 1 < Columns ? ' ' : '\n');
        }
    }

    // The kernel asserts that a row fits in its tile. That ends the call, and not the process.
    static float wide[2][2000];
    if (kernels_softmax(1, 1, 1, 0, wide[0], wide[1], 2000) == KERNELS_ASSERTION_FAILED) puts(kernels_last_error());
    return 0;
}
