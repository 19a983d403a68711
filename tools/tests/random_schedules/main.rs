//! Random loop nests must do under any legal schedule just what they did in the interpreter.
//!
//! `TEGULA_SEEDS=100..5000` runs other nests than the usual ones. A failure shows the nest, and the fewest steps that
//! still fail.

#[path = "../support/case.rs"]
mod case;
mod draft;
#[path = "../support/host.rs"]
mod host;
mod nest;
mod products;
#[path = "../support/seeds.rs"]
mod seeds;
mod stages;
mod steps;
mod tangles;
#[path = "../support/text.rs"]
#[allow(dead_code, reason = "there are no tiles here")]
mod text;

use std::collections::HashSet;
use std::mem::discriminant;

use fastrand::Rng;
use tegula::ir::{Ir, PassContext, Registry, Result, pass};
use tegula::loops::schedule::Schedule;
use tegula::loops::steps::Step;
use tegula::loops::tree::{Mode, Node};
use tegula::runtime::cpu::Launch;
use tegula::{Compiler, Target};

use self::case::{Case, Outcome, without_panic};
use self::draft::{loops, nest};
use self::seeds::seeds;
use self::steps::{CPU_MARKS, GPU_MARKS, Proposer, STRUCTURAL};

/// Checks the case of each seed, and then reports all that fail or panic.
fn for_each_case(registry: &Registry, usual: u64, mut check: impl FnMut(&Case, &mut Rng) -> Outcome) {
    let mut failures = Vec::new();
    for seed in seeds(usual) {
        let case = Case::new(registry, nest(seed)).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(case.is_defined() && case.undefined.is_empty(), "seed {seed}: {:?}", case.undefined);
        if let Err(error) = without_panic(|| check(&case, &mut Rng::with_seed(!seed))) {
            failures.push((format!("seed {seed}: {error}\n"), case.text));
        }
    }
    if let Some((_, text)) = failures.first() {
        panic!("\n{}The first is\n{text}", failures.iter().map(|failure| &*failure.0).collect::<String>());
    }
}

fn lines(steps: &[Step]) -> String {
    steps.iter().map(|step| format!("{step}\n")).collect()
}

/// The nest after the steps, which go through their text as a person's would.
fn scheduled(registry: &Registry, case: &Case, steps: &[Step]) -> Outcome<Ir> {
    let mut module = case.module.clone();
    Schedule::parse(&lines(steps), "random.schedule")?.apply(&mut module)?;
    let module = registry.parse(&module.to_string(), "scheduled.mlir")?;
    Ok(module.verify().map(|()| module)?)
}

/// Checks each nest under a random schedule, and gives how many kinds of step were taken.
fn under_random_schedules(
    registry: &Registry,
    usual: u64,
    marks: &[Proposer],
    mut check: impl FnMut(&Case, Ir) -> Outcome,
) -> usize {
    let mut kinds = HashSet::new();
    for_each_case(registry, usual, |case, rng| {
        let mut steps = steps::schedule(loops(&case.module), marks, rng);
        kinds.extend(steps.iter().map(discriminant));
        let mut attempt = |steps: &[Step]| without_panic(|| check(case, scheduled(registry, case, steps)?));
        let Err(mut error) = attempt(&steps) else { return Ok(()) };
        for position in (0..steps.len()).rev() {
            let (fewer, mut program) = ([&steps[..position], &steps[position + 1..]].concat(), loops(&case.module));
            if fewer.iter().all(|step| program.apply(step).is_ok())
                && let Err(other) = attempt(&fewer)
            {
                (steps, error) = (fewer, other);
            }
        }
        Err(format!("`{}` fails: {error}", lines(&steps).trim_end().replace('\n', "; ")).into())
    });
    kinds.len()
}

/// Checks each nest after the pipeline that `choose` picks for it.
fn after_passes(
    registry: &Registry,
    usual: u64,
    choose: fn(&mut Rng) -> String,
    mut check: impl FnMut(&Case, Ir) -> Outcome,
) {
    for_each_case(registry, usual, |case, rng| {
        let (mut module, pipeline) = (case.module.clone(), choose(rng));
        let outcome = without_panic(|| {
            registry.run(&pipeline, &mut module)?;
            check(case, module)
        });
        outcome.map_err(|error| format!("`{pipeline}` fails: {error}").into())
    });
}

fn interpret(case: &Case, module: Ir) -> Outcome {
    case.agrees(&mut case.interpreter(&module))
}

fn compile_and_run(compiler: &Compiler, case: &Case, module: Ir) -> Outcome {
    let (kernel, launch) = (compiler.load(module, &case.entry)?, Launch::default());
    case.agrees(&mut |arguments, printed| Ok(kernel.launch(arguments, &launch, printed).map(drop)?))
}

fn simulate(case: &Case, module: Ir) -> Outcome {
    let text = module.to_string();
    case.agrees(&mut |arguments, printed| host::simulate_host(&text, Target::Sm80, arguments).map(|all| *printed = all))
}

#[test]
fn schedules_in_the_interpreter() {
    let (registry, marks) = (tegula::standard(), [CPU_MARKS, GPU_MARKS].concat());
    let kinds = under_random_schedules(&registry, 200, &marks, |case, mut module| {
        interpret(case, module.clone())?;
        registry.run("expand-schedule", &mut module)?;
        interpret(case, module).map_err(|error| format!("once expanded, {error}").into())
    });
    assert!(kinds == STRUCTURAL.len() + marks.len() || seeds(200) != (0..200), "only {kinds} kinds of step were taken");
}

/// Puts each outermost loop on the cores, with no proof.
#[pass("parallelize-blindly")]
fn parallelize_blindly(ir: &mut Ir, context: &PassContext) -> Result {
    tegula::loops::rewrite(ir, context, |program| {
        for node in &mut program.body {
            if let Node::Loop(outermost) = node {
                outermost.mode = Mode::Cores;
            }
        }
        Ok(())
    })
}

/// The other tests would pass on nests in which order never mattered, or if nothing were compared.
#[test]
fn planted_faults_are_noticed() {
    let mut registry = tegula::standard();
    registry.pass(&PARALLELIZE_BLINDLY);
    let (mut conflicts, mut differences) = (0, 0);
    for case in (0..30).map(|seed| Case::new(&registry, nest(seed)).unwrap()) {
        let fails_with = |module, words| interpret(&case, module).is_err_and(|error| error.to_string().contains(words));
        let mut parallel = case.module.clone();
        registry.run("parallelize-blindly", &mut parallel).unwrap();
        conflicts += usize::from(fails_with(parallel, "conflict in a parallel loop"));
        let skipping = registry.parse(&case.text.replacen("step 1", "step 2", 1), "skipping.mlir").unwrap();
        differences += usize::from(fails_with(skipping, ", not "));
    }
    assert!(conflicts >= 10 && differences >= 10, "{conflicts} conflicts and {differences} differences were found");
}

#[test]
fn kernels_in_the_interpreter() {
    let registry = tegula::standard();
    under_random_schedules(&registry, 100, GPU_MARKS, |case, mut module| {
        registry.run("affine-to-gpu", &mut module)?;
        interpret(case, module)
    });
}

#[test]
#[cfg_attr(not(feature = "backend"), ignore = "it needs the back end")]
fn schedules_on_this_processor() {
    let registry = tegula::standard();
    let compiler = Compiler::new(&registry, Target::Cpu);
    under_random_schedules(&registry, 60, CPU_MARKS, |case, module| compile_and_run(&compiler, case, module));
}

#[test]
#[cfg_attr(not(feature = "backend"), ignore = "it needs the back end")]
fn automatic_schedules_on_this_processor() {
    let registry = tegula::standard();
    let compiler = Compiler::new(&registry, Target::Cpu);
    let search = |rng: &mut Rng| format!("autoschedule{{search={}}}", if rng.bool() { "beam" } else { "random" });
    after_passes(&registry, 20, search, |case, module| compile_and_run(&compiler, case, module));
}

#[test]
#[cfg_attr(not(feature = "backend"), ignore = "it needs the back end")]
fn schedules_on_the_simulator() {
    under_random_schedules(&tegula::standard(), 20, GPU_MARKS, simulate);
}

#[test]
#[cfg_attr(not(feature = "backend"), ignore = "it needs the back end")]
fn automatic_schedules_on_the_simulator() {
    after_passes(&tegula::standard(), 10, |_| "autoschedule{gpu}".into(), simulate);
}
