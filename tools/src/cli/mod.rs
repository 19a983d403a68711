//! The `tegula` command.

mod batch;
mod bundle;
mod cache;
mod check_rules;
mod compile;
mod equiv;
mod explore;
mod inspect;
mod library;
mod lit;
mod reduce;
mod run;
mod schedule;

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser};
use tegula_ir::{Diagnostic, Ir, ParseOptions, Registry, Result};

use self::schedule::ScheduleFlags;
use crate::completions::{self, Shell};
use crate::console::{self, Source};
use crate::template::{Definitions, Expansion};
use crate::{Compiler, GpuOptions, Target};

/// Compiles kernels to native code or PTX, and runs them.
#[derive(Parser)]
#[command(name = "tegula", version)]
enum Command {
    Compile(compile::Flags),
    Explore(explore::Flags),
    Inspect(inspect::Flags),
    Lit(lit::Flags),
    Run(run::Flags),
    Tune(run::tune::Flags),
    Cache(cache::Flags),
    Equiv(equiv::Flags),
    Reduce(reduce::Flags),
    CheckRules(check_rules::Flags),
    /// Prints a script that makes a shell complete these commands
    Completions {
        shell: Shell,
    },
    #[command(name = run::tune::runner::child::COMMAND, hide = true)]
    RunCandidates,
}

/// Runs the command on the process's arguments, with the dialects and pipelines of `registry`.
pub fn main(registry: Registry) -> ExitCode {
    let command = Command::parse();
    console::on_large_stack(move || match command {
        Command::Compile(flags) => compile::main(&registry, &flags),
        Command::Explore(flags) => explore::main(&registry, &flags),
        Command::Inspect(flags) => inspect::main(&flags),
        Command::Lit(flags) => lit::main(flags),
        Command::Run(flags) => run::main(&registry, &flags),
        Command::Tune(flags) => run::tune::main(&registry, flags),
        Command::Cache(flags) => cache::main(&flags),
        Command::Equiv(flags) => equiv::main(&registry, &flags),
        Command::Reduce(flags) => reduce::main(&registry, &flags),
        Command::CheckRules(flags) => check_rules::main(&registry, &flags),
        Command::Completions { shell } => completions::print(shell, &Command::command()),
        Command::RunCandidates => run::tune::runner::child::main(&registry),
    })
}

// The flags that decide what program a file stands for.
#[derive(Args)]
struct ProgramFlags {
    /// The function to start in; by default `main`, or the only public one
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Let float arithmetic be contracted, reassociated and approximated; NaN and infinity are still honoured
    #[arg(long)]
    fast_math: bool,
    /// Leave out the equality-saturation pass, to see what it gains
    #[arg(long)]
    no_egraph: bool,
    /// Compile afresh, and store nothing in the cache
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    definitions: Definitions,
}

impl ProgramFlags {
    fn compiler<'r>(&self, registry: &'r Registry, target: Target) -> Compiler<'r> {
        let compiler = Compiler::new(registry, target).with_egraph(!self.no_egraph);
        if self.no_cache { compiler.with_cache(None) } else { compiler }
    }

    fn parse(&self, registry: &Registry, source: &Source) -> Result<Ir> {
        refuse_ptx(source)?;
        self.parse_expansion(registry, &self.definitions.expand(source)?)
    }

    fn parse_expansion(&self, registry: &Registry, expansion: &Expansion) -> Result<Ir> {
        let mut module = expansion.parse(registry, &ParseOptions::default())?;
        if self.fast_math {
            crate::entry::import(registry, &mut module)?;
            registry.run("fast-math", &mut module)?;
        }
        Ok(module)
    }
}

pub(crate) fn refuse_ptx(source: &Source) -> Result {
    if source.is_ptx() {
        let error = Diagnostic::new(format!("`{}` is PTX, which cannot be compiled or interpreted", source.name));
        return Err(error.help("`tegula run` runs it with `--device sim` or `--device cuda`"));
    }
    Ok(())
}

// The flags that decide how a kernel uses a GPU.
#[derive(Args)]
struct GpuFlags {
    /// The warps in a GPU's block; by default, as many as the largest tile calls for
    #[arg(long, value_name = "N")]
    num_warps: Option<NonZeroU32>,
    /// The stages of a GPU's pipelined loops; by default, as many as pay and fit
    #[arg(long, value_name = "N")]
    num_stages: Option<NonZeroU32>,
    /// Do not move views with Hopper's copy engine, which limits their strides and sizes
    #[arg(long)]
    no_bulk_copies: bool,
}

impl GpuFlags {
    fn options(&self) -> GpuOptions {
        let (warps, stages) = (self.num_warps.map(u32::from), self.num_stages.map(u32::from));
        GpuOptions { warps, stages, bulk_copies: !self.no_bulk_copies }
    }

    /// The name of one that was given.
    fn given(&self) -> Option<&'static str> {
        first_given([
            ("--num-warps", self.num_warps.is_some()),
            ("--num-stages", self.num_stages.is_some()),
            ("--no-bulk-copies", self.no_bulk_copies),
        ])
    }
}

/// The name of a flag that was given, and that only the compiler heeds.
fn given_for_compiling(program: &ProgramFlags, schedule: &ScheduleFlags, gpu: &GpuFlags) -> Option<&'static str> {
    let ProgramFlags { fast_math, no_egraph, definitions, .. } = program;
    let passes = [("--fast-math", *fast_math), ("--no-egraph", *no_egraph), ("-D", !definitions.is_empty())];
    gpu.given().or(schedule.given()).or(first_given(passes))
}

fn first_given<const N: usize>(flags: [(&'static str, bool); N]) -> Option<&'static str> {
    flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}

/// Reads a file that may come from another compiler, with dialects that are not known here.
fn parse_leniently(registry: &Registry, source: &Source, definitions: &Definitions) -> Result<Ir> {
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    definitions.expand(source)?.parse(registry, &options)
}

fn wrong_usage(message: impl Into<String>) -> ExitCode {
    console::report(&Diagnostic::new(message), None);
    console::USAGE.into()
}

fn create_folder(path: &Path) -> Result {
    fs::create_dir_all(path)
        .map_err(|cause| Diagnostic::new(format!("cannot create the folder `{}`: {cause}", path.display())))
}
