use super::Gpu;
use crate::schedule::Schedule;
use crate::search::{Autoscheduler, Beam, CostModel, Estimates};
use crate::testing;

/// A function over three dynamic matrices and `%n`, in which `FLAGS` allows reordering.
fn function(nests: &str) -> String {
    let text = format!("func.func @f(%a: MATRIX, %b: MATRIX, %c: MATRIX, %n: index) {{ {nests} return }}");
    text.replace("MATRIX", "memref<?x?xf32>").replace("FLAGS", "fastmath<reassoc,contract>")
}

/// `target += source` in loops `i` and `j`.
fn sum(target: &str, source: &str, flags: &str) -> String {
    function(&format!(
        "affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{
           %x = affine.load {source} : MATRIX
           %old = affine.load {target} : MATRIX
           %new = arith.addf %old, %x {flags} : f32
           affine.store %new, {target} : MATRIX
         }} }}"
    ))
}

fn schedule(text: &str) -> String {
    let (gpu, mut module) = (Gpu::default(), testing::parse(text));
    Autoscheduler { space: &gpu, model: &gpu, search: &Beam::default() }.schedule(&mut module, 0).unwrap()[0]
        .to_string()
}

fn seconds(text: &str, steps: &str) -> f64 {
    let mut module = testing::parse(text);
    Schedule::parse(&steps.replace(';', "\n"), "steps").unwrap().apply(&mut module).unwrap();
    Gpu::default().seconds(&testing::program(&module.to_string()), &Estimates::default())
}

#[test]
fn lanes_along_rows_cost_less_than_lanes_along_columns_or_none() {
    let text = sum("%c[%i, %j]", "%a[%i, %j]", "");
    let rows = seconds(&text, "split S0.j 256 jo; blocks S0.i y; blocks S0.jo x; threads S0.j");
    let columns = seconds(&text, "reorder S0 j i; split S0.i 256 io; blocks S0.j y; blocks S0.io x; threads S0.i");
    assert!(rows * 1.5 < columns && columns * 100.0 < seconds(&text, ""), "{rows} {columns}");
}

#[test]
fn a_launch_in_each_iteration_costs_more_than_one() {
    let text = sum("%c[%i, %j]", "%a[%i, %j]", "");
    let each = seconds(&text, "split S0.j 256 jo; blocks S0.jo x; threads S0.j");
    assert!(each > 1024.0 * Gpu::default().launch_seconds);
}

#[test]
fn threads_share_a_row_sum_only_if_it_may_be_reordered() {
    assert!(schedule(&sum("%c[0, %i]", "%a[%i, %j]", "FLAGS")).contains("threads S0.j"));
    let ordered = schedule(&sum("%c[0, %i]", "%a[%i, %j]", ""));
    assert!(ordered.contains("threads S0.i") && !ordered.contains("threads S0.j"), "{ordered}");
    assert!(ordered.contains("pack arg0"), "its rows should be read through shared memory:\n{ordered}");
}

#[test]
fn a_total_is_split_among_blocks() {
    let found = schedule(&sum("%c[0, 0]", "%a[%i, %j]", "FLAGS"));
    assert!(found.contains("split-reduction") && found.contains("blocks S0."), "{found}");
}

#[test]
fn a_product_is_contracted_only_if_it_may_be_reordered() {
    let product = |flags: &str| {
        function(&format!(
            "affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{ affine.for %k = 0 to %n {{
               %x = affine.load %a[%i, %k] : MATRIX
               %y = affine.load %b[%k, %j] : MATRIX
               %old = affine.load %c[%i, %j] : MATRIX
               %xy = arith.mulf %x, %y {flags} : f32
               %new = arith.addf %old, %xy {flags} : f32
               affine.store %new, %c[%i, %j] : MATRIX
             }} }} }}"
        ))
    };
    assert!(schedule(&product("FLAGS")).contains("contract S0.i"));
    let ordered = schedule(&product(""));
    assert!(ordered.contains("threads S0.j") && !ordered.contains("contract"), "{ordered}");
}

#[test]
fn a_small_product_of_halves_goes_to_the_tensor_cores() {
    let found = schedule(
        "func.func @f(%a: memref<128x256xf16>, %b: memref<256x192xf16>, %c: memref<128x192xf32>) {
           affine.for %i = 0 to 128 { affine.for %j = 0 to 192 { affine.for %k = 0 to 256 {
             %left = affine.load %a[%i, %k] : memref<128x256xf16>
             %right = affine.load %b[%k, %j] : memref<256x192xf16>
             %x = arith.extf %left : f16 to f32
             %y = arith.extf %right : f16 to f32
             %old = affine.load %c[%i, %j] : memref<128x192xf32>
             %xy = arith.mulf %x, %y fastmath<fast> : f32
             %new = arith.addf %old, %xy fastmath<fast> : f32
             affine.store %new, %c[%i, %j] : memref<128x192xf32>
           } } }
           return
         }",
    );
    assert!(found.contains("contract S0.i"), "{found}");
}

#[test]
fn a_long_row_is_not_left_to_one_block() {
    let found = schedule(
        "func.func @f(%a: memref<1048576xf32>, %x: f32) {
           affine.for %i = 0 to 1048576 { affine.store %x, %a[%i] : memref<1048576xf32> }
           return
         }",
    );
    assert!(found.contains("blocks S0."), "{found}");
}
