//! Kernels that a library writes whole, and the programs that string them together.
//!
//! ```text
//! let doubled = steps.launch("double", |k| {
//!     let x = k.load(&x, &[Any(4096)]);
//!     [k.stage("doubled", &x.sizes(), |i| x.at(i) * 2.0)]
//! })?;
//! ```
//!
//! A kernel is described afresh at each launch, on the views that it is given there, so its parameters and their
//! operands cannot fall out of step. It is compiled only if its text is new.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs, num::NonZeroUsize};

use rustc_hash::FxHashMap;
use tegula::dialects::graph::{Load, Store};
use tegula::embedding::Routine;
use tegula::ir::{Attr, Builder, DYNAMIC, Ir, Location, Type, Value, builtin};
use tegula::loops::marks::PREFETCH;
use tegula::loops::schedule::Schedule;
use tegula::loops::search::{Estimates, Strategy};
use tegula::runtime::Scalar;
use tegula::runtime::program::{Memory, Operand, Place, Program, View};
use tegula::{Compiler, Entry, Target};

use crate::define::{Array, Body, Expr, Size};
use crate::number::ir_type;
use crate::{DType, Device, Result, error, host, lock};

/// Memory answers in about the time that a core takes to work through so many bytes. Twice as far is slower on
/// a Zen 3 than not prefetching.
const PREFETCH_BYTES: i64 = 1536;

/// What a kernel knows of the size of an axis.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// It is compiled in.
    Fixed,
    /// It may be anything. The schedule is chosen for about this much.
    Any(usize),
}

/// Where kernels get their schedules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scheduling {
    /// From the autoscheduler's search.
    #[default]
    Search,
    /// From its guesses, which are quicker to make.
    Guess,
    /// From these texts, by the kernel's name. Any other kernel is searched for.
    Written(BTreeMap<String, String>),
    /// Nowhere: the loops run as they are written.
    None,
}

/// A kernel that is being described.
pub struct Kernel {
    body: Body,
    /// For each parameter, its operand and its likely sizes.
    parameters: RefCell<Vec<(Operand, Option<Attr>)>>,
    /// The positions of the parameters that are prefetched.
    streams: RefCell<Vec<usize>>,
    /// The likely value of each size that is not fixed.
    estimates: RefCell<FxHashMap<Value, usize>>,
}

impl Deref for Kernel {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl Kernel {
    fn new(name: &str) -> Self {
        let (parameters, streams, estimates) = Default::default();
        Self { body: Body::new(name), parameters, streams, estimates }
    }

    /// The elements of `view`, which may have any strides.
    pub fn load(&self, view: &View, extents: &[Extent]) -> Array<'_> {
        self.load_from(self.memref(view, extents), view, extents)
    }

    fn load_from(&self, memref: Value, view: &View, extents: &[Extent]) -> Array<'_> {
        let array = Array::of(&self.body, self.build(|b| b.value(Load { memref })), view.dtype, &view.shape);
        array.sizes().into_iter().zip(extents).for_each(|(size, &extent)| self.expect(size, extent));
        array
    }

    /// As [`load`](Self::load), for elements that are not in any cache, and are read in about their order in memory.
    pub fn stream(&self, view: &View, extents: &[Extent]) -> Array<'_> {
        self.streams.borrow_mut().push(self.parameters.borrow().len());
        self.load(view, extents)
    }

    /// The elements of `view`, whose shape is compiled in.
    pub fn load_fixed(&self, view: &View) -> Array<'_> {
        self.load(view, &vec![Extent::Fixed; view.shape.len()])
    }

    /// Writes `array` to `view`, which is of a temporary. It may be one that the kernel has not loaded.
    pub fn store(&self, array: Array, view: &View) {
        let extent = |size: Size| match Size::mixed(&[size]).1[..] {
            [value] => Extent::Any(self.estimates.borrow().get(&value).copied().unwrap_or(1024)),
            _ => Extent::Fixed,
        };
        let memref = self.memref(view, &array.sizes().into_iter().map(extent).collect::<Vec<_>>());
        self.build(|b| b.build(Store { tensor: array.value(), memref }));
    }

    /// Replaces the elements of `view`, which is of a temporary, with what `change` makes of them.
    pub fn update<'k>(&'k self, view: &View, extents: &[Extent], change: impl FnOnce(Array<'k>) -> Array<'k>) {
        let memref = self.memref(view, extents);
        let tensor = change(self.load_from(memref, view, extents)).value();
        self.build(|b| b.build(Store { tensor, memref }));
    }

    /// A size that may differ from launch to launch, and is usually about `estimate`.
    pub fn size(&self, now: usize, estimate: usize) -> Size<'_> {
        let (size, operand) = (self.any_size(now), Operand::Scalar(Scalar::from_bits(DType::Index, now as u64)));
        self.parameters.borrow_mut().push((operand, Some(Attr::int(Type::I64, estimate as i64))));
        self.expect(size, Extent::Any(estimate));
        size
    }

    /// A number that may differ from launch to launch.
    pub fn number(&self, value: Scalar) -> Expr<'_> {
        self.parameters.borrow_mut().push((Operand::Scalar(value), None));
        self.element(value.dtype())
    }

    fn expect(&self, size: Size, extent: Extent) {
        if let (&[value], Extent::Any(estimate)) = (&Size::mixed(&[size]).1[..], extent) {
            self.estimates.borrow_mut().insert(value, estimate);
        }
    }

    fn memref(&self, view: &View, extents: &[Extent]) -> Value {
        assert_eq!(view.shape.len(), extents.len(), "each axis has an extent");
        let both = |(&size, extent): (&usize, &Extent)| match *extent {
            Extent::Fixed => (size as i64, Attr::int(Type::I64, size as i64)),
            Extent::Any(estimate) => (DYNAMIC, Attr::int(Type::I64, estimate as i64)),
        };
        let (shape, likely): (Vec<i64>, Vec<Attr>) = view.shape.iter().zip(extents).map(both).unzip();
        let (element, mut strides) = (ir_type(view.dtype), vec![DYNAMIC; shape.len()]);
        if view.strides.last() == Some(&1) {
            strides[shape.len() - 1] = 1;
        }
        let is_dense = view.strides == View::dense(view.slot, view.dtype, &view.shape).strides;
        self.parameters.borrow_mut().push((Operand::View(view.clone()), Some(Attr::Array(likely.into()))));
        self.parameter(if is_dense {
            Type::memref(&shape, element)
        } else {
            Type::strided_memref(&shape, element, &strides, 0)
        })
    }

    fn finish(self) -> (Ir, Vec<Operand>) {
        let (mut function, mut operands) = (self.function(&[]), Vec::new());
        for (position, (operand, likely)) in self.parameters.take().into_iter().enumerate() {
            function.set_parameter_attr(position, Estimates::ATTRIBUTE, likely);
            operands.push(operand);
        }
        for position in self.streams.take() {
            function.set_parameter_attr(position, PREFETCH, Attr::int(Type::I64, PREFETCH_BYTES));
        }
        (module_of(function), operands)
    }
}

/// A program that is being put together.
pub struct Steps {
    pub program: Program,
    place: Place,
    method: Method,
}

/// All that decides a kernel's code, besides its text.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Method {
    target: Target,
    scheduling: Scheduling,
    cores: Option<NonZeroUsize>,
}

impl Steps {
    pub fn new(device: Device, scheduling: &Scheduling) -> Result<Self> {
        let method = Method { target: device.target()?, scheduling: scheduling.clone(), cores: None };
        Ok(Self { program: Program::default(), place: device.place()?, method })
    }

    /// Keeps each later kernel to the thread that runs it, for a caller with threads of its own.
    pub fn on_one_core(mut self) -> Self {
        self.method.cores = Some(NonZeroUsize::MIN);
        self
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The next of the inputs that a run is given.
    pub fn input(&mut self, dtype: DType, shape: &[usize]) -> View {
        View::dense(self.program.input(bytes(dtype, shape)), dtype, shape)
    }

    /// Memory that is the same for each run.
    pub fn weight(&mut self, memory: &Memory, dtype: DType, shape: &[usize]) -> View {
        View::dense(self.program.weight(memory.clone()), dtype, shape)
    }

    /// Memory for kernels to update, which starts as 0.
    pub fn zeros(&mut self, dtype: DType, shape: &[usize]) -> Result<View> {
        let zeros = self.program.weight(Memory::copy_of(&self.place, &vec![0; bytes(dtype, shape)])?);
        let view = self.temporary(dtype, shape);
        self.program.copy(view.slot, zeros);
        Ok(view)
    }

    /// Memory for a kernel to write.
    pub fn temporary(&mut self, dtype: DType, shape: &[usize]) -> View {
        View::dense(self.program.temporary(bytes(dtype, shape)), dtype, shape)
    }

    /// Makes the memory of `view` the next of what a run gives.
    pub fn output(&mut self, view: &View) {
        self.program.output(view.slot);
    }

    /// Adds a launch of the kernel that computes the arrays which `describe` gives, and says where they will be.
    pub fn launch<const N: usize>(
        &mut self,
        name: &str,
        describe: impl for<'k> FnOnce(&'k Kernel) -> [Array<'k>; N],
    ) -> Result<[View; N]> {
        let kernel = Kernel::new(name);
        let views = describe(&kernel).map(|array| {
            let view = self.temporary(array.dtype(), &array.shape());
            kernel.store(array, &view);
            view
        });
        let (module, operands) = kernel.finish();
        self.method.routine(name, module)?.append(&mut self.program, [1; 3], &operands)?;
        Ok(views)
    }

    /// The program, which can be run on any thread.
    pub fn finish(self) -> Runnable {
        Runnable { program: self.program, place: self.place }
    }
}

/// A static of the kernels that have been compiled.
pub type Routines<K> = LazyLock<Mutex<FxHashMap<K, Arc<Routine>>>>;

/// Compiles a kernel for a caller that launches it too often to describe it each time. Its parameters are the views
/// that `describe` loads and stores, in that order.
pub fn compile(
    device: Device,
    scheduling: Scheduling,
    name: &str,
    describe: impl FnOnce(&Kernel),
) -> Result<Arc<Routine>> {
    let kernel = Kernel::new(name);
    describe(&kernel);
    Method { target: device.target()?, scheduling, cores: None }.routine(name, kernel.finish().0)
}

/// A program and where it runs.
pub struct Runnable {
    program: Program,
    place: Place,
}

impl Runnable {
    pub fn run(&self, inputs: &[Memory]) -> Result<Vec<Memory>> {
        host::run(&self.program, &self.place, inputs)
    }

    pub fn place(&self) -> &Place {
        &self.place
    }
}

fn bytes(dtype: DType, shape: &[usize]) -> usize {
    shape.iter().fold(dtype.size(), |bytes, &size| bytes.saturating_mul(size))
}

impl Method {
    fn routine(&self, name: &str, mut module: Ir) -> Result<Arc<Routine>> {
        static KNOWN: Routines<(Method, String)> = LazyLock::new(Mutex::default);
        let key = (self.clone(), module.to_string());
        if let Some(known) = lock(&KNOWN).get(&key) {
            return Ok(known.clone());
        }
        host::poll()?;
        dump(&key.1)?;
        module.verify()?;
        let routine = host::hosted(Compiler::new(&host::REGISTRY, self.target).with_cores(self.cores), |compiler| {
            let entry = Entry::select(&host::REGISTRY, &mut module, None)?;
            match &self.scheduling {
                Scheduling::Written(texts) if texts.contains_key(name) => {
                    _ = compiler.schedule(&mut module, &Schedule::parse(&texts[name], name)?)?;
                }
                Scheduling::None => {}
                Scheduling::Guess if !self.target.is_gpu() => {
                    _ = compiler.autoschedule(&mut module, Strategy::Guess, 0)?
                }
                _ => _ = compiler.autoschedule(&mut module, Strategy::Beam, 0)?,
            }
            compiler.routine(module, &entry)
        })?;
        Ok(lock(&KNOWN).entry(key).or_insert(Arc::new(routine)).clone())
    }
}

/// A module of one function.
pub fn module_of(function: Ir) -> Ir {
    let body = |b: &mut Builder| b.region(&[], |b, _| _ = b.insert(function));
    Ir::build(Location::Unknown, |b| builtin::Module { sym_name: None, body: body(b) })
}

/// Writes the text of a new kernel to the folder that `TEGULA_DUMP` names, if it names one.
pub fn dump(text: &str) -> Result<()> {
    static WRITTEN: AtomicUsize = AtomicUsize::new(0);
    let Some(folder) = env::var_os("TEGULA_DUMP").filter(|folder| !folder.is_empty()) else { return Ok(()) };
    let path = Path::new(&folder).join(format!("kernel-{}.mlir", WRITTEN.fetch_add(1, Relaxed)));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
    written.map_err(|cause| error!(Run, "cannot write `{}`, as TEGULA_DUMP asks: {cause}", path.display()))
}
