//! The step that launches a kernel. All that does not depend on addresses is settled when it is added.

use std::sync::Arc;

use super::{ALIGNMENT, Executable, Operand, Origin, Program, Slot, Step, View};
use crate::signature::check_count;
use crate::{Contract, Parameter, Result, Scalar, Signature, cpu, error};

/// One of the 64-bit words that a kernel is passed, which are the slots of [`cpu`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Word {
    Number(u64),
    /// That of a byte of a slot.
    Address(Slot, usize),
}

impl Word {
    pub(super) fn slot(self) -> Option<Slot> {
        if let Self::Address(slot, _) = self { Some(slot) } else { None }
    }

    fn number(self) -> u64 {
        if let Self::Number(bits) = self { bits } else { 0 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub(crate) code: Arc<Executable>,
    /// A position among the kernels of the code.
    pub(crate) kernel: usize,
    pub(crate) grid: [u32; 3],
    pub(super) words: Vec<Word>,
    /// Those of all its views together.
    pub(super) elements: usize,
}

impl Launch {
    /// Operands that give the same launch. That of a pointer is an empty view.
    pub(crate) fn operands(&self) -> Vec<Operand> {
        let mut words = self.words.iter().copied();
        let operand = |parameter: &Parameter| {
            let (slot, start, dtype) = match words.next()? {
                Word::Number(bits) => return Some(Operand::Scalar(Scalar::from_bits(parameter.dtype(), bits))),
                Word::Address(slot, start) => (slot, start, parameter.dtype()),
            };
            let mut view = View { offset: start / dtype.size(), ..View::dense(slot, dtype, &[0]) };
            if let Parameter::MemRef(_, shape) = parameter {
                // The second pointer, and the offset from it.
                words.nth(1);
                let mut numbers = words.by_ref().map(Word::number);
                view.shape = numbers.by_ref().take(shape.len()).map(|size| size as usize).collect();
                view.strides = numbers.take(shape.len()).map(|stride| stride as isize).collect();
            }
            Some(Operand::View(view))
        };
        self.code.kernels()[self.kernel].parameters.iter().map_while(operand).collect()
    }
}

impl Program {
    /// Adds a step that launches the kernel at a position in `code`, unless the grid is empty.
    ///
    /// Where the type of a memref fixes a stride, which a signature does not say, the view must have that stride.
    pub fn launch(
        &mut self,
        code: &Arc<Executable>,
        kernel: usize,
        grid: [u32; 3],
        operands: &[Operand],
    ) -> Result<()> {
        let signature = code.kernels().get(kernel).ok_or_else(|| error!("the code has no kernel {kernel}"))?;
        self.admit(signature, code.contract(kernel), operands)?;
        if cpu::Launch::new(grid).programs()? == 0 {
            return Ok(());
        }
        let count = |operand: &Operand| operand.as_view().map_or(1, |view| 3 + 2 * view.shape.len());
        let (mut words, mut elements) = (Vec::with_capacity(operands.iter().map(count).sum()), 0usize);
        for (position, (parameter, operand)) in signature.parameters.iter().zip(operands).enumerate() {
            let view = match operand {
                Operand::Scalar(number) => {
                    words.push(Word::Number(number.bits()));
                    continue;
                }
                Operand::View(view) => view,
            };
            let storage = &mut self.slots[view.slot.0];
            storage.alignment = storage.alignment.max(view.dtype.size()).max(divisor(signature, position) as usize);
            let address = Word::Address(view.slot, view.start(storage.bytes));
            words.push(address);
            if let Parameter::MemRef(..) = parameter {
                words.extend([address, Word::Number(0)]);
                words.extend(view.shape.iter().map(|&size| Word::Number(size as u64)));
                words.extend(view.strides.iter().map(|&stride| Word::Number(stride as u64)));
            }
            elements = elements.saturating_add(view.elements());
        }
        self.add_step(Step::Launch(Launch { code: code.clone(), kernel, grid, words, elements }));
        Ok(())
    }

    /// Checks that a function can take `operands`; and given its `contract`, that it may write those that it does.
    pub fn admit(&self, signature: &Signature, contract: Option<&Contract>, operands: &[Operand]) -> Result<()> {
        check_count(signature, signature.parameters.len(), operands.len())?;
        for (position, (parameter, operand)) in signature.parameters.iter().zip(operands).enumerate() {
            let checked = self.check_operand(parameter, divisor(signature, position), operand);
            checked.map_err(|cause| signature.blame(position, &cause))?;
        }
        let Some(contract) = contract else { return Ok(()) };
        (0..operands.len()).filter(|position| !contract.read_only.contains(position)).try_for_each(|position| {
            self.check_written(operands, position, contract).map_err(|cause| signature.blame(position, &cause))
        })
    }

    fn check_operand(&self, parameter: &Parameter, divisor: u64, operand: &Operand) -> Result<()> {
        let (given, size) = match (parameter.is_buffer(), operand) {
            (false, Operand::Scalar(number)) if number.dtype().is_float() => (number.dtype(), 0),
            (false, Operand::Scalar(number)) => (number.dtype(), number.signed().unsigned_abs()),
            (true, Operand::View(view)) => (view.dtype, self.check_view(parameter, divisor, view)? as u64),
            (false, _) => return Err(error!("expected a number, but got a view")),
            (true, _) => return Err(error!("expected a view, but got a number")),
        };
        if !parameter.dtype().accepts(given) {
            return Err(error!("expected the element type {}, but got {given}", parameter.dtype()));
        }
        if !size.is_multiple_of(divisor) {
            let what = if parameter.is_buffer() { "the view starts at byte" } else { "the number is" };
            return Err(error!("the kernel was compiled for a multiple of {divisor}, but {what} {size}"));
        }
        Ok(())
    }

    /// Gives the byte at which the view starts.
    fn check_view(&self, parameter: &Parameter, divisor: u64, view: &View) -> Result<usize> {
        let (View { dtype, offset, shape, strides, .. }, bytes) = (view, self.storage(view.slot)?.bytes);
        if strides.len() != shape.len() || view.span().is_none_or(|span| span.end > bytes) {
            let layout = format!("the shape {shape:?}, the strides {strides:?} and the offset {offset}");
            return Err(error!("a view of {dtype} with {layout} does not fit in {bytes} bytes"));
        }
        if matches!(parameter, Parameter::MemRef(_, wanted) if !Parameter::fits(wanted, shape)) {
            return Err(error!("it cannot take the shape {shape:?}"));
        }
        if !(ALIGNMENT as u64).is_multiple_of(divisor) {
            return Err(error!(
                "the kernel was compiled for a multiple of {divisor}, but memory is aligned to {ALIGNMENT}"
            ));
        }
        Ok(view.start(bytes))
    }

    fn check_written(&self, operands: &[Operand], position: usize, contract: &Contract) -> Result<()> {
        let Some(view) = operands[position].as_view() else { return Ok(()) };
        if !matches!(self.slots[view.slot.0].origin, Origin::Temporary) {
            return Err(error!("the kernel may write to it, but it is not a temporary"));
        }
        let overlaps = |other: &View| {
            let spans = (other.slot == view.slot).then(|| view.span().zip(other.span())).flatten();
            spans.is_some_and(|(own, other)| own.start.max(other.start) < own.end.min(other.end))
        };
        let mut others = (0..operands.len()).filter(|&other| other != position && !contract.may_alias);
        match others.find(|&other| operands[other].as_view().is_some_and(overlaps)) {
            Some(other) => Err(error!("the kernel may write to it, but it overlaps argument {other}")),
            None => Ok(()),
        }
    }
}

fn divisor(signature: &Signature, position: usize) -> u64 {
    signature.divisors.get(position).map_or(1, |&divisor| divisor.max(1))
}
