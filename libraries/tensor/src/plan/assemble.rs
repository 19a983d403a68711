//! Strings the kernels of a plan into a program.

use std::sync::Arc;

use tegula::Target;
use tegula::runtime::program::{self, Memory, Operand, Place, Program, Slot};

use super::{Edge, Group, Kind, Plan};
use crate::error::error;
use crate::kernel::{self, Call, Passed};
use crate::node::{Node, Task};
use crate::tile::{Launch, Parameter};
use crate::{Result, host};

/// A program, and where it has each item.
pub(crate) struct Assembly<'a> {
    pub(crate) program: Program,
    plan: &'a Plan,
    place: &'a Place,
    slots: Vec<Vec<Slot>>,
}

impl Plan {
    /// The program of these groups, which takes the placeholders `inputs`. It has no outputs yet.
    pub(crate) fn assemble<'a>(
        &'a self,
        groups: &[Group],
        target: Target,
        place: &'a Place,
        inputs: &[Arc<Node>],
    ) -> Result<Assembly<'a>> {
        let slots = vec![Vec::new(); self.items.len()];
        let mut assembly = Assembly { program: Program::default(), plan: self, place, slots };
        for input in inputs {
            let slot = assembly.program.input(bytes(&input.results[0]));
            self.known.get(&Arc::as_ptr(input).addr()).inspect(|&&item| assembly.slots[item].push(slot));
        }
        let calls: Vec<Option<Call>> = groups.iter().map(|group| Call::of(self, group)).collect();
        let recipes: Vec<_> = calls.iter().flatten().map(|call| &call.recipe).collect();
        let mut routines = kernel::routines(&recipes, target)?.into_iter();
        for (group, call) in groups.iter().zip(calls) {
            match (call, &self.items[group[0].0].kind) {
                (Some(call), _) => {
                    let operands: Vec<_> =
                        call.passed.iter().map(|passed| assembly.operand(passed)).collect::<Result<_>>()?;
                    routines.next().expect("each call has a routine").append(
                        &mut assembly.program,
                        [1; 3],
                        &operands,
                    )?;
                }
                (None, Kind::Work(Task::Launch(launch))) => assembly.launch(group[0].0, launch, target)?,
                _ => unreachable!("a group is of definitions, or is a launch"),
            }
        }
        Ok(assembly)
    }
}

fn bytes((dtype, shape): &(crate::DType, Vec<usize>)) -> usize {
    dtype.size() * shape.iter().product::<usize>()
}

impl Assembly<'_> {
    /// Those of an item's results, if the program has them in memory.
    pub(crate) fn slots(&self, item: usize) -> &[Slot] {
        &self.slots[item]
    }

    /// As one of [`slots`](Self::slots), which it adds if need be.
    pub(crate) fn slot(&mut self, position: usize, result: usize) -> Result<Slot> {
        let (item, program) = (&self.plan.items[position], &mut self.program);
        if self.slots[position].is_empty() {
            self.slots[position] = match &item.kind {
                Kind::Data(results) => results.iter().map(|memory| program.weight(memory.clone())).collect(),
                Kind::Constant(value) => {
                    vec![
                        program
                            .weight(Memory::copy_of(self.place, &value.bits().to_le_bytes()[..value.dtype().size()])?),
                    ]
                }
                Kind::Work(_) => item.results.iter().map(|result| program.temporary(bytes(result))).collect(),
                Kind::Placeholder => return Err(error!(Value, "a tensor from another trace has no elements here")),
            };
        }
        Ok(self.slots[position][result])
    }

    /// As [`slot`](Self::slot), but a copy if the program does not compute it.
    pub(crate) fn own_slot(&mut self, position: usize, result: usize) -> Result<Slot> {
        let (item, slot) = (&self.plan.items[position], self.slot(position, result)?);
        let Kind::Data(results) = &item.kind else { return Ok(slot) };
        let copy = self.program.temporary(results[result].bytes());
        self.program.copy(copy, slot);
        Ok(copy)
    }

    fn view(&mut self, Edge { item, result, layout }: &Edge) -> Result<Operand> {
        let (slot, dtype) = (self.slot(*item, *result)?, self.plan.items[*item].results[*result].0);
        let (offset, shape, strides) = (layout.offset, layout.shape.clone(), layout.strides.clone());
        Ok(Operand::View(program::View { slot, dtype, offset, shape, strides }))
    }

    fn operand(&mut self, passed: &Passed) -> Result<Operand> {
        match passed {
            Passed::Number(number) => Ok(Operand::Scalar(*number)),
            Passed::Buffer(edge) => self.view(edge),
        }
    }

    fn launch(&mut self, position: usize, launch: &Launch, target: Target) -> Result<()> {
        let (item, mut operands) = (&self.plan.items[position], Vec::new());
        for parameter in &launch.parameters {
            operands.push(match *parameter {
                Parameter::Number(number) => Operand::Scalar(number),
                Parameter::Read(input) => self.view(&item.inputs[input])?,
                Parameter::Written { result, before } => {
                    if let Some(edge) = before.map(|input| &item.inputs[input]) {
                        let (to, from) = (self.slot(position, result)?, self.slot(edge.item, edge.result)?);
                        self.program.copy(to, from);
                    }
                    self.view(&Edge { item: position, result, layout: launch.layouts[result].clone() })?
                }
            });
        }
        host::poll()?;
        Ok(launch.kernel.routine(target)?.append(&mut self.program, launch.grid, &operands)?)
    }
}
