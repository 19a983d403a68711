// Adds 0 + 1 + ... + (i - 1) to element i, in a loop on the cores whose iterations differ in length.
func.func @triangle(%sums: memref<?xi64>) {
  %zero = arith.constant 0 : index
  %count = memref.dim %sums, %zero : memref<?xi64>
  affine.parallel (%i) = (0) to (symbol(%count)) {
    affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
      %term = arith.index_cast %j : index to i64
      %old = affine.load %sums[%i] : memref<?xi64>
      %new = arith.addi %old, %term : i64
      affine.store %new, %sums[%i] : memref<?xi64>
    }
  } {schedule.mode = "cores"}
  return
}
