// The interpreter reports undefined behaviour at the op that commits it.
// RUN: not tegula run %s --device interp --entry outside_the_view
// RUN: not tegula run %s --device interp --entry after_free
// RUN: not tegula run %s --device interp --entry never_written
// RUN: not tegula run %s --device interp --entry undefined_global

func.func @outside_the_view() {
  %a = memref.alloca() : memref<8xf32>
  %half = memref.subview %a[0] [4] [1] : memref<8xf32> to memref<4xf32>
  %x = affine.load %half[4] : memref<4xf32>
  return
}

func.func @after_free() {
  %a = memref.alloc() : memref<f32>
  memref.dealloc %a : memref<f32>
  %x = memref.load %a[] : memref<f32>
  return
}

func.func @never_written() {
  %a = memref.alloca() : memref<f32>
  %x = memref.load %a[] : memref<f32>
  vector.print %x : f32
  return
}

func.func @undefined_global() {
  %a = memref.get_global @missing : memref<f32>
  return
}
memref.global "private" @missing : memref<f32>
