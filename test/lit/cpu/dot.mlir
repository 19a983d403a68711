// RUN: tegula-opt %s --tile-to-affine="vector-bits=128 vector-registers=8" --canonicalize --cse
// RUN: tegula run %s --device interp
// RUN: tegula-opt %s --cpu=until=affine | tegula run - --device interp
// RUN: tegula-opt %s --cpu=until=vector | tegula run - --device interp
// RUN: tegula run %s

// [[0, 1, 2], [3, 4, 5]] times [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]] ends in 3 * 3 + 4 * 7 + 5 * 11 = 92.
func.func @last_product() -> f32 {
  %six = tile.range : tensor<6xi32>
  %twelve = tile.range : tensor<12xi32>
  %left = tile.reshape %six : tensor<6xi32> to tensor<2x3xi32>
  %right = tile.reshape %twelve : tensor<12xi32> to tensor<3x4xi32>
  %a = arith.sitofp %left : tensor<2x3xi32> to tensor<2x3xf32>
  %b = arith.sitofp %right : tensor<3x4xi32> to tensor<3x4xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x4xf32>
  %c = tile.dot %a, %b, %zeros : tensor<2x3xf32>, tensor<3x4xf32> to tensor<2x4xf32>
  %corner = tile.slice %c [1, 3] : tensor<2x4xf32> to tensor<1x1xf32>
  %last = tile.extract %corner : tensor<1x1xf32>
  return %last : f32
}
