//! A function of arrays with its weights, which a bundle of version 2 holds.

mod file;
mod manifest;

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::Code;
use crate::gpu::Device;
use crate::program::{self, Memory, Place, Program};
use crate::{Buffer, DType, Result, buffer, error};

/// The element type and the shape of an input or an output. It prints as `f32[2, 3]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArrayType {
    /// The type of its elements.
    pub dtype: DType,
    /// Its size along each axis.
    pub shape: Vec<usize>,
}

impl ArrayType {
    fn bytes(&self) -> Result<usize> {
        buffer::byte_count(self.dtype, &self.shape).ok_or_else(|| error!("an array of {self} is too large"))
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// An exported function of arrays: its kernels for some targets, the order of their launches, and its weights. Any
/// number of threads may run it at once.
///
/// ```no_run
/// use tegula_runtime::{Buffer, Model};
///
/// let model = Model::read("classifier.bundle")?;
/// let outputs = model.run(&[Buffer::from_slice(&[1, 3], &[1f32, 2.0, 3.0])?])?;
/// let scores: &[f32] = outputs[0].as_slice()?;
/// # Ok::<(), tegula_runtime::Error>(())
/// ```
///
/// It holds machine code, so it is to be trusted as a program is.
#[derive(Debug)]
pub struct Model {
    inputs: Vec<ArrayType>,
    outputs: Vec<ArrayType>,
    /// Each is on the host, and differs from the others.
    weights: Vec<Memory>,
    /// In the order of their targets' names.
    programs: Vec<(String, Program)>,
    /// The program of each GPU that it has run on, with the weights there.
    resident: Mutex<Vec<(Device, Arc<Program>)>>,
}

impl Model {
    /// The model that runs each program on the target that is named beside it. Each input and output of a program is a
    /// row-major array at the start of its slot. The weights may be anywhere, and equal ones are kept once.
    #[doc(hidden)]
    pub fn new(inputs: Vec<ArrayType>, outputs: Vec<ArrayType>, mut programs: Vec<(String, Program)>) -> Result<Self> {
        let mut weights: Vec<Memory> = Vec::new();
        let mut share = |weight: &Memory| {
            let weight = weight.to(&Place::Host)?;
            let is_equal = |known: &&Memory| is_same(known, &weight) || known.on_host() == weight.on_host();
            let known = weights.iter().find(is_equal).cloned();
            weights.extend(known.is_none().then(|| weight.clone()));
            Ok(known.unwrap_or(weight))
        };
        programs.sort_by(|(a, _), (b, _)| a.cmp(b));
        let programs = programs.into_iter().map(|(target, program)| Ok((target, program.map_weights(&mut share)?)));
        let programs = programs.collect::<Result<_>>()?;
        Self { inputs, outputs, weights, programs, resident: Mutex::default() }.checked()
    }

    /// What it takes.
    pub fn inputs(&self) -> &[ArrayType] {
        &self.inputs
    }

    /// What it gives.
    pub fn outputs(&self) -> &[ArrayType] {
        &self.outputs
    }

    /// The name of each target that it has code for, in order.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.programs.iter().map(|(target, _)| target.as_str())
    }

    /// Runs the best of its code that this processor can. `TEGULA_THREADS` bounds the threads.
    pub fn run(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        self.run_at(&Place::Host, inputs, None)
    }

    /// Runs it on a GPU or the simulator. The first run there loads the code and the weights, which then stay.
    pub fn run_on(&self, device: &Device, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        self.run_at(&Place::Gpu(device.clone()), inputs, None)
    }

    /// Runs it at `place`, on at most so many of the host's threads.
    #[doc(hidden)]
    pub fn run_at(&self, place: &Place, inputs: &[Buffer], threads: Option<NonZeroUsize>) -> Result<Vec<Buffer>> {
        self.check_inputs(inputs)?;
        let threads = if threads.is_some() { threads } else { program::threads()? };
        let program = match place {
            Place::Host => &self.best_at(place)?.1,
            Place::Gpu(device) => &*self.resident(device)?,
        };
        let inputs: Vec<_> = inputs.iter().map(|input| Memory::copy_of(place, input.bytes())).collect::<Result<_>>()?;
        let outputs = program.run_with(place, &inputs, threads, &|| ControlFlow::Continue(()))?;
        let fetch = |(memory, ArrayType { dtype, shape }): (&Memory, &ArrayType)| {
            let mut buffer = Buffer::zeros(*dtype, shape)?;
            memory.read(0, buffer.bytes_mut()).map(|()| buffer)
        };
        outputs.iter().zip(&self.outputs).map(fetch).collect()
    }

    /// Its program for each target.
    #[doc(hidden)]
    pub fn programs(&self) -> &[(String, Program)] {
        &self.programs
    }

    /// Its weights.
    #[doc(hidden)]
    pub fn weights(&self) -> &[Memory] {
        &self.weights
    }

    /// Just its program for `target`, so that a run has no other choice.
    #[doc(hidden)]
    pub fn for_target(mut self, target: &str) -> Result<Self> {
        if !self.targets().any(|own| own == target) {
            return Err(error!("the model has no code for {target}, only for {}", self.target_list()));
        }
        self.programs.retain(|(own, _)| own == target);
        Ok(Self { resident: Mutex::default(), ..self })
    }

    /// The target and the program that a run at `place` takes. They are ranked as a bundle's codes are.
    #[doc(hidden)]
    pub fn best_at(&self, place: &Place) -> Result<&(String, Program)> {
        fn codes(program: &Program) -> impl Iterator<Item = &Code> {
            program.executables().map(|executable| executable.code())
        }
        let runs = |code: &Code| match (code, place) {
            (Code::Cpu(code), Place::Host) => code.check_host().is_ok(),
            (Code::Gpu(code), Place::Gpu(device)) => {
                code.architecture().is_some_and(|architecture| architecture.runs_on(device.properties().capability))
            }
            _ => false,
        };
        let rank = |code: &Code| {
            let capability = code.as_gpu().and_then(|code| Some(code.architecture()?.capability()));
            (code.as_cpu().map(|code| code.rank()), capability)
        };
        // A program's codes are all for one target, so the first speaks for the rest.
        let first = |(_, program): &&(String, Program)| codes(program).next().is_none_or(runs);
        let best = self.programs.iter().filter(first).max_by_key(|(_, program)| codes(program).next().map(rank));
        best.ok_or_else(|| {
            let refusal = format!("the model was compiled for {}, which {place} cannot run", self.target_list());
            let native = self.programs.iter().filter_map(|(_, program)| codes(program).next()?.as_cpu());
            match native.filter(|_| *place == Place::Host).find_map(|code| code.check_host().err()) {
                Some(cause) => error!("{refusal}: {cause}"),
                None => error!("{refusal}"),
            }
        })
    }

    /// The program for a GPU, with its weights there.
    fn resident(&self, device: &Device) -> Result<Arc<Program>> {
        let place = &Place::Gpu(device.clone());
        let mut resident = self.resident.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, program)) = resident.iter().find(|(own, _)| own == device) {
            return Ok(program.clone());
        }
        let mut copies: Vec<Option<Memory>> = vec![None; self.weights.len()];
        let upload = |weight: &Memory| match &mut copies[self.position(weight)] {
            Some(copy) => Ok(copy.clone()),
            absent => Ok(absent.insert(weight.to(place)?).clone()),
        };
        let program = Arc::new(self.best_at(place)?.1.clone().map_weights(upload)?);
        resident.push((device.clone(), program.clone()));
        Ok(program)
    }

    fn position(&self, weight: &Memory) -> usize {
        self.weights.iter().position(|own| is_same(own, weight)).expect("a program has only its model's weights")
    }

    fn target_list(&self) -> String {
        self.targets().collect::<Vec<_>>().join(", ")
    }

    fn check_inputs(&self, inputs: &[Buffer]) -> Result<()> {
        if inputs.len() != self.inputs.len() {
            let wanted = self.inputs.iter().map(ArrayType::to_string).collect::<Vec<_>>().join(", ");
            let plural = if self.inputs.len() == 1 { "" } else { "s" };
            return Err(error!(
                "the model takes {} input{plural} ({wanted}), but got {}",
                self.inputs.len(),
                inputs.len()
            ));
        }
        for (position, (wanted, input)) in self.inputs.iter().zip(inputs).enumerate() {
            // NumPy has no bf16, so its bits often travel as `uint16`.
            let is_typed = input.dtype() == wanted.dtype || (wanted.dtype, input.dtype()) == (DType::BF16, DType::U16);
            if !is_typed || input.shape() != wanted.shape {
                let given = ArrayType { dtype: input.dtype(), shape: input.shape().to_vec() };
                return Err(error!("input {position} of the model must be {wanted}, but is {given}"));
            }
        }
        Ok(())
    }

    /// Itself, if each program takes its inputs and gives its outputs.
    fn checked(self) -> Result<Self> {
        if let Some([(target, _), _]) = self.programs.array_windows().find(|[(a, _), (b, _)]| a >= b) {
            return Err(error!("the model's targets are repeated or out of order at {target}"));
        } else if self.programs.is_empty() {
            return Err(error!("a model needs at least one target"));
        }
        let sizes = |types: &[ArrayType]| types.iter().map(ArrayType::bytes).collect::<Result<Vec<_>>>();
        let (inputs, outputs) = (sizes(&self.inputs)?, sizes(&self.outputs)?);
        for (target, program) in &self.programs {
            program.check_flaws()?;
            let holds = |(slot, &bytes)| program.storage(slot).is_ok_and(|storage| storage.bytes >= bytes);
            if !program.inputs().map(|storage| storage.bytes).eq(inputs.iter().copied()) {
                return Err(error!("the program for {target} does not take the model's inputs"));
            } else if program.outputs.len() != outputs.len()
                || !program.outputs.iter().copied().zip(&outputs).all(holds)
            {
                return Err(error!("the program for {target} does not give the model's outputs"));
            } else if let Some(other) = program.executables().find(|other| other.code().target() != target) {
                return Err(error!("the program for {target} has code for {}", other.code().target()));
            }
        }
        Ok(self)
    }
}

/// Whether two weights on the host are the very same bytes.
fn is_same(a: &Memory, b: &Memory) -> bool {
    (a.address(), a.bytes()) == (b.address(), b.bytes())
}
