//! What a client asks of the back end, and what it gets back.

use std::fmt;

/// One module to compile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Request {
    /// Low-level MLIR text. For a GPU it holds exactly one `gpu.module`.
    pub mlir: String,
    /// The machine to compile for.
    pub target: Target,
    /// The form of the code to send back.
    pub emit: Emit,
    /// For a CPU, the function that the added `void tegula_entry(u64 *slots)` calls; what it cannot reach is dropped.
    /// Without one, every function is kept, and the code can be read but not launched.
    pub entry: Option<String>,
}

impl Request {
    /// A request with no entry.
    pub fn new(mlir: impl Into<String>, target: Target, emit: Emit) -> Self {
        Self { mlir: mlir.into(), target, emit, entry: None }
    }

    /// The same request with an [entry](Self::entry).
    pub fn with_entry(self, entry: impl Into<String>) -> Self {
        Self { entry: Some(entry.into()), ..self }
    }
}

/// A machine to compile for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// An x86-64 or AArch64 processor.
    #[non_exhaustive]
    Cpu {
        /// LLVM's target triple, such as `aarch64-unknown-linux-gnu`.
        triple: String,
        /// LLVM's name for the processor, such as `x86-64-v3`; `native` is the host, with all its features.
        name: String,
        /// Features to add or remove, such as `+avx2,-fma`.
        features: String,
        /// Another processor to tune for, which may be `native`. It guides choices, but allows no more instructions.
        tune: Option<String>,
    },
    /// An NVIDIA GPU.
    Gpu {
        /// The compute capability: 80 for `sm_80`, 90 for `sm_90a`.
        capability: u32,
    },
}

impl Target {
    /// The processor that this program runs on.
    pub fn host() -> Self {
        Self::cpu(std::env::consts::ARCH, "native")
    }

    /// The processor that LLVM calls `name`, of the architecture `x86_64` or `aarch64`.
    pub fn cpu(architecture: &str, name: &str) -> Self {
        Self::Cpu { triple: triple(architecture), name: name.into(), features: String::new(), tune: None }
    }

    /// The processor that this program runs on, with only `features` beyond its architecture's baseline.
    #[doc(hidden)]
    pub fn host_with(features: String) -> Self {
        let (architecture, tune) = (std::env::consts::ARCH, Some("native".into()));
        let name = if architecture == "x86_64" { "x86-64" } else { "generic" };
        Self::Cpu { triple: triple(architecture), name: name.into(), features, tune }
    }
}

fn triple(architecture: &str) -> String {
    format!("{architecture}-unknown-linux-gnu")
}

/// The form of compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// LLVM IR text, after optimisation.
    LlvmIr,
    /// Assembly text, which for a GPU is PTX.
    Assembly,
    /// A relocatable ELF object; for a CPU only.
    Object,
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The code, unless the log holds an error.
    pub code: Option<Vec<u8>>,
    /// What MLIR and LLVM had to say.
    pub log: Vec<LogEntry>,
}

impl Reply {
    #[doc(hidden)]
    pub fn new(code: Option<Vec<u8>>, log: Vec<LogEntry>) -> Self {
        Self { code, log }
    }
}

/// One diagnostic of a build log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogEntry {
    /// How grave it is.
    pub severity: Severity,
    /// The place that it is about, if it has one.
    pub location: Option<Location>,
    /// What it says.
    pub message: String,
}

impl LogEntry {
    #[doc(hidden)]
    pub fn new(severity: Severity, location: Option<Location>, message: String) -> Self {
        Self { severity, location, message }
    }
}

/// How grave a [`LogEntry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// There is no code.
    Error,
    /// There is code, but it may not be what was meant.
    Warning,
    /// More about the entry before.
    Note,
}

/// A place in a source file. An op of the request that has no `loc(...)` is placed in the file `-`, the request itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's name.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for LogEntry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        write!(f, "{severity}: {}", self.message)
    }
}
