//! The `cpu` device: the back end's object code, run in this process.
//!
//! The object exports `void tegula_entry(uint64_t *slots)`. Each scalar or pointer takes one slot, and a memref takes
//! those of MLIR's descriptor: two pointers, an offset, its sizes and its strides. A grid kernel's next seven are the
//! program's id, the grid's size and its scratch memory. Results come back in the slots after the arguments.
//!
//! Objects outlive this runtime in [bundles](crate::Bundle), so that layout, and the closed list of functions that an
//! object may call, change only with [`Bundle::VERSION`](crate::Bundle::VERSION).
//!
//! Like a program that is spawned, a kernel is trusted: nothing stops one that reads or writes out of bounds. The
//! interpreter is there to find those, and [`exit_on_fault`] says so. A host that must live on has [`handle_signals`].

#![allow(unsafe_code, reason = "this device maps and calls machine code")]

mod fault;
#[doc(hidden)]
pub mod features;
mod foreign;
mod heap;
mod loader;
mod loops;
mod placement;
mod pool;
mod program;
mod relocation;
mod signals;
mod symbols;

use std::cell::Cell;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::fault::exit_on_fault;
use self::foreign::Pace;
pub use self::foreign::Value;
pub(crate) use self::heap::size_class;
use self::loader::Image;
pub(crate) use self::loader::check_symbols;
use self::pool::Chunks;
use self::program::Session;
pub use self::signals::handle_signals;
#[doc(hidden)]
pub use self::symbols::{C_SYMBOLS, RUNTIME_SYMBOLS};
use crate::{Argument, Buffer, Contract, DType, Parameter, Result, Scalar, Signature, error};

/// What a kernel is told of its place in the grid.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Kind {
    /// Nothing: it has only the parameters of its signature.
    Function,
    /// After those of its signature, it has the parameters
    /// `id_x, id_y, id_z, size_x, size_y, size_z: i32` and `scratch: ptr`.
    Grid {
        /// The bytes at `scratch`. They are aligned to 64, the program's alone while it runs, and not cleared.
        scratch_bytes: usize,
    },
}

/// Where a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The number of programs along x, y and z.
    pub grid: [u32; 3],
    /// The most threads to use, the caller's included; by default, one for each core.
    pub threads: Option<NonZeroUsize>,
}

impl Launch {
    /// A launch on `grid`, with a thread for each core.
    pub fn new(grid: [u32; 3]) -> Self {
        Self { grid, threads: None }
    }

    /// The same launch on at most so many threads.
    pub fn with_threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// The number of points in the grid, unless an id or that number is out of range.
    pub fn programs(&self) -> Result<u64> {
        let [width, height, depth] = self.grid.map(u64::from);
        let count = (width * height).checked_mul(depth).filter(|_| width.max(height).max(depth) <= i32::MAX as u64);
        count.ok_or_else(|| error!("the grid {:?} is too large: ids are of type i32", self.grid))
    }

    /// Wakes the threads that this launch would use, so that one which follows at once finds them ready.
    pub fn warm_up(&self) {
        // A single program may have loops for all the cores.
        pool::wake(self.programs().map_or(0, |count| if count == 1 { u64::MAX } else { count }), self.threads);
    }
}

impl Default for Launch {
    fn default() -> Self {
        Self::new([1; 3])
    }
}

/// So many slots need no allocation.
pub(crate) const USUAL_SLOTS: usize = 64;

type Entry = unsafe extern "C" fn(slots: *mut u64);

/// Code that is ready to launch.
#[derive(Debug)]
pub struct Kernel {
    signature: Signature,
    contract: Box<Contract>,
    kind: Kind,
    entry: Entry,
    pace: Pace,
    _image: Image,
}

impl Kernel {
    /// Loads an object that the back end made for this processor, from a function of this `signature` and `kind`.
    #[doc(hidden)]
    pub fn load(object: &[u8], signature: Signature, kind: Kind) -> Result<Self> {
        let (image, entry) = Image::load(object, "tegula_entry")
            .map_err(|cause| error!("cannot load the code of `{}`: {cause}", signature.name))?;
        // SAFETY: the back end gives `tegula_entry` this type, and the image lives as long as the pointer.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(entry) };
        Ok(Self { signature, contract: Box::default(), kind, entry, pace: Pace::default(), _image: image })
    }

    pub(crate) fn with_contract(self, contract: Contract) -> Self {
        Self { contract: contract.into(), ..self }
    }

    /// What it takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Checks `arguments`, runs the kernel at each point of the grid, and gives its results if there is just one.
    /// What it prints goes to `output`, a line at a time. A failed assertion is an error.
    pub fn launch(
        &self,
        arguments: &mut [Argument],
        launch: &Launch,
        output: &mut (dyn Write + Send),
    ) -> Result<Vec<Scalar>> {
        self.signature.check(arguments)?;
        self.contract.check(arguments)?;
        let chunks = Chunks::new(launch.programs()?, launch.threads);
        let (slots, session) = (self.slots(arguments), Session::new(output, launch.threads, false));
        let results = OnceLock::new();
        pool::run(chunks.threads(), &|_| _ = self.take_part(&slots, launch.grid, &chunks, &session, &results));
        session.finish().map(|()| results.into_inner().unwrap_or_default())
    }

    fn slots(&self, arguments: &mut [Argument]) -> Vec<u64> {
        let mut slots = Vec::new();
        for (parameter, argument) in self.signature.parameters.iter().zip(arguments) {
            match (parameter, argument) {
                (_, Argument::Scalar(scalar)) => slots.push(scalar.bits()),
                (Parameter::MemRef(..), Argument::Buffer(buffer)) => {
                    let address = address(buffer);
                    slots.extend([address, address, 0]);
                    slots.extend(buffer.shape().iter().chain(&buffer.strides()).map(|&count| count as u64));
                }
                (_, Argument::Buffer(buffer)) => slots.push(address(buffer)),
            }
        }
        slots
    }

    /// One thread's part of a launch. It gives how many programs it ran, and sets the `results` of an only one.
    fn take_part(
        &self,
        arguments: &[u64],
        grid: [u32; 3],
        chunks: &Chunks,
        session: &Session,
        results: &OnceLock<Vec<Scalar>>,
    ) -> u64 {
        let ([width, height, depth], mut programs) = (grid.map(u64::from), 0);
        // A plain function reads none of the grid's slots, and writes its results over them.
        let (scratch_bytes, first_result) = match self.kind {
            Kind::Function => (0, arguments.len()),
            Kind::Grid { scratch_bytes } => (scratch_bytes, arguments.len() + 7),
        };
        let ran = with_scratch(scratch_bytes, |scratch| {
            let mut slots = SmallVec::<[u64; USUAL_SLOTS]>::from_slice(arguments);
            slots.extend_from_slice(&[0, 0, 0, width, height, depth, scratch]);
            slots.extend(self.signature.results.iter().map(|_| 0));
            let mut run = || self.run_programs(&mut slots, arguments.len(), chunks, session, &mut programs);
            // SAFETY: between the programs there is only counting.
            session.enter(|| unsafe { session.run_code(&mut run) });
            if grid == [1; 3] {
                let returned = self.signature.results.iter().zip(&slots[first_result..]);
                results.get_or_init(|| returned.map(|(&dtype, &bits)| Scalar::from_bits(dtype, bits)).collect());
            }
        });
        ran.unwrap_or_else(|cause| session.fail(cause));
        programs
    }

    /// Runs programs until none is left. The program's id starts at `slots[id]`, and the grid's size follows it.
    fn run_programs(&self, slots: &mut [u64], id: usize, chunks: &Chunks, session: &Session, count: &mut u64) {
        let (width, height) = (slots[id + 3], slots[id + 4]);
        while let Some(chunk) = chunks.take() {
            let (mut x, mut y, mut z) =
                (chunk.start % width, chunk.start / width % height, chunk.start / width / height);
            *count += chunk.end - chunk.start;
            for _ in chunk {
                if session.has_failed() {
                    return;
                }
                slots[id..id + 3].copy_from_slice(&[x, y, z]);
                // SAFETY: the slots follow the signature, and their buffers are borrowed for the whole launch.
                unsafe { (self.entry)(slots.as_mut_ptr()) };
                // Counting is cheaper than dividing, which could take as long as a tiny program.
                (x, y, z) = match (x + 1 < width, y + 1 < height) {
                    (true, _) => (x + 1, y, z),
                    (false, true) => (0, y + 1, z),
                    (false, false) => (0, 0, z + 1),
                };
            }
        }
    }
}

fn address(buffer: &mut Buffer) -> u64 {
    buffer.bytes_mut().as_mut_ptr().expose_provenance() as u64
}

/// Lends `work` this thread's scratch memory, which is kept so that later launches find it mapped and in cache.
fn with_scratch<T>(bytes: usize, work: impl FnOnce(u64) -> T) -> Result<T> {
    thread_local!(static SCRATCH: Cell<Option<Buffer>> = const { Cell::new(None) });
    let kept = SCRATCH.take().filter(|scratch| scratch.bytes().len() >= bytes);
    let mut scratch = kept.map_or_else(|| Buffer::zeros(DType::U8, &[bytes]), Ok)?;
    let result = work(address(&mut scratch));
    SCRATCH.set(Some(scratch));
    Ok(result)
}
