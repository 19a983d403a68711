//! The loop whose iterations may run in any order, and its reductions.

use tegula_ir::constraint::INDEX;
use tegula_ir::{Canonicalize, Env, Eval, Evaluated, Flow, Ir, Loop, Match, Op, Parser, Printer, Region, Result};
use tegula_ir::{Point, Rewrite, Syntax, Type, Value, Verify, ensure, op};

use super::{check_region, check_yielded, grid, print_region};

/// Runs its body at every point of a box, in no set order. Each result starts as its init, and is combined with what
/// the body's [`Reduce`] gives for it. It is undefined behaviour for one iteration to write an element that another
/// touches, unless both do so atomically.
///
/// ```mlir
/// %sum = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> f32 {
///   %x = memref.load %a[%i] : memref<?xf32>
///   scf.reduce(%x : f32) {
///   ^bb0(%lhs: f32, %rhs: f32):
///     %0 = arith.addf %lhs, %rhs : f32
///     scf.reduce.return %0 : f32
///   }
/// }
/// ```
#[op("scf.parallel", RecursiveEffects, SingleBlock, results = inits)]
pub struct Parallel {
    #[ty(INDEX)]
    pub lower: Vec<Value>,
    #[ty(INDEX)]
    pub upper: Vec<Value>,
    #[ty(INDEX)]
    pub steps: Vec<Value>,
    pub inits: Vec<Value>,
    pub body: Region,
}

impl Parallel {
    /// The region that combines each result.
    pub fn combiners<'ir>(&self, ir: &'ir Ir) -> &'ir [Region] {
        ir.regions(ir.terminator(ir.entry(self.body)))
    }

    fn extents(&self, ir: &Ir) -> Vec<Option<u64>> {
        let extent = |axis: usize| match [self.lower[axis], self.upper[axis], self.steps[axis]] {
            [lower, upper, _] if lower == upper => Some(0),
            bounds => grid::extent(bounds.map(|value| ir.constant_int(value))),
        };
        (0..self.steps.len()).map(extent).collect()
    }
}

impl Syntax for Parallel {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let indices = parser.delimited("(", ")", |parser| Ok((parser.argument()?, Type::INDEX)))?;
        let mut after = |token| {
            parser.expect(token)?;
            let operands = parser.delimited("(", ")", Parser::operand)?;
            parser.resolve_all(&operands, &vec![Type::INDEX; indices.len()])
        };
        let (lower, upper, steps) = (after("=")?, after("to")?, after("step")?);
        let inits = if parser.eat("init") { parser.delimited("(", ")", Parser::operand)? } else { Vec::new() };
        let types = parser.arrow_types()?;
        let (inits, body) = (parser.resolve_all(&inits, &types)?, parser.region(&indices)?);
        parser.ensure_terminator(body, Reduce::default());
        parser.attr_dict()?;
        Ok(Self { lower, upper, steps, inits, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let ir = printer.ir();
        printer.text(" (").values(ir.arguments(ir.entry(self.body))).text(") = (").values(&self.lower);
        printer.text(") to (").values(&self.upper).text(") step (").values(&self.steps).text(")");
        if !self.inits.is_empty() {
            printer.text(" init (").values(&self.inits).text(")").arrow_types(&ir.types(&self.inits));
        }
        print_region(printer, self.body, true);
        printer.attr_dict(op, &[]);
    }
}

impl Verify for Parallel {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let rank = self.steps.len();
        ensure!(rank > 0, "needs at least one dimension");
        ensure!([self.lower.len(), self.upper.len()] == [rank; 2], "needs two bounds for each of its {rank} steps");
        let is_positive = |&step| ir.constant_int(step).is_none_or(|step| step > 0);
        ensure!(self.steps.iter().all(is_positive), "has a step that is not positive");
        let reduce: Reduce = check_region(ir, self.body, "body", &vec![Type::INDEX; rank])?;
        check_yielded(ir, "body", &reduce.operands, &ir.types(&self.inits))
    }
}

impl Loop for Parallel {
    fn repeated(&self) -> Vec<Region> {
        vec![self.body]
    }

    fn trip_count(&self, ir: &Ir) -> Option<u64> {
        grid::volume(&self.extents(ir))
    }
}

impl Eval for Parallel {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let read = |values| env.indices(values, "a loop bound");
        let (lower, upper, steps) = (read(&self.lower)?, read(&self.upper)?, read(&self.steps)?);
        let axes = grid::axes(env, [&lower, &upper, &steps])?;
        let (mut totals, combiners) = (env.data(&self.inits), self.combiners(env.ir));
        let run = env.start_parallel_run(super::sharing::tolerates);
        grid::for_each_point(&axes, |point| {
            let parts = env.run_iteration(run, point, self.body, point)?.values;
            for ((total, part), &combiner) in totals.iter_mut().zip(parts).zip(combiners) {
                *total = env.run(combiner, &[total.clone(), part])?.values.remove(0);
            }
            Ok(())
        })?;
        Ok(Flow::Next(totals))
    }
}

impl Canonicalize for Parallel {
    fn canonicalize(self, mut m: Match) -> Rewrite {
        match self.trip_count(&m) {
            Some(0) => m.replace(&self.inits),
            Some(1) => run_once(m, &self),
            _ => drop_unit_axis(m.attempt(), &self).or_else(|| merge_nest(m, &self)),
        }
    }
}

fn run_once(m: Match, only: &Parallel) -> Rewrite {
    let combiners = only.combiners(&m).to_vec();
    m.rewrite(|b| {
        let combiners: Vec<Region> = combiners.into_iter().map(|combiner| b.take_region(combiner)).collect();
        let parts = b.inline_body(only.body, &only.lower);
        let combine = |((combiner, &init), part)| {
            let total = b.inline_body(combiner, &[init, part])[0];
            b.erase_region(combiner);
            total
        };
        combiners.into_iter().zip(&only.inits).zip(parts).map(combine).collect()
    })
}

fn drop_unit_axis(m: Match, parallel: &Parallel) -> Rewrite {
    let axis = parallel.extents(&m).iter().position(|&extent| extent == Some(1))?;
    let (op, body) = (m.op(), m.entry(parallel.body));
    let index = m.arguments(body)[axis];
    m.edit(|b| {
        b.replace_uses(index, parallel.lower[axis]);
        b.erase_argument(body, axis);
        b.update(op, |op: &mut Parallel| {
            _ = [&mut op.lower, &mut op.upper, &mut op.steps].map(|list| list.remove(axis))
        });
    })
}

/// A loop that holds only another, whose bounds it does not change, is one loop over both boxes.
fn merge_nest(m: Match, outer: &Parallel) -> Rewrite {
    let (op, body) = (m.op(), m.entry(outer.body));
    let held = m.first_op(body).filter(|&held| m.next_op(held) == m.last_op(body))?;
    let inner: Parallel = m.get(held)?;
    m.require(outer.inits.is_empty() && inner.inits.is_empty())?;
    // The inner bounds will be read even if the outer box is empty, and then they might be poison.
    let is_fixed = |&value: &Value| !m.is_defined_inside(value, op);
    let is_read_anyway = outer.trip_count(&m).is_some() || inner.extents(&m).iter().all(Option::is_some);
    m.require(is_read_anyway && m.operands(held).iter().all(is_fixed))?;
    m.edit(|b| {
        let indices: Vec<Value> = inner.steps.iter().map(|_| b.add_argument(body, Type::INDEX)).collect();
        b.seek(Point::Before(held));
        b.inline_body(inner.body, &indices);
        b.erase(held);
        b.update(op, |op: &mut Parallel| {
            op.lower.extend(inner.lower);
            op.upper.extend(inner.upper);
            op.steps.extend(inner.steps);
        });
    })
}

/// Ends the body of a [`Parallel`], with a value for each of its results and a region that combines two of them.
///
/// ```mlir
/// scf.reduce(%x : f32) {
/// ^bb0(%lhs: f32, %rhs: f32):
///   %0 = arith.addf %lhs, %rhs : f32
///   scf.reduce.return %0 : f32
/// }
/// ```
#[op("scf.reduce", Terminator, RecursiveEffects, SingleBlock)]
#[syntax("(`(` $operands^ `:` type($operands) `)`)? ($combiners^)? attr-dict")]
#[derive(Default)]
pub struct Reduce {
    pub operands: Vec<Value>,
    pub combiners: Vec<Region>,
}

impl Verify for Reduce {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(ir.parent_op(op).is_some_and(|parent| ir.is::<Parallel>(parent)), "must end an `scf.parallel`");
        let (operands, regions) = (self.operands.len(), self.combiners.len());
        ensure!(operands == regions, "has {regions} regions for {operands} operands");
        for (ty, &combiner) in ir.types(&self.operands).into_iter().zip(&self.combiners) {
            let exit: ReduceReturn = check_region(ir, combiner, "region", &[ty, ty])?;
            check_yielded(ir, "region", &[exit.value], &[ty])?;
        }
        Ok(())
    }
}

/// Ends a region of a [`Reduce`] with the combined value.
///
/// ```mlir
/// scf.reduce.return %sum : f32
/// ```
#[op("scf.reduce.return", Terminator, Pure)]
#[syntax("$value attr-dict `:` type($value)")]
pub struct ReduceReturn {
    pub value: Value,
}

impl Verify for ReduceReturn {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(ir.parent_op(op).is_some_and(|parent| ir.is::<Reduce>(parent)), "must end a region of `scf.reduce`");
        Ok(())
    }
}
