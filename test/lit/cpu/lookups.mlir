// RUN: tegula-opt %s --lower-buffers --canonicalize --vectorize --canonicalize --cse

// One load if the table counts up, and otherwise one for each lane.

func.func @look_up(%table: memref<64xi32>, %x: memref<99xf64>, %found: memref<64xf64>) {
  affine.for %i = 0 to 64 {
    %place = affine.load %table[%i] : memref<64xi32>
    %index = arith.index_cast %place : i32 to index
    %element = memref.load %x[%index] : memref<99xf64>
    affine.store %element, %found[%i] : memref<64xf64>
  } {schedule.mode = "vector", schedule.factor = 2}
  return
}

// The table has changed by the time of the load, so it cannot be read again.

func.func @overwritten(%table: memref<64xi32>, %x: memref<99xf64>, %found: memref<64xf64>, %mark: i32) {
  affine.for %i = 0 to 64 {
    %place = affine.load %table[%i] : memref<64xi32>
    affine.store %mark, %table[%i] : memref<64xi32>
    %index = arith.index_cast %place : i32 to index
    %element = memref.load %x[%index] : memref<99xf64>
    affine.store %element, %found[%i] : memref<64xf64>
  } {schedule.mode = "vector", schedule.factor = 2}
  return
}
