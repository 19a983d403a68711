//! `store-at`, `expand` and `pack`.

use super::{Step, at, gives, parallelize, refuses, split, store_at, take};
use crate::testing;

/// Reverses each row, through scratch that the caller gives.
const REVERSE: &str = "func.func @f(%a: memref<?x?x6xf32>, %t: memref<?xf32>, %n: index, %m: index) {
  affine.for %i = 0 to %n { affine.for %j = 0 to %m {
    affine.for %k = 0 to 6 {
      %v = affine.load %a[%i, %j, %k] : memref<?x?x6xf32>
      affine.store %v, %t[%k] : memref<?xf32>
    }
    affine.for %k = 0 to 6 {
      %v = affine.load %t[5 - %k] : memref<?xf32>
      affine.store %v, %a[%i, %j, %k] : memref<?x?x6xf32>
    }
  } }
  return
}";

const PRODUCT: &str = "func.func @f(%a: memref<?xf32>, %b: memref<?x?xf32>, %c: memref<?xf32>, %n: index, %m: index) {
  affine.for %j = 0 to %n { affine.for %k = 0 to %m {
    %u = affine.load %a[%k] : memref<?xf32>
    %v = affine.load %b[%k, %j] : memref<?x?xf32>
    %w = affine.load %c[%j] : memref<?xf32>
    %x = math.fma %u, %v, %w : f32
    affine.store %x, %c[%j] : memref<?xf32>
  } }
  return
}";

fn pack(buffer: &str, inner: &str, order: &[usize]) -> Step {
    Step::Pack { buffer: buffer.into(), at: at(inner), packed: "P".into(), order: order.to_vec() }
}

#[test]
fn a_parameter_keeps_what_the_last_iteration_wrote() {
    gives(
        REVERSE,
        &[store_at("arg1", "S0.j"), parallelize("S0.i")],
        "
        for i in 0..s0 (cores)
          for j in 0..s1
            local arg1_local[6]
            for k in 0..6
              S0: arg1_local[k] = arg0[i, j, k]
            for k in 0..6
              S1: arg0[i, j, k] = arg1_local[5 - k]
            if j - s1 + 1 >= 0 and i - s0 + 1 >= 0
              for p0 in 0..min(6, size(arg1, 0))
                arg1_out: arg1[p0] = arg1_local[p0]",
    );
}

#[test]
fn scratch_that_two_nests_share_is_copied_back_only_if_one_reads_the_other() {
    let text = "func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) {
      %w = memref.alloca() {schedule.name = \"w\"} : memref<f32>
      affine.for %i = 0 to %n {
        %v = affine.load %a[%i] : memref<?xf32>
        affine.store %v, %w[] : memref<f32>
        %u = affine.load %w[] : memref<f32>
        affine.store %u, %b[%i] : memref<?xf32>
      }
      affine.for %i = 0 to %n {
        %v = affine.load %b[%i + 1] : memref<?xf32>
        affine.store %v, SECOND
        %u = affine.load %w[] : memref<f32>
        affine.store %u, %a[%i] : memref<?xf32>
      }
      return
    }";
    for (second, is_copied) in [("%w[] : memref<f32>", false), ("%b[%i] : memref<?xf32>", true)] {
        testing::check(&text.replace("SECOND", second), |program| {
            take(program, &[store_at("w", "S0.i"), parallelize("S0.i")]);
            assert_eq!(program.find_statement("w_out".into()).is_ok(), is_copied, "{program}");
        });
    }
}

#[test]
fn scratch_is_found_written_through_tiles() {
    gives(
        REVERSE,
        &[split("S0.k", 4, "ko"), split("S0.j", 2, "jo"), store_at("arg1", "S0.j"), parallelize("S0.jo")],
        "
        for i in 0..s0
          for jo in 0..s1 step 2 (cores)
            for j in jo..min(s1, jo + 2)
              local arg1_local[6]
              for ko in 0..6 step 4
                for k in ko..min(6, ko + 4)
                  S0: arg1_local[k] = arg0[i, j, k]
              for k in 0..6
                S1: arg0[i, j, k] = arg1_local[5 - k]
              if j - min(s1, jo + 2) + 1 >= 0 and jo - s1 + 2 >= 0 and i - s0 + 1 >= 0
                for p0 in 0..min(6, size(arg1, 0))
                  arg1_out: arg1[p0] = arg1_local[p0]",
    );
}

#[test]
fn an_element_from_an_earlier_iteration_is_refused() {
    let reason = "flow dependence on `arg1` into `S1` from outside its iteration of `j`";
    refuses(&REVERSE.replace("5 - %k", "6 - %k"), &[store_at("arg1", "S0.j")], reason);
    refuses(&REVERSE.replacen("0 to 6", "0 to 6 step 2", 1), &[store_at("arg1", "S0.j")], reason);
}

#[test]
fn an_iteration_that_may_write_nothing_is_refused() {
    refuses(REVERSE, &[store_at("arg1", "S0.i")], "may write only part of a box");
}

#[test]
fn expanded_scratch_lets_a_loop_be_distributed() {
    let steps = [Step::Expand { buffer: "arg1".into(), at: at("S0.j") }, Step::Distribute { at: at("S0.j") }];
    gives(
        REVERSE,
        &steps,
        "
        for i in 0..s0
          local arg1_local[max(s1, 0), 6]
          for j in 0..s1
            for k in 0..6
              S0: arg1_local[j, k] = arg0[i, j, k]
          for j in 0..s1
            for k in 0..6
              S1: arg0[i, j, k] = arg1_local[j, 5 - k]
            if j - s1 + 1 >= 0 and i - s0 + 1 >= 0
              for p0 in 0..min(6, size(arg1, 0))
                arg1_out: arg1[p0] = arg1_local[j, p0]",
    );
}

#[test]
fn a_panel_is_packed_transposed() {
    gives(
        PRODUCT,
        &[split("S0.i", 4, "io"), pack("arg1", "S0.i", &[1, 0])],
        "
        for io in 0..s0 step 4
          local P[4, max(s1, 0)]
          for p0 in 0..min(s1, size(arg1, 0))
            for p1 in io..min(s0, size(arg1, 1), io + 4)
              P: P[p1 - io, p0] = arg1[p0, p1]
          for i in io..min(s0, io + 4)
            for j in 0..s1
              S0: arg2[i] = fma(arg0[j], P[i - io, j], arg2[i])",
    );
}

#[test]
fn what_is_written_is_copied_back_if_it_is_in_bounds() {
    gives(
        PRODUCT,
        &[pack("arg2", "S0.j", &[])],
        "
        for i in 0..s0
          local P[1]
          if size(arg2, 0) - i - 1 >= 0
            P: P[0] = arg2[i]
          for j in 0..s1
            S0: P[0] = fma(arg0[j], arg1[j, i], P[0])
          if size(arg2, 0) - i - 1 >= 0
            P_out: arg2[i] = P[0]",
    );
}

#[test]
fn a_bad_pack_is_refused() {
    refuses(PRODUCT, &[pack("arg1", "S0.j", &[1, 1])], "each of the 2 dimensions of `arg1` once");
    refuses(PRODUCT, &[pack("arg0", "S0.j", &[]), pack("arg1", "S0.j", &[])], "already a buffer called `P`");
    refuses(PRODUCT, &[pack("arg0", "S0.j", &[]), store_at("arg0", "S0.j")], "the loop `j` does not use `arg0`");
}

#[test]
fn a_memref_whose_elements_overlap_is_not_packed() {
    let text = PRODUCT.replace("%c: memref<?xf32>", "%c: VIEW").replace("%c[%j] : memref<?xf32>", "%c[%j] : VIEW");
    let text = text.replace("VIEW", "memref<?xf32, strided<[0]>>");
    refuses(&text, &[pack("arg2", "S0.i", &[])], "writes `arg2` at a subscript that is not affine");
}
