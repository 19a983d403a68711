// RUN: tegula-opt %s --inline --dce --cse --mlir-print-ir-before=cse --mlir-print-local-scope -o %t
// RUN: tegula-opt %s --inline --dce --cse --mlir-print-ir-after-all --mlir-print-ir-after-change -o %t
// RUN: tegula-opt %s --inline --canonicalize --mlir-pass-statistics -o %t
// RUN: tegula-opt %s --view-op-graph=max-label-len=12 -o %t
// RUN: not tegula-opt %s --cse --mlir-print-ir-after=csee
// RUN: not tegula-opt %s -canonicalise 2>&1 | grep similar

func.func @f(%x: i32) -> i32 {
  %unused = arith.muli %x, %x : i32
  cf.br ^next(%x : i32)
^next(%y: i32):
  return %y : i32
}
