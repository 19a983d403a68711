// A mistake in a file of rules is shown in its line.
// RUN: split-file %s %t
// RUN: not tegula-opt %t/empty.mlir --egraph=rules=%t/syntax.rules
// RUN: not tegula-opt %t/empty.mlir --egraph=rules=%t/op.rules
// RUN: not tegula-opt %t/empty.mlir --egraph=rules=%t/reversed.rules
// RUN: not tegula-opt %t/empty.mlir --egraph=rules=%t/types.rules
// RUN: not tegula-opt %t/empty.mlir --egraph=rules=%t/flag.rules
// RUN: not tegula-opt %t/empty.mlir --egraph=rules=%t/names.rules

//--- empty.mlir
func.func @empty() {
  return
}

//--- syntax.rules
# The first rule is right.
x + 0 => x
x * 1 -> x

//--- op.rules
tile.transpos(x, order = [0]) => x

//--- reversed.rules
(x + y) - y <=> x + 0

//--- types.rules
x * 0.0 => 0 if nnan and nsz

//--- flag.rules
(x * 2) / 2 => x if nws

//--- names.rules
unit: x + 0 => x
unit: x * 1 => x
