// RUN: tegula-opt %s --graph-differentiate=parameters=0 | FileCheck %s

// The result is given, so it is not computed again.
// CHECK-LABEL: func.func @squash_gradient_0(%arg0: f32, %arg1: f32, %arg2: f32) -> f32
// CHECK-NOT: math.tanh
// CHECK: arith.mulf %arg1, %arg1
func.func @squash(%x: f32) -> f32 {
  %y = math.tanh %x : f32
  return %y : f32
}

// The gradient of a strided convolution is a contraction, with its guards on one factor.
// CHECK-LABEL: func.func @convolve_gradient_0
// CHECK: graph.define
// CHECK: graph.reduce addf
// CHECK: graph.read %arg3[{{.*}} floordiv 2] constant
// CHECK: arith.select
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: graph.yield
func.func @convolve(%x: tensor<9xf32>, %w: tensor<3xf32>) -> tensor<4xf32> {
  %y = graph.define (%i < 4) : tensor<4xf32> {
    %sum = graph.reduce addf (%k < 3) : f32 {
      %a = graph.read %x[%i * 2 + %k] : tensor<9xf32>
      %b = graph.read %w[%k] : tensor<3xf32>
      %product = arith.mulf %a, %b : f32
      graph.yield %product : f32
    }
    graph.yield %sum : f32
  }
  return %y : tensor<4xf32>
}

// That of a gather is a scatter, in which the plain subscript stays plain.
// CHECK-LABEL: func.func @embed_gradient_0
// CHECK: graph.scatter addf {{.*}} < 5, [[COLUMN:%arg[0-9]+]] < 8)
// CHECK: graph.yield {{.*}}, [[COLUMN]] : f32, index, index
func.func @embed(%table: tensor<?x8xf32>, %rows: tensor<5xindex>) -> tensor<5x8xf32> {
  %y = graph.define (%i < 5, %j < 8) : tensor<5x8xf32> {
    %row = graph.read %rows[%i] : tensor<5xindex>
    %element = graph.read %table[%row, %j] : tensor<?x8xf32>
    graph.yield %element : f32
  }
  return %y : tensor<5x8xf32>
}
