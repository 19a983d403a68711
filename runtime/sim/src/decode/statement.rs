//! One instruction while it is decoded. A decoder takes the modifiers that it understands, and the operands in order;
//! whatever it leaves is an error.
//!
//! ```text
//! let ty = statement.ty(&[Type::U32, Type::S32])?;
//! let (to, from) = (statement.destination(ty)?, statement.source(ty)?);
//! action(move |context| { context.set(to, &context.get::<u32>(from)); Ok(()) })
//! ```

use super::scope::Scope;
use crate::error::{Parsed, Refusal, refuse};
use crate::machine::Register;
use crate::syntax::{self, Form, Operand};
use crate::types::{Space, Target, Type};

/// An operand such as `[%rd1 + 16]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Register,
    pub offset: i64,
    /// The space of the variable that is its base, if it is not a register or a number.
    pub space: Option<Space>,
}

/// How a register's width must compare with its instruction's type.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    Exact,
    /// As `ld`, `st` and `cvt` allow.
    OrWider,
}

pub(crate) struct Statement<'s, 'a> {
    /// The opcode up to its first dot.
    pub name: &'a str,
    pub fit: Fit,
    syntax: &'s syntax::Instruction<'a>,
    modifiers: Vec<&'a str>,
    operands: std::slice::Iter<'s, Operand<'a>>,
    pub(super) scope: &'s mut Scope<'a>,
    pub(super) reads: Vec<u32>,
    pub(super) writes: Vec<u32>,
}

impl<'s, 'a> Statement<'s, 'a> {
    pub(super) fn new(syntax: &'s syntax::Instruction<'a>, scope: &'s mut Scope<'a>) -> Self {
        let (name, modifiers, operands) = (syntax.name, syntax.modifiers.clone(), syntax.operands.iter());
        Self { name, fit: Fit::Exact, syntax, modifiers, operands, scope, reads: Vec::new(), writes: Vec::new() }
    }

    /// The whole opcode.
    pub fn opcode(&self) -> String {
        self.syntax.modifiers.iter().fold(self.name.to_owned(), |opcode, modifier| opcode + "." + modifier)
    }

    /// An error that reads "`opcode` {complaint}".
    pub fn error(&self, complaint: impl std::fmt::Display) -> Refusal {
        Refusal { at: self.syntax.origin.at, message: format!("`{}` {complaint}", self.opcode()) }
    }

    pub fn ensure(&self, holds: bool, complaint: &str) -> Parsed<()> {
        if holds { Ok(()) } else { Err(self.error(complaint)) }
    }

    pub fn target(&self) -> Target {
        self.scope.target
    }

    pub fn is_in_kernel(&self) -> bool {
        self.scope.function.entry.is_some()
    }

    /// Refuses the instruction before `sm_{version}`.
    pub fn require(&self, version: u32) -> Parsed<()> {
        if self.target().version >= version {
            return Ok(());
        }
        Err(self.error(format_args!("needs sm_{version}, but the target is {}", self.target())))
    }

    /// Refuses the instruction on any target but `sm_{version}a`.
    pub fn require_specific(&self, version: u32) -> Parsed<()> {
        if self.target() == (Target { version, specific: true }) {
            return Ok(());
        }
        Err(self.error(format_args!("needs sm_{version}a, but the target is {}", self.target())))
    }

    /// The modifiers that have not been taken, without their dots.
    pub fn modifiers(&self) -> &[&'a str] {
        &self.modifiers
    }

    /// Takes the first modifier that `read` understands.
    pub fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.modifiers.iter().enumerate().find_map(|(index, name)| Some((index, read(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    /// Takes a modifier if it is there.
    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Takes the first modifier that is one of `names`.
    pub fn take_any(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take_with(|modifier| names.contains(&modifier).then_some(modifier))
    }

    /// Takes the first modifier that is in the table, and gives its meaning.
    pub fn choose<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take_with(|modifier| table.iter().find(|(name, _)| *name == modifier).map(|&(_, value)| value))
    }

    /// As [`Self::choose`], where one must be there.
    pub fn one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Parsed<T> {
        self.choose(table).ok_or_else(|| self.lacks(table.iter().map(|&(name, _)| name)))
    }

    /// Takes a modifier that must be there.
    pub fn expect(&mut self, modifier: &str) -> Parsed<()> {
        self.one_of(&[(modifier, ())])
    }

    fn lacks<'n>(&self, names: impl Iterator<Item = &'n str>) -> Refusal {
        let names: Vec<_> = names.map(|name| format!(".{name}")).collect();
        self.error(format_args!("needs {}{}", if names.len() > 1 { "one of " } else { "" }, names.join(", ")))
    }

    /// The type that [`Self::ty`] would take.
    pub fn peek_type(&self) -> Option<Type> {
        self.modifiers.iter().copied().find_map(Type::from_name)
    }

    /// Takes the first type, which must be one of `allowed`.
    pub fn ty(&mut self, allowed: &[Type]) -> Parsed<Type> {
        let ty = self.take_with(Type::from_name).filter(|ty| allowed.contains(ty));
        ty.ok_or_else(|| self.lacks(allowed.iter().map(|ty| ty.name())))
    }

    pub fn operands_left(&self) -> usize {
        self.operands.len()
    }

    pub fn peek(&self) -> Option<&'s Form<'a>> {
        self.operands.as_slice().first().map(|operand| &operand.form)
    }

    /// Takes the operand that [`Self::peek`] has shown.
    pub fn skip(&mut self) {
        self.operands.next();
    }

    /// Says that the sources taken so far have no effect.
    pub fn forget_reads(&mut self) {
        self.reads.clear();
    }

    /// Whether the next operand is a predicate register.
    pub fn is_predicate(&mut self) -> bool {
        let next = self.operands.as_slice().first();
        next.and_then(|operand| self.scope.register(operand).ok().flatten()).is_some_and(|register| register.bits == 1)
    }

    pub(super) fn next(&mut self) -> Parsed<&'s Operand<'a>> {
        self.operands.next().ok_or_else(|| self.error("needs more operands"))
    }

    pub(super) fn read(&mut self, operand: &Operand<'a>, ty: Type) -> Parsed<Register> {
        let register = self.scope.source(operand, ty, self.fit)?;
        self.reads.extend(register.rows());
        Ok(register)
    }

    pub(super) fn write(&mut self, operand: &Operand<'a>, ty: Type) -> Parsed<Register> {
        let register = self.scope.destination(operand, ty, self.fit)?;
        self.writes.extend(register.rows());
        Ok(register)
    }

    /// Takes a register, a number, a special register or a variable's address.
    pub fn source(&mut self, ty: Type) -> Parsed<Register> {
        let operand = self.next()?;
        self.read(operand, ty)
    }

    /// Takes a register or the sink `_`.
    pub fn destination(&mut self, ty: Type) -> Parsed<Register> {
        let operand = self.next()?;
        self.write(operand, ty)
    }

    /// Takes `d` or `d|p`, where `p` is a predicate.
    pub fn destination_pair(&mut self, ty: Type) -> Parsed<(Register, Option<Register>)> {
        let operand = self.next()?;
        match &operand.form {
            Form::Pair(pair) => Ok((self.write(&pair[0], ty)?, Some(self.write(&pair[1], Type::Pred)?))),
            _ => Ok((self.write(operand, ty)?, None)),
        }
    }

    /// Takes `{a, b, ...}` of `count` sources. One alone needs no braces.
    pub fn sources(&mut self, ty: Type, count: usize) -> Parsed<Vec<Register>> {
        self.vector(count)?.iter().map(|element| self.read(element, ty)).collect()
    }

    /// Takes `{a, b, ...}` of `count` destinations. One alone needs no braces.
    pub fn destinations(&mut self, ty: Type, count: usize) -> Parsed<Vec<Register>> {
        self.vector(count)?.iter().map(|element| self.write(element, ty)).collect()
    }

    /// As [`Self::destinations`], where one `_` may stand for them all, and then gives none.
    pub fn destinations_or_sink(&mut self, ty: Type, count: usize) -> Parsed<Vec<Register>> {
        if matches!(self.peek(), Some(Form::Sink)) {
            self.next().map(|_| Vec::new())
        } else {
            self.destinations(ty, count)
        }
    }

    fn vector(&mut self, count: usize) -> Parsed<Vec<Operand<'a>>> {
        let operand = self.next()?;
        let elements = self.scope.elements(operand);
        if elements.len() != count {
            return refuse(operand.at, format!("expected a vector of {count} elements, not {}", elements.len()));
        }
        Ok(elements)
    }

    /// The number of elements of the operand that is `ahead` after the next.
    pub fn length(&self, ahead: usize) -> usize {
        self.operands.as_slice().get(ahead).map_or(0, |operand| self.scope.elements(operand).len())
    }

    /// Takes an integer that is written out.
    pub fn immediate(&mut self) -> Parsed<i64> {
        match self.next()? {
            Operand { form: Form::Integer(value), .. } => Ok(*value),
            other => refuse(other.at, "expected an integer constant"),
        }
    }

    /// Takes `[base + offset]`.
    pub fn address(&mut self) -> Parsed<Address> {
        Ok(self.address_with_coordinates(0)?.0)
    }

    /// Takes `[base + offset, {x, y, ...}]` with `count` 32-bit coordinates.
    pub fn address_with_coordinates(&mut self, count: usize) -> Parsed<(Address, Vec<Register>)> {
        let operand = self.next()?;
        let Form::Address { base, offset, coordinates } = &operand.form else {
            return refuse(operand.at, "expected an address in square brackets");
        };
        if coordinates.len() != count {
            return refuse(operand.at, format!("expected {count} coordinates, not {}", coordinates.len()));
        }
        let address = self.scope.address(operand.at, *base, *offset)?;
        self.reads.extend(address.base.rows());
        Ok((address, coordinates.iter().map(|coordinate| self.read(coordinate, Type::S32)).collect::<Parsed<_>>()?))
    }

    /// A source that holds `bits`, for an operand that was left out.
    pub fn constant(&mut self, bits: u64, ty: Type) -> Register {
        self.scope.constant(bits, ty)
    }

    /// Refuses what the decoder has left.
    pub(super) fn finish(&mut self) -> Parsed<()> {
        if let Some(modifier) = self.modifiers.first() {
            return Err(self.error(format_args!("has the unknown or misplaced modifier `.{modifier}`")));
        }
        match self.operands.next() {
            Some(extra) => refuse(extra.at, format!("`{}` has too many operands", self.opcode())),
            None => Ok(()),
        }
    }
}
