// RUN: tegula-opt %s --expand-math=target=gpu --split-input-file --verify-diagnostics

func.func @exp(%x: f16) -> f16 {
  %0 = math.exp %x : f16
  return %0 : f16
}

// -----

func.func @rough(%x: f32, %y: f32, %double: f64) -> (f32, f32, f64) {
  %0 = math.exp %x fastmath<afn> : f32
  %1 = arith.divf %0, %y fastmath<afn> : f32
  %2 = math.rsqrt %1 fastmath<afn> : f32
  %exact = arith.divf %x, %y : f32
  %wide = math.sqrt %double fastmath<afn> : f64
  return %2, %exact, %wide : f32, f32, f64
}

// -----

// A bound of zero stays a select, which keeps the sign of a zero that `minimumf` would not.
func.func @bounds(%x: f32) -> (f32, f32) {
  %one = arith.constant 1.0 : f32
  %zero = arith.constant 0.0 : f32
  %above = arith.cmpf ogt, %x, %one : f32
  %capped = arith.select %above, %one, %x : f32
  %below = arith.cmpf olt, %x, %zero : f32
  %floored = arith.select %below, %zero, %x : f32
  return %capped, %floored : f32, f32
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
