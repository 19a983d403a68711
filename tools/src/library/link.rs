//! Runs the system's C compiler on a library's parts.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tegula_ir::{Diagnostic, Location, Result, bail};
use tempfile::TempDir;

use super::function::Interface;
use super::{object, tables};
use crate::console::diagnostic;

/// The name and the text of each file.
type Sources = &'static [(&'static str, &'static str)];

macro_rules! sources {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("support/", $name)))),*] };
}

const COMMON: Sources = sources!("interface.h" "checks.h" "checks.c" "directives.c");
const CPU: Sources =
    sources!("cpu.h" "features.c" "grid.c" "heap.c" "helpers.c" "loops.c" "pool.c" "print.c" "workspace.c");
const CUDA: Sources = sources!("driver.h" "cuda.c" "driver.c" "tensor_map.c");

/// Every symbol must be found now, and the stack is not executable whatever an object says.
const OPTIONS: &str = "-std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -shared -pthread \
    -Wl,-z,defs,-z,noexecstack,-z,relro,-z,now,--as-needed";

pub(super) fn support_sources() -> impl Iterator<Item = &'static str> {
    [COMMON, CPU, CUDA].into_iter().flatten().map(|&(_, text)| text)
}

/// The contents of the library.
pub(super) fn link(interface: &Interface, header: &str) -> Result<Vec<u8>> {
    let architecture = architecture(interface)?;
    let mut parts = Parts::new()?;
    parts.add("library.h", header)?;
    parts.add("tables.c", tables::source(interface, architecture)?)?;
    for (number, code) in interface.cpu_codes().enumerate() {
        let blame = |cause| diagnostic(format!("cannot link the code of `{}`: {cause}", code.signature.name));
        parts.add(&format!("code{number}.o"), object::rename(&code.object, number).map_err(blame)?)?;
    }
    for (sources, is_needed) in [(COMMON, true), (CPU, architecture.is_some()), (CUDA, interface.has_cuda())] {
        sources.iter().filter(|_| is_needed).try_for_each(|(name, text)| parts.add(name, text))?;
    }
    let own = ["last_error"].into_iter().chain(interface.has_cuda().then_some("cuda_unload"));
    let own = own.map(|name| format!("{}_{name}", interface.prefix));
    let exports: Vec<_> = own.chain(interface.functions.iter().map(|function| function.identifier.clone())).collect();

    let compiler = CCompiler::find()?;
    architecture.map_or(Ok(()), |architecture| compiler.check_for(architecture))?;
    parts.link(&compiler, interface.file, &exports)
}

/// That of all the CPU codes, if there are any.
fn architecture<'b>(interface: &Interface<'b>) -> Result<Option<&'b str>> {
    let mut architectures = interface.cpu_codes().map(|code| &*code.architecture);
    let Some(first) = architectures.next() else { return Ok(None) };
    match architectures.find(|&other| other != first) {
        Some(other) => Err(diagnostic(format!("one library cannot hold code for both {first} and {other}"))
            .help("make a library for each")),
        None => Ok(Some(first)),
    }
}

/// The files to compile and link, in a folder of their own.
struct Parts {
    folder: TempDir,
    inputs: Vec<PathBuf>,
}

impl Parts {
    fn new() -> Result<Self> {
        let folder =
            tempfile::tempdir().map_err(|cause| diagnostic(format!("cannot make a folder to link in: {cause}")));
        Ok(Self { folder: folder?, inputs: Vec::new() })
    }

    fn add(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result {
        let path = self.folder.path().join(name);
        fs::write(&path, contents).map_err(|cause| failure("write", &path, &cause))?;
        self.inputs.extend((name.ends_with(".c") || name.ends_with(".o")).then_some(path));
        Ok(())
    }

    fn link(mut self, compiler: &CCompiler, soname: &str, exports: &[String]) -> Result<Vec<u8>> {
        self.add("exports", format!("{{ global: \"{}\"; local: *; }};", exports.join("\"; \"")))?;
        let [script, output] = ["exports", "output.so"].map(|name| self.folder.path().join(name));
        let mut command = compiler.command();
        command.args(OPTIONS.split_whitespace()).args(&self.inputs).args(["-lm", "-ldl", "-o"]).arg(&output);
        // Unlike `-Wl`, this does not split a name at its commas.
        command
            .args(["-Xlinker", "-soname", "-Xlinker", soname, "-Xlinker", "--version-script", "-Xlinker"])
            .arg(script);
        compiler.run(&mut command)?;
        fs::read(&output).map_err(|cause| failure("read", &output, &cause))
    }
}

fn failure(action: &str, path: &Path, cause: &std::io::Error) -> Diagnostic {
    diagnostic(format!("cannot {action} `{}`: {cause}", path.display()))
}

/// A program that takes GCC's options, and any arguments that go before those.
struct CCompiler(Vec<String>);

impl CCompiler {
    fn find() -> Result<Self> {
        let line = env::var_os("CC").unwrap_or_default().to_string_lossy().into_owned();
        match shlex::split(&line) {
            _ if Path::new(&line).is_file() => Ok(Self(vec![line])),
            Some(words) if words.is_empty() => Ok(Self(vec!["cc".into()])),
            Some(words) => Ok(Self(words)),
            None => bail!("`CC` has a quote that is not closed: {line}"),
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]).stdin(Stdio::null());
        command
    }

    /// What `command` prints, if it succeeds.
    fn run(&self, command: &mut Command) -> Result<String> {
        let name = self.0.join(" ");
        let output = command.output().map_err(|cause| {
            diagnostic(format!("a library is linked by a C compiler, but `{name}` cannot be run: {cause}"))
                .help("install GCC or Clang, or name one in `CC`; `--emit bundle` needs none")
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().into());
        }
        let error = diagnostic(format!("the C compiler `{name}` failed ({})", output.status));
        let complaints = String::from_utf8_lossy(&output.stderr);
        Err(complaints.lines().take(20).fold(error, |error, line| error.note(&Location::Unknown, line)))
    }

    fn check_for(&self, architecture: &str) -> Result {
        let machine = self.run(self.command().arg("-dumpmachine"))?;
        if machine.starts_with(&format!("{architecture}-")) && machine.contains("linux") {
            return Ok(());
        }
        let name = self.0.join(" ");
        Err(diagnostic(format!("the code is for Linux on {architecture}, but `{name}` links for {machine}"))
            .help(format!("name a cross compiler, as in `CC={architecture}-linux-gnu-gcc`")))
    }
}

#[cfg(test)]
mod tests {
    use tegula_runtime::cpu::{C_SYMBOLS, RUNTIME_SYMBOLS};

    use super::*;

    #[test]
    fn the_support_code_has_no_warning_and_every_symbol_that_the_runtime_has() {
        let symbols = [RUNTIME_SYMBOLS, C_SYMBOLS].concat().into_iter().map(|name| object::supplied(name).unwrap());
        let uses = symbols.enumerate().map(|(at, name)| {
            format!("extern char symbol{at} __asm__(\"{name}\"); char *address{at} = &symbol{at};\n")
        });
        let mut parts = Parts::new().unwrap();
        parts.add("uses.c", uses.collect::<String>() + "char tegula_features[64];").unwrap();
        [COMMON, CPU, CUDA].into_iter().flatten().for_each(|(name, text)| parts.add(name, text).unwrap());
        let mut compiler = CCompiler::find().unwrap();
        compiler.0.extend(["-Wall", "-Wextra", "-Werror"].map(String::from));
        parts.link(&compiler, "liball.so", &["address0".into()]).unwrap();
    }
}
