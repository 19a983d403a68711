// RUN: tegula-opt %s --tile-infer-views | grep -E "tile.(load|store|read|write)"

// Only the first of these accesses can be a view.
func.func @kept(%x: !tile.ptr<i32>, %start: i32, %far: i64, %values: tensor<8xi32>) -> tensor<8xi32> {
  %base = tile.splat %x : tensor<8x!tile.ptr<i32>>
  %range = tile.range : tensor<8xi32>
  %starts = tile.splat %start : tensor<8xi32>
  %row = tile.offset %base, %range : tensor<8x!tile.ptr<i32>>, tensor<8xi32>
  %four = arith.constant dense<4> : tensor<8xi32>

  %promised = arith.addi %starts, %range overflow<nsw> : tensor<8xi32>
  %box = arith.cmpi slt, %promised, %four : tensor<8xi32>
  tile.store %values, %row mask %box : tensor<8x!tile.ptr<i32>>

  // If the sum wraps, the mask is true again after it was false.
  %index = arith.addi %starts, %range : tensor<8xi32>
  %no_box = arith.cmpi slt, %index, %four : tensor<8xi32>
  tile.store %values, %row mask %no_box : tensor<8x!tile.ptr<i32>>

  // Every element goes to one place.
  tile.store %values, %base : tensor<8x!tile.ptr<i32>>

  // Eight bits wrap within reach.
  %bytes = arith.trunci %index : tensor<8xi32> to tensor<8xi8>
  %narrow = tile.offset %base, %bytes : tensor<8x!tile.ptr<i32>>, tensor<8xi8>
  tile.store %values, %narrow : tensor<8x!tile.ptr<i32>>

  // A 64-bit stride may put neighbours 2^31 elements apart.
  %wide = arith.extsi %index : tensor<8xi32> to tensor<8xi64>
  %fars = tile.splat %far : tensor<8xi64>
  %product = arith.muli %wide, %fars : tensor<8xi64>
  %apart = tile.offset %base, %product : tensor<8x!tile.ptr<i32>>, tensor<8xi64>
  tile.store %values, %apart : tensor<8x!tile.ptr<i32>>

  %padded = tile.load %row mask %box other %values : tensor<8x!tile.ptr<i32>>
  %watched = tile.load %row volatile : tensor<8x!tile.ptr<i32>>
  return %padded : tensor<8xi32>
}
