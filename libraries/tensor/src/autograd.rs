//! Reverse-mode differentiation of recorded ops.
//!
//! This only walks the record backwards. What it records on the way comes from
//! [`gradient`](tegula::passes::autodiff::gradient), a transform on each op's definition, and so is fused as any work is.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use tegula::ir::limits::recurse;

use crate::error::ensure;
use crate::node::View;
use crate::types::{self, Kind, dtype_name};
use crate::{Result, Tensor, evaluate, lock, ops, record};

/// One result of an [`Origin`].
#[derive(Clone)]
pub(crate) struct Link(Arc<Origin>, usize);

/// What a tensor that needs a gradient came from. It holds views, not tensors, so that what it needs can be fused away
/// and worked out again.
struct Origin {
    /// It is higher than those of its inputs.
    number: u64,
    inputs: Vec<(View, Option<Link>)>,
    results: Vec<View>,
    rule: Rule,
}

enum Rule {
    /// What has been added up for a tensor that the user made.
    Leaf(Mutex<Option<Tensor>>),
    /// Gives the cotangent of each input that is wanted.
    Op(Box<Pull>),
}

type Pull = dyn Fn(Pullbacks) -> Result<Vec<Option<Tensor>>> + Send + Sync;

/// What an op's rule is given, to find the cotangent of one input.
pub(crate) struct Pullback<'a> {
    pub(crate) input: usize,
    pub(crate) inputs: &'a [Tensor],
    pub(crate) results: &'a [Tensor],
    pub(crate) cotangents: &'a [Tensor],
}

/// The same for several inputs at once.
pub(crate) struct Pullbacks<'a> {
    pub(crate) wanted: &'a [bool],
    pub(crate) inputs: &'a [Tensor],
    pub(crate) results: &'a [Tensor],
    pub(crate) cotangents: &'a [Tensor],
}

thread_local!(static IS_TRACKING: Cell<bool> = const { Cell::new(true) });

/// Says whether this thread's ops keep what their gradients need, until it is dropped.
#[must_use = "it holds only until it is dropped"]
pub struct Tracking(bool, PhantomData<*const ()>);

impl Tracking {
    /// Turns tracking on or off.
    pub fn set(is_on: bool) -> Self {
        Self(Self::replace(is_on), PhantomData)
    }

    /// Turns it on or off for good, and says what it was.
    #[doc(hidden)]
    pub fn replace(is_on: bool) -> bool {
        IS_TRACKING.replace(is_on)
    }
}

impl Drop for Tracking {
    fn drop(&mut self) {
        Self::replace(self.0);
    }
}

impl Origin {
    fn new(inputs: &[Tensor], results: Vec<View>, rule: Rule) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let inputs = inputs.iter().map(|input| (input.view.clone(), input.link.clone())).collect();
        Arc::new(Self { number: COUNT.fetch_add(1, Relaxed), inputs, results, rule })
    }

    fn results(self: &Arc<Self>) -> Vec<Tensor> {
        let link = |result: usize, view: &View| view.dtype().is_float().then(|| Link(self.clone(), result));
        self.results.iter().enumerate().map(|(result, view)| Tensor::new(view.clone(), link(result, view))).collect()
    }

    fn sources(&self) -> impl Iterator<Item = &Arc<Self>> {
        self.inputs.iter().filter_map(|(_, link)| Some(&link.as_ref()?.0))
    }
}

// A loop makes a chain of any length.
impl Drop for Origin {
    fn drop(&mut self) {
        recurse(|| self.inputs.clear());
    }
}

/// Whether an op on `inputs` will keep them for its gradient.
pub(crate) fn is_tracked(inputs: &[Tensor]) -> bool {
    IS_TRACKING.get() && inputs.iter().any(Tensor::requires_grad)
}

/// The tensors of an op's `results`, whose gradients `rule` passes back to each of its `inputs`.
pub(crate) fn track(
    inputs: &[Tensor],
    results: Vec<View>,
    rule: impl Fn(Pullback) -> Result<Tensor> + Send + Sync + 'static,
) -> Vec<Tensor> {
    track_together(inputs, results, move |Pullbacks { wanted, inputs, results, cotangents }| {
        let cotangent = |input: usize| wanted[input].then(|| rule(Pullback { input, inputs, results, cotangents }));
        (0..inputs.len()).map(|input| cotangent(input).transpose()).collect()
    })
}

/// As [`track`], with a rule that gives all the cotangents at once.
pub(crate) fn track_together(
    inputs: &[Tensor],
    results: Vec<View>,
    rule: impl Fn(Pullbacks) -> Result<Vec<Option<Tensor>>> + Send + Sync + 'static,
) -> Vec<Tensor> {
    match is_tracked(inputs) {
        true => Origin::new(inputs, results, Rule::Op(Box::new(rule))).results(),
        false => results.into_iter().map(|view| Tensor::new(view, None)).collect(),
    }
}

/// `result`, which has nothing of `empty` in it, but must still pass a gradient back to what that came from.
pub(crate) fn depending_on(result: Tensor, empty: &Tensor) -> Tensor {
    let (views, inputs) = (vec![result.view.clone()], [result, empty.clone()]);
    track(&inputs, views, |at| {
        Ok(if at.input == 0 { at.cotangents[0].clone() } else { zeros_like(&at.inputs[1].view) })
    })
    .remove(0)
}

impl Tensor {
    /// The same elements as a variable of their own, whose gradient [`backward`](Self::backward) adds up.
    pub fn variable(&self) -> Result<Self> {
        types::require(self.dtype(), &[Kind::Float]).map_err(|error| error.within("a gradient"))?;
        let origin = Origin::new(&[], Vec::new(), Rule::Leaf(Mutex::default()));
        Ok(Self::new(self.view.clone(), Some(Link(origin, 0))))
    }

    /// The same elements, through which no gradient passes.
    pub fn detach(&self) -> Self {
        let mut detached = self.clone();
        detached.link = None;
        detached
    }

    /// Whether it is a variable or depends on one.
    pub fn requires_grad(&self) -> bool {
        self.link.is_some()
    }

    fn total(&self) -> Option<&Mutex<Option<Tensor>>> {
        if let Rule::Leaf(total) = &self.link.as_ref()?.0.rule { Some(total) } else { None }
    }

    /// The sum of a variable's gradients so far.
    pub fn grad(&self) -> Option<Self> {
        lock(self.total()?).clone()
    }

    /// Replaces or clears the sum of a variable's gradients.
    pub fn set_grad(&self, grad: Option<&Self>) -> Result<()> {
        ensure!(self.total().is_some() || grad.is_none(), Value, "only a variable has a gradient of its own");
        grad.into_iter().try_for_each(|grad| check_alike(self, grad, "its gradient"))?;
        let grad = grad.map(Self::detach);
        drop(self.total().map(|total| std::mem::replace(&mut *lock(total), grad)));
        Ok(())
    }

    /// Makes this handle stand for `value`. A variable stays the same variable, as a step of training needs.
    pub fn assign(&mut self, value: &Self) -> Result<()> {
        check_alike(self, value, "its new value")?;
        let is_variable = self.total().is_some();
        ensure!(!is_variable || !IS_TRACKING.get(), Value, "a variable can be changed only while tracking is off");
        *self = Self::new(value.view.clone(), if is_variable { self.link.clone() } else { value.link.clone() });
        Ok(())
    }

    /// Adds its gradient to that of each variable that it depends on. Unless it is one number, it needs a `cotangent`
    /// of its own shape, and the gradient is that of the sum of their products.
    pub fn backward(&self, cotangent: Option<&Self>) -> Result<()> {
        ensure!(self.requires_grad(), Value, "the tensor depends on no variable, so it has no gradient");
        let (_off, seed) = (Tracking::set(false), seed(self, cotangent)?);
        let found = propagate(&[(self, seed)], |origin| matches!(origin.rule, Rule::Leaf(_)))?;
        let mut totals = Vec::new();
        for (origin, mut cotangents) in found.into_values() {
            let (Rule::Leaf(total), Some(more)) = (&origin.rule, cotangents.remove(0)) else { continue };
            let more = if more.view.node.is_lent() { Self::new(record::dense_copy(&more.view)?, None) } else { more };
            totals.push(add_to(total, &more)?);
        }
        evaluate(&totals.iter().chain([self]).filter(|tensor| !tensor.view.node.is_symbolic).collect::<Vec<_>>())
    }
}

fn check_alike(tensor: &Tensor, other: &Tensor, what: &str) -> Result<()> {
    let describe = |x: &Tensor| format!("{}{:?} on {}", dtype_name(x.dtype()), x.shape(), x.device());
    let is_alike = (tensor.dtype(), tensor.shape(), tensor.device()) == (other.dtype(), other.shape(), other.device());
    ensure!(is_alike, Value, "the tensor is {}, but {what} is {}", describe(tensor), describe(other));
    Ok(())
}

fn seed(output: &Tensor, cotangent: Option<&Tensor>) -> Result<Tensor> {
    let is_one_number = output.size() == 1;
    ensure!(is_one_number || cotangent.is_some(), Value, "a tensor of shape {:?} needs a cotangent", output.shape());
    let seed = match cotangent {
        Some(cotangent) => cotangent.converted(output.dtype(), output.device())?,
        None => ops::full(output.shape(), &Tensor::number(1), Some(output.dtype()), output.device())?,
    };
    check_alike(output, &seed, "its cotangent").map(|()| seed)
}

fn accumulate(so_far: Option<Tensor>, more: Tensor) -> Result<Tensor> {
    so_far.map_or_else(|| Ok(more.clone()), |so_far| ops::add(&so_far, &more))
}

/// Adds to a variable's `total`, and gives the sum. Adding may run a user's code, so nothing is locked meanwhile, and
/// it is done again if another thread came first.
fn add_to(total: &Mutex<Option<Tensor>>, more: &Tensor) -> Result<Tensor> {
    let node = |total: Option<&Tensor>| total.map(|total| Arc::as_ptr(&total.view.node));
    loop {
        let so_far = lock(total).clone();
        let sum = accumulate(so_far.clone(), more.clone())?.detach();
        let mut now = lock(total);
        if node(now.as_ref()) == node(so_far.as_ref()) {
            *now = Some(sum.clone());
            return Ok(sum);
        }
    }
}

/// The gradient of the sum of the `outputs`, each times its cotangent, for each of `inputs`. It is recorded as any op
/// is, so with tracking on it has gradients of its own. An output that is one number needs no cotangent.
pub fn gradients(outputs: &[(&Tensor, Option<&Tensor>)], inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    ensure!(inputs.iter().all(|input| input.requires_grad()), Value, "an input depends on no variable");
    let links = || inputs.iter().filter_map(|input| input.link.as_ref());
    let ends: FxHashSet<u64> = links().map(|link| link.0.number).collect();
    let seeds = outputs.iter().map(|&(output, cotangent)| Ok((output, seed(output, cotangent)?)));
    let found = propagate(&seeds.collect::<Result<Vec<_>>>()?, |origin| ends.contains(&origin.number))?;
    let gradient = |(input, Link(origin, result)): (&&Tensor, &Link)| {
        found.get(&origin.number).and_then(|(_, all)| all[*result].clone()).unwrap_or_else(|| zeros_like(&input.view))
    };
    Ok(inputs.iter().zip(links()).map(gradient).collect())
}

fn zeros_like(view: &View) -> Tensor {
    Tensor::new(View::zeros(view.node.device, view.dtype(), &view.layout.shape), None)
}

/// By each origin's number, the origin and the cotangent of each of its results.
type Cotangents = BTreeMap<u64, (Arc<Origin>, Vec<Option<Tensor>>)>;

/// Passes the `seeds` back, and gives what reaches the origins that are ends.
fn propagate(seeds: &[(&Tensor, Tensor)], is_end: impl Fn(&Origin) -> bool) -> Result<Cotangents> {
    let useful = leading_to(seeds.iter().filter_map(|(output, _)| Some(&output.link.as_ref()?.0)), &is_end);
    let (mut waiting, mut found) = (Cotangents::new(), Cotangents::new());
    let send = |waiting: &mut Cotangents, Link(origin, result): &Link, cotangent: Tensor| -> Result<()> {
        let none = || (origin.clone(), vec![None; origin.results.len().max(1)]);
        let total = &mut waiting.entry(origin.number).or_insert_with(none).1[*result];
        *total = Some(accumulate(total.take(), cotangent)?);
        Ok(())
    };
    for (output, seed) in seeds {
        output.link.iter().try_for_each(|link| send(&mut waiting, link, seed.clone()))?;
    }
    while let Some((number, (origin, given))) = waiting.pop_last() {
        let is_wanted = |link: &Option<Link>| link.as_ref().is_some_and(|link| useful.contains(&link.0.number));
        let wanted: Vec<bool> = origin.inputs.iter().map(|(_, link)| is_wanted(link)).collect();
        if let (Rule::Op(rule), true) = (&origin.rule, wanted.contains(&true)) {
            let inputs: Vec<_> =
                origin.inputs.iter().map(|(view, link)| Tensor::new(view.clone(), link.clone())).collect();
            let or_zeros = |(given, view): (&Option<Tensor>, &View)| given.clone().unwrap_or_else(|| zeros_like(view));
            let cotangents: Vec<_> = given.iter().zip(&origin.results).map(or_zeros).collect();
            let passed = rule(Pullbacks {
                wanted: &wanted,
                inputs: &inputs,
                results: &origin.results(),
                cotangents: &cotangents,
            })?;
            for ((input, cotangent), _) in inputs.iter().zip(passed).zip(&wanted).filter(|(_, wanted)| **wanted) {
                let (Some(link), Some(cotangent)) = (&input.link, cotangent) else { continue };
                let is_alike = (input.dtype(), input.shape()) == (cotangent.dtype(), cotangent.shape());
                ensure!(is_alike, Value, "the gradient of {input:?} was given as {cotangent:?}");
                send(&mut waiting, link, cotangent)?;
            }
        }
        if is_end(&origin) {
            found.insert(number, (origin, given));
        }
    }
    Ok(found)
}

/// The numbers of the origins, among `starts` and all that those came from, that are ends or came from one.
fn leading_to<'a>(starts: impl Iterator<Item = &'a Arc<Origin>>, is_end: &impl Fn(&Origin) -> bool) -> FxHashSet<u64> {
    let (mut all, mut stack, mut useful) = (BTreeMap::new(), starts.collect::<Vec<_>>(), FxHashSet::default());
    while let Some(origin) = stack.pop() {
        if all.insert(origin.number, origin).is_none() {
            stack.extend(origin.sources());
        }
    }
    for (number, origin) in all {
        if is_end(origin) || origin.sources().any(|source| useful.contains(&source.number)) {
            useful.insert(number);
        }
    }
    useful
}

/// The cotangent of each of `inputs` under `function`, whose results have `cotangents`. The function's own results are
/// computed only if the gradients need them.
pub(crate) fn pull_back(
    inputs: &[&Tensor],
    cotangents: &[&Tensor],
    function: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let variables: Vec<Tensor> = inputs.iter().map(|input| input.variable()).collect::<Result<_>>()?;
    let results = {
        let _on = Tracking::set(true);
        function(&variables)?
    };
    let _off = Tracking::set(false);
    let outputs: Vec<_> = results.iter().zip(cotangents.iter().copied().map(Some)).collect();
    gradients(&outputs, &variables.iter().collect::<Vec<_>>())
}
