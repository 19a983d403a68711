//! Writing a statement for all lanes at once: its arithmetic, and its accesses to memory and to locals.

use tegula_dialects::arith::{self, AtomicKind, Build as _};
use tegula_dialects::tile::{self, Extract, Gather, Load, Offset, Reshape, Splat, Store, Transpose};
use tegula_dialects::{llvm, ub};
use tegula_ir::{Attr, Builder, FloatKind, Ir, Location, OpDef, OpState, Traits, Type, Value, row_major_strides};
use tegula_loops::tree::{Access, Action, Operation, Program, Statement, Storage, Subscript, Term, TermId};

use super::formulas::buffer_of;
use super::kernel::{Slot, Writer};
use super::lanes::{Lanes, on_device};
use super::locals::{own_elements, tile_dimensions};
use crate::contractions::Memory;

/// What keeps a statement from running in a kernel, if anything does.
pub(super) fn obstacle(ir: &Ir, program: &Program, statement: &Statement) -> Option<String> {
    let is_number = |ty: Type| match ty.float_kind() {
        Some(kind) => matches!(kind, FloatKind::F16 | FloatKind::BF16 | FloatKind::F32 | FloatKind::F64),
        None => [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::INDEX].contains(&ty),
    };
    let of_type = |ty: Type| (!is_number(ty)).then(|| format!("values of type {ty}"));
    let of_buffer = |id| {
        let buffer = program.buffer(id);
        let memref = if let Storage::Outer(value) = buffer.storage { Some(ir.ty(value)) } else { None };
        memref.filter(|ty| ty.strides().is_none()).map(|ty| ty.to_string()).or_else(|| of_type(buffer.element))
    };
    let of_term = |term: &Term| match term {
        Term::Constant(value) => value.ty().map_or_else(|| Some(value.to_string()), of_type),
        Term::Outer(_, ty) => of_type(*ty),
        Term::Index(_) | Term::Holds(_) => None,
        Term::Load(access, _) => of_buffer(access.buffer),
        Term::Apply(operation, _) if is_arithmetic(operation) || is_undefined(operation) => of_type(operation.result),
        Term::Apply(operation, _) => Some(format!("`{}`", operation.info.name())),
    };
    let of_value = |value| match buffer_of(program, value) {
        Some(buffer) => of_buffer(buffer),
        None if ir.ty(value).is_memref() => Some("an `scf` op that reads a view".to_owned()),
        None => of_type(ir.ty(value)),
    };
    let in_action = match statement.action {
        Action::Store(ref target, _) => of_buffer(target.buffer),
        Action::Opaque { op, is_formula: true, .. } => {
            let ops = [op].into_iter().chain(ir.walk(op));
            ops.flat_map(|op| ir.operands(op).iter().copied().chain(ir.results(op))).find_map(of_value)
        }
        Action::Opaque { op, .. } => Some(format!("`{}`", ir.name(op))),
    };
    in_action.or_else(|| statement.terms.iter().find_map(of_term))
}

fn is_arithmetic(operation: &Operation) -> bool {
    operation.info.has(Traits::Elementwise) && matches!(operation.info.dialect(), "arith" | "math")
}

fn is_undefined(operation: &Operation) -> bool {
    [ub::Poison::INFO, llvm::Undef::INFO].contains(&operation.info)
}

impl<'a> Writer<'a> {
    pub(super) fn statement(&mut self, b: &mut Builder, statement: &'a Statement) {
        if self.accumulate(b, statement) {
            return;
        }
        let terms = self.terms(b, &statement.terms, None);
        match &statement.action {
            Action::Store(target, value) => self.store(b, target, &terms, terms[value.0 as usize]),
            Action::Opaque { op, inputs, outputs, .. } => {
                let mut values = inputs.iter().map(|&(value, term)| (value, terms[term.0 as usize])).collect();
                for (output, result) in outputs.iter().zip(self.formula(b, *op, &mut values)) {
                    output.iter().for_each(|output| self.store(b, output, &terms, result));
                }
            }
        }
    }

    /// Works out each term, but for one that may be `given`.
    pub(super) fn terms(&self, b: &mut Builder, terms: &[Term], given: Option<(TermId, Lanes)>) -> Vec<Lanes> {
        let mut values: Vec<Lanes> = Vec::new();
        for (position, term) in terms.iter().enumerate() {
            let value = match (given, term) {
                (Some((id, value)), _) if id.0 as usize == position => value,
                (_, Term::Constant(value)) => self.frame.constant(b, value, 0),
                (_, Term::Outer(value, _)) => self.inputs.values[value].into(),
                (_, Term::Index(index)) => self.frame.index(b, index),
                (_, Term::Holds(all)) => self.frame.holds(b, all).unwrap_or_else(|| b.int(Type::I1, 1).into()),
                (_, Term::Load(access, location)) => located(b, location, |b| self.load(b, access, &values)),
                (_, Term::Apply(operation, operands)) => {
                    let operands = operands.iter().map(|operand| values[operand.0 as usize]).collect();
                    located(b, &operation.location, |b| self.apply(b, operation, operands))
                }
            };
            values.push(value);
        }
        values
    }

    pub(super) fn apply(&self, b: &mut Builder, operation: &Operation, mut operands: Vec<Lanes>) -> Lanes {
        let result = on_device(operation.result);
        if is_undefined(operation) {
            return b.zero(result).into();
        }
        // An idle lane holds anything at all, so it divides by one.
        if let ([dividend, divisor], false) = (&mut operands[..], operation.info.has(Traits::Pure)) {
            let one = self.frame.constant(b, &Attr::int(b.ty(divisor.value).element(), 1), 0);
            let mask = self.live(b, dividend.axes | divisor.axes, 0).0;
            *divisor = self.frame.select(b, mask, *divisor, one);
        }
        self.frame.map(b, &operands, |b, values| {
            let (from, to) = (b.ty(values[values.len() - 1]), result);
            let ty = tile::shaped(from.shape(), to);
            if operation.info == arith::IndexCastUI::INFO && from.element().width() < to.width() {
                return b.value(arith::ExtUI::new(values[0], ty));
            } else if [arith::IndexCast::INFO, arith::IndexCastUI::INFO].contains(&operation.info) {
                return b.cast_int(values[0], to);
            }
            let mut state = OpState::new(operation.info);
            (state.operands, state.results) = (values.into(), [ty][..].into());
            operation.attrs.iter().for_each(|(name, value)| state.set_attr(*name, value.clone()));
            let op = b.create(state);
            b.result(op)
        })
    }

    pub(super) fn load(&self, b: &mut Builder, access: &Access, terms: &[Lanes]) -> Lanes {
        if let Some(register) = self.registers.get(&Slot::Local(access.buffer)) {
            return self.load_local(b, register.lanes, access, terms);
        }
        let pointers = self.address(b, access, terms);
        let (mask, axes) = self.live(b, pointers.axes, 0);
        let (pointers, mask) =
            (self.frame.spread(b, pointers, axes), mask.map(|mask| self.frame.spread(b, mask, axes)));
        Lanes { value: b.value(Load::new(pointers, mask, None)), axes }
    }

    pub(super) fn store(&mut self, b: &mut Builder, access: &Access, terms: &[Lanes], value: Lanes) {
        if self.registers.contains_key(&Slot::Local(access.buffer)) {
            return self.store_local(b, access, value);
        }
        let pointers = self.address(b, access, terms);
        let (mask, axes) = self.live(b, pointers.axes | value.axes, 0);
        let [pointers, value] = [pointers, value].map(|lanes| self.frame.spread(b, lanes, axes));
        let mask = mask.map(|mask| self.frame.spread(b, mask, axes));
        b.build(Store::new(pointers, value, mask));
    }

    /// A subscript in two parts: what all lanes share, and the rest.
    fn parts(&self, b: &mut Builder, subscript: &Subscript, terms: &[Lanes]) -> Vec<Lanes> {
        match subscript {
            Subscript::Affine(index) => {
                let parts = <[_; 2]>::from(self.frame.split(index)).into_iter();
                parts.filter(|part| part.as_constant() != Some(0)).map(|part| self.frame.index(b, &part)).collect()
            }
            Subscript::Computed(term) => vec![terms[term.0 as usize]],
        }
    }

    /// The parts of an element's position, given each dimension's subscript and stride.
    fn position<'s>(
        &self,
        b: &mut Builder,
        dimensions: impl Iterator<Item = (&'s Subscript, Value)>,
        terms: &[Lanes],
    ) -> Vec<Lanes> {
        let mut scaled = Vec::new();
        for (subscript, stride) in dimensions {
            for part in self.parts(b, subscript, terms) {
                let is_unit = b.constant_int(stride) == Some(1);
                scaled.push(if is_unit {
                    part
                } else {
                    self.frame.map(b, &[part, stride.into()], |b, x| b.muli(x[0], x[1]))
                });
            }
        }
        scaled
    }

    fn address(&self, b: &mut Builder, access: &Access, terms: &[Lanes]) -> Lanes {
        let Memory { base, strides } = &self.inputs.buffers[&access.buffer];
        let parts = self.position(b, access.subscripts.iter().zip(strides.iter().copied()), terms);
        let (shared, varying): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.axes == 0);
        [shared, varying].into_iter().fold(Lanes::from(*base), |pointer, parts| {
            let Some(offset) = self.frame.fold(b, AtomicKind::AddI, parts) else { return pointer };
            self.frame.map(b, &[pointer, offset], |b, x| b.value(Offset { pointer: x[0], offset: x[1] }))
        })
    }

    pub(super) fn dimensions(&self, access: &Access) -> Vec<(usize, i64)> {
        tile_dimensions(self.plan.program.buffer(access.buffer)).expect("a local in registers has a constant size")
    }

    /// Other lanes' elements are gathered, for which the GPU's passes keep one copy of the tile in shared memory.
    fn load_local(&self, b: &mut Builder, held: Lanes, access: &Access, terms: &[Lanes]) -> Lanes {
        let dimensions = self.dimensions(access);
        if dimensions.is_empty() {
            return held;
        } else if let Some(order) = own_elements(&dimensions, access, &self.frame.axes) {
            let value = transposed(b, held.value, sorting(&order));
            return Lanes { value, axes: order.iter().map(|axis| 1 << axis).sum() };
        }
        let strides = row_major_strides(b.ty(held.value).shape());
        let strides: Vec<Value> = strides.into_iter().map(|stride| b.int(Type::I64, stride)).collect();
        let subscripts = dimensions.iter().map(|&(dimension, _)| &access.subscripts[dimension]);
        let parts = self.position(b, subscripts.zip(strides), terms);
        let position = self.frame.fold(b, AtomicKind::AddI, parts).unwrap_or_else(|| b.zero(Type::I64).into());
        let (source, indices) = (flattened(b, held.value), flattened(b, position.value));
        let indices = b.cast_int(indices, Type::I32);
        let picked = b.value(Gather::new(b, source, indices, 0));
        let value = match position.axes {
            0 => b.value(Extract { source: picked }),
            axes => b.value(Reshape::new(b, picked, &self.frame.shape(axes))),
        };
        Lanes { value, ..position }
    }

    fn store_local(&mut self, b: &mut Builder, access: &Access, value: Lanes) {
        let (slot, dimensions) = (Slot::Local(access.buffer), self.dimensions(access));
        let register = self.registers[&slot];
        let old = self.load_local(b, register.lanes, access, &[]);
        let mask = self.live(b, register.axes | old.axes, register.masks).0;
        let mut lanes = self.frame.select(b, mask, value, old);
        if let Some(order) = own_elements(&dimensions, access, &self.frame.axes).filter(|order| !order.is_empty()) {
            let whole = self.frame.spread(b, lanes, old.axes);
            lanes = transposed(b, whole, sorting(&sorting(&order))).into();
        }
        self.registers.entry(slot).and_modify(|register| register.lanes = lanes);
    }
}

fn located(b: &mut Builder, location: &Location, build: impl FnOnce(&mut Builder) -> Lanes) -> Lanes {
    let outer = b.locate(location.clone());
    let lanes = build(b);
    b.locate(outer);
    lanes
}

/// The positions of `keys` from the least to the greatest. Of a permutation, that is its inverse.
fn sorting(keys: &[usize]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..keys.len()).collect();
    positions.sort_by_key(|&position| keys[position]);
    positions
}

fn transposed(b: &mut Builder, tile: Value, order: Vec<usize>) -> Value {
    if order.is_sorted() { tile } else { b.value(Transpose::new(b, tile, order)) }
}

fn flattened(b: &mut Builder, value: Value) -> Value {
    match b.ty(value).shape() {
        [] => b.value(Splat::new(b, value, &[1])),
        [_] => value,
        shape => b.value(Reshape::new(b, value, &[shape.iter().product()])),
    }
}
