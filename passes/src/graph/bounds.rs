//! Bounds inference: the box over which each stage is computed, and what each read must do to stay inside its source.
//!
//! Stages are visited from the last to the first, so a stage's box is known before its reads are. A read then asks its
//! source for the interval of each subscript. Where it may pass an edge of a tensor, it has a boundary, or else the
//! interval is asserted to be inside before any loop runs. If the interval may be too wide for that to be fair, as for a
//! gather, the subscript is clamped: the program is wrong if that changes it, but it reads no stray memory.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tegula_dialects::arith::{Build as _, CmpI, IntPredicate};
use tegula_dialects::cf;
use tegula_dialects::graph::{Boundary, Define, Load, Read, Reduce, Scan, Scatter};
use tegula_ir::{Builder, Dominance, Ir, Op, Point, Result, Type, Value};
use tegula_loops::sets::{Index, Set};

use super::boxes::Destination;
use super::intervals::{Domain, End, Range};
use super::memory::Homes;
use super::unknowns::{Unknown, Unknowns, is_small};
use super::{expand, updated};

/// Whether `op` is a definition, a reduction, a scan, a scatter or a read, and is inside none of those.
pub(super) fn is_outermost(ir: &Ir, op: Op) -> bool {
    let has_body = |op| ir.is::<Define>(op) || ir.is::<Reduce>(op) || ir.is::<Scatter>(op);
    (has_body(op) || ir.is::<Scan>(op) || ir.is::<Read>(op)) && !ir.ancestors(op).skip(1).any(has_body)
}

/// One subscript of a read.
pub(super) struct Subscript {
    pub(super) index: Index,
    /// Whether the read must do something about the index being negative.
    pub(super) is_low: bool,
    /// Whether it must do something about the index not being below the size.
    pub(super) is_high: bool,
}

/// What the readers of a stage need along one axis: all their lower ends and upper ends, where those are known.
#[derive(Clone, Default)]
struct Demand {
    lower: Vec<Option<Index>>,
    upper: Vec<Option<Index>>,
}

/// What must hold before a stage reads one source.
struct Check {
    /// Each of these is not negative,
    needs: Vec<Index>,
    /// or one of these is not.
    excuses: Vec<Index>,
    read: Op,
}

/// What lowering needs to know of a function's graph.
#[derive(Default)]
pub(super) struct Bounds {
    pub(super) unknowns: Unknowns,
    /// The sizes of each tensor.
    pub(super) shapes: FxHashMap<Value, Vec<Index>>,
    /// The indices that each stage and each reduction runs through.
    pub(super) boxes: FxHashMap<Op, Vec<Range>>,
    /// The sizes of each stage's buffer, which are not negative.
    pub(super) extents: FxHashMap<Op, Vec<Index>>,
    pub(super) reads: FxHashMap<Op, Vec<Subscript>>,
    pub(super) destinations: FxHashMap<Op, Destination>,
    /// What each assertion says is not negative.
    facts: Vec<(Op, Index)>,
    demands: FxHashMap<Op, Vec<Demand>>,
    /// By stage, by the op that holds the read, and by source.
    checks: IndexMap<(Op, Option<Op>, Value), Check, FxBuildHasher>,
}

impl Bounds {
    /// `stages` are the [outermost](is_outermost) ops, in order. It erases assertions that earlier ones imply.
    pub(super) fn infer(ir: &mut Ir, stages: &[Op], homes: &Homes) -> Result<Self> {
        let mut bounds = Self::default();
        for op in ir.all_ops() {
            if ir.is::<Load>(op) || ir.is::<Define>(op) || updated(ir, op).is_some() {
                bounds.measure(ir, op)?;
            } else if let Some(cf::Assert { condition, .. }) = ir.get(op) {
                bounds.learn(ir, op, condition);
            }
        }
        for &stage in stages.iter().rev() {
            if ir.is::<Define>(stage) || updated(ir, stage).is_some() {
                bounds.settle(ir, stage, homes)?;
            }
            if let Some(operand) = updated(ir, stage) {
                bounds.ask(ir, operand, vec![[None, None]; ir.ty(operand).rank()]);
            }
            let inside: Vec<Op> = std::iter::once(stage).chain(ir.walk(stage)).collect();
            for op in inside {
                if let Some(reduce) = ir.get(op) {
                    bounds.reduction(ir, op, &reduce);
                } else if let Some(scatter) = ir.get(op) {
                    bounds.scatter(ir, op, &scatter);
                } else if let Some(read) = ir.get(op) {
                    bounds.read(ir, stage, op, &read)?;
                }
            }
        }
        Ok(bounds)
    }

    fn measure(&mut self, ir: &mut Ir, op: Op) -> Result {
        for tensor in ir.results(op).filter(|&result| ir.ty(result).is_tensor()).collect::<Vec<_>>() {
            let sizes = expand::sizes(&mut Builder::before(ir, op), tensor);
            let shape: Vec<Index> = sizes.into_iter().map(|size| self.unknowns.index(ir, size)).collect();
            if !shape.iter().all(|size| self.unknowns.is_fixed(size)) {
                let error = ir.error(op, "cannot be lowered, since a size is computed inside a loop or a branch");
                return Err(error.help("compute it at the top level of the function"));
            }
            self.shapes.insert(tensor, shape);
        }
        Ok(())
    }

    fn learn(&mut self, ir: &mut Ir, assertion: Op, condition: Value) {
        let Some(CmpI { predicate, lhs, rhs }) = ir.def(condition) else { return };
        if ir.ty(lhs) != Type::INDEX {
            return;
        }
        let excess = self.unknowns.index(ir, lhs) - self.unknowns.index(ir, rhs);
        let claims = match predicate {
            IntPredicate::Eq => vec![excess.clone(), -excess],
            IntPredicate::Sge => vec![excess],
            IntPredicate::Sgt => vec![excess - 1],
            IntPredicate::Sle => vec![-excess],
            IntPredicate::Slt => vec![-excess - 1],
            _ => return,
        };
        if !claims.iter().all(|claim| self.unknowns.is_fixed(claim)) {
            return;
        }
        let known = self.facts_at(ir, assertion, &claims);
        if claims.iter().all(|claim| known.implies(claim)) {
            ir.erase(assertion);
        } else {
            self.facts.extend(claims.into_iter().map(|claim| (assertion, claim)));
        }
    }

    /// What is known, when `op` runs, of the symbols in `about` and of those that facts tie to them.
    fn facts_at<'a>(&self, ir: &Ir, op: Op, about: impl IntoIterator<Item = &'a Index>) -> Set {
        let has_run = |&&(assertion, _): &&(Op, Index)| {
            let holder = ir.parent_block(assertion).and_then(|block| ir.ancestor_in(block, op));
            holder.is_some_and(|holder| ir.is_before(assertion, holder))
        };
        let mut unused: Vec<&Index> = self.facts.iter().filter(has_run).map(|(_, fact)| fact).collect();
        let (mut known, mut seen) = (Set::default(), Vec::new());
        let mut pending: Vec<_> = about.into_iter().flat_map(Index::vars).collect();
        while let Some(var) = pending.pop() {
            if seen.contains(&var) {
                continue;
            }
            seen.push(var);
            if let Unknown::Size(..) = self.unknowns.get(var) {
                known.require(&var.into());
            }
            for fact in unused.extract_if(.., |fact| fact.uses(var)) {
                known.require(fact);
                pending.extend(fact.vars());
            }
        }
        known
    }

    /// Whether the symbols of `index` exist when `op` runs.
    fn is_available(&self, ir: &Ir, index: &Index, op: Op) -> bool {
        let dominance = ir.analysis::<Dominance>();
        index.vars().into_iter().all(|var| match self.unknowns.get(var) {
            Unknown::Size(value, _) | Unknown::Symbol(value) => dominance.dominates(ir, value, op),
            Unknown::Loop(_) | Unknown::Data(_) => false,
        })
    }

    /// Fixes the box of a stage, all of whose readers have been visited. Only a definition is ever computed in part.
    fn settle(&mut self, ir: &Ir, stage: Op, homes: &Homes) -> Result {
        let shape = ir.results(stage).find_map(|result| self.shapes.get(&result));
        let is_stored = ir.results(stage).any(|result| homes.contains_key(&result));
        let demands = self.demands.remove(&stage).filter(|_| !is_stored && ir.is::<Define>(stage));
        let demands = demands.unwrap_or_else(|| vec![Demand::default(); shape.map_or(0, Vec::len)]);
        let (mut ranges, mut extents) = (Vec::new(), Vec::new());
        for (axis, Demand { lower, upper }) in demands.into_iter().enumerate() {
            let size = shape.map(|shape| shape[axis].clone());
            let facts = self.facts_at(ir, stage, lower.iter().chain(&upper).chain([&size]).flatten());
            let hull = |ends: Vec<Option<Index>>, end: End, edge: Option<Index>| {
                let ends = ends.into_iter().collect::<Option<Vec<_>>>().filter(|ends| !ends.is_empty());
                let furthest = ends.map(|ends| end.of(ends, &facts));
                let furthest = furthest.filter(|bound| is_small(bound) && self.is_available(ir, bound, stage));
                let limits: Vec<Index> = edge.into_iter().chain(furthest).collect();
                (!limits.is_empty()).then(|| end.opposite().of(limits, &facts))
            };
            let lower = hull(lower, End::Least, size.as_ref().map(|_| 0.into()));
            let Some((lower, upper)) = lower.zip(hull(upper, End::Greatest, size)) else {
                let problem = format!("cannot be lowered, since where axis {axis} is read is not known before it runs");
                return Err(ir.error(stage, problem).help("give it sizes, or compute the readers' sizes before it"));
            };
            let range = Range { lower, upper };
            extents.push(End::Greatest.of([range.extent(), 0.into()], &facts));
            ranges.push(range);
        }
        self.boxes.insert(stage, ranges);
        self.extents.insert(stage, extents);
        Ok(())
    }

    /// The indices around `op`, and whether they form a box at every point of which it runs.
    fn domain(&mut self, ir: &Ir, stage: Op, op: Op) -> (Domain, bool) {
        let (mut domain, mut is_box, mut inner) = (Domain::default(), true, op);
        while inner != stage {
            let block = ir.parent_block(inner).expect("it is inside the stage");
            inner = ir.block_owner(block).expect("it is inside the stage");
            let ranges = self.boxes.get(&inner).filter(|_| ir.entry(ir.regions(inner)[0]) == block);
            is_box &= ranges.is_some();
            for (&index, range) in ir.arguments(block).iter().zip(ranges.map_or(&[][..], Vec::as_slice)).rev() {
                is_box &= self.unknowns.is_fixed(&range.upper);
                domain.0.extend(self.unknowns.index(ir, index).as_var().map(|var| (var, range.clone())));
            }
        }
        domain.0.reverse();
        (domain, is_box)
    }

    fn read(&mut self, ir: &Ir, stage: Op, op: Op, read: &Read) -> Result {
        let indices = self.unknowns.results(ir, &read.map, &read.indices).expect("a read has constant factors");
        let (domain, is_box) = self.domain(ir, stage, op);
        let (shape, unknowns) = (self.shapes.get(&read.source), &self.unknowns);
        let ranges = domain.0.iter().flat_map(|(_, range)| [&range.lower, &range.upper]);
        let facts = self.facts_at(ir, stage, indices.iter().chain(ranges).chain(shape.into_iter().flatten()));
        let points = domain.points(&facts);
        let (mut subscripts, mut wanted, mut needs) = (Vec::new(), Vec::new(), Vec::new());
        for (axis, index) in indices.into_iter().enumerate() {
            let mut ends = [End::Least, End::Greatest].map(|end| domain.bound(unknowns, &index, end));
            let mut subscript = Subscript { index, is_low: false, is_high: false };
            if let Some(size) = shape.map(|shape| &shape[axis]) {
                let is_checked = read.boundary.is_none() && is_box && domain.is_exact(unknowns, &subscript.index);
                needs.extend(subscript.confine(size, &points, &mut ends, is_checked, read.boundary));
            } else if ends.contains(&None) {
                let error = ir.error(op, format!("cannot be lowered, since subscript {axis} of a field has no bounds"));
                return Err(
                    error.help("bound it with `arith.minsi` and `arith.maxsi` on `index`, or give the field sizes")
                );
            }
            subscripts.push(subscript);
            wanted.push(ends);
        }
        if !needs.is_empty() {
            let extents =
                domain.0.iter().filter_map(|(_, range)| domain.bound(unknowns, &range.extent(), End::Greatest));
            let excuses =
                extents.filter(|extent| !facts.implies(&(extent.clone() - 1))).map(|extent| -extent).collect();
            let check = Check { needs: Vec::new(), excuses, read: op };
            self.checks.entry((stage, ir.parent_op(op), read.source)).or_insert(check).needs.extend(needs);
        }
        self.ask(ir, read.source, wanted);
        self.reads.insert(op, subscripts);
        Ok(())
    }

    /// Notes the least and the greatest index that is read along each axis of `source`.
    fn ask(&mut self, ir: &Ir, source: Value, ends: Vec<[Option<Index>; 2]>) {
        let Some(stage) = ir.defining_op(source) else { return };
        let demands = self.demands.entry(stage).or_insert_with(|| vec![Demand::default(); ends.len()]);
        for (demand, [least, greatest]) in demands.iter_mut().zip(ends) {
            demand.lower.push(least);
            demand.upper.push(greatest.map(|greatest| greatest + 1));
        }
    }

    /// Builds, before each stage, the assertions that its reads are in bounds.
    pub(super) fn assert_reads(&mut self, ir: &mut Ir) -> Vec<Op> {
        let assert = |((stage, _, _), Check { needs, excuses, read })| {
            let location = ir.location(read).clone();
            let name = ir.get(stage).and_then(|define: Define| define.names.get(0));
            let reader = name.map_or_else(|| ir.name(stage).to_owned(), |name| name.to_string());
            let mut b = Builder::new(ir, Point::Before(stage), location);
            let margin = Index::greatest(excuses.into_iter().chain([Index::least(needs)]));
            let (margin, zero) = (self.unknowns.value(&mut b, &margin), b.index(0));
            let condition = b.cmpi(IntPredicate::Sge, margin, zero);
            b.build(cf::Assert { condition, message: format!("{reader}: a read is beyond the edge of its tensor") })
        };
        std::mem::take(&mut self.checks).into_iter().map(assert).collect()
    }
}

impl Subscript {
    /// Decides how the subscript stays below `size` at `points`, and gives what must then not be negative. `ends` are
    /// its least and greatest values, and become those of the elements that it reads.
    fn confine(
        &mut self,
        size: &Index,
        points: &Set,
        ends: &mut [Option<Index>; 2],
        is_checked: bool,
        boundary: Option<Boundary>,
    ) -> Vec<Index> {
        let last = size.clone() - 1;
        let (is_low, is_high) = (!points.implies(&self.index), !points.implies(&(last.clone() - self.index.clone())));
        if let (true, [Some(least), Some(greatest)]) = (is_checked, &*ends) {
            return [is_low.then(|| least.clone()), is_high.then(|| last - greatest.clone())]
                .into_iter()
                .flatten()
                .collect();
        }
        (self.is_low, self.is_high) = (is_low, is_high);
        if !is_low && !is_high {
            return Vec::new();
        }
        let [least, greatest] = std::mem::take(ends);
        if !matches!(boundary, Some(Boundary::Wrap | Boundary::Mirror)) {
            ends[0] = least.map(|least| if is_high { Index::least([least, last.clone()]) } else { least });
            ends[1] = greatest.map(|greatest| if is_low { Index::greatest([greatest, 0.into()]) } else { greatest });
        }
        if points.implies(&last) { Vec::new() } else { vec![last] }
    }
}
