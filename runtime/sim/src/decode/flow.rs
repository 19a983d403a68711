//! Branches, calls and returns.

use super::scope::{Binding, Scope};
use super::{Call, Function, Slot, Statement, Step};
use crate::error::{Parsed, refuse};
use crate::instructions::Builtin;
use crate::syntax::{Form, Operand};
use crate::types::Type;

/// In all the `brx.idx` of a module, each of which has a copy of its list.
const MOST_BRANCH_TARGETS: usize = 1 << 22;

pub(super) fn decode(statement: &mut Statement) -> Option<Parsed<Step>> {
    if matches!(statement.name, "bra" | "brx" | "call" | "ret") {
        statement.take("uni");
    }
    Some(match statement.name {
        "bra" => name(statement).and_then(|(at, name)| label(statement.scope, at, name)).map(Step::Branch),
        "brx" => switch(statement),
        "call" => call(statement),
        "ret" if !statement.is_in_kernel() => Ok(Step::Return),
        "ret" | "exit" => Ok(Step::Exit),
        _ => return None,
    })
}

fn name<'a>(statement: &mut Statement<'_, 'a>) -> Parsed<(u32, &'a str)> {
    match *statement.next()? {
        Operand { at, form: Form::Name { name, component: None, negated: false, offset: 0 } } => Ok((at, name)),
        Operand { at, .. } => refuse(at, "expected a label"),
    }
}

fn label<'a>(scope: &Scope<'a>, at: u32, name: &'a str) -> Parsed<u32> {
    match scope.lookup(name) {
        Some((&Binding::Label(pc), _)) => Ok(pc),
        _ => refuse(at, format!("there is no label `{name}` in scope")),
    }
}

fn switch(statement: &mut Statement) -> Parsed<Step> {
    statement.expect("idx")?;
    let index = statement.source(Type::U32)?;
    let (at, list) = name(statement)?;
    let Some((Binding::Targets(names), _)) = statement.scope.lookup(list) else {
        return refuse(at, format!("`{list}` is not a `.branchtargets` list"));
    };
    let targets: Box<[_]> = names.iter().map(|name| label(statement.scope, at, name)).collect::<Parsed<_>>()?;
    statement.scope.branch_targets += targets.len();
    if statement.scope.branch_targets > MOST_BRANCH_TARGETS {
        return refuse(at, format!("the indexed branches of a module have at most {MOST_BRANCH_TARGETS} targets"));
    }
    Ok(Step::Switch(index, targets))
}

fn call(statement: &mut Statement) -> Parsed<Step> {
    let results = slots(statement)?;
    let first_argument = statement.reads.len();
    statement.writes = statement.reads[..first_argument].to_vec();
    let callee = statement.next()?;
    let (pointer, function) = match callee.form {
        Form::Name { name, .. } if let Some((&Binding::Function(index), _)) = statement.scope.lookup(name) => {
            statement.scope.function.callees.push(index);
            (None, index)
        }
        _ => (Some(statement.read(callee, Type::U64)?), 0),
    };
    let arguments = slots(statement)?;
    if pointer.is_some() {
        // The prototype says nothing that the function itself does not.
        name(statement)?;
    }
    Ok(Step::Call(Box::new(Call { pointer, function, arguments, results })))
}

fn slots(statement: &mut Statement) -> Parsed<Vec<Slot>> {
    let Some(Form::List(operands)) = statement.peek() else { return Ok(Vec::new()) };
    statement.next()?;
    let slots: Vec<_> = operands.iter().map(|operand| slot(statement.scope, operand)).collect::<Parsed<_>>()?;
    for slot in &slots {
        if let Slot::Register(register) = slot {
            statement.reads.extend(register.rows());
        }
    }
    Ok(slots)
}

pub(super) fn slot<'a>(scope: &mut Scope<'a>, operand: &Operand<'a>) -> Parsed<Slot> {
    match operand.form {
        Form::Name { name, .. } if let Some((&Binding::Frame { offset, bytes }, _)) = scope.lookup(name) => {
            Ok(Slot::Frame { offset, bytes })
        }
        Form::Integer(value) => Ok(Slot::Register(scope.constant(value as u64, Type::B64))),
        Form::Single(bits) => Ok(Slot::Register(scope.constant(bits.into(), Type::B32))),
        Form::Double(bits) => Ok(Slot::Register(scope.constant(bits, Type::B64))),
        _ => match scope.register(operand)? {
            Some(register) if register.bits > 1 => Ok(Slot::Register(register)),
            _ => refuse(operand.at, "expected a `.param` variable, or a register that is no predicate"),
        },
    }
}

impl Call {
    /// Why this cannot be a call of `callee`.
    pub fn mismatch(&self, callee: &Function) -> Option<String> {
        let name = &callee.name;
        let fits = |given: &[Slot], taken: &[Slot]| {
            let holds = |(given, taken): (&Slot, &Slot)| given.bytes() >= taken.bytes();
            given.len() == taken.len() && given.iter().zip(taken).all(holds)
        };
        if callee.entry.is_some() {
            Some(format!("`{name}` is a kernel, which cannot be called"))
        } else if callee.code.is_empty() && Builtin::named(name, callee.arguments.len()).is_none() {
            Some(format!("`{name}` is not defined in this module"))
        } else if !fits(&self.arguments, &callee.arguments) || !fits(&self.results, &callee.results) {
            Some(format!("the arguments or results do not match the declaration of `{name}`"))
        } else {
            None
        }
    }
}
