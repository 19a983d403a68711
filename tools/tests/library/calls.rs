//! Calls on the processor.

use std::env::consts::ARCH;

use tegula::runtime::Bundle;
use tegula::runtime::bundle::CpuCode;
use tegula::runtime::cpu::features;
use tegula::{Compiler, Entry, Library, Target};

use crate::workspace;

#[test]
fn arguments_are_passed_or_refused() {
    let workspace = workspace();
    workspace.emit("calls.mlir add.mlir matmul_f16.mlir", "cpu");
    workspace.build("calls.c libk.so");
    workspace.printed("./program");
}

#[test]
fn an_alignment_that_the_code_assumes_is_checked() {
    let workspace = workspace();
    let source = "func.func @clear(%x: memref<16xf32>) {
        %aligned = memref.assume_alignment %x, 64 : memref<16xf32>
        %zeros = arith.constant dense<0.0> : vector<16xf32>
        affine.vector_store %zeros, %aligned[0] : memref<16xf32>, vector<16xf32>
        return
      }";
    workspace.write("clear.mlir", source);
    workspace.emit("clear.mlir", "cpu");
    workspace.main_prints(
        r#"_Alignas(64) float x[32] = {1};
           CHECK(k_clear(0, x) == K_OK && x[0] == 0);
           FAILS(k_clear(0, x + 1), K_INVALID_ARGUMENT, "must be aligned to 64 bytes");"#,
    );
}

#[test]
fn threads_forks_and_unloading_are_safe() {
    let workspace = workspace();
    workspace.emit("calls.mlir triangle.mlir", "cpu");
    workspace.succeeds("mkdir twin && cp libk.so twin");
    workspace.build("host.c");
    workspace.printed("./program");
}

/// The code of a function that returns `answer`, which claims to be called `name` and to need `features`.
fn code(answer: i32) -> impl Fn(&str, &[&str]) -> Bundle {
    let registry = tegula::standard();
    let text = format!("func.func @f() -> i32 {{ %answer = arith.constant {answer} : i32  return %answer : i32 }}");
    let mut module = registry.parse(&text, "f.mlir").unwrap();
    let entry = Entry::select(&registry, &mut module, None).unwrap();
    let bundle = Compiler::new(&registry, Target::Cpu).bundle(module, &entry).unwrap();
    move |name, features| {
        let mut code: CpuCode = bundle.best_here(None).unwrap().clone();
        (code.signature.name, code.target) = (name.into(), format!("target{answer}"));
        code.features = features.iter().map(|&feature| feature.into()).collect();
        code.into()
    }
}

#[test]
fn the_best_code_that_the_processor_can_run_is_chosen() {
    let (workspace, present) = (workspace(), features::of_host());
    let all: Vec<_> = features::all(ARCH).iter().map(|feature| feature.name).collect();
    let absent = all.iter().copied().filter(|name| !present.contains(name)).collect::<Vec<_>>().join(", ");
    let [plain, fitting, greedy] = [1, 2, 3].map(code);
    let mut codes = vec![plain("best", &[]), fitting("best", present), greedy("best", &all), greedy("none", &all)];
    let refusal = format!("cannot run `none`: its code for target3 needs {absent}");
    let none = match absent.is_empty() {
        // Some processors have every feature.
        true => "CHECK(k_none(0, &answer) == K_OK)".into(),
        false => format!("FAILS(k_none(0, &answer), K_UNSUPPORTED, {refusal:?})"),
    };
    let mut body = format!("int32_t answer;\nCHECK(k_best(0, &answer) == K_OK && answer == 2);\n{none};\n");
    for (at, feature) in all.iter().enumerate() {
        codes.push(plain(&format!("probe{at}"), &[feature]));
        body += &format!("CHECK((k_probe{at}(0, &answer) == K_OK) == {});\n", present.contains(feature));
    }
    let bundle = codes.into_iter().try_fold(Bundle::default(), Bundle::merge).unwrap();
    Library::new(&bundle).write(workspace.path("libk.so")).unwrap();
    workspace.main_prints(&body);

    let error = Library::new(&plain("f", &["teleport"])).write(workspace.path("libk.so")).unwrap_err();
    assert_eq!(error.message(), "`f` needs the feature `teleport`, which this Tegula does not know");
}
