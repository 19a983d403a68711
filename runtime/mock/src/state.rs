//! What the mock remembers, and what every call goes through.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::env;
use std::fs::File;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use tegula_sim::{Memory, Module, TensorMap};

/// The values of `CUresult` that the mock gives.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Status {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidContext = 201,
    InvalidPtx = 218,
    UnsupportedPtxVersion = 222,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    Assert = 710,
    NotSupported = 801,
    Injected = 4242,
}

/// Why a call fails: with a rule that the caller broke, or through no fault of its own.
pub(crate) struct Failure(pub Status, pub Option<&'static str>);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self(status, None)
    }
}

pub(crate) fn require(holds: bool, status: Status, rule: &'static str) -> Result {
    if holds { Ok(()) } else { Err(Failure(status, Some(rule))) }
}

pub(crate) fn complain(message: &str) {
    eprintln!("mock libcuda: {message}");
}

pub(crate) fn setting(name: &str, default: i32) -> i32 {
    env::var(format!("MOCK_CUDA_{name}")).map_or(default, |value| value.parse().expect("a setting is a number"))
}

pub(crate) fn version() -> i32 {
    setting("VERSION", 13000)
}

pub(crate) fn capability() -> i32 {
    setting("CAPABILITY", 90)
}

pub(crate) fn shared_limit() -> i32 {
    match capability() {
        ..80 => 64 << 10,
        80 => 163 << 10,
        90..120 => 227 << 10,
        _ => 99 << 10,
    }
}

/// What must hold before a call. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Needs {
    Nothing,
    Init,
    Context,
    /// A context in which no kernel has faulted.
    Health,
}

pub(crate) struct Function {
    pub module: u64,
    pub name: String,
    pub dynamic_shared_limit: i32,
}

/// Something that a stream has queued.
pub(crate) type Work = Box<dyn FnOnce(&mut State) -> std::result::Result<(), Status> + Send>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Event {
    Created,
    Queued,
    Happened { clock: u32 },
}

#[derive(Default)]
pub(crate) struct State {
    calls: i32,
    last_handle: u64,
    pub is_initialised: bool,
    pub retains: u32,
    /// How often the primary context has been made. Each has the same handle, and this as its id.
    pub contexts: u64,
    pub fault: Option<Status>,
    pub has_launched: bool,
    pub memory: Memory,
    pub allocations: BTreeMap<u64, usize>,
    pub modules: BTreeMap<u64, Module>,
    pub functions: BTreeMap<u64, Function>,
    pub streams: BTreeSet<u64>,
    pub events: BTreeMap<u64, Event>,
    pub maps: BTreeMap<u64, TensorMap>,
    /// The work of all streams, in the order that it came.
    pub queue: VecDeque<Work>,
    /// A millisecond for each copy and each launch so far.
    pub clock: u32,
}

pub(crate) static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

thread_local! {
    /// How often this thread has pushed the one context.
    pub(crate) static DEPTH: Cell<u32> = const { Cell::new(0) };
}

pub(crate) fn call(name: &str, needs: Needs, body: impl FnOnce(&mut State) -> Result) -> u32 {
    let state = &mut *STATE.lock().expect("no call has panicked");
    state.calls += 1;
    if let Some(path) = env::var_os("MOCK_CUDA_TRACE") {
        let opened = File::options().append(true).create(true).open(path);
        opened.and_then(|mut trace| writeln!(trace, "{name}")).expect("the trace can be written");
    }
    let Err(Failure(status, rule)) = state.admit(needs).and_then(|()| body(state)) else { return 0 };
    rule.inspect(|rule| complain(&format!("`{name}`: {rule}")));
    status as u32
}

impl State {
    fn admit(&mut self, needs: Needs) -> Result {
        if self.calls == setting("FAIL", 0) {
            // The caller may now free host memory that queued copies point to.
            return self.finish().and(Err(Status::Injected.into()));
        }
        require(needs < Needs::Init || self.is_initialised, Status::NotInitialized, "`cuInit` must come first")?;
        let is_current = self.retains > 0 && DEPTH.get() > 0;
        require(needs < Needs::Context || is_current, Status::InvalidContext, "no context is current")?;
        self.fault.filter(|_| needs == Needs::Health).map_or(Ok(()), |fault| Err(fault.into()))
    }

    pub(crate) fn fresh_handle(&mut self) -> u64 {
        self.last_handle += 0x10;
        self.last_handle
    }

    /// Does the queued work. A fault spoils the context for good.
    pub(crate) fn finish(&mut self) -> Result {
        while let Some(work) = self.queue.pop_front() {
            self.fault = self.fault.or_else(|| work(self).err());
        }
        self.fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}

pub(crate) const STALE: Failure = Failure(Status::InvalidHandle, Some("the handle was never made, or is destroyed"));
