//! `tegula lit`.

use std::fs;

use crate::{assert_holds, folder_of, tegula};

const SUM: &str = "func.func @f() -> i32 {
  %one = arith.constant 1 : i32
  %sum = arith.addi %one, %one : i32
  return %sum : i32
}";

#[test]
fn file_check_judges_a_test_that_names_it() {
    let test = |number| format!("// RUN: mlir-opt %s -canonicalize | FileCheck %s\n// CHECK: constant {number}\n{SUM}");
    let folder = folder_of(&[("a/right.mlir", &test(2)), ("b/wrong.mlir", &test(3)), ("a/Inputs/data.mlir", SUM)]);
    let printed = tegula(&folder, "lit . --tool mlir-opt=tegula-opt", 1);
    assert_holds(&printed, "1 passed; 1 failed");
    assert_holds(&printed, "wrong.mlir:2:11: error: CHECK: expected string not found");
    for choice in ["a", "a/right.mlir", ". --filter right", ". --filter-out b/"] {
        assert_holds(&tegula(&folder, &format!("lit {choice} --tool mlir-opt=tegula-opt"), 0), "1 passed; 0 failed");
    }
    assert_holds(&tegula(&folder, "lit . --filter absent", 1), "the filters leave no test");
    assert_holds(&tegula(&folder, "lit absent", 1), "cannot read `absent`");
}

#[test]
fn conditions_skip_a_test_or_expect_it_to_fail() {
    for (lines, outcome) in [
        ("REQUIRES: fast, FileCheck\n// RUN: true", "1 passed"),
        ("REQUIRES: fast, slow\n// RUN: false", "1 ignored"),
        ("REQUIRES: slow && slow || !(slow || !fast)\n// RUN: true", "1 passed"),
        ("UNSUPPORTED: slow, fast\n// RUN: false", "1 ignored"),
        ("XFAIL: *\n// RUN: false", "1 passed"),
        ("XFAIL: slow\n// RUN: false", "1 failed"),
        ("XFAIL: fast\n// RUN: true", "1 failed"),
        ("REQUIRES: (fast\n// RUN: true", "1 failed"),
    ] {
        let folder = folder_of(&[("test.mlir", &format!("// {lines}"))]);
        assert_holds(&tegula(&folder, "lit . --feature fast", (outcome == "1 failed").into()), outcome);
    }
}

#[test]
fn a_snapshot_is_proposed_accepted_and_then_held() {
    let folder = folder_of(&[("test.mlir", "// RUN: cat %S/data"), ("data", "old\n")]);
    let [snapshot, proposal] = ["test.snap", "test.snap.new"].map(|name| folder.path().join(name));
    tegula(&folder, "lit . --no-snapshots", 0);
    tegula(&folder, "lit .", 1);
    assert_eq!(fs::read_to_string(&proposal).unwrap(), "---\nsource: \"test.mlir\"\n---\n$ cat %S/data\nold\n");
    tegula(&folder, "lit . --accept", 0);
    assert!(snapshot.exists() && !proposal.exists());
    tegula(&folder, "lit .", 0);
    fs::write(folder.path().join("data"), "new\n").unwrap();
    assert_holds(&tegula(&folder, "lit .", 1), "-old\n+new\n");
}

#[test]
fn the_shell_quotes_pipes_and_redirects() {
    let test = r#"// RUN: echo 'a|b' "c > d" #e 100%% >%t.txt && echo more >> %t.txt
// RUN: cat <%t.txt|FileCheck %s
// CHECK: a|b c > d #e 100%
// CHECK-NEXT: more
// RUN: not tegula-opt -csee 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ERROR
// ERROR: similar argument exists: '--cse'
// RUN: mkdir %t && not --crash sh -c 'exit 101' 2> %t/errors
"#;
    assert_holds(&tegula(folder_of(&[("test.mlir", test)]), "lit .", 0), "1 passed");
}

#[test]
fn a_broken_test_says_why() {
    for (line, reason) in [
        ("", "has no `// RUN:` line"),
        ("// RUN: echo \\", "ends in `\\`"),
        ("// RUN: echo 'a", "a quote is not closed"),
        ("// RUN: true |", "a command is missing"),
        ("// RUN: true >", "a redirection has no file"),
        ("// RUN: true; true", "the operator `;` is not supported"),
        ("// RUN: no-such-program", "cannot find `no-such-program`"),
        ("// RUN: false | true", "`false` ended with"),
        ("// RUN: not sh -c 'exit 101'", "`sh` ended with"),
        ("// DEFINE: %{opt} = tegula-opt", "test.mlir:1: `DEFINE:` is not supported"),
    ] {
        assert_holds(&tegula(folder_of(&[("test.mlir", line)]), "lit .", 1), reason);
    }
}
