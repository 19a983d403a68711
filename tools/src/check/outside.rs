//! A stand-in for code that is not there: unregistered ops, and functions with no body.
//!
//! It notes what it is given, and gives seeded numbers. That is one thing that the real code might do, so a pass that
//! knows nothing about it must keep both the calls and their operands.

use tegula_ir::interp::{Data, Datum, Machine};
use tegula_ir::{Result, Type};

use super::buffer::Buffer;
use super::input::{is_pointer, value};
use super::numbers::Numbers;
use super::run::{Observation, observe};

/// The state of the stand-in, which the machine keeps.
#[derive(Default)]
pub(super) struct World {
    pub(super) numbers: Option<Numbers>,
    /// The name of each call, in order.
    pub(super) calls: Vec<String>,
    pub(super) operands: Vec<Observation>,
}

pub(super) fn stand_in(
    machine: &mut Machine,
    name: &str,
    operands: &[(Type, Datum)],
    results: &[Type],
) -> Result<Data> {
    let mut world = std::mem::take(machine.state::<World>());
    world.calls.push(name.into());
    for (position, (ty, datum)) in operands.iter().enumerate() {
        let label = format!("operand {position} of `{name}`, in call {} to outside code,", world.calls.len());
        world.operands.push(observe(label, *ty, datum, machine)?);
    }
    let numbers = world.numbers.as_mut().expect("a run starts with numbers");
    let result = |&ty: &Type| {
        let buffer = match ty {
            _ if Buffer::is_memref(ty) => Buffer::for_memref(ty, None, numbers)?,
            _ if is_pointer(ty) => Buffer::for_pointer(Type::I8, numbers)?,
            _ => return Ok(value(ty, 1, numbers)?.datum(ty)),
        };
        Ok(buffer.datum(&buffer.place(&format!("a result of `{name}`"), &mut machine.memory)?))
    };
    let data = results.iter().map(result).collect();
    *machine.state() = world;
    data
}
