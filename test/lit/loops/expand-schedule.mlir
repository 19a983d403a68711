// RUN: tegula-opt %s --expand-schedule -o %t && tegula equiv %s %t
// RUN: tegula-opt %s --expand-schedule --mlir-print-local-scope

#same = affine_map<(d0) -> (d0)>

// A block of two rows is summed in values. Only the last, odd row goes through the loop that is left.
func.func @register_block(%a: memref<5x3xi32>, %b: memref<3x8xi32>, %c: memref<5x8xi32>) {
  affine.for %io = 0 to 5 step 2 {
    affine.for %j = 0 to 8 {
      affine.for %k = 0 to 3 {
        affine.for %i = #same(%io) to min affine_map<(d0) -> (d0 + 2, 5)>(%io) {
          %sum = affine.load %c[%i, %j] : memref<5x8xi32>
          %x = affine.load %a[%i, %k] : memref<5x3xi32>
          %y = affine.load %b[%k, %j] : memref<3x8xi32>
          %product = arith.muli %x, %y : i32
          %next = arith.addi %sum, %product : i32
          affine.store %next, %c[%i, %j] : memref<5x8xi32>
        } {schedule.mode = "unrolled", schedule.factor = 2}
      }
    } {schedule.mode = "vector", schedule.factor = 8}
  }
  return
}

// The local buffer becomes the vector loop's `iter_args`, and the read of `%scale` stays on its core.
func.func @row_sums(%a: memref<4x8xi32>, %scale: memref<i32>, %sums: memref<4xi32>) {
  affine.parallel (%i) = (0) to (4) {
    %sum = memref.alloca() : memref<1xi32>
    %zero = arith.constant 0 : i32
    affine.store %zero, %sum[0] : memref<1xi32>
    affine.for %j = 0 to 8 {
      %x = affine.load %a[%i, %j] : memref<4x8xi32>
      %by = affine.load %scale[] : memref<i32>
      %product = arith.muli %x, %by : i32
      %old = affine.load %sum[0] : memref<1xi32>
      %new = arith.addi %old, %product : i32
      affine.store %new, %sum[0] : memref<1xi32>
    } {schedule.mode = "vector", schedule.factor = 4}
    %total = affine.load %sum[0] : memref<1xi32>
    affine.store %total, %sums[%i] : memref<4xi32>
  } {schedule.mode = "cores"}
  return
}
