// RUN: tegula-opt %s --split-input-file --verify-diagnostics

func.func @broadcast(%v: vector<4xf32>) {
  // expected-error @+1 {{cannot broadcast}}
  %0 = vector.broadcast %v : vector<4xf32> to vector<8xf32>
  return
}

// -----

func.func @position(%v: vector<4xf32>) {
  // expected-error @+1 {{out of range}}
  %0 = vector.extract %v[4] : f32 from vector<4xf32>
  return
}

// -----

func.func @inserted_type(%v: vector<4xf32>, %x: i32) {
  // expected-error @+1 {{holds f32, not i32}}
  %0 = vector.insert %x, %v [0] : i32 into vector<4xf32>
  return
}

// -----

func.func @elements(%x: f32) {
  // expected-error @+1 {{from 1 elements}}
  %0 = vector.from_elements %x : vector<2xf32>
  return
}

// -----

func.func @mask(%v: vector<4xf32>) {
  // expected-error @+1 {{needs indices below 8}}
  %0 = vector.shuffle %v, %v [8] : vector<4xf32>, vector<4xf32>
  return
}

// -----

func.func @bits(%v: vector<4xf32>) {
  // expected-error @+1 {{cannot cast}}
  %0 = vector.bitcast %v : vector<4xf32> to vector<4xi16>
  return
}

// -----

func.func @kind(%v: vector<4xf32>) {
  // expected-error @+1 {{cannot combine f32}}
  %0 = vector.reduction <xor>, %v : vector<4xf32> into f32
  return
}

// -----

func.func @permutation(%v: vector<4xf32>) {
  // expected-error @+1 {{needs each axis}}
  %0 = vector.transpose %v, [1] : vector<4xf32> to vector<4xf32>
  return
}

// -----

func.func @stride(%a: memref<8xf32, strided<[2]>>, %i: index) {
  // expected-error @+1 {{needs a last stride of 1}}
  %0 = vector.load %a[%i] : memref<8xf32, strided<[2]>>, vector<4xf32>
  return
}

// -----

func.func @slice(%v: vector<4xf32>) {
  // expected-error @+1 {{out of range}}
  %0 = vector.extract_strided_slice %v {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  return
}

// -----

func.func @scalable(%v: vector<[4]xf32>) {
  // expected-error @+1 {{cannot cast}}
  %0 = vector.shape_cast %v : vector<[4]xf32> to vector<4xf32>
  return
}

// -----

func.func @mask(%v: vector<4xf32>, %m: vector<2xi1>) {
  // expected-error @+1 {{needs a mask of type vector<4xi1>}}
  %0 = vector.mask %m { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<2xi1> -> f32
  return
}

// -----

func.func @transfer(%v: vector<4xf32>, %a: memref<4xf32>, %i: index) {
  // expected-error @+1 {{several lanes to one element}}
  vector.transfer_write %v, %a[%i] {permutation_map = affine_map<(i) -> (0)>} : vector<4xf32>, memref<4xf32>
  return
}

// -----

func.func @alignment(%a: memref<4xf32>, %i: index) {
  // expected-error @+1 {{power of two}}
  %0 = vector.load %a[%i] {alignment = 3} : memref<4xf32>, vector<4xf32>
  return
}
