//! Tensors and fields that are given by a function of their indices.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tegula_ir::interp::{Data, Datum, Scalar};
use tegula_ir::{AttrValue, Builder, DYNAMIC, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Name, Op, Parser};
use tegula_ir::{Printer, Region, Result, Syntax, Type, Value, Verify, bail, constraint::INDEX, ensure, op};

use super::array::count_within_fuel;
use super::axes::{Axes, Names, print_axes, print_body, verify_purity, verify_region};
use super::types::{READABLE, element_and_rank, element_read, field};
use super::{Read, Reduce, Scatter};
use crate::memref::access::unravel;
use crate::mixed::Mixed;

/// Gives the element of each result at an index. The body has no effects, and may use values from outside.
///
/// With a size for each index, the results are tensors. With none, they are fields: the body then holds at every
/// index, negative ones too, and runs only where a `graph.read` asks. Schedules know the results by the strings, and
/// each index by its value's name or by a string after it.
///
/// ```mlir
/// %gray = graph.define "gray" (%y < %h, %x < 640) : tensor<?x640xf32> {
///   %green = graph.read %image[1, %y, %x] : tensor<3x?x640xf32>
///   graph.yield %green : f32
/// }
/// ```
#[op("graph.define", RecursiveEffects, SingleBlock)]
pub struct Define {
    /// One for each dynamic size.
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    /// What schedules call the results.
    #[attr(default)]
    pub names: Names,
    /// What schedules call the indices.
    #[attr(default)]
    pub axes: Names,
    pub body: Region,
    #[result]
    #[ty(READABLE)]
    pub results: Vec<Type>,
}

impl Define {
    /// Tensors of this shape, with `sizes` for its dynamic entries. `elements` gets the indices.
    pub fn tensors(
        b: &mut Builder,
        shape: &[i64],
        sizes: &[Value],
        elements: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
    ) -> Self {
        let body = build_body(b, &vec![Type::INDEX; shape.len()], elements);
        let results = b.yielded(body).iter().map(|&element| Type::tensor(shape, b.ty(element))).collect();
        Self { sizes: sizes.to_vec(), names: Names::default(), axes: Names::default(), body, results }
    }

    /// Fields of this rank. `elements` gets the indices.
    pub fn fields(b: &mut Builder, rank: usize, elements: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) -> Self {
        let body = build_body(b, &vec![Type::INDEX; rank], elements);
        let results = b.yielded(body).iter().map(|&element| field(b.ty(element), rank)).collect();
        Self { sizes: Vec::new(), names: Names::default(), axes: Names::default(), body, results }
    }

    /// The results' shape, unless they are fields.
    pub fn shape(&self) -> Option<&'static [i64]> {
        self.results.first().filter(|ty| ty.is_tensor()).map(|ty| ty.shape())
    }
}

/// A region that yields what `fill` gives.
pub(super) fn build_body(
    b: &mut Builder,
    arguments: &[Type],
    fill: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Region {
    b.region(arguments, |b, arguments| {
        let operands = fill(b, arguments);
        b.build(Yield { operands });
    })
}

impl Syntax for Define {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let names =
            if parser.peek("\"") { parser.list(|parser| Ok(Name::new(&parser.string()?)))? } else { Vec::new() };
        let axes = Axes::parse(parser)?;
        parser.attr_dict()?;
        parser.expect(":")?;
        let results = parser.types()?;
        if let Some(&ty) = results.first() {
            let rank = element_and_rank(ty).map_or(axes.rank(), |(_, rank)| rank);
            ensure!(axes.rank() == rank, "{ty} needs {rank} indices, not {}", axes.rank());
            ensure!(axes.shape == ty.shape(), "the sizes of the indices are not those of {ty}");
        }
        let body = axes.parse_body(parser)?;
        Ok(Self { sizes: axes.sizes, names: Names(names), axes: axes.names, body, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if !self.names.0.is_empty() {
            printer.text(" ").list(&self.names.0, |printer, name| _ = printer.attr(&name.to_attr()));
        }
        print_axes(printer, self.body, &self.axes, Mixed(self.results[0].shape(), &self.sizes));
        print_body(printer.attr_dict(op, &["names", "axes"]).text(" : ").types(&self.results), self.body);
    }
}

impl Verify for Define {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let outline = |ty: Type| Some((ty.shape(), element_and_rank(ty)?.1));
        let Some(first @ (shape, rank)) = self.results.first().copied().and_then(outline) else {
            bail!("needs a result")
        };
        ensure!(self.results.iter().all(|&ty| outline(ty) == Some(first)), "needs results of one shape");
        Mixed(shape, &self.sizes).verify("sizes")?;
        self.names.verify(self.results.len(), "results")?;
        self.axes.verify(rank, "indices")?;
        let elements: Vec<Type> = self.results.iter().copied().filter_map(element_read).collect();
        verify_region(ir, self.body, "a body", &vec![Type::INDEX; rank], &elements)?;
        // A field stands for its body and the values that this uses, so it may not outlive them.
        let mut users = ir.results(op).flat_map(|result| ir.users(result));
        if let Some(user) = users.find(|&user| self.shape().is_none() && !ir.is::<Read>(user)) {
            bail!("gives a field, which only `graph.read` may use, but `{}` does", ir.name(user));
        }
        verify_purity(ir, op)
    }
}

// With effects of its own, though there are none, it is not run where a size might be negative.
impl Effects for Define {
    fn effects(&self, _: &Ir) -> EffectList {
        EffectList::new()
    }
}

impl Eval for Define {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Some(shape) = self.shape() else {
            let known = Arc::default();
            let field = |result| Datum::other(Field { body: self.body, result, known: Arc::clone(&known) });
            return Ok(Flow::Next((0..self.results.len()).map(field).collect()));
        };
        let shape = evaluate_sizes(env, shape, &self.sizes)?;
        let mut results = vec![Vec::new(); self.results.len()];
        for position in 0..count_within_fuel(env, &shape)? {
            let elements = run_at(env, self.body, &unravel(position, &shape))?;
            results.iter_mut().zip(elements).for_each(|(lanes, element)| lanes.push(element.lane(0)));
        }
        let tensors =
            results.into_iter().zip(&self.results).map(|(lanes, &ty)| Datum::tensor(ty, &shape, lanes.into()));
        Ok(Flow::Next(tensors.collect()))
    }
}

/// `shape`, with what `sizes` are now for its dynamic entries.
pub(super) fn evaluate_sizes(env: &Env, shape: &[i64], sizes: &[Value]) -> Result<Vec<i64>> {
    let mut sizes = env.indices(sizes, "a size")?.into_iter();
    Ok(shape.iter().filter_map(|&size| if size == DYNAMIC { sizes.next() } else { Some(size) }).collect())
}

/// What `body` yields at an index.
pub(super) fn run_at(env: &mut Env, body: Region, index: &[i64]) -> Result<Data> {
    let arguments: Data = index.iter().map(|&place| Datum::from(place as u64)).collect();
    Ok(env.run(body, &arguments)?.values)
}

/// One result of a definition with no sizes, at run time.
#[derive(Clone)]
pub(super) struct Field {
    body: Region,
    result: usize,
    /// What the body has yielded so far. Without it, a chain of stencils would take exponential time.
    known: Arc<Mutex<FxHashMap<Vec<i64>, Data>>>,
}

impl Field {
    pub(super) fn at(&self, env: &mut Env, index: &[i64]) -> Result<Scalar> {
        let known = || self.known.lock().expect("nothing panics while it holds the table");
        if let Some(elements) = known().get(index) {
            return Ok(elements[self.result].lane(0));
        }
        let elements = run_at(env, self.body, index)?;
        Ok(known().entry(index.to_vec()).or_insert(elements)[self.result].lane(0))
    }
}

/// Ends the body of a definition, a reduction or a scatter, or a combiner.
///
/// ```mlir
/// graph.yield %value, %index : f32, index
/// ```
#[op("graph.yield", Pure, Terminator)]
#[syntax("attr-dict $operands `:` type($operands)")]
pub struct Yield {
    pub operands: Vec<Value>,
}

impl Verify for Yield {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let is_ours = |parent| ir.is::<Define>(parent) || ir.is::<Reduce>(parent) || ir.is::<Scatter>(parent);
        let is_placed = ir.parent_op(op).is_some_and(is_ours);
        ensure!(is_placed, "must end a `graph.define`, a `graph.reduce` or a `graph.scatter`");
        Ok(())
    }
}
