// RUN: tegula-opt %s --split-input-file --verify-diagnostics

gpu.module @kernels {}
func.func @host(%n: index) {
  // expected-error @+1 {{launches `@kernels::@absent`, which is not defined}}
  gpu.launch_func @kernels::@absent blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}

// -----

func.func @sizes(%n: index) {
  // expected-error @+1 {{has 1 sizes for 0 dynamic dimensions}}
  %0 = gpu.alloc (%n) : memref<4xf32>
  return
}

// -----

func.func @combiner(%x: f32) {
  // expected-error @+1 {{cannot combine f32 with `xor`}}
  %0 = gpu.subgroup_reduce xor %x : (f32) -> f32
  return
}

// -----

gpu.module @kernels {
  gpu.func @result(%x: f32) -> i32 {
    // expected-error @+1 {{gives (f32), but its function gives (i32)}}
    gpu.return %x : f32
  }
}
