// RUN: tegula-opt %s --split-input-file --verify-diagnostics -o %t \
// RUN:   --simt-assign-layouts --simt-allocate-shared --convert-tile-to-gpu='target=sm_90'

func.func @rows(%h: f16, %x: f32) {
  %a = tile.splat %h : tensor<16x16xf16>
  %c = tile.splat %x : tensor<16x16xf32>
  // expected-error @+1 {{needs four warps on 64 rows}}
  %flying = simt.mma_async %a, %a, %c : tensor<16x16xf16>, tensor<16x16xf16> to tensor<16x16xf32>
  return
}

// -----

func.func @unwaited(%h: f16, %x: f32) {
  %a = tile.splat %h : tensor<64x64xf16>
  %c = tile.splat %x : tensor<64x64xf32>
  // expected-error @+1 {{`arith.negf` takes the result of this product before a `simt.mma_wait`}}
  %flying = simt.mma_async %a, %a, %c : tensor<64x64xf16>, tensor<64x64xf16> to tensor<64x64xf32>
  %negated = arith.negf %flying : tensor<64x64xf32>
  return
}

// -----

func.func @types(%x: f64) {
  %a = tile.splat %x : tensor<16x16xf64>
  // expected-error @+1 {{cannot accumulate f64 in f64}}
  %d = simt.mma %a, %a, %a : tensor<16x16xf64>, tensor<16x16xf64> to tensor<16x16xf64>
  return
}
