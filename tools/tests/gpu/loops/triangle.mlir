// The product of the lower triangle of `a` and all of `b`.
func.func @triangle(%a: memref<?x64xf32>, %b: memref<64x64xf32>, %c: memref<?x64xf32>) {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %a, %c0 : memref<?x64xf32>
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to 64 {
      affine.for %k = 0 to affine_map<(i) -> (i + 1)>(%i) {
        %x = affine.load %a[%i, %k] : memref<?x64xf32>
        %y = affine.load %b[%k, %j] : memref<64x64xf32>
        %old = affine.load %c[%i, %j] : memref<?x64xf32>
        %term = arith.mulf %x, %y : f32
        %new = arith.addf %old, %term : f32
        affine.store %new, %c[%i, %j] : memref<?x64xf32>
      }
    }
  }
  return
}
