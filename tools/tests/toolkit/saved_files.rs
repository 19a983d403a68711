//! Files as people save them give the same results as clean ones.

#[path = "../support/workspace.rs"]
#[expect(dead_code, reason = "no command here is meant to fail")]
mod workspace;

use std::fs;

use tegula::runtime::{Buffer, npy};

use self::workspace::Workspace;

const SUM: &str = "// RUN: tegula-opt %s \\
// RUN:   --canonicalize | FileCheck %s
// CHECK: func.func @f
func.func @f(%x: i32, %y: i32) -> i32 { // café
  %sum = arith.addi %x, %y : i32
  %difference = arith.subi %sum, %y : i32
  return %difference : i32
}
";
const PIECES: &str = "// -----\n// expected-error @+1 {{expected}}\n]\n// -----\nmodule {}\n";
const RULES: &str = "# A comment.\ncancel: (x + y) - y => x\n";
const PIPELINE: &str = "builtin.module(\n  inline,\n  func.func(cse, egraph{explain})\n)\n";
const TTIR: &str = include_str!("../tune/scale.ttir");
const TEMPLATE: &str = include_str!("../../../examples/tunable/add.mlir");
const SCHEDULE: &str = include_str!("../../../examples/graph/blur.schedule");
const PTX: &str = include_str!("../gpu/reverse.ptx");

/// Has a launch record, without which the sizes of its block and of its shared memory would be wrong.
fn recorded_ptx() -> String {
    let bare = tegula::runtime::bundle::GpuCode::new("sm_80", "reverse", PTX.into()).unwrap();
    let mut record = bare.records[0].clone();
    (record.block, record.shared_bytes) = (Some([64, 1, 1]), 256);
    record.comment() + PTX
}

type Change = fn(&str) -> String;

const CHANGES: [(&str, Change); 5] = [
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("a byte-order mark", |text| format!("\u{feff}{text}")),
    ("tabs", |text| text.lines().map(|line| format!("\t{}\t\n", line.replace(" = ", "\t=\t"))).collect()),
    ("no final newline", |text| text.trim_end().into()),
    ("CR", |text| text.replace('\n', "\r")),
];

/// What `command` prints, with `$FILE` for a file of these contents.
#[track_caller]
fn result(workspace: &Workspace, command: &str, file: &str, contents: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    fs::create_dir_all(workspace.path(file).parent().unwrap()).unwrap();
    workspace.write(file, contents);
    let output = workspace.run(&format!("FILE='{file}'; {command}"));
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

#[test]
fn text_of_every_kind() {
    let workspace = Workspace::empty();
    workspace.write("sum.mlir", SUM);
    workspace.write("blur.mlir", include_str!("../../../examples/graph/blur.mlir"));
    let ramp: Vec<f32> = (0..64u8).map(f32::from).collect();
    npy::write(&workspace.path("x.npy"), &Buffer::from_slice(&[64], &ramp).unwrap()).unwrap();
    for (text, command) in [
        (SUM, r#"tegula-opt "$FILE" --canonicalize"#),
        (SUM, r#"tegula lit "$FILE" > log && grep -o '1 passed' log"#),
        (PIECES, r#"tegula-opt "$FILE" --split-input-file --verify-diagnostics"#),
        (TTIR, r#"tegula-opt "$FILE" --import-triton"#),
        (TEMPLATE, r#"tegula-opt "$FILE" -D BLOCK=256"#),
        (SCHEDULE, r#"tegula compile blur.mlir --target cpu --emit tile --schedule "$FILE""#),
        (RULES, r#"tegula-opt sum.mlir --egraph="sets= rules='$FILE'""#),
        (PIPELINE, r#"tegula-opt sum.mlir -p "$(cat "$FILE")""#),
        (&recorded_ptx(), r#"tegula run "$FILE" --device sim --save out -- x.npy 2.0 0 x.npy && cat out/arg0.npy"#),
    ] {
        let expected = result(&workspace, command, "clean", text).expect(command);
        assert!(!expected.is_empty(), "{command}");
        // An expected error names its line, and a carriage return by itself does not count as one.
        for (name, change) in CHANGES.iter().filter(|(name, _)| (text, *name) != (PIECES, "CR")) {
            let given = result(&workspace, command, "mes données (2)/saved 年", change(text));
            assert_eq!(given.as_ref(), Ok(&expected), "{command}, with {name}");
        }
    }
}

#[test]
fn arrays_in_either_order_of_axes_and_of_bytes() {
    let workspace = Workspace::empty();
    workspace.write("keep.mlir", "func.func @keep(%data: memref<2x3xi16>) { return }");
    for (descr, fortran_order, elements) in [
        (">i2", "False", [1, 2, 3, 4, 5, 6].map(i16::to_be_bytes)),
        ("<i2", "True", [1, 4, 2, 5, 3, 6].map(i16::to_le_bytes)),
        (">i2", "True", [1, 4, 2, 5, 3, 6].map(i16::to_be_bytes)),
    ] {
        let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': (2, 3), }}\n");
        let file = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), elements.as_flattened()];
        let command = r#"tegula run keep.mlir --device interp --save out -- "$FILE""#;
        result(&workspace, command, "mes données (2)/saved 年.npy", file.concat()).unwrap();
        assert_eq!(npy::read(&workspace.path("out/arg0.npy")), Buffer::from_slice(&[2, 3], &[1i16, 2, 3, 4, 5, 6]));
    }
}
