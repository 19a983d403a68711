//! The two files that `--emit library` writes, and when it writes neither.

use std::fs;

use crate::{STRICT, workspace};

const NAMES: &str = r#"
  func.func @main(%int: i32, %threads: i32, %N: i32, %n: i32, %0: i32, %k_status: i32) -> i32 { return %0 : i32 }
  func.func @exp() { return }
  func.func @div() { return }
  func.func @class() { return }
  func.func @status() { return }
  func.func @last_error() { return }
  func.func @"a.b"() -> i8 { %c = arith.constant 1 : i8  return %c : i8 }
  func.func @a_b() -> i8 { %c = arith.constant 2 : i8  return %c : i8 }
  func.func @"größe */ ??/\0A\22"() { return }
  func.func private @hidden() { return }"#;

#[test]
fn any_names_make_a_header_for_c_and_cpp_and_nothing_else_is_exported() {
    let workspace = workspace();
    workspace.write("names.mlir", NAMES);
    workspace.emit("names.mlir calls.mlir", "cpu");
    let exported = workspace.printed("nm -D --defined-only --format=just-symbols libk.so | LC_ALL=C sort | xargs");
    let expected = "k_a_b k_a_b_2 k_class k_copy k_count k_div k_exp k_gru00f6u00dfe k_in_place k_last_error \
        k_last_error_2 k_main k_status_2 k_types\n";
    assert_eq!(exported, expected);
    let program = r#"
      #define N 4
      #include "k.h"
      #include "k.h"
      int main(void) {
          int8_t plain, dotted;
          int32_t fifth;
          int failed = k_a_b(0, &plain) || k_a_b_2(0, &dotted) || k_main(0, 1, 2, 3, 4, 5, 6, &fifth) || k_exp(0);
          return failed || plain != 2 || dotted != 1 || fifth != 5;
      }"#;
    workspace.write("main.c", program);
    for compiler in ["cc -std=c99", "c++ -std=c++11 -x c++"] {
        workspace.printed(&format!("{compiler} {STRICT} main.c -L. -lk -o program && LD_LIBRARY_PATH=. ./program"));
    }
}

#[test]
fn the_manual_quotes_a_header() {
    let workspace = workspace();
    let files = "matmul_f16.mlir --target x86-64-v3,x86-64-v4,sm_80,sm_90";
    let files = if cfg!(target_arch = "x86_64") { files } else { "matmul_f16.mlir --target sm_80,sm_90" };
    workspace.printed(&format!("tegula compile {files} --emit library -o libkernels.so"));
    workspace.printed(&format!("cc -std=c99 {STRICT} -fsyntax-only -x c kernels.h"));
    let (header, page) = (workspace.read("kernels.h"), include_str!("../../../docs/c.md"));
    let declarations: Vec<_> = header.split("\n\n").filter(|part| part.starts_with("// @")).collect();
    assert!(!declarations.is_empty() && declarations.iter().all(|part| page.contains(part)), "{header}");
}

#[test]
fn a_library_stands_alone_and_is_the_same_each_time() {
    let workspace = workspace();
    workspace.emit("add.mlir", "cpu,sm_80");
    let needed = workspace.printed("readelf -d libk.so | grep NEEDED");
    let system = ["[libc.", "[libm.", "[libpthread.", "[libdl.", "[ld-"];
    let is_system = |line: &str| system.iter().any(|it| line.contains(it));
    assert!(needed.lines().all(is_system), "{needed}");
    assert!(workspace.printed("readelf -lW libk.so | grep GNU_STACK").contains(" RW "));

    workspace.succeeds("mkdir 'é, ö' && tegula compile add.mlir --target sm_80,cpu --emit library -o 'é, ö/libk.so'");
    workspace.succeeds("cmp libk.so 'é, ö/libk.so'");
    workspace.succeeds("cmp k.h 'é, ö/k.h'");
    workspace.succeeds("tegula compile add.mlir --target cpu --emit library -o 'lib3 d,é.so.1.2'");
    assert!(workspace.read("3 d,é.h").contains("lib3_d_u00e9_status lib3_d_u00e9_add("));
}

#[test]
fn a_bundle_gives_the_library_that_its_source_does() {
    let workspace = workspace();
    workspace.succeeds("tegula compile tunable/add.mlir --target cpu,sm_80,sm_90 --emit bundle -o add && mkdir again");
    let link = |rest: &str| format!("TEGULA_BACKEND=absent tegula compile --emit library -o again/libk.so {rest}");
    for (targets, rest) in [("cpu,sm_80,sm_90", "add"), ("cpu,sm_90", "--target sm_90,cpu --entry add - < add")] {
        workspace.emit("tunable/add.mlir", targets);
        workspace.printed(&format!("{} && cmp libk.so again/libk.so && cmp k.h again/k.h", link(rest)));
    }
    workspace.emit("add softmax.mlir", "cpu");
    assert!(["k_add(", "k_softmax("].iter().all(|name| workspace.read("k.h").contains(name)));
    for (rest, expected) in [
        ("add --target aarch64", "cannot link `add`: the bundle has no code for aarch64"),
        ("add --entry sum", "no entry `sum`"),
        ("add -D BLOCK=8", "`-D` cannot change `add`"),
        ("add softmax.mlir", "`softmax.mlir` is not a bundle, so name a machine"),
    ] {
        workspace.fails(&link(rest), 1, &[expected]);
    }
}

#[test]
fn a_library_may_have_the_prefix_of_its_own_runtime() {
    let workspace = workspace();
    let functions = ["run", "features", "workspace"].map(|name| format!("func.func @{name}() {{ return }}\n"));
    workspace.write("own.mlir", functions.concat());
    workspace.printed("tegula compile own.mlir --target cpu,sm_80 --emit library -o libtegula.so");
    assert!(["tegula_last_error(", "tegula_features_2("].iter().all(|name| workspace.read("tegula.h").contains(name)));
}

#[test]
fn what_cannot_be_a_library_is_refused_and_leaves_nothing() {
    let workspace = workspace();
    let emit = |rest: &str| format!("tegula compile --emit library {rest}");
    let add = emit("add.mlir --target cpu -o libk.so");
    workspace.fails(&emit("add.mlir --target cpu"), 2, &["-o libkernels.so"]);
    workspace.fails(&emit("add.mlir --target cpu -o k.a"), 2, &["the name of a shared library"]);
    workspace.fails(&emit("add.mlir --target cpu -o absent/libk.so"), 1, &["cannot write `absent/k.h`"]);
    workspace.fails(&format!("CC=absent {add}"), 1, &["`absent` cannot be run", "install GCC or Clang"]);
    workspace.fails(&format!("CC='cc -fnonsense' {add}"), 1, &["`cc -fnonsense` failed", "-fnonsense"]);
    workspace.fails(&format!("CC='cc \"' {add}"), 1, &["a quote that is not closed"]);

    let other = if cfg!(target_arch = "x86_64") { "aarch64" } else { "x86-64-v3" };
    workspace.fails(&emit(&format!("add.mlir --target {other} -o libk.so")), 1, &["links for", "-linux-gnu-gcc"]);
    workspace.fails(&emit(&format!("add.mlir --target cpu,{other} -o libk.so")), 1, &["a library for each"]);
    workspace.fails(&emit("graph/blur.mlir --target sm_80 -o libk.so"), 1, &["`@blur`", "launches"]);

    workspace
        .write("calls_out.mlir", "func.func private @getpid()  func.func @add() { call @getpid() : () -> () return }");
    workspace.fails(&emit("calls_out.mlir --target cpu -o libk.so"), 1, &["it uses `getpid`"]);
    let twice = emit("add.mlir tunable/add.mlir --target cpu -o libk.so");
    workspace.fails(&twice, 1, &["both `add.mlir` and `tunable/add.mlir` have an entry `add`"]);
    workspace.write("broken.mlir", "func.func @");
    workspace.fails(&emit("add.mlir broken.mlir --target cpu -o libk.so"), 1, &["broken.mlir:1"]);

    // The library cannot be written after its header has been.
    fs::create_dir(workspace.path("libk.so")).unwrap();
    workspace.fails(&add, 1, &["cannot write `libk.so`"]);
    let old = "// The interface of libk.so. Tegula wrote both; do not edit this file.\r\n";
    for (header, message) in [(old, "cannot write `libk.so`"), ("int mine;", "`k.h` is not a header that Tegula wrote")]
    {
        workspace.write("k.h", header);
        workspace.fails(&add, 1, &[message]);
        assert_eq!(workspace.read("k.h"), header);
    }
}
