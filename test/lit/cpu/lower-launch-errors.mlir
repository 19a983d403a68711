// RUN: tegula-opt %s --lower-launch --split-input-file --verify-diagnostics

func.func @large() {
  %a = memref.alloca() {tile.scratch} : memref<200000000xi8>
  // expected-error @below {{over the scratch memory limit of 256 MiB}}
  %b = memref.alloca() {tile.scratch} : memref<200000000xi8>
  return
}

// -----

// expected-error @below {{a recursive function cannot keep tiles in memory}}
func.func @recursive() {
  %a = memref.alloca() {tile.scratch} : memref<8xi8>
  call @recursive() : () -> ()
  return
}

// -----

func.func @used() -> i8 {
  %a = memref.alloca() {tile.scratch} : memref<i8>
  // expected-error @below {{may only be cast to `!llvm.ptr`}}
  %x = memref.load %a[] : memref<i8>
  return %x : i8
}
