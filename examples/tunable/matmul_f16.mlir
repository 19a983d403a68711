// C = A B on tensor cores, for row-major `f16` A (m x k), B (k x n) and C (m x n), with sums in `f32`.
//
// tegula.constant BM = 128, 32, 64, 256
// tegula.constant BN = 128, 32, 64, 256
// tegula.constant BK = 64, 32, 128
// tegula.require BM * BN <= 32768 // The sums must fit in a block's registers.
// tegula.grid cdiv(%m, BM), cdiv(%n, BN)
func.func @matmul_f16(%a: !tile.ptr<f16> {tile.divisibility = 16}, %b: !tile.ptr<f16> {tile.divisibility = 16},
                      %c: !tile.ptr<f16> {tile.divisibility = 16},
                      %m: i64, %n: i64 {tile.divisibility = 8}, %k: i64 {tile.divisibility = 8}) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %depth = arith.constant ${BK} : i64
  %height = arith.constant ${BM} : i64
  %width = arith.constant ${BN} : i64
  %A = tile.view %a[%m, %k] strides [%k, %one] : !tile.view<f16, 2>
  %B = tile.view %b[%k, %n] strides [%n, %one] : !tile.view<f16, 2>
  %C = tile.view %c[%m, %n] strides [%n, %one] : !tile.view<f16, 2>
  %x = tile.program_id 0
  %y = tile.program_id 1
  %i = arith.extsi %x : i32 to i64
  %j = arith.extsi %y : i32 to i64
  %row = arith.muli %i, %height : i64
  %column = arith.muli %j, %width : i64
  %zeros = arith.constant dense<0.0> : tensor<${BM}x${BN}xf32>
  %product = scf.for %at = %zero to %k step %depth iter_args(%sum = %zeros) -> tensor<${BM}x${BN}xf32> : i64 {
    %left = tile.read %A[%row, %at] : tensor<${BM}x${BK}xf16>
    %right = tile.read %B[%at, %column] : tensor<${BK}x${BN}xf16>
    %next = tile.dot %left, %right, %sum : tensor<${BM}x${BK}xf16>, tensor<${BK}x${BN}xf16> to tensor<${BM}x${BN}xf32>
    scf.yield %next : tensor<${BM}x${BN}xf32>
  }
  %rounded = arith.truncf %product : tensor<${BM}x${BN}xf32> to tensor<${BM}x${BN}xf16>
  tile.write %rounded, %C[%row, %column] : tensor<${BM}x${BN}xf16>
  return
}
