// Subscripts that come from data are worked out in a GPU's threads.
// RUN: tegula run %s --device interp | FileCheck %s
// RUN: tegula run %s --autoschedule --device interp | FileCheck %s
// RUN: tegula run %s --autoschedule --device sim 2>&1 | FileCheck %s

// CHECK-NOT: warning
// CHECK: 3324600
func.func @main() -> i32 {
  %table = arith.constant dense<[1, 10, 100, 1000, 10000]> : tensor<5xi32>
  %keys = arith.constant dense<[-7, -1, 0, 3, 6, 11]> : tensor<6xi32>
  %total = graph.reduce addi (%i < 600) : i32 {
    %key = graph.read %keys[%i] wrap : tensor<6xi32>
    %at = arith.index_cast %key : i32 to index
    %wrapped = graph.read %table[%at] wrap : tensor<5xi32>
    %halved = graph.read %table[%at floordiv 2 + 1] clamp : tensor<5xi32>
    %raised = graph.read %table[%at ceildiv 4] mirror : tensor<5xi32>
    %pair = arith.addi %wrapped, %halved : i32
    %all = arith.addi %pair, %raised : i32
    graph.yield %all : i32
  }
  return %total : i32
}
