//! A test runner for `.mlir` files that say how to run themselves.
//!
//! ```text
//! // RUN: tegula-opt %s --cse | tegula run - --device interp
//! // RUN: not tegula-opt %s --no-such-pass
//! ```
//!
//! Each file is one test. Its commands run in its folder, and all that they print is held as an `insta` snapshot in
//! the `.snap` file beside it; `INSTA_UPDATE=always` accepts a change. `%s` is the file, and `%t` an empty folder. A
//! command must succeed, or after `not` exit with the status 1 or 2. A line that ends in `\` goes on in the next
//! `RUN:` line. Words are quoted as in a shell, but `|` is the only operator.
//!
//! A tool whose name ends in `-opt` gets `--verify-roundtrip`, so every test also tests the printer and the parser.
//!
//! A test target with `harness = false` needs only:
//!
//! ```text
//! fn main() -> ExitCode {
//!     tegula::lit::main("test/lit".as_ref(), &[("poly-opt", env!("CARGO_BIN_EXE_poly-opt").as_ref())])
//! }
//! ```

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::{fs, io};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::console;

type Tools = BTreeMap<String, PathBuf>;

/// Runs the tests under `folder` that the process's arguments select. `tools` gives the path of each program that they
/// name; any other is looked for on `PATH`.
pub fn main(folder: &Path, tools: &[(&str, &Path)]) -> ExitCode {
    let tools: Tools = tools.iter().map(|&(name, path)| (name.into(), path.into())).collect();
    let (folder, mut files) = (std::path::absolute(folder).unwrap_or_else(|_| folder.into()), Vec::new());
    if let Err(cause) = find_tests(&folder, &mut files) {
        return console::finish(Err(console::diagnostic(format!("cannot read `{}`: {cause}", folder.display()))), None);
    }
    files.sort();
    let trial = |file: PathBuf| {
        let (name, tools) = (file.strip_prefix(&folder).unwrap_or(&file).display().to_string(), tools.clone());
        Trial::test(name, move || run_test(&file, &tools))
    };
    libtest_mimic::run(&Arguments::from_args(), files.into_iter().map(trial).collect()).exit_code()
}

fn find_tests(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_tests(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "mlir" || extension == "ttir") {
            files.push(path);
        }
    }
    Ok(())
}

fn run_test(file: &Path, tools: &Tools) -> Result<(), Failed> {
    let (Some(folder), Some(name), Some(stem)) = (file.parent(), file.file_name(), file.file_stem()) else {
        unreachable!("the file was found in a folder")
    };
    let temporary = tempfile::tempdir()?;
    let test = Test { folder, name: &name.to_string_lossy(), temporary: &temporary.path().to_string_lossy(), tools };
    let mut transcript = String::new();
    for line in run_lines(&fs::read_to_string(file)?)? {
        transcript += &format!("$ {line}\n{}\n", test.run_line(&line)?.replace(test.temporary, "%t"));
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(stem.to_string_lossy().into_owned(), transcript));
    Ok(())
}

fn run_lines(text: &str) -> Result<Vec<String>, Failed> {
    let commands = text.lines().filter_map(|line| line.trim_start_matches('\u{feff}').trim().strip_prefix("// RUN:"));
    let joined = commands.map(str::trim).collect::<Vec<_>>().join("\n").replace("\\\n", "");
    if joined.is_empty() {
        Err("the file has no `// RUN:` line".into())
    } else {
        Ok(joined.lines().map(Into::into).collect())
    }
}

struct Test<'a> {
    folder: &'a Path,
    name: &'a str,
    temporary: &'a str,
    tools: &'a Tools,
}

impl Test<'_> {
    /// Runs one pipe of commands, and gives the output of its last and then the errors of all.
    fn run_line(&self, line: &str) -> Result<String, Failed> {
        let words = shlex::split(line).ok_or_else(|| format!("a quote is not closed in `{line}`"))?;
        let (mut piped, mut errors) = (Vec::new(), String::new());
        for command in words.split(|word| word == "|") {
            let (statuses, program, arguments) = match command {
                [not, program, arguments @ ..] if not == "not" => (1..=2, program, arguments),
                [program, arguments @ ..] => (0..=0, program, arguments),
                [] => return Err(format!("a command is missing in `{line}`").into()),
            };
            let Output { status, stdout, stderr } =
                self.run(program, arguments, &piped).map_err(|cause| format!("cannot run `{program}`: {cause}"))?;
            errors += &String::from_utf8_lossy(&stderr);
            if !status.code().is_some_and(|code| statuses.contains(&code)) {
                return Err(format!("$ {line}\n`{program}` ended with {status}\n{errors}").into());
            }
            piped = stdout;
        }
        Ok(String::from_utf8_lossy(&piped).into_owned() + &errors)
    }

    fn run(&self, program: &str, arguments: &[String], input: &[u8]) -> io::Result<Output> {
        // A file, unlike a pipe, cannot fill up while the command's output waits to be read.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let tool = self.tools.get(program);
        Command::new(tool.map_or(Path::new(program), PathBuf::as_path))
            .args((tool.is_some() && program.ends_with("-opt")).then_some("--verify-roundtrip"))
            .args(arguments.iter().map(|word| word.replace("%s", self.name).replace("%t", self.temporary)))
            .current_dir(self.folder)
            .stdin(stdin)
            .output()
    }
}
