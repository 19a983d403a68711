// RUN: tegula-opt %s --fast-math

func.func @main(%x: f32, %n: i32) -> (f32, i32) {
  %0 = arith.mulf %x, %x fastmath<nnan> : f32
  %1 = math.exp %0 : f32
  %2 = arith.addi %n, %n : i32
  return %1, %2 : f32, i32
}
