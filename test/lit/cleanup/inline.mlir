// RUN: tegula-opt %s --inline
// RUN: tegula-opt %s --inline --mlir-print-debuginfo | grep -m1 -o "callsite.*"
func.func private @square(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}

func.func private @early_return(%x: i32, %c: i1) -> i32 {
  cf.cond_br %c, ^early, ^late
^early:
  return %x : i32
^late:
  %0 = call @square(%x) : (i32) -> i32
  return %0 : i32
}

func.func private @ping(%x: i32) {
  call @pong(%x) : (i32) -> ()
  return
}

func.func private @pong(%x: i32) {
  %0 = call @square(%x) : (i32) -> i32
  call @ping(%0) : (i32) -> ()
  return
}

func.func private @kept() attributes {no_inline} {
  return
}

func.func private @unused_recursion() {
  call @unused_recursion() : () -> ()
  return
}

func.func @main(%x: i32, %c: i1) {
  %0 = call @early_return(%x, %c) : (i32, i1) -> i32
  scf.if %c {
    %1 = func.call @early_return(%0, %c) : (i32, i1) -> i32
    func.call @ping(%1) : (i32) -> ()
  }
  call @kept() : () -> ()
  return
}
