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
