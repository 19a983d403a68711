// Each value is worked out by hand, and is the same from the graph and from its loops.
// RUN: tegula run %s --device interp | FileCheck %s
// RUN: tegula-opt %s --graph-to-affine | tegula run - --device interp | FileCheck %s

func.func private @show(%m: memref<8xi32>) {
  %c0 = arith.constant 0 : index
  %v = vector.load %m[%c0] : memref<8xi32>, vector<8xi32>
  vector.print %v : vector<8xi32>
  return
}

// CHECK: ( 1, 1, 1, 2, 3, 3, 3, 3 )
// CHECK: ( 2, 3, 1, 2, 3, 1, 2, 3 )
// CHECK: ( 2, 1, 1, 2, 3, 3, 2, 1 )
// CHECK: ( 9, 9, 1, 2, 3, 9, 9, 9 )
func.func @boundaries(%m: memref<8xi32>) {
  %t = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %nine = arith.constant 9 : i32
  %all:4 = graph.define (%i < 8) : tensor<8xi32>, tensor<8xi32>, tensor<8xi32>, tensor<8xi32> {
    %0 = graph.read %t[%i - 2] clamp : tensor<3xi32>
    %1 = graph.read %t[%i - 2] wrap : tensor<3xi32>
    %2 = graph.read %t[%i - 2] mirror : tensor<3xi32>
    %3 = graph.read %t[%i - 2] constant %nine : tensor<3xi32>
    graph.yield %0, %1, %2, %3 : i32, i32, i32, i32
  }
  graph.store %all#0, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  graph.store %all#1, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  graph.store %all#2, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  graph.store %all#3, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  return
}

// A tensor keeps the values that it was loaded with, so a memref can be reversed into itself.
// CHECK: ( 9, 9, 9, 3, 2, 1, 9, 9 )
func.func @in_place(%m: memref<8xi32>) {
  %t = graph.load %m : memref<8xi32>
  %reversed = graph.define (%i < 8) : tensor<8xi32> {
    %0 = graph.read %t[7 - %i] : tensor<8xi32>
    graph.yield %0 : i32
  }
  graph.store %reversed, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  return
}

// [[1, 2], [3, 4]] times [[1, 0, 2, 0], [0, 1, 0, 3]] is [[1, 2, 2, 6], [3, 4, 6, 12]], whose rows sum to 11 and 25.
// CHECK: ( 12, 28, 13, 29, 13, 31, 17, 37 )
func.func @named(%m: memref<8xi32>) {
  %a = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %b = arith.constant dense<[[1, 0, 2, 0], [0, 1, 0, 3]]> : tensor<2x4xi32>
  %product = graph.matmul %a, %b : tensor<2x2xi32>, tensor<2x4xi32> to tensor<2x4xi32>
  %sums = graph.sum %product along [1] : tensor<2x4xi32> to tensor<2xi32>
  %spread = graph.broadcast %sums along [0] : tensor<2xi32> to tensor<4x2xi32>
  %turned = graph.transpose %product [1, 0] : tensor<2x4xi32> to tensor<4x2xi32>
  %both = arith.addi %turned, %spread : tensor<4x2xi32>
  %flat = graph.reshape %both : tensor<4x2xi32> to tensor<8xi32>
  graph.store %flat, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  return
}

// For each prefix, the first place of its greatest element. The empty prefix gives the `init`.
// CHECK: ( -1, 0, 0, 2, 2, 2, 5, 5 )
func.func @argmax(%m: memref<8xi32>) {
  %t = arith.constant dense<[3, 1, 4, 4, 2, 9, 9]> : tensor<7xi32>
  %none = arith.constant -1 : i32
  %best:2 = graph.define (%i < 8) : tensor<8xi32>, tensor<8xi32> {
    %0:2 = graph.reduce (%k < %i) init(%none, %none) : i32, i32 {
      %value = graph.read %t[%k] : tensor<7xi32>
      %place = arith.index_cast %k : index to i32
      graph.yield %value, %place : i32, i32
    } combine (%a, %at, %b, %bt) {
      %is_more = arith.cmpi sgt, %b, %a : i32
      %is_same = arith.cmpi eq, %b, %a : i32
      %first = arith.minsi %at, %bt : i32
      %winner = arith.select %is_more, %bt, %at : i32
      %place = arith.select %is_same, %first, %winner : i32
      %value = arith.maxsi %a, %b : i32
      graph.yield %value, %place : i32, i32
    }
    graph.yield %0#0, %0#1 : i32, i32
  }
  graph.store %best#1, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  return
}

// A reduction whose length is data, over a field that is read at negative indices: the sum of (-k)^2 for k below n.
// CHECK: ( 0, 0, 1, 5, 14, 0, 0, 30 )
func.func @ragged(%m: memref<8xi32>) {
  %lengths = arith.constant dense<[0, 1, 2, 3, 4, -1, 0, 9]> : tensor<8xindex>
  %five = arith.constant 5 : index
  %squares = graph.define (%i) : !graph.field<i32, 1> {
    %0 = arith.index_cast %i : index to i32
    %1 = arith.muli %0, %0 : i32
    graph.yield %1 : i32
  }
  %sums = graph.define (%i < 8) : tensor<8xi32> {
    %length = graph.read %lengths[%i] : tensor<8xindex>
    %capped = arith.minsi %length, %five : index
    %0 = graph.reduce addi (%k < %capped) : i32 {
      %1 = graph.read %squares[-%k] : !graph.field<i32, 1>
      graph.yield %1 : i32
    }
    graph.yield %0 : i32
  }
  graph.store %sums, %m : tensor<8xi32> to memref<8xi32>
  call @show(%m) : (memref<8xi32>) -> ()
  return
}

// A sum of nothing is +0, as is one of negative zeros. A greatest of nothing is the identity.
// CHECK-NEXT: {{^}}0
// CHECK-NEXT: {{^}}0
// CHECK-NEXT: -inf
func.func @identities(%n: index) {
  %zero = arith.constant -0.0 : f32
  %nothing = graph.broadcast %zero along [0] (%n) : f32 to tensor<?xf32>
  %sum = graph.sum %nothing along [0] : tensor<?xf32> to tensor<f32>
  %0 = graph.read %sum[] : tensor<f32>
  vector.print %0 : f32
  %1 = graph.reduce addf (%k < 3) : f32 {
    graph.yield %zero : f32
  }
  vector.print %1 : f32
  %2 = graph.reduce maximumf (%k < %n) : f32 {
    %3 = graph.read %nothing[%k] : tensor<?xf32>
    graph.yield %3 : f32
  }
  vector.print %2 : f32
  return
}

func.func @main() {
  %m = memref.alloca() : memref<8xi32>
  %c0 = arith.constant 0 : index
  call @boundaries(%m) : (memref<8xi32>) -> ()
  call @in_place(%m) : (memref<8xi32>) -> ()
  call @named(%m) : (memref<8xi32>) -> ()
  call @argmax(%m) : (memref<8xi32>) -> ()
  call @ragged(%m) : (memref<8xi32>) -> ()
  call @identities(%c0) : (index) -> ()
  return
}
