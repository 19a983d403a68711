// A write through a subview between producer and consumer must be seen by the consumer.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-loop-fusion | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-loop-fusion | tegula run - --entry main --device cpu

func.func @kernel(%src: memref<8xi32>, %dst: memref<8xi32>, %patch: i32) {
  %c1 = arith.constant 1 : index
  %three = arith.constant 3 : i32
  %tmp = memref.alloc() : memref<8xi32>
  %window = memref.subview %tmp[4] [2] [1] : memref<8xi32> to memref<2xi32, strided<[1], offset: 4>>
  affine.for %i = 0 to 8 {
    %v = affine.load %src[%i] : memref<8xi32>
    %t = arith.muli %v, %three : i32
    affine.store %t, %tmp[%i] : memref<8xi32>
  }
  memref.store %patch, %window[%c1] : memref<2xi32, strided<[1], offset: 4>>
  affine.for %i = 0 to 8 {
    %t = affine.load %tmp[%i] : memref<8xi32>
    %r = arith.addi %t, %three : i32
    affine.store %r, %dst[%i] : memref<8xi32>
  }
  memref.dealloc %tmp : memref<8xi32>
  return
}
func.func @main() {
  %patch = arith.constant 500 : i32
  %src = memref.alloc() : memref<8xi32>
  %dst = memref.alloc() : memref<8xi32>
  affine.for %i = 0 to 8 {
    %v = arith.index_cast %i : index to i32
    affine.store %v, %src[%i] : memref<8xi32>
  }
  func.call @kernel(%src, %dst, %patch) : (memref<8xi32>, memref<8xi32>, i32) -> ()
  affine.for %i = 4 to 7 {
    %v = affine.load %dst[%i] : memref<8xi32>
    vector.print %v : i32
  }
  memref.dealloc %src : memref<8xi32>
  memref.dealloc %dst : memref<8xi32>
  return
}
