// RUN: tegula-opt %s
func.func private @declared(i32 {tile.divisibility = 16}) -> (f32, i1)

func.func @structured(%a: index, %n: i32, %c: i1) -> i32 attributes {no_inline} {
  scf.for %i = %a to %a step %a {
    scf.if %c {
      %0:2 = func.call @declared(%n) : (i32) -> (f32, i1)
    }
  } {note}
  %sum = scf.for unsigned %i = %n to %n step %n iter_args(%x = %n) -> i32 : i32 {
    %0 = scf.if %c -> i32 {
      scf.yield %x : i32
    } else {
      scf.yield %i : i32
    }
    scf.yield %0 : i32
  }
  %last:2 = scf.while (%x = %sum) : (i32) -> (i32, index) {
    scf.condition(%c) %x, %a : i32, index
  } do {
  ^bb0(%x: i32, %y: index):
    scf.yield %x : i32
  } attributes {note}
  %picked = scf.execute_region -> i32 no_inline {
    cf.cond_br %c, ^one(%n : i32), ^two
  ^one(%x: i32):
    scf.yield %x : i32
  ^two:
    cf.assert %c, "unreachable"
    cf.br ^one(%last#0 : i32)
  }
  return %picked : i32
}
