// RUN: tegula-opt %s --loop-invariant-code-motion
// The product leaves both loops. The division stays, since they may not run.
func.func @unknown_trips(%p: !tile.ptr<i32>, %x: i32, %n: i32) {
  scf.for %i = %x to %n step %x : i32 {
    scf.for %j = %x to %n step %x : i32 {
      %0 = arith.muli %x, %n : i32
      %1 = arith.addi %0, %i : i32
      %2 = arith.divsi %1, %n : i32
      tile.store %2, %p : !tile.ptr<i32>
    }
  }
  return
}

func.func @known_trips(%p: !tile.ptr<i32>, %x: i32, %safe: i1) -> i32 {
  %one = arith.constant 1 : i32
  %nine = arith.constant 9 : i32
  %sum = scf.for %i = %one to %nine step %one iter_args(%z = %x) -> i32 : i32 {
    %moves = tile.load %p : !tile.ptr<i32>
    %0 = arith.addi %z, %moves : i32
    scf.yield %0 : i32
  }
  scf.for %i = %one to %nine step %one : i32 {
    %moves = arith.divsi %nine, %x : i32
    %overwritten = tile.load %p : !tile.ptr<i32>
    cf.assert %safe, "the sum is zero"
    %guarded = arith.divsi %moves, %sum : i32
    %0 = arith.addi %overwritten, %guarded : i32
    tile.store %0, %p : !tile.ptr<i32>
  }
  return %sum : i32
}
