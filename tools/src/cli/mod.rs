//! The `tegula` command.

mod compile;
mod equiv;
mod explore;
mod lit;
mod reduce;
mod run;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Parser};
use tegula_ir::{Diagnostic, Ir, ParseOptions, Registry, Result};

use crate::console::{self, Source};

/// Compiles kernels to native code or PTX, and runs them.
#[derive(Parser)]
#[command(name = "tegula", version)]
enum Command {
    Compile(compile::Flags),
    Explore(explore::Flags),
    Lit(lit::Flags),
    Run(run::Flags),
    Equiv(equiv::Flags),
    Reduce(reduce::Flags),
}

/// Runs the command on the process's arguments, with the dialects and pipelines of `registry`.
pub fn main(registry: Registry) -> ExitCode {
    let command = Command::parse();
    console::on_large_stack(move || match command {
        Command::Compile(flags) => compile::main(&registry, &flags),
        Command::Explore(flags) => explore::main(&registry, &flags),
        Command::Lit(flags) => lit::main(flags),
        Command::Run(flags) => run::main(&registry, &flags),
        Command::Equiv(flags) => equiv::main(&registry, &flags),
        Command::Reduce(flags) => reduce::main(&registry, &flags),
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
}

impl ProgramFlags {
    fn parse(&self, registry: &Registry, source: &Source) -> Result<Ir> {
        let mut module = registry.parse(&source.text, &source.name)?;
        if self.fast_math {
            crate::entry::import(registry, &mut module)?;
            registry.run("fast-math", &mut module)?;
        }
        Ok(module)
    }
}

/// Reads a file that may come from another compiler, with dialects that are not known here.
fn parse_leniently(registry: &Registry, source: &Source) -> Result<Ir> {
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    registry.parse_with(&source.text, &source.name, &options)
}

fn wrong_usage(message: impl Into<String>) -> ExitCode {
    console::report(&Diagnostic::new(message), None);
    console::USAGE.into()
}

fn unsupported(feature: &str) -> ExitCode {
    console::finish(Err(Diagnostic::new(format!("`{feature}` is not supported in this version"))), None)
}

fn create_folder(path: &Path) -> Result {
    fs::create_dir_all(path)
        .map_err(|cause| Diagnostic::new(format!("cannot create the folder `{}`: {cause}", path.display())))
}
