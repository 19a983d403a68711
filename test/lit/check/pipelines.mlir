// RUN: tegula-opt %s --cpu --check-semantics --check-inputs 12 -o %t/cpu.mlir
// RUN: tegula equiv %s %t/cpu.mlir --check-inputs 12
// RUN: tegula-opt %s --gpu=num-warps=1 --check-semantics --check-inputs 4 -o %t/gpu.mlir
// A kernel can be followed through every stage, though its parameters change type and its sum changes order.
func.func @row_sums(%in: !tile.ptr<f32>, %out: !tile.ptr<f32>, %size: i32) {
  %row = tile.program_id 0
  %start = arith.muli %row, %size : i32
  %first = tile.offset %in, %start : !tile.ptr<f32>, i32
  %lanes = tile.range : tensor<32xi32>
  %sizes = tile.splat %size : tensor<32xi32>
  %live = arith.cmpi slt, %lanes, %sizes : tensor<32xi32>
  %base = tile.splat %first : tensor<32x!tile.ptr<f32>>
  %pointers = tile.offset %base, %lanes : tensor<32x!tile.ptr<f32>>, tensor<32xi32>
  %values = tile.load %pointers mask %live : tensor<32x!tile.ptr<f32>>
  %powers = math.exp %values : tensor<32xf32>
  %sum = tile.reduce %powers axis 0 : tensor<32xf32> to f32 (%a, %b) {
    %both = arith.addf %a, %b : f32
    tile.yield %both : f32
  }
  %cell = tile.offset %out, %row : !tile.ptr<f32>, i32
  tile.store %sum, %cell : !tile.ptr<f32>
  return
}
