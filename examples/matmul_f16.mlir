// C = A B on tensor cores, for row-major `f16` A (m x k), B (k x n) and C (m x n), with sums in `f32`.
// Grid: ceil(m / 128), ceil(n / 128).
//
// The promises of divisibility are what let a GPU move 16 bytes at a time, or whole tiles on Hopper.
func.func @matmul_f16(%a: !tile.ptr<f16> {tile.divisibility = 16}, %b: !tile.ptr<f16> {tile.divisibility = 16},
                      %c: !tile.ptr<f16> {tile.divisibility = 16},
                      %m: i64, %n: i64 {tile.divisibility = 8}, %k: i64 {tile.divisibility = 8}) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %depth = arith.constant 64 : i64
  %side = arith.constant 128 : i64
  %A = tile.view %a[%m, %k] strides [%k, %one] : !tile.view<f16, 2>
  %B = tile.view %b[%k, %n] strides [%n, %one] : !tile.view<f16, 2>
  %C = tile.view %c[%m, %n] strides [%n, %one] : !tile.view<f16, 2>
  %x = tile.program_id 0
  %y = tile.program_id 1
  %i = arith.extsi %x : i32 to i64
  %j = arith.extsi %y : i32 to i64
  %row = arith.muli %i, %side : i64
  %column = arith.muli %j, %side : i64
  %zeros = arith.constant dense<0.0> : tensor<128x128xf32>
  %product = scf.for %at = %zero to %k step %depth iter_args(%sum = %zeros) -> tensor<128x128xf32> : i64 {
    %left = tile.read %A[%row, %at] : tensor<128x64xf16>
    %right = tile.read %B[%at, %column] : tensor<64x128xf16>
    %next = tile.dot %left, %right, %sum : tensor<128x64xf16>, tensor<64x128xf16> to tensor<128x128xf32>
    scf.yield %next : tensor<128x128xf32>
  }
  %rounded = arith.truncf %product : tensor<128x128xf32> to tensor<128x128xf16>
  tile.write %rounded, %C[%row, %column] : tensor<128x128xf16>
  return
}
