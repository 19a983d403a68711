// RUN: tegula-opt %s --egraph --check-semantics
!row = tensor<1x8xf32>
!tile = tensor<4x8xf32>
!flipped = tensor<8x4xf32>
!square = tensor<4x4xf32>

func.func @sinks(%s: f32, %row: !row) -> !tile {
  %0 = tile.splat %s : !tile
  %1 = math.exp %0 : !tile
  %2 = tile.broadcast %row : !row to !tile
  %3 = arith.mulf %2, %1 : !tile
  return %3 : !tile
}

func.func @cancels(%x: !tile) -> !tile {
  %0 = tile.transpose %x [1, 0] : !tile to !flipped
  %1 = arith.negf %0 : !flipped
  %2 = tile.transpose %1 [1, 0] : !flipped to !tile
  %3 = tile.reshape %2 : !tile to !flipped
  %4 = math.exp %3 : !flipped
  %5 = tile.reshape %4 : !flipped to !tile
  return %5 : !tile
}

func.func @reshape_does_not_undo_transpose(%x: !tile) -> !tile {
  %0 = tile.transpose %x [1, 0] : !tile to !flipped
  %1 = tile.reshape %0 : !flipped to !tile
  return %1 : !tile
}

func.func @only_fast_math_joins_a_dot(%a: !square, %b: !square, %c: !square) -> (!square, !square) {
  %zero = arith.constant dense<0.0> : !square
  %0 = tile.dot %a, %b, %zero fastmath<reassoc,nsz> : !square, !square to !square
  %fast = arith.addf %c, %0 fastmath<reassoc,nsz> : !square
  %1 = tile.dot %b, %a, %zero fastmath<reassoc,nsz> : !square, !square to !square
  %strict = arith.addf %c, %1 : !square
  return %fast, %strict : !square, !square
}

// The scalars gather, and the result is still `base + range < n`.
func.func @addresses(%a: i32, %b: i32, %n: tensor<64xi32>) -> (tensor<64xi32>, tensor<64xi1>) {
  %range = tile.range : tensor<64xi32>
  %0 = tile.splat %a : tensor<64xi32>
  %1 = tile.splat %b : tensor<64xi32>
  %2 = arith.addi %0, %range : tensor<64xi32>
  %3 = arith.addi %2, %1 : tensor<64xi32>
  %mask = arith.cmpi slt, %3, %n : tensor<64xi32>
  %four = arith.constant dense<4> : tensor<64xi32>
  %offsets = arith.muli %3, %four : tensor<64xi32>
  return %offsets, %mask : tensor<64xi32>, tensor<64xi1>
}

func.func @sinks_any_op(%p: !tile.ptr<f32>, %row: tensor<1x8xi32>, %mask: tensor<1x8xi1>, %n: i32)
    -> (tensor<4x8x!tile.ptr<f32>>, !tile, tensor<4x8xi32>) {
  %0 = tile.splat %p : tensor<4x8x!tile.ptr<f32>>
  %1 = tile.broadcast %row : tensor<1x8xi32> to tensor<4x8xi32>
  %pointers = tile.offset %0, %1 : tensor<4x8x!tile.ptr<f32>>, tensor<4x8xi32>
  %2 = tile.broadcast %mask : tensor<1x8xi1> to tensor<4x8xi1>
  %3 = arith.sitofp %1 : tensor<4x8xi32> to !tile
  %one = arith.constant dense<1.0> : !tile
  %picked = arith.select %2, %3, %one : tensor<4x8xi1>, !tile
  %4 = tile.splat %n : tensor<4x8xi32>
  %quotient = arith.divsi %1, %4 : tensor<4x8xi32>
  return %pointers, %picked, %quotient : tensor<4x8x!tile.ptr<f32>>, !tile, tensor<4x8xi32>
}

func.func @transposes_meet(%x: !tile, %y: !tile, %row: !row) -> (!tile, !flipped) {
  %0 = tile.transpose %x [1, 0] : !tile to !flipped
  %1 = tile.transpose %y [1, 0] : !tile to !flipped
  %2 = arith.subf %0, %1 : !flipped
  %3 = math.exp %2 : !flipped
  %4 = tile.transpose %3 [1, 0] : !flipped to !tile
  %5 = tile.broadcast %row : !row to !tile
  %6 = tile.transpose %5 [1, 0] : !tile to !flipped
  return %4, %6 : !tile, !flipped
}
