// RUN: tegula compile %s --target x86-64-v3 --emit asm -o %t

// The masked load of every fourth element once made LLVM abort, when the addresses from it were frozen.

func.func @tail(%keys: memref<?xi64>, %from: memref<?xbf16>, %to: memref<?xbf16>, %table: memref<?xi8>,
                %found: memref<?xi8>, %n: index) {
  %limit = arith.constant 10 : i64
  %mask = arith.constant 127 : i64
  affine.for %i = 0 to %n {
    %key = affine.load %keys[%i * 4 + 1] : memref<?xi64>
    %is_small = arith.cmpi ule, %key, %limit : i64
    scf.if %is_small {
      %x = affine.load %from[%i] : memref<?xbf16>
      affine.store %x, %to[%i * 2 + 1] : memref<?xbf16>
    }
    %bits = arith.andi %key, %mask : i64
    %at = arith.index_cast %bits : i64 to index
    %entry = memref.load %table[%at] : memref<?xi8>
    affine.store %entry, %found[%i] : memref<?xi8>
  } {schedule.mode = "vector", schedule.factor = 4}
  return
}
