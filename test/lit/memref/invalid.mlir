// RUN: tegula-opt %s --split-input-file --verify-diagnostics

func.func @sizes() {
  // expected-error @+1 {{has 1 dynamic sizes, but 0 operands}}
  %a = memref.alloc() : memref<?xf32>
  return
}

// -----

func.func @alignment() {
  // expected-error @+1 {{not a power of two}}
  %a = memref.alloca() {alignment = 3} : memref<4xf32>
  return
}

// -----

func.func @indices(%a: memref<8xf32>) {
  // expected-error @+1 {{has 0 indices}}
  %x = memref.load %a[] : memref<8xf32>
  return
}

// -----

func.func @cast(%a: memref<8xf32>) {
  // expected-error @+1 {{cannot cast}}
  %b = memref.cast %a : memref<8xf32> to memref<4xf32>
  return
}

// -----

func.func @cast_layout(%a: memref<8xf32>) {
  // expected-error @+1 {{cannot cast}}
  %b = memref.cast %a : memref<8xf32> to memref<8xf32, strided<[2]>>
  return
}

// -----

func.func @copy(%a: memref<8xf32>, %b: memref<4xf32>) {
  // expected-error @+1 {{cannot copy}}
  memref.copy %a, %b : memref<8xf32> to memref<4xf32>
  return
}

// -----

func.func @subview_type(%a: memref<8xf32>) {
  // expected-error @+1 {{cannot give memref<4xf32>}}
  %b = memref.subview %a[2] [4] [1] : memref<8xf32> to memref<4xf32>
  return
}

// -----

func.func @subview_bounds(%a: memref<8xf32>) {
  // expected-error @+1 {{runs out of bounds}}
  %b = memref.subview %a[0] [5] [2] : memref<8xf32> to memref<5xf32, strided<[2]>>
  return
}

// -----

func.func @reinterpret(%a: memref<8xf32>) {
  // expected-error @+1 {{that are not those of}}
  %b = memref.reinterpret_cast %a to offset: [0], sizes: [4], strides: [2] : memref<8xf32> to memref<4xf32>
  return
}
