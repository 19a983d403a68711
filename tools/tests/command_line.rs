//! The `tegula` command's files, exit statuses and errors.

#[path = "support/workspace.rs"]
mod workspace;

use tegula::runtime::{Buffer, DType, npy};

use self::workspace::Workspace;

/// Adds `step` to the element at `index`.
const BUMP: &str = "func.func @bump(%data: memref<4xi32>, %index: index, %step: i32) {
  %old = memref.load %data[%index] : memref<4xi32>
  %new = arith.addi %old, %step : i32
  memref.store %new, %data[%index] : memref<4xi32>
  return
}";

/// A folder with that kernel and some arrays.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("bump.mlir", BUMP);
    for (name, dtype, size) in [("good.npy", DType::U32, 4), ("long.npy", DType::I32, 5), ("float.npy", DType::F32, 4)]
    {
        npy::write(&workspace.path(name), &Buffer::zeros(dtype, &[size]).unwrap()).unwrap();
    }
    workspace
}

#[test]
fn each_repeat_starts_from_the_inputs_and_the_last_is_saved() {
    let workspace = workspace();
    for device in ["cpu", "interp"] {
        let flags = format!("--device {device} --repeat 3 --save {device}/é --report {device}.json");
        workspace.succeeds(&format!("tegula run bump.mlir {flags} -- good.npy 1 -3"));
        let saved = npy::read(&workspace.path(device).join("é/arg0.npy"));
        assert_eq!(saved, Buffer::from_bytes(DType::U32, &[4], [0, -3, 0, 0].map(i32::to_le_bytes).as_flattened()));
        let report: serde_json::Value = serde_json::from_str(&workspace.read(&format!("{device}.json"))).unwrap();
        assert!(report["compile_seconds"].is_f64());
        assert_eq!(report["run_seconds"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn several_files_go_to_a_folder_alike_on_any_number_of_jobs() {
    let workspace = workspace();
    workspace.write("windows.mlir", format!("\u{feff}{}", BUMP.replace('\n', "\r\n")));
    for jobs in [1, 2] {
        workspace
            .succeeds(&format!("tegula compile bump.mlir windows.mlir --target aarch64 --jobs {jobs} -o out{jobs}"));
    }
    let assembly = workspace.read("out1/bump.s");
    assert!(assembly.contains("tegula.bump:"), "{assembly}");
    for other in ["out1/windows.s", "out2/bump.s", "out2/windows.s"] {
        assert_eq!(workspace.read(other), assembly);
    }
    workspace.fails("tegula compile bump.mlir ./bump.mlir --target cpu -o out", 2, &["would go to `out/bump.s`"]);
    workspace.fails("tegula compile bump.mlir windows.mlir --target cpu --emit tile -o .", 2, &["written over"]);
}

#[test]
fn bad_text_is_shown_at_its_line() {
    let workspace = workspace();
    workspace.write("syntax.mlir", BUMP.replace("%old, %step", "%old %step"));
    workspace.write("type.mlir", BUMP.replace("%step: i32", "%step: f32"));
    workspace.write("binary.mlir", b"\n\xff");
    for command in ["tegula-opt -o out", "tegula compile --target cpu -o out", "tegula run --save out"] {
        workspace.fails(&format!("{command} syntax.mlir"), 1, &["expected `,`", "syntax.mlir:3:", "%old %step"]);
        workspace.fails(&format!("{command} type.mlir"), 1, &["f32", "i32", "type.mlir:3:"]);
        workspace.fails(&format!("{command} binary.mlir"), 1, &["not UTF-8", "binary.mlir:2:1"]);
        workspace.fails(&format!("{command} absent.mlir"), 1, &["cannot read `absent.mlir`"]);
    }
}

#[test]
fn wrong_usage_has_the_status_2() {
    let workspace = workspace();
    for (line, expected) in [
        ("tegula-opt bump.mlir -o out --fast-mth", "--fast-math"),
        ("tegula-opt bump.mlir -o out --pass-pipeline=fast-mth", "unknown pass `fast-mth`"),
        ("tegula-opt bump.mlir -o out --fast-math=speed=11", "`speed`"),
        ("tegula compile bump.mlir -o out --target sm_70", "sm_80"),
        ("tegula compile bump.mlir -o out --target cpu --emit ptx", "need a GPU target"),
        ("tegula run bump.mlir --save out --grid 1,2,3,4", "at most three axes"),
        ("tegula run bump.mlir --save out --threads 0", "--threads"),
    ] {
        workspace.fails(line, 2, &[expected]);
    }
}

#[test]
fn wrong_arguments_are_named() {
    let workspace = workspace();
    for (arguments, expected) in [
        ("good.npy 0", "takes 3 arguments, but 2 were given"),
        ("long.npy 0 1", "expected the shape [4], but got [5] in `long.npy`"),
        ("float.npy 0 1", "expected the element type i32, but got f32 in `float.npy`"),
        ("good.npy good.npy 1", "argument 1 of `bump` (index): `good.npy` is not an integer"),
        ("bump.mlir 0 1", "it is not a `.npy` file"),
        ("absent.npy 0 1", "cannot read `absent.npy`"),
    ] {
        workspace.fails(&format!("tegula run bump.mlir --save out --report out.json -- {arguments}"), 1, &[expected]);
    }
}

#[test]
fn a_killed_or_missing_back_end_leaves_the_old_output() {
    let workspace = workspace();
    // Made by another process: a script cannot be run while a fork on another thread holds it open for writing.
    workspace.succeeds(r"printf '#!/bin/sh\nkill -9 $$\n' > killed && chmod +x killed");
    workspace.write("old.s", "old");
    for command in ["compile bump.mlir --target cpu -o old.s", "run bump.mlir --save out -- good.npy 0 1"] {
        workspace.fails(
            &format!("TEGULA_BACKEND=./killed tegula {command}"),
            1,
            &["died before it replied", "SIGKILL"],
        );
        workspace.fails(&format!("TEGULA_BACKEND=./absent tegula {command}"), 1, &["cannot start the back end"]);
    }
    assert_eq!(workspace.read("old.s"), "old");
}

#[test]
fn a_fault_points_to_the_interpreter_which_finds_the_line() {
    let workspace = workspace();
    let stray = "bump.mlir --grid 64 --save out -- good.npy 1000000000000000 1";
    workspace.fails(&format!("tegula run {stray}"), 1, &["invalid memory access", "--device interp"]);
    workspace.fails(&format!("tegula run --device interp {stray}"), 1, &["out-of-bounds", "bump.mlir:2:"]);

    let endless = "func.func @main(%n: i32) {
      call @main(%n) : (i32) -> ()
      vector.print %n : i32
      return
    }";
    workspace.write("endless.mlir", endless);
    workspace.fails("tegula run endless.mlir --grid 64 -- 1", 1, &["stack overflow", "--device interp"]);
}
