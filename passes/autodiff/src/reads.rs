//! The cotangent of a tensor: one definition that gathers from each read that can be inverted, and then a scatter for
//! each of the others.

use tegula_dialects::arith::{Build as _, CeilDivSI, ExtF, IntPredicate, MulF};
use tegula_dialects::graph::{Boundary, Read};
use tegula_ir::{AffineExpr, AffineOperator, Builder, Ir, Op, Type, Value};

use crate::cotangent::{add, convert, widen, working};
use crate::invert::{Inverse, Unknown, invert};
use crate::nest::{Loop, loops, path};
use crate::reverse::Reverse;
use crate::sizes::{Size, define, plus, read, reduce, shape};
use crate::subscripts::{compose, emit};
use crate::sweep::{Descent, Frame, Payload};

/// A read and its surroundings.
pub(crate) struct Site {
    pub(crate) element: Value,
    pub(crate) read: Read,
    pub(crate) path: Vec<Op>,
    pub(crate) loops: Vec<Loop>,
    /// Those of the tensor.
    pub(crate) sizes: Vec<Size>,
}

/// A solved index that may be out of range. The body runs at the nearest one that is not, and its term is dropped.
struct Stray {
    wanted: Value,
    nearest: Value,
    size: Size,
}

#[derive(Default)]
struct Guards {
    strays: Vec<Stray>,
    conditions: Vec<Value>,
}

impl Reverse {
    /// The sum of `payload` over the uses of each element of `tensor`.
    pub(crate) fn total(&self, b: &mut Builder, tensor: Value, payload: Payload) -> Value {
        let parts = self.parts.get(&tensor).map_or(&[][..], Vec::as_slice);
        let reads = self.reads.get(&tensor).map_or(&[][..], Vec::as_slice);
        if let (&[only], []) = (parts, reads) {
            return only;
        }
        let (sizes, mut gathered, mut scattered) = (shape(b, tensor), Vec::new(), Vec::new());
        for &op in reads {
            let site = self.site(b, op, &sizes);
            let is_affine = matches!(site.read.boundary, None | Some(Boundary::Constant));
            match invert(b, &site.read, &site.loops).filter(|_| is_affine) {
                Some(inverse) => gathered.push((site, inverse)),
                None => scattered.push(site),
            }
        }
        let element = if let Payload::Presence = payload { Type::F32 } else { b.ty(tensor).element() };
        let ty = if scattered.is_empty() { element } else { working(element) };
        let dense = define(b, &sizes, |b, index| {
            let mut terms: Vec<Value> = parts.iter().map(|&part| read(b, part, index)).collect();
            terms.extend(gathered.iter().map(|(site, inverse)| self.gather(b, site, inverse, index, payload)));
            let terms: Vec<Value> = terms.into_iter().map(|term| widen(b, term)).collect();
            let sum = terms.into_iter().reduce(|sum, term| add(b, sum, term)).unwrap_or_else(|| b.zero(ty));
            convert(b, sum, ty)
        });
        let total = scattered.iter().fold(dense, |into, site| self.spread(b, site, into, payload));
        if ty == element {
            return total;
        }
        define(b, &sizes, |b, index| {
            let wide = read(b, total, index);
            convert(b, wide, element)
        })
    }

    fn site(&self, b: &Builder, op: Op, sizes: &[Size]) -> Site {
        let (read, path) = (compose(b, &b.get(op).expect("it is a read")), path(b, op));
        let mut site = Site { element: b.result(op), read, loops: loops(b, &path), path, sizes: sizes.to_vec() };
        if (0..sizes.len()).all(|axis| self.covers(b, &site, axis)) {
            (site.read.boundary, site.read.fill) = (None, None);
        }
        site
    }

    /// Whether a subscript is just the index of a loop over the whole axis.
    pub(crate) fn covers(&self, ir: &Ir, site: &Site, axis: usize) -> bool {
        let AffineExpr::Dim(operand) = site.read.map.results()[axis] else { return false };
        let is_it = |it: &Loop| it.index == site.read.indices[operand];
        site.loops.iter().any(|it| is_it(it) && self.equalities.same(ir, it.size, site.sizes[axis]))
    }

    /// What one read passes to the element at `place`.
    fn gather(&self, b: &mut Builder, site: &Site, inverse: &Inverse, place: &[Value], payload: Payload) -> Value {
        let is_ragged = |unknown: usize| site.loops.get(unknown).is_some_and(|it| it.is_ragged);
        let is_free = |&unknown: &usize| matches!(inverse.unknowns[unknown], Unknown::Free) && !is_ragged(unknown);
        let free: Vec<usize> = (0..inverse.unknowns.len()).filter(is_free).collect();
        let sizes: Vec<Size> = free.iter().map(|&unknown| size_of(b, site, inverse, unknown)).collect();
        reduce(b, plus, &sizes, |b, turn| {
            let (mut unknowns, symbols) =
                (vec![b.index(0); inverse.unknowns.len()], [place, &site.read.indices].concat());
            free.iter().zip(turn).for_each(|(&unknown, &value)| unknowns[unknown] = value);
            for &unknown in &inverse.order {
                let Unknown::Solved(solution) = &inverse.unknowns[unknown] else { continue };
                unknowns[unknown] = emit(b, solution, &unknowns, &symbols);
            }
            let mut guards = Guards::default();
            for expr in &inverse.zeros {
                let (excess, zero) = (emit(b, expr, &unknowns, &symbols), b.index(0));
                guards.conditions.push(b.cmpi(IntPredicate::Eq, excess, zero));
            }
            let index: Vec<Option<Value>> =
                (0..site.loops.len()).map(|it| self.index(b, site, inverse, it, &unknowns, &mut guards)).collect();

            // Where the guards hold, the read itself is of this very element.
            let itself = read(b, site.read.source, place);
            let top = if site.path.is_empty() { &self.top } else { &Frame::knowing(site.element, itself) };
            let descent = Descent { path: &site.path, index: &index, kind: plus };
            let term = self.descend(b, top, descent, &|b, frame| frame.payload(b, site.element, payload));
            self.confine(b, term, guards, !free.is_empty())
        })
    }

    /// The index of the loop at `position`, unless it is ragged and free.
    fn index(
        &self,
        b: &mut Builder,
        site: &Site,
        inverse: &Inverse,
        position: usize,
        unknowns: &[Value],
        guards: &mut Guards,
    ) -> Option<Value> {
        let (Loop { size, is_ragged, .. }, divisor) = (site.loops[position], inverse.divisors[position]);
        let (whole, low) = (unknowns[position], site.loops.len() + position);
        if divisor > 1 {
            if !self.is_in_range(b, site, &inverse.unknowns[low], Size::Static(divisor)) {
                guards.conditions.push(Size::Static(divisor).contains(b, unknowns[low]));
            }
            let wanted = emit(b, &(AffineExpr::Dim(position) * divisor + AffineExpr::Dim(low)), unknowns, &[]);
            return Some(guards.clamp(b, wanted, size));
        }
        match &inverse.unknowns[position] {
            Unknown::Free if is_ragged => None,
            unknown if is_ragged || self.is_in_range(b, site, unknown, size) => Some(whole),
            _ => Some(guards.clamp(b, whole, size)),
        }
    }

    fn is_in_range(&self, ir: &Ir, site: &Site, unknown: &Unknown, size: Size) -> bool {
        let fits = |count| match (count, size) {
            (Size::Static(count), Size::Static(size)) => count <= size,
            _ => self.equalities.same(ir, count, size),
        };
        match unknown {
            Unknown::Absent | Unknown::Free => true,
            Unknown::Solved(AffineExpr::Symbol(axis)) => site.sizes.get(*axis).copied().is_some_and(fits),
            Unknown::Solved(AffineExpr::Binary(AffineOperator::Mod, sides)) => {
                sides.1.as_constant().map(Size::Static).is_some_and(fits)
            }
            Unknown::Solved(_) => false,
        }
    }

    /// Makes `term` zero where a guard fails. If it is a read, or a product of two that is summed, the guards go on the
    /// reads, as boundaries where they can: that leaves a contraction.
    fn confine(
        &self,
        b: &mut Builder,
        term: Value,
        Guards { strays, mut conditions }: Guards,
        is_summed: bool,
    ) -> Value {
        if strays.is_empty() && conditions.is_empty() {
            return term;
        }
        let ty = b.ty(term);
        let mut reads = factors(b, term).filter(|reads| is_summed || reads.len() == 1).unwrap_or_default();
        for stray in strays {
            let mut is_bounded = false;
            reads.iter_mut().for_each(|read| is_bounded |= self.bound(b, read, &stray));
            if !is_bounded {
                conditions.push(stray.size.contains(b, stray.wanted));
            }
        }
        let mut factors: Vec<Value> = reads.into_iter().map(|read| b.value(read)).collect();
        factors.iter_mut().for_each(|factor| *factor = convert(b, *factor, ty));
        let mut first = factors.first().copied().unwrap_or(term);
        if let Some(holds) = conditions.into_iter().reduce(|all, one| b.andi(all, one)) {
            let zero = b.zero(ty);
            first = b.select(holds, first, zero);
        }
        factors.get(1).map_or(first, |&second| b.mulf(first, second))
    }

    /// Has `read` give zero where `stray` is out of range, if the edge of an axis is at that very place.
    fn bound(&self, b: &mut Builder, read: &mut Read, stray: &Stray) -> bool {
        let Some(operand) = read.indices.iter().position(|&index| index == stray.nearest) else { return false };
        let is_zero = |fill| b.constant(fill).and_then(|fill| fill.as_float()) == Some(0.0);
        let is_open = read.boundary.is_none() || read.fill.is_some_and(is_zero);
        let mut axes = shape(b, read.source).into_iter().zip(read.map.results());
        let has_edge =
            axes.any(|(size, expr)| *expr == AffineExpr::Dim(operand) && self.equalities.same(b, size, stray.size));
        if is_open && has_edge {
            read.indices[operand] = stray.wanted;
            (read.boundary, read.fill) = (Some(Boundary::Constant), Some(b.zero(b.ty(read.source).element())));
        }
        is_open && has_edge
    }
}

impl Guards {
    fn clamp(&mut self, b: &mut Builder, wanted: Value, size: Size) -> Value {
        let (count, one, zero) = (size.value(b), b.index(1), b.index(0));
        let last = b.subi(count, one);
        let capped = b.minsi(wanted, last);
        let nearest = b.maxsi(capped, zero);
        self.strays.push(Stray { wanted, nearest, size });
        nearest
    }
}

/// How many values a free unknown takes.
fn size_of(b: &mut Builder, site: &Site, inverse: &Inverse, unknown: usize) -> Size {
    let divisor = inverse.divisors[unknown % site.loops.len()];
    match site.loops.get(unknown).map(|it| it.size) {
        None => Size::Static(divisor),
        Some(size) if divisor == 1 => size,
        Some(Size::Static(size)) => Size::Static(AffineOperator::CeilDiv.apply(size, divisor).unwrap_or(0)),
        Some(Size::Dynamic(size)) => {
            let divisor = b.index(divisor);
            Size::Dynamic(b.value(CeilDivSI::new(size, divisor)))
        }
    }
}

/// The reads that `term` is the product of, if it is one or two, each perhaps widened.
pub(crate) fn factors(ir: &Ir, term: Value) -> Option<Vec<Read>> {
    let factors = ir.def::<MulF>(term).map_or(vec![term], |product| vec![product.lhs, product.rhs]);
    let as_read = |factor| ir.def::<Read>(ir.def::<ExtF>(factor).map_or(factor, |wide| wide.operand));
    factors.into_iter().map(|factor| Some(compose(ir, &as_read(factor)?))).collect()
}
