// RUN: tegula-opt %s --graph-differentiate --split-input-file --verify-diagnostics

func.func @f(%x: f32, %m: memref<f32>) -> f32 {
  // expected-error @+1 {{`memref.store` cannot be differentiated, since it may have effects}}
  memref.store %x, %m[] : memref<f32>
  return %x : f32
}

// -----

func.func @f(%x: f32) -> f32 {
  // expected-error @+1 {{`graph.reduce` cannot be differentiated, since it has no rule}}
  %norm = graph.reduce (%k < 4) init(%x) : f32 {
    graph.yield %x : f32
  } combine (%a, %b) {
    %square = arith.mulf %a, %a : f32
    %sum = math.fma %b, %b, %square : f32
    %root = math.sqrt %sum : f32
    graph.yield %root : f32
  }
  return %norm : f32
}
