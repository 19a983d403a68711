//! A launch on Tegula's own tensors, which is recorded as any op on them is.
//!
//! Tensors are values, so the kernel gets a row-major copy of each that it writes, and that tensor's handle then stands
//! for the copy.

use pyo3::prelude::*;
use tegula::GpuOptions;
use tegula::ir::{Diagnostic, Ir};
use tegula::runtime::Scalar;
use tegula_tensor::{Device, ErrorKind, Tensor as Value, TileArgument, TileKernel, embedding, ops};

use super::call::{Call, Operand};
use crate::arguments::Array;
use crate::device;
use crate::error::Failure;
use crate::tensor::{self, Tensor};

/// What one operand is to the kernel.
enum Role {
    Number(Scalar),
    Read(Value),
    Written(Value),
    /// The same as the written operand at this position.
    Alias(usize),
}

/// A call whose arrays are all tensors.
pub(super) struct Recording<'py> {
    roles: Vec<Role>,
    written: Vec<Bound<'py, Tensor>>,
}

impl<'py> Recording<'py> {
    /// `is_written` says whether the kernel may write through the operand at a position.
    pub(super) fn new(call: &Call<'py>, names: &[String], is_written: impl Fn(usize) -> bool) -> PyResult<Self> {
        let mut recording = Self { roles: Vec::new(), written: Vec::new() };
        for (position, operand) in call.operands.iter().enumerate() {
            let role = match operand {
                Operand::Scalar(number) => Role::Number(*number),
                Operand::Array(array, _) => {
                    let same = call.arrays().filter(|(_, other, _)| other.owner.is(&array.owner)).map(|(at, ..)| at);
                    let first = same.clone().any(&is_written).then(|| same.min()).flatten();
                    recording.role(array, &names[position], first.map(|first| (first != position).then_some(first)))?
                }
            };
            recording.roles.push(role);
        }
        Ok(recording)
    }

    /// If the tensor is `written`, that has the position at which it was passed before, if it was.
    fn role(&mut self, array: &Array<'py>, name: &str, written: Option<Option<usize>>) -> PyResult<Role> {
        let py = array.owner.py();
        let refuse = |fault: &str, help: &str| {
            Err(Failure::LaunchError.raise(py, &Diagnostic::new(format!("`{name}` {fault}")).help(help.to_owned())))
        };
        let handle = array.owner.cast::<Tensor>()?;
        let value = handle.get().value(py);
        match written {
            _ if value.dtype() != array.dtype => {
                refuse("is a tensor that is passed as another type", "convert it with `tegula.bitcast`")
            }
            None => Ok(Role::Read(value)),
            Some(Some(first)) => Ok(Role::Alias(first)),
            Some(None) if !tensor::looks_row_major(&value) => refuse(
                "is not row-major, but the kernel may write to it",
                "pass a `tegula.copy` of it: a write to a view would not reach the tensor that it is a view of",
            ),
            Some(None) => {
                self.written.push(handle.clone());
                Ok(Role::Written(value))
            }
        }
    }

    /// Whether a tensor that is written is passed twice.
    pub(super) fn has_aliases(&self) -> bool {
        self.roles.iter().any(|role| matches!(role, Role::Alias(_)))
    }

    pub(super) fn launch(self, py: Python, kernel: &TileKernel, grid: [u32; 3]) -> PyResult<()> {
        let mut roles = self.roles;
        let results = tensor::released(py, move || {
            for role in &mut roles {
                // Kernels take it for granted that each element has its own place.
                if let Role::Read(value) = role
                    && !embedding::is_plain(value)
                {
                    *value = ops::copy(&value.detach())?;
                }
            }
            kernel.launch(grid, &roles.iter().map(Role::argument).collect::<Vec<_>>())
        })?;
        self.written.iter().zip(&results).try_for_each(|(handle, result)| handle.get().assign(py, result))
    }
}

impl Role {
    fn argument(&self) -> TileArgument<'_> {
        match self {
            Self::Number(number) => TileArgument::Number(*number),
            Self::Read(value) => TileArgument::Read(value),
            Self::Written(value) => TileArgument::Written(value),
            Self::Alias(first) => TileArgument::Alias(*first),
        }
    }
}

/// It is compiled now, so that the launch raises any error, and not whatever later reads its result.
pub(super) fn compile(py: Python, module: Ir, options: GpuOptions, device: Device) -> PyResult<TileKernel> {
    let compiled = tensor::released(py, move || {
        Ok(TileKernel::new(module, options).and_then(|kernel| kernel.compile(device).map(|()| kernel)))
    })?;
    compiled.map_err(|error| match error.kind() {
        ErrorKind::Run => device::failure(&error.to_string()).with_text(py, error.to_string()),
        _ => tensor::exception(py, error),
    })
}
