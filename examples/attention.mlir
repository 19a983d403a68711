// O = softmax(scale Q K') V for each head, in arrays of heads x length x 64.
// Grid: ceil(length / 64), heads.
//
// Each program takes 64 queries through the keys, 64 at a time, so the matrix of scores is never stored. It keeps each
// query's highest score and total weight so far, and scales down what it has summed whenever the highest score rises.
!Tile = tensor<64x64xf32>
!Column = tensor<64xf32>

// Repeats each element along its row.
func.func private @spread(%x: !Column) -> !Tile {
  %column = tile.reshape %x : !Column to tensor<64x1xf32>
  %tile = tile.broadcast %column : tensor<64x1xf32> to !Tile
  return %tile : !Tile
}

// Sets all but the first `count` columns to -inf.
func.func private @keep_columns(%x: !Tile, %count: i64) -> !Tile {
  %lanes = tile.range : tensor<64xi64>
  %counts = tile.splat %count : tensor<64xi64>
  %live = arith.cmpi slt, %lanes, %counts : tensor<64xi64>
  %row = tile.reshape %live : tensor<64xi1> to tensor<1x64xi1>
  %mask = tile.broadcast %row : tensor<1x64xi1> to tensor<64x64xi1>
  %lowest = arith.constant dense<0xFF800000> : !Tile
  %kept = arith.select %mask, %x, %lowest : tensor<64x64xi1>, !Tile
  return %kept : !Tile
}

func.func @attention(%q: !tile.ptr<f32>, %k: !tile.ptr<f32>, %v: !tile.ptr<f32>, %o: !tile.ptr<f32>,
                     %length: i64, %scale: f32) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %side = arith.constant 64 : i64
  %x = tile.program_id 0
  %y = tile.program_id 1
  %block = arith.extsi %x : i32 to i64
  %head = arith.extsi %y : i32 to i64
  %first = arith.muli %block, %side : i64
  %head_size = arith.muli %length, %side : i64
  %start = arith.muli %head, %head_size : i64
  %q_head = tile.offset %q, %start : !tile.ptr<f32>, i64
  %k_head = tile.offset %k, %start : !tile.ptr<f32>, i64
  %v_head = tile.offset %v, %start : !tile.ptr<f32>, i64
  %o_head = tile.offset %o, %start : !tile.ptr<f32>, i64
  %Q = tile.view %q_head[%length, %side] strides [%side, %one] : !tile.view<f32, 2>
  %K = tile.view %k_head[%length, %side] strides [%side, %one] : !tile.view<f32, 2>
  %V = tile.view %v_head[%length, %side] strides [%side, %one] : !tile.view<f32, 2>
  %O = tile.view %o_head[%length, %side] strides [%side, %one] : !tile.view<f32, 2>

  %unscaled = tile.read %Q[%first, %zero] : !Tile
  %scales = tile.splat %scale : !Tile
  %queries = arith.mulf %unscaled, %scales : !Tile
  %zeros = arith.constant dense<0.0> : !Tile
  %nothing = arith.constant dense<0.0> : !Column
  %lowest = arith.constant dense<0xFF800000> : !Column
  %last:3 = scf.for %at = %zero to %length step %side
      iter_args(%sum = %zeros, %total = %nothing, %highest = %lowest) -> (!Tile, !Column, !Column) : i64 {
    %keys = tile.read %K[%at, %zero] : !Tile
    %transposed = tile.transpose %keys [1, 0] : !Tile to !Tile
    %products = tile.dot %queries, %transposed, %zeros : !Tile, !Tile to !Tile
    %remaining = arith.subi %length, %at : i64
    %scores = func.call @keep_columns(%products, %remaining) : (!Tile, i64) -> !Tile

    %highest_here = tile.reduce %scores axis 1 : !Tile to !Column (%a, %b) {
      %larger = arith.maxnumf %a, %b : f32
      tile.yield %larger : f32
    }
    %next_highest = arith.maxnumf %highest, %highest_here : !Column
    %shift = func.call @spread(%next_highest) : (!Column) -> !Tile
    %shifted = arith.subf %scores, %shift : !Tile
    %weights = math.exp %shifted : !Tile
    %total_here = tile.reduce %weights axis 1 : !Tile to !Column (%a, %b) {
      %added = arith.addf %a, %b : f32
      tile.yield %added : f32
    }

    %drop = arith.subf %highest, %next_highest : !Column
    %decay = math.exp %drop : !Column
    %next_total = math.fma %total, %decay, %total_here : !Column
    %decays = func.call @spread(%decay) : (!Column) -> !Tile
    %decayed = arith.mulf %sum, %decays : !Tile
    %values = tile.read %V[%at, %zero] : !Tile
    %next_sum = tile.dot %weights, %values, %decayed : !Tile, !Tile to !Tile
    scf.yield %next_sum, %next_total, %next_highest : !Tile, !Column, !Column
  }
  %totals = call @spread(%last#1) : (!Column) -> !Tile
  %result = arith.divf %last#0, %totals : !Tile
  tile.write %result, %O[%first, %zero] : !Tile
  return
}
