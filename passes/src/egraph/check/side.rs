//! One side of a rule, as a function for the interpreter.
//!
//! Constants are arguments, so one function serves every case. An op whose rounding is free is followed by a product
//! with one more argument, which is 1 unless the run is [nudged](super::rounding).

use fastrand::Rng;
use tegula_dialects::arith::MulF;
use tegula_dialects::func;
use tegula_ir::interp::{Data, Datum, Machine};
use tegula_ir::{Builder, Diagnostic, Ir, Location, OpState, Result, Type, Value};

use super::instance::{Instance, Operator, splat, unpacked};
use super::rounding::{self, Exactness, Rounding};
use crate::egraph::rule::{Flags, Step};

pub(super) struct Side {
    steps: Vec<Step>,
    /// By step.
    types: Vec<Type>,
    /// By step, how it rounds if that is free.
    free: Vec<Option<Rounding>>,
    /// Whether its constants may have been rounded, and are free too.
    has_free_constants: bool,
    pub(super) function: Ir,
}

impl Side {
    pub(super) fn left(instance: &Instance) -> Self {
        Self::new(instance.left(), &instance.types, instance.flags())
    }

    pub(super) fn right(instance: &Instance, steps: Vec<Step>) -> Self {
        let has_free_constants = rounding::frees_constants(instance.flags());
        Self { has_free_constants, ..Self::new(steps, &instance.types, instance.flags()) }
    }

    fn new(steps: Vec<Step>, sites: &[Type], flags: Flags) -> Self {
        let ty = |step: &Step| match *step {
            Step::Site(site) => sites[site],
            Step::Constant(ty, _) | Step::Op { ty, .. } => ty,
        };
        let (types, free): (Vec<_>, _) = (steps.iter().map(ty).collect(), rounding::freed(&steps, flags));
        let has_argument = |&step: &usize| free[step].is_some() || !matches!(steps[step], Step::Op { .. });
        let inputs: Vec<Type> = (0..steps.len()).filter(has_argument).map(|step| types[step]).collect();
        let first_result = if free.iter().any(Option::is_some) { 0 } else { steps.len() - 1 };
        let function = Ir::build(Location::Unknown, |b| {
            let body = b.region(&inputs, |b, arguments| {
                let operands = build(b, &steps, &free, arguments).split_off(first_result);
                b.build(func::Return { operands });
            });
            func::Func::new("side", Type::function(inputs.clone(), types[first_result..].to_vec()), body)
        });
        Self { steps, types, free, has_free_constants: false, function }
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Whether `steps` are this side's, but for the values of their constants.
    pub(super) fn serves(&self, steps: &[Step]) -> bool {
        let is_alike = |pair| match pair {
            (&Step::Constant(own, _), &Step::Constant(other, _)) => own == other,
            (own, other) => own == other,
        };
        self.steps.len() == steps.len() && self.steps.iter().zip(steps).all(is_alike)
    }

    /// Runs the side with the constants of `steps`. It gives its result last, after all others if any rounding is free.
    pub(super) fn run<'ir>(
        &'ir self,
        machine: &mut Machine<'ir>,
        steps: &[Step],
        input: impl Fn(usize) -> Datum,
        mut nudges: Option<&mut Rng>,
    ) -> Result<Data> {
        let argument = |((step, free), &ty): ((&Step, &Option<Rounding>), &Type)| match (step, &mut nudges) {
            (&Step::Site(site), _) => Some(input(site)),
            (&Step::Constant(_, bits), Some(random)) if self.has_free_constants => {
                Some(splat(ty, rounding::nudged(ty, bits, random)))
            }
            (&Step::Constant(_, bits), _) => Some(splat(ty, bits)),
            (Step::Op { .. }, nudges) => free.map(|_| rounding::factors(ty, nudges.as_deref_mut())),
        };
        let arguments: Vec<Datum> = steps.iter().zip(&self.free).zip(&self.types).filter_map(argument).collect();
        let mut values = machine.call(&self.function, &arguments)?;
        let result = values.pop().expect("a side has a result");
        values.push(unpacked(self.types[self.types.len() - 1], result));
        Ok(values)
    }

    /// How far from exact the free ops were, in the run that gave `values`.
    pub(super) fn exactness(&self, values: &[Datum]) -> Exactness {
        let of = |(position, step): (usize, &Step)| {
            let (rounding, Step::Op { operands, .. }) = (self.free[position]?, step) else { return None };
            let typed = |step: usize| (self.types[step], &values[step]);
            Some(
                rounding
                    .exactness(&operands.iter().map(|&operand| typed(operand)).collect::<Vec<_>>(), typed(position)),
            )
        };
        self.steps.iter().enumerate().filter_map(of).max().unwrap_or(Exactness::Exact)
    }

    /// Whether any step but the last was infinite, in the run that gave `values`.
    pub(super) fn has_infinity(&self, values: &[Datum]) -> bool {
        let floats =
            self.types.iter().copied().zip(&values[..values.len() - 1]).filter(|(ty, _)| ty.element().is_float());
        floats.flat_map(|value| rounding::numbers(&value)).any(f64::is_infinite)
    }
}

fn build(b: &mut Builder, steps: &[Step], free: &[Option<Rounding>], arguments: &[Value]) -> Vec<Value> {
    let (mut values, mut arguments) = (Vec::<Value>::new(), arguments.iter().copied());
    let mut argument = || arguments.next().expect("there is an argument for each step that takes one");
    for (step, free) in steps.iter().zip(free) {
        let Step::Op { info, attrs, ty, operands } = step else {
            values.push(argument());
            continue;
        };
        let mut state = OpState::new(info);
        state.operands.extend(operands.iter().map(|&operand| values[operand]));
        state.results.push(*ty);
        attrs.iter().for_each(|(name, value)| state.set_attr(*name, value.clone()));
        let op = b.create(state);
        let result = b.result(op);
        values.push(if free.is_some() { b.value(MulF::new(result, argument())) } else { result });
    }
    values
}

/// Whether an error of the interpreter is a refusal to run, and not undefined behaviour.
pub(super) fn is_refusal(error: &Diagnostic) -> bool {
    ["cannot be run", "limit"].iter().any(|words| error.message().contains(words))
}

/// Whether an op can be run on scalars of these types: its operands', then its result's.
pub(super) fn has_semantics((info, attrs): &Operator, types: &[Type]) -> bool {
    let operands = 0..types.len() - 1;
    let op = Step::Op { info, attrs: attrs.clone(), ty: types[operands.end], operands: operands.clone().collect() };
    let side = Side::new(operands.map(Step::Site).chain([op]).collect(), types, Flags::NONE);
    let outcome = side.run(&mut Machine::new(&side.function), &side.steps, |_| 1.into(), None);
    !outcome.is_err_and(|error| is_refusal(&error))
}
