//! `split-reduction`: gives each iteration of a loop its own partial results, so that the loop carries no reduction.
//!
//! ```text
//!                                             for i in 0..8
//!                                               P_init: P[i] = -0.0
//! for io in 0..n step 8                       for io in 0..n step 8
//!   for i in io..min(io + 8, n)                 for i in io..min(io + 8, n)
//!     S: s[] += a[i]                              S: P[i - io] += a[i]
//!                                             for i in 0..8
//!                                               P_combine: s[] += P[i]
//! ```
//!
//! Splitting `i`, as here, gives each lane a sum, and splitting `io` would give each core or block one. The partials live
//! through the loops around that go on adding to the same elements. Every reduction that the loop carries is split, into
//! `P`, `P2` and so on.

use tegula_dialects::arith::{AtomicKind, FastMath};
use tegula_ir::{AttrValue, Diagnostic, Name, Result};
use tegula_sets::Index;

use super::buffers::{
    Sweep, add_local, assignment, change_accesses, empty_loop, loops_in, rebase, require_new_name, require_subscripts,
    touches, unused_name, users, windows,
};
use super::expand::{iteration_number, require_modest};
use crate::dependence::{Dependence, carried_by};
use crate::region::{Scope, Span, Usage};
use crate::tree::{Access, Action, BufferId, Mode, Node, Operation, Path, Program, Statement, Subscript, Term, TermId};

/// Up to this many partials are all kept, even if a short loop leaves some unused, so that their loops have constant bounds.
const FEW_PARTIALS: i64 = 256;

/// A buffer that a loop only folds values into.
struct Accumulator {
    buffer: BufferId,
    kind: AtomicKind,
    combiner: Operation,
}

/// The iterations that get a partial each.
struct Slots {
    /// The name of their loop.
    name: Name,
    /// The number of the current one.
    current: Index,
    count: Index,
    /// Whether their dimension is the last, so that neighbouring iterations have neighbouring partials.
    is_last: bool,
}

pub(crate) fn split_reduction(program: &mut Program, at: &Path, name: Name) -> Result {
    require_new_name(program, name)?;
    let accumulators = accumulators(program, at)?;
    let nest = lifetime(program, at, &accumulators);
    let (inside, current) = (Scope::inside(program, at), iteration_number(program.loop_at(at)));
    let count = match inside.most(&(current.clone() + 1)) {
        Some(most) if most <= FEW_PARTIALS && nest != *at => most.into(),
        _ => inside.extreme(&(current.clone() + 1), program.loops_around(&nest).len(), true),
    };
    let slots =
        Slots { name: program.loop_at(at).name, current, count, is_last: loops_in(program.node(at)).len() == 1 };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (number, accumulator) in accumulators.iter().enumerate() {
        let name = if number == 0 { name } else { unused_name(program, &name) };
        let [start, combine] = split(program, &nest, accumulator, &slots, name)?;
        before.push(start);
        after.push(combine);
    }
    let middle = program.node(&nest).clone();
    program.splice(&nest, before.into_iter().chain([middle]).chain(after));
    Ok(())
}

/// The buffers on which the loop carries a reduction that can be split.
fn accumulators(program: &Program, at: &Path) -> Result<Vec<Accumulator>> {
    let carried = carried_by(program, at);
    let mut found: Vec<Accumulator> = Vec::new();
    for buffer in carried.iter().filter(|each| each.is_reduction).filter_map(|each| each.buffer) {
        if found.iter().all(|known| known.buffer != buffer) {
            found.extend(Accumulator::find(program, program.node(at), buffer));
        }
    }
    if found.is_empty() { Err(refusal(program, at, &carried)) } else { Ok(found) }
}

fn refusal(program: &Program, at: &Path, carried: &[Dependence]) -> Diagnostic {
    let inner = program.loop_at(at);
    let Some(obstacle) = carried.iter().find(|each| !each.is_reduction).or(carried.first()) else {
        return Diagnostic::new(format!("`{}` carries no reduction", inner.name)).at(&inner.location);
    };
    let error = obstacle.refusal(format!("cannot split a reduction along `{}`", inner.name));
    match program.node(&obstacle.source.path).statements()[0].reduction() {
        Some(reduction) if !reduction.may_reorder => {
            error.help("a float sum needs `reassoc`, and an integer one must be free to wrap")
        }
        _ => error,
    }
}

impl Accumulator {
    fn find(program: &Program, node: &Node, buffer: BufferId) -> Option<Self> {
        require_subscripts(program, node, buffer).ok()?;
        let fold = |statement: &Statement| {
            let reduction = statement.reduction().filter(|reduction| reduction.may_reorder)?;
            let is_sole = statement.target()?.buffer == buffer
                && statement.loads().filter(|load| load.buffer == buffer).count() == 1;
            is_sole.then(|| Self { buffer, kind: reduction.kind, combiner: reduction.combiner(statement) })
        };
        let mut folds = node.statements().into_iter().filter(|statement| touches(statement, buffer)).map(fold);
        let mut first = folds.next()??;
        folds.all(|other| other.is_some_and(|other| other.kind == first.kind)).then_some(())?;
        // Combining also reaches elements that the loop leaves alone, of which its other flags promise nothing.
        for (_, attr) in &mut first.combiner.attrs {
            if let Some(flags) = FastMath::from_attr(attr) {
                *attr = (flags & FastMath::REASSOC).to_attr();
            }
        }
        Some(first)
    }

    /// What a partial for `element` starts as.
    fn start(&self, element: Term) -> Term {
        use AtomicKind::{MaxNumF, MaximumF, MinNumF, MinimumF};
        match self.kind {
            // Their identities are not finite, which their flags may forbid, and a repeated operand does no harm.
            MaximumF | MinimumF | MaxNumF | MinNumF => element,
            kind => Term::Constant(kind.identity(self.combiner.result)),
        }
    }
}

/// The outermost loop, from `at` outwards, that only goes on folding values into the same elements.
fn lifetime(program: &Program, at: &Path, accumulators: &[Accumulator]) -> Path {
    let mut nest = at.clone();
    for (path, outer) in program.loops_around(at).into_iter().rev() {
        let goes_on = |&Accumulator { buffer, .. }: &Accumulator| {
            !outer.locals.contains(&buffer)
                && !program.region(&nest, buffer, Usage::Any).iter().flatten().any(|part| part.uses(outer.var))
                && users(program, buffer).iter().all(|(user, _)| at.contains(user) || !path.contains(user))
                && require_subscripts(program, program.node(&path), buffer).is_ok()
        };
        if !matches!(outer.mode, Mode::Serial | Mode::Unrolled(_)) || !accumulators.iter().all(goes_on) {
            break;
        }
        nest = path;
    }
    nest
}

/// Turns the nest to new partials, and returns the nests that start and combine them.
fn split(
    program: &mut Program,
    nest: &Path,
    accumulator: &Accumulator,
    slots: &Slots,
    name: Name,
) -> Result<[Node; 2]> {
    let (buffer, scope, location) =
        (accumulator.buffer, Scope::around(program, nest), program.loop_at(nest).location.clone());
    let region = program.region(nest, buffer, Usage::Any).expect("the nest folds into the buffer");
    let windows = windows(program, &scope, buffer, &region);
    let wide: Vec<usize> = (0..windows.len()).filter(|&at| windows[at].size.as_constant() != Some(1)).collect();
    let sizes = slots.beside(wide.iter().map(|&at| windows[at].size.clone()).collect(), scope.size(&slots.count));
    let partials = add_local(program, name, buffer, sizes);
    let partial = |access: &Access, slot: Index| {
        let mut access = access.clone();
        rebase(&mut access, &windows);
        let subscripts = wide.iter().map(|&at| access.subscripts[at].clone()).collect();
        Access { buffer: partials, subscripts: slots.beside(subscripts, Subscript::Affine(slot)) }
    };
    let mut sweep = |suffix: &str, statement: &dyn Fn(Name, Access, Access) -> Statement| {
        let mut sweep = Sweep::new(program, nest, &scope, buffer, &region);
        let slot = empty_loop(program, slots.name, Span { start: 0.into(), end: slots.count.clone() }, &location);
        let element = Access::new(buffer, sweep.indices.clone());
        let partial = partial(&element, slot.var.into());
        sweep.loops = slots.beside(sweep.loops, Some(slot));
        sweep.around(statement(unused_name(program, &format!("{name}_{suffix}")), element, partial))
    };
    let load = |access: Access| Term::Load(access, location.clone());
    let start =
        sweep("init", &|name, element, partial| assignment(name, partial, accumulator.start(load(element)), &location));
    let combine = sweep("combine", &|name, element, partial| {
        let sum = Term::Apply(accumulator.combiner.clone(), vec![TermId(0), TermId(1)]);
        let terms = vec![load(element.clone()), load(partial), sum];
        Statement { name, terms, action: Action::Store(element, TermId(2)), location: location.clone() }
    });
    change_accesses(program.node_mut(nest), buffer, &|access| *access = partial(access, slots.current.clone()));
    program.adopt_around(nest, [partials]);
    require_modest(program, partials).map(|()| [start, combine])
}

impl Slots {
    /// What stands for each dimension of the partials, given that for an accumulator's and that for the slots'.
    fn beside<T>(&self, mut dimensions: Vec<T>, slot: T) -> Vec<T> {
        dimensions.insert(if self.is_last { dimensions.len() } else { 0 }, slot);
        dimensions
    }
}
