//! The loops that a schedule has marked for a CPU's cores or vectors, and their iteration counts.

use tegula_dialects::affine::{self, Applied, Span};
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf;
use tegula_ir::{AffineExpr, AffineMap, Attr, Builder, Ir, Op, Type, Value};

use crate::convert::lower_affine::bounds;

const MODE: &str = "schedule.mode";
const FACTOR: &str = "schedule.factor";

fn has_mode(ir: &Ir, op: Op, mode: &str) -> bool {
    ir.attr(op, MODE).and_then(Attr::as_str) == Some(mode)
}

/// Whether the op is a loop to share among the cores.
pub(super) fn is_for_cores(ir: &Ir, op: Op) -> bool {
    ir.is::<affine::Parallel>(op) && has_mode(ir, op, "cores")
}

/// How many lanes the op asks for, if it is a loop to vectorise.
pub(super) fn vector_lanes(ir: &Ir, op: Op) -> Option<i64> {
    let is_plain =
        |repeat: scf::For| repeat.inits.is_empty() && !repeat.unsigned && ir.constant_int(repeat.step) == Some(1);
    let is_loop = || {
        ir.is::<affine::For>(op)
            || ir.get(op).is_some_and(|it: scf::For| ir.ty(it.lower) == Type::INDEX && is_plain(it))
    };
    (has_mode(ir, op, "vector") && is_loop()).then(|| ir.attr(op, FACTOR)?.as_int())?
}

/// Marks a loop to run in so many lanes. One whose bounds are not affine may be an `scf.for` on `index`, with a step of
/// one and no results.
pub(crate) fn mark_for_vectors(ir: &mut Ir, op: Op, lanes: i64) {
    ir.set_attr(op, MODE, Attr::string("vector"));
    ir.set_attr(op, FACTOR, Attr::int(Type::I64, lanes));
}

/// The iterations of a loop, numbered from zero.
#[derive(Clone, Copy)]
pub(super) struct Iterations {
    /// The index in the first.
    pub(super) lower: Value,
    /// How many there are.
    pub(super) count: Value,
    /// The distance between their indices.
    pub(super) step: i64,
}

impl Iterations {
    /// Those of a loop that is marked for vectors.
    pub(super) fn of_marked(b: &mut Builder, op: Op) -> Self {
        let Some(scf::For { lower, upper, .. }) = b.get(op) else {
            let fields: affine::For = b.get(op).expect("only these loops are marked");
            return Self::new(b, &fields.span());
        };
        let end = b.maxsi(lower, upper);
        Self { lower, count: b.subi(end, lower), step: 1 }
    }

    pub(super) fn new(b: &mut Builder, span: &Span) -> Self {
        let [lower, upper, step] = bounds(b, span);
        let count = match trip_bounds(b, span).into_iter().collect::<Option<Vec<i64>>>() {
            Some(constants) => b.index(constants.into_iter().min().expect("a loop has bounds")),
            None => {
                let (runs, extent, none) = (b.cmpi(IntPredicate::Slt, lower, upper), b.subi(upper, lower), b.index(0));
                let extent = b.select(runs, extent, none);
                let (whole, rest) =
                    (b.value(arith::DivUI::new(extent, step)), b.value(arith::RemUI::new(extent, step)));
                let one = b.index(1);
                let partial = b.value(arith::MinUI::new(rest, one));
                if span.step == 1 { extent } else { b.addi(whole, partial) }
            }
        };
        Self { lower, count, step: span.step }
    }
}

/// The index in the iteration `number` of a loop that starts at `lower`.
pub(super) fn index_at(b: &mut Builder, lower: Value, step: i64, number: Value) -> Value {
    let step = b.index(step);
    let distance = b.muli(number, step);
    b.addi(lower, distance)
}

/// A constant that the number of iterations is never above, if the bounds show one.
pub(super) fn most_trips(ir: &Ir, span: &Span) -> Option<i64> {
    trip_bounds(ir, span).into_iter().flatten().min()
}

/// For each lower bound and each upper bound, the iterations between them if that is a constant, as it is from `%i` to
/// `%i + 32`. The loop makes the least of these.
fn trip_bounds(ir: &Ir, Span { lower, upper, step }: &Span) -> Vec<Option<i64>> {
    let on_dims_from = |bound: &Applied, first: usize| {
        let inputs: Vec<AffineExpr> = (first..first + bound.operands.len()).map(AffineExpr::Dim).collect();
        let (dims, symbols) = inputs.split_at(bound.map.dims());
        bound.map.results().iter().map(|result| result.substitute(dims, symbols)).collect::<Vec<_>>()
    };
    let (starts, ends) = (on_dims_from(lower, 0), on_dims_from(upper, lower.operands.len()));
    let operands = [&*lower.operands, &upper.operands].concat();
    let trips = |start: &AffineExpr, end: &AffineExpr| {
        let extent = match start.as_constant().zip(end.as_constant()) {
            Some((start, end)) => end.checked_sub(start)?,
            None => {
                let extent =
                    Applied::new(&AffineMap::new(operands.len(), 0, vec![end.clone() - start.clone()]), &operands);
                extent.simplified(ir)?.map.as_constant()?
            }
        };
        Some((extent.max(0) as u64).div_ceil(*step as u64) as i64)
    };
    starts.iter().flat_map(|start| ends.iter().map(|end| trips(start, end))).collect()
}
