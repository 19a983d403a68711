// RUN: tegula-opt %s --graph-optimize=target=cpu

!square = tensor<256x256xf32>
!column = tensor<256x1xf32>

// Two products with a vector replace a product of matrices, but only with `reassoc`.
func.func @chain(%a: !square, %b: !square, %v: !column) -> (!column, !column) {
  %0 = graph.matmul %a, %b fastmath<reassoc> : !square, !square to !square
  %1 = graph.matmul %0, %v fastmath<reassoc> : !square, !column to !column
  %2 = graph.matmul %b, %a : !square, !square to !square
  %3 = graph.matmul %2, %v : !square, !column to !column
  return %1, %3 : !column, !column
}

!any = tensor<?x?xi32>

// Three transposes cancel, on dynamic shapes too.
func.func @transposes(%a: !any, %b: !any) -> !any {
  %0 = graph.transpose %a [1, 0] : !any to !any
  %1 = graph.transpose %b [1, 0] : !any to !any
  %2 = graph.matmul %0, %1 : !any, !any to !any
  %3 = graph.transpose %2 [1, 0] : !any to !any
  return %3 : !any
}

func.func @factor(%a: !any, %b: !any, %c: !any) -> !any {
  %0 = graph.matmul %a, %b : !any, !any to !any
  %1 = graph.matmul %a, %c : !any, !any to !any
  %2 = arith.addi %0, %1 : !any
  return %2 : !any
}

// The exponential is taken before its operand is repeated.
func.func @sink(%row: tensor<256xf32>) -> !square {
  %0 = graph.broadcast %row along [0] : tensor<256xf32> to !square
  %1 = math.exp %0 : !square
  return %1 : !square
}
