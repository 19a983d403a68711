// RUN: tegula reduce %s --test 'grep -q arith.muli'
// RUN: not tegula reduce %s --test 'grep -q arith.divsi'
// RUN: not tegula reduce %s -p cse
// Blocks, branches, loops, callers and attributes all go, as long as the script is content.
func.func private @inner(%x: i32, %flag: i1) -> i32 attributes {note = "unused"} {
  cf.cond_br %flag, ^left(%x : i32), ^right
^left(%start: i32):
  %last = scf.while (%n = %start) : (i32) -> i32 {
    %more = arith.cmpi slt, %n, %x : i32
    scf.condition(%more) %n : i32
  } do {
  ^bb0(%n: i32):
    %square = arith.muli %n, %n : i32
    scf.yield %square : i32
  }
  cf.br ^join(%last : i32)
^right:
  %twice = arith.addi %x, %x : i32
  cf.br ^join(%twice : i32)
^join(%result: i32):
  return %result : i32
}

func.func @main(%x: i32, %flag: i1) {
  %got = call @inner(%x, %flag) : (i32, i1) -> i32
  vector.print %got : i32
  return
}
