// RUN: tegula-opt %s --inline
// Both callees need a function's top level, so the calls in the loop stay.
func.func private @stack(%x: i32) {
  %0 = memref.alloca() : memref<i32>
  memref.store %x, %0[] : memref<i32>
  return
}

func.func private @symbol(%n: index) {
  affine.for %i = 0 to %n {
  }
  return
}

func.func @main(%x: i32, %n: index) {
  call @stack(%x) : (i32) -> ()
  call @symbol(%n) : (index) -> ()
  scf.for %i = %n to %n step %n {
    func.call @stack(%x) : (i32) -> ()
    func.call @symbol(%i) : (index) -> ()
  }
  return
}
