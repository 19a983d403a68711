//! `tegula explore`, whose pages are clicked through in headless Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::{assert_holds, folder_of, repository, tegula};

/// What a test's script can do: each function acts on, or reads, only what is visible.
const USER: &str = r#"
const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const texts = (selector) => visible(selector).map((element) => element.textContent.trim());
const click = (selector, text) => visible(selector).find((element) => element.textContent.includes(text)).click();
"#;

/// Opens `page`, runs the body of a function in it, and gives what that returns.
fn browse(page: &str, script: &str) -> Value {
    let report = format!(
        "<script>{USER} let result; try {{ result = (() => {{ {script} }})(); }} catch (error) {{ result = error.stack; }}
         document.body.textContent = 'RESULT' + JSON.stringify(result).replace(/[<>&]/g,
             (sign) => '\\\\u00' + sign.charCodeAt(0).toString(16));</script>"
    );
    let folder = folder_of(&[("page.html", &format!("{page}{report}"))]);
    let is_root = fs::metadata(folder.path()).unwrap().uid() == 0;
    let output = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        // Chromium will not start as root with its sandbox.
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}/profile", folder.path().display()))
        .arg(format!("file://{}/page.html", folder.path().display()))
        .output()
        .expect("cannot run `chromium`; install it with `scripts/setup.sh --test`, or set CHROMIUM to its path");
    let document = String::from_utf8(output.stdout).unwrap();
    let result = document.split_once("<body>RESULT").and_then(|(_, rest)| rest.split_once("</body>"));
    serde_json::from_str(result.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).0).unwrap()
}

const PROGRAM: &str = r#"func.func private @square(%x: i32) -> i32 {
  %product = arith.muli %x, %x : i32
  return %product : i32
}
func.func @main(%x: i32) -> i32 attributes {note = "</script><b>&amp;"} {
  %unused = arith.subi %x, %x : i32
  %result = call @square(%x) : (i32) -> i32
  return %result : i32
}"#;

#[test]
fn steps_show_their_changes_and_lines_light_up() {
    let page = tegula(folder_of(&[("in.mlir", PROGRAM)]), "explore in.mlir -p inline,dce,cse", 0);
    assert_holds(&page, "%0 = arith.muli %arg0, %arg0 : i32");
    let script = "
        const seen = { steps: texts('nav b'), idle: texts('nav .idle b'), sizes: texts('nav output + span') };
        seen.note = texts('main [data-from]').find((text) => text.includes('note')).split('\"')[1];
        click('aside [data-line]', 'call @square');
        seen.call = texts('main .lit');
        click('nav button', 'dce');
        Object.assign(seen, { inlined: texts('main .lit'), removed: texts('.removed'), added: texts('.added') });
        click('label', 'Show changes');
        seen.hidden = texts('.removed');
        click('main [data-from]', 'arith.muli');
        seen.origin = texts('aside .lit');
        document.dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowDown' }));
        return { ...seen, next: texts('[aria-current=true] b'), address: location.hash };";
    let expected = json!({
        "steps": ["input", "inline", "dce", "cse"],
        "idle": ["cse"],
        "sizes": ["7 ops", "4 ops", "3 ops", "3 ops"],
        "note": "</script><b>&amp;",
        "call": ["%1 = call @square(%arg0) : (i32) -> i32"],
        "inlined": ["%0 = arith.muli %arg0, %arg0 : i32"],
        "removed": ["%0 = arith.subi %arg0, %arg0 : i32"],
        "added": [],
        "hidden": [],
        "origin": ["%product = arith.muli %x, %x : i32"],
        "next": ["cse"],
        "address": "#step=3&line=0:2",
    });
    assert_eq!(browse(&page, script), expected);
}

#[test]
fn a_source_line_lights_up_its_llvm_ir_and_ptx() {
    let softmax = fs::read_to_string(repository().join("examples/softmax.mlir")).unwrap();
    let page = tegula(folder_of(&[("é/softmax.mlir", &softmax)]), "explore é/softmax.mlir --target sm_80", 0);
    let script = "
        click('aside [data-line]', 'math.exp');
        return ['LLVM IR', 'PTX'].map((step) => (click('nav button', step), texts('main .lit').join('\\n')));";
    let lit = browse(&page, script);
    for code in lit.as_array().unwrap_or_else(|| panic!("{lit}")).iter().map(|code| code.as_str().unwrap()) {
        assert_holds(code, "ex2.approx");
        assert!(!code.contains("shfl"), "the reductions come from other lines:\n{code}");
    }
}

#[test]
fn a_failure_still_leaves_the_steps_before_it() {
    let folder = folder_of(&[("in.mlir", "func.func @f() { \"tt.unknown\"() : () -> () }"), ("good.mlir", PROGRAM)]);
    assert_holds(&tegula(&folder, "explore good.mlir -p csee", 2), "did you mean `cse`?");
    tegula(&folder, "explore in.mlir -p cse -o never.html", 1);
    assert!(!folder.path().join("never.html").exists());

    fs::write(
        folder.path().join("in.mlir"),
        "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }",
    )
    .unwrap();
    tegula(&folder, "explore in.mlir --target sm_80 -o page.html", 1);
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert_holds(&page, "The next step failed: in.mlir:1:");
    assert_holds(&page, "<b>inline</b>");
}
