//! Vectorisation of innermost parallel loops, and of the loops that a schedule has [`marked`].
//!
//! `affine.parallel` says that iterations are independent, so any of them may run side by side. [`strides`] finds how
//! each value changes from one iteration to the next, and [`widen`] emits the body for a whole vector of iterations,
//! turning branches into masks. A long loop whose masks are bounds is split where they stop holding:
//!
//! ```text
//! affine.parallel (%i) = (0) to (2048) {        scf.for %i = 0 to %split step 16 { unmasked }
//!   scf.if (%i < %n) { ... }               =>   scf.for %i = %split to 2048 step 16 { masked }
//! }
//! ```

mod bounds;
mod clamps;
mod control;
mod lookups;
mod marked;
mod memory;
mod reductions;
mod spaced;
mod strides;
mod transpose;
mod widen;

use tegula_dialects::affine;
use tegula_dialects::arith::{self, AtomicKind, Build as _};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::{llvm, vector};
use tegula_ir::{Attr, Block, Builder, Diagnostic, Ir, Mapping, Op, PassContext, Result, Traits, Type, Value, pass};

pub(crate) use self::marked::first_lanes;
use self::strides::Strides;
pub(crate) use self::transpose::transpose;
use self::widen::Widener;
use super::Vectors;
use super::marks::is_for_cores;
use super::serial::run_in_order;

/// A loop of no more vectors than this is masked throughout rather than split.
const SHORT_LOOP: i64 = 4;

/// How many independent sums a long reduction keeps, to hide the latency of its combiner.
const ACCUMULATORS: i64 = 4;

/// Turns loops over pointers into vector code: innermost `affine.parallel` loops, and each `affine.for` with
/// `schedule.mode = "vector"`, in `schedule.factor` lanes. One that has no vector form is left as it is.
#[pass("vectorize")]
pub(crate) fn vectorize(
    ir: &mut Ir,
    context: &PassContext,
    /// The width of the target's vector registers.
    #[default(256)]
    vector_bits: u32,
    /// Whether to say why a marked loop stays scalar.
    remarks: bool,
) -> Result {
    let vectors = Vectors::new(vector_bits, 16)?;
    for op in ir.all::<affine::Parallel>() {
        let Some(inner) = ir.contains(op).then(|| Loop::innermost(ir, op)).flatten() else { continue };
        let lanes = inner.lanes(ir, vectors);
        if !transpose::try_squares(ir, &inner, lanes) {
            let results = inner.emit(&mut Builder::before(ir, op), lanes);
            ir.replace(op, &results);
        }
    }
    for (op, reason) in marked::vectorize_marked(ir, vectors)?.into_iter().filter(|_| remarks) {
        context.report(ir, Diagnostic::remark(format!("this loop stays scalar: {reason}")).at(ir.location(op)));
    }
    // The gaps in a spaced load may be what another iteration of a loop around it writes.
    for op in ir.all::<affine::Parallel>() {
        if !is_for_cores(ir, op) && ir.walk(op).any(|inner| spaced::has_gaps(ir, inner)) {
            run_in_order(ir, op);
        }
    }
    Ok(())
}

/// An `affine.parallel` from zero to a constant.
struct Loop {
    op: Op,
    body: Block,
    variable: Value,
    trips: i64,
    reductions: Vec<(AtomicKind, Type)>,
    strides: Strides,
}

impl Loop {
    fn new(ir: &Ir, op: Op) -> Option<Self> {
        let parallel: affine::Parallel = ir.get(op)?;
        let trips = parallel.constant_range().filter(|range| range.start == 0 && range.end > 1)?.end;
        let body = ir.entry(ir.regions(op)[0]);
        let variable = ir.arguments(body)[0];
        let reductions = parallel.reductions.iter().copied().zip(ir.result_types(op)).collect();
        Some(Self { op, body, variable, trips, reductions, strides: Strides::new(ir, op, 1) })
    }

    /// The loop, if every op in it has a vector form.
    fn innermost(ir: &Ir, op: Op) -> Option<Self> {
        ir.walk(op).all(|inner| has_vector_form(ir, inner)).then(|| Self::new(ir, op))?
    }

    /// A register of lanes, or several for a long reduction.
    fn lanes(&self, ir: &Ir, vectors: Vectors) -> i64 {
        let lanes = lanes_in_register(ir, self.op, vectors);
        let is_long_reduction = !self.reductions.is_empty() && self.trips >= lanes * ACCUMULATORS * SHORT_LOOP;
        (if is_long_reduction { lanes * ACCUMULATORS } else { lanes })
            .min((self.trips as u64).next_power_of_two() as i64)
    }

    /// Emits the vector loops, and gives the results of the reductions.
    fn emit(&self, b: &mut Builder, lanes: i64) -> Vec<Value> {
        let identity = |&(kind, ty): &(AtomicKind, Type)| {
            let bits = kind.identity(ty).as_bits().expect("an identity is a number");
            b.value(arith::Constant { value: Attr::bits(Type::vector(&[lanes], ty), bits) })
        };
        let identities: Vec<Value> = self.reductions.iter().map(identity).collect();
        let iteration = |b: &mut Builder, first: Value, so_far: &[Value], assumed: &[Value], mask: Option<Value>| {
            let mut scalars = Mapping::default();
            scalars.insert(self.variable, first);
            let mut widener = Widener::new(b, &self.strides, lanes, scalars, assumed);
            let yielded = widener.block(b, self.body, mask);
            let combine = |(position, value): (usize, Value)| {
                let value = widener.vector(b, value);
                let value = mask.map_or(value, |mask| b.select(mask, value, identities[position]));
                self.reductions[position].0.combine(b, so_far[position], value)
            };
            yielded.into_iter().enumerate().map(combine).collect::<Vec<_>>()
        };
        let whole = self.trips - self.trips % lanes;
        let (mut start, end, step) = (b.index(0), b.index(whole), b.index(lanes));
        let mut sums = identities.clone();
        if let Some((assumed, count)) = (whole > SHORT_LOOP * lanes).then(|| bounds::leading_run(b, self)).flatten() {
            let round_down = b.index(-lanes);
            let split = b.andi(count, round_down);
            sums = b.for_loop(start, split, step, &sums, |b, first, sums| iteration(b, first, sums, &assumed, None));
            start = split;
        }
        if whole > 0 {
            sums = b.for_loop(start, end, step, &sums, |b, first, sums| iteration(b, first, sums, &[], None));
        }
        if whole < self.trips {
            let active: Vec<u64> = (whole..whole + lanes).map(|at| u64::from(at < self.trips)).collect();
            let mask = b.value(arith::Constant { value: Attr::dense(Type::vector(&[lanes], Type::I1), &active) });
            sums = iteration(b, end, &sums, &[], Some(mask));
        }
        self.reductions.iter().zip(sums).map(|(&(kind, _), sum)| reduce_lanes(b, kind, sum)).collect()
    }
}

/// As many lanes as fill a register with a loop's widest data, where positions and addresses do not count as data.
fn lanes_in_register(ir: &Ir, holder: Op, vectors: Vectors) -> i64 {
    let is_access = |op| ir.is::<llvm::Load>(op) || ir.is::<llvm::Store>(op);
    let moved = |op| ir.results(op).next().or_else(|| ir.operands(op).first().copied()).map(|value| ir.ty(value));
    let data = ir.walk(holder).filter_map(|op| moved(op).filter(|ty| is_access(op) || ty.is_float()));
    data.chain([Type::I32]).map(|ty| vectors.lanes(ty)).min().expect("there is at least i32")
}

/// Whether [`Widener`] can emit the op for a vector of iterations. Inner loops are apart.
fn has_vector_form(ir: &Ir, op: Op) -> bool {
    let is_plain = |volatile: bool, ordering: Option<llvm::Ordering>| !volatile && ordering.is_none();
    let mut values = ir.operands(op).iter().copied().chain(ir.results(op));
    values.all(|value| ir.ty(value).width().is_some())
        && (is_elementwise(ir, op)
            || ir.has(op, Traits::Constant)
            || ir.has(op, Traits::Terminator)
            || ir.is::<scf::If>(op)
            || ir.is::<llvm::Prefetch>(op)
            || ir.get::<llvm::Load>(op).is_some_and(|load| is_plain(load.volatile, load.ordering))
            || ir.get::<llvm::Store>(op).is_some_and(|store| is_plain(store.volatile, store.ordering)))
}

/// Whether the op does to vectors what it does to scalars.
fn is_elementwise(ir: &Ir, op: Op) -> bool {
    (ir.has(op, Traits::Elementwise) && ir.has(op, Traits::NoEffects)) || ir.is::<llvm::GetElementPtr>(op)
}

/// Combines the halves of a vector until it has so many lanes.
fn fold_lanes(b: &mut Builder, kind: AtomicKind, mut value: Value, wanted: i64) -> Value {
    while let Some(lanes) = Some(b.ty(value).shape()[0]).filter(|&lanes| lanes > wanted) {
        let [low, high] = [0..lanes / 2, lanes / 2..lanes].map(|half| {
            let shuffle = vector::Shuffle::new(b, value, value, half.collect());
            b.value(shuffle)
        });
        value = kind.combine(b, low, high);
    }
    value
}

/// Combines all the lanes of a vector.
fn reduce_lanes(b: &mut Builder, kind: AtomicKind, value: Value) -> Value {
    let value = fold_lanes(b, kind, value, 1);
    let only = vector::Extract::at(b, value, &[0]);
    b.value(only)
}
