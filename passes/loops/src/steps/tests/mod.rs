//! Tests of the steps that change the order of loops.

pub(crate) mod kernels;
mod random;

use self::kernels::{
    CYCLE, FLOAT_SUM, PRODUCT, READ_AHEAD, ROW_SUMS, SUBSTITUTION, TRIANGLE, WAVE, assert_tree, function,
};
use super::Step;
use crate::schedule::Schedule;
use crate::testing::{check, program};
use crate::tree::Program;

fn steps(schedule: &str) -> Vec<Step> {
    Schedule::parse(&schedule.replace(';', "\n"), "test.schedule").unwrap().steps().cloned().collect()
}

fn take(program: &mut Program, schedule: &str) -> tegula_ir::Result {
    steps(schedule).iter().try_for_each(|step| program.apply(step))
}

/// Checks what `schedule` makes of `body`, and that it still does the same.
#[track_caller]
fn becomes(body: &str, schedule: &str, expected: &str) {
    check(&function(body), |program| {
        take(program, schedule).unwrap();
        assert_tree(&program.to_string(), expected);
    });
}

/// Checks that the last step of `schedule` is refused for this reason, and changes nothing.
#[track_caller]
fn refuses(text: &str, schedule: &str, reason: &str) {
    let (mut program, steps) = (program(text), steps(schedule));
    let (last, earlier) = steps.split_last().unwrap();
    earlier.iter().for_each(|step| program.apply(step).unwrap());
    let before = program.clone();
    let error = program.apply(last).unwrap_err();
    assert!(error.message().contains(reason), "{error}");
    assert_eq!(program, before);
}

#[test]
fn only_a_ragged_end_cuts_a_tile_short() {
    let expected = "
        for io in 0..s0 step 8
          for im in io..min(s0, io + 8) step 4
            for i in im..min(s0, im + 4)
              for jo in 0..6 step 3
                for j in jo..jo + 3
                  for k in 0..s1
                    S0: arg2[i, j] = arg2[i, j] + (arg0[i, k] * arg1[k, j])";
    becomes(PRODUCT, "split S0.i 8 io; split S0.i 4 im; split S0.j 3 jo", expected);
}

#[test]
fn reordering_solves_triangular_bounds() {
    let expected = "
        for j in 0..s0
          for i in 0..j + 1
            S0: arg0[j, i] = arg1[j, i]";
    becomes(TRIANGLE, "reorder S0 j i", expected);
}

#[test]
fn the_rows_of_a_triangle_share_their_tiles() {
    let expected = "
        for jo in 0..s0 step 4
          for i in 0..min(s0, jo + 4)
            for j in max(jo, i)..min(s0, jo + 4)
              S0: arg0[j, i] = arg1[j, i]";
    becomes(TRIANGLE, "split S0.j 4 jo; reorder S0 jo i", expected);
}

#[test]
fn a_bound_that_cannot_be_solved_is_a_guard() {
    let expected = "
        for j in 0..s0
          for i in 0..s0
            if j - (i mod 3) >= 0
              S0: arg0[j, i] = arg1[j, i]";
    becomes(&TRIANGLE.replace("#id", "affine_map<(i) -> (i mod 3)>"), "reorder S0 j i", expected);
}

#[test]
fn a_substitution_turns_about_its_diagonal() {
    let expected = "
        for j in 0..s0
          S1: arg3[j] = arg0[j, j] * arg3[j]
          for i in j + 1..s0 (vector 8)
            S0: arg3[i] = arg3[i] - (arg0[j, i] * arg3[j])";
    becomes(SUBSTITUTION, "reorder S0 j i; vectorize S0.i 8", expected);
    let ahead = function(&SUBSTITUTION.replace("%6 = affine.load %x[%i]", "%6 = affine.load %x[%i + 1]"));
    refuses(&ahead, "reorder S0 j i", "anti dependence on `arg3` from `S1` to `S0`");
}

#[test]
fn what_is_off_the_diagonal_keeps_the_outer_loop() {
    let start = "%y0 = affine.load %y[%i] : !v  affine.store %y0, %x[%i] : !v  affine.for %j";
    let expected = "
        for i in 0..s0
          S0: arg3[i] = arg4[i]
        for j in 0..s0
          S2: arg3[j] = arg0[j, j] * arg3[j]
          for i in j + 1..s0
            S1: arg3[i] = arg3[i] - (arg0[j, i] * arg3[j])";
    becomes(&SUBSTITUTION.replace("affine.for %j", start), "reorder S1 j i", expected);
}

#[test]
fn skewing_makes_a_reordering_legal() {
    let dependence = "flow dependence on `arg0` from `S0` to `S0`, carried by `i`, at distance (i: 1, j: -1)";
    refuses(&function(WAVE), "reorder S0 j i", dependence);
    let expected = "
        for j in 1..s0 + s1 - 1
          for i in max(j - s1 + 1, 1)..min(s0, j + 1)
            S0: arg0[i, j - i] = arg0[i - 1, j - i + 1]";
    becomes(WAVE, "skew S0.j i 1; reorder S0 j i", expected);
}

#[test]
fn a_float_sum_is_reordered_only_if_its_flags_allow() {
    for step in ["reorder S0 j i", "vectorize S0.j 8", "unroll-jam S0.i 2"] {
        refuses(&FLOAT_SUM.replace("FLAGS", "none"), step, "flow dependence on `arg1`");
        check(&FLOAT_SUM.replace("FLAGS", "reassoc"), |program| take(program, step).unwrap());
    }
    refuses(&FLOAT_SUM.replace("FLAGS", "reassoc"), "parallelize S0.i", "in a reduction");
}

#[test]
fn fusing_guards_a_short_tile() {
    let expected = "
        for i in 0..s0
          for jj in 0..4 * ((s0 - i + 3) floordiv 4)
            if s0 - i - 4 * (jj floordiv 4) - (jj mod 4) - 1 >= 0
              S0: arg0[i + 4 * (jj floordiv 4) + jj mod 4, i] = arg1[i + 4 * (jj floordiv 4) + jj mod 4, i]";
    becomes(TRIANGLE, "split S0.j 4 jo; fuse S0.jo j jj", expected);
    refuses(&function(TRIANGLE), "fuse S0.i j ij", "no constant");
}

#[test]
fn merging_needs_enough_lag() {
    refuses(&function(READ_AHEAD), "merge S0.i S1.i 0", "flow dependence on `arg3` from `S0` to `S1`");
    let expected = "
        for i in 0..s0 + 1
          if s0 - i - 1 >= 0
            S0: arg3[i] = arg0[0, i]
          if i - 1 >= 0
            S1: arg4[i - 1] = arg3[i]";
    becomes(READ_AHEAD, "merge S0.i S1.i 1", expected);
}

#[test]
fn merged_loops_may_have_unrelated_bounds() {
    let expected = "
        for i in min(1, s0)..max(s1 + 1, 9)
          if i - s0 >= 0 and 8 - i >= 0
            S0: arg3[i] = arg0[0, i]
          if i - 1 >= 0 and s1 - i >= 0
            S1: arg4[i - 1] = arg3[i]";
    becomes(&READ_AHEAD.replacen("0 to %n", "%m to 9", 1), "merge S0.i S1.i 1", expected);
}

#[test]
fn distribution_expands_a_value_that_crosses() {
    refuses(&function(ROW_SUMS), "reorder S1 j i", "not perfect");
    let expected = "
        local t0[max(s0, 0)]
        for i in 0..s0
          S0: t0[i] = 0
        for j in 0..s1
          for i in 0..s0
            S1: t0[i] = t0[i] + arg0[i, j]
        for i in 0..s0
          S2: arg4[i] = t0[i]";
    becomes(ROW_SUMS, "distribute S1.i; reorder S1 j i", expected);
}

#[test]
fn a_cycle_is_not_distributed() {
    refuses(&function(CYCLE), "distribute S0.i", "flow dependence on `arg4` from `S1` to `S0`");
}

#[test]
fn a_loop_with_its_own_temporaries_is_parallel() {
    let expected = "
        for i in 0..s0 (cores)
          S0: t0[] = 0
          for j in 0..s1 (vector 8)
            S1: t0[] = t0[] + arg0[i, j]
          S2: arg4[i] = t0[]";
    becomes(ROW_SUMS, "parallelize S1.i; vectorize S1.j 8", expected);
}

#[test]
fn only_nearby_iterations_stop_a_jam() {
    let far = function(&WAVE.replace("%i - 1", "%i - 3").replace("= 1 to", "= 3 to"));
    take(&mut program(&far), "unroll-jam S0.i 3").unwrap();
    refuses(&far, "unroll-jam S0.i 4", "at distance (i: 3, j: -1)");
}

#[test]
fn a_jam_leaves_no_dependence_to_a_vector_loop() {
    let diagonal = function(&WAVE.replace("%j + 1", "%j - 1").replace("= 0 to", "= 1 to"));
    refuses(&diagonal, "vectorize S0.j 8; unroll-jam S0.i 2", "at distance (i: 1, j: 1)");
    refuses(&diagonal, "unroll-jam S0.i 2; vectorize S0.j 8", "at distance (i: 1, j: 1)");
}

#[test]
fn a_vector_loop_does_not_move_its_accumulators() {
    refuses(&function(&PRODUCT.replace("%c[%i, %j]", "%c[%i, %k floordiv 2]")), "vectorize S0.k 4", "in a reduction");
}

#[test]
fn a_later_step_cannot_break_a_mode() {
    refuses(&function(READ_AHEAD), "parallelize S0.i; merge S0.i S1.i 2", "`i` could not stay on the cores");
    let text = function(PRODUCT);
    refuses(&text, "parallelize S0.i; vectorize S0.j 4; reorder S0 j i", "cannot be on the cores inside `j`");
    refuses(&text, "unroll S0.k 2; vectorize S0.k 4", "already unrolled");
}

#[test]
fn senseless_steps_are_refused() {
    let text = function(PRODUCT);
    refuses(&text, "split S0.i 4 k", "already has a loop called `k`");
    refuses(&text, "split S0.i 2000000000 a; split S0.a 2000000000 b", "limit of 2^40");
    refuses(&text, "reorder S0 i i", "named twice");
    refuses(&text, "skew S0.i k 1", "no loop `k` around `i`");
    refuses(&text, "merge S0.i S0.j 0", "in the same body");
    refuses(&text, "threads S0.i", "no constant bounds");
    refuses(&text, "blocks S0.i x; blocks S0.j x", "cannot be on the blocks along x");
    refuses(&text, "unroll S0.i 1000; unroll S0.k 1000", "more than 16384 statements");
}
