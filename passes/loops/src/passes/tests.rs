//! What each pass makes of small nests. Every result is also run against its input.

use crate::steps::tests::kernels::{
    CYCLE, FLOAT_SUM, PRODUCT, READ_AHEAD, ROW_SUMS, TRIANGLE, WAVE, assert_tree, function,
};
use crate::testing::{check_pass, parse, program, registry};

#[track_caller]
fn becomes(body: &str, pipeline: &str, expected: &str) {
    assert_tree(&program(&check_pass(&function(body), pipeline)).to_string(), expected);
}

#[track_caller]
fn is_left_alone(text: &str, pipeline: &str) {
    assert_eq!(check_pass(text, pipeline), parse(text).to_string());
}

/// A loop from `lower` to `upper` that copies a vector.
fn copy(lower: &str, upper: &str) -> String {
    format!(
        "affine.for %i = {lower} to {upper} {{ %0 = affine.load %x[%i + 3] : !v  affine.store %0, %y[%i + 3] : !v }}"
    )
}

#[test]
fn tiles_take_their_sizes_in_order() {
    let expected = "
        for i in 0..s0 step 5
          for j in 0..6 step 3
            for k in 0..s1 step 4
              for l in i..min(s0, i + 5)
                for m in j..j + 3
                  for n in k..min(s1, k + 4)
                    S0: arg2[l, m] = arg2[l, m] + (arg0[l, n] * arg1[n, m])";
    becomes(PRODUCT, "affine-loop-tile{tile-sizes=5,3}", expected);
}

#[test]
fn tiles_fit_the_cache() {
    // Three tiles of 8 by 8 are 768 bytes.
    assert!(check_pass(&function(PRODUCT), "affine-loop-tile{cache-size=1}").contains("to %arg5 step 8"));
}

#[test]
fn whole_tiles_get_their_own_code() {
    let expected = "
        for i in 0..s0 step 4
          for j in 4 * (i floordiv 4)..s0 step 4
            if s0 - i - 4 >= 0 and j - i - 3 >= 0 and s0 - j - 4 >= 0
              for k in i..i + 4
                for l in j..j + 4
                  S0: arg0[l, k] = arg1[l, k]
            else
              for k in i..min(s0, i + 4)
                for l in max(k, j)..min(s0, j + 4)
                  S1: arg0[l, k] = arg1[l, k]";
    becomes(TRIANGLE, "affine-loop-tile{tile-size=4 separate}", expected);
}

#[test]
fn a_wave_is_tiled_only_after_skewing() {
    is_left_alone(&function(WAVE), "affine-loop-tile{tile-size=4}");
    let expected = "
        for i in 1..s0 step 4
          for j in 4 * (i floordiv 4)..min(s0 + s1 - 1, i + s1 + 3) step 4
            for k in max(j - s1 + 1, i)..min(s0, i + 4, j + 4)
              for l in max(k, j)..min(s1 + k, j + 4)
                S0: arg0[k, l - k] = arg0[k - 1, l - k + 1]";
    becomes(WAVE, "affine-loop-skew,affine-loop-tile{tile-size=4}", expected);
}

#[test]
fn a_nest_that_needs_no_skew_gets_none() {
    is_left_alone(&function(PRODUCT), "affine-loop-skew");
}

#[test]
fn interchange_walks_along_rows() {
    let expected = "
        for i in 0..s0
          for j in 0..s1
            for k in 0..6
              S0: arg2[i, k] = arg2[i, k] + (arg0[i, j] * arg1[j, k])";
    becomes(PRODUCT, "affine-loop-interchange", expected);
    is_left_alone(&FLOAT_SUM.replace("FLAGS", "none"), "affine-loop-interchange");
    is_left_alone(&function(WAVE), "affine-loop-interchange{order=1,0}");
}

#[test]
fn distribution_keeps_only_cycles_together() {
    let expected = "
        local b0[max(s0, 0)]
        for i in 0..s0
          S0: b0[i] = 0
        for i in 0..s0
          for j in 0..s1
            S1: b0[i] = b0[i] + arg0[i, j]
        for i in 0..s0
          S2: arg4[i] = b0[i]";
    becomes(ROW_SUMS, "affine-loop-distribute", expected);
    is_left_alone(&function(CYCLE), "affine-loop-distribute");
}

#[test]
fn fusion_shrinks_the_buffer_between() {
    let body = "
        %t = memref.alloc() : !m
        affine.for %i = 0 to %n { affine.for %j = 0 to %m {
          %0 = affine.load %a[%i, %j] : !m
          affine.store %0, %t[%i, %j] : !m
        } }
        affine.for %i = 0 to %n { affine.for %j = 0 to %m {
          %0 = affine.load %t[%i, %j] : !m
          affine.store %0, %b[%j, %i] : !m
        } }
        memref.dealloc %t : !m";
    let expected = "
        for i in 0..s0
          for j in 0..s1
            local b0[1, 1]
            S0: b0[0, 0] = arg0[i, j]
            S1: arg1[j, i] = b0[0, 0]";
    becomes(body, "affine-loop-fusion", expected);
    is_left_alone(&function(body), "affine-loop-fusion{mode=sibling}");
}

#[test]
fn fusion_lags_and_moves_what_is_between() {
    let between = "}
        %1 = affine.load %x[0] : !v
        affine.store %1, %b[0, 0] : !m
        %2 = affine.load %c[0, 0] : !m
        affine.store %2, %y[0] : !v";
    let expected = "
        S0: arg4[0] = arg2[0, 0]
        for i in 0..s0 + 1
          if s0 - i - 1 >= 0
            S1: arg3[i] = arg0[0, i]
          if i - 1 >= 0
            S2: arg4[i - 1] = arg3[i]
        S3: arg1[0, 0] = arg3[0]";
    becomes(&READ_AHEAD.replacen('}', between, 1), "affine-loop-fusion", expected);
}

#[test]
fn fusion_of_unlike_ranges_is_maximal() {
    let text = function(&(copy("0", "%n") + &copy("2", "%m").replace("%y[", "%a[0, ").replace("!v }", "!m }")));
    is_left_alone(&text, "affine-loop-fusion");
    is_left_alone(&text, "affine-loop-fusion{maximal mode=producer}");
    assert_eq!(program(&check_pass(&text, "affine-loop-fusion{maximal}")).body.len(), 1);
}

#[test]
fn unrolling_leaves_a_remainder() {
    let expected = "
        for i in -2..2 * (s0 floordiv 2) step 2
          S0: arg4[i + 3] = arg3[i + 3]
          S1: arg4[i + 4] = arg3[i + 4]
        for i in max(2 * (s0 floordiv 2), -2)..s0
          S2: arg4[i + 3] = arg3[i + 3]";
    becomes(&copy("-2", "%n"), "affine-loop-unroll{unroll-factor=2}", expected);
    let expected = "
        for i in -3..3 step 3
          S0: arg4[i + 3] = arg3[i + 3]
          S1: arg4[i + 4] = arg3[i + 4]
          S2: arg4[i + 5] = arg3[i + 5]
        S3: arg4[6] = arg3[6]
        S4: arg4[7] = arg3[7]";
    becomes(&copy("-3", "5"), "affine-loop-unroll{unroll-factor=3 cleanup-unroll}", expected);
}

#[test]
fn unrolling_takes_any_bounds() {
    let (least, greatest) = ("min affine_map<()[n, m] -> (n, m)>()[%n, %m]", "max affine_map<()[m] -> (m, -1)>()[%m]");
    for (lower, upper) in [("%m", "%n"), ("1", least), (greatest, "%n step 3"), ("%m", "9 step 2")] {
        let unrolled = check_pass(&function(&copy(lower, upper)), "affine-loop-unroll{unroll-factor=3}");
        assert_eq!(unrolled.matches("affine.store").count(), 4, "{unrolled}");
    }
}

#[test]
fn short_loops_are_unrolled_in_full_on_request() {
    let (short, loops) = (function(&copy("0", "3")), |text: String| text.matches("affine.for").count());
    is_left_alone(&short, "affine-loop-unroll");
    for option in ["unroll-up-to-factor", "unroll-factor=-1", "unroll-full-threshold=3"] {
        assert_eq!(loops(check_pass(&short, &format!("affine-loop-unroll{{{option}}}"))), 0);
    }
    is_left_alone(&short, "affine-loop-unroll{unroll-full-threshold=2}");
    is_left_alone(&function(&copy("0", "%n")), "affine-loop-unroll{unroll-factor=-1}");
    let constant = function(&TRIANGLE.replace("#id(%i)", "0").replace("%n", "2"));
    assert_eq!(loops(check_pass(&constant, "affine-loop-unroll{unroll-factor=-1 unroll-num-reps=2}")), 0);
}

#[test]
fn each_jammed_copy_has_its_own_sum() {
    let expected = "
        for i in 0..2 * (s0 floordiv 2) step 2
          S0: t0[] = 0
          S1: t1[] = 0
          for j in 0..s1
            S2: t0[] = t0[] + arg0[i, j]
            S3: t1[] = t1[] + arg0[i + 1, j]
          S4: arg4[i] = t0[]
          S5: arg4[i + 1] = t1[]
        for i in max(2 * (s0 floordiv 2), 0)..s0
          S6: t2[] = 0
          for j in 0..s1
            S7: t2[] = t2[] + arg0[i, j]
          S8: arg4[i] = t2[]";
    becomes(ROW_SUMS, "affine-loop-unroll-jam{unroll-jam-factor=2}", expected);
    is_left_alone(&function(WAVE), "affine-loop-unroll-jam");
    is_left_alone(&function(TRIANGLE), "affine-loop-unroll-jam");
}

#[test]
fn loops_that_carry_nothing_become_parallel() {
    let count = |body: &str, pipeline| check_pass(&function(body), pipeline).matches("affine.parallel").count();
    assert_eq!(count(PRODUCT, "affine-parallelize"), 2);
    assert_eq!(count(PRODUCT, "affine-parallelize{max-nested=1}"), 1);
    assert_eq!(count(PRODUCT, "affine-parallelize{parallel-reductions}"), 2);
    assert_eq!(count(ROW_SUMS, "affine-parallelize"), 1);
    assert_eq!(count(ROW_SUMS, "affine-parallelize{parallel-reductions}"), 2);
    assert_eq!(count(&ROW_SUMS.replace("addi", "maxsi"), "affine-parallelize{parallel-reductions}"), 1);
    assert_eq!(count(WAVE, "affine-parallelize"), 1);
    assert_eq!(count(CYCLE, "affine-parallelize"), 0);
}

#[test]
fn a_parallel_reduction_survives_later_passes() {
    for later in ["loop-tile", "loop-unroll-jam", "loop-distribute", "loop-fusion", "loop-interchange", "vectorize"] {
        let body = ROW_SUMS.replace("%i = 0", "%i = 1").replace("%a[%i, %j] : !m", "%y[%j] : !v");
        check_pass(&function(&body), &format!("affine-parallelize{{parallel-reductions}},affine-{later}"));
    }
}

#[test]
fn an_outer_loop_is_vectorised_if_the_inner_one_cannot_be() {
    let expected = "
        for i in 0..s0
          for j in 0..6 (vector 4)
            for k in 0..s1
              S0: arg2[i, j] = (arg0[i, k] * arg1[k, j]) - arg2[i, j]";
    becomes(&PRODUCT.replace("arith.addi %2, %3", "arith.subi %3, %2"), "affine-vectorize{lanes=4}", expected);
}

#[test]
fn a_reduction_is_split_for_lanes_or_for_cores() {
    let expected = "
        for i in 0..s0
          local b0[4]
          for j in 0..4
            S0: b0[j] = 0
          for j in 0..s1 step 4
            for k in j..min(j + 4, s1)
              S1: b0[k - j] = b0[k - j] + arg0[i, k]
          S2: t0[] = 0
          for j in 0..4
            S3: t0[] = t0[] + b0[j]
          S4: arg4[i] = t0[]";
    becomes(ROW_SUMS, "affine-split-reduction{factor=4}", expected);
    let expected = "
        for i in 0..s0
          local b0[max((s1 + 3) floordiv 4, 0)]
          for j in 0..(s1 + 3) floordiv 4
            S0: b0[j] = 0
          for j in 0..s1 step 4
            for k in j..min(s1, j + 4)
              S1: b0[j floordiv 4] = b0[j floordiv 4] + arg0[i, k]
          S2: t0[] = 0
          for j in 0..(s1 + 3) floordiv 4
            S3: t0[] = t0[] + b0[j]
          S4: arg4[i] = t0[]";
    becomes(ROW_SUMS, "affine-split-reduction{factor=4 groups}", expected);
    is_left_alone(&FLOAT_SUM.replace("FLAGS", "none"), "affine-split-reduction");
}

#[test]
fn columns_that_are_read_again_are_packed() {
    let expected = "
        local b0[6, max(s0, 0)]
        for i in 0..min(24, s0)
          for j in 0..6
            S0: b0[j, i] = arg1[i, j]
        for i in 0..s1
          for j in 0..6
            for k in 0..s0
              S1: arg2[i, j] = arg2[i, j] + (arg0[i, k] * b0[j, k])";
    becomes(PRODUCT, "affine-loop-pack", expected);
    is_left_alone(&function(TRIANGLE), "affine-loop-pack");
    let tiled = check_pass(&function(PRODUCT), "affine-loop-tile{tile-size=4},affine-loop-pack{depth=3 rows}");
    assert_eq!(tiled.matches("() : memref<4x4xi32>").count(), 2, "{tiled}");
}

#[test]
fn bounds_that_would_wrap_are_left_alone() {
    let store = "%0 = arith.index_cast %i : index to i32  affine.store %0, %y[%i mod 8] : !v";
    let last = function(&format!("affine.for %i = 9223372036854775800 to 9223372036854775807 {{ {store} }}"));
    for pipeline in ["affine-loop-tile{tile-size=32}", "affine-loop-unroll", "affine-loop-unroll-jam"] {
        is_left_alone(&last, pipeline);
    }
}

#[test]
fn senseless_options_are_refused() {
    for (pipeline, reason) in [
        ("affine-loop-tile{tile-sizes=4,0}", "at least 1"),
        ("affine-loop-unroll{unroll-factor=0}", "must be -1, or from 1"),
        ("affine-loop-unroll{unroll-num-reps=17}", "limit of 16"),
        ("affine-loop-unroll-jam{unroll-jam-factor=0}", "at least 1"),
        ("affine-loop-interchange{order=0,2}", "each number from 0 to 1"),
        ("affine-loop-fusion{mode=all}", "expected `greedy`"),
        ("affine-loop-fusion{compute-tolerance=some}", "must be a number"),
        ("affine-loop-fusion{fast-mem-space=1}", "not supported"),
        ("affine-split-reduction{factor=0}", "at least 1"),
        ("affine-vectorize{lanes=0}", "at least 1"),
    ] {
        let error = registry().run(pipeline, &mut parse(&function(PRODUCT))).unwrap_err();
        assert!(error.message().contains(reason), "{pipeline}: {error}");
    }
}
