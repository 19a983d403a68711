// RUN: tegula-opt %s --canonicalize --check-semantics
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu

// Element k of the buffer starts as k. The results are 6, 9, 7, 7, 107, 4 and 5.
func.func @main() -> (i32, i32, i32, i32, i32, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c12 = arith.constant 12 : index
  %hundred = arith.constant 100 : i32
  %bytes = memref.alloc() : memref<64xi8>
  %flat = memref.view %bytes[%c12][%c12] : memref<64xi8> to memref<?xi32>
  scf.for %k = %c0 to %c12 step %c1 {
    %value = arith.index_cast %k : index to i32
    memref.store %value, %flat[%k] : memref<?xi32>
  }
  %matrix = memref.expand_shape %flat [[0, 1]] output_shape [%c3, 4] : memref<?xi32> into memref<?x4xi32>
  %a = memref.load %matrix[%c1, %c2] {nontemporal = true} : memref<?x4xi32>
  %turned = memref.transpose %matrix (i, j) -> (j, i) : memref<?x4xi32> to memref<4x?xi32, strided<[1, 4]>>
  %b = memref.load %turned[%c1, %c2] : memref<4x?xi32, strided<[1, 4]>>
  %row = memref.subview %matrix[%c1, %c1] [1, %c3] [1, 1] : memref<?x4xi32> to memref<?xi32, strided<[1], offset: ?>>
  %c = memref.load %row[%c2] : memref<?xi32, strided<[1], offset: ?>>
  %d = memref.atomic_rmw addi %hundred, %matrix[%c1, %c3] : (i32, memref<?x4xi32>) -> i32
  %again = memref.collapse_shape %matrix [[0, 1]] : memref<?x4xi32> into memref<?xi32>
  %aligned = memref.assume_alignment %again, 4 : memref<?xi32>
  memref.prefetch %aligned[%c0], read, locality<3>, data : memref<?xi32>
  %e = affine.load %aligned[7] : memref<?xi32>
  %columns = memref.dim %matrix, %c1 : memref<?x4xi32>
  %base, %offset, %size, %stride = memref.extract_strided_metadata %row
      : memref<?xi32, strided<[1], offset: ?>> -> memref<i32>, index, index, index
  memref.dealloc %bytes : memref<64xi8>
  return %a, %b, %c, %d, %e, %columns, %offset : i32, i32, i32, i32, i32, index, index
}
