//! Users' entries in the table.

use std::cell::RefCell;
use std::mem::discriminant;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Argument, Layout};
use crate::autograd::{self, Pullbacks};
use crate::error::ensure;
use crate::{Device, Result, Tensor, Tracking, lock, record};

type Forward = dyn Fn(&[Argument]) -> Result<Option<Argument>> + Send + Sync;
type Backward = dyn Fn(&[Argument], &Argument, &Argument) -> Result<Vec<Option<Tensor>>> + Send + Sync;

/// A user's way to do an op, usually with a [`TileKernel`](crate::TileKernel).
pub struct Kernel {
    forward: Box<Forward>,
    backward: Option<Box<Backward>>,
}

impl Kernel {
    /// `forward` gets the op's arguments. It gives the result, or `None` to leave the call to the entry that it has
    /// replaced. If it calls the op itself, it gets that entry too.
    ///
    /// With no gradient of its own, a kernel has that of the entry that it has replaced, or else of the ops that it uses.
    pub fn new(forward: impl Fn(&[Argument]) -> Result<Option<Argument>> + Send + Sync + 'static) -> Self {
        Self { forward: Box::new(forward), backward: None }
    }

    /// `backward` gets the arguments, the result, and the result's cotangent. It gives a cotangent or `None` for each
    /// tensor among the arguments, in order.
    pub fn with_gradient(
        self,
        backward: impl Fn(&[Argument], &Argument, &Argument) -> Result<Vec<Option<Tensor>>> + Send + Sync + 'static,
    ) -> Self {
        Self { backward: Some(Box::new(backward)), ..self }
    }
}

struct Entry {
    op: String,
    device: Option<Device>,
    layout: Layout,
    kernel: Kernel,
}

/// The latest comes last.
static ENTRIES: Mutex<Vec<Arc<Entry>>> = Mutex::new(Vec::new());

static IS_ANY_REGISTERED: AtomicBool = AtomicBool::new(false);

thread_local!(static RUNNING: RefCell<Vec<Arc<Entry>>> = const { RefCell::new(Vec::new()) });

/// An entry of the table. It stays there until it is [removed](Self::remove).
pub struct Registration(Arc<Entry>);

impl Registration {
    /// Gives its place back to the entry that it replaced.
    pub fn remove(&self) {
        let mut entries = lock(&ENTRIES);
        entries.retain(|entry| !Arc::ptr_eq(entry, &self.0));
        IS_ANY_REGISTERED.store(!entries.is_empty(), Relaxed);
    }
}

/// Makes `kernel` do the op of this name, which may be a new one, on one kind of device or else on all.
pub fn register(op: &str, device: Option<Device>, layout: Layout, kernel: Kernel) -> Registration {
    let (entry, mut entries) = (Arc::new(Entry { op: op.into(), device, layout, kernel }), lock(&ENTRIES));
    entries.push(entry.clone());
    IS_ANY_REGISTERED.store(true, Relaxed);
    Registration(entry)
}

pub(crate) fn is_any_registered() -> bool {
    IS_ANY_REGISTERED.load(Relaxed)
}

fn tensors(arguments: &[Argument]) -> Vec<Tensor> {
    arguments.iter().flat_map(Argument::tensors).cloned().collect()
}

pub(super) fn device_of(arguments: &[Argument]) -> Device {
    let named = arguments
        .iter()
        .find_map(|argument| if let Argument::Device(device) = argument { Some(*device) } else { None });
    tensors(arguments).first().map(Tensor::device).or(named).unwrap_or_default()
}

/// The result of the latest user's kernel that takes this call, if any does.
pub(crate) fn registered(op: &str, arguments: &[Argument]) -> Result<Option<Argument>> {
    let (device, layout) = (device_of(arguments), Layout::of(arguments));
    let fits = |entry: &&Arc<Entry>| {
        (entry.op.as_str(), entry.layout) == (op, layout)
            && entry.device.is_none_or(|own| discriminant(&own) == discriminant(&device))
            && RUNNING.with_borrow(|running| !running.iter().any(|other| Arc::ptr_eq(other, entry)))
    };
    let entries: Vec<Arc<Entry>> = lock(&ENTRIES).iter().rev().filter(fits).cloned().collect();
    entries.iter().find_map(|entry| entry.shadowed(|| run(entry, arguments)).transpose()).transpose()
}

impl Entry {
    /// Does `work` as if this entry were not in the table.
    fn shadowed<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        RUNNING.with_borrow_mut(|running| running.push(self.clone()));
        let result = work();
        RUNNING.with_borrow_mut(Vec::pop);
        result
    }
}

fn run(entry: &Arc<Entry>, arguments: &[Argument]) -> Result<Option<Argument>> {
    let has_own = super::OWN.keys().any(|&key| key == (&entry.op, entry.layout));
    if !autograd::is_tracked(&tensors(arguments)) {
        return (entry.kernel.forward)(arguments);
    }
    if entry.kernel.backward.is_none() && !has_own {
        let result = (entry.kernel.forward)(arguments)?;
        let floats = || result.iter().flat_map(Argument::tensors).filter(|tensor| tensor.dtype().is_float());
        let is_cut_off = floats().next().is_some() && !floats().any(Tensor::requires_grad);
        ensure!(!is_cut_off, Value, "`{}` was registered with no gradient, but an argument needs one", entry.op);
        return Ok(result);
    }
    let inputs = record::settled(&tensors(arguments))?;
    let arguments = replaced(arguments, &inputs);
    let result = {
        let _off = Tracking::set(false);
        (entry.kernel.forward)(&arguments)?
    };
    let Some(result) = result else { return Ok(None) };
    let views = result.tensors().into_iter().map(own_view).collect::<Result<_>>()?;
    let tracked = match entry.kernel.backward {
        Some(_) => autograd::track_together(&inputs, views, pullback(entry.clone(), &arguments, &result)),
        None => {
            // Its ops are only recorded, and run if their gradients need them.
            let usual = tensors(&[super::call(&entry.op, &arguments)?]);
            ensure!(usual.len() == views.len(), Value, "the kernel gives {} tensors, not {}", views.len(), usual.len());
            autograd::track_together(&usual, views, |at| Ok(at.cotangents.iter().cloned().map(Some).collect()))
        }
    };
    Ok(Some(result.with_tensors(&mut tracked.into_iter())))
}

fn own_view(result: &Tensor) -> Result<crate::node::View> {
    if result.view.node.is_lent() { record::dense_copy(&result.view) } else { Ok(result.view.clone()) }
}

fn replaced(arguments: &[Argument], tensors: &[Tensor]) -> Vec<Argument> {
    let mut tensors = tensors.iter().cloned();
    arguments.iter().map(|argument| argument.with_tensors(&mut tensors)).collect()
}

/// The rule keeps only the outlines of the arguments and the result, since it is given their tensors.
fn pullback(
    entry: Arc<Entry>,
    arguments: &[Argument],
    result: &Argument,
) -> impl Fn(Pullbacks) -> Result<Vec<Option<Tensor>>> + Send + Sync + 'static {
    let outline = |argument: &Argument| argument.with_tensors(&mut std::iter::repeat(Tensor::number(0)));
    let (arguments, result): (Vec<_>, _) = (arguments.iter().map(outline).collect(), outline(result));
    move |at| {
        let backward = entry.kernel.backward.as_ref().expect("it has a gradient");
        let [results, cotangents] =
            [at.results, at.cotangents].map(|all| result.with_tensors(&mut all.iter().cloned()));
        let found = entry.shadowed(|| backward(&replaced(&arguments, at.inputs), &results, &cotangents))?;
        let (op, wanted, given) = (&entry.op, at.inputs.len(), found.len());
        ensure!(wanted == given, Value, "the gradient of `{op}` must give {wanted} cotangents, not {given}");
        Ok(found)
    }
}
