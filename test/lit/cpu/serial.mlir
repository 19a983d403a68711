// RUN: tegula-opt %s --lower-buffers --canonicalize --outline-cores --vectorize --check-semantics | FileCheck %s

// A loop that is not for the cores stops being parallel once its iterations share memory.

// Each row would write the record of the inner loop.
// CHECK-LABEL: func.func @shared_record(
// CHECK-NOT: affine.parallel
// CHECK: affine.for
func.func @shared_record(%a: memref<2x8xi32>, %x: i32) {
  affine.parallel (%row) = (0) to (2) {
    affine.parallel (%i) = (%row) to (8) {
      affine.store %x, %a[%row, %i] : memref<2x8xi32>
    } {schedule.mode = "cores"}
  }
  return
}

// A load of the even elements reads the odd ones too.
// CHECK-LABEL: func.func @gaps(
// CHECK-NOT: affine.parallel
// CHECK: vector.shuffle
func.func @gaps(%a: memref<16xi32>) {
  affine.parallel (%parity) = (0) to (2) {
    affine.for %i = 0 to 8 {
      %x = affine.load %a[%i * 2 + %parity] : memref<16xi32>
      %twice = arith.addi %x, %x : i32
      affine.store %twice, %a[%i * 2 + %parity] : memref<16xi32>
    } {schedule.mode = "vector", schedule.factor = 4}
  }
  return
}
