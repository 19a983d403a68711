// RUN: tegula-opt %s --canonicalize --lower-affine --cse --check-semantics
func.func @split(%i: index, %n: index) -> (index, index, index, index) {
  %c4 = arith.constant 4 : index
  %0:4 = affine.delinearize_index %i into (%n, 1, %c4) : index, index, index, index
  return %0#0, %0#1, %0#2, %0#3 : index, index, index, index
}

func.func @there_and_back(%i: index, %j: index) -> (index, index, index) {
  %0:2 = affine.delinearize_index %i into (5, 3) : index, index
  %1 = affine.linearize_index [%0#0, %0#1] by (3) : index
  %2 = affine.linearize_index disjoint [%i, %j] by (8) : index
  %3:2 = affine.delinearize_index %2 into (8) : index, index
  return %1, %3#0, %3#1 : index, index, index
}

func.func @like_terms(%i: index, %j: index) -> index {
  %0 = affine.min affine_map<(d0, d1) -> (d0 + d1 * 2 - d0 - d1, d1, 9, 7)>(%i, %j)
  return %0 : index
}
