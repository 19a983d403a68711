//! Updates of a tensor at places that are computed.

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::Datum;
use tegula_ir::{AttrValue, Builder, EffectList, Effects, Env, Eval, Evaluated, Ir, Op, Parser, Printer};
use tegula_ir::{Region, Result, Syntax, Type, Value, Verify, ensure, op};

use super::array::{Array, count_within_fuel};
use super::axes::{Axes, Names, print_axes, print_body, verify_purity, verify_region};
use super::define::{build_body, evaluate_sizes, run_at};
use super::types::TENSOR;
use crate::arith::AtomicKind;
use crate::memref::access::unravel;
use crate::mixed::Mixed;

/// A copy of a tensor with an update for each index of a box. The body yields a value, and then the subscripts of the
/// element that it is combined with. Updates are made in row-major order, so with `assign` the last one wins.
///
/// An update whose place is outside the tensor is dropped. A size that is not positive makes the box empty.
///
/// ```mlir
/// %counts = graph.scatter addi %zeros (%i < %n) : tensor<256xi32> {
///   %pixel = graph.read %image[%i] : tensor<?xi8>
///   %bin = arith.index_castui %pixel : i8 to index
///   graph.yield %one, %bin : i32, index
/// }
/// ```
#[op("graph.scatter", RecursiveEffects, SingleBlock, result = into)]
pub struct Scatter {
    #[ty(TENSOR)]
    pub into: Value,
    /// One for each dynamic entry of `shape`.
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    pub shape: Vec<i64>,
    pub kind: AtomicKind,
    /// What schedules call the indices.
    #[attr(default)]
    pub axes: Names,
    pub body: Region,
}

impl Scatter {
    /// Updates `into` over this shape, with `sizes` for its dynamic entries. `update` gets the indices, and gives the
    /// value and then its subscripts.
    pub fn new(
        b: &mut Builder,
        kind: AtomicKind,
        into: Value,
        shape: &[i64],
        sizes: &[Value],
        update: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
    ) -> Self {
        let body = build_body(b, &vec![Type::INDEX; shape.len()], update);
        Self { into, sizes: sizes.to_vec(), shape: shape.to_vec(), kind, axes: Names::default(), body }
    }
}

impl Syntax for Scatter {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (kind, into, axes) = (AtomicKind::parse(parser)?, parser.operand()?, Axes::parse(parser)?);
        ensure!(axes.shape.len() == axes.rank(), "each index of a scatter needs a size, as in `%i < %n`");
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        let (into, body) = (parser.resolve(into, ty)?, axes.parse_body(parser)?);
        Ok(Self { into, sizes: axes.sizes, shape: axes.shape, kind, axes: axes.names, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.kind.print(printer.text(" "));
        print_axes(printer.text(" ").value(self.into), self.body, &self.axes, Mixed(&self.shape, &self.sizes));
        print_body(printer.attr_dict(op, &["shape", "kind", "axes"]).text(" : ").type_of(self.into), self.body);
    }
}

impl Verify for Scatter {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let ty = ir.ty(self.into);
        Mixed(&self.shape, &self.sizes).verify("sizes")?;
        self.axes.verify(self.shape.len(), "indices")?;
        ensure!(self.kind.accepts(ty), "has a kind that cannot combine {}", ty.element());
        let update = [vec![ty.element()], vec![Type::INDEX; ty.rank()]].concat();
        verify_region(ir, self.body, "a body", &vec![Type::INDEX; self.shape.len()], &update)?;
        verify_purity(ir, op)
    }
}

// With effects of its own, though there are none, it is not run where a size might be poison.
impl Effects for Scatter {
    fn effects(&self, _: &Ir) -> EffectList {
        EffectList::new()
    }
}

impl Eval for Scatter {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (into, ty) = (Array::of(env, self.into)?, env.ir.ty(self.into));
        let shape: Vec<i64> = evaluate_sizes(env, &self.shape, &self.sizes)?.iter().map(|&size| size.max(0)).collect();
        let mut lanes = into.lanes().to_vec();
        for position in 0..count_within_fuel(env, &shape)? {
            let update = run_at(env, self.body, &unravel(position, &shape))?;
            let place = update[1..].iter().map(|subscript| Ok(subscript.lane(0).defined("a subscript")? as i64));
            if let Some(at) = into.position(&place.collect::<Result<Vec<_>>>()?) {
                lanes[at] = self.kind.apply(ty.element(), lanes[at], update[0].lane(0));
            }
        }
        Ok(Datum::tensor(ty, &into.shape, lanes.into()).into())
    }
}
