// RUN: tegula-opt %s --canonicalize --check-semantics --check-inputs 2

func.func @round_trip(%v: vector<2x3xf32>) -> vector<6xf32> {
  %0 = vector.transpose %v, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  %1 = vector.shape_cast %0 : vector<3x2xf32> to vector<6xf32>
  %2 = vector.shuffle %1, %1 [0, 2, 4, 1, 3, 5] : vector<6xf32>, vector<6xf32>
  return %2 : vector<6xf32>
}

func.func @filled(%v: vector<2xf32>, %x: f32, %y: f32) -> (vector<2xf32>, f32) {
  %0 = vector.insert %x, %v [0] : f32 into vector<2xf32>
  %1 = vector.insert %y, %0 [1] : f32 into vector<2xf32>
  %2:2 = vector.to_elements %1 : vector<2xf32>
  return %1, %2#1 : vector<2xf32>, f32
}

func.func @whole_mask(%a: memref<8xf32>, %other: vector<4xf32>) -> vector<4xf32> {
  %c4 = arith.constant 4 : index
  %mask = vector.create_mask %c4 : vector<4xi1>
  %0 = vector.maskedload %a[%c4], %mask, %other : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %0 : vector<4xf32>
}

func.func @forwarded(%t: tensor<8xf32>, %v: vector<4xf32>, %pad: f32) -> vector<4xf32> {
  %c2 = arith.constant 2 : index
  %0 = vector.transfer_write %v, %t[%c2] : vector<4xf32>, tensor<8xf32>
  %1 = vector.transfer_read %0[%c2], %pad : tensor<8xf32>, vector<4xf32>
  return %1 : vector<4xf32>
}
