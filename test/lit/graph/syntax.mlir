// Indices keep their names through printing, in the generic form too.
// RUN: tegula-opt %s --mlir-print-op-generic | tegula-opt

func.func @f(%m: memref<?x4xf32>, %out: memref<?x?xf32>, %n: index, %x: f32) {
  %t = graph.load %m : memref<?x4xf32>
  %h = graph.dim %t, 0 : tensor<?x4xf32>
  %field = graph.define (%0, %i "column") : !graph.field<f32, 2> {
    %1 = graph.read %t[%0 * 2 + 1, (%i - %n) mod 4] constant %x : tensor<?x4xf32>
    graph.yield %1 : f32
  }
  %best:2 = graph.define "peak", "place" (%y < %h) : tensor<?xf32>, tensor<?xindex> {
    %0:2 = graph.reduce (%k < 4) init(%x, %n) : f32, index {
      %1 = graph.read %field[%y, %k] : !graph.field<f32, 2>
      graph.yield %1, %k : f32, index
    } combine (%a, %i, %b, %j) {
      graph.yield %a, %j : f32, index
    }
    graph.yield %0#0, %0#1 : f32, index
  }
  %most = graph.reduce maxnumf (%r < %h, %c < 4) : f32 {
    %0 = graph.read %t[%r, %c] mirror : tensor<?x4xf32>
    graph.yield %0 : f32
  }
  %wide = graph.broadcast %most along [0, 1] (%n) : f32 to tensor<4x?xf32>
  %product = graph.matmul %t, %wide fastmath<reassoc> : tensor<?x4xf32>, tensor<4x?xf32> to tensor<?x?xf32>
  %turned = graph.transpose %product [1, 0] : tensor<?x?xf32> to tensor<?x?xf32>
  %cube = graph.reshape %t (%h) : tensor<?x4xf32> to tensor<?x2x2xf32>
  %total = graph.sum %cube along [0, 1, 2] : tensor<?x2x2xf32> to tensor<f32>
  graph.store %turned, %out : tensor<?x?xf32> to memref<?x?xf32>
  return
}
