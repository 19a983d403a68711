//! Functions that are compiled once for all sizes, and then added to any number of [`Program`]s as steps.

mod host;
mod rehearsal;

use std::sync::Arc;

use tegula_dialects::tile;
use tegula_ir::{Attr, DYNAMIC, Ir, Name, Result, Type, TypeKind, bail, ensure};
use tegula_runtime::bundle::{Code, GpuCode};
use tegula_runtime::program::{Executable, Operand, Program, View};
use tegula_runtime::{Contract, Parameter, Signature};

use self::host::Host;
use crate::console::diagnostic;
use crate::{Compiler, Entry, gpu};

/// Scheduled loops or a tile kernel, compiled for one target.
pub struct Routine {
    signature: Signature,
    contract: Contract,
    /// One for each parameter.
    layouts: Vec<Layout>,
    code: Arc<Executable>,
    /// If it launches kernels, and is not one itself.
    host: Option<Host>,
}

impl Compiler<'_> {
    /// Compiles `entry`, whose memrefs may start at any element unless a `tile.divisibility` says more. Nothing is
    /// loaded, so the target need not be here.
    pub fn routine(&self, mut module: Ir, entry: &Entry) -> Result<Routine> {
        let (signature, contract) = (entry.signature().clone(), entry.contract(&module)?);
        ensure!(
            signature.results.is_empty(),
            "`@{}` returns a value, which a step of a program cannot",
            signature.name
        );
        let (types, _) = entry.function(&module)?.function_type().unwrap_or_default();
        let layouts = types.iter().copied().map(Layout::of).collect();
        let (code, host) = if self.target().is_gpu() {
            assume_no_alignment(&mut module, &signature)?;
            let gpu::Program { ptx, host } = self.program(module, entry)?;
            let code = GpuCode::new(&self.target().to_string(), &signature.name, ptx.text().into());
            (code.map_err(diagnostic)?.into(), host.map(|module| Host::new(module, entry)).transpose()?)
        } else {
            (self.code(module, entry)?, None)
        };
        let code: Code = code.with_contract(&contract).codes()[0].clone();
        Ok(Routine { signature, contract, layouts, code: Executable::new(code).map_err(diagnostic)?, host })
    }
}

impl Routine {
    /// Adds the steps of a call to `program`. The `grid` of loops is `[1; 3]`. A view must fit its slot and have the
    /// strides that its parameter's type fixes, and one that is written must be of a temporary.
    pub fn append(&self, program: &mut Program, grid: [u32; 3], operands: &[Operand]) -> Result {
        let Self { signature: signature @ Signature { name, parameters, .. }, contract, code, .. } = self;
        let has_memref = || parameters.iter().any(|parameter| matches!(parameter, Parameter::MemRef(..)));
        let is_loops = || self.host.is_some() || !contract.reads_grid && has_memref();
        ensure!(grid == [1; 3] || !is_loops(), "`@{name}` is loops, so it takes no grid");
        for (position, (layout, operand)) in self.layouts.iter().zip(operands).enumerate() {
            if let Some((axis, wanted, given)) = operand.as_view().and_then(|view| layout.mismatch(view)) {
                bail!("argument {position} of `{name}` must have the stride {wanted} along axis {axis}, not {given}");
            }
        }
        match &self.host {
            Some(host) => {
                program.admit(signature, Some(contract), operands).map_err(diagnostic)?;
                host.rehearse(code, operands)?.append(program, code, operands)
            }
            None => {
                let kernel = code.kernels().iter().position(|kernel| kernel.name == *name);
                let kernel = kernel.ok_or_else(|| diagnostic(format!("there is no kernel `{name}`")))?;
                program.launch(code, kernel, grid, operands).map_err(diagnostic)
            }
        }
    }
}

/// What the type of a parameter says of its strides.
enum Layout {
    RowMajor,
    /// Each may be [`DYNAMIC`]. A pointer has none.
    Strided(Vec<i64>),
}

impl Layout {
    fn of(ty: Type) -> Self {
        match ty.kind() {
            TypeKind::MemRef { layout: None, .. } => Self::RowMajor,
            _ => Self::Strided(ty.strides().unwrap_or_default().0),
        }
    }

    /// An axis along which `view` has a wrong stride that matters, the right stride, and its own.
    fn mismatch(&self, view: &View) -> Option<(usize, i64, i64)> {
        let mut inner = 1i64;
        view.shape.iter().zip(&view.strides).enumerate().rev().find_map(|(axis, (&size, &given))| {
            let wanted = match self {
                Self::RowMajor => inner,
                Self::Strided(strides) => *strides.get(axis).filter(|&&stride| stride != DYNAMIC)?,
            };
            inner = inner.saturating_mul(size as i64);
            (size > 1 && given as i64 != wanted && !view.shape.contains(&0)).then_some((axis, wanted, given as i64))
        })
    }
}

/// `affine-to-gpu` otherwise takes each memref of an entry for a whole allocation.
fn assume_no_alignment(module: &mut Ir, signature: &Signature) -> Result {
    module.for_each_child(false, |function| {
        if function.symbol_name(function.root()) == Some(Name::new(&signature.name)) {
            for (position, (parameter, &divisor)) in signature.parameters.iter().zip(&signature.divisors).enumerate() {
                if let Parameter::MemRef(..) = parameter {
                    function.set_parameter_attr(position, tile::DIVISIBILITY, Attr::int(Type::I64, divisor as i64));
                }
            }
        }
        Ok(())
    })
}
