// Prints, allocates, copies and asserts.
func.func private @calloc(i64, i64) -> !llvm.ptr
func.func private @aligned_alloc(i64, i64) -> !llvm.ptr
func.func private @malloc(i64) -> !llvm.ptr
func.func private @free(!llvm.ptr)

func.func @services(%from: memref<5x?xf32>, %to: memref<?x7xf32>, %n: i64) {
  %zero = arith.constant 0 : i64
  %is_negative = arith.cmpi slt, %n, %zero : i64
  cf.assert %is_negative, "the number is negative"

  %rows = memref.subview %from[1, 2] [3, 4] [1, 1] : memref<5x?xf32> to memref<3x4xf32, strided<[?, 1], offset: ?>>
  %corner = memref.subview %to[0, 0] [3, 4] [1, 1] : memref<?x7xf32> to memref<3x4xf32, strided<[7, 1]>>
  memref.copy %rows, %corner : memref<3x4xf32, strided<[?, 1], offset: ?>> to memref<3x4xf32, strided<[7, 1]>>
  %spaced = memref.subview %from[0, 1] [2, 3] [2, 2] : memref<5x?xf32> to memref<2x3xf32, strided<[?, 2], offset: 1>>
  %last = memref.subview %to[3, 4] [2, 3] [1, 1] : memref<?x7xf32> to memref<2x3xf32, strided<[7, 1], offset: 25>>
  memref.copy %spaced, %last
      : memref<2x3xf32, strided<[?, 2], offset: 1>> to memref<2x3xf32, strided<[7, 1], offset: 25>>

  // A block that is used again must be cleared for `calloc`.
  %size = arith.constant 4096 : i64
  %one = arith.constant 1 : i64
  %dirty = call @malloc(%size) : (i64) -> !llvm.ptr
  llvm.store volatile %n, %dirty : i64, !llvm.ptr
  call @free(%dirty) : (!llvm.ptr) -> ()
  %clean = call @calloc(%one, %size) : (i64, i64) -> !llvm.ptr
  %first = llvm.load volatile %clean : !llvm.ptr -> i64
  vector.print %first : i64
  %aligned = call @aligned_alloc(%size, %size) : (i64, i64) -> !llvm.ptr
  llvm.store volatile %aligned, %clean : !llvm.ptr, !llvm.ptr
  %address = llvm.load volatile %clean : !llvm.ptr -> i64
  %rest = arith.remui %address, %size : i64
  vector.print %rest : i64
  call @free(%aligned) : (!llvm.ptr) -> ()
  call @free(%clean) : (!llvm.ptr) -> ()

  %index = arith.index_cast %n : i64 to index
  %double = arith.sitofp %n : i64 to f64
  %x = affine.load %from[0, 0] : memref<5x?xf32>
  %half = arith.truncf %x : f32 to f16
  %brain = arith.truncf %x : f32 to bf16
  %vector = vector.broadcast %x : f32 to vector<2x2xf32>
  vector.print %n : i64
  vector.print %index : index
  vector.print %double : f64
  vector.print %half : f16
  vector.print %brain : bf16
  vector.print %vector : vector<2x2xf32>
  vector.print str "a line that is never ended"
  return
}
