//! Random pipelines: passes that suit any program in any order, and then perhaps part of the way to a device.

use fastrand::Rng;
use tegula::Target;

use crate::case::Case;
use crate::draft::loops;
use crate::families::Family;
use crate::steps::{self, CPU_MARKS, GPU_MARKS};

// In these lists `<a|b>` stands for one of its choices.

/// Those that suit any stage.
const CLEAN_UPS: &[&str] = &[
    "canonicalize",
    "cse",
    "dce",
    "egraph{target=<generic|cpu|gpu>}",
    "int-range-optimizations",
    "loop-invariant-code-motion",
    "sccp",
];

const GENERAL: &[&str] = &[
    "expand-math{target=<cpu|gpu>}",
    "inline",
    "lower-affine",
    "mem2reg{region-simplify=<true|false>}",
    "place-buffers",
    "scf-for-loop-peeling{peel-front=<true|false> skip-partial=<true|false>}",
    "symbol-dce",
];

const TILES: &[&str] = &["tile-expand-views", "tile-infer-views", "tile-optimize", "tile-sink-increments"];

const LOOPS: &[&str] = &[
    "affine-loop-distribute",
    "affine-loop-fusion{<|maximal|mode=producer|mode=sibling>}",
    "affine-loop-interchange",
    "affine-loop-invariant-code-motion",
    "affine-loop-pack{depth=<0|1> <|rows>}",
    "affine-loop-skew",
    "affine-loop-tile{<tile-size=4|tile-sizes=3,2,5> <|separate>}",
    "affine-loop-unroll{unroll-factor=<2|3> <|cleanup-unroll|unroll-up-to-factor>}",
    "affine-loop-unroll-jam{unroll-jam-factor=2}",
    "affine-parallelize{<|parallel-reductions|max-nested=1>}",
    "affine-scalrep{loop-carried=<true|false>}",
    "affine-simplify-structures",
    "affine-split-reduction{factor=<3|4> <|groups>}",
    "affine-vectorize{lanes=<2|4|8|16>}",
    "expand-schedule",
];

/// What a kernel needs before the `gpu` pipeline, which takes neither affine ops nor memrefs among tiles.
pub const BEFORE_GPU: &str = "inline,mem2reg,lower-affine";

/// The passes that only other tests run, since these programs give them nothing to do or their results would differ.
const ELSEWHERE: &[&str] = &["fast-math", "graph-differentiate", "print-dependences", "view-op-graph"];

fn choose(pattern: &str, rng: &mut Rng) -> String {
    let piece = |(position, piece): (usize, &'_ str)| match position % 2 {
        0 => piece.to_owned(),
        _ => rng.choice(piece.split('|').collect::<Vec<_>>()).expect("there is a choice").to_owned(),
    };
    pattern.split(['<', '>']).enumerate().map(piece).collect()
}

fn some(count: usize, lists: &[&[&str]], rng: &mut Rng) -> Vec<String> {
    let any = |_| {
        let list = lists[rng.usize(..lists.len())];
        choose(list[rng.usize(..list.len())], rng)
    };
    (0..count).map(any).collect()
}

/// Passes after which `target` can still compile the program. Only the interpreter runs it if `is_interpreted`.
pub fn pipeline(case: &Case, family: Family, target: Target, is_interpreted: bool, rng: &mut Rng) -> Vec<String> {
    let mut passes = Vec::new();
    if family == Family::Nests && rng.bool() {
        let steps = steps::schedule(loops(&case.module), if target.is_gpu() { GPU_MARKS } else { CPU_MARKS }, rng);
        let lines: Vec<String> = steps.iter().map(ToString::to_string).collect();
        passes.extend((!lines.is_empty()).then(|| format!("apply-schedule{{steps=\"{}\"}}", lines.join("; "))));
    }
    let lists: &[&[&str]] = match family {
        Family::Scalars => &[CLEAN_UPS, CLEAN_UPS, GENERAL],
        Family::Tiles => &[CLEAN_UPS, GENERAL, TILES],
        Family::Mixed => &[CLEAN_UPS, CLEAN_UPS, GENERAL, TILES, LOOPS],
        Family::Nests => &[CLEAN_UPS, GENERAL, LOOPS, LOOPS, LOOPS, LOOPS],
        Family::Lanes => &[CLEAN_UPS, CLEAN_UPS, GENERAL, LOOPS, LOOPS],
    };
    passes.extend(some(rng.usize(1..6), lists, rng));
    if target.is_gpu() && !family.is_loops() {
        // It keeps its partial results in a memref, which a tile kernel cannot have on a GPU.
        passes.retain(|pass| !pass.starts_with("affine-split-reduction"));
    }
    // A search of unrolled or split loops can take minutes, and `affine-to-gpu` would start one for parallel loops.
    let is_parallel = passes.iter().any(|pass| pass.starts_with("affine-parallelize"));
    let would_search = family == Family::Nests && target.is_gpu() && is_parallel;
    if family.is_loops() && rng.u8(..if target.is_gpu() { 3 } else { 24 }) == 0 || would_search {
        passes.push(format!("autoschedule{{search=guess gpu={}}}", target.is_gpu()));
    }
    let lowering = match rng.u8(..8) {
        // Neither device takes tiles or affine loops in blocks.
        0 if is_interpreted || family == Family::Scalars => vec!["lower-affine".into(), "convert-scf-to-cf".into()],
        0..4 => return passes,
        _ if target.is_gpu() => towards_gpu(family, target, rng),
        _ => vec![choose("cpu{vector-bits=<128|256|512> egraph=<true|false> <|until=affine|until=vector>}", rng)],
    };
    [passes, lowering, some(rng.usize(..3), &[CLEAN_UPS], rng)].concat()
}

fn towards_gpu(family: Family, target: Target, rng: &mut Rng) -> Vec<String> {
    let rest = choose(&format!("gpu{{target={target} num-warps=<1|1|2> until=<gpu|threads>}}"), rng);
    match family.is_loops() {
        true if rng.bool() => vec!["affine-to-gpu".into()],
        true => vec![rest],
        false => vec![BEFORE_GPU.into(), rest],
    }
}

#[test]
fn every_registered_pass_has_its_turn() {
    let registry = tegula::standard();
    let rest = ["apply-schedule", "autoschedule", "convert-scf-to-cf", "cpu", "gpu", "expose-loops"];
    let patterns = [CLEAN_UPS, GENERAL, TILES, LOOPS, ELSEWHERE, &rest].concat();
    let names = patterns.iter().filter_map(|pattern| pattern.split('{').next()).collect::<Vec<_>>().join(",");
    let expanded = format!("{names},{}", tegula::ir::Pipeline::parse(&registry, &names).unwrap());
    let is_used = |name: &&str| expanded.split([',', '{', '(', ')']).any(|word| word == *name);
    let missing: Vec<_> = registry.passes().map(|pass| pass.name()).filter(|name| !is_used(name)).collect();
    assert!(missing.is_empty(), "no random pipeline has {missing:?}");
}
