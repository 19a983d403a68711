// The most negative i32 divided by a positive number, rounded up, is negative whether folded or computed at run time.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp

func.func @at_run_time(%a: i32, %b: i32) -> i32 {
  %q = arith.ceildivsi %a, %b : i32
  return %q : i32
}
func.func @known_operands() -> i32 {
  %a = arith.constant -2147483648 : i32
  %b = arith.constant 1000 : i32
  %q = arith.ceildivsi %a, %b : i32
  return %q : i32
}
func.func @main() {
  %lowest = arith.constant -2147483648 : i32
  %small = arith.constant -2500 : i32
  %d = arith.constant 1000 : i32
  %a = func.call @at_run_time(%lowest, %d) : (i32, i32) -> i32
  %b = func.call @known_operands() : () -> i32
  %c = func.call @at_run_time(%small, %d) : (i32, i32) -> i32
  vector.print %a : i32
  vector.print %b : i32
  vector.print %c : i32
  return
}
