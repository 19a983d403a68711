//! Scripts that make a shell complete a tool's commands and flags.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Command, ValueEnum};
use clap_complete::aot;

use crate::console;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// Prints the script for `command`, under the name that it was started by: a driver of another project has its own.
pub(crate) fn print(shell: Shell, command: &Command) -> ExitCode {
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    let name = program.file_name().and_then(|name| name.to_str()).unwrap_or(command.get_name());
    let generator = match shell {
        Shell::Bash => aot::Shell::Bash,
        Shell::Zsh => aot::Shell::Zsh,
        Shell::Fish => aot::Shell::Fish,
    };
    let mut script = Vec::new();
    aot::generate(generator, &mut visible(command, name), name, &mut script);
    console::finish(console::write("-".as_ref(), &script), None)
}

/// The generators would offer hidden subcommands too.
fn visible(command: &Command, name: &str) -> Command {
    let subcommands = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned();
    let top = Command::new(name.to_owned()).version(env!("CARGO_PKG_VERSION"));
    top.args(command.get_arguments().cloned()).subcommands(subcommands)
}
