//! Reading and replacing the part of a vector at a position.
//!
//! A position indexes the leading axes, and is stored as numbers with [`DYNAMIC`] wherever the next of the op's
//! `indices` stands. One that is out of range gives poison.

use std::ops::Range;

use tegula_ir::constraint::{INDEX, VECTOR};
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{DYNAMIC, Env, Eval, Evaluated, Fold, Folded, Ir, Match, Op, Parser, Printer, Result};
use tegula_ir::{Rewrite, Syntax, Type, Value, Verify, ensure, op};

use super::moves::{Lane, Moves};
use super::shape::{axes, lanes, ravel, vector_or_element};
use super::{Broadcast, FromElements, POISON_INDEX};
use crate::mixed::Mixed;

/// How many inserts an extract looks through, which keeps folding a long chain of them linear.
const INSERTS_SEARCHED: usize = 64;

/// The element, or the smaller vector, at a position.
///
/// ```mlir
/// %x = vector.extract %v[%i, 2] : f32 from vector<4x8xf32>
/// ```
#[op("vector.extract", Pure)]
pub struct Extract {
    #[ty(VECTOR)]
    pub source: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[attr("static_position")]
    pub position: Vec<i64>,
    #[result]
    pub result: Type,
}

/// The vector `dest`, with `value` at a position.
///
/// ```mlir
/// %w = vector.insert %x, %v [%i, 2] : f32 into vector<4x8xf32>
/// ```
#[op("vector.insert", Pure, result = dest)]
pub struct Insert {
    pub value: Value,
    #[ty(VECTOR)]
    pub dest: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[attr("static_position")]
    pub position: Vec<i64>,
}

impl Extract {
    /// The extract at a static position.
    pub fn at(ir: &Ir, source: Value, position: &[i64]) -> Self {
        Self { source, indices: Vec::new(), position: position.to_vec(), result: part(ir.ty(source), position.len()) }
    }
}

impl Insert {
    /// The insert at a static position.
    pub fn at(value: Value, dest: Value, position: &[i64]) -> Self {
        Self { value, dest, indices: Vec::new(), position: position.to_vec() }
    }
}

/// The type of what so many indices pick from a vector.
fn part(vector: Type, indices: usize) -> Type {
    vector_or_element(&axes(vector)[indices..], vector.element())
}

fn verify_position(position: Mixed, vector: Type, picked: Type) -> Result {
    position.verify("indices")?;
    ensure!(position.0.len() <= vector.rank(), "has {} indices, which is too many for {vector}", position.0.len());
    for (&index, &size) in position.0.iter().zip(vector.shape()) {
        let fits = index == DYNAMIC || (POISON_INDEX..size).contains(&index);
        ensure!(fits, "has the index {index}, which is out of range for {vector}");
    }
    let wanted = part(vector, position.0.len());
    let is_lone_lane = !wanted.is_vector() && picked == Type::vector(&[1], wanted);
    ensure!(picked == wanted || is_lone_lane, "has a position that holds {wanted}, not {picked}");
    Ok(())
}

/// The lanes at a position, if it is in range.
fn lanes_at(position: &[i64], vector: Type) -> Option<Range<usize>> {
    vector.element_count().filter(|&count| i64::try_from(count).is_ok())?;
    let (outer, inner) = vector.shape().split_at(position.len());
    let is_inside = position.iter().zip(outer).all(|(index, &size)| (0..size).contains(index));
    let start = is_inside.then(|| ravel(position.iter().copied(), outer) * lanes(inner))?;
    Some(start..start + lanes(inner))
}

/// The position as numbers alone, if it has values that are all constants in range.
fn made_static(ir: &Ir, position: Mixed, vector: Value) -> Option<Vec<i64>> {
    position.constants(ir).filter(|numbers| !position.1.is_empty() && lanes_at(numbers, ir.ty(vector)).is_some())
}

impl Syntax for Extract {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (source, (position, indices)) = (parser.operand()?, Mixed::parse(parser)?);
        parser.attr_dict()?;
        let result = parser.colon_type()?;
        parser.expect("from")?;
        let ty = parser.ty()?;
        Ok(Self { source: parser.resolve(source, ty)?, indices, position, result })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        Mixed(&self.position, &self.indices).print(printer.text(" ").value(self.source));
        printer.attr_dict(op, &["static_position"]).text(" : ").ty(self.result).text(" from ").type_of(self.source);
    }
}

impl Verify for Extract {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_position(Mixed(&self.position, &self.indices), ir.ty(self.source), self.result)
    }
}

/// For a position with no values in it.
impl Moves for Extract {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        Some((self.source, lanes_at(&self.position, ir.ty(self.source))?.start + lane))
    }
}

impl Eval for Extract {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let position = Mixed(&self.position, &self.indices).evaluate(env);
        Ok(match position.and_then(|position| lanes_at(&position, env.ir.ty(self.source))) {
            Some(range) if self.result.is_vector() => range.map(|lane| env.get(self.source).lane(lane)).collect(),
            Some(range) => env.get(self.source).lane(range.start).into(),
            None => Datum::splat(self.result, Scalar::POISON)?,
        }
        .into())
    }
}

impl Fold for Extract {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let wanted = lanes_at(&self.position, ir.ty(self.source));
        let mut source = self.source;
        for _ in 0..INSERTS_SEARCHED {
            let Some(insert) = ir.def::<Insert>(source) else { break };
            if (&insert.position, &insert.indices) == (&self.position, &self.indices) {
                return Some(insert.value.into());
            }
            let (written, wanted) = (lanes_at(&insert.position, ir.ty(source))?, wanted.as_ref()?);
            (written.end <= wanted.start || wanted.end <= written.start).then_some(())?;
            source = insert.dest;
        }
        // A fold to another type than the result's is ignored, which rules out the other cases of each of these.
        let splatted = ir.def::<Broadcast>(source).map(|broadcast| broadcast.source);
        let listed = || ir.def::<FromElements>(source)?.elements.get(wanted?.start).copied();
        Some(splatted.filter(|_| !self.position.is_empty()).or_else(listed).unwrap_or(source).into())
    }
}

impl Extract {
    pub(super) fn make_static(&self, m: Match) -> Rewrite {
        let position = made_static(&m, Mixed(&self.position, &self.indices), self.source)?;
        m.update(|op: &mut Self| (op.position, op.indices) = (position, Vec::new()))
    }
}

impl Syntax for Insert {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let value = parser.operand()?;
        parser.expect(",")?;
        let (dest, (position, indices)) = (parser.operand()?, Mixed::parse(parser)?);
        parser.attr_dict()?;
        let value_type = parser.colon_type()?;
        parser.expect("into")?;
        let ty = parser.ty()?;
        Ok(Self { value: parser.resolve(value, value_type)?, dest: parser.resolve(dest, ty)?, indices, position })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        Mixed(&self.position, &self.indices).print(printer.text(" ").values(&[self.value, self.dest]).text(" "));
        printer.attr_dict(op, &["static_position"]).text(" : ").type_of(self.value).text(" into ").type_of(self.dest);
    }
}

impl Verify for Insert {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_position(Mixed(&self.position, &self.indices), ir.ty(self.dest), ir.ty(self.value))
    }
}

/// For a position with no values in it.
impl Moves for Insert {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        let range = lanes_at(&self.position, ir.ty(self.dest))?;
        Some(if range.contains(&lane) { (self.value, lane - range.start) } else { (self.dest, lane) })
    }
}

impl Eval for Insert {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (position, ty) = (Mixed(&self.position, &self.indices).evaluate(env), env.result_type());
        let Some(range) = position.and_then(|position| lanes_at(&position, ty)) else {
            return Ok(Datum::splat(ty, Scalar::POISON)?.into());
        };
        let (value, dest) = (env.get(self.value), env.get(self.dest));
        let pick = |lane| if range.contains(&lane) { value.lane(lane - range.start) } else { dest.lane(lane) };
        Ok((0..lanes(ty.shape())).map(pick).collect::<Datum>().into())
    }
}

impl Fold for Insert {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let puts_back =
            |from: Extract| (from.source, &from.position, &from.indices) == (self.dest, &self.position, &self.indices);
        Some(if ir.def(self.value).is_some_and(puts_back) { self.dest } else { self.value }.into())
    }
}

impl Insert {
    pub(super) fn make_static(&self, m: Match) -> Rewrite {
        let position = made_static(&m, Mixed(&self.position, &self.indices), self.dest)?;
        m.update(|op: &mut Self| (op.position, op.indices) = (position, Vec::new()))
    }
}
