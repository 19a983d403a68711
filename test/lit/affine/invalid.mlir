// RUN: tegula-opt %s --split-input-file --verify-diagnostics

func.func @index_of_scf_loop(%a: memref<4xf32>, %n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @+1 {{as a dimension}}
    %x = affine.load %a[%i] : memref<4xf32>
  }
  return
}

// -----

func.func @loaded_index(%a: memref<4xindex>) {
  affine.for %i = 0 to 4 {
    %k = affine.load %a[%i] : memref<4xindex>
    // expected-error @+1 {{as a dimension}}
    affine.store %k, %a[%k] : memref<4xindex>
  }
  return
}

// -----

func.func @carried_index(%a: memref<4xf32>, %n: index) {
  %r = affine.for %i = 0 to 4 iter_args(%k = %n) -> index {
    // expected-error @+1 {{as a dimension}}
    %x = affine.load %a[%k] : memref<4xf32>
    affine.yield %k : index
  }
  return
}

// -----

func.func @dimension_as_bound() {
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{as a symbol}}
    affine.for %j = 0 to %i {}
  }
  return
}

// -----

func.func @dimension_as_factor() {
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{cannot use a dimension as a symbol}}
    %k = affine.apply affine_map<(d0)[s0] -> (d0 * s0)>(%i)[%i]
  }
  return
}

// -----

func.func @step() {
  // expected-error @+1 {{must be a positive index}}
  affine.for %i = 0 to 4 step 0 {}
  return
}

// -----

func.func @no_min(%n: index) {
  // expected-error @+1 {{needs `min` before it}}
  affine.for %i = 0 to affine_map<()[s0] -> (s0, 4)>()[%n] {}
  return
}

// -----

func.func @operands(%n: index) {
  // expected-error @+1 {{expected 0 dimensions and 1 symbols}}
  %k = affine.apply affine_map<()[s0] -> (s0)>(%n)
  return
}

// -----

func.func @two_results(%n: index) {
  // expected-error @+1 {{needs a map with one result}}
  %k = affine.apply affine_map<(d0) -> (d0, d0)>(%n)
  return
}

// -----

func.func @no_yield(%x: f32) {
  // expected-error @+1 {{yields (), but its results are (f32)}}
  %r = affine.for %i = 0 to 4 iter_args(%y = %x) -> f32 {}
  return
}

// -----

func.func @no_else(%x: f32) {
  // expected-error @+1 {{needs an `else`}}
  %r = affine.if affine_set<() : (0 == 0)>() -> f32 { affine.yield %x : f32 }
  return
}

// -----

func.func @rank(%a: memref<4x4xf32>) {
  // expected-error @+1 {{has 1 indices, but memref<4x4xf32> needs 2}}
  %x = affine.load %a[0] : memref<4x4xf32>
  return
}

// -----

func.func @kind(%x: f32) {
  // expected-error @+1 {{cannot reduce f32 with `addi`}}
  %r = affine.parallel (%i) = (0) to (4) reduce ("addi") -> f32 { affine.yield %x : f32 }
  return
}

// -----

func.func @bounds() {
  // expected-error @+1 {{expected bounds and steps for 2 indices}}
  affine.parallel (%i, %j) = (0) to (4, 4) {}
  return
}
