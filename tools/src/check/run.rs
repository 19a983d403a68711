//! One run of a function on an input, and all that can be seen of it.

use tegula_dialects::memref::Global;
use tegula_ir::interp::{Choices, Datum, Machine, MemRef, Scalar};
use tegula_ir::{Attr, Diagnostic, Result, Symbol, Type, ensure};

use super::array::{Array, lane_bytes};
use super::buffer::Buffer;
use super::input::{Argument, Input, parameters};
use super::outside::{World, stand_in};
use super::profile::Profile;
use super::program::Function;
use crate::interpret::launch;

/// How many bytes of memory may be allocated or accessed for each step.
const BYTES_PER_STEP: u64 = 64;

/// The words by which an error of the interpreter says that the program may well be defined.
const REFUSALS: &[&str] = &["cannot be run", "can be run only", "can run only", "not supported", "not defined"];

/// A value that is seen from outside.
pub(super) struct Observation {
    /// What a report calls it.
    pub(super) label: String,
    /// Nothing for a buffer that is poison or was freed, and for a value of a type that has no elements to compare.
    pub(super) array: Option<Array>,
}

/// What a run that ended has done.
pub(super) struct Outcome {
    /// The results, the buffers, and what was passed to outside code.
    pub(super) observations: Vec<Observation>,
    pub(super) output: String,
    pub(super) calls: Vec<String>,
    /// How far into each of the input's buffers it went, in bytes.
    pub(super) reaches: Vec<usize>,
    /// Whether it ran anything whose order is unspecified.
    pub(super) has_ordered: bool,
}

/// Why a run did not end.
pub(super) enum Stop {
    Undefined(Diagnostic),
    /// It went outside the input's buffer at this position.
    Overrun(usize, Diagnostic),
    /// It was still going at the step limit.
    Unfinished,
    /// It is over some other limit.
    TooLarge(Diagnostic),
    /// The interpreter cannot run it.
    Refused(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        match error.message() {
            message if message.starts_with("assertion") => Self::Undefined(error),
            message if message.contains("step limit") => Self::Unfinished,
            message if message.contains(" limit") => Self::TooLarge(error),
            message if REFUSALS.iter().any(|words| message.contains(words)) => Self::Refused(error),
            _ => Self::Undefined(error),
        }
    }
}

/// How to run.
#[derive(Clone, Copy, Default)]
pub(super) struct Settings {
    pub(super) steps: u64,
    pub(super) choices: Choices,
    /// Whether the buffers that the function allocates are at other addresses than usual.
    pub(super) moves_buffers: bool,
}

/// Runs the function, and gives the steps that it took too.
pub(super) fn run(
    function: &Function,
    profile: &Profile,
    input: &Input,
    settings: Settings,
) -> (Result<Outcome, Stop>, u64) {
    let (mut machine, mut bases) = (Machine::new(function.table), Vec::new());
    let traffic = usize::try_from(settings.steps.saturating_mul(BYTES_PER_STEP)).unwrap_or(usize::MAX);
    (machine.fuel, machine.choices) = (settings.steps, settings.choices);
    machine.outside = Some(stand_in);
    machine.memory.limit_traffic(traffic);
    machine.state::<World>().numbers = Some(input.outside.clone());

    let outcome = place(&mut machine, function, profile, input, &mut bases).and_then(|data| {
        if settings.moves_buffers {
            machine.memory.allocate("padding", 0)?;
        }
        let mut output = Vec::new();
        let results = launch(&mut machine, function.ir, &data, input.grid, &mut output)?;
        outcome(&mut machine, function, input, &bases, &results, String::from_utf8_lossy(&output).into())
    });
    let stop = |error: Diagnostic| {
        let buffer = error.overrun().and_then(|overrun| bases.iter().position(|&base| base == overrun.base));
        match buffer {
            Some(buffer) => Stop::Overrun(buffer, error),
            None => error.into(),
        }
    };
    let traffic = (traffic - machine.memory.traffic_left().unwrap_or(0)) as u64;
    (outcome.map_err(stop), (settings.steps - machine.fuel).max(traffic / BYTES_PER_STEP))
}

/// Puts the input's buffers into the machine, adds their addresses to `bases`, and gives the arguments.
fn place(
    machine: &mut Machine,
    function: &Function,
    profile: &Profile,
    input: &Input,
    bases: &mut Vec<u64>,
) -> Result<Vec<Datum>> {
    let views = input.buffers.iter().enumerate().map(|(position, (name, buffer))| {
        let own = profile.globals.get(position).map(|global| redefined(global, function, input)).transpose()?;
        own.flatten().as_ref().unwrap_or(buffer).place(name, &mut machine.memory)
    });
    let views: Vec<_> = views.collect::<Result<_>>()?;
    bases.extend(views.iter().map(|view| view.base));
    profile.globals.iter().zip(&views).for_each(|(global, view)| global.bind(machine, view.clone()));
    let datum = |(argument, &ty): (&Argument, _)| match argument {
        Argument::Value(array) => array.datum(ty),
        &Argument::Buffer(position) => input.buffers[position].1.datum(&views[position]),
    };
    Ok(input.arguments.iter().zip(parameters(function.ir)).map(datum).collect())
}

/// The buffer for a global of the original, if the module of `function` gives it another initial value.
fn redefined(global: &Global, function: &Function, input: &Input) -> Result<Option<Buffer>> {
    let own = function.table.lookup(&Symbol::new(global.sym_name)).and_then(|(ir, op)| ir.get::<Global>(op));
    let Some(own) = own else { return Ok(None) };
    ensure!(own.ty == global.ty, "`@{}` has changed its type, so it cannot be run on the same input", own.sym_name);
    let differs = matches!(global.initial_value, Some(Attr::Dense(..))) && own.initial_value != global.initial_value;
    differs.then(|| Buffer::for_memref(own.ty, own.initial_value.as_ref(), &mut input.outside.clone())).transpose()
}

fn outcome(
    machine: &mut Machine,
    function: &Function,
    input: &Input,
    bases: &[u64],
    results: &[Datum],
    output: String,
) -> Result<Outcome> {
    let World { calls, operands: mut observations, .. } = std::mem::take(machine.state());
    for (position, (datum, &ty)) in results.iter().zip(function.ir.function_type().unwrap_or_default().1).enumerate() {
        observations.push(observe(format!("result {position}"), ty, datum, machine)?);
    }
    let memory = &machine.memory;
    for ((label, buffer), &base) in input.buffers.iter().zip(bases) {
        observations.push(Observation { label: label.clone(), array: buffer.read(base, memory) });
    }
    let reaches = bases.iter().map(|&base| memory.contents(base).map_or(usize::MAX, |contents| contents.reach));
    Ok(Outcome { observations, output, calls, reaches: reaches.collect(), has_ordered: machine.choices.has_ordered() })
}

/// The elements of a value of type `ty`, or those that it views. It costs a step for each of the latter.
pub(super) fn observe(label: String, ty: Type, datum: &Datum, machine: &mut Machine) -> Result<Observation> {
    let array = match datum {
        Datum::Other(held) => match held.downcast_ref::<MemRef>() {
            Some(view) => viewed(view, ty.element(), machine)?,
            None => None,
        },
        _ if Buffer::is_memref(ty) || lane_bytes(ty.element()).is_err() => None,
        _ => Some(Array::new(ty.element(), ty.shape().to_vec(), datum.lanes().iter().copied())?),
    };
    Ok(Observation { label, array })
}

fn viewed(view: &MemRef, element: Type, machine: &mut Machine) -> Result<Option<Array>> {
    let (lane, shape) = (element.element(), [&view.sizes, element.shape()].concat());
    let (size, lanes) = (lane_bytes(lane)?, element.element_count().unwrap_or(1).max(1));
    let count = shape.iter().fold(1u64, |count, &size| count.saturating_mul(size.max(0) as u64));
    ensure!(count <= machine.fuel, "the run is over its step limit");
    machine.fuel -= count;
    if machine.memory.contents(view.base).is_none() {
        return Ok(None);
    }
    let (mut scalars, mut indices) = (Vec::new(), vec![0; view.sizes.len()]);
    for mut position in 0..(count / lanes as u64) as i64 {
        for (index, &size) in indices.iter_mut().zip(&view.sizes).rev() {
            (*index, position) = (position % size, position / size);
        }
        let first = view.address(&indices, size * lanes)?;
        for address in (0..lanes).map(|lane| first.wrapping_add((lane * size) as u64)) {
            // A view may reach outside its buffer, as long as nothing is accessed there.
            scalars.push(match machine.memory.load(address, lane).map_err(Stop::from) {
                Err(Stop::TooLarge(error)) => return Err(error),
                loaded => loaded.unwrap_or(Scalar::POISON),
            });
        }
    }
    Array::new(lane, shape, scalars).map(Some)
}
