//! `tegula compile`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use tegula_ir::{Registry, Result};
use tegula_passes::loops::schedule::Schedule;

use super::schedule::ScheduleFlags;
use super::{GpuFlags, ProgramFlags, batch, create_folder, unsupported, wrong_usage};
use crate::console::{self, Source};
use crate::{Compiler, Entry, Stage, Target};

/// Compiles files to assembly, PTX or any stage on the way
#[derive(Args)]
pub(super) struct Flags {
    /// Tegula's IR or Triton's TTIR, at any stage; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The machine to compile for
    #[arg(long)]
    target: Target,
    /// What to write; by default `asm` for a CPU and `ptx` for a GPU
    #[arg(long)]
    emit: Option<Emit>,
    /// The file to write, or the folder if there are several; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// How many files to compile at once, and how many back ends to use; by default, one for each core
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    schedule: ScheduleFlags,
    #[command(flatten)]
    gpu: GpuFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    Schedule,
    Tile,
    Affine,
    Gpu,
    Threads,
    Mlir,
    Llvm,
    Asm,
    Ptx,
    #[value(hide = true)]
    Bundle,
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    if let Some(flag) = flags.gpu.given().filter(|_| !flags.target.is_gpu()) {
        return wrong_usage(format!("`{flag}` needs a GPU target, such as `sm_80`"));
    }
    let (stage, extension) = match (flags.emit, flags.target.is_gpu()) {
        (Some(Emit::Bundle), _) => return unsupported("--emit bundle"),
        (Some(Emit::Affine), true) => return wrong_usage("`--emit affine` needs a CPU target, such as `cpu`"),
        (Some(Emit::Gpu | Emit::Threads | Emit::Ptx), false) => {
            return wrong_usage("`--emit gpu`, `threads` and `ptx` need a GPU target, such as `sm_80`");
        }
        (Some(Emit::Schedule), _) => (Stage::Tile, "schedule"),
        (Some(Emit::Tile), _) => (Stage::Tile, "mlir"),
        (Some(Emit::Affine), _) => (Stage::Affine, "mlir"),
        (Some(Emit::Gpu), _) => (Stage::Gpu, "mlir"),
        (Some(Emit::Threads), _) => (Stage::Threads, "mlir"),
        (Some(Emit::Mlir), _) => (Stage::Mlir, "mlir"),
        (Some(Emit::Llvm), _) => (Stage::Llvm, "ll"),
        (None | Some(Emit::Asm | Emit::Ptx), is_gpu) => (Stage::Assembly, if is_gpu { "ptx" } else { "s" }),
    };
    let outputs = match output_paths(flags, extension) {
        Ok(outputs) => outputs,
        Err(message) => return wrong_usage(message),
    };

    let compiler = flags.program.compiler(registry, flags.target).with_options(flags.gpu.options());
    batch::compile(&flags.files, flags.jobs, &compiler, |compiler, position, source| {
        let text = compile(registry, flags, compiler, source, stage)?;
        if flags.files.len() > 1 {
            create_folder(&flags.output)?;
        }
        console::write(&outputs[position], text.as_bytes())
    })
}

fn output_paths(flags: &Flags, extension: &str) -> Result<Vec<PathBuf>, String> {
    if flags.files.len() == 1 {
        return Ok(vec![flags.output.clone()]);
    } else if console::is_dash(&flags.output) {
        return Err("several files need a folder to go to: `-o FOLDER`".into());
    }
    let mut sources = BTreeMap::new();
    let output_path = |file| {
        let output = flags.output.join(Path::file_name(file).unwrap_or_default()).with_extension(extension);
        let (name, is_input) =
            (output.display(), output.canonicalize().is_ok_and(|path| file.canonicalize().ok() == Some(path)));
        match sources.insert(output.clone(), file) {
            Some(other) => Err(format!("both `{}` and `{}` would go to `{name}`", other.display(), file.display())),
            None if is_input => Err(format!("`{name}` would be written over; choose another folder")),
            None => Ok(output),
        }
    };
    flags.files.iter().map(PathBuf::as_path).map(output_path).collect()
}

fn compile(registry: &Registry, flags: &Flags, compiler: &Compiler, source: &Source, stage: Stage) -> Result<String> {
    let mut module = flags.program.parse(registry, source)?;
    let select = |name| Entry::select(registry, &mut module, Some(name));
    let entry = flags.program.entry.as_deref().map(select).transpose()?;
    match (flags.schedule.apply(compiler, &mut module)?, flags.emit) {
        (Some(plan), Some(Emit::Schedule)) => Ok(plan.to_string()),
        (None, Some(Emit::Schedule)) => Ok(compiler.schedule(&mut module, &Schedule::default())?.to_string()),
        _ => compiler.emit(module, stage, entry.as_ref()),
    }
}
