//! Indices as the digits of one number, in a mixed radix.
//!
//! The *basis* gives the radix of each digit. That of the first may be left out, and is never used to compute: the
//! first digit is whatever the others leave. The basis is stored as numbers, with [`DYNAMIC`] wherever the next of its
//! values stands. A radix that is not positive gives poison when a number is split.

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Attr, AttrValue, Canonicalize, DYNAMIC, Env, Eval, Evaluated, Flow, Ir, Match, Op, Parser, Printer};
use tegula_ir::{Result, Rewrite, Syntax, Type, Value, Verify, ensure, op};

use crate::arith::Build as _;
use crate::memref::dma::parse_index;
use crate::mixed::Mixed;

/// A number, or the value that stands in its place.
type Radix = (i64, Option<Value>);

fn verify_basis(basis: Mixed, digits: usize) -> Result {
    let length = basis.0.len();
    ensure!(digits > 0 && (length == digits || length + 1 == digits), "has a basis of {length} for {digits} indices");
    basis.verify("basis elements")
}

/// The radix of each digit but the first.
fn inner_radices(basis: Mixed, digits: usize) -> Vec<Radix> {
    basis.entries().skip(basis.0.len() + 1 - digits).collect()
}

fn read(env: &Env, (number, value): Radix) -> Option<i64> {
    value.map_or(Some(number), |value| Some(env.scalar(value).bits()? as i64))
}

/// The basis without its entry for the digit at `position`, which is not the first.
fn without_radix(basis: Mixed, digits: usize, position: usize) -> (Vec<i64>, Vec<Value>) {
    let mut entries: Vec<Radix> = basis.entries().collect();
    entries.remove(position + basis.0.len() - digits);
    (entries.iter().map(|entry| entry.0).collect(), entries.iter().filter_map(|entry| entry.1).collect())
}

/// Splits a number into its digits.
///
/// ```mlir
/// %row, %column = affine.delinearize_index %i into (%rows, 8) : index, index
/// ```
#[op("affine.delinearize_index", Pure)]
pub struct DelinearizeIndex {
    #[ty(INDEX)]
    pub index: Value,
    #[ty(INDEX)]
    pub basis: Vec<Value>,
    pub static_basis: Vec<i64>,
    #[result]
    #[ty(INDEX)]
    pub results: Vec<Type>,
}

impl DelinearizeIndex {
    /// The radix of each digit but the first, as a number or else as a value.
    pub fn radices(&self) -> Vec<(i64, Option<Value>)> {
        inner_radices(Mixed(&self.static_basis, &self.basis), self.results.len())
    }
}

impl Syntax for DelinearizeIndex {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (index, _) = (parse_index(parser)?, parser.expect("into")?);
        let (static_basis, basis) = Mixed::parse_between(parser, "(", ")")?;
        parser.attr_dict()?;
        parser.expect(":")?;
        Ok(Self { index, basis, static_basis, results: parser.types()? })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        Mixed(&self.static_basis, &self.basis).print_between(printer.text(" ").value(self.index), " into (", ")");
        printer.attr_dict(op, &["static_basis"]).text(" : ").types(&self.results);
    }
}

impl Verify for DelinearizeIndex {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(
            self.static_basis.iter().all(|&radix| radix > 0 || radix == DYNAMIC),
            "has a basis that is not positive"
        );
        verify_basis(Mixed(&self.static_basis, &self.basis), self.results.len())
    }
}

/// The digits of `number`, for these radices of all but the first.
fn split(mut number: i64, radices: &[i64]) -> Vec<i64> {
    let mut digits = vec![0; radices.len() + 1];
    for (digit, &radix) in digits[1..].iter_mut().zip(radices).rev() {
        (*digit, number) = (number.rem_euclid(radix), number.div_euclid(radix));
    }
    digits[0] = number;
    digits
}

impl Eval for DelinearizeIndex {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let radices = self.radices().into_iter().map(|radix| read(env, radix).filter(|&radix| radix > 0));
        Ok(Flow::Next(match env.scalar(self.index).bits().zip(radices.collect::<Option<Vec<_>>>()) {
            Some((number, radices)) => {
                split(number as i64, &radices).into_iter().map(|x| Datum::from(x as u64)).collect()
            }
            None => self.results.iter().map(|_| Scalar::POISON.into()).collect(),
        }))
    }
}

impl Canonicalize for DelinearizeIndex {
    fn canonicalize(self, m: Match) -> Rewrite {
        let (basis, radices, digits) = (Mixed(&self.static_basis, &self.basis), self.radices(), self.results.len());
        if radices.is_empty() {
            return m.replace(&[self.index]);
        }
        if let Some(joined) = m.def::<LinearizeIndex>(self.index).filter(|op| op.disjoint.0 && op.radices() == radices)
        {
            return m.replace(&joined.indices);
        }
        if let Some(position) = radices.iter().position(|radix| radix.0 == 1) {
            let (static_basis, basis) = without_radix(basis, digits, position + 1);
            return m.rewrite(|b| {
                let mut values = b.values(Self { static_basis, basis, results: vec![Type::INDEX; digits - 1], ..self });
                values.insert(position + 1, b.index(0));
                values
            });
        }
        let simpler = Some(basis.absorb_constants(&m, |radix| radix > 0)).filter(|new| new.1 != self.basis)?;
        m.update(|op: &mut Self| (op.static_basis, op.basis) = simpler)
    }
}

/// The promise of a [`LinearizeIndex`] that each digit but the first is from 0 up to its radix, and that nothing wraps.
/// If it is broken, the result is poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Disjoint(pub bool);

impl AttrValue for Disjoint {
    const DESCRIPTION: &'static str = "the unit attribute, or false";

    fn to_attr(&self) -> Attr {
        if self.0 { Attr::Unit } else { Attr::bool(false) }
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        if *attr == Attr::Unit { Some(Self(true)) } else { bool::from_attr(attr).map(Self) }
    }
}

/// Joins digits into a number.
///
/// ```mlir
/// %i = affine.linearize_index disjoint [%row, %column] by (%rows, 8) : index
/// ```
#[op("affine.linearize_index", Pure, result = INDEX)]
pub struct LinearizeIndex {
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(INDEX)]
    pub basis: Vec<Value>,
    pub static_basis: Vec<i64>,
    #[attr(default)]
    pub disjoint: Disjoint,
}

impl LinearizeIndex {
    /// The radix of each digit but the first, as a number or else as a value.
    pub fn radices(&self) -> Vec<(i64, Option<Value>)> {
        inner_radices(Mixed(&self.static_basis, &self.basis), self.indices.len())
    }

    fn join(&self, env: &Env) -> Option<i64> {
        let digit = |&index| read(env, (DYNAMIC, Some(index)));
        self.indices[1..].iter().zip(self.radices()).try_fold(
            digit(&self.indices[0])?,
            |number, (index, radix)| match (digit(index)?, read(env, radix)?) {
                (digit, radix) if !self.disjoint.0 => Some(number.wrapping_mul(radix).wrapping_add(digit)),
                (digit, radix) => number.checked_mul(radix)?.checked_add(digit).filter(|_| (0..radix).contains(&digit)),
            },
        )
    }
}

impl Syntax for LinearizeIndex {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (disjoint, indices) = (Disjoint(parser.eat("disjoint")), parser.delimited("[", "]", parse_index)?);
        parser.expect("by")?;
        let (static_basis, basis) = Mixed::parse_between(parser, "(", ")")?;
        parser.attr_dict()?;
        [":", "index"].into_iter().try_for_each(|token| parser.expect(token))?;
        Ok(Self { indices, basis, static_basis, disjoint })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(if self.disjoint.0 { " disjoint [" } else { " [" }).values(&self.indices);
        Mixed(&self.static_basis, &self.basis).print_between(printer, "] by (", ")");
        printer.attr_dict(op, &["static_basis", "disjoint"]).text(" : index");
    }
}

impl Verify for LinearizeIndex {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        verify_basis(Mixed(&self.static_basis, &self.basis), self.indices.len())
    }
}

impl Eval for LinearizeIndex {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Scalar::from(self.join(env).map(|number| number as u64)).into())
    }
}

impl Canonicalize for LinearizeIndex {
    fn canonicalize(self, m: Match) -> Rewrite {
        let (basis, radices, digits) = (Mixed(&self.static_basis, &self.basis), self.radices(), self.indices.len());
        if radices.is_empty() {
            return m.replace(&self.indices);
        }
        let undone = m.defining_op(self.indices[0]).filter(|&op| m.results(op).eq(self.indices.iter().copied()));
        if let Some(whole) = undone.and_then(|op| m.get::<DelinearizeIndex>(op)).filter(|op| op.radices() == radices) {
            return m.replace(&[whole.index]);
        }
        let is_zero = |position: usize| m.constant_int(self.indices[position]) == Some(0);
        let is_idle = |&position: &usize| radices[position - 1].0 == 1 && (self.disjoint.0 || is_zero(position));
        let mut indices = self.indices.clone();
        let simpler = if let Some(position) = (1..digits).find(is_idle) {
            indices.remove(position);
            without_radix(basis, digits, position)
        } else if is_zero(0) {
            indices.remove(0);
            (radices.iter().map(|radix| radix.0).collect(), radices.iter().filter_map(|radix| radix.1).collect())
        } else {
            Some(basis.absorb_constants(&m, |_| true)).filter(|new| new.1 != self.basis)?
        };
        m.update(|op: &mut Self| (op.indices, (op.static_basis, op.basis)) = (indices, simpler))
    }
}
