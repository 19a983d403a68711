//! What an op sees while it runs, and the loop that runs a region.

use std::any::Any;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::choices::replace_nans;
use super::datum::lane_count;
use super::machine::Plan;
use super::{Data, Datum, Eval, Evaluated, Exit, Flow, Machine, Scalar};
use crate::limits::recurse;
use crate::{DYNAMIC, Diagnostic, Ir, Op, Region, Result, Symbol, Traits, Type, Value, bail, ensure, sign_extend};

/// How many elements of a result cost as much as one step.
const LANES_PER_STEP: usize = 8;

pub(super) enum Frame {
    /// A function's values, by index.
    Call(Vec<Option<Datum>>, Plan),
    /// Just the operands of an op that is being folded.
    Fold(SmallVec<[(Value, Datum); 4]>),
}

/// One call of a function, at one op.
pub struct Env<'run, 'ir> {
    /// The memory, the output, and the dialects' state.
    pub machine: &'run mut Machine<'ir>,
    /// The function.
    pub ir: &'ir Ir,
    op: Op,
    frame: Frame,
    /// The buffers that end with this call.
    locals: Vec<u64>,
}

impl<'run, 'ir> Env<'run, 'ir> {
    pub(super) fn new(machine: &'run mut Machine<'ir>, ir: &'ir Ir, op: Op, frame: Frame) -> Self {
        Self { machine, ir, op, frame, locals: Vec::new() }
    }

    /// The op that is running.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The type of its first result.
    pub fn result_type(&self) -> Type {
        self.ir.ty(self.ir.results(self.op).next().expect("the op has no result"))
    }

    /// What a value is now.
    #[inline]
    pub fn get(&self, value: Value) -> &Datum {
        let datum = match &self.frame {
            Frame::Call(values, _) => values[value.index()].as_ref(),
            Frame::Fold(operands) => operands.iter().find(|operand| operand.0 == value).map(|operand| &operand.1),
        };
        // Only the regions of an unregistered op let a use come first, and none of those can run.
        datum.expect("a value is defined before it is used")
    }

    /// What each of the values is now.
    pub fn data(&self, values: &[Value]) -> Data {
        values.iter().map(|&value| self.get(value).clone()).collect()
    }

    /// A value of a scalar type.
    #[inline]
    pub fn scalar(&self, value: Value) -> Scalar {
        self.get(value).lane(0)
    }

    /// An integer that is acted on, read as signed. Poison is an error that says it was used as `role`.
    #[inline]
    pub fn int(&self, value: Value, role: &str) -> Result<i64> {
        Ok(sign_extend(self.scalar(value).defined(role)?, self.ir.ty(value).width().unwrap_or(64)))
    }

    /// Several integers, as [`int`](Self::int) reads them.
    pub fn indices(&self, values: &[Value], role: &str) -> Result<SmallVec<[i64; 4]>> {
        values.iter().map(|&value| self.int(value, role)).collect()
    }

    /// A value that was made with [`Datum::other`], such as a [`MemRef`](super::MemRef).
    pub fn other<T: Any>(&self, value: Value) -> Result<&T> {
        let held = self.get(value).as_other();
        held.ok_or_else(|| Diagnostic::new(format!("use of poison as a value of type {}", self.ir.ty(value))))
    }

    /// Makes an uninitialised buffer that lives until this function returns.
    pub fn allocate_local(&mut self, name: &str, bytes: usize) -> Result<u64> {
        let address = self.machine.memory.allocate(name, bytes)?;
        self.locals.push(address);
        Ok(address)
    }

    pub(super) fn release(self) -> Result {
        self.locals.into_iter().try_for_each(|address| self.machine.memory.free(address).map(drop))
    }

    /// Calls a function of the module.
    pub fn call(&mut self, callee: &Symbol, arguments: &[Datum]) -> Result<Data> {
        let Some((function, _)) = self.machine.module.lookup(callee) else { bail!("`{callee}` is not defined") };
        self.machine.call(function, arguments)
    }

    /// Runs one of the op's regions until a terminator leaves it.
    pub fn run(&mut self, region: Region, arguments: &[Datum]) -> Result<Exit> {
        self.check_conflicts()?;
        let holder = self.op;
        let exit = recurse(|| self.run_blocks(region, arguments));
        self.op = holder;
        exit
    }

    fn run_blocks(&mut self, region: Region, arguments: &[Datum]) -> Result<Exit> {
        let Frame::Call(_, plan) = &self.frame else { bail!("a region cannot run while folding") };
        let (ir, plan) = (self.ir, plan.clone());
        let Some(&entry) = ir.blocks(region).first() else { bail!("an empty region cannot be run") };
        self.bind(ir.arguments(entry).iter().copied(), arguments.iter().cloned());
        let mut next = ir.first_op(entry);
        while let Some(op) = next {
            let semantics = match plan[op.index()].get() {
                Some(known) => known,
                None => {
                    let prepared = prepare(ir, op).map_err(|error| error.at(ir.location(op)))?;
                    plan[op.index()].get_or_init(|| prepared)
                }
            };
            next = match self.step(op, semantics.as_deref()).map_err(|error| error.at(ir.location(op)))? {
                Flow::Next(mut results) => {
                    self.settle(op, &mut results);
                    self.bind(ir.results(op), results.into_iter());
                    ir.next_op(op)
                }
                Flow::Jump(block, arguments) => {
                    self.bind(ir.arguments(block).iter().copied(), arguments.into_iter());
                    ir.first_op(block)
                }
                Flow::Exit(values) => return Ok(Exit { op, values }),
            };
        }
        bail!("a block with no terminator cannot be run")
    }

    #[inline]
    fn step(&mut self, op: Op, semantics: Option<&dyn Eval>) -> Evaluated {
        ensure!(self.machine.fuel > 0, "the run is over its step limit");
        ensure!(!self.machine.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)), "the run was stopped");
        self.machine.fuel -= 1;
        self.op = op;
        match semantics {
            Some(semantics) if self.machine.memory.is_logging => {
                semantics.eval(self).and_then(|flow| self.check_conflicts().map(|()| flow))
            }
            Some(semantics) => semantics.eval(self),
            None => Ok(Flow::Exit(self.data(self.ir.operands(op)))),
        }
    }

    /// Charges for the size of an op's results, and applies the machine's choices to them.
    #[inline]
    fn settle(&mut self, op: Op, results: &mut [Datum]) {
        if let Some(shaped @ (Datum::Shaped(_) | Datum::Dynamic(_))) = results.first() {
            self.machine.fuel = self.machine.fuel.saturating_sub((shaped.lanes().len() / LANES_PER_STEP) as u64);
        }
        if let Some(nan) = self.machine.choices.nan {
            self.ir.results(op).zip(results).for_each(|(value, datum)| replace_nans(datum, self.ir.ty(value), nan));
        }
    }

    fn bind(&mut self, names: impl ExactSizeIterator<Item = Value>, data: impl ExactSizeIterator<Item = Datum>) {
        assert_eq!(names.len(), data.len(), "`{}` gave the wrong number of values", self.ir.name(self.op));
        if let Frame::Call(values, _) = &mut self.frame {
            names.zip(data).for_each(|(name, datum)| values[name.index()] = Some(datum));
        }
    }
}

/// The semantics of an op, or nothing for a plain terminator. Its results are known to be small enough to hold.
pub(super) fn prepare(ir: &Ir, op: Op) -> Result<Option<Box<dyn Eval>>> {
    let mut types = ir.operands(op).iter().copied().chain(ir.results(op)).map(|value| ir.ty(value));
    if let Some(ty) = types.find(|ty| !ty.is_computable()) {
        bail!("values of type {ty} cannot be run");
    }
    for ty in ir.results(op).map(|value| ir.ty(value)) {
        // An op that makes a tensor of dynamic shape checks its size when it runs.
        if (ty.is_tensor() && !ty.shape().contains(&DYNAMIC)) || ty.is_vector() || ty.width().is_some() {
            lane_count(ty)?;
        }
    }
    match ir.info(op).hooks.eval {
        Some(read) => Ok(Some(read(ir, op))),
        None if ir.has(op, Traits::Terminator) && ir.successors(op).is_empty() => Ok(None),
        None => Ok(Some(Box::new(Unknown))),
    }
}

/// The semantics of an op that declares none.
struct Unknown;

impl Eval for Unknown {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ir, op) = (env.ir, env.op);
        // With regions, or at the end of a block, it may steer control flow.
        let is_like_a_call = !ir.info(op).is_registered() && ir.regions(op).is_empty() && ir.next_op(op).is_some();
        let Some(outside) = env.machine.outside.filter(|_| is_like_a_call) else {
            bail!("`{}` has no semantics, so it cannot be run", ir.name(op))
        };
        let operands: Vec<_> = ir.operands(op).iter().map(|&value| (ir.ty(value), env.get(value).clone())).collect();
        outside(env.machine, ir.name(op), &operands, &ir.result_types(op)).map(Flow::Next)
    }
}
