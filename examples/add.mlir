// sum = x + y, for vectors of `size` elements.
// Grid: ceil(size / 1024).
//
// Each program takes 1024 elements, through a tile of pointers. The mask keeps the last one within the vectors.
func.func @add(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>, %sum: !tile.ptr<f32>, %size: i32) {
  %block = arith.constant 1024 : i32
  %id = tile.program_id 0
  %start = arith.muli %id, %block : i32
  %starts = tile.splat %start : tensor<1024xi32>
  %lanes = tile.range : tensor<1024xi32>
  %offsets = arith.addi %starts, %lanes : tensor<1024xi32>
  %sizes = tile.splat %size : tensor<1024xi32>
  %live = arith.cmpi slt, %offsets, %sizes : tensor<1024xi32>

  %x_base = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %x_pointers = tile.offset %x_base, %offsets : tensor<1024x!tile.ptr<f32>>, tensor<1024xi32>
  %left = tile.load %x_pointers mask %live : tensor<1024x!tile.ptr<f32>>
  %y_base = tile.splat %y : tensor<1024x!tile.ptr<f32>>
  %y_pointers = tile.offset %y_base, %offsets : tensor<1024x!tile.ptr<f32>>, tensor<1024xi32>
  %right = tile.load %y_pointers mask %live : tensor<1024x!tile.ptr<f32>>

  %result = arith.addf %left, %right : tensor<1024xf32>
  %sum_base = tile.splat %sum : tensor<1024x!tile.ptr<f32>>
  %sum_pointers = tile.offset %sum_base, %offsets : tensor<1024x!tile.ptr<f32>>, tensor<1024xi32>
  tile.store %result, %sum_pointers mask %live : tensor<1024x!tile.ptr<f32>>
  return
}
