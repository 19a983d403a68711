// RUN: tegula-opt %s --expand-math=target=gpu --split-input-file --verify-diagnostics

func.func @exp(%x: f16) -> f16 {
  %0 = math.exp %x : f16
  return %0 : f16
}

// -----

func.func @dynamic(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{`math.log` can be expanded only on static shapes}}
  %0 = math.log %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @unknown(%x: f32) -> f32 {
  // expected-error @+1 {{calls `llvm.cos.f32`, which is not supported}}
  %0 = llvm.call_intrinsic "llvm.cos.f32"(%x) : (f32) -> f32
  return %0 : f32
}
