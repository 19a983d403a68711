//! Decisions between nests: which stages of a pipeline are inlined, which nests are merged, and in which loop of its
//! consumers each other stage is computed. Consumers go first, since their tiles are where producers may go.

use tegula_ir::Name;
use tegula_sets::Var;

use super::{Cpu, fusion, shape};
use crate::search::measures::arithmetic;
use crate::search::nest::Nest;
use crate::search::parts::{Producer, are_alike, writes};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{Access, BufferId, Loop, LoopName, Mode, Node, Path, Program, Statement};

/// A stage with no more arithmetic than this is guessed to be cheaper to repeat than to store.
const TRIVIAL: f64 = 2.0;

/// The fewest iterations that a window slides through.
const LEAST_SLIDE: i64 = 32;

pub(super) fn decisions(cpu: Cpu, part: &Draft) -> Vec<Decision> {
    let placings = move |draft: &Draft| draft.producers().into_iter().map(|producer| placing(cpu, producer)).collect();
    let later = [Decision::then(fusion::decisions), Decision::then(merges), Decision::then(placings)];
    part.stages().into_iter().map(inlining).chain(later).collect()
}

/// Every statement, with its path.
fn statements(program: &Program) -> impl Iterator<Item = (Path, &Statement)> {
    program.walk().into_iter().filter_map(|(path, node)| match node {
        Node::Statement(statement) => Some((path, &**statement)),
        _ => None,
    })
}

fn inlining(stage: BufferId) -> Decision {
    Decision::new(move |draft| {
        let program = draft.program();
        let (mut written, mut read, mut is_trivial) = (0.0, 0.0, true);
        for (path, statement) in statements(program) {
            if writes(statement, stage) {
                written += draft.runs(&path);
                is_trivial &= arithmetic(statement) <= TRIVIAL && statement.loads().count() <= 1;
            } else if let loads @ 1.. = statement.loads().filter(|load| load.buffer == stage).count() {
                read += draft.runs(&path) * loads as f64;
            }
        }
        let mut choices = vec![Choice::steps([]), Choice::steps([Step::Inline { buffer: program.buffer(stage).name }])];
        if is_trivial || read <= 1.5 * written {
            choices.reverse();
        }
        choices
    })
}

fn merges(draft: &Draft) -> Vec<Decision> {
    let is_candidate = |pair: &&[Node]| are_alike(&pair[0], &pair[1]) && draft.stages_of(&pair[0]).is_empty();
    let names = |pair: &[Node]| Some([pair[0].statements().first()?.name, pair[1].statements().first()?.name]);
    let pairs = draft.program().body.windows(2).filter(is_candidate).filter_map(names);
    pairs.map(|[first, second]| merging(first, second)).collect()
}

/// Whether to merge the outermost loops around two statements, or as many of their loops as can be.
fn merging(first: Name, second: Name) -> Decision {
    let merge_at = move |draft: &mut Draft, depth: usize| {
        let name = |statement| draft.program().name_of(&Nest { statement, depth }.path(draft.program())?);
        let (first, second) = name(first).zip(name(second))?;
        draft.apply(Step::Merge { first, second, lag: 0 }).ok()
    };
    let merge_up_to = move |most: usize, least: usize| {
        Choice::new(move |draft| {
            let merged = (0..most).map_while(|depth| merge_at(draft, depth)).count();
            tegula_ir::ensure!(merged >= least, "only {merged} loops can be merged");
            Ok(())
        })
    };
    Decision::new(move |_| vec![Choice::steps([]), merge_up_to(1, 1), merge_up_to(usize::MAX, 2)])
}

/// Where to compute a producer's nests, and then their shape.
fn placing(cpu: Cpu, Producer { stage, nests, is_consumer }: Producer) -> Decision {
    Decision::new(move |draft| {
        let can_host = is_consumer && nests.iter().any(|&nest| can_host(draft, nest));
        let shapes = |depth: usize| {
            let wants_tiles = can_host && depth == 0;
            nests.iter().map(move |&nest| shape::decision(cpu, Nest { depth, ..nest }, wants_tiles))
        };
        let mut choices = vec![Choice::steps([]).then(shapes(0))];
        let Some(stage) = stage else { return choices };
        let buffer = draft.program().buffer(stage).name;
        let hosts = hosts(draft.program(), stage);
        let loads = statements(draft.program()).flat_map(|(_, each)| each.loads()).filter(|load| load.buffer == stage);
        let loads: Vec<_> = loads.collect();
        for (depth, &(at, host)) in hosts.iter().enumerate() {
            let computed = Step::ComputeAt { buffer, at };
            // The model does not see a window being filled, so it must slide far enough for that not to matter.
            let is_row = depth > 0 && host.step == 1 && host.most_trips().is_some_and(|trips| trips >= LEAST_SLIDE);
            let overlaps = loads.iter().any(|load| differ_along(load, loads[0], host.var))
                || !loads.iter().all(|load| load.uses(host.var));
            let choice = Choice::steps([computed.clone()]).then(shapes(depth + 1));
            // A stage that the tiles do not cut up would be computed whole in each.
            let is_tile = host.step > 1 && loads.iter().all(|load| moves_with(draft.program(), load, host.var));
            let is_guess = (is_tile || (is_row && !overlaps)) && !is_product(draft.program(), stage);
            choices.insert(if is_guess { 0 } else { choices.len() }, choice);
            if is_row && overlaps {
                let stored = Step::StoreAt { buffer, at: hosts[depth - 1].0 };
                choices.insert(0, Choice::steps([computed, stored]).then(shapes(depth + 1)));
            }
        }
        choices
    })
}

/// Whether a stage that only `nest` reads could be computed a strip at a time, in one of its outer loops.
fn can_host(draft: &Draft, nest: Nest) -> bool {
    let Some(band) = nest.band(draft) else { return false };
    let (program, outer) = (draft.program(), &band.loops[..(band.loops.len() - 1).max(1)]);
    let is_guest = |load: &Access| {
        let mut readers = statements(program).filter(|(_, each)| is_reader(each, load.buffer));
        draft.is_stage(load.buffer)
            && outer.iter().any(|host| load.uses(host.var))
            && readers.all(|(path, _)| band.path.contains(&path))
            && !is_product(program, load.buffer)
    };
    band.statements().iter().any(|each| each.loads().any(|load| !writes(each, load.buffer) && is_guest(load)))
}

fn is_reader(statement: &Statement, stage: BufferId) -> bool {
    !writes(statement, stage) && statement.loads().any(|load| load.buffer == stage)
}

/// Whether a contraction writes `stage`. It has blocks of its own, and shares them among the cores.
fn is_product(program: &Program, stage: BufferId) -> bool {
    let mut products = program.body.iter().filter(|node| node.as_loop().is_some_and(|it| it.mode == Mode::Contraction));
    products.any(|node| node.statements().iter().any(|statement| writes(statement, stage)))
}

/// Whether `access` changes with `var`, or with a loop that starts from it.
fn moves_with(program: &Program, access: &Access, var: Var) -> bool {
    let mut loops = program.walk().into_iter().filter_map(|(_, node)| node.as_loop());
    access.uses(var) || loops.any(|inner| inner.lower.uses(var) && access.uses(inner.var))
}

/// Whether neighbouring iterations of the loop over `var` may reach the same elements through these two accesses.
fn differ_along(first: &Access, second: &Access, var: Var) -> bool {
    let mut pairs = first.subscripts.iter().zip(&second.subscripts);
    pairs.any(|(a, b)| a.as_affine().is_none_or(|index| index.uses(var) && (a != b || index.vars().len() > 1)))
}

/// The loops around every other statement that reads `stage`, outermost first.
fn hosts(program: &Program, stage: BufferId) -> Vec<(LoopName, &Loop)> {
    let readers: Vec<_> = statements(program).filter(|(_, statement)| is_reader(statement, stage)).collect();
    let Some((first, statement)) = readers.first() else { return Vec::new() };
    let mut around = program.loops_around(first);
    // In the innermost loop a stage could only be inlined.
    around.pop();
    around.retain(|(path, _)| readers.iter().all(|(reader, _)| path.contains(reader)));
    let usable = around.iter().take_while(|(_, host)| host.mode != Mode::Contraction);
    let tiles = usable.clone().filter(|(_, host)| host.step > 1).count();
    let name = |name| LoopName { statement: statement.name, name };
    usable.take(tiles + 2).map(|(_, host)| (name(host.name), *host)).collect()
}
