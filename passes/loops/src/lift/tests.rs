//! Each case is lifted, compared with its tree, written back and run.

use crate::testing::{check, program};

/// Checks the tree of `text`, and that the IR that is written from it does the same and has that tree too.
#[track_caller]
fn lifts(text: &str, tree: &str) -> String {
    let lines = |text: &str| {
        let indent = text.lines().find(|line| !line.is_empty()).map_or(0, |line| line.len() - line.trim_start().len());
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| line[indent..].to_owned() + "\n")
            .collect::<String>()
    };
    let written = check(text, |_| {});
    assert_eq!(program(text).to_string(), lines(tree));
    assert_eq!(program(&written).to_string(), lines(tree), "{written}");
    written
}

#[test]
fn a_sum_over_a_nest_has_one_accumulator() {
    let text = "func.func @f(%a: memref<?x8xf32>, %n: index) -> f32 {
      %zero = arith.constant 0.0 : f32
      %all = affine.for %i = 0 to %n iter_args(%outer = %zero) -> f32 {
        %row = affine.for %j = 0 to 8 iter_args(%inner = %outer) -> f32 {
          %x = affine.load %a[%i, %j] : memref<?x8xf32>
          %next = arith.addf %inner, %x : f32
          affine.yield %next : f32
        }
        affine.yield %row : f32
      }
      return %all : f32
    }";
    let tree = "
        S0: t0[] = 0.0
        for i in 0..s0
          for j in 0..8
            S1: t0[] = t0[] + arg0[i, j]
        S2: barrier(t0[])";
    assert!(!lifts(text, tree).contains("alloca"));
}

#[test]
fn a_load_is_kept_only_if_it_is_overwritten() {
    let text = "func.func @f(%a: memref<8xi32>, %b: memref<8xi32>, %c: memref<8xi32>) {
      affine.for %i = 0 to 8 {
        %x = affine.load %a[%i] : memref<8xi32>
        %y = affine.load %b[%i] : memref<8xi32>
        affine.store %y, %c[%i] : memref<8xi32>
        affine.store %y, %a[%i] : memref<8xi32>
        affine.store %x, %b[%i] : memref<8xi32>
      }
      return
    }";
    let tree = "
        for i in 0..8
          S0: arg2[i] = arg1[i]
          S1: t0[] = arg0[i]
          S2: arg0[i] = arg1[i]
          S3: arg1[i] = t0[]";
    assert_eq!(lifts(text, tree).matches("affine.load").count(), 2);
}
