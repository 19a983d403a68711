// Reverses each row through a buffer that is the row's own.
func.func @reverse(%a: memref<?x50xf32>) {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %a, %c0 : memref<?x50xf32>
  affine.for %i = 0 to %rows {
    %row = memref.alloca() : memref<50xf32>
    affine.for %j = 0 to 50 {
      %x = affine.load %a[%i, %j] : memref<?x50xf32>
      affine.store %x, %row[%j] : memref<50xf32>
    }
    affine.for %j = 0 to 50 {
      %x = affine.load %row[49 - %j] : memref<50xf32>
      affine.store %x, %a[%i, %j] : memref<?x50xf32>
    }
  }
  return
}
