//! Writes the ops on whole tensors as `graph.define`, so that the rest of the lowering knows only that, scans and
//! scatters.
//!
//! ```text
//! %c = graph.matmul %a, %b        cf.assert dim(%a, 1) == dim(%b, 0)
//!                                 %c = define (%i < dim(%a, 0), %j < dim(%b, 1)):
//!                                        reduce addf (%k < dim(%a, 1)): %a[%i, %k] * %b[%k, %j]
//! ```

use tegula_dialects::arith::{self, AtomicKind, Build as _, IntPredicate};
use tegula_dialects::graph::element_and_rank;
use tegula_dialects::graph::{
    Broadcast, Define, Dim, Load, Matmul, Names, Read, Reduce, Reshape, Store, Sum, Transpose,
};
use tegula_dialects::{cf, memref};
use tegula_ir::{Attr, Builder, DYNAMIC, Ir, Mapping, Name, Op, Result, Symbol, Traits, Type, Value};

use super::names::{NAME, Namer};
use super::updated;

/// The tables of numbers that a module's functions have come to need.
pub(super) struct Constants {
    names: Namer,
    pub(super) globals: Vec<memref::Global>,
}

impl Constants {
    pub(super) fn new(module: &Ir) -> Self {
        let mut names = Namer::default();
        module.symbols().for_each(|(name, _)| _ = names.claim(&name));
        Self { names, globals: Vec::new() }
    }

    /// Whether `memref` is one of the tables, which nothing writes.
    pub(super) fn holds(&self, ir: &Ir, memref: Value) -> bool {
        let is_it = |get: memref::GetGlobal| self.globals.iter().any(|global| get.name.path() == [global.sym_name]);
        ir.def(memref).is_some_and(is_it)
    }

    fn add(&mut self, b: &mut Builder, tensor: Type, value: Attr) -> Value {
        let (sym_name, ty) = (self.names.claim("table"), Type::memref(tensor.shape(), tensor.element()));
        let (sym_visibility, initial_value) = (Some("private".to_owned()), Some(value));
        self.globals.push(memref::Global {
            sym_name,
            sym_visibility,
            ty,
            initial_value,
            constant: true,
            alignment: None,
        });
        b.value(memref::GetGlobal { name: Symbol::new(sym_name), result: ty })
    }
}

/// Apart from scans and scatters, leaves `graph.load` and `graph.define` as the only ops that give tensors, and
/// `graph.read` and `graph.store` as the only ones that take them. It gives the assertions that it has added.
pub(super) fn expand(ir: &mut Ir, constants: &mut Constants) -> Result<Vec<Op>> {
    let mut checks = Vec::new();
    for op in ir.all_ops() {
        ir.operands(op).iter().try_for_each(|&operand| check_operand(ir, op, operand))?;
        Expander { b: Builder::before(ir, op), op, checks: &mut checks }.expand(constants)?;
    }
    Ok(checks)
}

/// Refuses a tensor or a field that has no one buffer, or whose buffer would have been freed.
fn check_operand(ir: &Ir, op: Op, operand: Value) -> Result {
    if element_and_rank(ir.ty(operand)).is_none() {
        return Ok(());
    }
    let is_expanded = |op| ir.is::<Load>(op) || ir.is::<Define>(op) || updated(ir, op).is_some();
    let problem = if ir.defining_block(operand).and_then(|block| ir.ancestor_in(block, op)).is_none() {
        "from before a jump"
    } else if !ir.defining_op(operand).is_some_and(is_expanded) {
        "that a function or a block is passed"
    } else {
        return Ok(());
    };
    let error = ir.error(op, format!("cannot be lowered, since it uses a tensor {problem}"));
    Err(error.help("keep it in a memref and use `graph.load`, or run `inline` first"))
}

/// The size of each axis of an expanded tensor.
pub(super) fn sizes(b: &mut Builder, tensor: Value) -> Vec<Value> {
    let chain = std::iter::successors(Some(tensor), |&tensor| updated(b, b.defining_op(tensor)?));
    let tensor = chain.last().expect("there is the tensor itself");
    match (b.def::<Load>(tensor), b.def::<Define>(tensor)) {
        (Some(load), _) => memref_sizes(b, load.memref),
        (_, define) => spell(b, b.ty(tensor).shape(), &define.expect("tensors are expanded in order").sizes),
    }
}

fn memref_sizes(b: &mut Builder, source: Value) -> Vec<Value> {
    let shape = b.ty(source).shape();
    let size = |(axis, &size): (usize, &i64)| {
        let index = b.index(if size == DYNAMIC { axis as i64 } else { size });
        if size == DYNAMIC { b.value(memref::Dim { source, index }) } else { index }
    };
    shape.iter().enumerate().map(size).collect()
}

/// A value for each entry of `shape`, of which `dynamic` has the dynamic ones.
pub(super) fn spell(b: &mut Builder, shape: &[i64], dynamic: &[Value]) -> Vec<Value> {
    let mut dynamic = dynamic.iter().copied();
    shape.iter().filter_map(|&size| if size == DYNAMIC { dynamic.next() } else { Some(b.index(size)) }).collect()
}

/// The definition of tensors of this shape, whose axes have `sizes`.
fn define(
    b: &mut Builder,
    shape: &[i64],
    sizes: &[Value],
    body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Define {
    let dynamic: Vec<Value> =
        shape.iter().zip(sizes).filter(|&(&size, _)| size == DYNAMIC).map(|(_, &size)| size).collect();
    Define::tensors(b, shape, &dynamic, body)
}

/// A stage with the elements of `tensor`.
pub(super) fn copy(b: &mut Builder, tensor: Value) -> Value {
    let sizes = sizes(b, tensor);
    let stage = define(b, b.ty(tensor).shape(), &sizes, |b, index| vec![b.value(Read::new(tensor, index))]);
    b.value(Define { names: Names::from_iter(["copy"]), ..stage })
}

/// The items that are not at these axes.
fn without(items: &[Value], axes: &[usize]) -> Vec<Value> {
    items.iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, &item)| item).collect()
}

/// The sum of `term` over a box.
fn sum(b: &mut Builder, element: Type, sizes: &[Value], term: impl FnOnce(&mut Builder, &[Value]) -> Value) -> Value {
    let kind = if element.is_float() { AtomicKind::AddF } else { AtomicKind::AddI };
    let reduce = Reduce::new(b, kind, &vec![DYNAMIC; sizes.len()], sizes, |b, index| vec![term(b, index)]);
    b.value(reduce)
}

/// The index, in a box of the sizes `from`, that has the same row-major position as `index` has in one of `to`.
fn regroup(b: &mut Builder, index: &[Value], to: &[Value], from: &[Value]) -> Vec<Value> {
    let mut position = b.index(0);
    for (&place, &size) in index.iter().zip(to) {
        let whole = b.muli(position, size);
        position = b.addi(whole, place);
    }
    let mut places = vec![position; from.len()];
    for axis in (1..from.len()).rev() {
        let (rest, one) = (places[axis], b.index(1));
        // The divisor is zero only if there are no elements, but it is safe anywhere like this.
        let size = b.maxsi(from[axis], one);
        places[axis - 1] = b.value(arith::FloorDivSI::new(rest, size));
        let whole = b.muli(places[axis - 1], size);
        places[axis] = b.subi(rest, whole);
    }
    places
}

/// Builds before `op`, and replaces it.
struct Expander<'a> {
    b: Builder<'a>,
    op: Op,
    checks: &'a mut Vec<Op>,
}

impl Expander<'_> {
    fn expand(mut self, constants: &mut Constants) -> Result {
        let (op, ir) = (self.op, &*self.b);
        let has_tensor = ir.operands(op).iter().copied().chain(ir.results(op)).any(|value| ir.ty(value).is_tensor());
        if !has_tensor || ir.is::<Load>(op) || ir.is::<Read>(op) || updated(ir, op).is_some() {
            return Ok(());
        } else if let Some(define) = ir.get::<Define>(op) {
            self.require_sizes(&define.sizes);
        } else if let Some(Store { tensor, memref }) = ir.get(op) {
            let (sizes, room) = (sizes(&mut self.b, tensor), memref_sizes(&mut self.b, memref));
            self.require_equal(&sizes, &room, "the tensor and the memref differ in shape");
        } else if let Some(Dim { source, axis }) = ir.get(op) {
            let size = sizes(&mut self.b, source)[axis];
            self.b.replace(op, &[size]);
        } else if let Some(arith::Constant { value }) = ir.get(op) {
            self.constant(value, constants)?;
        } else if let Some(broadcast) = ir.get(op) {
            self.broadcast(&broadcast);
        } else if let Some(transpose) = ir.get(op) {
            self.transpose(&transpose);
        } else if let Some(reshape) = ir.get(op) {
            self.reshape(&reshape);
        } else if let Some(matmul) = ir.get(op) {
            self.matmul(&matmul);
        } else if let Some(sum) = ir.get(op) {
            self.sum(&sum);
        } else if ir.has(op, Traits::Elementwise) && ir.regions(op).is_empty() && ir.results(op).len() > 0 {
            self.elementwise();
        } else {
            let error = ir.error(op, "cannot be lowered on the tensors of a function that has `graph` ops");
            return Err(
                error.help("only `graph` ops and elementwise ops can; to pass a tensor on, store it in a memref")
            );
        }
        Ok(())
    }

    fn require(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value, problem: &str) {
        let message = format!("{}: {problem}", self.b.name(self.op));
        let condition = self.b.cmpi(predicate, lhs, rhs);
        self.checks.push(self.b.build(cf::Assert { condition, message }));
    }

    fn require_equal(&mut self, first: &[Value], second: &[Value], problem: &str) {
        first.iter().zip(second).for_each(|(&a, &b)| self.require(IntPredicate::Eq, a, b, problem));
    }

    fn require_sizes(&mut self, sizes: &[Value]) {
        let zero = self.b.index(0);
        sizes.iter().for_each(|&size| self.require(IntPredicate::Sge, size, zero, "a size is negative"));
    }

    /// Replaces the op with a definition, which is named by the op's `schedule.name` or else after the op.
    fn define(&mut self, sizes: &[Value], body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) {
        let (b, op) = (&mut self.b, self.op);
        let own = b.name(op).rsplit('.').next().unwrap_or_default();
        let names = Names::from_iter([Name::new(b.attr(op, NAME).and_then(Attr::as_str).unwrap_or(own))]);
        let stage = define(b, b.result_types(op)[0].shape(), sizes, body);
        let results = b.values(Define { names, ..stage });
        b.replace(op, &results);
    }

    fn constant(&mut self, value: Attr, constants: &mut Constants) -> Result {
        let ty = self.b.ty(self.b.result(self.op));
        if ty.element_count().is_none() {
            return Err(self.b.error(self.op, "cannot be lowered, since its shape is not static"));
        }
        if let Some(bits) = value.as_bits() {
            let value = Attr::bits(ty.element(), bits);
            self.define(&[], |b, _| vec![b.value(arith::Constant { value })]);
        } else {
            let memref = constants.add(&mut self.b, ty, value);
            let table = self.b.value(Load { memref });
            self.b.replace(self.op, &[table]);
        }
        Ok(())
    }

    fn elementwise(&mut self) {
        let (op, b) = (self.op, &mut self.b);
        let tensors: Vec<Value> = b.operands(op).iter().copied().filter(|&operand| b.ty(operand).is_tensor()).collect();
        let shapes: Vec<_> = tensors.iter().map(|&tensor| sizes(b, tensor)).collect();
        let shape = shapes.first().map_or(&[][..], Vec::as_slice);
        shapes.iter().skip(1).for_each(|other| self.require_equal(shape, other, "the operands differ in shape"));
        self.define(shape, |b, index| {
            let mut elements = Mapping::default();
            tensors.iter().for_each(|&tensor| elements.insert(tensor, b.value(Read::new(tensor, index))));
            let scalar = b.clone_op(op, &mut elements);
            b.set_attr(scalar, NAME, None);
            let results = b.results(scalar).to_vec();
            for &result in &results {
                let element = b.ty(result).element();
                b.set_type(result, element);
            }
            results
        });
    }

    fn broadcast(&mut self, Broadcast { source, sizes: new, axes, result }: &Broadcast) {
        self.require_sizes(new);
        let is_tensor = self.b.ty(*source).is_tensor();
        let mut shape = if is_tensor { sizes(&mut self.b, *source) } else { Vec::new() };
        let new = spell(&mut self.b, &axes.iter().map(|&axis| result.shape()[axis]).collect::<Vec<_>>(), new);
        axes.iter().zip(new).for_each(|(&axis, size)| shape.insert(axis, size));
        self.define(&shape, |b, index| {
            vec![if is_tensor { b.value(Read::new(*source, &without(index, axes))) } else { *source }]
        });
    }

    fn transpose(&mut self, Transpose { source, order, .. }: &Transpose) {
        let sizes = sizes(&mut self.b, *source);
        self.define(&order.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>(), |b, index| {
            let mut there = index.to_vec();
            order.iter().zip(index).for_each(|(&axis, &place)| there[axis] = place);
            vec![b.value(Read::new(*source, &there))]
        });
    }

    fn reshape(&mut self, reshape: &Reshape) {
        self.require_sizes(&reshape.sizes);
        let b = &mut self.b;
        let (from, to) = (sizes(b, reshape.source), spell(b, reshape.result.shape(), &reshape.sizes));
        let one = b.index(1);
        let counts = [&from, &to].map(|sizes| sizes.iter().fold(one, |count, &size| b.muli(count, size)));
        self.require(IntPredicate::Eq, counts[0], counts[1], "the shapes differ in their number of elements");
        self.define(&to, |b, index| {
            let there = regroup(b, index, &to, &from);
            vec![b.value(Read::new(reshape.source, &there))]
        });
    }

    fn matmul(&mut self, &Matmul { lhs, rhs, result, .. }: &Matmul) {
        let (left, right) = (sizes(&mut self.b, lhs), sizes(&mut self.b, rhs));
        let (row, column) = (left.len() - 2, left.len() - 1);
        self.require_equal(&left[..row], &right[..row], "the operands differ in their batch axes");
        self.require_equal(&[left[column]], &[right[row]], "the operands differ in their inner size");
        let times = if result.element().is_float() { AtomicKind::MulF } else { AtomicKind::MulI };
        self.define(&[&left[..column], &right[column..]].concat(), |b, index| {
            vec![sum(b, result.element(), &[left[column]], |b, step| {
                let first = b.value(Read::new(lhs, &[&index[..column], step].concat()));
                let second = b.value(Read::new(rhs, &[&index[..row], step, &index[column..]].concat()));
                times.combine(b, first, second)
            })]
        });
    }

    fn sum(&mut self, Sum { source, axes, result, .. }: &Sum) {
        let sizes = sizes(&mut self.b, *source);
        let summed: Vec<Value> = axes.iter().map(|&axis| sizes[axis]).collect();
        self.define(&without(&sizes, axes), |b, index| {
            vec![sum(b, result.element(), &summed, |b, places| {
                let mut there = index.to_vec();
                axes.iter().zip(places).for_each(|(&axis, &place)| there.insert(axis, place));
                b.value(Read::new(*source, &there))
            })]
        });
    }
}
