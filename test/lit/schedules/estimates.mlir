// RUN: tegula compile %s --target x86-64-v3 --autoschedule --emit schedule | FileCheck %s
// RUN: tegula-opt %s --autoschedule --check-semantics -o %t
// RUN: not tegula-opt %s --autoschedule=caches=32,0,1 2>&1 | FileCheck %s --check-prefix=CACHES
// RUN: not tegula-opt %s --pass-pipeline='func.func(autoschedule)' 2>&1 | FileCheck %s --check-prefix=NESTED

// NESTED: a schedule is for a whole module
// CACHES: `caches` must be three sizes, none of them zero

// CHECK: function @short
// CHECK-NOT: parallelize
// CHECK: vectorize S0.i
func.func @short(%a: memref<?xf32> {schedule.estimate = [100]}, %x: f32) {
  %zero = arith.constant 0 : index
  %n = memref.dim %a, %zero : memref<?xf32>
  affine.for %i = 0 to %n {
    affine.store %x, %a[%i] : memref<?xf32>
  }
  return
}

// CHECK: function @long
// CHECK: parallelize
// CHECK: vectorize S0.i
func.func @long(%a: memref<?xf32>, %x: f32, %start: index, %count: i32 {schedule.estimate = 10000000}) {
  %end = arith.index_cast %count : i32 to index
  affine.for %i = %start to %end {
    affine.store %x, %a[%i] : memref<?xf32>
  }
  return
}
