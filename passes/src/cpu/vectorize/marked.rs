//! The loops that a schedule has marked `vector`, which it has proved may run in step.
//!
//! Their bounds may be anything, and they may hold loops. Only the last vector is masked:
//!
//! ```text
//! affine.for %j = 0 to %n iter_args(%sum = %start) {      %sums = scf.for %j = 0 to %whole step 32 { unmasked }
//!   ...                                             =>    %sums = scf.if (%whole < %n) { masked }
//! } {schedule.mode = "vector", schedule.factor = 32}      %start + the lanes of %sums
//! ```
//!
//! The lanes may fill several registers, which makes a block of registers out of what an inner loop carries.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::{affine, llvm, vector};
use tegula_ir::{Attr, Block, Builder, Ir, Mapping, Op, Result, Type, Value};

use super::reductions::Reduction;
use super::strides::Strides;
use super::widen::Widener;
use super::{has_vector_form, reduce_lanes};
use crate::convert::lower_affine::lower_affine_where;
use crate::cpu::marks::{Iterations, index_at, most_trips, vector_lanes};

/// More lanes than this fill all the registers of any machine.
const MOST_LANES: i64 = 256;

/// Vectorises each marked loop that has no other inside it, and gives those that it cannot, with the reasons.
pub(super) fn vectorize_marked(ir: &mut Ir) -> Result<Vec<(Op, String)>> {
    let is_marked = |op| vector_lanes(ir, op).is_some();
    let mut loops = ir.all::<affine::For>();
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
        match MarkedLoop::new(ir, op) {
            Ok(marked) => {
                let results = marked.emit(&mut Builder::before(ir, op));
                ir.replace(op, &results);
            }
            Err(reason) => declined.push((op, reason)),
        }
    }
    Ok(declined)
}

struct MarkedLoop {
    fields: affine::For,
    body: Block,
    lanes: i64,
    reductions: Vec<Reduction>,
    strides: Strides,
}

impl MarkedLoop {
    fn new(ir: &Ir, op: Op) -> Result<Self, String> {
        let fields: affine::For = ir.get(op).expect("only these are marked");
        // Fewer lanes than the schedule asks for are always legal, and LLVM makes scalars of odd numbers of them.
        let enough = most_trips(ir, &fields.span()).map_or(MOST_LANES, |trips| trips.min(MOST_LANES));
        let asked = vector_lanes(ir, op).filter(|&lanes| lanes > 1 && enough > 1).ok_or("it has only one lane")?;
        let lanes = (1 << asked.ilog2()).min((enough as u64).next_power_of_two() as i64);
        let body = ir.entry(fields.body);
        let strides = Strides::new(ir, op, *fields.step);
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
        let reductions = (0..fields.inits.len()).map(reduction).collect::<Result<_, _>>()?;
        Ok(Self { fields, body, lanes, reductions, strides })
    }

    /// Emits the vector loop and its tail, and gives the results of the reductions.
    fn emit(&self, b: &mut Builder) -> Vec<Value> {
        // A partial sum may overflow where no running total does.
        for &op in self.reductions.iter().flat_map(|reduction| &reduction.combiners) {
            b.set_attr(op, "overflowFlags", None);
        }
        let iterations = Iterations::new(b, &self.fields.span());
        let (zero, step, round_down) = (b.index(0), b.index(self.lanes), b.index(-self.lanes));
        let whole = b.andi(iterations.count, round_down);
        let starts = self.reductions.iter().zip(&self.fields.inits);
        let partials: Vec<Value> = starts.map(|(reduction, &init)| self.first_partial(b, reduction, init)).collect();
        let partials = b.for_loop(zero, whole, step, &partials, |b, number, partials| {
            self.one_vector(b, iterations, number, partials, None)
        });
        let (has_tail, types) = (b.cmpi(IntPredicate::Ne, whole, iterations.count), b.types(&partials));
        let tail = |b: &mut Builder| {
            let left = b.subi(iterations.count, whole);
            let mask = self.first_lanes(b, left);
            let updated = self.one_vector(b, iterations, whole, &partials, Some(mask));
            updated.into_iter().zip(&partials).map(|(updated, &before)| b.select(mask, updated, before)).collect()
        };
        let partials = b.if_else(has_tail, &types, tail, |_| partials.clone());
        let finish = |((reduction, partial), &init): ((&Reduction, Value), &Value)| {
            let total = reduce_lanes(b, reduction.kind, partial);
            if reduction.is_idempotent() { total } else { reduction.kind.combine(b, init, total) }
        };
        self.reductions.iter().zip(partials).zip(&self.fields.inits).map(finish).collect()
    }

    /// What the lanes of a reduction start from. The identity of a maximum would be poison under `nnan` or `ninf`.
    fn first_partial(&self, b: &mut Builder, reduction: &Reduction, init: Value) -> Value {
        let result = Type::vector(&[self.lanes], b.ty(init));
        if reduction.is_idempotent() {
            return b.value(vector::Broadcast { source: init, result });
        }
        b.value(arith::Constant { value: reduction.kind.identity(result) })
    }

    /// The mask of the first `count` lanes.
    fn first_lanes(&self, b: &mut Builder, count: Value) -> Value {
        let result = Type::vector(&[self.lanes], Type::I32);
        let numbers = b.value(arith::Constant { value: Attr::dense(result, &Vec::from_iter(0..self.lanes as u64)) });
        let source = b.cast_int(count, Type::I32);
        let count = b.value(vector::Broadcast { source, result });
        b.cmpi(IntPredicate::Slt, numbers, count)
    }

    /// Emits the iterations from the one with this number, and gives the partial results after them.
    fn one_vector(
        &self,
        b: &mut Builder,
        iterations: Iterations,
        number: Value,
        partials: &[Value],
        mask: Option<Value>,
    ) -> Vec<Value> {
        let (arguments, mut scalars) = (b.arguments(self.body).to_vec(), Mapping::default());
        scalars.insert(arguments[0], index_at(b, iterations.lower, iterations.step, number));
        let mut widener = Widener::new(b, &self.strides, self.lanes, scalars, &[]);
        widener.vectors.extend(arguments[1..].iter().copied().zip(partials.iter().copied()));
        let yielded = widener.block(b, self.body, mask);
        yielded.into_iter().map(|value| widener.vector(b, value)).collect()
    }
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
