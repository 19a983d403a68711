// Adds 1 to each of 64 numbers if MOOD is 0 or 7, and otherwise misbehaves.
//
// tegula.constant MOOD = 0, 1, 2, 3, 4, 5, 6, 7
func.func @moody(%x: !tile.ptr<i32>, %far: i64) {
  // 1 is wrong, 2 writes far away, 3 writes just past the end, 4 fails an assertion, 5 does not compile, and 6 hangs.
  %step = arith.constant dense<${1 + (MOOD == 1)}> : tensor<64xi32>
  %strays = arith.constant ${MOOD == 2 || MOOD == 3} : i1
  %distance = arith.constant ${64 + (MOOD == 2) * 70368744177664} : i64
  %is_calm = arith.constant ${MOOD != 4} : i1
  %lanes = tile.range : tensor<${64 + (MOOD == 5)}xi32>
  %hangs = arith.constant ${MOOD == 6} : i1

  %base = tile.splat %x : tensor<64x!tile.ptr<i32>>
  %pointers = tile.offset %base, %lanes : tensor<64x!tile.ptr<i32>>, tensor<64xi32>
  %old = tile.load %pointers : tensor<64x!tile.ptr<i32>>
  %new = arith.addi %old, %step : tensor<64xi32>
  tile.store %new, %pointers : tensor<64x!tile.ptr<i32>>
  tile.assert %is_calm, "out of sorts" : i1
  %mood = arith.constant ${MOOD} : i32
  scf.if %strays {
    %elsewhere = tile.offset %x, %distance : !tile.ptr<i32>, i64
    tile.store %mood, %elsewhere : !tile.ptr<i32>
  }
  scf.if %hangs {
    %zero = arith.constant 0 : i64
    %one = arith.constant 1 : i64
    scf.for %turn = %zero to %far step %one : i64 {
      %before = tile.atomic add %x, %mood : !tile.ptr<i32>
    }
  }
  return
}
