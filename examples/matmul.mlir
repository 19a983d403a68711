// C = A B, for row-major A (m x k), B (k x n) and C (m x n).
// Grid: ceil(m / 128), ceil(n / 128).
//
// Each program computes one 128 x 128 tile of C. A view pads reads and clips writes, so any sizes will do.
func.func @matmul(%a: !tile.ptr<f32>, %b: !tile.ptr<f32>, %c: !tile.ptr<f32>, %m: i64, %n: i64, %k: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %depth = arith.constant 32 : i64
  %side = arith.constant 128 : i64
  %A = tile.view %a[%m, %k] strides [%k, %one] : !tile.view<f32, 2>
  %B = tile.view %b[%k, %n] strides [%n, %one] : !tile.view<f32, 2>
  %C = tile.view %c[%m, %n] strides [%n, %one] : !tile.view<f32, 2>
  %x = tile.program_id 0
  %y = tile.program_id 1
  %i = arith.extsi %x : i32 to i64
  %j = arith.extsi %y : i32 to i64
  %row = arith.muli %i, %side : i64
  %column = arith.muli %j, %side : i64
  %zeros = arith.constant dense<0.0> : tensor<128x128xf32>
  %product = scf.for %at = %zero to %k step %depth iter_args(%sum = %zeros) -> tensor<128x128xf32> : i64 {
    %left = tile.read %A[%row, %at] : tensor<128x32xf32>
    %right = tile.read %B[%at, %column] : tensor<32x128xf32>
    %next = tile.dot %left, %right, %sum : tensor<128x32xf32>, tensor<32x128xf32> to tensor<128x128xf32>
    scf.yield %next : tensor<128x128xf32>
  }
  tile.write %product, %C[%row, %column] : tensor<128x128xf32>
  return
}
