//! The loop whose iterations are threads.

use tegula_ir::constraint::{Constraint, INDEX};
use tegula_ir::{
    Attr, Canonicalize, DYNAMIC, Env, Eval, Evaluated, Flow, Ir, Loop, Match, Op, Parser, Printer, Region,
};
use tegula_ir::{Result, Rewrite, Syntax, Type, Value, Verify, bail, ensure, op};

use super::{check_region, grid, parse_assignments, print_assignments, print_region};
use crate::arith::Build as _;
use crate::mixed::Mixed;

const TENSOR: Constraint = Constraint::new("a ranked tensor", Type::is_tensor);

/// Runs its body at every point of a box, perhaps all at once. The body takes the indices, and then the tensors that
/// its [`InParallel`] updates and that become the results. Each list of bounds is stored as numbers, with [`DYNAMIC`]
/// wherever the next of the list's values stands.
///
/// ```mlir
/// scf.forall (%i, %j) in (%n, 4) {
///   memref.store %x, %a[%i, %j] : memref<?x4xf32>
/// }
/// ```
#[op("scf.forall", RecursiveEffects, SingleBlock, results = outputs)]
pub struct Forall {
    #[ty(INDEX)]
    pub lower: Vec<Value>,
    #[ty(INDEX)]
    pub upper: Vec<Value>,
    #[ty(INDEX)]
    pub steps: Vec<Value>,
    #[ty(TENSOR)]
    pub outputs: Vec<Value>,
    #[attr("staticLowerBound")]
    pub static_lower: Vec<i64>,
    #[attr("staticUpperBound")]
    pub static_upper: Vec<i64>,
    #[attr("staticStep")]
    pub static_steps: Vec<i64>,
    /// The unit of a device that each dimension is spread over.
    pub mapping: Option<Vec<Attr>>,
    pub body: Region,
}

impl Forall {
    fn lists(&self) -> [Mixed<'_>; 3] {
        let (lower, upper) = (Mixed(&self.static_lower, &self.lower), Mixed(&self.static_upper, &self.upper));
        [lower, upper, Mixed(&self.static_steps, &self.steps)]
    }

    fn extents(&self) -> Vec<Option<u64>> {
        let known = |axis: usize| self.lists().map(|list| Some(list.0[axis]).filter(|&number| number != DYNAMIC));
        (0..self.static_steps.len()).map(|axis| grid::extent(known(axis))).collect()
    }

    /// Whether the terminator updates any of the tensors.
    fn has_updates(&self, ir: &Ir) -> bool {
        ir.walk(ir.terminator(ir.entry(self.body))).next().is_some()
    }
}

impl Syntax for Forall {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let mut arguments = parser.delimited("(", ")", |parser| Ok((parser.argument()?, Type::INDEX)))?;
        let (rank, is_normal) = (arguments.len(), parser.peek("in"));
        let mut after = |token| parser.expect(token).and_then(|()| Mixed::parse_between(parser, "(", ")"));
        let ((static_lower, lower), (static_upper, upper), (static_steps, steps)) = match is_normal {
            true => ((vec![0; rank], Vec::new()), after("in")?, (vec![1; rank], Vec::new())),
            false => (after("=")?, after("to")?, after("step")?),
        };
        let mut outputs = Vec::new();
        if parser.eat("shared_outs") {
            let ((shared, operands), types) = (parse_assignments(parser)?, parser.arrow_types()?);
            outputs = parser.resolve_all(&operands, &types)?;
            arguments.extend(shared.into_iter().zip(types));
        }
        let body = parser.region(&arguments)?;
        let ir = parser.ir();
        if !ir.blocks(body).last().and_then(|&block| ir.last_op(block)).is_some_and(|last| ir.is::<InParallel>(last)) {
            let updates = ir.new_region();
            ir.add_block(updates, &[]);
            parser.ensure_terminator(body, InParallel { updates });
        }
        parser.attr_dict()?;
        Ok(Self { lower, upper, steps, outputs, static_lower, static_upper, static_steps, mapping: None, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let (ir, [lower, upper, steps]) = (printer.ir(), self.lists());
        let (indices, shared) = ir.arguments(ir.entry(self.body)).split_at(steps.0.len());
        printer.text(" (").values(indices).text(")");
        if lower.0.iter().all(|&start| start == 0) && steps.0.iter().all(|&step| step == 1) {
            upper.print_between(printer, " in (", ")");
        } else {
            lower.print_between(printer, " = (", ")");
            upper.print_between(printer, " to (", ")");
            steps.print_between(printer, " step (", ")");
        }
        if !shared.is_empty() {
            print_assignments(printer.text(" shared_outs"), shared, &self.outputs);
            printer.text(" -> (").types_of(shared).text(")");
        }
        print_region(printer, self.body, !shared.is_empty() || self.has_updates(ir));
        printer.attr_dict(op, &["staticLowerBound", "staticUpperBound", "staticStep"]);
    }
}

impl Verify for Forall {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let rank = self.static_steps.len();
        for (list, what) in self.lists().into_iter().zip(["lower bounds", "upper bounds", "steps"]) {
            ensure!(list.0.len() == rank, "has {} {what} for {rank} steps", list.0.len());
            list.verify(what)?;
        }
        // A mask may follow the dimensions.
        let mapped = self.mapping.as_ref().map_or(0, Vec::len);
        ensure!([0, rank, rank + 1].contains(&mapped), "maps {mapped} dimensions, but has {rank}");
        let arguments = [vec![Type::INDEX; rank], ir.types(&self.outputs)].concat();
        check_region::<InParallel>(ir, self.body, "body", &arguments).map(drop)
    }
}

impl Loop for Forall {
    fn repeated(&self) -> Vec<Region> {
        vec![self.body]
    }

    fn trip_count(&self, _: &Ir) -> Option<u64> {
        grid::volume(&self.extents())
    }
}

impl Eval for Forall {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(!self.has_updates(env.ir), "an `scf.forall` that updates tensors cannot be run");
        let [Some(lower), Some(upper), Some(steps)] = self.lists().map(|list| list.evaluate(env)) else {
            bail!("use of poison as a loop bound")
        };
        let outputs = env.data(&self.outputs);
        let axes = grid::axes(env, [&lower, &upper, &steps])?;
        let run = env.start_parallel_run(super::sharing::tolerates);
        grid::for_each_point(&axes, |point| {
            env.run_iteration(run, point, self.body, &[point, &outputs].concat()).map(drop)
        })?;
        Ok(Flow::Next(outputs))
    }
}

impl Canonicalize for Forall {
    fn canonicalize(self, m: Match) -> Rewrite {
        // A loop that is mapped to a device says where its body runs, even if that is once.
        let is_plain = self.mapping.as_ref().is_none_or(Vec::is_empty) && !self.has_updates(&m);
        match self.trip_count(&m) {
            Some(0) => m.replace(&self.outputs),
            Some(1) if is_plain => m.rewrite(|b| {
                let point: Vec<Value> = self.static_lower.iter().map(|&start| b.index(start)).collect();
                b.inline_body(self.body, &[point, self.outputs.clone()].concat());
                self.outputs
            }),
            _ => {
                let [lower, upper, steps] = self.lists().map(|list| list.absorb_constants(&m, |_| true));
                m.require(
                    lower.1.len() + upper.1.len() + steps.1.len() + self.outputs.len() < m.operands(m.op()).len(),
                )?;
                m.update(|op: &mut Self| {
                    (op.static_lower, op.lower) = lower;
                    (op.static_upper, op.upper) = upper;
                    (op.static_steps, op.steps) = steps;
                })
            }
        }
    }
}

/// Ends the body of a [`Forall`]. It holds the ops that update the shared tensors.
///
/// ```mlir
/// scf.forall.in_parallel {
/// }
/// ```
#[op("scf.forall.in_parallel", Terminator, RecursiveEffects, SingleBlock, NoTerminator, GraphRegions)]
#[syntax("$updates attr-dict")]
pub struct InParallel {
    pub updates: Region,
}

impl Verify for InParallel {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(ir.parent_op(op).is_some_and(|parent| ir.is::<Forall>(parent)), "must end an `scf.forall`");
        let is_bare = matches!(ir.blocks(self.updates), &[only] if ir.arguments(only).is_empty());
        ensure!(is_bare, "needs one block with no arguments");
        Ok(())
    }
}
