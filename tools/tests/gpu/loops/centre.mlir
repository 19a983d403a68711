// Takes each row's sum from each of its elements.
func.func @centre(%a: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = memref.dim %a, %c0 : memref<?x?xf32>
  %columns = memref.dim %a, %c1 : memref<?x?xf32>
  affine.for %i = 0 to %rows {
    %sum = affine.for %j = 0 to %columns iter_args(%partial = %zero) -> f32 {
      %x = affine.load %a[%i, %j] : memref<?x?xf32>
      %next = arith.addf %partial, %x : f32
      affine.yield %next : f32
    }
    affine.for %j = 0 to %columns {
      %x = affine.load %a[%i, %j] : memref<?x?xf32>
      %centred = arith.subf %x, %sum : f32
      affine.store %centred, %a[%i, %j] : memref<?x?xf32>
    }
  }
  return
}
