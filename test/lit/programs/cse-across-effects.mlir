// Equal loads must not merge across a call or a nested aliasing store, and equal allocations stay distinct.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp

func.func @bump(%m: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %v = memref.load %m[%c0] : memref<1xi32>
  %w = arith.addi %v, %one : i32
  memref.store %w, %m[%c0] : memref<1xi32>
  return
}
func.func @kernel(%p: memref<1xi32>, %q: memref<1xi32>, %write: i1, %k: i32) {
  %c0 = arith.constant 0 : index
  %first = memref.load %p[%c0] : memref<1xi32>
  func.call @bump(%p) : (memref<1xi32>) -> ()
  %second = memref.load %p[%c0] : memref<1xi32>
  scf.if %write {
    memref.store %k, %q[%c0] : memref<1xi32>
  }
  %third = memref.load %p[%c0] : memref<1xi32>
  %u = memref.alloca() : memref<1xi32>
  %v = memref.alloca() : memref<1xi32>
  memref.store %first, %u[%c0] : memref<1xi32>
  memref.store %third, %v[%c0] : memref<1xi32>
  %kept = memref.load %u[%c0] : memref<1xi32>
  vector.print %first : i32
  vector.print %second : i32
  vector.print %third : i32
  vector.print %kept : i32
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %yes = arith.constant true
  %start = arith.constant 40 : i32
  %k = arith.constant 77 : i32
  %cell = memref.alloca() : memref<1xi32>
  memref.store %start, %cell[%c0] : memref<1xi32>
  func.call @kernel(%cell, %cell, %yes, %k) : (memref<1xi32>, memref<1xi32>, i1, i32) -> ()
  return
}
