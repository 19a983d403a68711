//! The little shell that runs a `RUN:` line.
//!
//! ```text
//! line    = pipe ("&&" pipe)*
//! pipe    = command ("|" command)*
//! command = ("not" "--crash"?)? (word | ("<" | ">" | ">>" | "2>") word | "2>&1")+
//! ```
//!
//! Words are quoted as in `sh`, but nothing is expanded except `%s`, `%S`, `%t` and `%%`. Every command of a pipe must
//! succeed. They run one after another and talk through files, which unlike pipes cannot fill up.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{fs, mem};

use tempfile::TempDir;

use super::{Outcome, Tools};

/// The longest come first.
const OPERATORS: [&str; 10] = ["2>&1", "2>", "&&", "||", ">>", "|", ">", "<", "&", ";"];

#[derive(PartialEq)]
enum Token {
    Word(String),
    Operator(&'static str),
}

/// The surroundings of one test.
pub(super) struct Shell<'a> {
    folder: PathBuf,
    file_name: String,
    /// `%t`, which is inside `_scratch` so that `%t.mlir` is too.
    temporary: String,
    _scratch: TempDir,
    tools: &'a Tools,
}

impl<'a> Shell<'a> {
    pub(super) fn new(file: &Path, lines: &[String], tools: &'a Tools) -> io::Result<Self> {
        let (scratch, mut folder) = (tempfile::tempdir()?, std::path::absolute(file)?);
        let temporary = scratch.path().join("t").to_string_lossy().into_owned();
        let mentions = |text| lines.iter().any(|line| line.contains(text));
        if mentions("%t/") && !mentions("mkdir") {
            fs::create_dir(&temporary)?;
        }
        folder.pop();
        let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { folder, file_name, temporary, _scratch: scratch, tools })
    }

    /// Runs a line. Gives, for each pipe, the output of its last command and then the errors of all.
    pub(super) fn run(&self, line: &str) -> Outcome<String> {
        let tokens = tokens(line)?;
        let pipes = tokens.split(|token| *token == Token::Operator("&&")).map(|pipe| self.run_pipe(pipe));
        Ok(pipes.collect::<Outcome<String>>()?.replace(&self.temporary, "%t"))
    }

    fn run_pipe(&self, pipe: &[Token]) -> Outcome<String> {
        let (mut piped, errors) = (scratch_file()?, scratch_file()?);
        for command in pipe.split(|token| *token == Token::Operator("|")) {
            let mut input = mem::replace(&mut piped, scratch_file()?);
            input.rewind().map_err(|cause| cause.to_string())?;
            if let Err(failure) = self.run_command(command, [input, duplicate(&piped)?, duplicate(&errors)?]) {
                return Err(format!("{failure}\n{}{}", contents(piped)?, contents(errors)?));
            }
        }
        Ok(contents(piped)? + &contents(errors)?)
    }

    fn run_command(&self, mut tokens: &[Token], [mut input, mut output, mut errors]: [File; 3]) -> Outcome {
        let mut words = Vec::new();
        while let Some(token) = tokens.split_off_first() {
            let mut target = || match tokens.split_off_first() {
                Some(Token::Word(name)) => Ok(self.folder.join(self.substitute(name))),
                _ => Err("a redirection has no file".to_owned()),
            };
            match token {
                Token::Word(word) => words.push(self.substitute(word)),
                Token::Operator("<") => input = open(&target()?, File::options().read(true))?,
                Token::Operator(">") => {
                    output = open(&target()?, File::options().write(true).create(true).truncate(true))?
                }
                Token::Operator(">>") => output = open(&target()?, File::options().append(true).create(true))?,
                Token::Operator("2>") => {
                    errors = open(&target()?, File::options().write(true).create(true).truncate(true))?
                }
                Token::Operator("2>&1") => errors = duplicate(&output)?,
                Token::Operator(other) => return Err(format!("the operator `{other}` is not supported")),
            }
        }
        let (is_expected, words): (fn(ExitStatus) -> bool, _) = match &words[..] {
            [not, crash, rest @ ..] if not == "not" && crash == "--crash" => (has_crashed, rest),
            [not, rest @ ..] if not == "not" => (|status| !status.success() && !has_crashed(status), rest),
            all => (|status| status.success(), all),
        };
        let [program, arguments @ ..] = words else { return Err("a command is missing".into()) };
        let mut command =
            self.tools.command(program, &self.folder).ok_or_else(|| format!("cannot find `{program}`"))?;
        match command.args(arguments).stdin(input).stdout(output).stderr(errors).status() {
            Ok(status) if is_expected(status) => Ok(()),
            Ok(status) => Err(format!("`{program}` ended with {status}")),
            Err(cause) => Err(format!("cannot run `{program}`: {cause}")),
        }
    }

    fn substitute(&self, word: &str) -> String {
        let (mut expanded, mut characters) = (String::new(), word.chars().peekable());
        while let Some(character) = characters.next() {
            match characters.next_if(|&next| character == '%' && "sSpt%".contains(next)) {
                Some('s') => expanded += &self.file_name,
                Some('S' | 'p') => expanded.push('.'),
                Some('t') => expanded += &self.temporary,
                _ => expanded.push(character),
            }
        }
        expanded
    }
}

/// Whether a program died of a signal or a panic, which `not` must never pass off as a diagnostic.
fn has_crashed(status: ExitStatus) -> bool {
    const PANIC: i32 = 101;
    status.code().is_none_or(|code| code == PANIC)
}

fn tokens(line: &str) -> Outcome<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator));
        let (text, after) = rest.split_at(operator.map_or_else(|| word_length(rest), str::len));
        tokens.push(match operator {
            Some(operator) => Token::Operator(operator),
            // The empty quotes keep a leading `#` from starting a comment.
            None => Token::Word(shlex::split(&format!("''{text}")).ok_or("a quote is not closed")?.concat()),
        });
        rest = after.trim_start();
    }
    Ok(tokens)
}

/// The distance to the first space or operator that is not quoted or escaped.
fn word_length(text: &str) -> usize {
    let (mut quote, mut characters) = (None, text.char_indices());
    while let Some((offset, character)) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '"' | '\'') => quote = Some(character),
            (None, _) if character.is_whitespace() || "|&<>;".contains(character) => return offset,
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
    }
    text.len()
}

fn open(path: &Path, options: &OpenOptions) -> Outcome<File> {
    options.open(path).map_err(|cause| format!("cannot open `{}`: {cause}", path.display()))
}

fn scratch_file() -> Outcome<File> {
    tempfile::tempfile().map_err(|cause| format!("cannot create a temporary file: {cause}"))
}

fn duplicate(file: &File) -> Outcome<File> {
    file.try_clone().map_err(|cause| cause.to_string())
}

fn contents(mut file: File) -> Outcome<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(|cause| cause.to_string())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
