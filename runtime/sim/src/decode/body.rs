//! One function: its parameters, its declarations and its instructions.

use super::link::Linker;
use super::scope::Binding;
use super::{Entry, Fit, Function, Instruction, Slot, Statement, Step, flow, reconvergence};
use crate::error::{Parsed, refuse};
use crate::machine::LOCAL_BYTES;
use crate::matrix::Role;
use crate::memory::PARAMETERS;
use crate::module::Parameter;
use crate::source::Origin;
use crate::syntax::{self, Form, Item, Operand};
use crate::types::{Space, Type};
use crate::{asynchronous, instructions, matrix};

const MOST_PARAMETER_BYTES: u64 = 32764;
const MOST_MODIFIERS: usize = 32;

impl<'a> Linker<'a> {
    pub(super) fn function(&mut self, syntax: &syntax::Function<'a>, first_row: u32) -> Parsed<Function> {
        self.scope.begin_function(first_row);
        self.scope.open();
        if syntax.is_kernel {
            let (required_threads, most_threads) = (syntax.required_threads, syntax.most_threads);
            let entry = Entry { parameters: self.kernel_parameters(syntax)?, required_threads, most_threads };
            self.scope.function.entry = Some(entry);
        } else {
            self.scope.function.results = self.slots(&syntax.results)?;
            self.scope.function.arguments = self.slots(&syntax.parameters)?;
        }
        let start = self.program.code.len();
        self.body(&syntax.body)?;
        self.scope.close();
        reconvergence::rank(&mut self.program.code[start..], start as u32);
        let code = start as u32..self.program.code.len() as u32;
        Ok(Function { name: syntax.name.to_owned(), code, ..std::mem::take(&mut self.scope.function) })
    }

    fn kernel_parameters(&mut self, kernel: &syntax::Function<'a>) -> Parsed<Vec<Parameter>> {
        let (mut parameters, mut end) = (Vec::new(), 0u64);
        for &syntax::Variable { at, name, space, ty, bytes, alignment, is_pointer, .. } in &kernel.parameters {
            let offset = end.next_multiple_of(alignment);
            end = offset + bytes;
            if space != Space::Parameter || end > MOST_PARAMETER_BYTES {
                return refuse(at, format!("a kernel takes only `.param`s, of {MOST_PARAMETER_BYTES} bytes in all"));
            }
            self.scope.bind(at, (name, false), Binding::KernelParameter { address: PARAMETERS + offset })?;
            let (size, alignment, offset) = (bytes as usize, alignment as usize, offset as usize);
            parameters.push(Parameter { name: name.to_owned(), ty, size, alignment, is_pointer, offset });
        }
        Ok(parameters)
    }

    fn slots(&mut self, variables: &[syntax::Variable<'a>]) -> Parsed<Vec<Slot>> {
        let slot = |variable: &syntax::Variable<'a>| {
            self.declare(variable)?;
            let form = Form::Name { name: variable.name, component: None, negated: false, offset: 0 };
            flow::slot(&mut self.scope, &Operand { at: variable.at, form })
        };
        variables.iter().map(slot).collect()
    }

    fn declare(&mut self, variable: &syntax::Variable<'a>) -> Parsed<()> {
        let &syntax::Variable { at, name, ty, vector, range, bytes, alignment, .. } = variable;
        match variable.space {
            Space::Register => {
                let binding = Binding::Register { at, ty, vector, count: range.unwrap_or(1) };
                self.scope.bind(at, (name, range.is_some()), binding)
            }
            Space::Local | Space::Parameter => {
                let function = &mut self.scope.function;
                let offset = function.frame_bytes.next_multiple_of(alignment as u32);
                if u64::from(offset) + bytes > LOCAL_BYTES.into() {
                    return refuse(at, format!("a thread has at most {LOCAL_BYTES} bytes of local memory"));
                }
                function.frame_bytes = offset + bytes as u32;
                function.frame_alignment = function.frame_alignment.max(alignment as u32);
                self.scope.bind(at, (name, false), Binding::Frame { offset, bytes: bytes as u32 })
            }
            _ => {
                self.declare_variable(variable)?;
                self.initialise(self.program.variables.len() - 1, variable)
            }
        }
    }

    fn body(&mut self, items: &[Item<'a>]) -> Parsed<()> {
        let mut labels = labels_by_scope(items, self.program.code.len() as u32).into_iter();
        for item in items {
            match item {
                Item::Open => {
                    self.scope.open();
                    for (at, name, binding) in labels.next().unwrap_or_default() {
                        self.scope.bind(at, (name, false), binding)?;
                    }
                }
                Item::Close(_) => self.scope.close(),
                Item::Variable(variable) => self.declare(variable)?,
                Item::Label(..) | Item::Targets(..) => {}
                Item::Instruction(syntax) => {
                    let instruction = self.instruction(syntax)?;
                    self.program.code.push(instruction);
                }
            }
        }
        if let Some(&Item::Close(origin)) = items.last() {
            let step = if self.scope.function.entry.is_some() { Step::Exit } else { Step::Return };
            self.program.code.push(bare(step, origin));
        }
        Ok(())
    }

    fn instruction(&mut self, syntax: &syntax::Instruction<'a>) -> Parsed<Instruction> {
        if syntax.modifiers.len() > MOST_MODIFIERS {
            return refuse(syntax.origin.at, format!("an instruction has at most {MOST_MODIFIERS} modifiers"));
        }
        let guard = syntax.guard.as_ref().map(|guard| self.scope.source(guard, Type::Pred, Fit::Exact)).transpose()?;
        let statement = &mut Statement::new(syntax, &mut self.scope);
        let (step, is_pure) = if let Some(step) = flow::decode(statement) {
            (step?, false)
        } else if let Some(action) = instructions::decode_pure(statement) {
            (Step::Act(action?), true)
        } else {
            let decoders = [matrix::decode, asynchronous::decode, instructions::decode];
            let action = decoders.iter().find_map(|decode| decode(statement));
            (Step::Act(action.ok_or_else(|| statement.error("is an unknown instruction"))??), false)
        };
        statement.finish()?;
        let (reads, writes) = (statement.reads[..].into(), statement.writes[..].into());
        self.program.has_bulk_copies |= syntax.name == "tensormap" || syntax.modifiers.contains(&"bulk");
        Ok(Instruction { guard, is_pure, role: Role::of(syntax), reads, writes, ..bare(step, syntax.origin) })
    }
}

fn bare(step: Step, origin: Origin) -> Instruction {
    let (reads, writes) = Default::default();
    Instruction {
        step,
        guard: None,
        rank: 0,
        is_join: false,
        is_pure: false,
        role: Role::Ordinary,
        reads,
        writes,
        origin,
    }
}

/// The labels of each scope, in the order that the scopes open. A label can be used before it is defined.
fn labels_by_scope<'a>(items: &[Item<'a>], mut pc: u32) -> Vec<Vec<(u32, &'a str, Binding<'a>)>> {
    let (mut scopes, mut open) = (Vec::<Vec<_>>::new(), Vec::new());
    for item in items {
        let current = open.last().copied().unwrap_or(0);
        match *item {
            Item::Open => {
                open.push(scopes.len());
                scopes.push(Vec::new());
            }
            Item::Close(_) => _ = open.pop(),
            Item::Label(at, name) => scopes[current].push((at, name, Binding::Label(pc))),
            Item::Targets(at, name, ref targets) => scopes[current].push((at, name, Binding::Targets(targets.clone()))),
            Item::Instruction(_) => pc += 1,
            Item::Variable(_) => {}
        }
    }
    scopes
}
