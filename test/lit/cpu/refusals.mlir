// RUN: tegula-opt %s --split-input-file --verify-diagnostics --tile-to-affine

// expected-error @+1 {{a function that takes or gives tensor<4xf32> cannot be compiled for the CPU}}
func.func @takes_a_tile(%x: tensor<4xf32>) {
  return
}

// -----

func.func @too_large() {
  // expected-error @+1 {{outside the tile size limit}}
  %0 = arith.constant dense<0> : tensor<2097152xi32>
  return
}

// -----

func.func @selects_a_view(%p: !tile.ptr<f32>, %n: i64, %which: i1) {
  %a = tile.view %p[%n] strides [%n] : !tile.view<f32, 1>
  // expected-error @+1 {{`arith.select` on a view cannot be compiled for the CPU}}
  %view = arith.select %which, %a, %a : !tile.view<f32, 1>
  return
}
