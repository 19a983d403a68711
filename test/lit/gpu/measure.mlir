// RUN: tegula-opt %s --simt-measure-accesses=target=sm_90 | grep -e '@' -e 'simt\.' -e load

// The bound is a multiple of 16, so 16 neighbours share one comparison, and each 4 are one vector.
func.func @row(%x: !tile.ptr<f32> {tile.divisibility = 16}, %n: i32 {tile.divisibility = 16}) {
  %range = tile.range : tensor<256xi32>
  %ns = tile.splat %n : tensor<256xi32>
  %live = arith.cmpi slt, %range, %ns : tensor<256xi32>
  %at = arith.addi %ns, %range : tensor<256xi32>
  %xs = tile.splat %x : tensor<256x!tile.ptr<f32>>
  %pointers = tile.offset %xs, %at : tensor<256x!tile.ptr<f32>>, tensor<256xi32>
  %row = tile.load %pointers mask %live : tensor<256x!tile.ptr<f32>>
  // The offsets may wrap among the masked elements, so the first gives no address for the others.
  %late = arith.cmpi sge, %range, %ns : tensor<256xi32>
  %rest = tile.load %pointers mask %late : tensor<256x!tile.ptr<f32>>
  %old = tile.atomic add %pointers, %row : tensor<256x!tile.ptr<f32>>
  %first = tile.load %pointers volatile : tensor<256x!tile.ptr<f32>>
  return
}

// Every third element still shares sectors. A hint widens the vectors, but gives no stride.
func.func @hinted(%x: !tile.ptr<f16> {tile.divisibility = 16}, %indices: !tile.ptr<i32>) {
  %range = tile.range : tensor<64xi32>
  %three = arith.constant dense<3> : tensor<64xi32>
  %thirds = arith.muli %range, %three : tensor<64xi32>
  %starts = tile.splat %indices : tensor<64x!tile.ptr<i32>>
  %places = tile.offset %starts, %thirds : tensor<64x!tile.ptr<i32>>, tensor<64xi32>
  %loaded = tile.load %places : tensor<64x!tile.ptr<i32>>
  %at = simt.hint %loaded {contiguity = array<i64: 64>, divisibility = array<i64: 4>} : tensor<64xi32>
  %xs = tile.splat %x : tensor<64x!tile.ptr<f16>>
  %pointers = tile.offset %xs, %at : tensor<64x!tile.ptr<f16>>, tensor<64xi32>
  %row = tile.load %pointers : tensor<64x!tile.ptr<f16>>
  return
}
