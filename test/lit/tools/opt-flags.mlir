// RUN: tegula-opt %s -allow-unregistered-dialect -o %t/out.mlir
// RUN: cat %t/out.mlir | tegula-opt --allow-unregistered-dialect \
// RUN:   --mlir-print-op-generic --mlir-print-debuginfo
// RUN: not tegula-opt %s -o %t/never.mlir
// RUN: not tegula-opt %s --pass-pipeline='builtin.module(no-such-pass)' -o %t/never.mlir
// RUN: not tegula-opt absent.mlir -o %t/never.mlir
// RUN: not tegula-opt %s --allow-unregistered-dialect -o %t/absent/never.mlir
// RUN: ls %t

"other.op"() : () -> ()
