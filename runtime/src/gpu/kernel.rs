//! Loaded code, and the checks of a launch.

use std::borrow::Cow;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::backend::{Call, Function, Resource};
use super::device::Held;
use super::error::{ensure, failure};
use super::{
    Allocation, Architecture, Device, Error, Profile, Properties, Recipe, Record, Result, Stream, TensorMap, Value,
};
use crate::Contract;

const GRID_LIMITS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const BLOCK_LIMITS: [u32; 3] = [1024, 1024, 64];
pub(super) const THREAD_LIMIT: u32 = 1024;

/// The shared memory that a block may have without asking for more.
const ORDINARY_SHARED_BYTES: u64 = 48 << 10;

/// PTX that a device has loaded.
#[derive(Clone, Debug)]
pub struct Module(Arc<(Held, Vec<Record>)>);

impl Module {
    pub(super) fn load(device: &Device, ptx: &str, file: &str) -> Result<Self> {
        let ptx = ptx.trim_start_matches('\u{feff}');
        let Properties { name, capability, .. } = device.properties();
        if let Some(target) = Architecture::of(ptx) {
            ensure!(target.runs_on(*capability), "`{file}` is for {target}, which {name} (sm_{capability}) cannot run");
        }
        let held = device.own(Resource::Module, device.backend().load(ptx, file)?);
        Ok(Self(Arc::new((held, Record::read(ptx, file)?))))
    }

    /// The record of each of its kernels.
    pub fn records(&self) -> &[Record] {
        &self.0.1
    }

    /// The kernel called `name`; or else the only one, or the one called `main`.
    pub fn kernel(&self, name: Option<&str>) -> Result<Kernel> {
        let record = self.choose(name)?.clone();
        let function = self.0.0.device.backend().function(self.0.0.handle, &record.name)?;
        let (contract, has_opted_in, stand_in) = Default::default();
        Ok(Kernel { record, contract, function, has_opted_in, stand_in, module: self.clone() })
    }

    fn choose(&self, name: Option<&str>) -> Result<&Record> {
        let records = self.records();
        let names = || records.iter().take(10).map(|record| &*record.name).collect::<Vec<_>>().join(", ");
        match (records.iter().find(|record| record.name == name.unwrap_or("main")), name, records) {
            (Some(record), ..) | (_, None, [record]) => Ok(record),
            (.., []) => Err(failure!("the PTX has no kernel")),
            (_, Some(name), _) => Err(failure!("there is no kernel `{name}`").with_help(format!("try: {}", names()))),
            (_, None, _) => Err(failure!("there are {} kernels, and none is called `main`", records.len())
                .with_help(format!("name one with `--entry`, such as: {}", names()))),
        }
    }
}

/// Where a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The number of blocks along x, y and z.
    pub grid: [u32; 3],
    /// The threads of a block; by default, as the kernel's record says.
    pub block: Option<[u32; 3]>,
    /// The bytes of dynamic shared memory; by default, as the kernel's record says.
    pub shared_bytes: Option<u32>,
    /// The most threads that the simulator may use; by default, one for each core.
    pub host_threads: Option<NonZeroUsize>,
}

impl Launch {
    /// A launch on `grid`, with all else as the kernel's record says.
    pub fn new(grid: [u32; 3]) -> Self {
        Self { grid, block: None, shared_bytes: None, host_threads: None }
    }
}

/// What the driver's compiler gave each thread of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Its registers.
    pub registers: u32,
    /// Its local memory, where registers are spilled to.
    pub local_bytes: u32,
}

/// Code that is ready to [launch](Stream::launch).
#[derive(Debug)]
pub struct Kernel {
    record: Record,
    pub(super) contract: Contract,
    function: Function,
    has_opted_in: AtomicBool,
    /// What the map of an empty tensor points to, since that tensor may have no address.
    stand_in: OnceLock<Allocation>,
    module: Module,
}

impl Kernel {
    /// What it takes and needs.
    pub fn record(&self) -> &Record {
        &self.record
    }

    pub(crate) fn with_contract(self, contract: Contract) -> Self {
        Self { contract, ..self }
    }

    /// Its registers and local memory, which only a GPU's driver knows.
    pub fn usage(&self) -> Option<Usage> {
        self.function.usage
    }

    /// Checks that the device has the threads and the shared memory that its record asks for, as a launch does.
    pub fn check_resources(&self) -> Result {
        self.block(&Launch::new([1; 3])).and_then(|_| self.reserve_shared(self.record.shared_bytes))
    }

    pub(super) fn launch(
        &self,
        stream: &Stream,
        launch: &Launch,
        arguments: &[Value],
        output: &mut (dyn Write + Send),
    ) -> Result<Option<Profile>> {
        stream.0.sibling(&self.module.0.0, "kernel")?;
        let Launch { grid, host_threads, .. } = *launch;
        check_extent("grid", grid, GRID_LIMITS)?;
        let block = self.block(launch)?;
        let Record { name, shared_bytes: needed, .. } = &self.record;
        let shared_bytes = launch.shared_bytes.unwrap_or(*needed);
        ensure!(
            shared_bytes >= *needed,
            "`{name}` requires {needed} bytes of dynamic shared memory, not {shared_bytes}"
        );
        self.reserve_shared(shared_bytes)?;
        let mut parameters = self.record.pack(arguments)?;
        self.contract.check_numbers(arguments)?;
        if grid.contains(&0) {
            return Ok(self.device().properties().is_simulated.then(Profile::default));
        }
        for recipe in &self.record.tensor_maps {
            parameters.push(Cow::Owned(self.device().encode(&self.tensor_map(recipe, arguments)?)?.to_vec()));
        }
        let parameters: Vec<&[u8]> = parameters.iter().map(|bytes| &**bytes).collect();
        let call = Call { function: &self.function, grid, block, shared_bytes, host_threads, parameters: &parameters };
        self.device().backend().launch(stream.0.handle, &call, output)
    }

    pub(super) fn device(&self) -> &Device {
        &self.module.0.0.device
    }

    fn block(&self, launch: &Launch) -> Result<[u32; 3]> {
        let Record { name, block: required, .. } = &self.record;
        let Some(block) = launch.block.or(*required) else {
            return Err(failure!("`{name}` does not say how many threads its blocks have").with_help("give `--block`"));
        };
        let required = required.unwrap_or(block);
        ensure!(block == required, "`{name}` requires blocks of {required:?} threads, not {block:?}");
        check_extent("block", block, BLOCK_LIMITS)?;
        let (threads, limit) = (block.iter().product::<u32>(), self.function.thread_limit);
        ensure!((1..=THREAD_LIMIT).contains(&threads), "a block has 1 to {THREAD_LIMIT} threads, not {threads}");
        let registers = self.usage().map(|usage| format!(", which take {} registers each", usage.registers));
        ensure!(
            threads <= limit,
            "a block of `{name}` can have at most {limit} threads{}, not {threads}",
            registers.unwrap_or_default()
        );
        Ok(block)
    }

    fn reserve_shared(&self, dynamic: u32) -> Result {
        let Properties { name: device, capability, shared_bytes: limit, .. } = self.device().properties();
        let (name, fixed) = (&self.record.name, self.function.static_shared_bytes);
        let needed = u64::from(fixed) + u64::from(dynamic);
        if needed > u64::from(*limit) {
            let has = format!("a block on {device} (sm_{capability}) can have at most {limit}");
            return Err(failure!("`{name}` needs {needed} bytes of shared memory, but {has}")
                .with_help("use smaller tiles, or fewer stages (`--num-stages`)"));
        }
        // Asking for all that there is means that launches on other threads cannot lower the limit under this one.
        if needed > ORDINARY_SHARED_BYTES && !self.has_opted_in.load(Ordering::Acquire) {
            self.device().backend().allow_shared(&self.function, limit - fixed)?;
            self.has_opted_in.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn tensor_map(&self, recipe: &Recipe, arguments: &[Value]) -> Result<TensorMap> {
        let blame = |error: Error| {
            let error = error
                .about(format_args!("`{}` cannot copy from or to argument {} in bulk", self.record.name, recipe.base));
            error.with_help("compile it with `--no-bulk-copies`")
        };
        let mut map = recipe.evaluate(arguments).map_err(blame)?;
        if map.sizes.contains(&0) {
            map.address = self.stand_in()?.address();
            map.sizes.fill(1);
            map.strides.fill(TensorMap::ALIGNMENT);
        }
        map.check().map(|()| map).map_err(blame)
    }

    fn stand_in(&self) -> Result<&Allocation> {
        if let Some(allocation) = self.stand_in.get() {
            return Ok(allocation);
        }
        let fresh = self.device().allocate("an empty view", TensorMap::ALIGNMENT as usize)?;
        Ok(self.stand_in.get_or_init(|| fresh))
    }
}

fn check_extent(what: &str, sizes: [u32; 3], limits: [u32; 3]) -> Result {
    for ((axis, size), limit) in ['x', 'y', 'z'].into_iter().zip(sizes).zip(limits) {
        ensure!(size <= limit, "a GPU's {what} is at most {limit} along {axis}, not {size}");
    }
    Ok(())
}
