//! A random program must do after a random pipeline, on each device, just what it did before in the interpreter.
//!
//! `TEGULA_SEEDS=10000..20000` runs other programs than the usual ones. A seed is the same program on each device. A
//! failure shows its seed, its program and the fewest passes that still fail, and the run goes on.

#[path = "../support/case.rs"]
mod case;
mod devices;
#[path = "../random_schedules/draft.rs"]
mod draft;
mod families;
#[path = "../support/host.rs"]
mod host;
mod mixed;
#[path = "../random_schedules/nest.rs"]
mod nest;
mod passes;
#[path = "../random_schedules/products.rs"]
mod products;
#[path = "../random_programs/generate.rs"]
#[allow(dead_code, reason = "every program here is a kernel")]
mod scalars;
#[path = "../support/seeds.rs"]
mod seeds;
#[path = "../support/simulate.rs"]
#[allow(dead_code, reason = "each family draws its own numbers")]
mod simulate;
#[path = "../random_schedules/stages.rs"]
mod stages;
#[path = "../random_schedules/steps.rs"]
mod steps;
#[path = "../random_schedules/tangles.rs"]
mod tangles;
#[path = "../support/text.rs"]
mod text;
#[path = "../random_kernels/generate.rs"]
mod tiles;

use std::path::Path;

use fastrand::Rng;
use tegula::Target;
use tegula::ir::{PassManager, Pipeline, Registry};

use self::case::{Case, Outcome, without_panic};
use self::devices::Device;
use self::families::Family;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Words of the errors for too few warps, and for a callee whose affine loops keep it from being inlined.
const LIMITS: [&str; 2] = [" registers here", "`func.call` on tiles cannot be compiled"];

/// One program on one device.
struct Trial<'a> {
    registry: &'a Registry,
    family: Family,
    case: Case,
    device: Device,
    /// What the passes lead towards.
    target: Target,
}

impl Trial<'_> {
    fn run(&self, passes: &[String]) -> Outcome {
        without_panic(|| {
            let mut module = self.case.module.clone();
            for pass in passes {
                let pipeline = Pipeline::parse(self.registry, pass)?;
                PassManager::new(self.registry).threading(false).verify_each(true).run(&pipeline, &mut module)?;
            }
            self.device.agrees(self.registry, self.target, self.family, &self.case, module)
        })
    }

    /// Drops passes for as long as the failure stays the same, apart from its numbers.
    fn fewest(&self, mut passes: Vec<String>, mut error: String) -> (Vec<String>, String) {
        let gist = |error: &str| error.lines().next().map(|line| line.replace(|c: char| c.is_ascii_digit(), ""));
        loop {
            let without = |position: usize| {
                let fewer = [&passes[..position], &passes[position + 1..]].concat();
                let other = self.run(&fewer).err()?.to_string();
                (gist(&other) == gist(&error)).then_some((fewer, other))
            };
            match (0..passes.len()).find_map(without) {
                Some(smaller) => (passes, error) = smaller,
                None => return (passes, error),
            }
        }
    }
}

#[derive(Debug, Default)]
struct Tally {
    agreed: usize,
    /// Those that had no input on which they were defined.
    undefined: usize,
    /// Those that met one of the [`LIMITS`].
    refused: usize,
    failed: Vec<u64>,
}

fn try_seed(registry: &Registry, device: Device, seed: u64, tally: &mut Tally) -> Outcome {
    let (family, mut rng) = (Family::of(seed), Rng::with_seed(!seed ^ (device as u64) << 40));
    let case = Case::new(registry, family.draft(seed))?;
    if let Some(reason) = case.undefined.first().filter(|_| family != Family::Scalars) {
        Err(format!("it should be defined: {reason}\n{}", case.text))?;
    } else if !case.is_defined() {
        tally.undefined += 1;
        return Ok(());
    }
    let is_for_gpu = device == Device::Sim || device == Device::Interp && rng.u8(..6) == 0;
    let target = if is_for_gpu { [Target::Sm80, Target::Sm90][rng.usize(..2)] } else { Target::Cpu };
    let passes = passes::pipeline(&case, family, target, device == Device::Interp, &mut rng);
    // Wrong machine code can end the process before anything is printed.
    let latest = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{device:?}.mlir").to_lowercase());
    std::fs::write(latest, format!("// seed {seed}, after `{}`\n{}", passes.join(","), case.text))?;
    let trial = Trial { registry, family, case, device, target };
    match trial.run(&passes).map_err(|error| error.to_string()) {
        Ok(()) => tally.agreed += 1,
        Err(error) if LIMITS.iter().any(|words| error.contains(words)) => tally.refused += 1,
        Err(error) => {
            let (passes, error) = trial.fewest(passes, error);
            Err(format!("{family:?} for {target} after `{}`: {error}\n{}", passes.join(","), trial.case.text))?;
        }
    }
    Ok(())
}

fn agree_on(device: Device, usual: u64) {
    let (registry, seeds, mut tally) = (tegula::standard(), seeds::seeds(usual), Tally::default());
    for seed in seeds.clone() {
        if let Err(error) = without_panic(|| try_seed(&registry, device, seed, &mut tally)) {
            println!("seed {seed} fails on {device:?}: {error}");
            tally.failed.push(seed);
        }
    }
    println!("seeds {seeds:?} on {device:?}: {tally:?}");
    let Tally { undefined, refused, failed, .. } = tally;
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
    assert!(undefined + refused <= seeds.count().div_ceil(15), "{undefined} were undefined, and {refused} refused");
}

#[test]
fn in_the_interpreter() {
    agree_on(Device::Interp, 4000);
}

#[test]
fn on_this_processor() {
    agree_on(Device::Cpu, 600);
}

#[test]
fn on_the_simulator() {
    agree_on(Device::Sim, 600);
}

/// The loops would agree just as well if they all stayed scalar.
#[test]
fn tables_are_looked_up_in_vector_code() {
    let registry = tegula::standard();
    let loads_lanes = |&seed: &u64| {
        let mut module = registry.parse(&Family::Lanes.draft(seed).text, "random.mlir").unwrap();
        registry.run("cpu{until=vector egraph=false}", &mut module).unwrap();
        module.to_string().contains("vector.from_elements")
    };
    let count = (0..60).filter(loads_lanes).count();
    assert!(count >= 10, "only {count} programs load lane by lane");
}
