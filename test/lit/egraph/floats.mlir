// RUN: tegula-opt %s --egraph --check-semantics

func.func @exact(%x: f32, %y: f32, %half: f16) -> (f32, f32, f32, i1) {
  %0 = arith.negf %x : f32
  %1 = arith.negf %y : f32
  %product = arith.mulf %0, %1 : f32
  %four = arith.constant 4.0 : f32
  %quarter = arith.divf %x, %four : f32
  %2 = math.absf %0 : f32
  %square = arith.mulf %2, %2 : f32
  %3 = arith.extf %half : f16 to f32
  %is_number = arith.cmpf ord, %3, %3 : f32
  return %product, %quarter, %square, %is_number : f32, f32, f32, i1
}

func.func @strict(%x: f32, %y: f32, %z: f32) -> (f32, f32, f32, f32) {
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3.0 : f32
  %0 = arith.addf %x, %zero : f32
  %1 = arith.subf %x, %x : f32
  %2 = arith.divf %x, %three : f32
  %3 = arith.mulf %x, %y : f32
  %4 = arith.mulf %x, %z fastmath<reassoc,nsz> : f32
  %5 = arith.addf %3, %4 fastmath<reassoc,nsz> : f32
  return %0, %1, %2, %5 : f32, f32, f32, f32
}

func.func @flagged(%x: f32, %y: f32, %z: f32) -> (f32, f32, f32, f32) {
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3.0 : f32
  %0 = arith.addf %x, %zero fastmath<nsz> : f32
  %1 = arith.subf %x, %x fastmath<nnan> : f32
  %2 = arith.divf %x, %three fastmath<arcp> : f32
  %3 = arith.mulf %x, %y fastmath<reassoc,nsz> : f32
  %4 = arith.mulf %x, %z fastmath<reassoc,nsz> : f32
  %5 = arith.addf %3, %4 fastmath<reassoc,nsz> : f32
  return %0, %1, %2, %5 : f32, f32, f32, f32
}

func.func @constants_and_functions(%x: f32, %y: f32) -> (f32, f32) {
  %three = arith.constant 3.0 : f32
  %0 = arith.mulf %x, %three fastmath<reassoc> : f32
  %1 = arith.mulf %0, %y fastmath<reassoc> : f32
  %2 = arith.mulf %1, %three fastmath<reassoc> : f32
  %3 = math.exp %x fastmath<reassoc,afn> : f32
  %4 = math.exp %y fastmath<reassoc,afn> : f32
  %5 = arith.mulf %3, %4 fastmath<reassoc,afn> : f32
  return %2, %5 : f32, f32
}

func.func @one_reciprocal_for_a_row(%x: tensor<4x64xf32>, %sums: tensor<4x1xf32>) -> tensor<4x64xf32> {
  %0 = tile.broadcast %sums : tensor<4x1xf32> to tensor<4x64xf32>
  %1 = arith.divf %x, %0 fastmath<arcp> : tensor<4x64xf32>
  return %1 : tensor<4x64xf32>
}

func.func @zero_over_zero_is_not_one(%a: f32) -> (f32, f32) {
  %0 = arith.subf %a, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
  %1 = arith.divf %0, %0 fastmath<reassoc,nsz,arcp,contract,afn> : f32
  %2 = arith.subf %a, %a fastmath<fast> : f32
  %3 = arith.divf %2, %2 fastmath<fast> : f32
  return %1, %3 : f32, f32
}
