// RUN: tegula-opt %s --cse
func.func private @use(i32, i32)

func.func @operands_and_flags(%x: i32, %y: i32) -> (i32, i32, i32, i32, i32) {
  %0 = arith.addi %x, %y : i32
  %swapped = arith.addi %y, %x : i32
  %flagged = arith.addi %x, %y overflow<nsw> : i32
  %1 = arith.subi %x, %y : i32
  %2 = arith.subi %y, %x : i32
  return %0, %swapped, %flagged, %1, %2 : i32, i32, i32, i32, i32
}

func.func @dominance(%x: i32, %c: i1) -> (i32, i32) {
  %0 = arith.addi %x, %x : i32
  cf.cond_br %c, ^side, ^join
^side:
  %1 = arith.muli %x, %x : i32
  func.call @use(%0, %1) : (i32, i32) -> ()
  cf.br ^join
^join:
  %2 = arith.addi %x, %x : i32
  %3 = arith.muli %x, %x : i32
  return %2, %3 : i32, i32
}

// Only the second load goes: the one in the loop follows the last iteration's store.
func.func @reads(%p: !tile.ptr<i32>, %q: !tile.ptr<i32>, %n: i32) -> (i32, i32, i32) {
  %0 = tile.load %p : !tile.ptr<i32>
  %1 = tile.load %p : !tile.ptr<i32>
  scf.for %i = %n to %0 step %n : i32 {
    %2 = tile.load %p : !tile.ptr<i32>
    tile.store %2, %q : !tile.ptr<i32>
  }
  %3 = tile.load %p : !tile.ptr<i32>
  func.call @use(%n, %n) : (i32, i32) -> ()
  %4 = tile.load %p : !tile.ptr<i32>
  return %1, %3, %4 : i32, i32, i32
}

func.func @regions(%x: i32, %n: i32) -> (i32, i32, i32) {
  %0 = scf.for %i = %x to %n step %x iter_args(%z = %x) -> i32 : i32 {
    %3 = arith.subi %z, %i : i32
    scf.yield %3 : i32
  }
  %same = scf.for %i = %x to %n step %x iter_args(%z = %x) -> i32 : i32 {
    %3 = arith.subi %z, %i : i32
    scf.yield %3 : i32
  }
  %other = scf.for %i = %x to %n step %x iter_args(%z = %x) -> i32 : i32 {
    %3 = arith.subi %i, %z : i32
    scf.yield %3 : i32
  }
  return %0, %same, %other : i32, i32, i32
}
