// A loop is not innermost if an op that is not affine holds another. Each level would multiply the code.
// RUN: tegula-opt %s --affine-loop-unroll=unroll-factor=2 | FileCheck %s

// CHECK: affine.for %{{.*}} = 0 to 6 {
// CHECK-NEXT: scf.if
// CHECK-NEXT: affine.for %{{.*}} = 0 to 8 step 2 {
// CHECK-NOT: scf.if
func.func @guarded(%m: memref<6x8xf32>, %x: f32, %wanted: i1) {
  affine.for %i = 0 to 6 {
    scf.if %wanted {
      affine.for %j = 0 to 8 {
        affine.store %x, %m[%i, %j] : memref<6x8xf32>
      }
    }
  }
  return
}
