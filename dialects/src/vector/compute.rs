//! Products that are added to an accumulator.

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{AffineExpr, AffineMap, Attr, AttrValue, Env, Eval, Evaluated, Ir, Name, Op, Parser, Printer, Result};
use tegula_ir::{Syntax, Type, Value, Verify, bail, ensure, op, sign_extend, truncate};

use super::attributes::{CombiningKind, IteratorType, List};
use super::mask::Enabled;
use super::shape::{Axis, ONE_AXIS, WITH_AXES, axes, lanes, ravel, unravel, vector_of, verify_result};
use crate::math;

/// How many products of a contraction cost the interpreter as much as one step.
const PRODUCTS_PER_STEP: u64 = 8;

const FLOAT_VECTOR: Constraint = Constraint::new("a vector of floats", |ty| ty.is_vector() && ty.element().is_float());

/// `lhs * rhs + acc` in each lane, rounded once.
///
/// ```mlir
/// %next = vector.fma %a, %b, %acc : vector<8xf32>
/// ```
#[op("vector.fma", Total, result = lhs)]
#[syntax("$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)")]
pub struct Fma {
    #[ty(FLOAT_VECTOR)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
    #[ty(same_as(lhs))]
    pub acc: Value,
}

impl Eval for Fma {
    fn eval(&self, env: &mut Env) -> Evaluated {
        math::Fma::new(self.lhs, self.rhs, self.acc).eval(env)
    }
}

/// Each lane of `lhs` times each lane of `rhs`, which may be a scalar, combined with `acc` if there is one. A float
/// product and its sum are rounded once.
///
/// ```mlir
/// %next = vector.outerproduct %column, %row, %acc : vector<4xf32>, vector<8xf32>
/// ```
#[op("vector.outerproduct", Pure)]
pub struct OuterProduct {
    #[ty(ONE_AXIS)]
    pub lhs: Value,
    pub rhs: Value,
    #[ty(same_as(result))]
    pub acc: Option<Value>,
    #[attr(default = CombiningKind::Add)]
    pub kind: CombiningKind,
    #[result]
    pub result: Type,
}

fn outer_type(lhs: Type, rhs: Type) -> Type {
    vector_of(&[axes(lhs), axes(rhs)].concat(), lhs.element())
}

impl Syntax for OuterProduct {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let names = parser.operands()?;
        ensure!(matches!(names.len(), 2 | 3), "expected two factors, and at most an accumulator after them");
        parser.attr_dict()?;
        let (kind, lhs) = (parser.take_attr("kind")?.unwrap_or(CombiningKind::Add), parser.colon_type()?);
        ensure!(lhs.is_vector(), "expected a vector type, not {lhs}");
        parser.expect(",")?;
        let rhs = parser.ty()?;
        let result = outer_type(lhs, rhs);
        let operands = parser.resolve_all(&names, &[lhs, rhs, result][..names.len()])?;
        Ok(Self { lhs: operands[0], rhs: operands[1], acc: operands.get(2).copied(), kind, result })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let operands = printer.ir().operands(op);
        printer.text(" ").values(operands).attr_dict(op, &[]).text(" : ").types_of(&[self.lhs, self.rhs]);
    }
}

impl Verify for OuterProduct {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (lhs, rhs) = (ir.ty(self.lhs), ir.ty(self.rhs));
        let is_row = ONE_AXIS.accepts(rhs) && rhs.element() == lhs.element();
        ensure!(is_row || rhs == lhs.element(), "cannot multiply {lhs} by {rhs}");
        ensure!(!is_row || !lhs.is_scalable() || rhs.is_scalable(), "needs a scalable `rhs` for a scalable `lhs`");
        verify_result(self.result, outer_type(lhs, rhs))?;
        self.kind.verify(lhs.element())
    }
}

impl Eval for OuterProduct {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (enabled, element) = (Enabled::of(env)?, self.result.element());
        let (multiply, combine) = (CombiningKind::Mul.combiner(element)?, self.kind.combiner(element)?);
        let (lhs, rhs) = (env.get(self.lhs).lanes(), env.get(self.rhs).lanes());
        let fused = element.float_kind().filter(|_| self.kind == CombiningKind::Add);
        let lane = |lane: usize| {
            let (a, b) = (lhs[lane / rhs.len()], rhs[lane % rhs.len()]);
            match (self.acc.map(|acc| env.get(acc).lane(lane)), fused) {
                (acc, _) if !enabled.has(lane) => enabled.passthru(lane).or(acc).unwrap_or(Scalar::POISON),
                (None, _) => multiply(a, b),
                (Some(acc), None) => combine(multiply(a, b), acc),
                (Some(acc), Some(format)) => {
                    let rounded = |((a, b), c)| math::fused_multiply_add([a, b, c], format);
                    a.bits().zip(b.bits()).zip(acc.bits()).map(rounded).into()
                }
            }
        };
        Ok((0..lhs.len() * rhs.len()).map(lane).collect::<Datum>().into())
    }
}

/// A nest of loops that combines `lhs * rhs` into `acc`. The three maps say how the loops index each of those. The
/// factors are first converted to the accumulator's element type, integers as signed.
///
/// ```mlir
/// %dot = vector.contract {
///   indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
///   iterator_types = ["reduction"]
/// } %a, %b, %zero : vector<8xf32>, vector<8xf32> into f32
/// ```
#[op("vector.contract", Pure, result = acc)]
pub struct Contract {
    #[ty(WITH_AXES)]
    pub lhs: Value,
    #[ty(WITH_AXES)]
    pub rhs: Value,
    pub acc: Value,
    pub indexing_maps: List<AffineMap>,
    pub iterator_types: List<IteratorType>,
    #[attr(default = CombiningKind::Add)]
    pub kind: CombiningKind,
}

/// The loop that indexes each axis, if the map picks distinct loops.
fn picked_loops(map: &AffineMap) -> Option<Vec<usize>> {
    let loop_of = |result: &AffineExpr| if let AffineExpr::Dim(dim) = *result { Some(dim) } else { None };
    let loops: Vec<usize> = map.results().iter().map(loop_of).collect::<Option<_>>()?;
    (map.symbols() == 0 && super::are_distinct(loops.iter().copied())).then_some(loops)
}

impl Contract {
    /// The extent of each loop, and for each operand the loop of each axis. An error says why there are none.
    pub(super) fn nest(&self, ir: &Ir) -> Result<(Vec<Axis>, Vec<Vec<usize>>)> {
        ensure!(self.indexing_maps.len() == 3, "needs an indexing map for each of its three operands");
        let (mut extents, mut operands) = (vec![None; self.iterator_types.len()], Vec::new());
        for (map, operand) in self.indexing_maps.iter().zip([self.lhs, self.rhs, self.acc]) {
            let (ty, is_factor) = (ir.ty(operand), operands.len() < 2);
            let fits = |loops: &Vec<usize>| map.dims() == extents.len() && loops.len() == axes(ty).len();
            let Some(loops) = picked_loops(map).filter(fits) else {
                bail!("needs a map that picks one of its {} loops for each axis of {ty}", extents.len())
            };
            for (&dim, axis) in loops.iter().zip(axes(ty)) {
                ensure!(is_factor || extents[dim].is_some(), "has a loop, d{dim}, that indexes neither factor");
                let extent: Axis = *extents[dim].get_or_insert(axis);
                ensure!(extent.size == axis.size, "has both {} and {} as the size of d{dim}", extent.size, axis.size);
            }
            operands.push(loops);
        }
        let Some(extents) = extents.into_iter().collect() else { bail!("has a loop that indexes neither factor") };
        Ok((extents, operands))
    }
}

impl Syntax for Contract {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let error = parser.error("expected a dictionary with `indexing_maps` and `iterator_types`");
        let traits = parser.attr()?;
        let iterator = |item: &Attr| item.as_str().map_or(IteratorType::from_attr(item), IteratorType::from_keyword);
        let iterators = || traits.get("iterator_types")?.as_array()?.iter().map(iterator).collect::<Option<Vec<_>>>();
        let maps = traits.get("indexing_maps").and_then(List::from_attr);
        let (indexing_maps, iterator_types) = maps.zip(iterators().map(List)).ok_or(error)?;
        let others = traits.as_dictionary().into_iter().flatten().filter(|(name, _)| !TRAITS[..2].contains(&&**name));
        let names = parser.operands()?;
        parser.attr_dict()?;
        others.for_each(|(name, attr)| parser.give_attr(*name, attr.clone()));
        parser.expect(":")?;
        let mut types = parser.types()?;
        parser.expect("into")?;
        types.push(parser.ty()?);
        let [lhs, rhs, acc] = parser.resolve_all(&names, &types)?[..] else { bail!("expected three operands") };
        let kind = parser.take_attr("kind")?.unwrap_or(CombiningKind::Add);
        Ok(Self { lhs, rhs, acc, indexing_maps, iterator_types, kind })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let iterators = Attr::Array(self.iterator_types.iter().map(|item| Attr::string(item.keyword())).collect());
        let traits =
            TRAITS.map(Name::new).into_iter().zip([self.indexing_maps.to_attr(), iterators, self.kind.to_attr()]);
        printer.text(" ").attr(&Attr::dictionary(traits.collect())).text(" ").values(&[self.lhs, self.rhs, self.acc]);
        printer.attr_dict(op, &TRAITS).text(" : ").types_of(&[self.lhs, self.rhs]).text(" into ").type_of(self.acc);
    }
}

/// The attributes of a contraction that are written before its operands.
const TRAITS: [&str; 3] = ["indexing_maps", "iterator_types", "kind"];

impl Verify for Contract {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let [lhs, rhs, acc] = [self.lhs, self.rhs, self.acc].map(|value| ir.ty(value));
        ensure!(lhs.element() == rhs.element(), "cannot multiply {lhs} by {rhs}");
        let (_, loops) = self.nest(ir)?;
        let is_reduced = |dim: &usize| self.iterator_types[*dim] == IteratorType::Reduction;
        let is_contracted = |dim: &usize| is_reduced(dim) && loops[1].contains(dim);
        ensure!(loops[0].iter().any(is_contracted), "needs a reduction loop that indexes both factors");
        self.kind.verify(acc.element())?;
        ensure!(acc.is_vector() || acc == acc.element(), "cannot accumulate into {acc}");
        Ok(())
    }
}

/// A factor's lanes, as the accumulator's element type.
fn promote(lanes: &[Scalar], from: Type, to: Type) -> Result<Vec<Scalar>> {
    ensure!(from.is_float() == to.is_float(), "a contraction of {from} into {to} cannot be run");
    let convert = |bits| match from.float_kind().zip(to.float_kind()) {
        Some((from, to)) => to.encode(from.decode(bits)),
        None => truncate(sign_extend(bits, from.width().unwrap_or(64)) as u64, to.width().unwrap_or(64)),
    };
    Ok(lanes.iter().map(|lane| lane.bits().map(convert).into()).collect())
}

impl Eval for Contract {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (enabled, (extents, loops)) = (Enabled::of(env)?, self.nest(env.ir)?);
        let extents: Vec<i64> = extents.iter().map(|axis| axis.size).collect();
        let steps = extents.iter().fold(1, |count: u64, &size| count.saturating_mul(size as u64)) / PRODUCTS_PER_STEP;
        ensure!(steps <= env.machine.fuel, "the run is over its step limit");
        env.machine.fuel -= steps;

        let types = [self.lhs, self.rhs, self.acc].map(|value| env.ir.ty(value));
        let element = types[2].element();
        let (multiply, combine) = (CombiningKind::Mul.combiner(element)?, self.kind.combiner(element)?);
        let factor = |value| promote(env.get(value).lanes(), types[0].element(), element);
        let (lhs, rhs, mut totals) = (factor(self.lhs)?, factor(self.rhs)?, env.get(self.acc).lanes().to_vec());
        for iteration in (0..lanes(&extents)).filter(|&iteration| enabled.has(iteration)) {
            let point = unravel(iteration, &extents);
            let [a, b, total] = [0, 1, 2].map(|n| ravel(loops[n].iter().map(|&dim| point[dim]), types[n].shape()));
            totals[total] = combine(totals[total], multiply(lhs[a], rhs[b]));
        }
        Ok(super::datum(types[2], totals).into())
    }
}
