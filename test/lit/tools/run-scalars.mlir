// RUN: tegula run %s --device interp -- -3 1e-05
// RUN: cat %s | tegula run - --device interp --entry twice --repeat 2 -- 0.25
// RUN: not tegula run %s --device interp -- 1
// RUN: not tegula run %s --device interp -- 1.5 2
// RUN: not tegula run %s --device interp -- 4294967296 2
// RUN: not tegula run %s --device interp -- 4 2
// RUN: not tegula run %s --device interp -- 0 2
// RUN: not tegula run %s --device interp --entry twise
// RUN: not tegula run %s --device sim -- -3 1e-05

func.func @twice(%x: f32) -> f32 {
  %0 = arith.addf %x, %x : f32
  return %0 : f32
}

func.func @main(%n: i32 {tile.divisibility = 3}, %x: f32) -> (i32, f32) {
  %twelve = arith.constant 12 : i32
  %0 = arith.divsi %twelve, %n : i32
  %1 = call @twice(%x) : (f32) -> f32
  return %0, %1 : i32, f32
}
