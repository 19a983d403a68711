//! What a model's file says of its programs. Reading one builds it again step by step, with every check of a step.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ArrayType;
use crate::bundle::Code;
use crate::bundle::format::Section;
use crate::program::{self, Executable, Memory, Origin, Program, Slot, View};
use crate::{DType, Result, Scalar, error};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest<C = Code> {
    pub(super) inputs: Vec<ArrayType>,
    pub(super) outputs: Vec<ArrayType>,
    pub(super) codes: Vec<Section<C>>,
    /// The bytes of each.
    pub(super) weights: Vec<usize>,
    pub(super) programs: Vec<Listing>,
}

/// The program for one target.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    target: String,
    slots: Vec<Storage>,
    steps: Vec<Step>,
    outputs: Vec<Slot>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Storage {
    /// Of so many bytes.
    Input(usize),
    /// A position among the model's.
    Weight(usize),
    /// Of so many bytes.
    Temporary(usize),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    Launch { code: usize, kernel: usize, grid: [u32; 3], operands: Vec<Operand> },
    Copy { to: Slot, from: Slot },
    Check { flag: Slot, message: String },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operand {
    /// With its bits.
    Scalar(DType, u64),
    View(View),
}

impl Listing {
    /// Describes `program`, given the position of each of its weights and codes in the file.
    pub(super) fn of<'p>(
        target: &str,
        program: &'p Program,
        weight: impl Fn(&Memory) -> usize,
        mut code: impl FnMut(&'p Code) -> usize,
    ) -> Self {
        let slots = program.slots.iter().map(|storage| match &storage.origin {
            Origin::Input => Storage::Input(storage.bytes),
            Origin::Weight(memory) => Storage::Weight(weight(memory)),
            Origin::Temporary => Storage::Temporary(storage.bytes),
        });
        let operand = |operand| match operand {
            program::Operand::Scalar(number) => Operand::Scalar(number.dtype(), number.bits()),
            program::Operand::View(view) => Operand::View(view),
        };
        let steps = program.steps.iter().map(|step| match *step {
            program::Step::Launch(ref launch) => {
                let operands = launch.operands().into_iter().map(operand).collect();
                Step::Launch { code: code(launch.code.code()), kernel: launch.kernel, grid: launch.grid, operands }
            }
            program::Step::Copy { to, from } => Step::Copy { to, from },
            program::Step::Check { flag, ref message } => Step::Check { flag, message: message.clone() },
        });
        Self { target: target.into(), slots: slots.collect(), steps: steps.collect(), outputs: program.outputs.clone() }
    }

    /// Its target and its program.
    pub(super) fn build(self, codes: &[Arc<Executable>], weights: &[Memory]) -> Result<(String, Program)> {
        let mut program = Program::default();
        for storage in self.slots {
            match storage {
                Storage::Input(bytes) => program.input(bytes),
                Storage::Weight(position) => program.weight(find(weights, position, "weight")?.clone()),
                Storage::Temporary(bytes) => program.temporary(bytes),
            };
        }
        let operand = |operand| match operand {
            Operand::Scalar(dtype, bits) => program::Operand::Scalar(Scalar::from_bits(dtype, bits)),
            Operand::View(view) => program::Operand::View(view),
        };
        for step in self.steps {
            match step {
                Step::Launch { code, kernel, grid, operands } => {
                    let operands: Vec<_> = operands.into_iter().map(operand).collect();
                    program.launch(find(codes, code, "code")?, kernel, grid, &operands)?;
                }
                Step::Copy { to, from } => program.copy(to, from),
                Step::Check { flag, message } => program.check(flag, message),
            }
        }
        self.outputs.into_iter().for_each(|slot| program.output(slot));
        Ok((self.target, program))
    }
}

fn find<'a, T>(all: &'a [T], position: usize, what: &str) -> Result<&'a T> {
    all.get(position).ok_or_else(|| error!("there is no {what} {position}"))
}
