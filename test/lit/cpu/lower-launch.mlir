// RUN: tegula-opt %s --lower-launch --lower-launch
// RUN: tegula run %s --device interp --grid 1,2
// RUN: tegula-opt %s --lower-launch | tegula run - --device interp --grid 1,2

// The callee's buffer must not overlap its caller's, which is live across the call.
func.func private @inner() -> i32 {
  %buffer = memref.alloca() {tile.scratch} : memref<3xi32>
  %address = builtin.unrealized_conversion_cast %buffer : memref<3xi32> to !llvm.ptr
  %rows = tile.num_programs 1
  llvm.store %rows, %address : i32, !llvm.ptr
  %read = llvm.load %address : !llvm.ptr -> i32
  return %read : i32
}

func.func private @plain(%x: i32) -> f32 {
  %ten = arith.constant 1.0e10 : f32
  %0 = arith.sitofp %x : i32 to f32
  %1 = arith.mulf %0, %ten : f32
  return %1 : f32
}

func.func @main() {
  %buffer = memref.alloca() {tile.scratch} : memref<17xi32>
  %address = builtin.unrealized_conversion_cast %buffer : memref<17xi32> to !llvm.ptr
  %row = tile.program_id 1
  llvm.store %row, %address : i32, !llvm.ptr
  %rows = call @inner() : () -> i32
  %kept = llvm.load %address : !llvm.ptr -> i32
  %inside = arith.cmpi slt, %kept, %rows : i32
  tile.assert %inside, "the row is outside the grid" : i1
  %scaled = call @plain(%kept) : (i32) -> f32
  tile.print "{} of {}: {}", %kept, %rows, %scaled : i32, i32, f32
  return
}
