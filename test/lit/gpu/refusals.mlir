// RUN: tegula-opt %s --split-input-file --verify-diagnostics --simt-assign-layouts --simt-allocate-shared --convert-tile-to-gpu

func.func @large(%x: f32) {
  %tile = tile.splat %x : tensor<256x256xf32>
  // expected-error @+1 {{needs 270336 bytes of shared memory here, but sm_80 has 166912}}
  %thin = tile.splat %x : tensor<256x8xf32>
  %product = tile.dot %tile, %thin, %thin : tensor<256x256xf32>, tensor<256x8xf32> to tensor<256x8xf32>
  return
}

// -----

func.func @huge(%x: f32) {
  // expected-error @+1 {{each thread would hold 2048 elements}}
  %tile = tile.splat %x : tensor<1025x513xf32>
  return
}

// -----

// expected-error @+1 {{cannot return a value}}
func.func @result(%x: f32) -> f32 {
  return %x : f32
}

// -----

// expected-error @+1 {{takes numbers and pointers, not memref<4xf32>}}
func.func @buffer(%x: memref<4xf32>) {
  return
}

// -----

func.func @recursive() {
  // expected-error @+1 {{`func.call` has no GPU lowering}}
  call @recursive() : () -> ()
  return
}

// -----

func.func @incomplete(%x: f32) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  // expected-error @+1 {{has no valid layout}}
  %tile = tile.splat %x : tensor<4xf32, #simt.layout<lanes = [1, 0, 0, 0, 0]>>
  return
}

// -----

!square = tensor<2x2xf32, #simt.layout<lanes = [1, 2, 0, 0, 0]>>

func.func @moving(%x: f32) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %tile = tile.splat %x : !square
  // expected-error @+1 {{the layouts of this `tile.transpose` do not agree}}
  %turned = tile.transpose %tile [1, 0] : !square to !square
  return
}

// -----

!ring = !simt.ring<2, tensor<4xf32, #simt.layout<offsets = [1, 2]>>>

func.func @chosen_ring(%which: i1) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %ring = simt.ring : !ring
  // expected-error @+1 {{on a GPU, `arith.select` cannot take this !simt.ring}}
  %chosen = arith.select %which, %ring, %ring : !ring
  return
}

// -----

!ring = !simt.ring<2, tensor<4xf16, #simt.layout<offsets = [1, 2]>>>
!pointers = tensor<4x!tile.ptr<f16>, #simt.layout<lanes = [1, 2, 0, 0, 0]>>

func.func @narrow_copy(%x: !tile.ptr<f16>, %slot: i32) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %ring = simt.ring : !ring
  %pointers = tile.splat %x : !pointers
  // expected-error @+1 {{must move runs of 4, 8 or 16 bytes}}
  simt.copy %pointers into %ring[%slot] : !pointers, !ring
  return
}
