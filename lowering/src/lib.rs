//! The back end: low-level MLIR text to native code or PTX.
//!
//! Tegula has already tiled, fused and vectorised the program. Here MLIR only converts it to the `llvm` and `nvvm`
//! dialects (`mlir`), and LLVM cleans up, selects instructions and allocates registers (`llvm`).
//!
//! ```text
//! text ─► parse ─► prepare ─► convert ─► translate ─► add the entry ─► optimise ─► object | assembly | PTX
//! ```

#![allow(unsafe_code, reason = "MLIR and LLVM are reached through their C APIs")]

mod llvm;
mod log;
mod mlir;
mod toolchain;
mod worker;

use melior::Context;
use tegula_service::{Emit, Request, Target};

use crate::llvm::Machine;
use crate::log::{Log, Reported};
pub use crate::worker::main;

fn generate(request: &Request, context: &Context, machine: &Machine, log: &Log) -> Result<Vec<u8>, Reported> {
    let mut source = mlir::parse(context, &request.mlir, log)?;
    let module = match &request.target {
        Target::Cpu { tune, .. } => {
            mlir::convert_for_cpu(&mut source, log)?;
            let module = llvm::Module::translate(source.as_operation(), machine, log)?;
            llvm::finish_for_cpu(&module, request.entry.as_deref(), tune.as_deref(), log)?;
            module.optimize(machine);
            module
        }
        Target::Gpu { .. } if request.emit == Emit::Object => {
            return Err(log.error("GPU code is emitted as PTX or LLVM IR, not as an object"));
        }
        Target::Gpu { .. } => {
            let module = llvm::Module::translate(mlir::convert_for_gpu(&mut source, log)?, machine, log)?;
            module.optimize(machine);
            llvm::check_stands_alone(&module, log)?;
            module
        }
        _ => unreachable!("there is no machine for any other target"),
    };
    machine.emit(&module, request.emit, log)
}
