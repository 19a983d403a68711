// Each pass can say why it leaves a loop alone.
// RUN: tegula-opt %s --affine-loop-tile='tile-size=4 remarks' -o %t 2>&1 | FileCheck %s --check-prefix TILE
// RUN: tegula-opt %s --affine-loop-unroll-jam=remarks -o %t 2>&1 | FileCheck %s --check-prefix JAM
// RUN: tegula-opt %s --affine-parallelize=remarks -o %t 2>&1 | FileCheck %s --check-prefix PARALLEL
// RUN: tegula-opt %s --affine-loop-fusion=remarks -o %t 2>&1 | FileCheck %s --check-prefix FUSION
// RUN: tegula-opt %s --affine-parallelize -o %t 2>&1 | count 0

// TILE: remark: 2 loops are not tiled: {{.*}} flow dependence on `arg0`
// JAM: remark: this loop is not jammed: {{.*}} at distance (i: 1, j: -1)

// PARALLEL: remark: this loop stays sequential: {{.*}} carried by `i`
// PARALLEL: affine.for %t
// PARALLEL: must run first
// PARALLEL: affine.store %0, %a[%t, %x]
// PARALLEL: after it
// PARALLEL: affine.load %a[%t - 1, %x + 1]
// PARALLEL-NOT: remark:

// FUSION: remark: this loop is not fused with an earlier one: {{.*}} from `S0` to `S1`

func.func @wave(%a: memref<?x9xf32>, %n: index) {
  affine.for %t = 1 to %n {
    affine.for %x = 0 to 8 {
      %0 = affine.load %a[%t - 1, %x + 1] : memref<?x9xf32>
      affine.store %0, %a[%t, %x] : memref<?x9xf32>
    }
  }
  return
}

func.func @reverse(%a: memref<64xf32>, %b: memref<64xf32>, %x: f32) {
  affine.for %i = 0 to 64 {
    affine.store %x, %a[%i] : memref<64xf32>
  }
  affine.for %i = 0 to 64 {
    %0 = affine.load %a[63 - %i] : memref<64xf32>
    affine.store %0, %b[%i] : memref<64xf32>
  }
  return
}
