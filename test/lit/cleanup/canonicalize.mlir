// RUN: tegula-opt %s --canonicalize
func.func private @use(i32)

func.func @constants_are_shared_and_go_right(%x: i32, %c: i1) -> i32 {
  scf.if %c {
    %two = arith.constant 2 : i32
    %four = arith.addi %two, %two : i32
    func.call @use(%four) : (i32) -> ()
  } else {
  }
  %four = arith.constant 4 : i32
  %0 = arith.addi %four, %x : i32
  return %0 : i32
}

func.func @branches(%x: i32, %y: i32, %c: i1) -> (i32, i32, i32) {
  %false = arith.constant false
  scf.if %false {
    func.call @use(%x) : (i32) -> ()
  }
  %0:2 = scf.if %c -> (i32, i32) {
    scf.yield %x, %y : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  %1 = scf.while (%z = %x) : (i32) -> i32 {
    %square = arith.muli %z, %z : i32
    scf.condition(%false) %square : i32
  } do {
  ^bb0(%z: i32):
    scf.yield %z : i32
  }
  return %0#0, %0#1, %1 : i32, i32, i32
}

func.func @trips(%x: i32) -> (i32, i32, i32) {
  %minus = arith.constant -1 : i32
  %five = arith.constant 5 : i32
  %none = scf.for %i = %five to %minus step %five iter_args(%z = %x) -> i32 : i32 {
    scf.yield %i : i32
  }
  %many = scf.for unsigned %i = %five to %minus step %five iter_args(%z = %x) -> i32 : i32 {
    scf.yield %i : i32
  }
  %six = arith.constant 6 : i32
  %one = scf.for %i = %five to %six step %five iter_args(%z = %x) -> i32 : i32 {
    %0 = arith.muli %z, %i : i32
    scf.yield %0 : i32
  }
  return %none, %many, %one : i32, i32, i32
}

// The first value never changes, the second is never read, and the last two swap.
func.func @carried(%x: i32, %n: i32) -> (i32, i32) {
  %0:4 = scf.for %i = %x to %n step %x iter_args(%same = %x, %unread = %x, %a = %x, %b = %n) -> (i32, i32, i32, i32) : i32 {
    %next = arith.addi %unread, %same : i32
    scf.yield %same, %next, %b, %a : i32, i32, i32, i32
  }
  return %0#0, %0#2 : i32, i32
}

func.func @blocks(%x: i32, %y: i32) -> i32 {
  %true = arith.constant true
  cf.cond_br %true, ^taken(%x : i32), ^skipped
^skipped:
  cf.br ^exit(%y : i32)
^exit(%z: i32):
  return %z : i32
^taken(%w: i32):
  cf.br ^exit(%w : i32)
^unreachable:
  cf.br ^exit(%y : i32)
}
