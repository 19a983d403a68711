// RUN: tegula run %s --device interp -- 0.5 -1 | FileCheck %s
// RUN: tegula run %s --device sim --target sm_80 -- 0.5 -1 | FileCheck %s
// RUN: tegula run %s --device sim --target sm_90 -- 0.5 -1 | FileCheck %s

// LLVM's own PTX for these conversions is wrong.

// CHECK: 0 0 1 0 -1 -1
func.func @bits(%fraction: f32, %whole: f32) {
  %zero = arith.constant 0.0 : f32
  %nothing = arith.mulf %fraction, %zero : f32
  %no = arith.fptosi %nothing : f32 to i1
  %dropped = arith.fptoui %fraction : f32 to i1
  %yes = arith.fptosi %whole : f32 to i1
  %narrow_no = arith.sitofp %no : i1 to bf16
  %narrow_yes = arith.sitofp %yes : i1 to bf16
  %half_yes = arith.sitofp %yes : i1 to f16
  tile.print "{} {} {} {} {} {}", %no, %dropped, %yes, %narrow_no, %narrow_yes, %half_yes : i1, i1, i1, bf16, bf16, f16
  return
}
