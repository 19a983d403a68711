use tegula_ir::{Attr, Ir, Observer, Pass, PassContext, PassManager, Pipeline, Registry, Result, bail, pass};

use crate::module;

/// Appends its options to the `log` attribute.
#[pass("log")]
fn log(
    ir: &mut Ir,
    /// What to write.
    #[default("x")]
    word: String,
    #[default(1)] repeat_count: usize,
    loud: bool,
    numbers: Vec<i64>,
) {
    let word = if loud { word.to_uppercase() } else { word };
    let earlier = ir.attr(ir.root(), "log").and_then(Attr::as_str).unwrap_or_default();
    let numbers: String = numbers.iter().map(i64::to_string).collect();
    ir.set_attr(ir.root(), "log", Attr::string(&format!("{earlier}{}{numbers}", word.repeat(repeat_count))));
}

#[pass("log-isolated", isolated)]
fn log_isolated(ir: &mut Ir) {
    log(ir, "i".into(), 1, false, Vec::new());
}

#[pass("log-module", module)]
fn log_module(ir: &mut Ir, _: &PassContext) {
    log(ir, "m".into(), 1, false, Vec::new());
}

#[pass("twice", pipeline)]
fn twice(pass: Option<String>) -> Result<String> {
    let Some(pass) = pass else { bail!("`twice` needs a pass") };
    Ok(format!("builtin.module({pass},{pass})"))
}

#[pass("endless", pipeline)]
fn endless() -> String {
    "endless,endless".into()
}

#[pass("fail")]
fn fail(_: &mut Ir) -> Result {
    bail!("it failed")
}

#[pass("break")]
fn break_it(ir: &mut Ir) {
    ir.erase(ir.all_ops()[0]);
}

fn registry() -> Registry {
    let mut registry = crate::registry();
    for pass in [&LOG, &LOG_ISOLATED, &LOG_MODULE, &TWICE, &ENDLESS, &FAIL, &BREAK_IT] {
        registry.pass(pass);
    }
    registry
}

const NEST: &str = "func.func @f() { return }
func.func private @declared()
module { func.func @g() { return } }";

/// The logs of the outer module, `@f`, `@declared`, the inner module and `@g`.
fn logs(ir: &Ir) -> String {
    let own = ir.attr(ir.root(), "log").and_then(Attr::as_str).unwrap_or("-").to_owned();
    ir.children().fold(own, |all, child| format!("{all} {}", logs(child)))
}

#[test]
fn passes_run_where_their_scope_and_anchor_say() {
    let registry = registry();
    for (text, expected) in [
        ("", "- - - - -"),
        ("log", "- x - - x"),
        ("log-isolated", "i i i i i"),
        ("log-module", "m - - - -"),
        ("builtin.module(func.func(log, log-module))", "- xm m - -"),
        ("builtin.module(builtin.module(log-module))", "- - - m -"),
        ("builtin.module(any(log-module))", "- m m m -"),
        ("any(log-module)", "m - - - -"),
        ("func.func(twice{pass=log})", "- xx - - -"),
        ("log{ word='a b' loud repeat-count=2 numbers=1,-2 }", "- A BA B1-2 - - A BA B1-2"),
    ] {
        for threading in [false, true] {
            let (pipeline, mut ir) = (Pipeline::parse(&registry, text).unwrap(), module(NEST));
            PassManager::new(&registry).threading(threading).run(&pipeline, &mut ir).unwrap();
            assert_eq!(logs(&ir), expected, "{text}");
        }
    }
}

#[test]
fn a_pipeline_prints_expanded_and_parses_back() {
    let registry = registry();
    let reprint = |text| Pipeline::parse(&registry, text).unwrap().to_string();
    let printed = r#"builtin.module(cse,func.func(log{loud word="a b"},log{loud word="a b"}))"#;
    assert_eq!(reprint("builtin.module( cse, func.func(twice{pass={log{loud word='a b'}}}) )"), printed);
    assert_eq!(reprint(printed), printed);
}

#[test]
fn mistakes_are_explained() {
    let registry = registry();
    for (text, expected) in [
        ("canonicalise", "did you mean `canonicalize`?"),
        ("log{wrod=a}", "did you mean `word`?"),
        ("cse{x=1}", "it takes no options"),
        ("log{repeat-count=-1}", "the option `repeat-count` of `log`: expected an integer from 0 to"),
        ("log{loud loud}", "is given twice"),
        ("log{word='a}", "is never closed"),
        ("log{loud", "expected the name of an option, or `}` at the end"),
        ("func.fun(cse)", "did you mean `func.func`?"),
        ("log(loud)", "options go in braces"),
        ("func.func(cse", "expected `,` or `)` at the end"),
        ("cse dce", "expected `,` in the pipeline, before `dce`"),
        ("cse,", "expected the name of a pass"),
        ("twice", "`twice` needs a pass"),
        ("endless", "the limit of 1000"),
        (&"any(".repeat(100_000), "the limit of 1000"),
    ] {
        let rendered = Pipeline::parse(&registry, text).unwrap_err().render(false, |_| None);
        assert!(rendered.contains(expected), "{rendered}");
    }
}

#[test]
fn errors_name_the_first_function_and_the_guilty_pass() {
    let error = |text| registry().run(text, &mut module(NEST)).unwrap_err().to_string();
    assert_eq!(error("fail"), "test.mlir:1:1: error: it failed");
    assert!(error("cse,break,cse").starts_with("test.mlir:1:1: error: the pass `break` left invalid IR: "));
}

#[test]
fn observers_see_the_whole_program_between_passes() {
    struct Recorder(Vec<String>);

    impl Observer for Recorder {
        fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
            self.0.push(format!("{}: {}", pass.name(), logs(ir)));
            Ok(())
        }
    }

    let (registry, mut recorder) = (registry(), Recorder(Vec::new()));
    let pipeline = Pipeline::parse(&registry, "func.func(log,log-module)").unwrap();
    PassManager::new(&registry).observe(&mut recorder).run(&pipeline, &mut module(NEST)).unwrap();
    assert_eq!(recorder.0, ["log: - x - - -", "log-module: - xm m - -"]);
}

#[test]
fn help_comes_from_the_function() {
    assert_eq!(LOG.doc(), "Appends its options to the `log` attribute.");
    let [word, count, ..] = LOG.options() else { panic!("`log` has four options") };
    assert_eq!((word.name(), word.doc(), word.default()), ("word", "What to write.", Some("x")));
    assert_eq!((count.name(), count.placeholder().as_str(), count.default()), ("repeat-count", "int", Some("1")));
}
