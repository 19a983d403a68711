//! What a plan needs to know of a definition: its loops, and how they run through its inputs.
//!
//! It is read from the IR, so a gradient is fused by the same rules as an op that someone wrote.

use rustc_hash::FxHashMap;
use tegula::dialects::graph::{Boundary, Define, Dim, Read, Reduce};
use tegula::dialects::{arith, math};
use tegula::ir::{AffineExpr, DYNAMIC, Ir, Op, Region, Traits, Value};

use super::{size_parameters, tensor_parameters};
use crate::define::entry;

/// Where a size comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    Fixed(i64),
    /// One of the `index` parameters.
    Size(usize),
    /// An axis of an input.
    Axis(usize, usize),
}

impl Extent {
    /// What it is in a call with these `index` arguments, and inputs of these shapes.
    pub(crate) fn value<'a>(self, sizes: &[i64], shape: impl FnOnce(usize) -> &'a [usize]) -> i64 {
        match self {
            Self::Fixed(size) => size,
            Self::Size(position) => sizes[position],
            Self::Axis(input, axis) => shape(input)[axis] as i64,
        }
    }
}

/// How a definition reads one input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) is_read: bool,
    /// Whether some read has a subscript that is not just the index of a loop.
    pub(crate) is_irregular: bool,
    /// Whether some read stands in a loop that it does not depend on.
    pub(crate) is_repeated: bool,
    /// Whether some read has a boundary, so that the input's sizes matter.
    pub(crate) has_edges: bool,
    /// Whether that is a constant.
    pub(crate) has_fill: bool,
    /// Axes, and the sizes of loops whose indices are their subscripts.
    pub(crate) ties: Vec<(usize, Extent)>,
}

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The one `graph.define` that gives all the results, and its sizes. With no such op, it is a kernel by itself.
    pub(crate) stage: Option<(Op, Vec<Extent>)>,
    pub(crate) inputs: Vec<Usage>,
    /// The loops of each definition or reduction.
    pub(crate) boxes: Vec<Vec<Extent>>,
    /// The same, each with the loops around it.
    pub(crate) nests: Vec<Vec<Extent>>,
    /// The sizes whose values, or whose loops' indices, are needed for more than running through inputs.
    pub(crate) pinned: Vec<Extent>,
    pub(crate) reduces: bool,
    /// Roughly the instructions for one element, if it does not reduce.
    pub(crate) cost: usize,
}

/// What an op such as a division or `exp` costs, in additions.
const COSTLY: usize = 8;

impl Outline {
    pub(super) fn of(function: &Ir) -> Self {
        let (tensors, loops) = (tensor_parameters(function), FxHashMap::default());
        let outline = Self { inputs: vec![Usage::default(); tensors.len()], ..Self::default() };
        let mut survey = Survey { ir: function, tensors, sizes: size_parameters(function), loops, outline };
        function.ops(entry(function)).for_each(|op| survey.op(op, &[]));
        survey.finish()
    }

    /// Whether it uses elements many times, as a matrix product or a convolution does. It then wants them in memory.
    pub(crate) fn is_heavy(&self) -> bool {
        let is_reused = |usage: &Usage| usage.is_irregular || usage.is_repeated && !usage.ties.is_empty();
        self.reduces && self.inputs.iter().any(is_reused)
    }
}

struct Survey<'a> {
    ir: &'a Ir,
    tensors: Vec<Value>,
    sizes: Vec<Value>,
    /// The size of each index's loop, unless that is computed.
    loops: FxHashMap<Value, Option<Extent>>,
    outline: Outline,
}

impl Survey<'_> {
    fn input(&self, tensor: Value) -> Option<usize> {
        self.tensors.iter().position(|&parameter| parameter == tensor)
    }

    fn extent(&self, value: Value) -> Option<Extent> {
        let axis = || self.ir.def(value).and_then(|Dim { source, axis }| Some(Extent::Axis(self.input(source)?, axis)));
        self.sizes.iter().position(|&size| size == value).map(Extent::Size).or_else(axis)
    }

    fn extents(&self, shape: &[i64], dynamic: &[Value]) -> Vec<Option<Extent>> {
        let mut dynamic = dynamic.iter().map(|&size| self.extent(size));
        shape
            .iter()
            .map(|&size| if size == DYNAMIC { dynamic.next().flatten() } else { Some(Extent::Fixed(size)) })
            .collect()
    }

    /// `outer` has the indices of the loops around it.
    fn op(&mut self, op: Op, outer: &[Value]) {
        let ir = self.ir;
        if let Some(define) = ir.get::<Define>(op).filter(|define| define.shape().is_some()) {
            self.nest(define.body, self.extents(define.results[0].shape(), &define.sizes), outer);
        } else if let Some(reduce) = ir.get::<Reduce>(op) {
            self.outline.reduces = true;
            self.nest(reduce.body, self.extents(&reduce.shape, &reduce.sizes), outer);
            self.inside(reduce.combiner, outer);
            self.pin(&reduce.inits);
        } else if let Some((input, read)) = ir.get(op).and_then(|read: Read| Some((self.input(read.source)?, read))) {
            self.read(input, &read, outer);
        } else {
            self.pin(ir.operands(op));
            ir.regions(op).iter().for_each(|&region| self.inside(region, outer));
            let is_costly = ir.info(op).dialect() == math::DIALECT.name() || ir.is::<arith::DivF>(op);
            let is_free = ir.operands(op).is_empty() || ir.has(op, Traits::Terminator) || ir.is::<Dim>(op);
            self.outline.cost += if is_costly { COSTLY } else { usize::from(!is_free) };
        }
    }

    fn inside(&mut self, region: Region, outer: &[Value]) {
        let ir = self.ir;
        ir.blocks(region).iter().flat_map(|&block| ir.ops(block)).for_each(|op| self.op(op, outer));
    }

    fn nest(&mut self, body: Region, extents: Vec<Option<Extent>>, outer: &[Value]) {
        let indices = self.ir.arguments(self.ir.entry(body));
        self.loops.extend(indices.iter().copied().zip(extents.iter().copied()));
        let all = [outer, indices].concat();
        self.outline.boxes.push(extents.into_iter().flatten().collect());
        self.outline.nests.push(all.iter().filter_map(|index| self.loops[index]).collect());
        self.inside(body, &all);
    }

    fn pin(&mut self, values: &[Value]) {
        for &value in values {
            let extent = self.loops.get(&value).copied().flatten().or_else(|| self.extent(value));
            self.outline.pinned.extend(extent);
        }
    }

    fn read(&mut self, input: usize, read: &Read, outer: &[Value]) {
        let (mut ties, mut is_irregular) = (Vec::new(), false);
        for (axis, subscript) in read.map.results().iter().enumerate() {
            let index = plain_subscript(read, subscript).filter(|_| read.boundary.is_none());
            match index.and_then(|index| *self.loops.get(&index)?) {
                Some(extent) => ties.push((axis, extent)),
                None => {
                    is_irregular = true;
                    self.pin(&operands_of(read, subscript));
                }
            }
        }
        self.pin(read.fill.as_slice());
        self.outline.cost += if is_irregular { 2 } else { 0 };
        let usage = &mut self.outline.inputs[input];
        // An axis that one read runs through, and that another reads otherwise, must stay as it is.
        if usage.is_read && (is_irregular || usage.is_irregular) {
            self.outline.pinned.extend(usage.ties.iter().chain(&ties).map(|&(_, extent)| extent));
        }
        usage.is_read = true;
        usage.is_irregular |= is_irregular;
        usage.is_repeated |= !outer.iter().all(|index| read.indices.contains(index));
        usage.has_edges |= read.boundary.is_some();
        usage.has_fill |= read.boundary == Some(Boundary::Constant);
        usage.ties.extend(ties);
    }

    fn finish(mut self) -> Outline {
        let (ir, block) = (self.ir, entry(self.ir));
        let results = ir.operands(ir.terminator(block));
        let mut structured = ir.ops(block).filter(|&op| !ir.regions(op).is_empty() || gives_tensor(ir, op));
        if let (Some(op), None) = (structured.next(), structured.next())
            && let Some(define) = ir.get::<Define>(op).filter(|_| ir.results(op).to_vec() == results)
        {
            let extents = self.extents(define.results[0].shape(), &define.sizes);
            self.outline.stage = extents.into_iter().collect::<Option<_>>().map(|extents| (op, extents));
        }
        self.outline
    }
}

fn gives_tensor(ir: &Ir, op: Op) -> bool {
    ir.results(op).any(|result| ir.ty(result).is_tensor())
}

/// The operand of `read` that `subscript` is, if it is just one.
pub(crate) fn plain_subscript(read: &Read, subscript: &AffineExpr) -> Option<Value> {
    match *subscript {
        AffineExpr::Dim(position) => Some(read.indices[position]),
        AffineExpr::Symbol(position) => Some(read.indices[read.map.dims() + position]),
        _ => None,
    }
}

fn operands_of(read: &Read, subscript: &AffineExpr) -> Vec<Value> {
    match subscript {
        AffineExpr::Binary(_, sides) => [operands_of(read, &sides.0), operands_of(read, &sides.1)].concat(),
        _ => plain_subscript(read, subscript).into_iter().collect(),
    }
}
