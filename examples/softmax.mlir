// The softmax of each row of a row-major matrix with at most 1024 columns.
// Grid: rows.
//
// A row is read once, and stays in the tile from then on. It is padded with -inf, whose exponential adds nothing.
func.func @softmax(%input: !tile.ptr<f32>, %output: !tile.ptr<f32>, %columns: i64) {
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

  %lowest = arith.constant 0xFF800000 : f32
  %x = tile.read %X[%zero] padding %lowest : tensor<1024xf32>
  %max = tile.reduce %x axis 0 : tensor<1024xf32> to f32 (%a, %b) {
    %larger = arith.maxnumf %a, %b : f32
    tile.yield %larger : f32
  }
  %maxes = tile.splat %max : tensor<1024xf32>
  %shifted = arith.subf %x, %maxes : tensor<1024xf32>
  %weights = math.exp %shifted : tensor<1024xf32>
  %total = tile.reduce %weights axis 0 : tensor<1024xf32> to f32 (%a, %b) {
    %sum = arith.addf %a, %b : f32
    tile.yield %sum : f32
  }
  %unit = arith.constant 1.0 : f32
  %scale = arith.divf %unit, %total : f32
  %scales = tile.splat %scale : tensor<1024xf32>
  %y = arith.mulf %weights, %scales : tensor<1024xf32>
  tile.write %y, %Y[%zero] : tensor<1024xf32>
  return
}
