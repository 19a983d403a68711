//! A module's functions and variables, and the names by which they refer to each other.

use rustc_hash::FxHashMap;

use super::scope::{Binding, Scope, literal};
use super::{Datum, FUNCTIONS, Function, Program, Step, Variable};
use crate::error::{Parsed, refuse};
use crate::syntax::{self, Form, Initial, Tree};
use crate::types::{Space, Type};

pub(super) struct Linker<'a> {
    pub program: Program,
    pub scope: Scope<'a>,
}

pub(crate) fn link(tree: &Tree) -> Parsed<Program> {
    let program = Program {
        target: tree.target,
        code: Vec::new(),
        functions: Vec::new(),
        variables: Vec::new(),
        tabled: Vec::new(),
        has_bulk_copies: false,
    };
    let mut linker = Linker { program, scope: Scope::new(tree.target) };
    let functions = definitions(tree)?;
    for (index, function) in functions.iter().enumerate() {
        linker.scope.bind(function.at, (function.name, false), Binding::Function(index as u32))?;
        linker.program.functions.push(Function::default());
    }
    for variable in &tree.variables {
        linker.declare_variable(variable)?;
    }
    for (index, variable) in tree.variables.iter().enumerate() {
        linker.initialise(index, variable)?;
    }

    let mut first_row = 0;
    for kernels in [false, true] {
        for (index, syntax) in functions.iter().enumerate().filter(|(_, function)| function.is_kernel == kernels) {
            let function = linker.function(syntax, first_row)?;
            first_row = if kernels { first_row } else { function.rows.end };
            linker.program.functions[index] = function;
        }
    }
    check_calls(&linker.program)?;
    Ok(linker.program)
}

/// One function for each name: its definition if it has one.
fn definitions<'t, 'a>(tree: &'t Tree<'a>) -> Parsed<Vec<&'t syntax::Function<'a>>> {
    let (mut functions, mut indices) = (Vec::<&syntax::Function>::new(), FxHashMap::default());
    for function in &tree.functions {
        let index = *indices.entry(function.name).or_insert(functions.len());
        match functions.get(index) {
            None => functions.push(function),
            Some(earlier) if earlier.body.is_empty() => functions[index] = function,
            Some(_) if function.body.is_empty() => {}
            Some(_) => return refuse(function.at, format!("`{}` is defined twice", function.name)),
        }
    }
    Ok(functions)
}

fn check_calls(program: &Program) -> Parsed<()> {
    for instruction in &program.code {
        if let Step::Call(call) = &instruction.step
            && call.pointer.is_none()
            && let Some(complaint) = call.mismatch(&program.functions[call.function as usize])
        {
            return refuse(instruction.origin.at, complaint);
        }
    }
    Ok(())
}

impl<'a> Linker<'a> {
    /// Declares a global, constant or shared variable.
    pub fn declare_variable(&mut self, variable: &syntax::Variable<'a>) -> Parsed<()> {
        let &syntax::Variable { at, name, space, bytes, alignment, is_external, .. } = variable;
        let binding = match space {
            Space::Global | Space::Constant if is_external => Binding::Missing,
            _ => Binding::Variable { index: self.program.variables.len() as u32, space },
        };
        let variable = Variable { name: name.to_owned(), space, bytes, alignment, is_external, initial: Vec::new() };
        self.program.variables.push(variable);
        self.scope.bind(at, (name, false), binding)
    }

    pub fn initialise(&mut self, index: usize, variable: &syntax::Variable<'a>) -> Parsed<()> {
        for (element, initial) in &variable.initial {
            let (value, base) = self.initial_value(initial, variable.ty)?;
            let (offset, bytes) = (element * variable.ty.bytes() as u64, variable.ty.bytes().min(8) as u8);
            let datum = Datum { offset, bytes, shift: initial.shift as u8, value, variable: base };
            self.program.variables[index].initial.push(datum);
        }
        Ok(())
    }

    /// A number, and the variable whose address is to be added to it.
    fn initial_value(&mut self, initial: &Initial<'a>, ty: Type) -> Parsed<(u64, Option<u32>)> {
        let Form::Name { name, offset, .. } = initial.value.form else {
            return Ok((literal(&initial.value, ty)?, None));
        };
        match self.scope.lookup(name) {
            Some((&Binding::Variable { index, space: Space::Global | Space::Constant }, _)) => {
                Ok((offset as u64, Some(index)))
            }
            Some((&Binding::Function(index), _)) => {
                self.program.tabled.push(index as usize);
                Ok((FUNCTIONS + 16 * u64::from(index), None))
            }
            _ => refuse(initial.value.at, format!("`{name}` is no function, and no global or constant variable")),
        }
    }
}
