// Normalises each row of a row-major matrix with at most 1024 columns, then scales and shifts it.
// Grid: rows.
//
// The row is read twice: padded with zeros for its mean, and then with that mean, which adds nothing to its variance.
func.func private @mean(%x: tensor<1024xf32>, %count: i64) -> f32 {
  %total = tile.reduce %x axis 0 : tensor<1024xf32> to f32 (%a, %b) {
    %sum = arith.addf %a, %b : f32
    tile.yield %sum : f32
  }
  %divisor = arith.sitofp %count : i64 to f32
  %mean = arith.divf %total, %divisor : f32
  return %mean : f32
}

func.func @layer_norm(%input: !tile.ptr<f32>, %weight: !tile.ptr<f32>, %bias: !tile.ptr<f32>,
                      %output: !tile.ptr<f32>, %columns: i64, %epsilon: f32) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %widest = arith.constant 1024 : i64
  %fits = arith.cmpi sle, %columns, %widest : i64
  tile.assert %fits, "a row has more than 1024 columns" : i1

  %id = tile.program_id 0
  %row = arith.extsi %id : i32 to i64
  %start = arith.muli %row, %columns : i64
  %input_row = tile.offset %input, %start : !tile.ptr<f32>, i64
  %output_row = tile.offset %output, %start : !tile.ptr<f32>, i64
  %X = tile.view %input_row[%columns] strides [%one] : !tile.view<f32, 1>
  %Y = tile.view %output_row[%columns] strides [%one] : !tile.view<f32, 1>
  %W = tile.view %weight[%columns] strides [%one] : !tile.view<f32, 1>
  %B = tile.view %bias[%columns] strides [%one] : !tile.view<f32, 1>

  %x = tile.read %X[%zero] : tensor<1024xf32>
  %mean = call @mean(%x, %columns) : (tensor<1024xf32>, i64) -> f32
  %means = tile.splat %mean : tensor<1024xf32>
  %padded = tile.read %X[%zero] padding %mean : tensor<1024xf32>
  %centred = arith.subf %padded, %means : tensor<1024xf32>
  %squares = arith.mulf %centred, %centred : tensor<1024xf32>
  %variance = call @mean(%squares, %columns) : (tensor<1024xf32>, i64) -> f32
  %positive = arith.addf %variance, %epsilon : f32
  %scale = math.rsqrt %positive : f32

  %scales = tile.splat %scale : tensor<1024xf32>
  %normal = arith.mulf %centred, %scales : tensor<1024xf32>
  %w = tile.read %W[%zero] : tensor<1024xf32>
  %b = tile.read %B[%zero] : tensor<1024xf32>
  %y = math.fma %normal, %w, %b : tensor<1024xf32>
  tile.write %y, %Y[%zero] : tensor<1024xf32>
  return
}
