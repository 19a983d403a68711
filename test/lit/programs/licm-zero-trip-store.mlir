// An invariant store must not happen when its loop runs zero times, whether the bound is constant or dynamic.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-loop-invariant-code-motion | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-loop-invariant-code-motion | tegula run - --entry main --device cpu

func.func @mark_dynamic(%flag: memref<1xi32>, %tag: i32, %n: index) {
  affine.for %i = 0 to %n {
    affine.store %tag, %flag[0] : memref<1xi32>
  }
  return
}
func.func @mark_static(%flag: memref<1xi32>, %tag: i32) {
  affine.for %i = 6 to 6 {
    affine.store %tag, %flag[0] : memref<1xi32>
  }
  return
}
func.func @main() {
  %clean = arith.constant -1 : i32
  %t1 = arith.constant 11 : i32
  %t2 = arith.constant 22 : i32
  %t3 = arith.constant 33 : i32
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %flag = memref.alloca() : memref<1xi32>
  memref.store %clean, %flag[%c0] : memref<1xi32>
  func.call @mark_dynamic(%flag, %t1, %c0) : (memref<1xi32>, i32, index) -> ()
  %a = memref.load %flag[%c0] : memref<1xi32>
  vector.print %a : i32
  memref.store %clean, %flag[%c0] : memref<1xi32>
  func.call @mark_static(%flag, %t2) : (memref<1xi32>, i32) -> ()
  %b = memref.load %flag[%c0] : memref<1xi32>
  vector.print %b : i32
  func.call @mark_dynamic(%flag, %t3, %c2) : (memref<1xi32>, i32, index) -> ()
  %c = memref.load %flag[%c0] : memref<1xi32>
  vector.print %c : i32
  return
}
