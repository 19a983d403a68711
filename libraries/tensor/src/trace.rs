//! Recording a function once, to run it many times with no recording or planning.

use std::cell::RefCell;
use std::sync::Arc;

use tegula::Target;
use tegula::runtime::program::{Place, Program};

use crate::error::{ensure, error};
use crate::layout::Layout;
use crate::node::{Node, State, View};
use crate::plan::Plan;
use crate::tensor::checked_count;
use crate::types::dtype_name;
use crate::{DType, Device, Error, ErrorKind, Result, Tensor, host, lend, plan, record};

/// What one input of a traced function is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
}

impl Input {
    /// Any tensor of this type and shape.
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, layout: Layout::dense(shape) }
    }

    /// A tensor with just these strides, whose memory starts at its lowest element.
    #[doc(hidden)]
    pub fn strided(dtype: DType, shape: &[usize], strides: &[isize]) -> Self {
        Self { dtype, layout: Layout::strided(shape, strides) }
    }
}

/// A function whose kernels have been chosen and compiled for inputs of certain shapes. Any other tensor that it used
/// is a part of it.
pub struct Traced {
    pub(crate) device: Device,
    pub(crate) inputs: Vec<Input>,
    /// The node of each input.
    pub(crate) placeholders: Vec<Arc<Node>>,
    pub(crate) outputs: Vec<View>,
    checks: Vec<Check>,
    program: Program,
    /// The nodes whose results the program gives, and for each output its place among those.
    given: Vec<Arc<Node>>,
    places: Vec<Option<usize>>,
}

/// A bool that must be true, and the error if it is not.
type Check = (View, Error);

thread_local!(static CHECKS: RefCell<Vec<Vec<Check>>> = const { RefCell::new(Vec::new()) });

/// Fails unless `holds`, which is one bool, is true: at once, or in a trace each time that it runs.
pub(crate) fn require(holds: &Tensor, kind: ErrorKind, message: impl FnOnce() -> String) -> Result<()> {
    if !holds.view.node.is_symbolic {
        return if holds.item()?.bits() == 1 { Ok(()) } else { Err(Error::new(kind, message())) };
    }
    let flag = if holds.view.is_whole() && holds.view.node.is_pending() {
        holds.view.clone()
    } else {
        record::dense_copy(&holds.view)?
    };
    let added = CHECKS
        .with_borrow_mut(|traces| traces.last_mut().map(|checks| checks.push((flag, Error::new(kind, message())))));
    added.ok_or_else(|| error!(Value, "the tensor belongs to a trace that has ended, or to another thread's"))
}

/// Calls `function` once, on stand-ins for its inputs, which have no elements to read.
pub fn trace(
    inputs: &[Input],
    device: Device,
    function: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Traced> {
    let placeholder = |Input { dtype, layout }: &Input| {
        checked_count(&layout.shape)?;
        Ok(Tensor::new(View::of(device, *dtype, layout.clone(), State::Placeholder), None))
    };
    let stand_ins: Vec<Tensor> = inputs.iter().map(placeholder).collect::<Result<_>>()?;
    CHECKS.with_borrow_mut(|traces| traces.push(Vec::new()));
    let results = function(&stand_ins);
    let checks = CHECKS.with_borrow_mut(Vec::pop).expect("the trace is open");
    let output = |result: Tensor| {
        let there = result.device();
        ensure!(there == device || result.is_number(), Value, "the trace is on {device}, but a result is on {there}");
        let is_lent = result.view.node.is_lent();
        if is_lent { record::dense_copy(&result.view) } else { Ok(result.view.clone()) }
    };
    let outputs: Vec<View> = results?.into_iter().map(output).collect::<Result<_>>()?;
    let placeholders = stand_ins.iter().map(|input| input.view.node.clone()).collect();
    let (inputs, (program, given, places)) = (inputs.to_vec(), Default::default());
    let mut traced = Traced { device, inputs, placeholders, outputs, checks, program, given, places };
    traced.settle_weights()?;
    for View { node, .. } in &traced.outputs {
        let is_input = traced.placeholders.iter().any(|input| Arc::ptr_eq(input, node));
        let is_given = !is_input && !matches!(node.state(), State::Constant { .. });
        let known = traced.given.iter().position(|other| Arc::ptr_eq(other, node));
        traced.places.push(is_given.then(|| known.unwrap_or(traced.given.len())));
        traced.given.extend((is_given && known.is_none()).then(|| node.clone()));
    }
    traced.program = traced.compile(&traced.given, device.target()?, &device.place()?)?;
    Ok(traced)
}

impl Traced {
    /// Computes what the user holds and no input changes, such as weights, so that no run has to.
    fn settle_weights(&mut self) -> Result<()> {
        let mut plan = Plan::default();
        self.outputs.iter().for_each(|output| _ = plan.want(&output.node));
        plan::evaluate(&plan.pending().filter(|node| !node.is_symbolic && node.is_held()).collect::<Vec<_>>())
    }

    /// The program that gives each result of each of `nodes`, in memory of its own.
    pub(crate) fn compile(&self, nodes: &[Arc<Node>], target: Target, place: &Place) -> Result<Program> {
        let mut plan = Plan::default();
        let flags: Vec<usize> = self.checks.iter().map(|(flag, _)| plan.want(&flag.node)).collect();
        let items: Vec<usize> = nodes.iter().map(|node| plan.want(node)).collect();
        let groups = plan.cut();
        let mut assembly = plan.assemble(&groups, target, place, &self.placeholders)?;
        for (item, (flag, error)) in flags.into_iter().zip(&self.checks) {
            let slot = assembly.slot(item, flag.result)?;
            assembly.program.check(slot, error.to_string());
        }
        for (item, node) in items.into_iter().zip(nodes) {
            for result in 0..node.results.len() {
                let slot = assembly.own_slot(item, result)?;
                assembly.program.output(slot);
            }
        }
        Ok(assembly.program)
    }

    /// How many kernels a run launches.
    pub fn launches(&self) -> usize {
        self.program.launches()
    }

    /// Runs it now. No gradient passes through it.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let (wanted, given) = (self.inputs.len(), inputs.len());
        ensure!(wanted == given, Type, "the traced function takes {wanted} tensors, not {given}");
        let inputs: Vec<Tensor> =
            inputs.iter().enumerate().map(|(at, input)| self.fit(at, input)).collect::<Result<_>>()?;
        crate::evaluate(&inputs.iter().collect::<Vec<_>>())?;
        let place = self.device.place()?;
        let memory = |input: &Tensor| match input.size() {
            0 => Ok(tegula::runtime::program::Memory::copy_of(&place, &[])?),
            _ => input.memory(),
        };
        let memories: Vec<_> = inputs.iter().map(memory).collect::<Result<_>>()?;
        let mut results = host::run(&self.program, &place, &memories).map_err(|error| self.explain(error))?.into_iter();
        let finished = |node: &Arc<Node>| {
            Node::new(
                self.device,
                node.results.clone(),
                State::Ready(results.by_ref().take(node.results.len()).collect()),
            )
        };
        let nodes: Vec<Arc<Node>> = self.given.iter().map(finished).collect();
        let output = |(view, place): (&View, &Option<usize>)| {
            let input = || self.placeholders.iter().position(|node| Arc::ptr_eq(node, &view.node));
            match (place, place.is_none().then(input).flatten()) {
                (Some(place), _) => View { node: nodes[*place].clone(), ..view.clone() },
                (_, Some(input)) => inputs[input].view.with_layout(view.layout.clone()),
                _ => view.clone(),
            }
        };
        // An op with nothing to do gives its operand, which may now be another library's.
        self.outputs.iter().zip(&self.places).map(|pair| lend::unshared(&Tensor::new(output(pair), None))).collect()
    }

    /// A program knows only the words of a check that fails, and not its kind.
    fn explain(&self, error: Error) -> Error {
        let words = error.to_string();
        self.checks.iter().map(|(_, error)| error).find(|known| known.to_string() == words).cloned().unwrap_or(error)
    }

    /// `input`, laid out as the program expects.
    fn fit(&self, position: usize, input: &Tensor) -> Result<Tensor> {
        let Input { dtype, layout } = &self.inputs[position];
        let is_alike = (*dtype, &layout.shape[..], self.device) == (input.dtype(), input.shape(), input.device());
        let wanted = || format!("{}{:?} on {}", dtype_name(*dtype), layout.shape, self.device);
        ensure!(is_alike, Value, "input {position} was traced as {}, but is {input:?}", wanted());
        if layout.is_empty() || input.view.layout == *layout && input.view.as_constant().is_none() {
            return Ok(input.detach());
        }
        ensure!(layout.is_contiguous(), Value, "input {position} was traced with the strides {:?}", layout.strides);
        Ok(Tensor::new(record::dense_copy(&input.view)?, None))
    }
}
