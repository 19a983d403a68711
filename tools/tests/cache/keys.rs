//! What the library's `Compiler` takes to be the same compilation, and what not.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, OnceLock};
use std::time::Duration;
use std::{fs, thread};

use rayon::prelude::*;
use tegula::ir::{Diagnostic, Dominance, Ir, PassContext, Registry, Result, pass};
use tegula::loops::schedule::Schedule;
use tegula::loops::search::Strategy;
use tegula::runtime::Cache;
use tegula::service::{Options, Pool};
use tegula::{Compiler, Entry, GpuOptions, Stage, Target};

use super::{Workspace, tests, times, workspace};

tests![
    all_that_can_change_code_is_in_the_key,
    all_that_can_change_a_schedule_is_in_the_key,
    the_passes_and_the_files_that_they_read_are_in_the_key,
    a_back_end_that_is_replaced_under_a_process_is_not_cached,
    trouble_with_a_cache_goes_to_the_reporter_once,
    threads_that_want_the_same_code_run_its_passes_once,
    a_thread_that_panics_leaves_the_work_to_the_others,
    the_threads_that_passes_need_never_wait_for_them,
];

/// Does each thing with no cache, then with one, and then again. Only the second time may add an entry, and it must.
struct Distinct(Workspace);

impl Distinct {
    fn new() -> Self {
        Self(Workspace::empty())
    }

    #[track_caller]
    fn check(&self, compiler: &Compiler, work: impl Fn(&Compiler) -> Result<String>) -> String {
        let with = |cache| (work(&compiler.clone().with_cache(cache)).unwrap(), self.0.entries().len());
        let (fresh, entries) = with(None);
        let expected = (fresh.clone(), entries + 1);
        assert_eq!([with(Some(self.0.cache())), with(Some(self.0.cache()))], [expected.clone(), expected]);
        fresh
    }
}

fn emit(registry: &Registry, text: &str, stage: Stage) -> impl Fn(&Compiler) -> Result<String> {
    move |compiler| compiler.emit(registry.parse(text, "in.mlir")?, stage, None)
}

fn all_that_can_change_code_is_in_the_key() {
    let (registry, distinct) = (&tegula::standard(), Distinct::new());
    let (cpu, add) = (Compiler::new(registry, Target::Cpu), include_str!("../../../examples/add.mlir"));
    let (assembly, gpu) = (emit(registry, add, Stage::Assembly), cpu.clone().with_target(Target::Sm90));
    for target in [Target::Cpu, Target::Avx2, Target::Avx512, Target::Neon, Target::Sm80, Target::Sm90] {
        distinct.check(&cpu.clone().with_target(target), &assembly);
    }
    distinct.check(&cpu.clone().with_egraph(false), &assembly);
    distinct.check(&cpu, emit(registry, add, Stage::Llvm));
    let changes: [fn(&mut GpuOptions); 3] =
        [|options| options.warps = Some(2), |options| options.stages = Some(2), |options| options.bulk_copies = false];
    for change in changes {
        let mut options = GpuOptions::default();
        change(&mut options);
        distinct.check(&gpu.clone().with_options(options), &assembly);
    }

    for changed in [add.replace("addf", "subf"), format!("\n{add}"), add.replace("%result =", " %result =")] {
        distinct.check(&gpu, emit(registry, &changed, Stage::Assembly));
    }
    distinct.check(&gpu, |compiler| compiler.emit(registry.parse(add, "other.mlir")?, Stage::Assembly, None));

    // The module is the same each time, as selecting an entry would not leave it.
    let both = registry.parse(&(times(2).replace("@times", "@twice") + &times(3)), "in.mlir").unwrap();
    for name in ["twice", "times"] {
        let entry = Entry::select(registry, &mut both.clone(), Some(name)).unwrap();
        distinct.check(&cpu, |compiler| compiler.emit(both.clone(), Stage::Assembly, Some(&entry)));
        distinct.check(&cpu, |compiler| Ok(format!("{:?}", compiler.bundle(both.clone(), &entry)?)));
    }
}

fn all_that_can_change_a_schedule_is_in_the_key() {
    let (registry, distinct) = (&tegula::standard(), Distinct::new());
    let module = registry.parse(include_str!("../gpu/loops/transpose.mlir"), "in.mlir").unwrap();
    let search = |strategy, others| {
        let module = &module;
        move |compiler: &Compiler| {
            let mut module = module.clone();
            let plans = compiler.autoschedule(&mut module, strategy, others)?;
            assert!(plans.iter().all(|plan| plan.predicted_seconds().is_some() && plan.to_string().contains("# ")));
            Ok(format!("{plans:?}\n{module}"))
        }
    };
    let cpu = Compiler::new(registry, Target::Avx2);
    let (serial, usual) = (cpu.clone().with_cores(Some(NonZeroUsize::MIN)), search(Strategy::Beam, 0));
    let others = [Target::Avx512, Target::Sm80].map(|target| cpu.clone().with_target(target));
    for compiler in [cpu.clone(), cpu.clone().with_egraph(false), serial].iter().chain(&others) {
        distinct.check(compiler, usual);
    }
    distinct.check(&cpu, search(Strategy::Random, 0));
    distinct.check(&cpu, search(Strategy::Beam, 2));
    for steps in ["split S0.i 4 io", "split S0.i 8 io"] {
        distinct.check(&cpu, |compiler| {
            let mut module = module.clone();
            Ok(format!("{}{module}", compiler.schedule(&mut module, &Schedule::parse(steps, "steps")?)?))
        });
    }
}

static RULES: OnceLock<PathBuf> = OnceLock::new();

/// Simplifies by the rules in a file.
#[pass("cpu", pipeline)]
fn by_rules(
    /** Ignored. */
    vector_bits: u32,
    /** Ignored. */
    vector_registers: u32,
    /** Ignored. */
    cores: u32,
    /** Ignored. */
    egraph: bool,
) -> String {
    let _ = (vector_bits, vector_registers, cores, egraph);
    format!("egraph{{rules='{}'}},canonicalize", RULES.get().unwrap().display())
}

/// Does nothing.
#[pass("place-buffers")]
fn idle(_ir: &mut Ir) -> Result {
    Ok(())
}

fn the_passes_and_the_files_that_they_read_are_in_the_key() {
    let (distinct, text) = (Distinct::new(), times(7));
    let check = |change: &dyn Fn(&mut Registry) -> &mut Registry| {
        let mut registry = tegula::standard();
        let registry = &*change(&mut registry);
        distinct.check(&Compiler::new(registry, Target::Cpu), emit(registry, &text, Stage::Llvm))
    };
    check(&|registry| registry);
    check(&|registry| registry.pass(&IDLE));
    check(&|registry| registry.survey::<Dominance>());
    check(&|registry| registry.dialect(&tegula::dialects::arith::DIALECT));

    let rules = RULES.get_or_init(|| distinct.0.path("my rules"));
    let multiplies = ["x * 6 => x", "x * 7 => x"].map(|rule| {
        fs::write(rules, rule).unwrap();
        check(&|registry| registry.pass(&BY_RULES)).contains("mul ")
    });
    assert_eq!(multiplies, [true, false]);
}

fn a_back_end_that_is_replaced_under_a_process_is_not_cached() {
    let (registry, workspace, mut options) = (&tegula::standard(), workspace(), Options::default());
    options.program = workspace.path("backend");
    let pool = Pool::new(options);
    let compiler = Compiler::new(registry, Target::Cpu).with_pool(pool.clone()).with_cache(Some(workspace.cache()));
    let compile = |factor| {
        emit(registry, &times(factor), Stage::Llvm)(&compiler).unwrap();
        (pool.statistics().submitted, workspace.entries().len())
    };
    assert_eq!([2, 2].map(compile), [(1, 1); 2]);
    workspace.succeeds("echo >> backend");
    assert_eq!([2, 3].map(compile), [(2, 1), (3, 1)]);
}

fn trouble_with_a_cache_goes_to_the_reporter_once() {
    let (registry, workspace, warnings) = (&tegula::standard(), Workspace::empty(), Mutex::new(Vec::new()));
    workspace.write("cache", "not a folder");
    let keep = |warning: &Diagnostic| warnings.lock().unwrap().push(warning.to_string());
    let compiler = Compiler::new(registry, Target::Cpu).with_cache(Some(workspace.cache())).with_reporter(keep);
    for factor in [2, 3] {
        emit(registry, &times(factor), Stage::Llvm)(&compiler.clone()).unwrap();
    }
    let warnings = warnings.lock().unwrap();
    assert!(matches!(&warnings[..], [only] if only.ends_with("is not a folder")), "{warnings:?}");
}

const THREADS: usize = 4;

/// How many times a function of each name has been through [`slow`].
static RUNS: [(&str, AtomicUsize); 2] = [("shared", AtomicUsize::new(0)), ("doomed", AtomicUsize::new(0))];

/// Counts its runs, and lasts long enough for other threads to ask for the same. It fails `@doomed` the first time.
#[pass("place-buffers")]
fn slow(ir: &mut Ir, context: &PassContext) -> Result {
    let Some(name) = ir.symbol_name(ir.root()) else { return Ok(()) };
    let runs = RUNS.iter().find(|(other, _)| *other == name.as_str()).unwrap().1.fetch_add(1, SeqCst);
    thread::sleep(Duration::from_secs(2));
    assert!(name.as_str() != "doomed" || runs > 0, "this panic is part of a test");
    context.report(ir, Diagnostic::warning("that took a while"));
    Ok(())
}

/// Has some threads compile one function at once. Gives the code of those that did not panic, and the warnings.
fn compile_together(name: &str, cache: Option<Cache>) -> (Vec<String>, Vec<String>) {
    let (mut registry, warnings, start) = (tegula::standard(), Mutex::new(Vec::new()), Barrier::new(THREADS));
    let (registry, text) = (&*registry.pass(&SLOW), times(7).replace("times", name));
    let keep = |warning: &Diagnostic| warnings.lock().unwrap().push(warning.to_string());
    let compiler = Compiler::new(registry, Target::Cpu).with_cache(cache).with_reporter(keep);
    let compile = || {
        start.wait();
        emit(registry, &text, Stage::Assembly)(&compiler).unwrap()
    };
    let codes = thread::scope(|scope| {
        [(); THREADS].map(|()| scope.spawn(compile)).into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    (codes, warnings.lock().unwrap().clone())
}

fn threads_that_want_the_same_code_run_its_passes_once() {
    let workspace = Workspace::empty();
    for (cache, runs) in [(None, 1), (Some(workspace.cache()), 2), (Some(workspace.cache()), 2)] {
        let (codes, warnings) = compile_together("shared", cache);
        assert_eq!(RUNS[0].1.load(SeqCst), runs);
        assert!(codes[0].contains("tegula.shared") && codes == [codes[0].as_str(); THREADS]);
        assert_eq!(warnings, ["in.mlir:1:1: warning: that took a while"; THREADS]);
    }
}

fn a_thread_that_panics_leaves_the_work_to_the_others() {
    let (codes, _) = compile_together("doomed", None);
    assert!(codes.len() == THREADS - 1 && codes.iter().all(|code| code.contains("tegula.doomed")));
}

fn the_threads_that_passes_need_never_wait_for_them() {
    let text: String = (0..40).map(|factor| times(factor).replace("@times", &format!("@times{factor}"))).collect();
    let registry = &tegula::standard();
    let compile =
        |_| emit(registry, &text, Stage::Llvm)(&Compiler::new(registry, Target::Cpu).with_cache(None)).unwrap();
    let (first, others) = thread::scope(|scope| {
        let first = scope.spawn(|| compile(0));
        let others: Vec<_> = (0..8).into_par_iter().map(compile).collect();
        (first.join().unwrap(), others)
    });
    assert_eq!(others, [first.as_str(); 8]);
}
