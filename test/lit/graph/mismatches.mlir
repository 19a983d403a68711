// The interpreter names each fault, and the loops that a graph lowers to check for it before they start.
// RUN: tegula-opt %s --graph-to-affine -o %t
// RUN: not tegula run %s --device interp --entry add -- 3 2>&1 | FileCheck %s --check-prefix=ADD
// RUN: not tegula run %t --device interp --entry add -- 3 2>&1 | FileCheck %s --check-prefix=ADD-CHECK
// RUN: not tegula run %s --device interp --entry add -- -1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not tegula run %t --device interp --entry add -- -1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not tegula run %s --device interp --entry shift -- 1 2>&1 | FileCheck %s --check-prefix=SHIFT
// RUN: not tegula run %t --device interp --entry shift -- 1 2>&1 | FileCheck %s --check-prefix=SHIFT-CHECK
// RUN: tegula run %t --device interp --entry shift -- 0

// ADD: the operands' shapes differ: [3] and [4]
// ADD-CHECK: assertion failed: arith.addf: the operands differ in shape
// NEGATIVE: error: {{.*}}negative
func.func @add(%n: index) -> f32 {
  %one = arith.constant 1.0 : f32
  %four = arith.constant 4 : index
  %a = graph.broadcast %one along [0] (%n) : f32 to tensor<?xf32>
  %b = graph.broadcast %one along [0] (%four) : f32 to tensor<?xf32>
  %sum = arith.addf %a, %b : tensor<?xf32>
  %first = graph.read %sum[0] : tensor<?xf32>
  return %first : f32
}

// SHIFT: out-of-bounds read: index [4] in a tensor of shape [4]
// SHIFT-CHECK: assertion failed: shifted: a read is beyond the edge of its tensor
func.func @shift(%by: index) {
  %m = memref.alloca() : memref<4xf32>
  %t = arith.constant dense<1.0> : tensor<4xf32>
  %shifted = graph.define "shifted" (%i < 4) : tensor<4xf32> {
    %0 = graph.read %t[%i + %by] : tensor<4xf32>
    graph.yield %0 : f32
  }
  graph.store %shifted, %m : tensor<4xf32> to memref<4xf32>
  return
}
