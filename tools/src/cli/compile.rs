//! `tegula compile`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use tegula_ir::{Registry, Result, bail, ensure};
use tegula_passes::loops::schedule::Schedule;
use tegula_runtime::Bundle;
use tegula_service::Options;

use super::bundle::Contents;
use super::library::Members;
use super::schedule::ScheduleFlags;
use super::{GpuFlags, ProgramFlags, batch, create_folder, given_for_compiling, wrong_usage};
use crate::console::{self, Input, Source, diagnostic};
use crate::template::Template;
use crate::{Compiler, Entry, Library, Stage, Target};

const NO_TARGET: &str = "name a machine to compile for, as in `--target cpu`";

/// Compiles files to a bundle, a shared library, assembly, PTX or any stage on the way
#[derive(Args)]
pub(super) struct Flags {
    /// Tegula's IR or Triton's TTIR, at any stage, or a bundle for `--emit library`; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The machine to compile for; a bundle or a library may be for several, with commas between them. A library
    /// takes all those of a bundle by default
    #[arg(long = "target", value_name = "TARGET", required_unless_present = "emit", value_delimiter = ',')]
    targets: Vec<Target>,
    /// What to write; by default `asm` for a CPU and `ptx` for a GPU
    #[arg(long)]
    emit: Option<Emit>,
    /// The file to write, or the folder if there are several, or one `libNAME.so`; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// How many files or targets to compile at once, and how many back ends to use; by default, one for each core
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
    Bundle,
    Library,
}

/// What is made of each file.
#[derive(Clone, Copy, PartialEq)]
enum Product {
    Text(Stage),
    Bundle,
    /// A part of the one library.
    Member,
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    let planned = product(flags).and_then(|(product, extension)| Ok((product, output_paths(flags, extension)?)));
    let (product, outputs) = match planned {
        Ok(planned) => planned,
        Err(message) => return wrong_usage(message),
    };
    let target = flags.targets.first().copied().unwrap_or(Target::Cpu);
    let compiler = flags.program.compiler(registry, target).with_options(flags.gpu.options());
    let members = Members::default();
    let status = batch::compile(&flags.files, flags.jobs, &compiler, |compiler, position, input| {
        if product == Product::Member && input.is_bundle() {
            return choose_codes(flags, input).map(|bundle| members.add(position, input.name(), bundle));
        }
        let source = &input.clone().into_source()?;
        let bytes = match product {
            Product::Text(stage) => compile(registry, flags, compiler, source, stage)?.into_bytes(),
            Product::Bundle => bundle(registry, flags, compiler, source)?.to_bytes(),
            Product::Member => {
                return bundle(registry, flags, compiler, source)
                    .map(|bundle| members.add(position, input.name(), bundle));
            }
        };
        if flags.files.len() > 1 {
            create_folder(&flags.output)?;
        }
        console::write(&outputs[position], &bytes)
    });
    match product {
        Product::Member if status == ExitCode::SUCCESS => console::finish(members.link(&flags.output), None),
        _ => status,
    }
}

/// What the flags ask for, and the extension of its files.
fn product(flags: &Flags) -> Result<(Product, &'static str), String> {
    if flags.targets.is_empty() && flags.emit != Some(Emit::Library) {
        return Err(NO_TARGET.into());
    }
    let has_gpu = flags.targets.iter().any(|target| target.is_gpu());
    if let Some(flag) = flags.gpu.given().filter(|_| !has_gpu) {
        return Err(format!("`{flag}` needs a GPU target, such as `sm_80`"));
    }
    let (stage, extension) = match (flags.emit, has_gpu) {
        (Some(Emit::Bundle), _) if console::is_dash(&flags.output) && io::stdout().is_terminal() => {
            return Err("a bundle is binary, and is not written to a terminal; give `-o FILE`".into());
        }
        (Some(Emit::Bundle), _) => return Ok((Product::Bundle, "bundle")),
        (Some(Emit::Library), _) if Library::names(&flags.output).is_none() => {
            return Err("`--emit library` needs the name of a shared library, such as `-o libkernels.so`".into());
        }
        (Some(Emit::Library), _) => return Ok((Product::Member, "so")),
        _ if flags.targets.iter().any(|&target| target != flags.targets[0]) => {
            return Err("several targets need `--emit bundle` or `--emit library`".into());
        }
        (Some(Emit::Affine), true) => return Err("`--emit affine` needs a CPU target, such as `cpu`".into()),
        (Some(Emit::Gpu | Emit::Threads | Emit::Ptx), false) => {
            return Err("`--emit gpu`, `threads` and `ptx` need a GPU target, such as `sm_80`".into());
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
    Ok((Product::Text(stage), extension))
}

fn output_paths(flags: &Flags, extension: &str) -> Result<Vec<PathBuf>, String> {
    if flags.files.len() == 1 || flags.emit == Some(Emit::Library) {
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

fn bundle(registry: &Registry, flags: &Flags, compiler: &Compiler, source: &Source) -> Result<Bundle> {
    let Flags { files, targets, jobs, program, schedule, .. } = flags;
    ensure!(!targets.is_empty(), "`{}` is not a bundle, so {NO_TARGET}", source.name);
    // The files that are in progress share the jobs.
    let threads = (jobs.unwrap_or_else(|| Options::default().workers).get() / files.len()).max(1);
    let (module, template) = (program.parse(registry, source)?, &Template::read(source)?);
    let (constants, entry) = (&program.definitions.values(template)?, program.entry.as_deref());
    Contents { registry, template, constants, targets, entry, schedule, threads }.compile(compiler, module)
}

/// The codes of a bundle that the flags ask for.
fn choose_codes(flags: &Flags, input: &Input) -> Result<Bundle> {
    let name = input.name();
    if let Some(flag) = given_for_compiling(&flags.program, &flags.schedule, &flags.gpu) {
        bail!("`{flag}` cannot change `{name}`, which is compiled already");
    }
    let choose = |mut bundle: Bundle| {
        if let Some(entry) = &flags.program.entry {
            bundle = bundle.for_entry(entry)?;
        }
        let mut parts = flags.targets.iter().map(|target| bundle.clone().for_target(&target.to_string()));
        let Some(first) = parts.next() else { return Ok(bundle) };
        parts.try_fold(first?, |all, part| all.merge(part?))
    };
    choose(input.to_bundle()?).map_err(|cause| diagnostic(format!("cannot link `{name}`: {cause}")))
}
