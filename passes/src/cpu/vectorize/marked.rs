//! The loops that a schedule has marked `vector`, which it has proved may run in step.
//!
//! Their bounds may be anything, and they may hold loops. The lanes may fill several registers, which makes a block of
//! registers out of what an inner loop carries. Without one, what is left over runs a register at a time. Only the last
//! vector is masked:
//!
//! ```text
//! affine.for %j = 0 to %n {                               scf.for %j = 0 to %blocks step 32 { 32 lanes }
//!   ...                                             =>    scf.for %j = %blocks to %whole step 8 { 8 lanes }
//! } {schedule.mode = "vector", schedule.factor = 32}      scf.if (%whole < %n) { 8 lanes, masked }
//! ```

use rustc_hash::FxHashSet;
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::{affine, llvm, vector};
use tegula_ir::{Attr, Block, Builder, Ir, Mapping, Op, Result, Type, Value};

use super::reductions::Reduction;
use super::strides::Strides;
use super::widen::Widener;
use super::{fold_lanes, has_vector_form, lanes_in_register};
use crate::convert::lower_affine::lower_affine_where;
use crate::cpu::Vectors;
use crate::cpu::marks::{Iterations, index_at, most_trips, vector_lanes};

/// More lanes than this fill all the registers of any machine.
const MOST_LANES: i64 = 256;

/// Vectorises each marked loop that has no other inside it, and gives those that it cannot, with the reasons.
pub(super) fn vectorize_marked(ir: &mut Ir, vectors: Vectors) -> Result<Vec<(Op, String)>> {
    let is_marked = |op| vector_lanes(ir, op).is_some();
    let mut loops = ir.all_ops();
    loops.retain(|&op| is_marked(op) && !ir.walk(op).any(is_marked));
    if loops.is_empty() {
        return Ok(Vec::new());
    }
    let inside = |holder: &Op| {
        let own_yield = ir.terminator(ir.entry(ir.regions(*holder)[0]));
        ir.walk(*holder).filter(move |&op| op != own_yield)
    };
    let inside: FxHashSet<Op> = loops.iter().flat_map(inside).collect();
    lower_affine_where(ir, |op| inside.contains(&op))?;
    let mut declined = Vec::new();
    for op in loops {
        match MarkedLoop::new(ir, op, vectors) {
            Ok(marked) => marked.replace(ir),
            Err(reason) => declined.push((op, reason)),
        }
    }
    Ok(declined)
}

struct MarkedLoop {
    op: Op,
    body: Block,
    lanes: i64,
    /// The lanes in which the iterations that are left over run.
    tail_lanes: i64,
    reductions: Vec<Reduction>,
    strides: Strides,
}

impl MarkedLoop {
    fn new(ir: &Ir, op: Op, vectors: Vectors) -> Result<Self, String> {
        let span = ir.get(op).map(|fields: affine::For| fields.span());
        // Fewer lanes than the schedule asks for are always legal, and LLVM makes scalars of odd numbers of them.
        let enough =
            span.as_ref().and_then(|span| most_trips(ir, span)).map_or(MOST_LANES, |trips| trips.min(MOST_LANES));
        let asked = vector_lanes(ir, op).filter(|&lanes| lanes > 1 && enough > 1).ok_or("it has only one lane")?;
        let lanes = (1 << asked.ilog2()).min((enough as u64).next_power_of_two() as i64);
        let body = ir.entry(ir.regions(op)[0]);
        let strides = Strides::new(ir, op, span.map_or(1, |span| span.step));
        let is_supported = |inner| match ir.get::<scf::For>(inner) {
            Some(repeat) => can_run_in_step(ir, &repeat, &strides),
            None => has_vector_form(ir, inner),
        };
        if let Some(inner) = ir.walk(op).find(|&inner| !is_supported(inner)) {
            return Err(format!("a `{}` in it has no vector form", ir.name(inner)));
        }
        if may_update_twice(ir, op, &strides) {
            return Err("several lanes may update one element".into());
        }
        let reduction = |slot| {
            Reduction::find(ir, op, slot)
                .ok_or_else(|| format!("its result {slot} is no reduction that may be reordered"))
        };
        let reductions = (0..ir.results(op).len()).map(reduction).collect::<Result<_, _>>()?;
        // An inner loop is bound by the latency of what it carries, so it is no faster in fewer registers.
        let has_inner_loop = ir.walk(op).any(|inner| ir.is::<scf::For>(inner));
        let tail_lanes = if has_inner_loop { lanes } else { lanes.min(lanes_in_register(ir, op, vectors).max(2)) };
        Ok(Self { op, body, lanes, tail_lanes, reductions, strides })
    }

    fn replace(&self, ir: &mut Ir) {
        for (slot, reduction) in self.reductions.iter().enumerate() {
            reduction.carry_in_lanes(ir, self.op, slot, self.tail_lanes);
        }
        let inits = ir.get(self.op).map_or_else(Vec::new, |fields: affine::For| fields.inits);
        let b = &mut Builder::before(ir, self.op);
        let (iterations, start) = (Iterations::of_marked(b, self.op), b.index(0));
        let spread = |(reduction, &init): (&Reduction, _)| reduction.spread(b, init, self.lanes);
        let partials: Vec<Value> = self.reductions.iter().zip(&inits).map(spread).collect();
        let (mut done, mut partials) = self.whole_vectors(b, iterations, start, self.lanes, &partials);
        if self.tail_lanes < self.lanes {
            for (partial, reduction) in partials.iter_mut().zip(&self.reductions) {
                *partial = fold_lanes(b, reduction.kind, *partial, self.tail_lanes);
            }
            (done, partials) = self.whole_vectors(b, iterations, done, self.tail_lanes, &partials);
        }
        let results = self.last_vector(b, iterations, done, &partials);
        ir.replace(self.op, &results);
    }

    /// Emits a loop over all the whole vectors after the first `done` iterations. It gives how many are done then, and
    /// the partial results.
    fn whole_vectors(
        &self,
        b: &mut Builder,
        iterations: Iterations,
        done: Value,
        lanes: i64,
        partials: &[Value],
    ) -> (Value, Vec<Value>) {
        let (step, round_down) = (b.index(lanes), b.index(-lanes));
        let end = b.andi(iterations.count, round_down);
        let body = |b: &mut Builder, number, partials: &[Value]| {
            let index = index_at(b, iterations.lower, iterations.step, number);
            self.one_vector(b, index, lanes, partials, None)
        };
        (end, b.for_loop(done, end, step, partials, body))
    }

    /// Emits the iterations after the first `done`, if there are any, as one masked vector.
    fn last_vector(&self, b: &mut Builder, iterations: Iterations, done: Value, partials: &[Value]) -> Vec<Value> {
        let (is_needed, types) = (b.cmpi(IntPredicate::Ne, done, iterations.count), b.types(partials));
        let masked = |b: &mut Builder| {
            let (index, left) = (index_at(b, iterations.lower, iterations.step, done), b.subi(iterations.count, done));
            let mask = first_lanes(b, left, self.tail_lanes);
            let updated = self.one_vector(b, index, self.tail_lanes, partials, Some(mask));
            updated.into_iter().zip(partials).map(|(updated, &before)| b.select(mask, updated, before)).collect()
        };
        b.if_else(is_needed, &types, masked, |_| partials.to_vec())
    }

    /// Emits the iterations from the one at `index`, and gives the partial results after them.
    fn one_vector(
        &self,
        b: &mut Builder,
        index: Value,
        lanes: i64,
        partials: &[Value],
        mask: Option<Value>,
    ) -> Vec<Value> {
        let (arguments, mut scalars) = (b.arguments(self.body).to_vec(), Mapping::default());
        scalars.insert(arguments[0], index);
        let mut widener = Widener::new(b, &self.strides, lanes, scalars, &[]);
        widener.vectors.extend(arguments[1..].iter().copied().zip(partials.iter().copied()));
        let yielded = widener.block(b, self.body, mask);
        yielded.into_iter().map(|value| widener.vector(b, value)).collect()
    }
}

/// The mask of the first `count` of so many lanes.
pub(crate) fn first_lanes(b: &mut Builder, count: Value, lanes: i64) -> Value {
    let result = Type::vector(&[lanes], Type::I32);
    let numbers = b.value(arith::Constant { value: Attr::dense(result, &Vec::from_iter(0..lanes as u64)) });
    let source = b.cast_int(count, Type::I32);
    let count = b.value(vector::Broadcast { source, result });
    b.cmpi(IntPredicate::Slt, numbers, count)
}

/// Whether the lanes' copies of an inner loop all take their indices from one sequence.
fn can_run_in_step(ir: &Ir, inner: &scf::For, strides: &Strides) -> bool {
    let step = ir.constant_int(inner.step);
    !inner.unsigned
        && inner.inits.iter().all(|&init| ir.ty(init).width().is_some())
        && (step == Some(1) || (step.is_some() && strides.is_uniform(inner.lower)))
}

/// Whether two lanes may store to one element of a buffer that the loop reads too, as a histogram does. A schedule
/// allows that of a reduction, but one lane's update would be lost.
fn may_update_twice(ir: &Ir, holder: Op, strides: &Strides) -> bool {
    let base = |address| {
        let bases = std::iter::successors(Some(address), |&inner| Some(ir.def::<llvm::GetElementPtr>(inner)?.base));
        bases.last().expect("there is the address itself")
    };
    let read: FxHashSet<Value> =
        ir.walk(holder).filter_map(|op| Some(base(ir.get::<llvm::Load>(op)?.address))).collect();
    let mut written = ir.walk(holder).filter_map(|op| Some(ir.get::<llvm::Store>(op)?.address));
    written.any(|address| strides.of(address).step().is_none_or(|step| step == 0) && read.contains(&base(address)))
}
