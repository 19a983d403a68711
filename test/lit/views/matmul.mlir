// RUN: tegula-opt %s --tile-sink-increments --tile-infer-views --canonicalize --cse

// The left operand of a matmul: a carried tile of pointers, a run-time stride, and a bound on each axis.
func.func @panels(%a: !tile.ptr<f32>, %m: i32, %k: i32) -> tensor<32x16xf32> {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %c32 = arith.constant 32 : i32
  %zeros = arith.constant dense<0.0> : tensor<32x16xf32>
  %step = arith.constant dense<16> : tensor<32x16xi32>
  %id = tile.program_id 0
  %top = arith.muli %id, %c32 : i32
  %tops = tile.splat %top : tensor<32xi32>
  %r32 = tile.range : tensor<32xi32>
  %r16 = tile.range : tensor<16xi32>
  %row = arith.addi %tops, %r32 : tensor<32xi32>
  %rows = tile.reshape %row : tensor<32xi32> to tensor<32x1xi32>
  %columns = tile.reshape %r16 : tensor<16xi32> to tensor<1x16xi32>
  %ks = tile.splat %k : tensor<32x1xi32>
  %starts = arith.muli %rows, %ks : tensor<32x1xi32>
  %down = tile.broadcast %starts : tensor<32x1xi32> to tensor<32x16xi32>
  %across = tile.broadcast %columns : tensor<1x16xi32> to tensor<32x16xi32>
  %offsets = arith.addi %down, %across : tensor<32x16xi32>
  %base = tile.splat %a : tensor<32x16x!tile.ptr<f32>>
  %first = tile.offset %base, %offsets : tensor<32x16x!tile.ptr<f32>>, tensor<32x16xi32>
  %ms = tile.splat %m : tensor<32x1xi32>
  %in_rows = arith.cmpi slt, %rows, %ms : tensor<32x1xi32>
  %live_rows = tile.broadcast %in_rows : tensor<32x1xi1> to tensor<32x16xi1>
  %out:2 = scf.for %done = %c0 to %k step %c16 iter_args(%sum = %zeros, %p = %first)
      -> (tensor<32x16xf32>, tensor<32x16x!tile.ptr<f32>>) : i32 {
    %left = arith.subi %k, %done : i32
    %lefts = tile.splat %left : tensor<32x16xi32>
    %live_columns = arith.cmpi sgt, %lefts, %across : tensor<32x16xi32>
    %live = arith.andi %live_rows, %live_columns : tensor<32x16xi1>
    %panel = tile.load %p mask %live : tensor<32x16x!tile.ptr<f32>>
    %total = arith.addf %sum, %panel : tensor<32x16xf32>
    %next = tile.offset %p, %step : tensor<32x16x!tile.ptr<f32>>, tensor<32x16xi32>
    scf.yield %total, %next : tensor<32x16xf32>, tensor<32x16x!tile.ptr<f32>>
  }
  return %out#0 : tensor<32x16xf32>
}
