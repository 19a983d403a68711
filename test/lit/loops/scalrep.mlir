// RUN: tegula-opt %s --affine-scalrep -o %t && tegula equiv %s %t
// RUN: tegula-opt %s --affine-scalrep=loop-carried -o %t && tegula equiv %s %t
// RUN: tegula-opt %s --affine-scalrep=loop-carried --mlir-print-local-scope

// The buffer in the middle goes, and so does the first store to `%b`.
func.func @through_a_buffer(%a: memref<8xi32>, %b: memref<8xi32>) {
  %t = memref.alloc() : memref<8xi32>
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xi32>
    affine.store %x, %t[%i] : memref<8xi32>
    affine.store %x, %b[%i] : memref<8xi32>
    %y = affine.load %t[%i] : memref<8xi32>
    %z = affine.load %a[%i] : memref<8xi32>
    %product = arith.muli %y, %z : i32
    affine.store %product, %b[%i] : memref<8xi32>
  }
  memref.dealloc %t : memref<8xi32>
  return
}

// The store through the view hits `%a[4]`, and the one to `%b` may hit anything.
func.func @overwritten(%a: memref<8xi32>, %b: memref<8xi32>, %x: i32, %y: i32) -> (i32, i32) attributes {tile.may_alias} {
  %view = memref.subview %a[4] [2] [1] : memref<8xi32> to memref<2xi32, strided<[1], offset: 4>>
  affine.store %x, %a[4] : memref<8xi32>
  affine.store %y, %view[0] : memref<2xi32, strided<[1], offset: 4>>
  %first = affine.load %a[4] : memref<8xi32>
  affine.store %x, %b[4] : memref<8xi32>
  %second = affine.load %a[4] : memref<8xi32>
  return %first, %second : i32, i32
}

// `k` stays below `i`, so nothing else in the loop reaches the accumulator.
func.func @triangle(%a: memref<8xi32>) {
  affine.for %i = 0 to 8 {
    affine.for %k = 0 to affine_map<(d0) -> (d0)>(%i) {
      %sum = affine.load %a[%i] : memref<8xi32>
      %x = affine.load %a[%k] : memref<8xi32>
      %next = arith.addi %sum, %x : i32
      affine.store %next, %a[%i] : memref<8xi32>
    }
  }
  return
}
