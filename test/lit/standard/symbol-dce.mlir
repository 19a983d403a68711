// RUN: tegula-opt %s --symbol-dce --check-semantics
memref.global "private" constant @used : memref<i32> = dense<7>
memref.global "private" constant @unused : memref<i32> = dense<8>
func.func private @declared()
func.func private @ping() {
  call @pong() : () -> ()
  return
}
func.func private @pong() {
  call @ping() : () -> ()
  return
}
func.func private @read() -> i32 {
  %0 = memref.get_global @used : memref<i32>
  %1 = memref.load %0[] : memref<i32>
  return %1 : i32
}
func.func @main() -> i32 attributes {helper = @inner::@named} {
  %0 = call @read() : () -> i32
  return %0 : i32
}
module @inner {
  func.func private @named()
  func.func private @unnamed()
}
