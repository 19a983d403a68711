//! `inline`, `compute-at` and sliding windows.

use super::{Step, at, gives, parallelize, refuses, split, store_at};

/// A blur down the columns of the squares of `%a`, with the edges clamped.
const BLUR: &str = "func.func @f(%a: memref<?x4xf32>, %c: memref<?x4xf32>, %n: index) {
  %b = memref.alloc() : memref<24x4xf32>
  affine.for %y = 0 to %n { affine.for %x = 0 to 4 {
    %v = affine.load %a[%y, %x] : memref<?x4xf32>
    %w = arith.mulf %v, %v : f32
    affine.store %w, %b[%y, %x] : memref<24x4xf32>
  } }
  affine.for %y = 0 to %n { affine.for %x = 0 to 4 {
    %above = affine.max affine_map<(y) -> (y - 1, 0)>(%y)
    %below = affine.min affine_map<(y)[n] -> (y + 1, n - 1)>(%y)[%n]
    %u = memref.load %b[%above, %x] : memref<24x4xf32>
    %v = memref.load %b[%below, %x] : memref<24x4xf32>
    %w = arith.addf %u, %v : f32
    affine.store %w, %c[%y, %x] : memref<?x4xf32>
  } }
  memref.dealloc %b : memref<24x4xf32>
  return
}";

/// `b` is started by one nest and updated by another with `UPDATE`, and then read at two places.
const UPDATED: &str = "func.func @f(%a: memref<16x16xi32>, %c: memref<16xi32>) {
  %b = memref.alloca() : memref<16xi32>
  %zero = arith.constant 0 : i32
  affine.for %i = 0 to 16 { affine.store %zero, %b[%i] : memref<16xi32> }
  affine.for %k = 0 to 16 { affine.for %i = 1 to 16 {
    %u = affine.load %b[UPDATE] : memref<16xi32>
    %v = affine.load %a[%k, %i] : memref<16x16xi32>
    %w = arith.addi %u, %v : i32
    affine.store %w, %b[%i] : memref<16xi32>
  } }
  affine.for %i = 0 to 15 {
    %u = affine.load %b[%i] : memref<16xi32>
    %v = affine.load %b[%i + 1] : memref<16xi32>
    %w = arith.subi %u, %v : i32
    affine.store %w, %c[%i] : memref<16xi32>
  }
  return
}";

fn compute_at(buffer: &str, inner: &str) -> Step {
    Step::ComputeAt { buffer: buffer.into(), at: at(inner) }
}

fn inline(buffer: &str) -> Step {
    Step::Inline { buffer: buffer.into() }
}

#[test]
fn inlining_goes_through_clamps() {
    gives(BLUR, &[inline("b0")], "
        for i in 0..s0
          for j in 0..4
            S1: arg1[i, j] = (arg0[max(i - 1, 0), j] * arg0[max(i - 1, 0), j]) + (arg0[min(s0 - 1, i + 1), j] * arg0[min(s0 - 1, i + 1), j])");
}

#[test]
fn a_tile_computes_its_halo_and_may_then_run_in_parallel() {
    gives(
        BLUR,
        &[split("S1.i", 8, "io"), compute_at("b0", "S1.io"), parallelize("S1.io")],
        "
        for io in 0..s0 step 8 (cores)
          local b0[10, 4]
          for i in max(io - 1, 0)..min(s0, io + 9)
            for j in 0..4
              S0: b0[i - io + 1, j] = arg0[i, j] * arg0[i, j]
          for i in io..min(s0, io + 8)
            for j in 0..4
              S1: arg1[i, j] = b0[max(i - 1, 0) - io + 1, j] + b0[min(s0 - 1, i + 1) - io + 1, j]",
    );
}

#[test]
fn a_window_slides_within_a_strip() {
    gives(
        BLUR,
        &[split("S1.i", 8, "io"), compute_at("b0", "S1.i"), store_at("b0", "S1.io")],
        "
        for io in 0..s0 step 8
          local b0[4, 4]
          for i in io..min(s0, io + 8)
            for i2 in max(min(s0, i + 1, 4 * i - 4 * io + max(i - 1, 0)), i - 1, 0)..min(s0, i + 2)
              for j in 0..4
                S0: b0[i2 mod 4, j] = arg0[i2, j] * arg0[i2, j]
            for j in 0..4
              S1: arg1[i, j] = b0[(max(i - 1, 0)) mod 4, j] + b0[(min(s0 - 1, i + 1)) mod 4, j]",
    );
}

#[test]
fn a_window_does_not_slide_along_a_parallel_loop() {
    let steps = [split("S1.i", 8, "io"), compute_at("b0", "S1.i"), parallelize("S1.i"), store_at("b0", "S1.io")];
    refuses(BLUR, &steps, "dependence on `b0`");
}

#[test]
fn an_update_moves_with_its_start() {
    gives(
        &UPDATED.replace("UPDATE", "%i"),
        &[split("S2.i", 5, "io"), compute_at("b0", "S2.io")],
        "
        for io in 0..15 step 5
          local b0[6]
          for i in io..io + 6
            S0: b0[i - io] = 0
          for i in 0..16
            for j in max(io, 1)..io + 6
              S1: b0[j - io] = b0[j - io] + arg0[i, j]
          for i in io..io + 5
            S2: arg1[i] = b0[i - io] - b0[i - io + 1]",
    );
}

#[test]
fn a_scan_is_computed_whole() {
    gives(
        &UPDATED.replace("UPDATE", "%i - 1"),
        &[compute_at("b0", "S2.i")],
        "
        for i in 0..15
          local b0[16]
          for i2 in 0..16
            S0: b0[i2] = 0
          for i2 in 0..16
            for j in 1..16
              S1: b0[j] = b0[j - 1] + arg0[i2, j]
          S2: arg1[i] = b0[i] - b0[i + 1]",
    );
}

#[test]
fn a_reduction_is_not_inlined() {
    refuses(&UPDATED.replace("UPDATE", "%i"), &[inline("b0")], "both `S0` and `S1` write `b0`");
}

#[test]
fn a_consumer_that_overwrites_the_input_is_refused() {
    let in_place = BLUR.replace("%c[%y", "%a[%y");
    for step in [inline("b0"), compute_at("b0", "S1.i")] {
        refuses(&in_place, &[step], "anti dependence on `arg0` from `S0` to `S1`");
    }
}

#[test]
fn inlining_does_not_run_a_producer_where_it_never_ran() {
    refuses(&BLUR.replacen("0 to %n", "1 to %n", 1), &[inline("b0")], "that `S0` has not just written");
}

#[test]
fn only_locals_move() {
    refuses(BLUR, &[inline("arg1")], "`arg1` is not a local buffer");
    refuses(BLUR, &[compute_at("arg0", "S0.i")], "`arg0` is not a local buffer");
    refuses(BLUR, &[compute_at("b0", "S0.i")], "`b0` is not complete before the nest of `i` starts");
}

#[test]
fn a_producer_that_is_tiled_keeps_just_the_tiles_that_are_read() {
    gives(
        BLUR,
        &[split("S0.i", 4, "tile"), split("S1.i", 8, "io"), compute_at("b0", "S1.io")],
        "
        for io in 0..s0 step 8
          local b0[10, 4]
          for tile in max(4 * ((io + 3) floordiv 4) - 4, 0)..min(s0, io + 9) step 4
            for i in max(io - 1, tile)..min(s0, tile + 4, io + 9)
              for j in 0..4
                S0: b0[i - io + 1, j] = arg0[i, j] * arg0[i, j]
          for i in io..min(s0, io + 8)
            for j in 0..4
              S1: arg1[i, j] = b0[max(i - 1, 0) - io + 1, j] + b0[min(s0 - 1, i + 1) - io + 1, j]",
    );
}
