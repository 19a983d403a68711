// RUN: tegula-opt %s --dce
func.func private @use(i32)

// The counter's initial value is also the loops' lower bound, which must stay.
func.func @cycle_through_two_loops(%x: i32, %n: i32) {
  %start = arith.muli %x, %x : i32
  %0 = scf.for %i = %start to %n step %x iter_args(%outer = %start) -> i32 : i32 {
    %1 = scf.for %j = %start to %n step %x iter_args(%inner = %outer) -> i32 : i32 {
      func.call @use(%j) : (i32) -> ()
      %2 = arith.divsi %inner, %j : i32
      scf.yield %2 : i32
    }
    scf.yield %1 : i32
  }
  return
}

func.func @cycle_through_blocks(%x: i32, %n: i32) -> i32 {
  cf.br ^loop(%x, %x : i32, i32)
^loop(%unread: i32, %i: i32):
  %0 = arith.muli %unread, %i : i32
  %1 = arith.addi %i, %x : i32
  %more = arith.cmpi slt, %1, %n : i32
  cf.cond_br %more, ^loop(%0, %1 : i32, i32), ^exit(%0, %1 : i32, i32)
^exit(%ignored: i32, %last: i32):
  return %last : i32
}

func.func @reads_go_and_writes_stay(%p: !tile.ptr<i32>, %x: i32, %c: i1) {
  %0:2 = scf.if %c -> (i32, i32) {
    %1 = tile.load %p : !tile.ptr<i32>
    tile.store %x, %p : !tile.ptr<i32>
    scf.yield %1, %x : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  func.call @use(%0#1) : (i32) -> ()
  return
}
