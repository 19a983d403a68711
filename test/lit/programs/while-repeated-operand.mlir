// A value passed twice through scf.condition must arrive with the same contents in both body arguments.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp

func.func @kernel(%start: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %sentinel = arith.constant 1000 : i32
  %out:4 = scf.while (%left = %start, %sum = %zero) : (i32, i32) -> (i32, i32, i32, i32) {
    %more = arith.cmpi sgt, %left, %zero : i32
    %term = scf.if %more -> (i32) {
      %sq = arith.muli %left, %left : i32
      scf.yield %sq : i32
    } else {
      scf.yield %sentinel : i32
    }
    scf.condition(%more) %left, %sum, %term, %term : i32, i32, i32, i32
  } do {
  ^bb0(%l: i32, %s: i32, %t1: i32, %t2: i32):
    %both = arith.addi %t1, %t2 : i32
    %s_next = arith.addi %s, %both : i32
    %l_next = arith.subi %l, %one : i32
    scf.yield %l_next, %s_next : i32, i32
  }
  return %out#1 : i32
}
func.func @main() {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %a = func.call @kernel(%c0) : (i32) -> i32
  %b = func.call @kernel(%c3) : (i32) -> i32
  vector.print %a : i32
  vector.print %b : i32
  return
}
