// A stencil in a time loop, through a local buffer, with a serial statement and a print in each step.
func.func @diffuse(%u: memref<?xf32>, %steps: index) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %u, %c0 : memref<?xf32>
  %next = memref.alloc(%n) : memref<?xf32>
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
      %left = affine.load %u[%i - 1] : memref<?xf32>
      %right = affine.load %u[%i + 1] : memref<?xf32>
      %gap = arith.subf %left, %right : f32
      affine.store %gap, %next[%i] : memref<?xf32>
    }
    affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
      %x = affine.load %next[%i] : memref<?xf32>
      affine.store %x, %u[%i] : memref<?xf32>
    }
    %edge = affine.load %u[1] : memref<?xf32>
    affine.store %edge, %u[0] : memref<?xf32>
    vector.print %edge : f32
  }
  memref.dealloc %next : memref<?xf32>
  return
}
