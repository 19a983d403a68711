//! Reductions over a box of indices.

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::{Data, Datum};
use tegula_ir::{Attr, AttrValue, Builder, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer};
use tegula_ir::{Region, Result, Syntax, Type, Value, Verify, ensure, op};

use super::array::{by_halves, count};
use super::axes::{Axes, Names, print_axes, print_body, verify_purity, verify_region};
use super::define::{build_body, evaluate_sizes, run_at};
use super::types::NUMBER;
use crate::arith::AtomicKind;
use crate::memref::access::unravel;
use crate::mixed::Mixed;

/// Combines what the body yields at each index of a box, in any order, into numbers. A size may depend on the indices
/// of the ops around it, and one that is not positive makes the box empty.
///
/// With a kind such as `addf` or `maxs`, each result starts from that op's identity; a sum starts from +0. Otherwise
/// they start from `init`, and a combiner takes one set of values and then another. It must be associative and
/// commutative. A product of floats that is yielded to `addf` need not be rounded.
///
/// ```mlir
/// %dot = graph.reduce addf (%k < %n) : f32 {
///   %x = graph.read %vector[%k] : tensor<?xf32>
///   %square = arith.mulf %x, %x : f32
///   graph.yield %square : f32
/// }
/// ```
#[op("graph.reduce", RecursiveEffects, SingleBlock)]
pub struct Reduce {
    /// One for each dynamic entry of `shape`.
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    /// One for each result, unless there is a kind.
    pub inits: Vec<Value>,
    pub shape: Vec<i64>,
    pub kind: Option<AtomicKind>,
    /// What schedules call the indices.
    #[attr(default)]
    pub axes: Names,
    pub body: Region,
    /// It has no block if there is a kind.
    pub combiner: Region,
    #[result]
    #[ty(NUMBER)]
    pub results: Vec<Type>,
}

impl Reduce {
    /// Combines with `kind` over this shape, with `sizes` for its dynamic entries. `elements` gets the indices.
    pub fn new(
        b: &mut Builder,
        kind: AtomicKind,
        shape: &[i64],
        sizes: &[Value],
        elements: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
    ) -> Self {
        let body = build_body(b, &vec![Type::INDEX; shape.len()], elements);
        let (results, combiner) = (b.types(b.yielded(body)), b.new_region());
        let (sizes, shape, axes) = (sizes.to_vec(), shape.to_vec(), Names::default());
        Self { sizes, inits: Vec::new(), shape, kind: Some(kind), axes, body, combiner, results }
    }

    /// What a result of type `ty` starts from, with this kind.
    pub fn start(kind: AtomicKind, ty: Type) -> Attr {
        if kind == AtomicKind::AddF { Attr::float(ty, 0.0) } else { kind.identity(ty) }
    }

    fn combine(&self, env: &mut Env, mut left: Data, right: Data) -> Result<Data> {
        let Some(kind) = self.kind else {
            left.extend(right);
            return Ok(env.run(self.combiner, &left)?.values);
        };
        let pairs = left.iter().zip(&right).zip(&self.results);
        Ok(pairs.map(|((left, right), &ty)| kind.apply(ty, left.lane(0), right.lane(0)).into()).collect())
    }
}

impl Syntax for Reduce {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let kind = if parser.peek("(") { None } else { Some(AtomicKind::parse(parser)?) };
        let axes = Axes::parse(parser)?;
        ensure!(axes.shape.len() == axes.rank(), "each index of a reduction needs a size, as in `%k < %n`");
        let mut inits = Vec::new();
        if kind.is_none() {
            parser.expect("init")?;
            inits = parser.delimited("(", ")", Parser::operand)?;
        }
        parser.attr_dict()?;
        parser.expect(":")?;
        let results = parser.types()?;
        let inits = if kind.is_none() { parser.resolve_all(&inits, &results)? } else { Vec::new() };
        let body = axes.parse_body(parser)?;
        let combiner = if kind.is_none() { parse_combiner(parser, &results.repeat(2))? } else { parser.empty_region() };
        Ok(Self { sizes: axes.sizes, inits, shape: axes.shape, kind, axes: axes.names, body, combiner, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if let Some(kind) = self.kind {
            kind.print(printer.text(" "));
        }
        print_axes(printer, self.body, &self.axes, Mixed(&self.shape, &self.sizes));
        if self.kind.is_none() {
            printer.text(" init(").values(&self.inits).text(")");
        }
        printer.attr_dict(op, &["shape", "kind", "axes", "operandSegmentSizes"]);
        print_body(printer.text(" : ").types(&self.results), self.body);
        if let &[block] = printer.ir().blocks(self.combiner) {
            let arguments = printer.ir().arguments(block);
            print_body(printer.text(" combine (").values(arguments).text(")"), self.combiner);
        }
    }
}

/// Reads `combine (%a, %b) { ... }`.
fn parse_combiner(parser: &mut Parser, types: &[Type]) -> Result<Region> {
    parser.expect("combine")?;
    let names = parser.delimited("(", ")", Parser::argument)?;
    if names.len() != types.len() {
        return Err(parser.error(format!("the combiner needs {} arguments: two for each result", types.len())));
    }
    parser.region(&names.into_iter().zip(types.iter().copied()).collect::<Vec<_>>())
}

impl Verify for Reduce {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(!self.results.is_empty(), "needs a result");
        Mixed(&self.shape, &self.sizes).verify("sizes")?;
        self.axes.verify(self.shape.len(), "indices")?;
        verify_region(ir, self.body, "a body", &vec![Type::INDEX; self.shape.len()], &self.results)?;
        if let Some(kind) = self.kind {
            ensure!(kind != AtomicKind::Assign, "cannot combine with `assign`, whose result depends on the order");
            let fits = self.results.iter().all(|&ty| kind.accepts(ty));
            ensure!(fits, "has a kind that cannot combine {}", Type::list(&self.results));
            let is_bare = self.inits.is_empty() && ir.blocks(self.combiner).is_empty();
            ensure!(is_bare, "has a kind, so it takes no `init` and no combiner");
        } else {
            ensure!(ir.types(&self.inits) == self.results, "needs an `init` of {}", Type::list(&self.results));
            verify_region(ir, self.combiner, "a combiner", &self.results.repeat(2), &self.results)?;
        }
        verify_purity(ir, op)
    }
}

// With effects of its own, though there are none, it is not run where a size might be poison.
impl Effects for Reduce {
    fn effects(&self, _: &Ir) -> EffectList {
        EffectList::new()
    }
}

impl Eval for Reduce {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let shape: Vec<i64> = evaluate_sizes(env, &self.shape, &self.sizes)?.iter().map(|&size| size.max(0)).collect();
        let starts = match self.kind {
            Some(kind) => {
                self.results.iter().map(|&ty| Datum::from_attr(&Self::start(kind, ty))).collect::<Result<_>>()?
            }
            None => env.data(&self.inits),
        };
        let count = count(&shape)?;
        if count == 0 {
            return Ok(Flow::Next(starts));
        }
        let element = |env: &mut Env, position| run_at(env, self.body, &unravel(position, &shape));
        let total = by_halves(env, (0, count), &element, &|env, left, right| self.combine(env, left, right))?;
        self.combine(env, starts, total).map(Flow::Next)
    }
}
