//! Decisions about each innermost loop: which loop around it runs in lanes, and which is jammed or unrolled to reuse
//! registers.

use tegula_ir::Name;
use tegula_sets::{Atom, Var};

use super::Cpu;
use crate::search::measures::{accesses, arithmetic, merit, recurrence};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{Access, Action, Loop, LoopName, Mode, Node, Path, Program, Statement, Subscript, Term};

/// How many of the innermost loops are tried for lanes and for jamming.
const MOST_DEPTH: usize = 4;

/// The most copies of terms that unrolling or jamming may make of one loop's body.
const MOST_TERMS: usize = 600;

/// A gather takes as long to compile as this many terms.
const GATHER_TERMS: usize = 30;

/// The copies that jamming makes, the most usual first.
const JAM_FACTORS: [u32; 3] = [4, 2, 6];

/// The longest loop that is unrolled whole inside a vector loop.
const MOST_UNROLLED: i64 = 9;

/// The copies of a loop whose iterations each need the one before. Only the first of them then waits for memory.
const RECURRENCE_COPIES: u32 = 8;

/// With this many adds' worth of arithmetic in a loop, its sums never wait for themselves.
const HIDES_LATENCY: f64 = 12.0;

/// A loop around a statement.
struct Around<'a> {
    name: LoopName,
    path: Path,
    inner: &'a Loop,
    trips: f64,
}

/// The decisions for each innermost loop in `program`.
pub(super) fn decisions(cpu: Cpu, program: &Program) -> Vec<Decision> {
    let mut heads = Vec::new();
    for node in &program.body {
        innermost(node, &mut heads);
    }
    let each = |statement| [vectorizing(cpu, statement), jamming(statement), unrolling(statement)];
    // The last statement of a nest is seldom the one that only sets a sum to zero.
    heads.into_iter().rev().flat_map(each).collect()
}

/// Finds the first statement of each innermost loop in `node`, and says whether it is or holds a loop.
fn innermost(node: &Node, heads: &mut Vec<Name>) -> bool {
    let has_loops = node.bodies().iter().flatten().filter(|inner| innermost(inner, heads)).count() > 0;
    if node.as_loop().is_some() && !has_loops {
        heads.extend(node.statements().first().map(|first| first.name));
    }
    has_loops || node.as_loop().is_some()
}

/// The loops around a statement, innermost first.
fn loops_around(draft: &Draft, statement: Name) -> Vec<Around<'_>> {
    let Ok(path) = draft.program().find_statement(statement) else { return Vec::new() };
    let mut sample = draft.sample(&Path::default());
    let describe = |(path, inner): (Path, _)| {
        let trips = sample.enter(inner);
        Around { name: LoopName { statement, name: inner.name }, path, inner, trips }
    };
    let mut around: Vec<_> = draft.program().loops_around(&path).into_iter().map(describe).collect();
    around.reverse();
    around
}

fn is_free(around: &Around) -> bool {
    matches!(around.inner.mode, Mode::Serial | Mode::Independent)
}

/// Whether neighbouring iterations of a loop can run in step: they have the same inner loops, and no arrays of their own.
fn is_uniform(program: &Program, around: &Around) -> bool {
    fn holds(program: &Program, node: &Node, var: Var) -> bool {
        let is_plain = |inner: &Loop| {
            let has_arrays = inner.locals.iter().any(|&local| !program.buffer(local).sizes.is_empty());
            let is_shared = !inner.lower.uses(var) && !inner.upper.uses(var) && inner.mode != Mode::Cores;
            !has_arrays && (is_shared || inner.var == var)
        };
        match node {
            Node::Statement(statement) if matches!(statement.action, Action::Opaque { is_ragged: true, .. }) => {
                !statement.loads().any(|load| load.uses(var))
            }
            _ => {
                node.as_loop().is_none_or(is_plain)
                    && node.bodies().iter().flatten().all(|inner| holds(program, inner, var))
            }
        }
    }
    holds(program, program.node(&around.path), around.inner.var)
}

/// Whether a clamp or a condition in `node` depends on `var`, so that cutting off the loop's ends may remove it.
fn has_edges(node: &Node, var: Var) -> bool {
    // A wrap round a dynamic size is a computed subscript.
    let bends = |subscript: &Subscript| subscript.as_affine().is_none_or(|index| index.stride(var).is_none());
    let in_term = |term: &Term| match term {
        Term::Holds(conditions) => conditions.iter().any(|condition| condition.index.uses(var)),
        Term::Load(access, _) => access.subscripts.iter().any(bends),
        _ => false,
    };
    match node {
        Node::Statement(statement) => statement.terms.iter().any(in_term),
        Node::Guard(guard) if guard.conditions.iter().any(|condition| condition.index.uses(var)) => true,
        _ => node.bodies().iter().flatten().any(|inner| has_edges(inner, var)),
    }
}

/// The size of the code of `node`, in terms.
fn terms(node: &Node) -> usize {
    let is_irregular = |subscript: &Subscript| {
        let divides = |term: &(Atom, i64)| matches!(term.0, Atom::Quotient(..));
        subscript.as_affine().is_none_or(|index| index.terms().iter().any(divides))
    };
    let statements = node.statements();
    let gathers = statements.iter().flat_map(accesses).filter(|access| access.subscripts.iter().any(is_irregular));
    statements.iter().map(|statement| statement.terms.len()).sum::<usize>() + GATHER_TERMS * gathers.count()
}

fn vectorizing(cpu: Cpu, statement: Name) -> Decision {
    Decision::new(move |draft| {
        let around = loops_around(draft, statement);
        if around.iter().any(|each| matches!(each.inner.mode, Mode::Vector(_) | Mode::Contraction)) {
            return Vec::new();
        }
        let candidates = around
            .iter()
            .take(MOST_DEPTH)
            .enumerate()
            .filter(|(_, each)| is_free(each) && each.trips >= 2.0 && is_uniform(draft.program(), each));
        let mut ranked: Vec<_> = candidates
            .map(|(depth, each)| {
                let statements = draft.program().node(&around[0].path).statements();
                (merit(&statements, each.inner.var, each.trips), depth)
            })
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        // An outer loop that strides through memory is no use, but the innermost may still repay its gathers.
        ranked.retain(|&(merit, depth)| merit > -0.1 || depth == 0);
        let promising = ranked.iter().filter(|(merit, _)| *merit > -0.1).count();
        let widths = |ranked: &[(f64, usize)]| -> Vec<Choice> {
            ranked.iter().flat_map(|&(_, depth)| widths(cpu, draft, &around[..=depth])).collect()
        };
        let (first, last) = (widths(&ranked[..promising]), widths(&ranked[promising..]));
        first.into_iter().chain([Choice::steps([])]).chain(last).collect()
    })
}

/// The ways to run the last of `loops` in lanes, with the others, which are inside it, in step.
fn widths(cpu: Cpu, draft: &Draft, loops: &[Around]) -> Vec<Choice> {
    let Some((chosen, inside)) = loops.split_last() else { return Vec::new() };
    let node = draft.program().node(&chosen.path);
    let statements = node.statements();
    let bits = |access: &Access| draft.program().buffer(access.buffer).element.width().unwrap_or(64).max(8);
    let widest = statements.iter().flat_map(accesses).map(bits).max().unwrap_or(32);
    let native = (cpu.vector_bits / widest).max(2);

    let is_light = statements.iter().map(|statement| arithmetic(statement)).sum::<f64>() < HIDES_LATENCY;
    // A ragged loop is a sum too, and each pass through it costs a branch that is hard to predict.
    let is_ragged = |statement: &Statement| matches!(statement.action, Action::Opaque { is_ragged: true, .. });
    let has_sums = statements.iter().any(|each| is_ragged(each) || is_light && accumulates(each, loops[0].inner.var));
    let registers = if has_sums { [cpu.vector_registers / 8, 1, 2, 4] } else { [1, 2, 4, 4] };
    let registers: indexmap::IndexSet<u32> = registers.into_iter().map(|count| count.clamp(1, 4)).collect();
    let fits = |&count: &u32| {
        count == 1 || (f64::from(count * native) <= chosen.trips && terms(node) * count as usize <= MOST_TERMS)
    };
    let narrow = native.min(native.min(chosen.trips as u32).next_power_of_two());
    let lanes = registers.into_iter().filter(fits).map(|count| if count == 1 { narrow } else { count * native });

    let mut size = terms(node);
    let unrolled = inside.iter().map_while(|each| {
        let trips = each.inner.trips().filter(|trips| (2..=MOST_UNROLLED).contains(trips) && is_free(each))?;
        size *= trips as usize;
        (size * 4 <= MOST_TERMS).then_some(Step::Unroll { at: each.name, factor: trips as u32 })
    });
    let (at, unrolled) = (chosen.name, unrolled.collect::<Vec<_>>());
    let has_edges = has_edges(node, chosen.inner.var);
    let choice = |lanes| {
        let unrolled = unrolled.clone();
        Choice::new(move |draft| {
            if has_edges {
                // Without it the lanes are gathered, which the model will charge for.
                let _ = draft.apply(Step::Partition { at });
            }
            draft.apply(Step::Vectorize { at, lanes })?;
            unrolled.iter().try_for_each(|step| draft.apply(step.clone()))
        })
    };
    lanes.map(choice).collect()
}

fn jamming(statement: Name) -> Decision {
    Decision::new(move |draft| {
        let around = loops_around(draft, statement);
        let mut choices = vec![Choice::steps([])];
        if around.iter().any(|each| matches!(each.inner.mode, Mode::Jammed(_) | Mode::Contraction)) {
            return choices;
        }
        let outer = around.iter().skip(1).filter(|each| is_free(each) || each.inner.mode == Mode::Cores);
        let mut has_guess = false;
        for each in outer.filter(|each| is_uniform(draft.program(), each)).take(MOST_DEPTH) {
            let size = terms(draft.program().node(&each.path));
            let fits = |&factor: &u32| each.trips >= f64::from(factor) && size * 4 * factor as usize <= MOST_TERMS;
            for factor in JAM_FACTORS.into_iter().filter(fits) {
                // The cores move out to the new loop.
                let outer = || draft.fresh_name(&each.path, &format!("{}o", each.name.name));
                let split = (!is_free(each)).then(|| Step::Split { at: each.name, factor, outer: outer() });
                let choice = Choice::steps(split.into_iter().chain([Step::UnrollJam { at: each.name, factor }]));
                let is_guess =
                    !has_guess && factor == JAM_FACTORS[0] && blocks_a_sum(draft.program(), &around[0], each);
                choices.insert(if is_guess { 0 } else { choices.len() }, choice);
                has_guess |= is_guess;
            }
        }
        choices
    })
}

/// Whether to unroll the innermost loop, if it is a recurrence through memory.
fn unrolling(statement: Name) -> Decision {
    Decision::new(move |draft| {
        let around = loops_around(draft, statement);
        let Some(innermost) = around.first().filter(|each| is_free(each)) else { return Vec::new() };
        let node = draft.program().node(&innermost.path);
        let jammed = around.iter().map(|each| if let Mode::Jammed(by) = each.inner.mode { by } else { 1 });
        let copies = jammed.fold(RECURRENCE_COPIES, u32::saturating_mul);
        let is_worth_it = node.statements().iter().any(|each| recurrence(each, innermost.inner.var).is_some())
            && innermost.trips >= f64::from(2 * RECURRENCE_COPIES)
            && terms(node) * copies as usize <= MOST_TERMS;
        let unroll = is_worth_it.then_some(Step::Unroll { at: innermost.name, factor: RECURRENCE_COPIES });
        unroll.map(|step| Choice::steps([step])).into_iter().chain([Choice::steps([])]).collect()
    })
}

/// Whether jamming `outer` gives a sum in `innermost` more accumulators, which then share a load.
fn blocks_a_sum(program: &Program, innermost: &Around, outer: &Around) -> bool {
    program.node(&innermost.path).statements().into_iter().any(|statement| {
        let is_shared = |load: &Access| load.uses(innermost.inner.var) && !load.uses(outer.inner.var);
        accumulates(statement, innermost.inner.var)
            && statement.target().is_some_and(|target| target.uses(outer.inner.var))
            && statement.loads().any(is_shared)
    })
}

/// Whether `statement` updates the same element in every iteration of the loop over `var`.
fn accumulates(statement: &Statement, var: Var) -> bool {
    statement.target().is_some_and(|target| !target.uses(var) && statement.loads().any(|load| load == target))
}
