//! Each case is lifted, compared with its tree, written back and run.

use tegula_sets::Index;

use crate::testing::{check, parse, program};
use crate::tree::Path;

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

#[test]
fn carried_values_change_all_at_once() {
    let text = "func.func @f(%x: i32, %y: i32, %n: index) -> (i32, i32) {
      %a, %b = affine.for %i = 0 to %n iter_args(%p = %x, %q = %y) -> (i32, i32) {
        %sum = arith.addi %p, %q : i32
        affine.yield %q, %sum : i32, i32
      }
      return %a, %b : i32, i32
    }";
    assert_eq!(check(text, |_| {}), parse(text).to_string());
}

#[test]
fn views_and_index_arithmetic_become_subscripts() {
    let text = "func.func @f(%a: memref<8x16xf32>, %b: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %size = memref.dim %b, %c0 : memref<?xf32>
      %last = arith.subi %size, %c1 : index
      affine.for %i = 0 to 8 {
        %row = memref.subview %a[%i, 1] [1, 4] [1, 2] : memref<8x16xf32> to memref<4xf32, strided<[2], offset: ?>>
        affine.for %j = 0 to 4 {
          %x = affine.load %row[%j] : memref<4xf32, strided<[2], offset: ?>>
          %third = arith.divui %i, %c3 : index
          %sum = arith.addi %third, %j : index
          %at = arith.minsi %sum, %last : index
          memref.store %x, %b[%at] : memref<?xf32>
        }
      }
      return
    }";
    let tree = program(text).to_string();
    assert!(tree.contains("S0: arg1[min(j + i floordiv 3, size(arg1, 0) - 1)] = arg0[i, 2 * j + 1]"), "{tree}");
    assert!(!check(text, |_| {}).contains("subview"));
}

#[test]
fn a_parallel_reduction_stays_one() {
    let text = r#"func.func @f(%a: memref<4x8xf32>) -> f32 {
      %all = affine.parallel (%i, %j) = (0, 0) to (4, 8) reduce ("addf") -> f32 {
        %x = affine.load %a[%i, %j] : memref<4x8xf32>
        affine.yield %x : f32
      }
      return %all : f32
    }"#;
    let written = check(text, |_| {});
    assert_eq!(written.matches(r#"reduce ("addf")"#).count(), 2);
    assert!(!written.contains("arith.addf"), "{written}");
}

#[test]
fn an_allocation_is_local_unless_it_escapes() {
    let text = "func.func @f(%a: memref<8xi32>, %x: i32) {
      %own = memref.alloc() : memref<8xi32>
      %lent = memref.alloc() : memref<8xi32>
      affine.for %i = 0 to 8 {
        affine.store %x, %own[%i] : memref<8xi32>
        %y = affine.load %own[0] : memref<8xi32>
        affine.store %y, %lent[%i] : memref<8xi32>
      }
      memref.copy %lent, %a : memref<8xi32> to memref<8xi32>
      memref.dealloc %own : memref<8xi32>
      memref.dealloc %lent : memref<8xi32>
      return
    }";
    let tree = program(text).to_string();
    assert!(tree.starts_with("local b0[8]\nfor i"), "{tree}");
    assert!(tree.ends_with("S2: opaque() reads b1 writes arg0\nS3: opaque() writes b1\n"), "{tree}");
    check(text, |_| {});
}

#[test]
fn a_bound_from_memory_or_a_foreign_region_starts_a_program() {
    let text = "func.func @f(%a: memref<8xindex>, %go: i1) {
      affine.for %i = 0 to 8 { affine.store %i, %a[7 - %i] : memref<8xindex> }
      %n = affine.load %a[2] : memref<8xindex>
      affine.for %i = 0 to %n {
        scf.if %go {
          affine.for %j = 0 to affine_map<(d0) -> (d0)>(%i) { affine.store %n, %a[%j] : memref<8xindex> }
        }
      }
      return
    }";
    let mut trees = Vec::new();
    check(text, |program| trees.push(program.to_string()));
    let wanted = [
        "for i in 0..8\n  S0: arg0[7 - i] = i\nS1: barrier(arg0[2])\n",
        "for i in 0..s0\n  S0: arg0[i] = s1\n",
        "for i in 0..s0\n  S0: opaque(i) writes arg0\n",
    ];
    assert_eq!(trees, wanted);
}

#[test]
fn marks_and_names_survive() {
    let text = r#"func.func @f(%a: memref<8x8xf32> {schedule.name = "image"}, %x: f32) {
      affine.parallel (%y) = (0) to (8) {
        affine.for %i = 0 to 8 {
          affine.store %x, %a[%y, %i] {schedule.name = "fill"} : memref<8x8xf32>
          affine.store %x, %a[%y, 0] {schedule.name = "fill"} : memref<8x8xf32>
        } {schedule.mode = "unrolled", schedule.factor = 4}
      } {schedule.mode = "cores", schedule.name = "j"}
      return
    }"#;
    let tree = program(text).to_string();
    assert!(
        tree.starts_with("for j in 0..8 (cores)\n  for j_1 in 0..8 (unrolled 4)\n    fill: image[j, j_1] = "),
        "{tree}"
    );
    assert!(tree.contains("fill_1: image[j, 0]"), "{tree}");
    assert_eq!(program(&check(text, |_| {})).to_string(), tree);
}

#[test]
fn any_expression_can_be_a_bound() {
    let text = "func.func @f(%a: memref<24xindex>) {
      affine.for %i = 0 to 8 {
        affine.for %j = 0 to 24 {
          affine.if affine_set<(d0, d1) : (d0 - d1 >= 0, d0 - 3 >= 0)>(%j, %i) { affine.store %i, %a[%j] : memref<24xindex> }
        }
      }
      return
    }";
    let written = check(text, |program| {
        let path = Path::default().child(0, 0);
        let i = Index::from(program.loop_at(&path).var);
        let inner = program.loop_at_mut(&path.child(0, 0));
        (inner.lower, inner.upper) = (Index::least([i.clone(), 3.into()]), Index::greatest([i * 3, 24.into()]));
    });
    assert!(program(&written).to_string().contains("for j in min(3, i)..max(3 * i, 24)"), "{}", program(&written));
}

#[test]
fn calls_decide_which_parameters_overlap() {
    let overlaps = |caller: &str| {
        let callee = "func.func @f(%a: memref<8xi32>, %b: memref<8xi32>) {
          %x = affine.load %a[0] : memref<8xi32>
          affine.store %x, %b[1] : memref<8xi32>
          return
        }
        func.func @relay(%a: memref<8xi32>, %b: memref<8xi32>) {
          call @f(%a, %b) : (memref<8xi32>, memref<8xi32>) -> ()
          return
        }";
        !program(&format!("{callee} {caller}")).buffers[0].overlaps.is_empty()
    };
    let calling = |attributes: &str, arguments: &str| {
        format!(
            "func.func @main(%p: memref<8xi32>, %q: memref<8xi32>) {attributes} {{
              %view = memref.cast %p : memref<8xi32> to memref<8xi32>
              call @relay({arguments}) : (memref<8xi32>, memref<8xi32>) -> ()
              return
            }}"
        )
    };
    assert!(!overlaps(""));
    assert!(!overlaps(&calling("", "%view, %q")));
    assert!(overlaps(&calling("", "%view, %p")));
    assert!(overlaps(&calling("attributes {tile.may_alias}", "%p, %q")));
    assert!(overlaps("func.func @main() { %f = func.constant @relay : (memref<8xi32>, memref<8xi32>) -> () return }"));
}

#[test]
fn a_hash_that_wraps_is_no_expression() {
    let text = "func.func @f(%a: memref<7xindex>) {
      %multiplier = arith.constant 6364136223846793005 : index
      %c7 = arith.constant 7 : index
      affine.for %i = 0 to 16 {
        %hash = arith.muli %i, %multiplier : index
        %slot = arith.remui %hash, %c7 : index
        memref.store %i, %a[%slot] : memref<7xindex>
      }
      return
    }";
    assert!(check(text, |_| {}).contains("arith.remui"));
}
