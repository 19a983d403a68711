// The source of `version_1.bundle`, which uses each part of an object's contract with the runtime.

memref.global "private" constant @table : memref<3xi32> = dense<[10, 20, 30]>

// Scalars in slots, results, a constant's relocation, and the C library.
func.func @scalars(%flag: i1, %byte: i8, %half: f16, %real: f64, %at: index) -> (i32, f64, f16) {
  %table = memref.get_global @table : memref<3xi32>
  %entry = memref.load %table[%at] : memref<3xi32>
  %wide = arith.extsi %byte : i8 to i32
  %sum = arith.addi %entry, %wide : i32
  %chosen = arith.select %flag, %sum, %entry : i32
  %cosine = math.cos %real : f64
  %twice = arith.addf %half, %half : f16
  return %chosen, %cosine, %twice : i32, f64, f16
}

// A memref's descriptor, the heap, a strided copy, a shared loop, printing, and an assertion.
func.func @services(%matrix: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %matrix, %c0 : memref<?x?xf32>
  %columns = memref.dim %matrix, %c1 : memref<?x?xf32>
  %is_wide = arith.cmpi ugt, %columns, %c1 : index
  cf.assert %is_wide, "there is no second column"
  %second = memref.subview %matrix[0, 1] [%rows, 1] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[?], offset: 1>>
  %kept = memref.alloc(%rows) : memref<?xf32>
  memref.copy %second, %kept : memref<?xf32, strided<[?], offset: 1>> to memref<?xf32>
  affine.parallel (%row) = (0) to (symbol(%rows)) {
    %value = affine.load %kept[%row] : memref<?xf32>
    affine.for %column = 0 to %columns {
      affine.store %value, %matrix[%row, %column] : memref<?x?xf32>
    }
  }
  %first = memref.load %kept[%c0] : memref<?xf32>
  %pair = vector.broadcast %first : f32 to vector<2xf32>
  vector.print %pair : vector<2xf32>
  vector.print %rows : index
  memref.dealloc %kept : memref<?xf32>
  return
}
