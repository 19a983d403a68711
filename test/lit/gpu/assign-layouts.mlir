// RUN: tegula-opt %s --split-input-file --simt-assign-layouts='num-warps=1'

// Both accesses move four elements at once. The range is copied into each layout that wants it, so only the data moves.
func.func @transpose(%in: !tile.ptr<f16> {tile.divisibility = 16}, %out: !tile.ptr<f16> {tile.divisibility = 16}) {
  %steps = tile.range : tensor<128xi32>
  %bases = tile.splat %in : tensor<128x!tile.ptr<f16>>
  %sources = tile.offset %bases, %steps : tensor<128x!tile.ptr<f16>>, tensor<128xi32>
  %line = tile.load %sources : tensor<128x!tile.ptr<f16>>
  %matrix = tile.reshape %line : tensor<128xf16> to tensor<8x16xf16>
  %turned = tile.transpose %matrix [1, 0] : tensor<8x16xf16> to tensor<16x8xf16>
  %result = tile.reshape %turned : tensor<16x8xf16> to tensor<128xf16>
  %starts = tile.splat %out : tensor<128x!tile.ptr<f16>>
  %targets = tile.offset %starts, %steps : tensor<128x!tile.ptr<f16>>, tensor<128xi32>
  tile.store %result, %targets : tensor<128x!tile.ptr<f16>>
  return
}

// -----

// A loop carries its tile in the layout of the dot inside it, and the operand goes to shared memory once.
func.func @powers(%n: index, %x: f32) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %factor = tile.splat %x : tensor<8x8xf32>
  %total = scf.for %i = %zero to %n step %one iter_args(%sum = %factor) -> tensor<8x8xf32> {
    %next = tile.dot %factor, %factor, %sum : tensor<8x8xf32>, tensor<8x8xf32> to tensor<8x8xf32>
    scf.yield %next : tensor<8x8xf32>
  }
  tile.print "{}", %total : tensor<8x8xf32>
  return
}
