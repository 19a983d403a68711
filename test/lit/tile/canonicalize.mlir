// RUN: tegula-opt %s --canonicalize

func.func @splat(%x: f32) -> tensor<3x4xf32> {
  %0 = tile.splat %x : tensor<4xf32>
  %1 = tile.reshape %0 : tensor<4xf32> to tensor<1x4xf32>
  %2 = tile.broadcast %1 : tensor<1x4xf32> to tensor<3x4xf32>
  return %2 : tensor<3x4xf32>
}

func.func @merged(%x: tensor<2x3x4xf32>, %y: tensor<8xf32>) -> (tensor<3x2x4xf32>, tensor<2xf32>, tensor<8xf32>) {
  %0 = tile.transpose %x [1, 2, 0] : tensor<2x3x4xf32> to tensor<3x4x2xf32>
  %1 = tile.transpose %0 [0, 2, 1] : tensor<3x4x2xf32> to tensor<3x2x4xf32>
  %2 = tile.slice %y [1] : tensor<8xf32> to tensor<5xf32>
  %3 = tile.slice %2 [3] : tensor<5xf32> to tensor<2xf32>
  %4 = tile.join %y, %y : tensor<8xf32> to tensor<8x2xf32>
  %5, %6 = tile.split %4 : tensor<8x2xf32> to tensor<8xf32>
  return %1, %3, %6 : tensor<3x2x4xf32>, tensor<2xf32>, tensor<8xf32>
}

// It keeps the type, but moves the elements.
func.func @square(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = tile.transpose %x [1, 0] : tensor<2x2xf32> to tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// The two offsets of %n stay apart, since their sum could wrap.
func.func @accesses(%p: !tile.ptr<i32>, %n: i32) {
  %true = arith.constant true
  %false = arith.constant false
  %zero = arith.constant 0 : i32
  %0 = tile.offset %p, %zero : !tile.ptr<i32>, i32
  %1 = tile.offset %0, %n : !tile.ptr<i32>, i32
  %2 = tile.offset %1, %n : !tile.ptr<i32>, i32
  %3 = tile.load %2 mask %true other %n : !tile.ptr<i32>
  %4 = tile.load %2 mask %false other %3 : !tile.ptr<i32>
  %unused = tile.load %p volatile : !tile.ptr<i32>
  tile.store %n, %p mask %false : !tile.ptr<i32>
  tile.store %4, %p mask %true : !tile.ptr<i32>
  return
}
