// RUN: tegula-opt %s --contractions-to-tile -o %t/out.mlir
// RUN: not grep -e tile.dot -e schedule.mode %t/out.mlir
// RUN: not tegula-opt %s --contractions-to-tile=block-sizes=8,8

// A mark is no proof. Here the factor `c[k, j]` may have been written already.
func.func @in_place(%a: memref<8x8xi32>, %c: memref<8x8xi32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      affine.for %k = 0 to 8 {
        %x = affine.load %a[%i, %k] : memref<8x8xi32>
        %y = affine.load %c[%k, %j] : memref<8x8xi32>
        %old = affine.load %c[%i, %j] : memref<8x8xi32>
        %product = arith.muli %x, %y : i32
        %new = arith.addi %old, %product : i32
        affine.store %new, %c[%i, %j] : memref<8x8xi32>
      }
    }
  } {schedule.mode = "contraction"}
  return
}
