// The source of `version_1_grid.bundle`: the grid's slots, scratch memory, promises, formulas and a launch record.
//
// Each program has 256 numbers, in the grid's row-major order. It adds their sum and `step * (x + 10 * y)` to each.
// tegula.grid 3, size(%data, 0) / 3
// tegula.require %step > 0 && size(%data) % 768 == 0
func.func @grid(%data: !tile.ptr<i32> {tile.divisibility = 16 : i32}, %step: i32 {tile.divisibility = 4 : i32}) {
  %ten = arith.constant 10 : i32
  %x = tile.program_id 0
  %y = tile.program_id 1
  %width = tile.num_programs 0
  %tens = arith.muli %y, %ten : i32
  %id = arith.addi %x, %tens : i32
  %scaled = arith.muli %id, %step : i32
  %row = arith.muli %y, %width : i32
  %place = arith.addi %row, %x : i32
  %size = arith.constant 256 : i32
  %start = arith.muli %place, %size : i32
  %first = tile.offset %data, %start : !tile.ptr<i32>, i32
  %firsts = tile.splat %first : tensor<256x!tile.ptr<i32>>
  %lanes = tile.range : tensor<256xi32>
  %pointers = tile.offset %firsts, %lanes : tensor<256x!tile.ptr<i32>>, tensor<256xi32>
  %numbers = tile.load %pointers : tensor<256x!tile.ptr<i32>>
  %sum = tile.reduce %numbers axis 0 : tensor<256xi32> to i32 (%a, %b) {
    %both = arith.addi %a, %b : i32
    tile.yield %both : i32
  }
  %extra = arith.addi %sum, %scaled : i32
  %extras = tile.splat %extra : tensor<256xi32>
  %results = arith.addi %numbers, %extras : tensor<256xi32>
  tile.store %results, %pointers : tensor<256x!tile.ptr<i32>>
  return
}
