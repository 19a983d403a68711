//! `--egraph` must refine random programs with control flow.
//!
//! `TEGULA_SEEDS=100..5000` runs other programs than the usual ones.

#[allow(dead_code, reason = "there are no kernels here")]
mod generate;
#[path = "../support/seeds.rs"]
mod seeds;
#[path = "../support/text.rs"]
#[allow(dead_code, reason = "there are no tiles here")]
mod text;
#[path = "../support/workspace.rs"]
#[allow(dead_code, reason = "nothing here is meant to fail")]
mod workspace;

use tegula::ir::Ir;
use tegula::ir::interp::{Datum, Machine, Scalar};

use self::seeds::seeds;
use self::workspace::Workspace;

const PIPELINES: [&str; 3] = ["egraph", "egraph{target=gpu}", "convert-scf-to-cf,egraph"];

#[test]
fn the_semantic_checker_finds_no_difference() {
    let function = |seed| generate::function(&format!("seed_{seed}"), seed, [8, 16, 32][seed as usize % 3]);
    let workspace = Workspace::empty();
    workspace.write("random.mlir", seeds(150).map(function).collect::<String>());
    for pipeline in PIPELINES {
        workspace.succeeds(&format!(
            "tegula-opt random.mlir --pass-pipeline='builtin.module({pipeline})' --check-semantics"
        ));
    }
}

/// The bits of each result, or nothing for poison; or nothing at all if the behaviour is undefined.
fn results(module: &Ir, arguments: &[Datum]) -> Option<Vec<Option<u64>>> {
    let results = Machine::new(module).call(module.children().next()?, arguments).ok()?;
    let is_nan = |bits| f32::from_bits(bits as u32).is_nan();
    Some(
        results
            .iter()
            .map(|result| result.lane(0).bits().map(|bits| if is_nan(bits) { u64::MAX } else { bits }))
            .collect(),
    )
}

/// On four bits, overflow and the lowest integer are common. Here an argument may be poison too.
#[test]
fn narrow_programs_gain_no_poison_and_no_trap() {
    const FLOATS: [f32; 8] = [0.0, -0.0, 1.0, -2.5, 1e-45, f32::MAX, f32::INFINITY, f32::NAN];
    let registry = tegula::standard();
    let (mut runs, mut defined, mut sizes) = (0, 0, [0; 2]);
    for seed in seeds(150) {
        let before = registry.parse(&generate::function("random", seed, 4), "random.mlir").unwrap();
        let (mut after, pipeline) = (before.clone(), PIPELINES[seed as usize % PIPELINES.len()]);
        registry
            .run(pipeline, &mut after)
            .and_then(|()| after.verify())
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        if pipeline == PIPELINES[0] {
            sizes = [(0, &before), (1, &after)].map(|(at, module)| sizes[at] + module.to_string().lines().count());
        }
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..300 {
            let ints = [(); 3].map(|()| Scalar::from((rng.u8(..30) > 0).then(|| rng.u64(..16))));
            let floats = [(); 2].map(|()| Scalar::from(u64::from(FLOATS[rng.usize(..FLOATS.len())].to_bits())));
            let arguments: Vec<Datum> = ints.into_iter().chain(floats).map(Datum::from).collect();
            runs += 1;
            let Some(wanted) = results(&before, &arguments) else { continue };
            defined += 1;
            let got = results(&after, &arguments);
            let refines =
                got.as_ref().is_some_and(|got| wanted.iter().zip(got).all(|(old, new)| old.is_none() || old == new));
            assert!(
                refines,
                "seed {seed}: `{pipeline}` on {arguments:?} gives {got:?}, not {wanted:?}\n{before}\n{after}"
            );
        }
    }
    assert!(defined > runs / 3 && sizes[1] < sizes[0], "{defined} of {runs} runs were defined, with sizes {sizes:?}");
}
