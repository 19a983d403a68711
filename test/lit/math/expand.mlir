// RUN: tegula-opt %s --expand-math --canonicalize

// The inner loops of softmax and GELU, where every instruction counts.
func.func @exp(%x: vector<16xf32>) -> vector<16xf32> {
  %0 = math.exp %x : vector<16xf32>
  return %0 : vector<16xf32>
}

func.func @erf(%x: f32) -> f32 {
  %0 = math.erf %x : f32
  return %0 : f32
}

// An instruction, and what the C library does better.
func.func @kept(%x: f64) -> f64 {
  %0 = math.sqrt %x : f64
  %1 = math.sin %0 : f64
  %2 = arith.remf %1, %x : f64
  return %2 : f64
}
