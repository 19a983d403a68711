// RUN: tegula-opt %s --split-input-file --verify-diagnostics

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{the sizes of the indices are not those of tensor<5xf32>}}
  %0 = graph.define (%i < 4) : tensor<5xf32> {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{needs 2 indices, not 1}}
  %0 = graph.define (%i) : !graph.field<f32, 2> {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{ends in a `graph.yield` of (i32)}}
  %0 = graph.define (%i < 4) : tensor<4xi32> {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{cannot use the name `a.b`}}
  %0 = graph.define "a.b" (%i < 4) : tensor<4xf32> {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{needs results of one shape}}
  %0:2 = graph.define (%i < 4) : tensor<4xf32>, !graph.field<f32, 1> {
    graph.yield %x, %x : f32, f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{cannot hold `vector.print`, which has effects}}
  %0 = graph.define (%i < 4) : tensor<4xf32> {
    vector.print %x : f32
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{cannot hold a `arith.negf` that gives a tensor}}
  %0 = graph.define (%i < 4) : tensor<4xf32> {
    %1 = arith.negf %t : tensor<?x4xf32>
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  %c = arith.constant true
  // expected-error @+1 {{only `graph.read` may use, but `arith.select` does}}
  %0 = graph.define (%i) : !graph.field<f32, 1> {
    graph.yield %x : f32
  }
  %1 = arith.select %c, %0, %0 : !graph.field<f32, 1>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  %0 = graph.define (%i) : !graph.field<f32, 1> {
    graph.yield %x : f32
  }
  // expected-error @+1 {{a field, which has no edges}}
  %1 = graph.read %0[%n] clamp : !graph.field<f32, 1>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{has 1 subscripts, but tensor<?x4xf32> needs 2}}
  %0 = graph.read %t[%n] : tensor<?x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{may multiply only by constants}}
  %0 = graph.read %t[%n * symbol(%n), 0] : tensor<?x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{divide only by positive ones}}
  %0 = graph.read %t[%n mod 0, 0] : tensor<?x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{each index of a reduction needs a size}}
  %0 = graph.reduce addf (%k) : f32 {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{cannot combine (f32)}}
  %0 = graph.reduce addi (%k < %n) : f32 {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{cannot combine with `assign`}}
  %0 = graph.reduce assign (%k < %n) : f32 {
    graph.yield %x : f32
  }
  return
}

// -----

func.func @f(%t: tensor<3x4xf32>) {
  // expected-error @+1 {{needs shapes MxK and KxN}}
  %0 = graph.matmul %t, %t : tensor<3x4xf32>, tensor<3x4xf32> to tensor<3x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{must list each of the 2 axes once}}
  %0 = graph.transpose %t [0, 0] : tensor<?x4xf32> to tensor<?x?xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{needs distinct axes below 2}}
  %0 = graph.sum %t along [2] : tensor<?x4xf32> to tensor<?xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{has 1 dynamic new sizes, but 0 operands}}
  %0 = graph.broadcast %x along [0] : f32 to tensor<?xf32>
  return
}

// -----

func.func @f(%t: tensor<3x4xf32>) {
  // expected-error @+1 {{cannot make 5 elements of 12}}
  %0 = graph.reshape %t : tensor<3x4xf32> to tensor<5xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %m: memref<2x5xf32>) {
  // expected-error @+1 {{cannot store tensor<?x4xf32> to memref<2x5xf32>}}
  graph.store %t, %m : tensor<?x4xf32> to memref<2x5xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>) {
  // expected-error @+1 {{runs along axis 2 of tensor<?x4xf32>}}
  %0 = graph.scan addf %t along 2 : tensor<?x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>) {
  // expected-error @+1 {{cannot combine with `assign`}}
  %0 = graph.scan assign %t along 0 : tensor<?x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>) {
  // expected-error @+1 {{has a kind that cannot combine f32}}
  %0 = graph.scan addi %t along 0 : tensor<?x4xf32>
  return
}

// -----

func.func @f(%t: tensor<?x4xf32>, %x: f32) {
  // expected-error @+1 {{ends in a `graph.yield` of (f32, index, index)}}
  %0 = graph.scatter addf %t (%i < 4) : tensor<?x4xf32> {
    graph.yield %x, %i : f32, index
  }
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32) {
  // expected-error @+1 {{each index of a scatter needs a size}}
  %0 = graph.scatter addf %t (%i) : tensor<4xf32> {
    graph.yield %x, %i : f32, index
  }
  return
}
