// C = A B, for row-major A (m x k), B (k x n) and C (m x n). Each program computes one BM x BN tile of C.
//
// tegula.constant BM = 128, 16, 32, 64, 256
// tegula.constant BN = 128, 16, 32, 64, 256
// tegula.constant BK = 32, 16, 64, 128, 256
// tegula.grid cdiv(%m, BM), cdiv(%n, BN)
func.func @matmul(%a: !tile.ptr<f32>, %b: !tile.ptr<f32>, %c: !tile.ptr<f32>, %m: i64, %n: i64, %k: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %depth = arith.constant ${BK} : i64
  %height = arith.constant ${BM} : i64
  %width = arith.constant ${BN} : i64
  %A = tile.view %a[%m, %k] strides [%k, %one] : !tile.view<f32, 2>
  %B = tile.view %b[%k, %n] strides [%n, %one] : !tile.view<f32, 2>
  %C = tile.view %c[%m, %n] strides [%n, %one] : !tile.view<f32, 2>
  %x = tile.program_id 0
  %y = tile.program_id 1
  %i = arith.extsi %x : i32 to i64
  %j = arith.extsi %y : i32 to i64
  %row = arith.muli %i, %height : i64
  %column = arith.muli %j, %width : i64
  %zeros = arith.constant dense<0.0> : tensor<${BM}x${BN}xf32>
  %product = scf.for %at = %zero to %k step %depth iter_args(%sum = %zeros) -> tensor<${BM}x${BN}xf32> : i64 {
    %left = tile.read %A[%row, %at] : tensor<${BM}x${BK}xf32>
    %right = tile.read %B[%at, %column] : tensor<${BK}x${BN}xf32>
    %next = tile.dot %left, %right, %sum : tensor<${BM}x${BK}xf32>, tensor<${BK}x${BN}xf32> to tensor<${BM}x${BN}xf32>
    scf.yield %next : tensor<${BM}x${BN}xf32>
  }
  tile.write %product, %C[%row, %column] : tensor<${BM}x${BN}xf32>
  return
}
