// RUN: tegula-opt %s --graph-to-affine --split-input-file --verify-diagnostics

func.func @f(%1: tensor<?xf32>, %m: memref<?xf32>) {
  // expected-error @+1 {{a tensor that a function or a block is passed}}
  graph.store %1, %m : tensor<?xf32> to memref<?xf32>
  return
}

// -----

func.func @f(%m: memref<?xf32>, %places: memref<?xindex>, %x: f32, %n: index) {
  %0 = graph.load %m : memref<?xf32>
  // expected-error @+1 {{cannot be lowered on the tensors}}
  %1 = scf.for %i = %n to %n step %n iter_args(%t = %0) -> tensor<?xf32> {
    %2 = arith.negf %t : tensor<?xf32>
    scf.yield %2 : tensor<?xf32>
  }
  graph.store %1, %m : tensor<?xf32> to memref<?xf32>
  return
}

// -----

func.func @f(%m: memref<?xf32>, %places: memref<?xindex>, %x: f32, %n: index) {
  scf.for %size = %n to %n step %n {
    // expected-error @+1 {{a size is computed inside a loop}}
    %1 = graph.broadcast %x along [0] (%size) : f32 to tensor<?xf32>
    graph.store %1, %m : tensor<?xf32> to memref<?xf32>
  }
  return
}

// -----

func.func @f(%m: memref<?xf32>, %places: memref<?xindex>, %x: f32, %n: index) {
  %p = graph.load %places : memref<?xindex>
  %0 = graph.define (%i) : !graph.field<f32, 1> {
    graph.yield %x : f32
  }
  %1 = graph.define (%i < %n) : tensor<?xf32> {
    %j = graph.read %p[%i] : tensor<?xindex>
    // expected-error @+1 {{subscript 0 of a field has no bounds}}
    %y = graph.read %0[%j] : !graph.field<f32, 1>
    graph.yield %y : f32
  }
  graph.store %1, %m : tensor<?xf32> to memref<?xf32>
  return
}

// -----

func.func @f(%m: memref<?xf32>, %places: memref<?xindex>, %x: f32, %n: index) {
  // expected-error @+1 {{where axis 0 is read is not known before it runs}}
  %0 = graph.define (%i) : !graph.field<f32, 1> {
    graph.yield %x : f32
  }
  %size = memref.load %places[%n] : memref<?xindex>
  %1 = graph.define (%i < %size) : tensor<?xf32> {
    %y = graph.read %0[%i] : !graph.field<f32, 1>
    graph.yield %y : f32
  }
  graph.store %1, %m : tensor<?xf32> to memref<?xf32>
  return
}

// -----

func.func @f(%m: memref<?xf32>) {
  %0 = graph.load %m : memref<?xf32>
  cf.br ^next
^next:
  // expected-error @+1 {{a tensor from before a jump}}
  graph.store %0, %m : tensor<?xf32> to memref<?xf32>
  return
}
