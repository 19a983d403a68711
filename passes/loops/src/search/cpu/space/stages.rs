//! Decisions between nests: which stages of a pipeline are inlined, which nests are merged, and in which loop of its
//! consumers each other stage is computed. Consumers go first, since their tiles are where producers may go.

use std::collections::BTreeSet;
use std::sync::Arc;

use tegula_ir::Name;
use tegula_sets::Var;

use super::{Cpu, registers, shape};
use crate::search::cpu::cost::arithmetic;
use crate::search::nest::Nest;
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{Access, BufferId, Loop, LoopName, Mode, Node, Path, Program, Statement, Storage};

/// Nodes of a program's body that share a stage's buffer or may be merged, and so are scheduled together.
struct Part {
    /// Its statements at the start.
    statements: Vec<Name>,
    /// The buffers of its stages, consumers first.
    stages: Vec<BufferId>,
}

/// A stage with no more arithmetic than this is guessed to be cheaper to repeat than to store.
const TRIVIAL: f64 = 2.0;

/// The fewest iterations that a window slides through.
const LEAST_SLIDE: i64 = 32;

pub(super) fn is_stage(program: &Program, buffer: BufferId) -> bool {
    let is_array = program.buffer(buffer).storage == Storage::Local && !program.buffer(buffer).sizes.is_empty();
    is_array && program.locals.contains(&buffer)
}

fn arrays(node: &Node) -> BTreeSet<BufferId> {
    let accesses = node.statements().into_iter().flat_map(|statement| statement.loads().chain(statement.target()));
    accesses.filter(|access| !access.subscripts.is_empty()).map(|access| access.buffer).collect()
}

/// The stages that `node` writes.
fn stages_of(program: &Program, node: &Node) -> BTreeSet<BufferId> {
    let targets = node.statements().into_iter().filter_map(Statement::target);
    targets.map(|target| target.buffer).filter(|&buffer| is_stage(program, buffer)).collect()
}

/// Whether two neighbours run through the same range, and could share what one of them brings into the cache.
fn are_alike(first: &Node, second: &Node) -> bool {
    let (Some(a), Some(b)) = (first.as_loop(), second.as_loop()) else { return false };
    (&a.lower, &a.upper, a.step) == (&b.lower, &b.upper, b.step) && !arrays(first).is_disjoint(&arrays(second))
}

pub(super) fn parts(cpu: Cpu, program: &Program) -> Vec<Decision> {
    let used: Vec<_> = program.body.iter().map(arrays).collect();
    let mut last_uses = vec![0; program.buffers.len()];
    for (position, buffers) in used.iter().enumerate() {
        buffers.iter().filter(|&&id| is_stage(program, id)).for_each(|id| last_uses[id.0 as usize] = position);
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for (position, node) in program.body.iter().enumerate() {
        end = used[position].iter().map(|id| last_uses[id.0 as usize]).fold(end, usize::max);
        if end <= position && !program.body.get(position + 1).is_some_and(|next| are_alike(node, next)) {
            let nodes = &program.body[std::mem::replace(&mut start, position + 1)..=position];
            if !Nest::among(nodes, 0).is_empty() {
                parts.push(Part::new(program, nodes).decision(cpu));
            }
        }
    }
    parts
}

impl Part {
    fn new(program: &Program, nodes: &[Node]) -> Self {
        let stages: indexmap::IndexSet<_> = nodes.iter().rev().flat_map(|node| stages_of(program, node)).collect();
        let statements = nodes.iter().flat_map(Node::statements).map(|statement| statement.name).collect();
        Self { statements, stages: stages.into_iter().collect() }
    }

    fn decision(self, cpu: Cpu) -> Decision {
        Decision::new(move |draft| {
            // Steps add statements, so the part is known by those that are not its own.
            let all = draft.program().body.iter().flat_map(Node::statements).map(|statement| statement.name);
            let others: Arc<BTreeSet<Name>> = Arc::new(all.filter(|name| !self.statements.contains(name)).collect());
            let with_nodes = |decisions: fn(Cpu, &Program, &[&Node]) -> Vec<Decision>| {
                let others = others.clone();
                Decision::then(move |program| {
                    let is_own = |node: &&Node| node.statements().iter().all(|each| !others.contains(&each.name));
                    decisions(cpu, program, &program.body.iter().filter(is_own).collect::<Vec<_>>())
                })
            };
            let later = [merges, nests, registers::decisions].map(with_nodes);
            let all: Vec<_> = self.stages.iter().map(|&stage| inlining(stage)).chain(later).collect();
            vec![Choice::steps([]).then(all)]
        })
    }
}

/// Every statement, with its path.
fn statements(program: &Program) -> impl Iterator<Item = (Path, &Statement)> {
    program.walk().into_iter().filter_map(|(path, node)| match node {
        Node::Statement(statement) => Some((path, &**statement)),
        _ => None,
    })
}

fn writes(statement: &Statement, buffer: BufferId) -> bool {
    statement.target().is_some_and(|target| target.buffer == buffer)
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

fn merges(_: Cpu, program: &Program, nodes: &[&Node]) -> Vec<Decision> {
    let is_candidate = |pair: &&[&Node]| are_alike(pair[0], pair[1]) && stages_of(program, pair[0]).is_empty();
    let names = |pair: &[&Node]| Some([pair[0].statements().first()?.name, pair[1].statements().first()?.name]);
    nodes.windows(2).filter(is_candidate).filter_map(names).map(|[first, second]| merging(first, second)).collect()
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

/// From the last nest to the first: where each stage goes, and then the shape of its nests.
fn nests(cpu: Cpu, program: &Program, nodes: &[&Node]) -> Vec<Decision> {
    let mut groups: Vec<(Option<BufferId>, Vec<Name>, bool)> = Vec::new();
    for node in nodes.iter().rev() {
        let stages = stages_of(program, node);
        let reads_stage = arrays(node).iter().any(|&buffer| is_stage(program, buffer) && !stages.contains(&buffer));
        let heads = Nest::among(std::slice::from_ref(node), 0).into_iter().map(|nest| nest.statement);
        match groups.last_mut().filter(|group| group.0.is_some_and(|stage| stages.contains(&stage))) {
            Some(group) => group.1.extend(heads),
            None => groups.push((stages.first().copied(), heads.collect(), reads_stage)),
        }
    }
    groups.into_iter().map(|(stage, heads, reads_stage)| placing(cpu, stage, heads, reads_stage)).collect()
}

/// Where to compute the nests around `heads`, which write `stage` if they write any.
fn placing(cpu: Cpu, stage: Option<BufferId>, heads: Vec<Name>, reads_stage: bool) -> Decision {
    Decision::new(move |draft| {
        let shapes = |depth: usize| {
            let wants_tiles = reads_stage && depth == 0;
            heads.iter().map(move |&statement| shape::decision(cpu, Nest { statement, depth }, wants_tiles))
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
            choices.insert(if host.step > 1 || (is_row && !overlaps) { 0 } else { choices.len() }, choice);
            if is_row && overlaps {
                let stored = Step::StoreAt { buffer, at: hosts[depth - 1].0 };
                choices.insert(0, Choice::steps([computed, stored]).then(shapes(depth + 1)));
            }
        }
        choices
    })
}

/// Whether neighbouring iterations of the loop over `var` may reach the same elements through these two accesses.
fn differ_along(first: &Access, second: &Access, var: Var) -> bool {
    let mut pairs = first.subscripts.iter().zip(&second.subscripts);
    pairs.any(|(a, b)| a.as_affine().is_none_or(|index| index.uses(var) && (a != b || index.vars().len() > 1)))
}

/// The loops around every other statement that reads `stage`, outermost first.
fn hosts(program: &Program, stage: BufferId) -> Vec<(LoopName, &Loop)> {
    let is_reader = |each: &Statement| !writes(each, stage) && each.loads().any(|load| load.buffer == stage);
    let readers: Vec<_> = statements(program).filter(|(_, statement)| is_reader(statement)).collect();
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
