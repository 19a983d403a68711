// RUN: tegula-opt %s --canonicalize
// The scale counts as 4, so the results are 6 and 0.375; and then the sine and cosine of 0.
func.func @f() -> (f32, f16, f32, f32) {
  %half = arith.constant 1.5 : f16
  %single = arith.constant 1.5 : f32
  %scale = arith.constant 7.0 : f32
  %zero = arith.constant 0.0 : f32
  %0 = arith.scaling_extf %half, %scale : f16, f32 to f32
  %1 = arith.scaling_truncf %single, %scale toward_zero : f32, f32 to f16
  %2:2 = math.sincos %zero : f32
  return %0, %1, %2#0, %2#1 : f32, f16, f32, f32
}
