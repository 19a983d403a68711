// RUN: tegula-opt %s --graph-to-affine

// Only 2 rows and every other one of 7 columns are read, so `doubled` is computed on 2x7 of its 100x100 elements.
func.func @crop(%input: memref<100x100xf32>, %output: memref<2x4xf32>) {
  %t = graph.load %input : memref<100x100xf32>
  %doubled = arith.addf %t, %t {schedule.name = "doubled"} : tensor<100x100xf32>
  %crop = graph.define "crop" (%y < 2, %x < 4) : tensor<2x4xf32> {
    %0 = graph.read %doubled[%y + 10, %x * 2 + 20] : tensor<100x100xf32>
    graph.yield %0 : f32
  }
  graph.store %crop, %output : tensor<2x4xf32> to memref<2x4xf32>
  return
}

// The field is computed one past the end. Only the edge that a read can pass is clamped.
func.func @stencil(%input: memref<?xf32>, %output: memref<?xf32>) {
  %t = graph.load %input : memref<?xf32>
  %n = graph.dim %t, 0 : tensor<?xf32>
  %edged = graph.define "edged" (%x) : !graph.field<f32, 1> {
    %0 = graph.read %t[%x] clamp : tensor<?xf32>
    graph.yield %0 : f32
  }
  %slope = graph.define "slope" (%x < %n) : tensor<?xf32> {
    %0 = graph.read %edged[%x + 1] : !graph.field<f32, 1>
    %1 = graph.read %edged[%x] : !graph.field<f32, 1>
    %2 = arith.subf %0, %1 : f32
    graph.yield %2 : f32
  }
  graph.store %slope, %output : tensor<?xf32> to memref<?xf32>
  return
}

// A product accumulates in the output, in a perfect nest that may be reordered and contracted.
func.func @product(%a: memref<8x?xf32>, %b: memref<?x8xf32>, %c: memref<8x8xf32>) {
  %0 = graph.load %a : memref<8x?xf32>
  %1 = graph.load %b : memref<?x8xf32>
  %2 = graph.matmul %0, %1 : tensor<8x?xf32>, tensor<?x8xf32> to tensor<8x8xf32>
  graph.store %2, %c : tensor<8x8xf32> to memref<8x8xf32>
  return
}
