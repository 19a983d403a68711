// RUN: tegula-opt %s --fast-math

func.func @main(%x: f32, %n: i32) -> (f32, i32) {
  %0 = arith.mulf %x, %x fastmath<nnan> : f32
  %1 = math.exp %0 : f32
  %2 = arith.addi %n, %n : i32
  return %1, %2 : f32, i32
}

func.func @dots(%x: tensor<2x2xf32>, %n: tensor<2x2xi32>) -> (tensor<2x2xf32>, tensor<2x2xi32>) {
  %0 = tile.dot %x, %x, %x precision tf32 fastmath<ninf> : tensor<2x2xf32>, tensor<2x2xf32> to tensor<2x2xf32>
  %1 = tile.dot %n, %n, %n : tensor<2x2xi32>, tensor<2x2xi32> to tensor<2x2xi32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xi32>
}
