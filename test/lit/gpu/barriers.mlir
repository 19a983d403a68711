// RUN: tegula-opt %s --split-input-file --simt-allocate-shared --simt-place-barriers

// Distinct buffers need no barrier, nor do two reads. A write after a read does, and so does the next iteration's read.
func.func @global(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>, %n: index) attributes {nvvm.reqntid = array<i32: 64, 1, 1>} {
  %0 = tile.load %x : !tile.ptr<f32>
  tile.store %0, %y : !tile.ptr<f32>
  scf.for %i = %n to %n step %n {
    %1 = tile.load %x : !tile.ptr<f32>
    tile.store %1, %x : !tile.ptr<f32>
  }
  return
}

// -----

!held = tensor<4xf32, #simt.layout<lanes = [1, 2, 0, 0, 0]>>
!stored = tensor<4xf32, #simt.layout<offsets = [1, 2]>>

// The first buffer lives until the loop ends. The third takes its place, once its readers have finished.
func.func @buffers(%x: f32, %n: index) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %tile = tile.splat %x : !held
  %first = simt.convert %tile : !held to !stored
  scf.for %i = %n to %n step %n {
    %0 = simt.convert %first : !stored to !held
    %second = simt.convert %0 : !held to !stored
    %1 = simt.convert %second : !stored to !held
  }
  %third = simt.convert %tile : !held to !stored
  return
}

// -----

!held = tensor<64xf32, #simt.layout<lanes = [1, 2, 4, 8, 16], warps = [32]>>

// Small scratch buffers take turns, so the barrier inside each reduction is all that these need.
func.func @scratch(%x: f32, %n: index) attributes {nvvm.reqntid = array<i32: 64, 1, 1>} {
  %tile = tile.splat %x : !held
  scf.for %i = %n to %n step %n {
    %0 = tile.reduce %tile axis 0 : !held to f32 (%a, %b) { tile.yield %a : f32 }
    %1 = tile.reduce %tile axis 0 : !held to f32 (%a, %b) { tile.yield %a : f32 }
  }
  return
}

// -----

!ring = !simt.ring<1, tensor<8x8xf32, #simt.layout<offsets = [1, 2, 4, 8, 16, 36]>>>
!stored = tensor<8x8xf32, #simt.layout<offsets = [1, 2, 4, 8, 16, 36]>>
!held = tensor<8x8xf32, #simt.layout<registers = [1], lanes = [2, 4, 8, 16, 32]>>

// A signal shows a bulk copy to every thread, but the next copy needs a fence after their reads. The ring is aligned, and
// the memory of signals is reused only once they are released.
func.func @proxy(%x: !tile.ptr<f32>, %n: i64, %slot: i32) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %view = tile.view %x[%n, %n] strides [%n, %n] : !tile.view<f32, 2>
  %kept = simt.signals : !simt.signals<1>
  %signals = simt.signals : !simt.signals<1>
  %ring = simt.ring : !ring
  scf.for %i = %n to %n step %n : i64 {
    simt.expect %signals[%slot] bytes 256 : !simt.signals<1>
    simt.bulk_read %view[%n, %n] into %ring[%slot] signal %signals : !ring
    simt.await %signals[%slot] parity %slot : !simt.signals<1>
    %tile = simt.slot %ring[%slot] : !ring
    %read = simt.convert %tile : !stored to !held
  }
  simt.release %signals : !simt.signals<1>
  %later = simt.signals : !simt.signals<1>
  return
}
