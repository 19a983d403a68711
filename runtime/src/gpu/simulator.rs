//! The `sim` device. It does everything at once and in order, so its streams need no state.

use std::collections::HashMap;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tegula_sim::{self as sim, Fault, Memory, Site, SourceLine, Swizzle, TensorElement};

use super::backend::{Backend, Call, Function, Handle, Resource};
use super::kernel::THREAD_LIMIT;
use super::{Error, Fill, Place, Profile, Properties, Remark, Result, TensorMap};
use crate::DType;

pub(super) struct Simulator {
    state: Mutex<State>,
    stop: Arc<AtomicBool>,
}

#[derive(Default)]
struct State {
    memory: Memory,
    modules: HashMap<Handle, sim::Module>,
    events: HashMap<Handle, Instant>,
    last_handle: Handle,
}

impl State {
    fn fresh_handle(&mut self) -> Handle {
        self.last_handle += 1;
        self.last_handle
    }
}

impl Simulator {
    pub(super) fn new(stop: Arc<AtomicBool>) -> Self {
        Self { state: Mutex::default(), stop }
    }

    pub(super) fn properties(capability: u32) -> Properties {
        let kibibytes = match capability {
            ..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        let name = "the simulator".into();
        Properties { name, capability, shared_bytes: kibibytes << 10, cache_bytes: 0, is_simulated: true }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend for Simulator {
    fn load(&self, ptx: &str, file: &str) -> Result<Handle> {
        let module = sim::Module::parse(ptx, file)?;
        let mut state = self.state();
        let handle = state.fresh_handle();
        state.modules.insert(handle, module);
        Ok(handle)
    }

    /// A function goes by its module's handle and its own name.
    fn function(&self, module: Handle, name: &str) -> Result<Function> {
        let bytes = self.state().modules[&module].kernel(name)?.static_shared_bytes();
        let static_shared_bytes = bytes.try_into().unwrap_or(u32::MAX);
        Ok(Function { handle: module, name: name.into(), static_shared_bytes, thread_limit: THREAD_LIMIT, usage: None })
    }

    fn allow_shared(&self, _: &Function, _: u32) -> Result {
        Ok(())
    }

    fn allocate(&self, name: &str, bytes: usize) -> Result<u64> {
        Ok(self.state().memory.allocate(name, bytes)?)
    }

    fn encode(&self, map: &TensorMap) -> Result<[u8; TensorMap::BYTES]> {
        let TensorMap { element, address, sizes, strides, box_sizes, swizzle, fill } = map.clone();
        let swizzle = match swizzle {
            32 => Swizzle::Bytes32,
            64 => Swizzle::Bytes64,
            128 => Swizzle::Bytes128,
            _ => Swizzle::None,
        };
        let fill = if fill == Fill::Nan { sim::Fill::Nan } else { sim::Fill::Zero };
        let (element, element_strides) = (tensor_element(element), vec![1; sizes.len()]);
        let map = sim::TensorMap { element, address, sizes, strides, box_sizes, element_strides, swizzle, fill };
        map.encode().map_err(|cause| Error::new(cause.to_string()))
    }

    fn stream(&self) -> Result<Handle> {
        Ok(0)
    }

    fn release(&self, resource: Resource, handle: Handle) {
        match resource {
            Resource::Memory => self.state().memory.free(handle).expect("an allocation is freed once"),
            Resource::Module => drop(self.state().modules.remove(&handle)),
            Resource::Event => drop(self.state().events.remove(&handle)),
            Resource::Stream => {}
        }
    }

    fn upload(&self, _: Handle, to: u64, from: &[u8]) -> Result {
        Ok(self.state().memory.write(to, from)?)
    }

    fn download(&self, _: Handle, from: u64, to: &mut [u8]) -> Result {
        Ok(self.state().memory.read(from, to)?)
    }

    fn copy(&self, stream: Handle, to: u64, from: u64, bytes: usize) -> Result {
        let mut contents = vec![0; bytes];
        self.download(stream, from, &mut contents)?;
        self.upload(stream, to, &contents)
    }

    fn fill(&self, stream: Handle, to: u64, bytes: usize, value: u8) -> Result {
        self.upload(stream, to, &vec![value; bytes])
    }

    fn launch(&self, _: Handle, call: &Call, output: &mut (dyn Write + Send)) -> Result<Option<Profile>> {
        let Call { function, grid, block, shared_bytes, host_threads, parameters } = *call;
        let threads = host_threads.map_or(0, NonZeroUsize::get);
        let launch = sim::Launch { grid, block, shared_bytes: shared_bytes as usize, threads };
        let State { memory, modules, .. } = &mut *self.state();
        let kernel = modules[&function.handle].kernel(&function.name)?;
        Ok(Some(kernel.launch_until(&launch, parameters, memory, output, &self.stop)?))
    }

    fn synchronize(&self, _: Option<Handle>) -> Result {
        Ok(())
    }

    fn event(&self) -> Result<Handle> {
        Ok(self.state().fresh_handle())
    }

    fn record(&self, _: Handle, event: Handle) -> Result {
        self.state().events.insert(event, Instant::now());
        Ok(())
    }

    fn wait(&self, _: Handle, _: Handle) -> Result {
        Ok(())
    }

    fn seconds(&self, start: Handle, end: Handle) -> Result<f64> {
        let events = &self.state().events;
        Ok(events[&end].saturating_duration_since(events[&start]).as_secs_f64())
    }
}

fn tensor_element(element: DType) -> TensorElement {
    match element {
        DType::Bool | DType::I8 | DType::U8 => TensorElement::U8,
        DType::I16 | DType::U16 => TensorElement::U16,
        DType::I32 => TensorElement::S32,
        DType::U32 => TensorElement::U32,
        DType::I64 | DType::Index => TensorElement::S64,
        DType::U64 => TensorElement::U64,
        DType::F16 => TensorElement::F16,
        DType::BF16 => TensorElement::BF16,
        DType::F32 => TensorElement::F32,
        DType::F64 => TensorElement::F64,
    }
}

impl From<sim::Error> for Error {
    fn from(error: sim::Error) -> Self {
        let ptx = Some(Place { file: error.file, line: error.line, column: error.column });
        Self::new(Remark { message: error.message, ptx, source: None })
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let message = format!("{}: {}", fault.kind, fault.message);
        let Some((first, others)) = fault.sites.split_first() else { return Self::new(message) };
        let error = Self::new(remark(first, message)).with_note(format!("in {}", thread(first)));
        let mut error = with_call(error, first);
        for site in others {
            error = with_call(error.with_note(remark(site, format!("with {}", thread(site)))), site);
        }
        error
    }
}

fn thread(site: &Site) -> String {
    format!("thread {:?} of block {:?}", site.thread, site.block)
}

fn remark(site: &Site, message: String) -> Remark {
    Remark {
        message,
        ptx: place(&site.ptx, site.ptx_column),
        source: site.source.as_ref().and_then(|line| place(line, site.source_column)),
    }
}

fn with_call(error: Error, site: &Site) -> Error {
    match site.inlined_at.as_ref().and_then(|line| place(line, 1)) {
        Some(call) => error.with_note(Remark { message: "called from here".into(), ptx: None, source: Some(call) }),
        None => error,
    }
}

/// Code that the compiler made up has the line 0.
fn place(line: &SourceLine, column: u32) -> Option<Place> {
    (line.line > 0).then(|| Place { file: line.file.clone(), line: line.line, column: column.max(1) })
}
