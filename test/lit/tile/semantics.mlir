// Shapes need not be powers of two.
// RUN: tegula run %s --device interp --entry shapes
// RUN: tegula run %s --device interp --entry products
// RUN: not tegula run %s --device interp --entry stray

func.func @shapes() {
  %line = tile.range : tensor<6xi32>
  %box = tile.reshape %line : tensor<6xi32> to tensor<2x3xi32>
  %turned = tile.transpose %box [1, 0] : tensor<2x3xi32> to tensor<3x2xi32>
  %top, %bottom = tile.split %turned : tensor<3x2xi32> to tensor<3xi32>
  %middle = tile.slice %line [2] : tensor<6xi32> to tensor<3xi32>
  %picked = tile.gather %middle[%middle] axis 0 : tensor<3xi32>, tensor<3xi32> to tensor<3xi32>
  %first = tile.scan %bottom axis 0 reverse : tensor<3xi32> (%so_far, %next) {
    tile.yield %so_far : i32
  }
  tile.print "top {}, bottom {}, middle {}, picked {}, first {}", %top, %bottom, %middle, %picked, %first
      : tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>
  return
}

func.func @products() {
  %a = arith.constant dense<[[1, -2, 3], [127, 127, 127]]> : tensor<2x3xi8>
  %b = arith.constant dense<[[1], [10], [100]]> : tensor<3x1xi8>
  %c = arith.constant dense<1000> : tensor<2x1xi32>
  %d = tile.dot %a, %b, %c : tensor<2x3xi8>, tensor<3x1xi8> to tensor<2x1xi32>
  %sum = tile.reduce %d axis 0 : tensor<2x1xi32> to tensor<1xi32> (%x, %y) {
    %0 = arith.addi %x, %y : i32
    tile.yield %0 : i32
  }
  %total = tile.extract %sum : tensor<1xi32>
  tile.print "{} of {}", %d, %total : tensor<2x1xi32>, i32
  return
}

// Only the last load touches memory.
func.func @stray() {
  %zero = arith.constant 0 : i64
  %false = arith.constant false
  %null = tile.cast %zero : i64 to !tile.ptr<f32>
  %masked = tile.load %null mask %false : !tile.ptr<f32>
  %empty = tile.view %null[%zero] strides [%zero] : !tile.view<f32, 1>
  %padded = tile.read %empty[%zero] : tensor<2xf32>
  %bad = tile.load %null : !tile.ptr<f32>
  return
}
