// RUN: tegula-opt %s --mem2reg --check-semantics
func.func @count(%n: i8) -> i8 {
  %one = arith.constant 1 : i8
  %slot = memref.alloca() : memref<i8>
  memref.store %one, %slot[] : memref<i8>
  cf.br ^loop
^loop:
  %old = memref.load %slot[] : memref<i8>
  %new = arith.addi %old, %one : i8
  memref.store %new, %slot[] : memref<i8>
  %more = arith.cmpi slt, %new, %n : i8
  cf.cond_br %more, ^loop, ^exit
^exit:
  %last = memref.load %slot[] : memref<i8>
  return %last : i8
}

// A path with no store gives poison, and a switch passes the value through a block of its own.
func.func @uninitialised(%x: i8) -> i8 {
  %slot = memref.alloca() : memref<1xi8>
  cf.switch %x : i8, [default: ^write, 3: ^exit]
^write:
  affine.store %x, %slot[0] : memref<1xi8>
  cf.br ^exit
^exit:
  %last = affine.load %slot[0] : memref<1xi8>
  return %last : i8
}

// Only %read is promoted: %written is stored under a condition, and %viewed through a view.
func.func @nested(%c: i1, %x: i8, %y: i8) -> (i8, i8) {
  %read = memref.alloca() : memref<i8>
  %written = memref.alloca() : memref<i8>
  %viewed = memref.alloca() : memref<i8>
  %view = memref.cast %viewed : memref<i8> to memref<i8, strided<[], offset: ?>>
  memref.store %x, %read[] : memref<i8>
  memref.store %y, %written[] : memref<i8>
  memref.store %x, %viewed[] : memref<i8>
  memref.store %y, %view[] : memref<i8, strided<[], offset: ?>>
  scf.if %c {
    %0 = memref.load %read[] : memref<i8>
    memref.store %0, %written[] : memref<i8>
  }
  %1 = memref.load %written[] : memref<i8>
  %2 = memref.load %viewed[] : memref<i8>
  return %1, %2 : i8, i8
}
