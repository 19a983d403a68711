//! Moving a block of a memref or tensor to or from a vector, where the block may stick out of bounds.
//!
//! The `permutation_map` says which axis of the base each axis of the vector runs along, or 0 if it repeats one
//! element. So `(d0, d1) -> (d1, d0)` transposes, and `(d0, d1) -> (0, d1)` repeats a row. A mask has the axes of the
//! block in the order of the base.

use tegula_ir::constraint::{INDEX, VECTOR, element_of};
use tegula_ir::{AffineExpr, AffineMap, Effect, EffectList, Effects, Env, Eval, Evaluated, Ir, Op, Parser, Printer};
use tegula_ir::{Result, Syntax, Type, Unresolved, Value, Verify, bail, ensure, op};

use super::attributes::List;
use super::base::{self, BASE, Place};
use super::mask::{Enabled, bits};
use super::shape::{Axis, MASK, axes, lanes, ravel, unravel, vector_of};
use crate::memref::access::verify_index_count;

/// Reads a block. A lane is `padding` if it is masked off, or out of bounds along an axis that is not `in_bounds`.
///
/// ```mlir
/// %v = vector.transfer_read %a[%i, %j], %zero {in_bounds = [true, false]} : memref<?x?xf32>, vector<4x8xf32>
/// ```
#[op("vector.transfer_read")]
pub struct TransferRead {
    #[ty(BASE)]
    pub base: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(element_of(base))]
    pub padding: Value,
    #[ty(MASK)]
    pub mask: Option<Value>,
    pub permutation_map: AffineMap,
    pub in_bounds: List<bool>,
    #[result]
    #[ty(VECTOR)]
    pub result: Type,
}

/// Writes a block. A lane is skipped if it is masked off, or out of bounds along an axis that is not `in_bounds`.
///
/// ```mlir
/// vector.transfer_write %v, %a[%i, %j], %mask : vector<4x8xf32>, memref<?x?xf32>
/// ```
#[op("vector.transfer_write")]
pub struct TransferWrite {
    #[ty(VECTOR)]
    pub value: Value,
    #[ty(BASE)]
    pub base: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(MASK)]
    pub mask: Option<Value>,
    pub permutation_map: AffineMap,
    pub in_bounds: List<bool>,
    #[result]
    pub result: Option<Type>,
}

/// What a read and a write have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Transfer<'op> {
    pub base: Value,
    pub indices: &'op [Value],
    pub mask: Option<Value>,
    pub map: &'op AffineMap,
    pub in_bounds: &'op [bool],
    pub vector: Type,
}

impl TransferRead {
    pub(super) fn transfer(&self) -> Transfer<'_> {
        let Self { base, ref indices, mask, permutation_map: ref map, ref in_bounds, result: vector, .. } = *self;
        Transfer { base, indices, mask, map, in_bounds, vector }
    }
}

impl TransferWrite {
    pub(super) fn transfer(&self, ir: &Ir) -> Transfer<'_> {
        let Self { value, base, ref indices, mask, permutation_map: ref map, ref in_bounds, .. } = *self;
        Transfer { base, indices, mask, map, in_bounds, vector: ir.ty(value) }
    }
}

/// The map that is left unwritten: the vector runs along the last axes of the base.
fn default_map(base: Type, vector: Type) -> Option<AffineMap> {
    if base.rank() == 0 && vector.shape() == [1] {
        return Some(AffineMap::constants(&[0]));
    }
    let first = base.rank().checked_sub(vector.rank().checked_sub(base.element().rank())?)?;
    Some(AffineMap::new(base.rank(), 0, (first..base.rank()).map(AffineExpr::Dim).collect()))
}

/// Each axis of the base that the block runs along, in order, with the vector's axis for it.
pub(super) fn spanned(map: &AffineMap) -> Vec<(usize, usize)> {
    let pair = |(axis, result): (usize, &AffineExpr)| {
        if let AffineExpr::Dim(dim) = *result { Some((dim, axis)) } else { None }
    };
    let mut pairs: Vec<_> = map.results().iter().enumerate().filter_map(pair).collect();
    pairs.sort_unstable();
    pairs
}

fn mask_type(map: &AffineMap, vector: Type) -> Option<Type> {
    let axes = axes(vector);
    let block: Vec<Axis> = spanned(map).iter().map(|&(_, axis)| axes.get(axis).copied()).collect::<Option<_>>()?;
    Some(vector_of(if block.is_empty() { &[Axis::UNIT] } else { &block }, Type::I1))
}

/// The text from a transfer's base to its attributes.
struct Written {
    base: Unresolved,
    indices: Vec<Unresolved>,
    /// The padding of a read, and then the mask if there is one.
    rest: Vec<Unresolved>,
    types: [Type; 2],
}

/// The base, indices, mask, map and `in_bounds` of a transfer.
type Resolved = (Value, Vec<Value>, Option<Value>, AffineMap, List<bool>);

impl Written {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (base, indices) = (parser.operand()?, parser.delimited("[", "]", Parser::operand)?);
        let rest = if parser.eat(",") { parser.list(Parser::operand)? } else { Vec::new() };
        parser.attr_dict()?;
        let first = parser.colon_type()?;
        parser.expect(",")?;
        Ok(Self { base, indices, rest, types: [first, parser.ty()?] })
    }

    fn resolve(&self, parser: &mut Parser, base: Type, vector: Type, masks: &[Unresolved]) -> Result<Resolved> {
        ensure!(BASE.accepts(base) && vector.is_vector(), "cannot transfer between {base} and {vector}");
        let Some(map) = parser.take_attr("permutation_map")?.or_else(|| default_map(base, vector)) else {
            bail!("expected a `permutation_map`, since {vector} does not run along the last axes of {base}")
        };
        let in_bounds = parser.take_attr("in_bounds")?.unwrap_or_else(|| List(vec![false; map.results().len()]));
        let mask = match (masks, mask_type(&map, vector)) {
            ([], _) => None,
            (&[mask], Some(ty)) => Some(parser.resolve(mask, ty)?),
            _ => bail!("expected at most one mask, and a `permutation_map` that fits {vector}"),
        };
        let indices = parser.resolve_all(&self.indices, &vec![Type::INDEX; self.indices.len()])?.to_vec();
        Ok((parser.resolve(self.base, base)?, indices, mask, map, in_bounds))
    }
}

impl Transfer<'_> {
    pub fn mask_type(self) -> Option<Type> {
        mask_type(self.map, self.vector)
    }

    fn print(self, printer: &mut Printer, op: Op, padding: Option<Value>) {
        printer.value(self.base).text("[").values(self.indices).text("]");
        for value in padding.into_iter().chain(self.mask) {
            printer.text(", ").value(value);
        }
        let is_default = default_map(printer.ir().ty(self.base), self.vector).as_ref() == Some(self.map);
        let elided =
            [is_default.then_some("permutation_map"), (!self.in_bounds.contains(&true)).then_some("in_bounds")];
        printer.attr_dict(op, &elided.into_iter().flatten().collect::<Vec<_>>()).text(" : ");
    }

    fn verify(self, ir: &Ir) -> Result {
        let (base, vector, count) = (ir.ty(self.base), self.vector, self.map.results().len());
        verify_index_count(base, self.indices.len())?;
        let row_bits =
            |ty: Type| Some(i128::from(*ty.shape().last().unwrap_or(&1)) * i128::from(ty.element().width()?));
        let are_whole = row_bits(vector)
            .zip(row_bits(base.element()))
            .is_none_or(|(row, element)| element == 0 || row % element == 0);
        ensure!(are_whole, "cannot fill the rows of {vector} with whole elements of {base}");
        let fits =
            self.map.dims() == base.rank() && self.map.symbols() == 0 && count + base.element().rank() == vector.rank();
        ensure!(fits, "needs a `permutation_map` from the axes of {base} to those of {vector}");
        let is_plain = |result: &AffineExpr| matches!(result, AffineExpr::Dim(_) | AffineExpr::Constant(0));
        let are_distinct = super::are_distinct(spanned(self.map).into_iter().map(|(dim, _)| dim));
        ensure!(
            are_distinct && self.map.results().iter().all(is_plain),
            "needs a `permutation_map` of distinct dimensions and zeros"
        );
        ensure!(self.in_bounds.len() == count, "has {} `in_bounds` flags, but needs {count}", self.in_bounds.len());
        if let Some((mask, wanted)) = self.mask.map(|mask| ir.ty(mask)).zip(self.mask_type()) {
            ensure!(!base.element().is_vector(), "cannot mask a transfer whose elements are vectors");
            ensure!(mask == wanted, "needs a mask of type {wanted}, not {mask}");
        }
        Ok(())
    }

    /// For each lane, its position in the mask, and its place unless it is masked off or may be out of bounds and is.
    fn places(self, env: &Env, enabled: &Enabled) -> Result<(Vec<usize>, Vec<Option<Place>>)> {
        let (ty, spanned) = (env.ir.ty(self.base), spanned(self.map));
        let (outer, inner) = self.vector.shape().split_at(self.map.results().len());
        let is_plain = ty.element().shape() == inner && ty.element().element() == self.vector.element();
        ensure!(is_plain, "a transfer between {ty} and {} cannot be run", self.vector);
        let (sizes, start) = (base::sizes(env, self.base)?, env.indices(self.indices, "an index")?);
        let mask = self.mask.map(|mask| bits(env, mask)).transpose()?;
        let block: Vec<i64> = spanned.iter().map(|&(_, axis)| outer[axis]).collect();
        let place = |lane: usize| {
            let (steps, mut point) = (unravel(lane / lanes(inner), outer), start.clone());
            spanned.iter().for_each(|&(dim, axis)| point[dim] = point[dim].wrapping_add(steps[axis]));
            let bit = ravel(spanned.iter().map(|&(_, axis)| steps[axis]), &block);
            let is_accessed = enabled.has(bit)
                && mask.as_ref().is_none_or(|mask| mask[bit])
                && spanned.iter().all(|&(dim, axis)| self.in_bounds[axis] || point[dim] < sizes[dim]);
            (bit, is_accessed.then_some((point, lane % lanes(inner))))
        };
        Ok((0..lanes(self.vector.shape())).map(place).unzip())
    }
}

impl Syntax for TransferRead {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let written = Written::parse(parser)?;
        let ([ty, result], Some((&padding, masks))) = (written.types, written.rest.split_first()) else {
            bail!("expected a padding value after the indices")
        };
        let (base, indices, mask, permutation_map, in_bounds) = written.resolve(parser, ty, result, masks)?;
        Ok(Self {
            base,
            indices,
            padding: parser.resolve(padding, ty.element())?,
            mask,
            permutation_map,
            in_bounds,
            result,
        })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.transfer().print(printer.text(" "), op, Some(self.padding));
        printer.type_of(self.base).text(", ").ty(self.result);
    }
}

impl Syntax for TransferWrite {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let value = parser.operand()?;
        parser.expect(",")?;
        let written = Written::parse(parser)?;
        let [vector, ty] = written.types;
        let (base, indices, mask, permutation_map, in_bounds) = written.resolve(parser, ty, vector, &written.rest)?;
        let (value, result) = (parser.resolve(value, vector)?, base::written(ty));
        Ok(Self { value, base, indices, mask, permutation_map, in_bounds, result })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.transfer(printer.ir()).print(printer.text(" ").value(self.value).text(", "), op, None);
        printer.types_of(&[self.value, self.base]);
    }
}

impl Verify for TransferRead {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        self.transfer().verify(ir)
    }
}

impl Verify for TransferWrite {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        self.transfer(ir).verify(ir)?;
        let repeats = spanned(&self.permutation_map).len() < self.in_bounds.len();
        ensure!(!repeats, "cannot write several lanes to one element");
        base::verify_written(ir.ty(self.base), self.result)
    }
}

impl Effects for TransferRead {
    fn effects(&self, ir: &Ir) -> EffectList {
        base::effects(ir.ty(self.base), Effect::Read(Some(self.base)))
    }
}

impl Effects for TransferWrite {
    fn effects(&self, ir: &Ir) -> EffectList {
        base::effects(ir.ty(self.base), Effect::Write(Some(self.base)))
    }
}

impl Eval for TransferRead {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let enabled = Enabled::of(env)?;
        let ((bits, places), padding) = (self.transfer().places(env, &enabled)?, env.get(self.padding).lanes());
        let passthru = |lane: usize| enabled.passthru(lane).filter(|_| !enabled.has(bits[lane]));
        base::read(env, self.base, &places, |lane| passthru(lane).unwrap_or(padding[lane % padding.len()]))
    }
}

impl Eval for TransferWrite {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let enabled = Enabled::of(env)?;
        let (_, places) = self.transfer(env.ir).places(env, &enabled)?;
        base::write(env, self.base, &places, self.value)
    }
}
