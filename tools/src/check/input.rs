//! One input to a function: its arguments, the globals that it may write, and its grid.

use tegula_dialects::{llvm, tile};
use tegula_ir::limits::TILE_ELEMENTS;
use tegula_ir::{Attr, Ir, Result, Type, ensure, sign_extend, truncate};

use super::array::{Array, lane_bytes};
use super::buffer::Buffer;
use super::numbers::Numbers;
use super::profile::Profile;
use crate::entry::{LAUNCH_PARAMETERS, scratch_bytes};

#[derive(Clone)]
pub(super) enum Argument {
    Value(Array),
    /// A position among the input's buffers.
    Buffer(usize),
}

#[derive(Clone)]
pub(super) struct Input {
    pub(super) arguments: Vec<Argument>,
    /// Each with its name in a report. Those of the profile's globals come first.
    pub(super) buffers: Vec<(String, Buffer)>,
    pub(super) grid: [u32; 3],
    /// What code that is not there gives.
    pub(super) outside: Numbers,
}

/// The parameters of a function that its caller passes.
pub(super) fn parameters(function: &Ir) -> &'static [Type] {
    let all = function.function_type().unwrap_or_default().0;
    &all[..all.len().saturating_sub(scratch_bytes(function).map_or(0, |_| LAUNCH_PARAMETERS))]
}

pub(super) fn is_pointer(ty: Type) -> bool {
    tile::pointee(ty).is_some() || llvm::address_space(ty).is_some()
}

/// A scalar, vector or tile of type `ty`, whose integers are multiples of `divisor`.
pub(super) fn value(ty: Type, divisor: i64, numbers: &mut Numbers) -> Result<Array> {
    let element = ty.element();
    let count = ty.element_count().filter(|&count| count <= TILE_ELEMENTS);
    ensure!(
        count.is_some() && (element.is_float() || element.is_int_or_index()),
        "an input of type {ty} cannot be run"
    );
    lane_bytes(element)?;
    let (width, mut numbers) =
        (element.width().unwrap_or(64), if ty == element { numbers.fork() } else { numbers.fork_elements() });
    let multiple = |bits| {
        let number = sign_extend(bits, width);
        let rounded = if (1..divisor).contains(&number) { divisor } else { number - number % divisor };
        if element.is_float() { bits } else { truncate(rounded as u64, width) }
    };
    Array::new(element, ty.shape().to_vec(), (0..count.unwrap_or(0)).map(|_| multiple(numbers.next(element)).into()))
}

impl Input {
    pub(super) fn new(function: &Ir, profile: &Profile, mut numbers: Numbers) -> Result<Self> {
        let grid = profile.axes.map(|is_used| if is_used { numbers.programs() } else { 1 });
        let mut input = Self { arguments: Vec::new(), buffers: Vec::new(), grid, outside: numbers.clone() };
        for global in &profile.globals {
            let buffer = Buffer::for_memref(global.ty, global.initial_value.as_ref(), &mut numbers)?;
            input.buffers.push((format!("the global `@{}`", global.sym_name), buffer));
        }
        for position in 0..parameters(function).len() {
            let argument = input.argument(function, position, &mut numbers)?;
            input.arguments.push(argument);
        }
        Ok(Self { outside: numbers, ..input })
    }

    fn argument(&mut self, function: &Ir, position: usize, numbers: &mut Numbers) -> Result<Argument> {
        let (types, attr) = (parameters(function), |name| function.parameter_attr(position, name));
        let ty = types[position];
        if !is_pointer(ty) && !Buffer::is_memref(ty) {
            let divisor = attr(tile::DIVISIBILITY).and_then(Attr::as_int).unwrap_or(1).max(1);
            return value(ty, divisor, numbers).map(Argument::Value);
        }
        if function.attr(function.root(), tile::MAY_ALIAS).is_some()
            && let Some(twin) = types[..position].iter().rposition(|&other| other == ty)
            && numbers.is_one_in(2)
        {
            return Ok(self.arguments[twin].clone());
        }
        let buffer = match is_pointer(ty) {
            true => {
                let pointee = tile::pointee(ty).or(attr("tile.pointee").and_then(Attr::as_type));
                Buffer::for_pointer(pointee.unwrap_or(Type::I8), numbers)?
            }
            false => Buffer::for_memref(ty, None, numbers)?,
        };
        self.buffers.push((format!("argument {position}"), buffer));
        Ok(Argument::Buffer(self.buffers.len() - 1))
    }

    /// A line for each argument, and one for the grid.
    pub(super) fn show(&self, function: &Ir) -> Vec<String> {
        let line = |(position, (argument, ty))| {
            let name = format!("argument {position}");
            let shown = match argument {
                &Argument::Buffer(buffer) if self.buffers[buffer].0 != name => self.buffers[buffer].0.clone(),
                &Argument::Buffer(buffer) => self.buffers[buffer].1.show(),
                Argument::Value(array) => array.show(),
            };
            format!("{name}: {ty} = {shown}")
        };
        let grid = (self.grid != [1; 3]).then(|| format!("the grid is {:?}", self.grid));
        self.arguments.iter().zip(parameters(function)).enumerate().map(line).chain(grid).collect()
    }
}
