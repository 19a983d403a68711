// sum = x + y, for vectors of `size` elements. Each program takes BLOCK of them.
//
// tegula.constant BLOCK = 1024, 256, 512, 2048, 4096, 8192
// tegula.grid cdiv(%size, BLOCK)
func.func @add(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>, %sum: !tile.ptr<f32>, %size: i32) {
  %block = arith.constant ${BLOCK} : i32
  %id = tile.program_id 0
  %start = arith.muli %id, %block : i32
  %starts = tile.splat %start : tensor<${BLOCK}xi32>
  %lanes = tile.range : tensor<${BLOCK}xi32>
  %offsets = arith.addi %starts, %lanes : tensor<${BLOCK}xi32>
  %sizes = tile.splat %size : tensor<${BLOCK}xi32>
  %live = arith.cmpi slt, %offsets, %sizes : tensor<${BLOCK}xi32>

  %x_base = tile.splat %x : tensor<${BLOCK}x!tile.ptr<f32>>
  %x_pointers = tile.offset %x_base, %offsets : tensor<${BLOCK}x!tile.ptr<f32>>, tensor<${BLOCK}xi32>
  %left = tile.load %x_pointers mask %live : tensor<${BLOCK}x!tile.ptr<f32>>
  %y_base = tile.splat %y : tensor<${BLOCK}x!tile.ptr<f32>>
  %y_pointers = tile.offset %y_base, %offsets : tensor<${BLOCK}x!tile.ptr<f32>>, tensor<${BLOCK}xi32>
  %right = tile.load %y_pointers mask %live : tensor<${BLOCK}x!tile.ptr<f32>>

  %result = arith.addf %left, %right : tensor<${BLOCK}xf32>
  %sum_base = tile.splat %sum : tensor<${BLOCK}x!tile.ptr<f32>>
  %sum_pointers = tile.offset %sum_base, %offsets : tensor<${BLOCK}x!tile.ptr<f32>>, tensor<${BLOCK}xi32>
  tile.store %result, %sum_pointers mask %live : tensor<${BLOCK}x!tile.ptr<f32>>
  return
}
