//! A file's `tegula.grid` and `tegula.require`, which a library works out at each call.

use tegula::runtime::{Argument, Bundle};

use crate::workspace;

const SIZES: &str = "
  // tegula.grid size(%seen, 1), size(%seen) / size(%seen, 1) - %less
  // tegula.require size(%seen) < 100
  func.func @sizes(%less: i8, %seen: memref<3x?xi32>) {
    %one = arith.constant 1 : i32
    %x = tile.program_id 0
    %y = tile.program_id 1
    %i = arith.index_cast %x : i32 to index
    %j = arith.index_cast %y : i32 to index
    memref.store %one, %seen[%j, %i] : memref<3x?xi32>
    return
  }";

const UNKNOWN: &str = "
  // tegula.grid size(%x)
  // tegula.require size(%x) > 0
  func.func @unknown(%x: !tile.ptr<f32>) { return }";

const UNSIGNED: &str = "
  // tegula.require %n < 100
  func.func @small(%n: ui64) { return }";

#[test]
fn the_grid_follows_from_the_arguments_where_c_knows_them() {
    let workspace = workspace();
    workspace.write("sizes.mlir", SIZES);
    workspace.write("unknown.mlir", UNKNOWN);
    workspace.write("unsigned.mlir", UNSIGNED);
    workspace.emit("tunable/add.mlir sizes.mlir unknown.mlir unsigned.mlir", "cpu");
    workspace.main_prints(
        r#"static float x[2500], sum[2500];
           static int32_t seen[3][5];
           for (int at = 0; at < 2500; at++) x[at] = at;
           CHECK(k_add(0, x, x, sum, 2500) == K_OK && sum[2499] == 4998);
           CHECK(k_add(0, NULL, NULL, NULL, 0) == K_OK);
           CHECK(k_sizes(0, 1, seen[0], 5) == K_OK && seen[1][4] == 1 && seen[2][0] == 0);
           FAILS(k_sizes(0, 4, seen[0], 5), K_INVALID_ARGUMENT, "programs along y, not -1");
           FAILS(k_sizes(0, 0, seen[0], 0), K_INVALID_ARGUMENT, "divides by zero");
           FAILS(k_sizes(0, 0, seen[0], 34), K_INVALID_ARGUMENT, "the requirement `size(%seen) < 100`");
           CHECK(k_small(0, 99) == K_OK);
           FAILS(k_small(0, UINT64_MAX), K_INVALID_ARGUMENT, "cannot work out `%n < 100`");
           CHECK(k_unknown(3, 1, 1, 0, x) == K_OK);"#,
    );
    let header = workspace.read("k.h");
    assert!(header.contains("// It runs on the grid `cdiv(%size, 1024)`.\n"), "{header}");
    assert!(header.contains("// Give it the grid `size(%x)`.\n// It requires `size(%x) > 0`, which it cannot check."));
}

#[test]
fn each_operator_means_what_it_does_to_the_runtime() {
    let workspace = workspace();
    let infix = "|| && == != <= >= < > + - * / %".split(' ').map(|operator| format!("(%a {operator} %b)"));
    let formulas: Vec<_> = infix.chain(["cdiv", "min", "max"].map(|name| format!("{name}(%a, %b)"))).collect();
    let require = |(at, formula)| format!("// tegula.require %which != {at} || {formula} == %c\n");
    let source: String = formulas.iter().enumerate().map(require).collect();
    workspace.write("f.mlir", source + "func.func @f(%which: i64, %a: i64, %b: i64, %c: i64) { return }");
    workspace.emit("f.mlir", "cpu");
    workspace.printed("tegula compile f.mlir --target cpu --emit bundle -o f.bundle");
    let bundle = Bundle::read(workspace.path("f.bundle")).unwrap();
    let contract = &bundle.best_here(None).unwrap().contract;

    let values = [i64::MIN, -4, -3, -1, 0, 1, 2, i64::MAX];
    let count = formulas.len() << 9;
    let expected = (0..count).map(|at| {
        let arguments = [at as i64 >> 9, values[at >> 6 & 7], values[at >> 3 & 7], values[at & 7]];
        if contract.check(&arguments.map(Argument::from)).is_ok() { '0' } else { '1' }
    });
    let values = values.map(|value| format!("{value:#x}")).join(", ");
    let found = workspace.main_prints(&format!(
        "int64_t v[] = {{{values}}};
         for (int at = 0; at < {count}; at++)
             putchar('0' + k_f(0, at >> 9, v[at >> 6 & 7], v[at >> 3 & 7], v[at & 7]));"
    ));
    assert_eq!(found, expected.collect::<String>());
}
