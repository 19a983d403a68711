// RUN: tegula-opt %s --split-input-file --vectorize=vector-bits=128 --canonicalize --cse

// The loop is split where the bound stops holding, and only the second part is masked.
func.func @bounded(%out: !llvm.ptr, %n: i64, %x: f32) {
  affine.parallel (%i) = (0) to (64) {
    %at = arith.index_cast %i : index to i64
    %inside = arith.cmpi slt, %at, %n : i64
    scf.if %inside {
      %address = llvm.getelementptr %out[%at] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      llvm.store %x, %address : f32, !llvm.ptr
    }
  }
  return
}

// -----

// The lanes past the end divide by one, and add the identity.
func.func @tail(%in: !llvm.ptr, %x: i32) -> i32 {
  %sum = affine.parallel (%i) = (0) to (3) reduce ("addi") -> i32 {
    %at = arith.index_cast %i : index to i64
    %address = llvm.getelementptr %in[%at] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %divisor = llvm.load %address : !llvm.ptr -> i32
    %quotient = arith.divsi %x, %divisor : i32
    affine.yield %quotient : i32
  }
  return %sum : i32
}

// -----

// A volatile access keeps its loop scalar.
func.func @volatile(%out: !llvm.ptr, %x: f32) {
  affine.parallel (%i) = (0) to (8) {
    llvm.store volatile %x, %out : f32, !llvm.ptr
  }
  return
}
