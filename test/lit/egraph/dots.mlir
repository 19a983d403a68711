// RUN: tegula-opt %s --egraph --check-semantics
!square = tensor<8x8xi32>
!wide = tensor<4x16xi32>
!tall = tensor<16x4xi32>
!big = tensor<16x16xi32>

func.func @long_chain(%m0: tensor<8x8xi32>, %m1: tensor<8x8xi32>, %m2: tensor<8x8xi32>, %m3: tensor<8x8xi32>, %m4: tensor<8x1xi32>) -> tensor<8x1xi32> {
  %zero1 = arith.constant dense<0> : tensor<8x8xi32>
  %1 = tile.dot %m0, %m1, %zero1 : tensor<8x8xi32>, tensor<8x8xi32> to tensor<8x8xi32>
  %zero2 = arith.constant dense<0> : tensor<8x8xi32>
  %2 = tile.dot %1, %m2, %zero2 : tensor<8x8xi32>, tensor<8x8xi32> to tensor<8x8xi32>
  %zero3 = arith.constant dense<0> : tensor<8x8xi32>
  %3 = tile.dot %2, %m3, %zero3 : tensor<8x8xi32>, tensor<8x8xi32> to tensor<8x8xi32>
  %zero4 = arith.constant dense<0> : tensor<8x1xi32>
  %4 = tile.dot %3, %m4, %zero4 : tensor<8x8xi32>, tensor<8x1xi32> to tensor<8x1xi32>
  return %4 : tensor<8x1xi32>
}

func.func @float_chain(%m0: tensor<16x2xf32>, %m1: tensor<2x16xf32>, %m2: tensor<16x2xf32>) -> tensor<16x2xf32> {
  %zero1 = arith.constant dense<0.0> : tensor<16x16xf32>
  %1 = tile.dot %m0, %m1, %zero1 fastmath<reassoc> : tensor<16x2xf32>, tensor<2x16xf32> to tensor<16x16xf32>
  %zero2 = arith.constant dense<0.0> : tensor<16x2xf32>
  %2 = tile.dot %1, %m2, %zero2 fastmath<reassoc> : tensor<16x16xf32>, tensor<16x2xf32> to tensor<16x2xf32>
  return %2 : tensor<16x2xf32>
}

func.func @strict_chain(%m0: tensor<16x2xf32>, %m1: tensor<2x16xf32>, %m2: tensor<16x2xf32>) -> tensor<16x2xf32> {
  %zero1 = arith.constant dense<0.0> : tensor<16x16xf32>
  %1 = tile.dot %m0, %m1, %zero1 : tensor<16x2xf32>, tensor<2x16xf32> to tensor<16x16xf32>
  %zero2 = arith.constant dense<0.0> : tensor<16x2xf32>
  %2 = tile.dot %1, %m2, %zero2 : tensor<16x16xf32>, tensor<16x2xf32> to tensor<16x2xf32>
  return %2 : tensor<16x2xf32>
}

// The first product wraps at 8 bits, and the second does not.
func.func @narrow_chain(%a: tensor<8x2xi8>, %b: tensor<2x8xi8>, %c: tensor<8x2xi8>, %d: tensor<8x2xi32>) -> tensor<8x2xi32> {
  %zero = arith.constant dense<0> : tensor<8x8xi8>
  %0 = tile.dot %a, %b, %zero : tensor<8x2xi8>, tensor<2x8xi8> to tensor<8x8xi8>
  %1 = tile.dot %0, %c, %d : tensor<8x8xi8>, tensor<8x2xi8> to tensor<8x2xi32>
  return %1 : tensor<8x2xi32>
}

func.func @factors_and_adds(%a: !square, %b: !square, %c: !square, %d: !square) -> !square {
  %zero = arith.constant dense<0> : !square
  %0 = tile.dot %a, %b, %zero : !square, !square to !square
  %1 = tile.dot %a, %c, %zero : !square, !square to !square
  %2 = arith.addi %0, %1 : !square
  %3 = arith.addi %d, %2 : !square
  return %3 : !square
}

func.func @scales_the_smallest(%a: !tall, %b: !wide, %s: i32) -> (!big, tensor<4x4xi32>) {
  %zero = arith.constant dense<0> : !big
  %0 = tile.dot %a, %b, %zero : !tall, !wide to !big
  %1 = tile.splat %s : !big
  %2 = arith.muli %0, %1 : !big
  %three = arith.constant dense<3> : !wide
  %3 = arith.muli %b, %three : !wide
  %small = arith.constant dense<0> : tensor<4x4xi32>
  %4 = tile.dot %3, %a, %small : !wide, !tall to tensor<4x4xi32>
  return %2, %4 : !big, tensor<4x4xi32>
}

func.func @transposes(%a: !tall, %b: !wide) -> !big {
  %zero = arith.constant dense<0> : !big
  %0 = tile.transpose %b [1, 0] : !wide to !tall
  %1 = tile.transpose %a [1, 0] : !tall to !wide
  %2 = tile.dot %0, %1, %zero : !tall, !wide to !big
  %3 = tile.transpose %2 [1, 0] : !big to !big
  return %3 : !big
}
