// RUN: tegula-opt %s --tile-sink-increments --canonicalize

// An increment under a condition, in a loop whose two halves hand the tile to each other.
func.func @conditional(%tile: tensor<8xi32>, %n: i32, %skip: i1) -> tensor<8xi32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %out:2 = scf.while (%i = %n, %x = %tile) : (i32, tensor<8xi32>) -> (i32, tensor<8xi32>) {
    %more = arith.cmpi sgt, %i, %zero : i32
    scf.condition(%more) %i, %x : i32, tensor<8xi32>
  } do {
  ^bb0(%i: i32, %x: tensor<8xi32>):
    %next = scf.if %skip -> (tensor<8xi32>) {
      scf.yield %x : tensor<8xi32>
    } else {
      %step = tile.splat %i : tensor<8xi32>
      %moved = arith.subi %x, %step : tensor<8xi32>
      scf.yield %moved : tensor<8xi32>
    }
    %fewer = arith.subi %i, %one : i32
    scf.yield %fewer, %next : i32, tensor<8xi32>
  }
  return %out#1 : tensor<8xi32>
}

// Each element moves by its own amount, so the tile stays.
func.func @uneven(%tile: tensor<8xi32>, %n: i32) -> tensor<8xi32> {
  %range = tile.range : tensor<8xi32>
  %one = arith.constant 1 : i32
  %out = scf.for %i = %one to %n step %one iter_args(%x = %tile) -> (tensor<8xi32>) : i32 {
    %next = arith.addi %x, %range : tensor<8xi32>
    scf.yield %next : tensor<8xi32>
  }
  return %out : tensor<8xi32>
}
