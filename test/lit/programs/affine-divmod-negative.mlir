// On negative values floordiv rounds down, ceildiv rounds up and mod stays non-negative, before and after simplification.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-simplify-structures --canonicalize | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-simplify-structures --canonicalize | tegula run - --entry main --device cpu

func.func @kernel(%x: index) {
  %f = affine.apply affine_map<(d) -> (d floordiv 5)>(%x)
  %c = affine.apply affine_map<(d) -> (d ceildiv 5)>(%x)
  %m = affine.apply affine_map<(d) -> (d mod 5)>(%x)
  // The variable cancels, leaving (-3 floordiv 6) mod 6, where the quotient equals its own quotient.
  %k = affine.apply affine_map<(d) -> (((d * 2 - (d + 1) * 2 - 1) floordiv 6) mod 6)>(%x)
  // Looks like the expansion of a mod but is not one: divisor and multiplier differ.
  %n = affine.apply affine_map<(d) -> (d - (d floordiv 4) * 3)>(%x)
  %fi = arith.index_cast %f : index to i64
  %ci = arith.index_cast %c : index to i64
  %mi = arith.index_cast %m : index to i64
  %ki = arith.index_cast %k : index to i64
  %ni = arith.index_cast %n : index to i64
  vector.print %fi : i64
  vector.print %ci : i64
  vector.print %mi : i64
  vector.print %ki : i64
  vector.print %ni : i64
  return
}
func.func @main() {
  %a = arith.constant -13 : index
  %b = arith.constant -10 : index
  func.call @kernel(%a) : (index) -> ()
  func.call @kernel(%b) : (index) -> ()
  return
}
