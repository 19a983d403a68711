//! Names, and the rows of registers that operands stand for.

use rustc_hash::FxHashMap;

use super::{Address, FUNCTIONS, Fit, Function, Preset, Special};
use crate::error::{Parsed, refuse};
use crate::machine::Register;
use crate::syntax::{Form, Operand};
use crate::types::{Space, Target, Type};

#[derive(Clone)]
pub(super) enum Binding<'a> {
    /// `at` tells declarations apart. A row is found for a register only once it is used.
    Register {
        at: u32,
        ty: Type,
        vector: u32,
        count: u32,
    },
    Variable {
        index: u32,
        space: Space,
    },
    /// A variable that is declared `.extern`, but defined nowhere.
    Missing,
    KernelParameter {
        address: u64,
    },
    Frame {
        offset: u32,
        bytes: u32,
    },
    Function(u32),
    Label(u32),
    Targets(Vec<&'a str>),
}

/// A name, and whether it is the `%r` of `%r<8>`.
type Key<'a> = (&'a str, bool);

pub(super) struct Scope<'a> {
    pub target: Target,
    /// The function that is being decoded.
    pub function: Function,
    /// How many targets the module's indexed branches have so far.
    pub branch_targets: usize,
    /// For each name, its bindings with their depths, innermost last.
    bindings: FxHashMap<Key<'a>, Vec<(usize, Binding<'a>)>>,
    levels: Vec<Vec<Key<'a>>>,
    rows: FxHashMap<(u32, u32, u32), u32>,
    presets: FxHashMap<(Preset, u8), Register>,
}

const COMPONENTS: [&str; 8] = ["x", "y", "z", "w", "r", "g", "b", "a"];

impl<'a> Scope<'a> {
    pub fn new(target: Target) -> Self {
        let (bindings, rows, presets) = Default::default();
        Self {
            target,
            function: Function::default(),
            branch_targets: 0,
            bindings,
            levels: vec![Vec::new()],
            rows,
            presets,
        }
    }

    pub fn begin_function(&mut self, first_row: u32) {
        self.function = Function { rows: first_row..first_row, frame_alignment: 1, ..Function::default() };
        (self.rows, self.presets) = Default::default();
    }

    pub fn open(&mut self) {
        self.levels.push(Vec::new());
    }

    pub fn close(&mut self) {
        for key in self.levels.pop().unwrap_or_default() {
            self.bindings.entry(key).or_default().pop();
        }
    }

    pub fn bind(&mut self, at: u32, key: Key<'a>, binding: Binding<'a>) -> Parsed<()> {
        let (depth, bindings) = (self.levels.len(), self.bindings.entry(key).or_default());
        if bindings.last().is_some_and(|&(other, _)| other == depth) {
            return refuse(at, format!("`{}` is defined twice", key.0));
        }
        bindings.push((depth, binding));
        self.levels[depth - 1].push(key);
        Ok(())
    }

    /// What a name means, and for one of a range of registers its number.
    pub fn lookup(&self, name: &'a str) -> Option<(&Binding<'a>, u32)> {
        let exact = self.bindings.get(&(name, false)).and_then(|bindings| Some((bindings.last()?, 0)));
        let digits = name.bytes().rev().take(10).take_while(u8::is_ascii_digit).count();
        let ranged = (name.len() - digits..name.len()).filter_map(|split| {
            let (prefix, suffix) = name.split_at(split);
            let number: u32 = suffix.parse().ok().filter(|_| suffix == "0" || !suffix.starts_with('0'))?;
            let holds = |binding: &Binding| matches!(*binding, Binding::Register { count, .. } if number < count);
            Some((self.bindings.get(&(prefix, true))?.iter().rfind(|(_, binding)| holds(binding))?, number))
        });
        ranged.chain(exact).max_by_key(|((depth, _), _)| *depth).map(|((_, binding), number)| (binding, number))
    }

    fn allocate(&mut self, bits: u32) -> Register {
        let row = self.function.rows.end;
        self.function.rows.end += bits.div_ceil(32);
        Register { row, bits: bits as u8, negated: false }
    }

    fn preset(&mut self, preset: Preset, bits: u32) -> Register {
        if let Some(&register) = self.presets.get(&(preset, bits as u8)) {
            return register;
        }
        let register = self.allocate(bits);
        self.presets.insert((preset, bits as u8), register);
        self.function.presets.push((register, preset));
        register
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Register {
        let value = if ty == Type::Pred { (bits != 0).into() } else { bits & u64::MAX >> (64 - ty.bits().min(64)) };
        self.preset(Preset::Constant(value), ty.bits())
    }

    /// The declared register that an operand names, if it names one.
    pub fn register(&mut self, operand: &Operand<'a>) -> Parsed<Option<Register>> {
        let Form::Name { name, component, negated, offset } = operand.form else { return Ok(None) };
        let Some((&Binding::Register { at, ty, vector, .. }, number)) = self.lookup(name) else { return Ok(None) };
        let element = match component.map(|component| COMPONENTS.iter().position(|&other| other == component)) {
            None if vector == 1 => 0,
            Some(Some(index)) if vector > 1 && index as u32 % 4 < vector => index as u32 % 4,
            None => return refuse(operand.at, format!("`{name}` is a vector: name one of its components")),
            Some(_) => return refuse(operand.at, format!("`{name}` has no such component")),
        };
        if offset != 0 || (negated && ty != Type::Pred) {
            return refuse(operand.at, format!("no arithmetic can be done on `{name}` in an operand"));
        }
        let row = match self.rows.get(&(at, number, element)) {
            Some(&row) => row,
            None => self.allocate(ty.bits()).row,
        };
        self.rows.insert((at, number, element), row);
        Ok(Some(Register { row, bits: ty.bits() as u8, negated }))
    }

    pub fn source(&mut self, operand: &Operand<'a>, ty: Type, fit: Fit) -> Parsed<Register> {
        if let Some(register) = self.register(operand)? {
            return check_width(operand, register, ty, fit);
        }
        match operand.form {
            Form::Name { name, component, negated: false, offset } => {
                let (preset, space) = self.named(operand.at, name, component, offset)?;
                let narrowest = if matches!(space, None | Some(Space::Shared | Space::Local)) { 16 } else { 64 };
                if ty.is_float() || !(narrowest..=64).contains(&ty.bits()) {
                    return refuse(operand.at, format!("`{name}` does not fit the type {ty}"));
                }
                Ok(self.preset(preset, ty.bits()))
            }
            _ => Ok(self.constant(literal(operand, ty)?, ty)),
        }
    }

    /// The value of a name that is no register, and the space that it is an address in.
    fn named(&mut self, at: u32, name: &'a str, part: Option<&str>, offset: i64) -> Parsed<(Preset, Option<Space>)> {
        let constant = |address: u64| Preset::Constant(address.wrapping_add_signed(offset));
        let (preset, space) = match self.lookup(name).filter(|_| part.is_none()).map(|(binding, _)| binding) {
            Some(&Binding::Variable { index, space }) => (Preset::Variable(index, offset), space),
            Some(&Binding::KernelParameter { address }) => (constant(address), Space::Parameter),
            Some(&Binding::Frame { offset: own, .. }) => (Preset::Frame(offset.wrapping_add(own.into())), Space::Local),
            Some(&Binding::Function(index)) => {
                self.function.callees.push(index);
                (constant(FUNCTIONS + 16 * u64::from(index)), Space::Generic)
            }
            Some(Binding::Missing) => return refuse(at, format!("`{name}` is not defined in this module")),
            Some(_) => return refuse(at, format!("`{name}` is not a value")),
            None => {
                return match Special::named(name, part).filter(|_| offset == 0) {
                    Some((special, first)) if first <= self.target.version => Ok((Preset::Special(special), None)),
                    Some((_, first)) => refuse(at, format!("`{name}` needs sm_{first}")),
                    None => refuse(at, format!("`{name}` is not declared")),
                };
            }
        };
        Ok((preset, Some(space)))
    }

    pub fn destination(&mut self, operand: &Operand<'a>, ty: Type, fit: Fit) -> Parsed<Register> {
        match (self.register(operand)?, &operand.form) {
            (Some(register), _) if !register.negated => check_width(operand, register, ty, fit),
            (_, Form::Sink) => Ok(self.allocate(ty.bits())),
            (None, Form::Name { name, .. }) => refuse(operand.at, format!("`{name}` is not a declared register")),
            _ => refuse(operand.at, "expected a register"),
        }
    }

    /// The elements of `{a, b}` or of a vector register. Anything else is its own only element.
    pub fn elements(&self, operand: &Operand<'a>) -> Vec<Operand<'a>> {
        match operand.form {
            Form::Vector(ref elements) => elements.clone(),
            Form::Name { name, component: None, negated, offset }
                if let Some((&Binding::Register { vector: length @ 2.., .. }, _)) = self.lookup(name) =>
            {
                let form = |component| Form::Name { name, component: Some(component), negated, offset };
                COMPONENTS[..length as usize].iter().map(|part| Operand { at: operand.at, form: form(part) }).collect()
            }
            _ => vec![operand.clone()],
        }
    }

    pub fn address(&mut self, at: u32, base: Option<&'a str>, offset: i64) -> Parsed<Address> {
        let Some(name) = base else { return Ok(Address { base: self.constant(0, Type::B64), offset, space: None }) };
        match self.register(&Operand { at, form: Form::Name { name, component: None, negated: false, offset: 0 } })? {
            Some(base) if matches!(base.bits, 32 | 64) => Ok(Address { base, offset, space: None }),
            Some(_) => refuse(at, format!("an address has 32 or 64 bits, which `{name}` has not")),
            None => {
                let (preset, space) = self.named(at, name, None, 0)?;
                Ok(Address { base: self.preset(preset, 64), offset, space })
            }
        }
    }
}

fn check_width(operand: &Operand, register: Register, ty: Type, fit: Fit) -> Parsed<Register> {
    let bits = u32::from(register.bits);
    if bits == ty.bits() || (fit == Fit::OrWider && ty != Type::Pred && (ty.bits()..=64).contains(&bits)) {
        return Ok(register);
    }
    let found = if bits == 1 { "is a predicate".to_owned() } else { format!("has {bits} bits") };
    refuse(operand.at, format!("expected an operand of type {ty}, but this register {found}"))
}

/// The bits of a number as a value of `ty`.
pub(super) fn literal(operand: &Operand, ty: Type) -> Parsed<u64> {
    Ok(match (&operand.form, ty) {
        (&Form::Integer(value), _) if !ty.is_float() || value == 0 => value as u64,
        (&Form::Single(bits), Type::F32 | Type::B32 | Type::TF32) => bits.into(),
        (&Form::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Form::Double(bits), Type::F64 | Type::B64) => bits,
        (&Form::Double(bits), Type::F32 | Type::B32) => (f64::from_bits(bits) as f32).to_bits().into(),
        _ => return refuse(operand.at, format!("expected an operand of type {ty}")),
    })
}
