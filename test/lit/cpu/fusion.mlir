// RUN: tegula-opt %s --split-input-file --tile-to-affine --canonicalize --cse

// A chain from one buffer to another is one nest, with no scratch memory.
func.func @chain(%in: !tile.ptr<f32>, %out: !tile.ptr<f32>, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %from = tile.view %in[%n] strides [%one] : !tile.view<f32, 1>
  %to = tile.view %out[%n] strides [%one] : !tile.view<f32, 1>
  %x = tile.read %from[%zero] : tensor<512xf32>
  %y = math.exp %x : tensor<512xf32>
  %z = arith.mulf %x, %y : tensor<512xf32>
  tile.write %z, %to[%zero] : tensor<512xf32>
  return
}

// -----

// The tile is read whole before any of it is overwritten, so there are two nests.
func.func @shift_in_place(%buffer: !tile.ptr<f32>) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %size = arith.constant 65 : i64
  %view = tile.view %buffer[%size] strides [%one] : !tile.view<f32, 1>
  %x = tile.read %view[%zero] : tensor<64xf32>
  tile.write %x, %view[%one] : tensor<64xf32>
  return
}

// -----

// A carried tile has one buffer, and is updated in place.
func.func @accumulate(%out: !tile.ptr<i32>, %trips: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %range = tile.range : tensor<8xi32>
  %total = scf.for %i = %c0 to %trips step %c1 iter_args(%sum = %range) -> tensor<8xi32> {
    %next = arith.muli %sum, %sum : tensor<8xi32>
    scf.yield %next : tensor<8xi32>
  }
  %largest = tile.reduce %total axis 0 : tensor<8xi32> to i32 (%a, %b) {
    %max = arith.maxsi %a, %b : i32
    tile.yield %max : i32
  }
  tile.store %largest, %out : !tile.ptr<i32>
  return
}
