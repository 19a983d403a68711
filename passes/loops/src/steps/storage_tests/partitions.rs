//! `partition`.

use super::{Step, at, gives, refuses, split};

/// Sums three neighbours, with the edges clamped.
const CLAMPED: &str = "func.func @f(%a: memref<?xi32>, %b: memref<?xi32>, %n: index) {
  affine.for %x = 0 to %n { affine.for %k = -1 to 2 {
    %low = affine.min affine_map<(x, k)[n] -> (x + k, n - 1)>(%x, %k)[%n]
    %zero = arith.constant 0 : index
    %at = arith.maxsi %low, %zero : index
    %u = memref.load %a[%at] : memref<?xi32>
    %v = affine.load %b[%x] : memref<?xi32>
    %w = arith.addi %u, %v : i32
    affine.store %w, %b[%x] : memref<?xi32>
  } }
  return
}";

const GUARDED: &str = "func.func @f(%a: memref<?xi32>, %b: memref<?xi32>, %n: index) {
  affine.for %x = 0 to %n step 3 {
    %v = affine.load %a[%x] : memref<?xi32>
    affine.if affine_set<(x)[n] : (CONDITION)>(%x)[%n] {
      affine.store %v, %b[%x] : memref<?xi32>
    } else {
      affine.store %v, %b[%x + 1] : memref<?xi32>
    }
  }
  return
}";

const WRAPPED: &str = "func.func @f(%a: memref<16xi32>, %b: memref<16xi32>) {
  affine.for %x = 0 to 16 {
    %u = affine.load %a[(%x - 1) mod 16] : memref<16xi32>
    %v = affine.load %a[(%x + 2) mod 16] : memref<16xi32>
    %w = arith.addi %u, %v : i32
    affine.store %w, %b[%x] : memref<16xi32>
  }
  return
}";

/// Reads the element before from the squares of `%a`, wrapping round a dynamic size.
const WRAPPED_SQUARES: &str = "func.func @f(%a: memref<?xi32>, %c: memref<?xi32>, %n: index) {
  %zero = arith.constant 0 : index
  %size = arith.maxsi %n, %zero : index
  %b = memref.alloc(%size) : memref<?xi32>
  affine.for %x = 0 to %n {
    %v = affine.load %a[%x + 1] : memref<?xi32>
    %w = arith.muli %v, %v : i32
    affine.store %w, %b[%x] : memref<?xi32>
  }
  affine.for %x = 0 to %n {
    %before = affine.apply affine_map<(x) -> (x - 1)>(%x)
    %rest = arith.remsi %before, %n : index
    %is_negative = arith.cmpi slt, %rest, %zero : index
    %raised = arith.addi %rest, %n : index
    %at = arith.select %is_negative, %raised, %rest : index
    %v = memref.load %b[%at] : memref<?xi32>
    affine.store %v, %c[%x] : memref<?xi32>
  }
  memref.dealloc %b : memref<?xi32>
  return
}";

fn partition(inner: &str) -> Step {
    Step::Partition { at: at(inner) }
}

#[test]
fn clamps_go_whatever_the_inner_loops_do() {
    gives(
        CLAMPED,
        &[partition("S0.i")],
        "
        for i in 0..min(1, s0)
          for j in -1..2
            S0_1: arg1[i] = arg0[max(min(s0 - 1, i + j), 0)] + arg1[i]
        for i in 1..s0 - 1
          for j in -1..2
            S0: arg1[i] = arg0[i + j] + arg1[i]
        for i in max(s0 - 1, 1)..s0
          for j in -1..2
            S0_2: arg1[i] = arg0[max(min(s0 - 1, i + j), 0)] + arg1[i]",
    );
}

#[test]
fn the_steady_tiles_are_whole() {
    gives(
        CLAMPED,
        &[split("S0.i", 4, "io"), partition("S0.io")],
        "
        for io in 0..min(4, s0) step 4
          for i in io..min(s0, io + 4)
            for j in -1..2
              S0_1: arg1[i] = arg0[max(min(s0 - 1, i + j), 0)] + arg1[i]
        for io in 4..s0 - 4 step 4
          for i in io..io + 4
            for j in -1..2
              S0: arg1[i] = arg0[i + j] + arg1[i]
        for io in max(4 * ((s0 + 3) floordiv 4) - 4, 4)..s0 step 4
          for i in io..min(s0, io + 4)
            for j in -1..2
              S0_2: arg1[i] = arg0[max(min(s0 - 1, i + j), 0)] + arg1[i]",
    );
}

#[test]
fn the_steady_part_takes_the_usual_branch() {
    let guarded = |condition| GUARDED.replace("CONDITION", condition);
    gives(
        &guarded("x - 2 >= 0, n - x - 3 >= 0"),
        &[partition("S1.i")],
        "
        for i in 0..min(3, s0) step 3
          S0_1: t0_1[] = arg0[i]
          if i - 2 >= 0 and s0 - i - 3 >= 0
            S1_1: arg1[i] = t0_1[]
          else
            S2_1: arg1[i + 1] = t0_1[]
        for i in 3..s0 - 2 step 3
          S0: t0[] = arg0[i]
          S1: arg1[i] = t0[]
        for i in max(3 * (s0 floordiv 3), 3)..s0 step 3
          S0_2: t0_2[] = arg0[i]
          if i - 2 >= 0 and s0 - i - 3 >= 0
            S1_2: arg1[i] = t0_2[]
          else
            S2_2: arg1[i + 1] = t0_2[]",
    );
    gives(
        &guarded("x == 0"),
        &[partition("S1.i")],
        "
        for i in 0..min(3, s0) step 3
          S0_1: t0_1[] = arg0[i]
          if i == 0
            S1_1: arg1[i] = t0_1[]
          else
            S2_1: arg1[i + 1] = t0_1[]
        for i in 3..s0 step 3
          S0: t0[] = arg0[i]
          S2: arg1[i + 1] = t0[]",
    );
}

#[test]
fn wrapping_is_left_to_the_edges() {
    gives(
        WRAPPED,
        &[partition("S0.i")],
        "
        for i in 0..1
          S0_1: arg1[i] = arg0[(i + 15) mod 16] + arg0[(i + 2) mod 16]
        for i in 1..14
          S0: arg1[i] = arg0[i - 1] + arg0[i + 2]
        for i in 14..16
          S0_2: arg1[i] = arg0[(i + 15) mod 16] + arg0[(i + 2) mod 16]",
    );
}

#[test]
fn a_loop_without_a_boundary_is_refused() {
    refuses(CLAMPED, &[partition("S0.i"), partition("S0.i")], "no clamp or condition in `i`");
}

#[test]
fn wrapping_round_a_dynamic_size_becomes_affine() {
    gives(WRAPPED_SQUARES, &[Step::Inline { buffer: "b0".into() }, partition("S1.i")], "
        for i in 0..min(1, s0)
          S1_1: arg1[i] = arg0[{select(cmpi(remsi(i - 1, s0), 0), remsi(i - 1, s0) + s0, remsi(i - 1, s0)) + (1)}] * arg0[{select(cmpi(remsi(i - 1, s0), 0), remsi(i - 1, s0) + s0, remsi(i - 1, s0)) + (1)}]
        for i in 1..s0
          S1: arg1[i] = arg0[i] * arg0[i]");
}
