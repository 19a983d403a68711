// RUN: tegula-opt %s

func.func @memory(%base: !tile.ptr<f32>, %n: i64, %x: f32, %live: tensor<6xi1>) {
  %steps = tile.range from -2 : tensor<6xi32>
  %bases = tile.splat %base : tensor<6x!tile.ptr<f32>>
  %pointers = tile.offset %bases, %steps : tensor<6x!tile.ptr<f32>>, tensor<6xi32>
  %other = tile.splat %x : tensor<6xf32>
  %loaded = tile.load %pointers mask %live other %other volatile : tensor<6x!tile.ptr<f32>>
  tile.store %loaded, %pointers mask %live atomic release : tensor<6x!tile.ptr<f32>>
  %old = tile.atomic add %pointers, %loaded mask %live ordering relaxed scope system : tensor<6x!tile.ptr<f32>>
  %was = tile.compare_and_swap %base, %x, %x : !tile.ptr<f32>
  %view = tile.view %base[%n] strides [%n] : !tile.view<f32, 1>
  %read = tile.read %view[%n] padding %x : tensor<3xf32>
  tile.write %read, %view[%n] : tensor<3xf32>
  tile.barrier
  tile.assert %live, "a lane is dead" : tensor<6xi1>
  return
}

func.func @buffer(%base: !tile.ptr<f32>, %n: index) {
  %0 = tile.buffer %base[] : !tile.ptr<f32> to memref<4xf32>
  %1 = tile.buffer %base[%n] strides [%n] : !tile.ptr<f32> to memref<?x4xf32, strided<[?, 1]>>
  return
}

func.func @encodings(%a: tensor<4x2xf32, "rows">, %b: tensor<2x4xf32>, %c: tensor<4x4xf32, "sums">) {
  %0 = tile.dot %a, %b, %c precision tf32 : tensor<4x2xf32, "rows">, tensor<2x4xf32> to tensor<4x4xf32, "sums">
  %1 = tile.reduce %0 axis 1 : tensor<4x4xf32, "sums"> to tensor<4xf32, "column"> (%x, %y) {
    tile.yield %x : f32
  }
  return
}
