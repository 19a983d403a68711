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
    let mut body = format!(
        "int32_t answer;
         CHECK(k_best(0, &answer) == K_OK && answer == 2);
         FAILS(k_none(0, &answer), K_UNSUPPORTED, \"cannot run `none`: its code for target3 needs {absent}\");"
    );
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
