// RUN: tegula-opt %s --simt-guard-remainders --simt-measure-accesses | grep -e require -e load

func.func @wrap(%x: !tile.ptr<f32> {tile.divisibility = 16}, %n: i32 {tile.divisibility = 16}) {
  %size = arith.constant 64 : i32
  %id = tile.program_id 0
  %range = tile.range : tensor<64xi32>
  %ns = tile.splat %n : tensor<64xi32>
  %xs = tile.splat %x : tensor<64x!tile.ptr<f32>>

  // Only an overflow makes this start negative.
  %start = arith.muli %id, %size : i32
  %starts = tile.splat %start : tensor<64xi32>
  %index = arith.addi %starts, %range : tensor<64xi32>
  %wrapped = arith.remsi %index, %ns : tensor<64xi32>
  %pointers = tile.offset %xs, %wrapped : tensor<64x!tile.ptr<f32>>, tensor<64xi32>
  %wide = tile.load %pointers : tensor<64x!tile.ptr<f32>>

  // This one is negative in the first program.
  %before = arith.subi %start, %size : i32
  %befores = tile.splat %before : tensor<64xi32>
  %earlier = arith.addi %befores, %range : tensor<64xi32>
  %signed = arith.remsi %earlier, %ns : tensor<64xi32>
  %others = tile.offset %xs, %signed : tensor<64x!tile.ptr<f32>>, tensor<64xi32>
  %narrow = tile.load %others : tensor<64x!tile.ptr<f32>>
  return
}
