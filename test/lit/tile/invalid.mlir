// RUN: tegula-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{has axes 0, 1 and 2}}
  %0 = tile.program_id 3
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{does not fit in a signed i8}}
  %0 = tile.range from 120 : tensor<16xi8>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{tile size limit}}
  %0 = tile.splat %x : tensor<2048x1024xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{can only widen axes of size 1}}
  %0 = tile.broadcast %x : tensor<2x3xf32> to tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<6xf32>) {
  // expected-error @+1 {{cannot make 8 elements of 6}}
  %0 = tile.reshape %x : tensor<6xf32> to tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{must list each of the 2 axes once}}
  %0 = tile.transpose %x [0, 7] : tensor<2x2xf32> to tensor<2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<6xf32>) {
  // expected-error @+1 {{reaches outside its source along axis 0}}
  %0 = tile.slice %x [4] : tensor<6xf32> to tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs shapes MxK, KxN and MxN}}
  %0 = tile.dot %x, %x, %x : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2x3xf32>
  return
}

// -----

func.func @f(%v: !tile.view<f32, 2>, %i: i64) {
  // expected-error @+1 {{has 1 offsets for a tile of rank 2}}
  %0 = tile.read %v[%i] : tensor<2x2xf32>
  return
}

// -----

func.func @f(%p: !tile.ptr<f32>, %x: f32) {
  // expected-error @+1 {{cannot do this kind of update on f32}}
  %0 = tile.atomic xor %p, %x : !tile.ptr<f32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{for 1 values}}
  tile.print "x", %x : f32
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{asks for axis 1 of a tile of rank 1}}
  %0 = tile.scan %x axis 1 : tensor<4xf32> (%a, %b) {
    tile.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a combiner that has no effects}}
  %0 = tile.reduce %x axis 0 : tensor<4xf32> to f32 (%a, %b) {
    tile.barrier
    tile.yield %a : f32
  }
  return
}
