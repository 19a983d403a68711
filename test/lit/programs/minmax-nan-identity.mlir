// maxnumf/minnumf drop a quiet NaN, so an infinity is not their identity; maximumf/minimumf keep the NaN.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp

func.func @kernel(%x: f32) {
  %neg_inf = arith.constant 0xFF800000 : f32
  %pos_inf = arith.constant 0x7F800000 : f32
  %a = arith.maxnumf %x, %neg_inf : f32
  %b = arith.minnumf %x, %pos_inf : f32
  %c = arith.maximumf %x, %pos_inf : f32
  %d = arith.minimumf %x, %neg_inf : f32
  %a_bits = arith.bitcast %a : f32 to i32
  %b_bits = arith.bitcast %b : f32 to i32
  // NaN payloads are unspecified, so only "is a NaN" is printed.
  %c_nan = arith.cmpf uno, %c, %c : f32
  %d_nan = arith.cmpf uno, %d, %d : f32
  %c_flag = arith.extui %c_nan : i1 to i32
  %d_flag = arith.extui %d_nan : i1 to i32
  vector.print %a_bits : i32
  vector.print %b_bits : i32
  vector.print %c_flag : i32
  vector.print %d_flag : i32
  return
}
func.func @main() {
  %nan = arith.constant 0x7FC00000 : f32
  %two = arith.constant 2.0 : f32
  func.call @kernel(%nan) : (f32) -> ()
  func.call @kernel(%two) : (f32) -> ()
  return
}
