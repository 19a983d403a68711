//! The counted loop.

use std::ops::Range;

use tegula_ir::constraint::INT_OR_INDEX;
use tegula_ir::{Canonicalize, Env, Eval, Evaluated, Flow, Ir, Loop, Match, Op, Parser, Printer, Region, Result};
use tegula_ir::{Rewrite, Syntax, Type, Value, Verify, bail, ensure, op, sign_extend, truncate};

use super::{Yield, channels, check_region, check_yielded};
use super::{parse_assignments, print_assignments, print_region};
use crate::arith::{AddI, Overflow};

/// Runs its body from `lower` up to but not including `upper`, carrying values from each iteration to the next.
///
/// If the body runs at all, the step must be positive, and the value after the last must fit the type.
///
/// ```mlir
/// %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> (i32) : i32 {
///   %next = arith.addi %sum, %i : i32
///   scf.yield %next : i32
/// }
/// ```
#[op("scf.for", RecursiveEffects, SingleBlock, results = inits)]
pub struct For {
    #[ty(INT_OR_INDEX)]
    pub lower: Value,
    #[ty(same_as(lower))]
    pub upper: Value,
    #[ty(same_as(lower))]
    pub step: Value,
    pub inits: Vec<Value>,
    pub body: Region,
    #[attr("unsignedCmp", unit)]
    pub unsigned: bool,
}

impl For {
    /// The body's first argument.
    pub fn induction_variable(&self, ir: &Ir) -> Value {
        ir.arguments(ir.entry(self.body))[0]
    }

    /// The body's other arguments.
    pub fn carried<'ir>(&self, ir: &'ir Ir) -> &'ir [Value] {
        &ir.arguments(ir.entry(self.body))[1..]
    }

    /// A bound or a step, as the loop's comparison reads it.
    fn read(&self, bits: u64, width: u32) -> i128 {
        if self.unsigned { bits.into() } else { sign_extend(bits, width).into() }
    }
}

/// Nothing if the loop would never end.
fn trips(range: &Range<i128>, step: i128) -> Option<u64> {
    if range.is_empty() { Some(0) } else { (step > 0).then(|| ((range.end - range.start - 1) / step + 1) as u64) }
}

impl Syntax for For {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let unsigned = parser.eat("unsigned");
        let variable = parser.argument()?;
        let mut after = |token| parser.expect(token).and_then(|()| parser.operand());
        let (lower, upper, step) = (after("=")?, after("to")?, after("step")?);
        let ((carried, inits), types) = if parser.eat("iter_args") {
            (parse_assignments(parser)?, parser.arrow_types()?)
        } else {
            Default::default()
        };
        let ty = if parser.eat(":") { parser.ty()? } else { Type::INDEX };
        let (lower, upper, step) = (parser.resolve(lower, ty)?, parser.resolve(upper, ty)?, parser.resolve(step, ty)?);
        let inits = parser.resolve_all(&inits, &types)?;
        let arguments: Vec<_> = [(variable, ty)].into_iter().chain(carried.into_iter().zip(types)).collect();
        let body = parser.region(&arguments)?;
        parser.ensure_terminator(body, Yield::default());
        parser.attr_dict()?;
        Ok(Self { lower, upper, step, inits, body, unsigned })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let ir = printer.ir();
        printer.text(if self.unsigned { " unsigned " } else { " " }).value(self.induction_variable(ir));
        printer.text(" = ").value(self.lower).text(" to ").value(self.upper).text(" step ").value(self.step);
        if !self.inits.is_empty() {
            print_assignments(printer.text(" iter_args"), self.carried(ir), &self.inits);
            printer.text(" -> (").types_of(&self.inits).text(")");
        }
        if ir.ty(self.lower) != Type::INDEX {
            printer.text("  : ").type_of(self.lower);
        }
        print_region(printer, self.body, false);
        printer.attr_dict(op, &["unsignedCmp"]);
    }
}

impl Verify for For {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let arguments = ir.types(&[&[self.lower], &*self.inits].concat());
        let next: Yield = check_region(ir, self.body, "body", &arguments)?;
        check_yielded(ir, "body", &next.operands, &arguments[1..])
    }
}

impl Loop for For {
    fn repeated(&self) -> Vec<Region> {
        vec![self.body]
    }

    fn counters(&self, ir: &Ir) -> Vec<tegula_ir::Counter> {
        let [lower, upper, step] = [self.lower, self.upper, self.step].map(Into::into);
        vec![tegula_ir::Counter {
            variable: self.induction_variable(ir),
            lower,
            upper,
            step,
            is_unsigned: self.unsigned,
        }]
    }

    fn trip_count(&self, ir: &Ir) -> Option<u64> {
        if self.lower == self.upper {
            return Some(0);
        }
        let read = |value| Some(self.read(ir.constant(value)?.as_bits()?, ir.ty(value).width()?));
        let promise = if self.unsigned { Overflow::NUW } else { Overflow::NSW };
        let range = match ir.def::<AddI>(self.upper).filter(|sum| sum.lhs == self.lower && sum.flags.contains(promise))
        {
            Some(sum) => 0..read(sum.rhs)?,
            None => read(self.lower)?..read(self.upper)?,
        };
        trips(&range, read(self.step).unwrap_or(0))
    }
}

impl Eval for For {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let width = env.ir.ty(self.lower).width().unwrap_or(64);
        let read = |value| env.scalar(value).defined("a loop bound").map(|bits| self.read(bits, width));
        let (range, step) = (read(self.lower)?..read(self.upper)?, read(self.step)?);
        let Some(trips) = trips(&range, step) else { bail!("the loop's step is {step}, which is not positive") };
        let value_at = |trip| range.start + i128::from(trip) * step;
        let bits_at = |trip| truncate(value_at(trip) as u64, width);
        let fits = self.read(bits_at(trips), width) == value_at(trips);
        ensure!(fits, "the loop's counter overflows {} on its way past {}", env.ir.ty(self.lower), range.end);
        let mut carried = env.data(&self.inits);
        for trip in 0..trips {
            carried.insert(0, bits_at(trip).into());
            carried = env.run(self.body, &carried)?.values;
        }
        Ok(Flow::Next(carried))
    }
}

impl Canonicalize for For {
    fn canonicalize(self, m: Match) -> Rewrite {
        match self.trip_count(&m) {
            Some(0) => m.replace(&self.inits),
            Some(1) => m.rewrite(|b| b.inline_body(self.body, &[&[self.lower], &*self.inits].concat())),
            Some(_) if yields_only_from_outside(&m, m.op(), self.body) => {
                let last = m.yielded(self.body).to_vec();
                m.replace(&last)
            }
            _ => channels::prune(m),
        }
    }
}

/// Whether the body of a loop does nothing but yield values that were there before it.
fn yields_only_from_outside(ir: &Ir, op: Op, body: Region) -> bool {
    let block = ir.entry(body);
    ir.first_op(block) == ir.last_op(block) && ir.yielded(body).iter().all(|&value| !ir.is_defined_inside(value, op))
}
