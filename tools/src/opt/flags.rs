//! The command line: fixed flags, and one for each pass in the registry.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches, Parser, builder::BoolishValueParser};
use tegula_ir::{Diagnostic, Pass, Pipeline, Registry, Result};

/// Reads IR, runs passes on it in the order given, and prints it.
#[derive(Parser)]
#[command(name = "tegula-opt", version, args_override_self = true)]
pub(super) struct Flags {
    /// The file to read; `-` is standard input
    #[arg(default_value = "-", value_name = "FILE")]
    pub(super) input: PathBuf,
    /// The file to write; `-` is standard output
    #[arg(short, default_value = "-", value_name = "OUT")]
    pub(super) output: PathBuf,
    #[command(flatten)]
    pub(super) definitions: crate::template::Definitions,
    /// Passes to run, such as `builtin.module(inline,func.func(cse))`
    #[arg(long, short, value_name = "PIPELINE")]
    pass_pipeline: Vec<String>,
    /// Print the passes that will run, with named pipelines expanded
    #[arg(long)]
    pub(super) dump_pass_pipeline: bool,
    /// Handle the pieces between `// -----` lines separately
    #[arg(long)]
    pub(super) split_input_file: bool,
    /// Succeed if the errors are those that `// expected-error {{text}}` comments name
    #[arg(long)]
    pub(super) verify_diagnostics: bool,
    /// Verify the IR after each pass, and not only at the end
    #[arg(long, action = ArgAction::Set, value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    pub(super) verify_each: bool,
    /// Check that the input and each pass's output print and parse back the same, in custom and generic form
    #[arg(long)]
    pub(super) verify_roundtrip: bool,
    /// Run each function before and after each pass, and stop at the first pass that changes what one does
    #[arg(long)]
    pub(super) check_semantics: bool,
    #[command(flatten)]
    pub(super) checking: crate::check::Options,
    /// Accept ops, types and attributes of unknown dialects
    #[arg(long)]
    pub(super) allow_unregistered_dialect: bool,
    /// Print every op in generic form
    #[arg(long)]
    pub(super) mlir_print_op_generic: bool,
    /// Print locations
    #[arg(long)]
    pub(super) mlir_print_debuginfo: bool,
    /// Print locations and attributes in place, with no aliases, as Tegula always does
    #[arg(long)]
    mlir_print_local_scope: bool,
    /// Print the whole module around a pass, as Tegula always does
    #[arg(long)]
    mlir_print_ir_module_scope: bool,
    /// Print the IR to standard error before these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    pub(super) mlir_print_ir_before: Vec<String>,
    /// Print the IR to standard error before each pass
    #[arg(long)]
    pub(super) mlir_print_ir_before_all: bool,
    /// Print the IR to standard error after each pass
    #[arg(long)]
    pub(super) mlir_print_ir_after_all: bool,
    /// Print the IR to standard error after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    pub(super) mlir_print_ir_after: Vec<String>,
    /// Print the IR after a pass only if the pass changed it
    #[arg(long)]
    pub(super) mlir_print_ir_after_change: bool,
    /// Print how many ops of each name each pass added or removed
    #[arg(long)]
    pub(super) mlir_pass_statistics: bool,
    /// Where to write the reproducer if a pass panics; by default a new temporary file
    #[arg(long, value_name = "FILE")]
    pub(super) mlir_pass_pipeline_crash_reproducer: Option<PathBuf>,
    /// Print the time that each pass took
    #[arg(long)]
    pub(super) mlir_timing: bool,
    /// Use one thread
    #[arg(long)]
    pub(super) mlir_disable_threading: bool,
    /// List the dialects
    #[arg(long)]
    pub(super) show_dialects: bool,
    /// Write a reference of the ops and passes to a folder, in Markdown
    #[arg(long, value_name = "FOLDER")]
    pub(super) write_reference: Option<PathBuf>,
    /// Print a script that makes a shell complete these flags and passes
    #[arg(long, value_name = "SHELL")]
    pub(super) completions: Option<crate::completions::Shell>,
}

impl Flags {
    pub(super) fn command_with_passes(registry: &Registry) -> Command {
        Self::command().args(registry.passes().map(pass_flag))
    }

    /// Reads the process's arguments, and the passes that they name. As clap does, it exits on a wrong flag.
    pub(super) fn parse(registry: &Registry) -> (Self, Result<Pipeline>) {
        let command = Self::command_with_passes(registry);
        let arguments: Vec<_> = std::env::args_os().map(|argument| with_two_dashes(argument, &command)).collect();
        let matches = command.get_matches_from(arguments);
        let flags = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let pipeline = flags.check_dumped_passes(registry).and_then(|()| pipeline(registry, &matches));
        (flags, pipeline)
    }

    /// A name that is no pass's would silently print nothing.
    fn check_dumped_passes(&self, registry: &Registry) -> Result {
        let passes = || registry.passes().filter(|pass| !pass.is_pipeline()).map(Pass::name);
        let mut names = self.mlir_print_ir_before.iter().chain(&self.mlir_print_ir_after);
        names.find(|name| !passes().any(|pass| pass == *name)).map_or(Ok(()), |name| {
            Err(Diagnostic::new(format!("cannot print the IR around `{name}`: it is no pass")).suggest(name, passes()))
        })
    }
}

fn pass_flag(pass: &'static Pass) -> Arg {
    let summary = pass.doc().split("\n\n").next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let mut details = pass.doc().trim().to_owned();
    for option in pass.options() {
        let default = option.default().map(|value| format!(" [default: {value}]")).unwrap_or_default();
        details += &format!("\n  {}={}  {}{default}", option.name(), option.placeholder(), option.doc().trim());
    }
    let flag = Arg::new(flag_id(pass)).long(pass.name()).help(summary).long_help(details).value_name("OPTIONS");
    let flag = flag.action(ArgAction::Append).num_args(0..=1).require_equals(true).default_missing_value("");
    flag.help_heading(if pass.is_pipeline() { "Pipelines" } else { "Passes" })
}

fn flag_id(pass: &Pass) -> String {
    format!("pass {}", pass.name())
}

/// LLVM's tools take `-cse` for `--cse`, and many scripts rely on that.
fn with_two_dashes(argument: OsString, command: &Command) -> OsString {
    let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
    let is_known = |name| command.get_arguments().any(|flag| flag.get_long() == Some(name));
    // A misspelt name gets two dashes as well, and so a suggestion. Only `-oFILE` is a short flag and its value.
    let is_word = |name: &str| name.len() > 1 && name.starts_with(|c: char| c.is_ascii_lowercase() && c != 'o');
    let is_long = name.is_some_and(|name| is_known(name) || is_word(name));
    if is_long { format!("-{}", argument.display()).into() } else { argument }
}

fn pipeline(registry: &Registry, matches: &ArgMatches) -> Result<Pipeline> {
    let uses = |id: &str| {
        let values = matches.get_many::<String>(id).into_iter().flatten().cloned();
        matches.indices_of(id).into_iter().flatten().zip(values).collect::<Vec<_>>()
    };
    let mut steps = uses("pass_pipeline");
    for pass in registry.passes() {
        steps.extend(
            uses(&flag_id(pass)).into_iter().map(|(index, options)| (index, format!("{}{{{options}}}", pass.name()))),
        );
    }
    steps.sort();
    let mut pipeline = Pipeline::default();
    for (_, text) in steps {
        pipeline.append(Pipeline::parse(registry, &text)?);
    }
    Ok(pipeline)
}
