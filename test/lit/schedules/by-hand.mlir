// RUN: tegula compile %s --target x86-64-v3 --emit schedule
// RUN: tegula-opt %s --apply-schedule='steps={reorder S0 j i; split S0.j 8 jo; parallelize S0.jo}' -o %t/tiled.mlir
// RUN: tegula equiv %s %t/tiled.mlir
// RUN: tegula compile %t/tiled.mlir --target x86-64-v3 --emit schedule
// RUN: not tegula-opt %s --apply-schedule='steps={parallelize S0.i}'
// RUN: not tegula-opt %s --apply-schedule='steps={split S0.j 8}'
// RUN: not tegula-opt %s --apply-schedule=file=missing.schedule

// Names last through printing and parsing, so a second schedule can go on from the first.
func.func @sums(%a: memref<12x20xf32>) {
  affine.for %i = 1 to 12 {
    affine.for %j = 0 to 20 {
      %above = affine.load %a[%i - 1, %j] : memref<12x20xf32>
      %own = affine.load %a[%i, %j] : memref<12x20xf32>
      %sum = arith.addf %above, %own : f32
      affine.store %sum, %a[%i, %j] : memref<12x20xf32>
    }
  }
  return
}
