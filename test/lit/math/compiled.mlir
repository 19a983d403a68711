// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu

func.func @show(%x: vector<8xf32>) {
  %exp = math.exp %x : vector<8xf32>
  %erf = math.erf %x : vector<8xf32>
  %log = math.log %x : vector<8xf32>
  %sin = math.sin %x : vector<8xf32>
  %narrow = arith.truncf %x : vector<8xf32> to vector<8xbf16>
  %tanh = math.tanh %narrow : vector<8xbf16>
  %wide = arith.extf %tanh : vector<8xbf16> to vector<8xf32>
  // The sign of a NaN is unspecified.
  %log_size = math.absf %log : vector<8xf32>
  %sin_size = math.absf %sin : vector<8xf32>
  vector.print %exp : vector<8xf32>
  vector.print %erf : vector<8xf32>
  vector.print %log_size : vector<8xf32>
  vector.print %sin_size : vector<8xf32>
  vector.print %wide : vector<8xf32>
  return
}

func.func @main() {
  %x = arith.constant dense<[0xFF800000, -100.0, -0.0, 0.5, 2.0, 88.0, 1.0e30, 0x7F800000]> : vector<8xf32>
  call @show(%x) : (vector<8xf32>) -> ()
  return
}
