// Scans and scatters. Each value is worked out by hand, and is the same from the graph, its text and its loops.
// RUN: tegula run %s --device interp | FileCheck %s
// RUN: tegula-opt %s | tegula-opt --mlir-print-op-generic | tegula run - --device interp | FileCheck %s
// RUN: tegula-opt %s --graph-to-affine | tegula run - --device interp | FileCheck %s
// RUN: tegula-opt %s --graph-to-affine | FileCheck %s --check-prefix=LOOPS

func.func private @show(%m: memref<2x3xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = vector.load %m[%c0, %c0] : memref<2x3xi32>, vector<3xi32>
  %1 = vector.load %m[%c1, %c0] : memref<2x3xi32>, vector<3xi32>
  %both = vector.shuffle %0, %1 [0, 1, 2, 3, 4, 5] : vector<3xi32>, vector<3xi32>
  vector.print %both : vector<6xi32>
  return
}

// CHECK: ( 3, 4, 8, 1, 6, 8 )
// CHECK: ( 3, 5, 4, 1, 5, 2 )
func.func @scans(%m: memref<2x3xi32>) {
  %t = arith.constant dense<[[3, 1, 4], [1, 5, 2]]> : tensor<2x3xi32>
  %0 = graph.scan addi %t along 1 : tensor<2x3xi32>
  graph.store %0, %m : tensor<2x3xi32> to memref<2x3xi32>
  call @show(%m) : (memref<2x3xi32>) -> ()
  %1 = graph.scan maxs %t along 0 reverse : tensor<2x3xi32>
  graph.store %1, %m : tensor<2x3xi32> to memref<2x3xi32>
  call @show(%m) : (memref<2x3xi32>) -> ()
  return
}

// The last update of a row wins, and those beyond an edge are dropped.
// CHECK: ( 9, 9, 9, 2, 3, 4 )
func.func @last_wins(%m: memref<2x3xi32>) {
  %nines = arith.constant dense<9> : tensor<2x3xi32>
  %rows = arith.constant dense<[1, -1, 1, 2]> : tensor<4xindex>
  %0 = graph.scatter assign %nines (%i < 4, %j < 5) : tensor<2x3xi32> {
    %row = graph.read %rows[%i] : tensor<4xindex>
    %sum = arith.addi %i, %j : index
    %value = arith.index_cast %sum : index to i32
    graph.yield %value, %row, %j : i32, index, index
  }
  graph.store %0, %m : tensor<2x3xi32> to memref<2x3xi32>
  call @show(%m) : (memref<2x3xi32>) -> ()
  return
}

// A chain that ends where it began needs no buffer and no copy.
// CHECK: ( 10, 19, 28, 2, 6, 10 )
// LOOPS-LABEL: func.func @in_place
// LOOPS-NOT: memref.alloc
// LOOPS-NOT: "copy"
// LOOPS: return
func.func @in_place(%m: memref<2x3xi32>) {
  %t = graph.load %m : memref<2x3xi32>
  %one = arith.constant 1 : i32
  %raised = graph.scatter addi %t (%i < 3) : tensor<2x3xi32> {
    graph.yield %one, %i, %i : i32, index, index
  }
  %0 = graph.scan addi %raised along 1 : tensor<2x3xi32>
  graph.store %0, %m : tensor<2x3xi32> to memref<2x3xi32>
  call @show(%m) : (memref<2x3xi32>) -> ()
  return
}

func.func @main() {
  %m = memref.alloca() : memref<2x3xi32>
  call @scans(%m) : (memref<2x3xi32>) -> ()
  call @last_wins(%m) : (memref<2x3xi32>) -> ()
  call @in_place(%m) : (memref<2x3xi32>) -> ()
  return
}
