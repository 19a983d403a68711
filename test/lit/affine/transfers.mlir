// RUN: tegula-opt %s
// RUN: tegula-opt %s --lower-affine --cse
// RUN: not tegula run %s --device interp
func.func @main() {
  %far = memref.alloc() : memref<64xf32>
  %near = memref.alloc() : memref<8xf32, 1>
  %tag = memref.alloc() : memref<1xi32>
  %c8 = arith.constant 8 : index
  affine.for %i = 0 to 8 {
    affine.prefetch %far[%i * 8], read, locality<0>, data : memref<64xf32>
    affine.dma_start %far[%i * 8], %near[0], %tag[0], %c8 : memref<64xf32>, memref<8xf32, 1>, memref<1xi32>
    affine.dma_wait %tag[0], %c8 : memref<1xi32>
  }
  return
}
