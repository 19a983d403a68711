func.func @sum(%x: memref<?xf32>) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %start = arith.constant -100.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %both:2 = affine.for %i = 0 to %n iter_args(%sum = %start, %most = %start) -> (f32, f32) {
    %value = affine.load %x[%i] : memref<?xf32>
    %next = arith.addf %sum, %value : f32
    %larger = arith.maximumf %most, %value : f32
    affine.yield %next, %larger : f32, f32
  }
  return %both#0, %both#1 : f32, f32
}
