func.func @types(%a: i1, %b: i8, %c: i16, %d: i32, %e: i64, %f: index, %g: ui8, %h: ui64, %i: f16, %j: bf16, %k: f32,
                 %l: f64) -> (f64, f32, bf16, f16, ui64, ui8, index, i64, i32, i16, i8, i1) {
  return %l, %k, %j, %i, %h, %g, %f, %e, %d, %c, %b, %a : f64, f32, bf16, f16, ui64, ui8, index, i64, i32, i16, i8, i1
}

// Counts each program in its own element, by way of a buffer on the heap that a failed assertion never frees.
func.func @count(%counts: memref<?x?x?xi32>, %bytes: index) -> i32 {
  %x = tile.program_id 0
  %y = tile.program_id 1
  %z = tile.program_id 2
  %i = arith.index_cast %x : i32 to index
  %j = arith.index_cast %y : i32 to index
  %k = arith.index_cast %z : i32 to index
  %two = arith.constant 2 : index
  %one = arith.constant 1 : i32
  %heap = memref.alloc(%bytes) : memref<?xi8>
  %address = memref.extract_aligned_pointer_as_index %heap : memref<?xi8> -> index
  %number = arith.index_cast %address : index to i64
  %pointer = llvm.inttoptr %number : i64 to !llvm.ptr
  llvm.store volatile %one, %pointer : i32, !llvm.ptr
  %width = memref.dim %counts, %two : memref<?x?x?xi32>
  %is_inside = arith.cmpi ult, %i, %width : index
  cf.assert %is_inside, "the grid is too wide"
  %step = llvm.load volatile %pointer : !llvm.ptr -> i32
  %old = memref.atomic_rmw addi %step, %counts[%k, %j, %i] : (i32, memref<?x?x?xi32>) -> i32
  memref.dealloc %heap : memref<?xi8>
  return %old : i32
}

func.func @copy(%from: memref<?xf32>, %unused: memref<4xf32>, %to: memref<?xf32>) {
  memref.copy %from, %to : memref<?xf32> to memref<?xf32>
  return
}

func.func @in_place(%from: memref<f32>, %to: memref<f32>) attributes {tile.may_alias} {
  %x = memref.load %from[] : memref<f32>
  %twice = arith.addf %x, %x : f32
  memref.store %twice, %to[] : memref<f32>
  return
}
