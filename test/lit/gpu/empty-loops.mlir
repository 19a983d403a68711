// A function whose loops all turn out to be empty launches nothing, and is not taken for a kernel.
// RUN: tegula-opt %s --canonicalize --affine-to-gpu | FileCheck %s

// CHECK: func.func @fill({{.*}}) attributes {tile.host}
// CHECK-NEXT: return
func.func @fill(%x: memref<0x3xf32>, %value: f32) {
  affine.for %i = 0 to 0 {
    affine.store %value, %x[%i, 0] : memref<0x3xf32>
  }
  return
}
