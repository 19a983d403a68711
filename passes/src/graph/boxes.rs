//! The indices that reductions and scatters run through, narrowed so that accesses need no test of their own.

use tegula_dialects::graph::{Read, Reduce, Scatter};
use tegula_ir::{Ir, Op};
use tegula_loops::sets::{Index, Var};

use super::bounds::Bounds;
use super::intervals::Range;
use super::unknowns::{Unknown, is_small};

/// Where the updates of a scatter go.
pub(super) struct Destination {
    /// Each subscript, if it is affine.
    pub(super) subscripts: Vec<Option<Index>>,
    /// An update is dropped if one of these is negative.
    pub(super) margins: Vec<Index>,
}

impl Bounds {
    /// An index that is itself a subscript stops at the tensor's edge.
    pub(super) fn scatter(&mut self, ir: &Ir, op: Op, scatter: &Scatter) {
        let mut sizes = self.unknowns.shape(ir, &scatter.shape, &scatter.sizes);
        let (mut subscripts, mut margins) = (Vec::new(), Vec::new());
        for (&place, size) in ir.yielded(scatter.body)[1..].iter().zip(&self.shapes[&scatter.into]) {
            let subscript = Some(self.unknowns.index(ir, place)).filter(|index| self.unknowns.is_affine(index));
            match (&subscript, ir.arguments(ir.entry(scatter.body)).iter().position(|&index| index == place)) {
                (Some(_), Some(axis)) => sizes[axis] = Index::least([sizes[axis].clone(), size.clone()]),
                (Some(index), None) => margins.extend([index.clone(), size.clone() - 1 - index.clone()]),
                (None, _) => margins.push(size.clone() - 1),
            }
            subscripts.push(subscript);
        }
        margins.retain(|margin| margin.as_constant().is_none_or(|margin| margin < 0));
        self.boxes.insert(op, sizes.into_iter().map(Range::below).collect());
        self.destinations.insert(op, Destination { subscripts, margins });
    }

    /// An index whose size depends on data skips what would take a read such as `values[start + k]` beyond an edge.
    /// Only a wrong program can tell, and a right one is spared a clamp for each element.
    pub(super) fn reduction(&mut self, ir: &Ir, op: Op, reduce: &Reduce) {
        let sizes = self.unknowns.shape(ir, &reduce.shape, &reduce.sizes);
        let (mut ranges, block): (Vec<Range>, _) =
            (sizes.into_iter().map(Range::below).collect(), ir.entry(reduce.body));
        for (range, &index) in ranges.iter_mut().zip(ir.arguments(block)) {
            let counter = self.unknowns.index(ir, index).as_var();
            let Some(counter) = counter.filter(|&var| matches!(self.unknowns.get(var), Unknown::Data(_))) else {
                continue;
            };
            for read in ir.ops(block).filter_map(|inner| ir.get::<Read>(inner)).filter(|read| read.boundary.is_none()) {
                self.keep_inside(ir, op, &read, counter, range);
            }
        }
        self.boxes.insert(op, ranges);
    }

    fn keep_inside(&mut self, ir: &Ir, reduction: Op, read: &Read, counter: Var, range: &mut Range) {
        let subscripts = self.unknowns.results(ir, &read.map, &read.indices).expect("a read has constant factors");
        let is_outside = |var| match self.unknowns.get(var) {
            Unknown::Loop(value) | Unknown::Data(value) => !ir.is_defined_inside(value, reduction),
            Unknown::Size(..) | Unknown::Symbol(_) => true,
        };
        for (subscript, size) in subscripts.into_iter().zip(self.shapes.get(&read.source).into_iter().flatten()) {
            let start = subscript - counter;
            let lower = Index::greatest([range.lower.clone(), -start.clone()]);
            let upper = Index::least([range.upper.clone(), size.clone() - start.clone()]);
            if start.vars().into_iter().all(is_outside) && is_small(&lower) && is_small(&upper) {
                *range = Range { lower, upper };
            }
        }
    }
}
