// RUN: tegula-opt %s --canonicalize --check-semantics
// RUN: tegula run %s --device interp --entry main
// RUN: tegula run %s --device cpu --entry main
func.func @divide(%n: index, %d: index) -> (index, index, index, index, i1, i32) {
  %zero = index.constant 0
  %same = index.add %zero, %n
  %up = index.ceildivs %same, %d
  %down = index.floordivs %n, %d
  %rest = index.rems %n, %d
  %larger = index.maxu %n, %d
  %less = index.cmp slt(%n, %d)
  %narrow = index.casts %n : index to i32
  return %up, %down, %rest, %larger, %less, %narrow : index, index, index, index, i1, i32
}

func.func @main() -> (index, index, index, index, i1, i32, index, i1) {
  %n = index.constant -7
  %d = index.constant 2
  %0:6 = call @divide(%n, %d) : (index, index) -> (index, index, index, index, i1, i32)
  %bits = index.sizeof
  %yes = index.bool.constant true
  return %0#0, %0#1, %0#2, %0#3, %0#4, %0#5, %bits, %yes : index, index, index, index, i1, i32, index, i1
}
