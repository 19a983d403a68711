//! Small nests for tests of steps and passes, and ways to say what should become of them.

/// A function around `body`. `%a`, `%b` and `%c` are matrices, `%x` and `%y` vectors, and `%n` and `%m` sizes.
pub(crate) fn function(body: &str) -> String {
    format!(
        "!m = memref<24x24xi32>
        !v = memref<24xi32>
        #id = affine_map<(i) -> (i)>
        func.func @f(%a: !m, %b: !m, %c: !m, %x: !v, %y: !v, %n: index, %m: index) {{
          {body}
          return
        }}"
    )
}

/// Compares a printed program with one that is indented to suit the test.
#[track_caller]
pub(crate) fn assert_tree(actual: &str, expected: &str) {
    let expected = expected.trim_start_matches('\n');
    let margin = expected.len() - expected.trim_start().len();
    let lines: Vec<&str> = expected.lines().map(|line| &line[margin..]).collect();
    assert!(actual.lines().eq(lines), "the program is\n{actual}");
}

pub(crate) const TRIANGLE: &str = "
    affine.for %i = 0 to %n {
      affine.for %j = #id(%i) to %n {
        %0 = affine.load %b[%j, %i] : !m
        affine.store %0, %a[%j, %i] : !m
      }
    }";

/// A forward substitution, which reads its matrix a column at a time.
pub(crate) const SUBSTITUTION: &str = "
    affine.for %i = 0 to %n {
      affine.for %j = 0 to #id(%i) {
        %0 = affine.load %a[%j, %i] : !m
        %1 = affine.load %x[%j] : !v
        %2 = affine.load %x[%i] : !v
        %3 = arith.muli %0, %1 : i32
        %4 = arith.subi %2, %3 : i32
        affine.store %4, %x[%i] : !v
      }
      %5 = affine.load %a[%i, %i] : !m
      %6 = affine.load %x[%i] : !v
      %7 = arith.muli %5, %6 : i32
      affine.store %7, %x[%i] : !v
    }";

/// Its dependence has the distance (1, -1).
pub(crate) const WAVE: &str = "
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %m {
        %0 = affine.load %a[%i - 1, %j + 1] : !m
        affine.store %0, %a[%i, %j] : !m
      }
    }";

pub(crate) const PRODUCT: &str = "
    affine.for %i = 0 to %n {
      affine.for %j = 0 to 6 {
        affine.for %k = 0 to %m {
          %0 = affine.load %a[%i, %k] : !m
          %1 = affine.load %b[%k, %j] : !m
          %2 = affine.load %c[%i, %j] : !m
          %3 = arith.muli %0, %1 : i32
          %4 = arith.addi %2, %3 : i32
          affine.store %4, %c[%i, %j] : !m
        }
      }
    }";

/// The sum is an SSA value.
pub(crate) const ROW_SUMS: &str = "
    %zero = arith.constant 0 : i32
    affine.for %i = 0 to %n {
      %sum = affine.for %j = 0 to %m iter_args(%s = %zero) -> i32 {
        %0 = affine.load %a[%i, %j] : !m
        %1 = arith.addi %s, %0 : i32
        affine.yield %1 : i32
      }
      affine.store %sum, %y[%i] : !v
    }";

/// The second loop reads one element ahead of the first.
pub(crate) const READ_AHEAD: &str = "
    affine.for %i = 0 to %n {
      %0 = affine.load %a[0, %i] : !m
      affine.store %0, %x[%i] : !v
    }
    affine.for %i = 0 to %n {
      %0 = affine.load %x[%i + 1] : !v
      affine.store %0, %y[%i] : !v
    }";

/// Each statement reads what the other writes.
pub(crate) const CYCLE: &str = "
    affine.for %i = 1 to %n {
      %0 = affine.load %y[%i - 1] : !v
      affine.store %0, %x[%i] : !v
      %1 = affine.load %x[%i - 1] : !v
      affine.store %1, %y[%i] : !v
    }";

/// A float sum, whose flags stand for `FLAGS`.
pub(crate) const FLOAT_SUM: &str = "
    func.func @f(%a: memref<24x24xf32>, %s: memref<f32>, %n: index) {
      affine.for %i = 0 to %n {
        affine.for %j = 0 to %n {
          %0 = affine.load %a[%j, %i] : memref<24x24xf32>
          %1 = affine.load %s[] : memref<f32>
          %2 = arith.addf %1, %0 fastmath<FLAGS> : f32
          affine.store %2, %s[] : memref<f32>
        }
      }
      return
    }";
