//! Reading one element, with a choice of what lies beyond a tensor's edges.

use tegula_ir::constraint::INDEX;
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, AttrValue, Env, Eval, Evaluated, Ir, Op, Parser, Printer};
use tegula_ir::{Result, Syntax, Value, Verify, bail, ensure, enum_attr, op};

use super::array::Array;
use super::define::Field;
use super::types::{READABLE, element_and_rank, element_read};

enum_attr! {
    /// What a read gives beyond the edges of `a b c`: with `clamp`, `a a | a b c | c c`; with `wrap`,
    /// `b c | a b c | a b`; with `mirror`, `b a | a b c | c b`; and with `constant`, a value of its own.
    pub enum Boundary: "#graph.boundary<" {
        Clamp "clamp" = 0,
        Wrap "wrap" = 1,
        Mirror "mirror" = 2,
        Constant "constant" = 3,
    }
}

impl Boundary {
    /// The place that stands for `place` along an axis of a positive size, unless the constant does.
    fn inside(self, place: i64, size: i64) -> Option<i64> {
        match self {
            Self::Clamp => Some(place.clamp(0, size - 1)),
            Self::Wrap => Some(place.rem_euclid(size)),
            Self::Mirror => Some(place.rem_euclid(2 * size)).map(|turn| turn.min(2 * size - 1 - turn)),
            Self::Constant => (0..size).contains(&place).then_some(place),
        }
    }
}

/// One element of a tensor or a field. Subscripts are affine in any `index` values, so one that was itself read makes
/// a gather. It is undefined behaviour to read an empty tensor, or to read beyond an edge with no boundary.
///
/// ```mlir
/// %left = graph.read %image[%y, %x - 1] clamp : tensor<?x?xf32>
/// %padded = graph.read %image[%y * 2 + %r, %x] constant %zero : tensor<?x?xf32>
/// ```
#[op("graph.read", NoEffects, result = element_read(source))]
pub struct Read {
    #[ty(READABLE)]
    pub source: Value,
    /// The operands of `map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    /// What a `constant` boundary gives.
    pub fill: Option<Value>,
    pub map: AffineMap,
    pub boundary: Option<Boundary>,
}

impl Read {
    /// The element at `indices`, which must be in bounds.
    pub fn new(source: Value, indices: &[Value]) -> Self {
        Self { source, indices: indices.to_vec(), fill: None, map: AffineMap::identity(indices.len()), boundary: None }
    }
}

impl Syntax for Read {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let source = parser.operand()?;
        let (map, indices) = parser.affine_map_of_operands("[", "]")?;
        let boundary = if parser.peek(":") || parser.peek("{") { None } else { Some(Boundary::parse(parser)?) };
        let fill = if boundary == Some(Boundary::Constant) { Some(parser.operand()?) } else { None };
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        let Some(element) = element_read(ty) else { bail!("expected a tensor or a field, not {ty}") };
        let fill = fill.map(|fill| parser.resolve(fill, element)).transpose()?;
        Ok(Self { source: parser.resolve(source, ty)?, indices, fill, map, boundary })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.source).text("[").affine_map_of_operands(&self.map, &self.indices).text("]");
        if let Some(boundary) = self.boundary {
            boundary.print(printer.text(" "));
        }
        if let Some(fill) = self.fill {
            printer.text(" ").value(fill);
        }
        printer.attr_dict(op, &["map", "boundary", "operandSegmentSizes"]).text(" : ").type_of(self.source);
    }
}

/// Whether `expr` multiplies only by constants, and divides only by positive ones.
fn has_constant_factors(expr: &AffineExpr) -> bool {
    let AffineExpr::Binary(operator, sides) = expr else { return true };
    has_constant_factors(&sides.0)
        && match operator {
            AffineOperator::Add => has_constant_factors(&sides.1),
            AffineOperator::Mul => sides.1.as_constant().is_some(),
            _ => sides.1.as_constant() > Some(0),
        }
}

impl Verify for Read {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (ty, map) = (ir.ty(self.source), &self.map);
        let Some((element, rank)) = element_and_rank(ty) else { bail!("needs a tensor or a field") };
        ensure!(map.results().len() == rank, "has {} subscripts, but {ty} needs {rank}", map.results().len());
        ensure!(map.inputs() == self.indices.len(), "has {} operands for `{map}`", self.indices.len());
        ensure!(
            map.results().iter().all(has_constant_factors),
            "may multiply only by constants, and divide only by positive ones: use `arith` ops for other subscripts"
        );
        ensure!(ty.is_tensor() || self.boundary.is_none(), "cannot give a boundary to a field, which has no edges");
        let wanted = (self.boundary == Some(Boundary::Constant)).then_some(element);
        let has_its_fill = self.fill.map(|fill| ir.ty(fill)) == wanted;
        ensure!(has_its_fill, "needs a value of type {element} with a `constant` boundary, and none with another");
        Ok(())
    }
}

impl Eval for Read {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let index = self.map.evaluate(&env.indices(&self.indices, "a subscript")?).expect("divisors are positive");
        if !env.ir.ty(self.source).is_tensor() {
            return Ok(env.other::<Field>(self.source)?.clone().at(env, &index)?.into());
        }
        let source = Array::of(env, self.source)?;
        let inside = |(&place, &size)| self.boundary.unwrap_or(Boundary::Constant).inside(place, size);
        ensure!(!source.lanes().is_empty(), "read of an empty tensor, of shape {:?}", source.shape);
        match (index.iter().zip(&source.shape).map(inside).collect::<Option<Vec<_>>>(), self.fill) {
            (Some(index), _) => Ok(source.at(&index).into()),
            (None, Some(fill)) => Ok(env.scalar(fill).into()),
            (None, None) => bail!("out-of-bounds read: index {index:?} in a tensor of shape {:?}", source.shape),
        }
    }
}
