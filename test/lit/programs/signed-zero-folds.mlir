// Without fastmath, x + 0.0 is not x, 0.0 - x is not -x, and x * 0.0 is not 0.0: the sign of zero must survive.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp

func.func @kernel(%x: f32) {
  %zero = arith.constant 0.0 : f32
  %sum = arith.addf %x, %zero : f32
  %diff = arith.subf %zero, %x : f32
  %neg = arith.negf %x : f32
  %prod = arith.mulf %x, %zero : f32
  %sum_bits = arith.bitcast %sum : f32 to i32
  %diff_bits = arith.bitcast %diff : f32 to i32
  %neg_bits = arith.bitcast %neg : f32 to i32
  %prod_bits = arith.bitcast %prod : f32 to i32
  vector.print %sum_bits : i32
  vector.print %diff_bits : i32
  vector.print %neg_bits : i32
  vector.print %prod_bits : i32
  return
}
func.func @main() {
  %minus_zero = arith.constant 0x80000000 : f32
  %plus_zero = arith.constant 0.0 : f32
  func.call @kernel(%minus_zero) : (f32) -> ()
  func.call @kernel(%plus_zero) : (f32) -> ()
  return
}
