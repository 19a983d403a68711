//! `split-reduction`.

use super::{Step, at, gives, parallelize, refuses, split};

/// The sum and the greatest element.
const TWO: &str = "func.func @f(%a: memref<?xf32>, %start: f32, %n: index) -> (f32, f32) {
  %results:2 = affine.for %i = -1 to %n iter_args(%sum = %start, %most = %start) -> (f32, f32) {
    %v = affine.load %a[%i + 1] : memref<?xf32>
    %u = arith.subf %sum, %v fastmath<fast> : f32
    %w = arith.maxnumf %most, %v fastmath<fast> : f32
    affine.yield %u, %w : f32, f32
  }
  return %results#0, %results#1 : f32, f32
}";

/// The sums of the columns of a triangle.
const COLUMNS: &str = "func.func @f(%a: memref<20x20xi32>, %y: memref<20xi32>, %n: index) {
  affine.for %i = 0 to %n { affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
    %u = affine.load %y[%j] : memref<20xi32>
    %v = affine.load %a[%i, %j] : memref<20x20xi32>
    %w = arith.addi %u, %v : i32
    affine.store %w, %y[%j] : memref<20xi32>
  } }
  return
}";

const HISTOGRAM: &str = "func.func @f(%a: memref<20xindex>, %bins: memref<8xi32>) {
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 20 {
    %bin = affine.load %a[%i] : memref<20xindex>
    %old = memref.load %bins[%bin] : memref<8xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %bins[%bin] : memref<8xi32>
  }
  return
}";

fn split_reduction(inner: &str) -> Step {
    Step::SplitReduction { at: at(inner), partial: "P".into() }
}

#[test]
fn each_lane_has_a_partial_of_each_reduction() {
    gives(
        TWO,
        &[split("S2.i", 4, "io"), split_reduction("S2.i")],
        "
        local P[4]
        local P2[4]
        S0: t0[] = v1
        S1: t1[] = v1
        for i in 0..4
          P_init: P[i] = -0.0
        for i in 0..4
          P2_init: P2[i] = t1[]
        for io in -1..s0 step 4
          for i in io..min(s0, io + 4)
            S2: P[i - io] = P[i - io] - arg0[i + 1]
            S3: P2[i - io] = maxnumf(P2[i - io], arg0[i + 1])
        for i in 0..4
          P_combine: t0[] = t0[] + P[i]
        for i in 0..4
          P2_combine: t1[] = maxnumf(t1[], P2[i])
        S4: barrier(t0[], t1[])",
    );
}

#[test]
fn each_core_has_its_own_array() {
    gives(
        COLUMNS,
        &[split("S0.i", 8, "io"), split_reduction("S0.io"), parallelize("S0.io")],
        "
        local P[max((s0 + 7) floordiv 8, 0), max(s0 - 1, 0)]
        for io in 0..(s0 + 7) floordiv 8
          for p0 in 0..min(20, s0 - 1)
            P_init: P[io, p0] = 0
        for io in 0..s0 step 8 (cores)
          for i in io..min(s0, io + 8)
            for j in 0..i
              S0: P[io floordiv 8, j] = P[io floordiv 8, j] + arg0[i, j]
        for io in 0..(s0 + 7) floordiv 8
          for p0 in 0..min(20, s0 - 1)
            P_combine: arg1[p0] = arg1[p0] + P[io, p0]",
    );
}

#[test]
fn each_core_has_its_own_histogram() {
    gives(
        HISTOGRAM,
        &[split("S0.i", 8, "io"), split_reduction("S0.io"), parallelize("S0.io")],
        "
        local P[3, 8]
        for io in 0..3
          for p0 in 0..8
            P_init: P[io, p0] = 0
        for io in 0..20 step 8 (cores)
          for i in io..min(20, io + 8)
            S0: P[io floordiv 8, {arg0[i]}] = P[io floordiv 8, {arg0[i]}] + 1
        for io in 0..3
          for p0 in 0..8
            P_combine: arg1[p0] = arg1[p0] + P[io, p0]",
    );
}

#[test]
fn a_sum_that_keeps_its_order_is_refused() {
    let strict = COLUMNS.replace("i32", "f32").replace("addi", "addf");
    refuses(&strict, &[split_reduction("S0.i")], "flow dependence on `arg1` from `S0` to `S0`");
    refuses(COLUMNS, &[split_reduction("S0.j")], "`j` carries no reduction");
}

#[test]
fn partials_that_would_not_fit_in_memory_are_refused() {
    refuses(&COLUMNS.replace("to %n", "to 4000000000"), &[split_reduction("S0.i")], "more than 268435456 elements");
}
