// Each element depends on the one before it, and on the one above the next.
func.func @sweep(%a: memref<90x70xf32>) {
  affine.for %i = 1 to 90 {
    affine.for %j = 1 to 69 {
      %left = affine.load %a[%i, %j - 1] : memref<90x70xf32>
      %above = affine.load %a[%i - 1, %j + 1] : memref<90x70xf32>
      %own = affine.load %a[%i, %j] : memref<90x70xf32>
      %least = arith.minimumf %left, %above : f32
      %new = arith.subf %own, %least : f32
      affine.store %new, %a[%i, %j] : memref<90x70xf32>
    }
  }
  return
}
