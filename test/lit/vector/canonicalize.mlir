// RUN: tegula-opt %s --canonicalize

func.func @extract(%x: f32, %y: f32) -> (f32, f32, f32) {
  %c1 = arith.constant 1 : index
  %splat = vector.from_elements %x, %x, %x : vector<3xf32>
  %first = vector.insert %y, %splat [%c1] : f32 into vector<3xf32>
  %second = vector.insert %x, %first [2] : f32 into vector<3xf32>
  %pair = vector.from_elements %x, %y : vector<2xf32>
  %0 = vector.extract %second[0] : f32 from vector<3xf32>
  %1 = vector.extract %second[1] : f32 from vector<3xf32>
  %2 = vector.extract %pair[%c1] : f32 from vector<2xf32>
  return %0, %1, %2 : f32, f32, f32
}

// An insert at a position that is not known may have replaced the lane.
func.func @unknown_position(%v: vector<4xf32>, %x: f32, %i: index) -> f32 {
  %inserted = vector.insert %x, %v [%i] : f32 into vector<4xf32>
  %0 = vector.extract %inserted[0] : f32 from vector<4xf32>
  return %0 : f32
}

func.func @there_and_back(%v: vector<2xf32>, %w: vector<2xf32>) -> vector<2xf32> {
  %second = vector.shuffle %w, %v [2, 3] : vector<2xf32>, vector<2xf32>
  %bits = vector.bitcast %second : vector<2xf32> to vector<1xi64>
  %back = vector.bitcast %bits : vector<1xi64> to vector<2xf32>
  %x = vector.extract %back[1] : f32 from vector<2xf32>
  %same = vector.insert %x, %back [1] : f32 into vector<2xf32>
  return %same : vector<2xf32>
}
