//! What every candidate must leave in its buffers, and return.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tegula_ir::{Diagnostic, Result};
use tegula_runtime::{Argument, Buffer, DType, Parameter, Signature};

use super::messages::Setup;
use super::stand::guard_byte;
use crate::console::diagnostic;
use crate::tune::Comparison;

/// The outputs of a run are numbered: its arguments, and then what it returns.
pub(super) struct Reference {
    /// The type of each output as the kernel sees it: `bf16` may have come as `u16`.
    dtypes: Vec<DType>,
    inputs: Vec<Argument>,
    known: BTreeMap<usize, Argument>,
    /// Whether the outputs that are not known must stay as they came, rather than be anything.
    is_complete: bool,
    tolerance: f64,
}

/// The element type of each output of a kernel.
pub(in crate::cli::run::tune) fn output_types(signature: &Signature) -> Vec<DType> {
    signature.parameters.iter().map(Parameter::dtype).chain(signature.results.iter().copied()).collect()
}

impl Reference {
    pub(super) fn new(
        setup: &Setup,
        inputs: Vec<Argument>,
        known: BTreeMap<usize, Argument>,
        is_complete: bool,
    ) -> Self {
        Self { dtypes: output_types(&setup.signature), inputs, known, is_complete, tolerance: setup.tolerance }
    }

    pub(super) fn expected(&self, position: usize) -> &Argument {
        self.known.get(&position).unwrap_or_else(|| &self.inputs[position])
    }

    /// The buffers that a right run may change, as they are before it.
    pub(super) fn written_inputs(&self) -> Vec<(usize, &Buffer)> {
        let is_written = |position: &usize| !self.is_complete || self.known.contains_key(position);
        crate::cli::run::buffers(&self.inputs).filter(|(position, _)| is_written(position)).collect()
    }

    /// Checks the `outputs` of a run, whose buffers may have guards after them. The first that are right complete the
    /// reference, and it gives the positions of those that it took.
    pub(super) fn judge(&mut self, outputs: &[Argument]) -> Result<Vec<usize>> {
        let mut adopted = Vec::new();
        for (position, output) in outputs.iter().enumerate() {
            let (input, output_bytes) = (self.inputs.get(position), bytes(output));
            let (actual, guard) = output_bytes.split_at(bytes(input.unwrap_or(output)).len());
            if guard.iter().any(|&byte| byte != guard_byte(position)) {
                let error = Diagnostic::new(format!("the kernel writes past the end of argument {position}"));
                return Err(error.help("run it with `--device interp`, which shows the source line at fault"));
            } else if self.known.contains_key(&position) || (self.is_complete && input.is_some()) {
                self.compare(position, actual)?;
            } else if input.is_none_or(|input| bytes(input) != actual) {
                adopted.push((position, copy(input.unwrap_or(output), actual)?));
            }
        }
        let positions = adopted.iter().map(|(position, _)| *position).collect();
        self.known.extend(adopted);
        self.known.retain(|position, output| self.inputs.get(*position) != Some(output));
        self.is_complete = true;
        Ok(positions)
    }

    fn compare(&self, position: usize, actual: &[u8]) -> Result {
        let (input, expected) = (self.inputs.get(position).map(bytes).unwrap_or_default(), self.expected(position));
        let (dtype, tolerance) = (self.dtypes[position], self.tolerance);
        let comparison = Comparison { dtype, input: &input, expected: &bytes(expected), tolerance };
        let Some(wrong) = comparison.difference(actual) else { return Ok(()) };
        let place = match expected.as_buffer() {
            Some(buffer) => {
                let index = buffer
                    .strides()
                    .into_iter()
                    .zip(buffer.shape())
                    .map(|(stride, size)| wrong.position / stride % size);
                let (count, all) = (wrong.count, actual.len() / dtype.size());
                format!("argument {position} differs in {count} of {all} elements: {:?}", index.collect::<Vec<_>>())
            }
            None => format!("result {}", position - self.inputs.len()),
        };
        let error = Diagnostic::new(format!("{place} is {}, not {}", wrong.actual, wrong.expected));
        Err(if dtype.is_float() { error.help(format!("`--rtol` is {tolerance:e}")) } else { error })
    }
}

fn bytes(value: &Argument) -> Cow<'_, [u8]> {
    match value {
        Argument::Buffer(buffer) => buffer.bytes().into(),
        Argument::Scalar(number) => number.bits().to_le_bytes()[..number.dtype().size()].to_vec().into(),
    }
}

/// A number as it is, or a buffer of its shape that holds `contents`.
fn copy(model: &Argument, contents: &[u8]) -> Result<Argument> {
    Ok(match model {
        Argument::Scalar(number) => Argument::Scalar(*number),
        Argument::Buffer(model) => {
            Buffer::from_bytes(model.dtype(), model.shape(), contents).map_err(diagnostic)?.into()
        }
    })
}
