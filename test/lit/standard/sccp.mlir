// RUN: tegula-opt %s --sccp --check-semantics
// Only guessing that %x stays 1 shows that the second arm never runs.
func.func @round_a_loop(%n: i8) -> i8 {
  %one = arith.constant 1 : i8
  %last = scf.for %i = %one to %n step %one iter_args(%x = %one) -> i8 : i8 {
    %same = arith.cmpi eq, %x, %one : i8
    %next = scf.if %same -> i8 {
      scf.yield %x : i8
    } else {
      scf.yield %i : i8
    }
    scf.yield %next : i8
  }
  return %last : i8
}

// Two edges to one block, of which only one is taken.
func.func @one_edge(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  cf.switch %two : i32, [default: ^exit(%x : i32), 2: ^exit(%two : i32)]
^exit(%y: i32):
  %square = arith.muli %y, %y : i32
  return %square : i32
}

// The zeros compare equal, but are not the same constant.
func.func @signed_zeros(%c: i1) -> f32 {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  cf.cond_br %c, ^exit(%plus : f32), ^exit(%minus : f32)
^exit(%zero: f32):
  return %zero : f32
}
