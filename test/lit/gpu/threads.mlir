// RUN: tegula-opt %s --gpu='num-warps=2 until=threads'
// RUN: tegula compile %s --target sm_80 | ptxas -arch sm_80 - -o /dev/null

// A sum of 128 elements on 64 threads: each loads a vector, lanes shuffle, and the two warps meet in shared memory.
func.func @sum(%in: !tile.ptr<i32> {tile.divisibility = 16}, %out: !tile.ptr<i32>) {
  %steps = tile.range : tensor<128xi32>
  %bases = tile.splat %in : tensor<128x!tile.ptr<i32>>
  %pointers = tile.offset %bases, %steps : tensor<128x!tile.ptr<i32>>, tensor<128xi32>
  %tile = tile.load %pointers : tensor<128x!tile.ptr<i32>>
  %total = tile.reduce %tile axis 0 : tensor<128xi32> to i32 (%a, %b) {
    %sum = arith.addi %a, %b : i32
    tile.yield %sum : i32
  }
  tile.store %total, %out : !tile.ptr<i32>
  return
}
