//! The loops of a scatter, which updates a buffer that already holds its operand.
//!
//! ```text
//! for i, j in 0..min(m, columns)
//!   if rows > 0
//!     row = place[i] < rows ? place[i] : 0
//!     out[row, j] = place[i] < rows ? out[row, j] + v[i, j] : out[row, j]
//! ```
//!
//! An affine subscript is kept inside the tensor by its loop's bounds or by a branch, so the dependences show which
//! loops are free. An update that a computed one would take outside writes back what it read, and so needs no branch
//! that a schedule could not see into.

use tegula_dialects::affine::{self, Applied};
use tegula_dialects::arith::{Build as _, IntPredicate};
use tegula_dialects::graph::Scatter;
use tegula_dialects::memref;
use tegula_ir::{Attr, Builder, IntegerSet, Op, Value};
use tegula_loops::sets::Index;

use super::names::NAME;
use super::nests::{Emitter, loops_of};

impl Emitter<'_> {
    pub(super) fn scatter(&self, b: &mut Builder, op: Op, scatter: &Scatter) {
        // Subscripts are in terms of the body's own arguments, so the update is built there.
        let end = b.terminator(b.entry(scatter.body));
        self.update(&mut Builder::before(b, end), op, scatter);
        self.guard(&mut Builder::before(b, end), op, scatter);
        self.nest(b, &loops_of(b, op, self.bounds), &[], &[], &mut |b, index, _| {
            b.inline_body(scatter.body, index);
            Vec::new()
        });
        b.erase(op);
    }

    /// Moves the whole body into a branch, where it is one statement, if any update may have to be skipped.
    fn guard(&self, b: &mut Builder, op: Op, scatter: &Scatter) {
        let (margins, block) = (&self.bounds.destinations[&op].margins, b.entry(scatter.body));
        if margins.is_empty() {
            return;
        }
        let body: Vec<Op> = b.ops(block).filter(|&inner| inner != b.terminator(block)).collect();
        let Applied { map, operands } = self.bounds.unknowns.applied(b, margins);
        let then_region = b.region(&[], |b, _| {
            body.into_iter().for_each(|inner| _ = b.place(inner));
            b.build(affine::Yield { operands: Vec::new() });
        });
        let (condition, else_region) = (IntegerSet::new(map, vec![false; margins.len()]), b.new_region());
        b.build(affine::If { operands, condition, then_region, else_region, results: Vec::new() });
    }

    fn update(&self, b: &mut Builder, op: Op, scatter: &Scatter) {
        let (unknowns, subscripts) = (&self.bounds.unknowns, &self.bounds.destinations[&op].subscripts);
        let (yielded, target) = (b.yielded(scatter.body).to_vec(), &self.buffers[&b.result(op)]);
        let (memref, mut inside) = (target.memref, None);
        let store = if let Some(indices) = subscripts.iter().cloned().collect::<Option<Vec<Index>>>() {
            let Applied { map, operands } = unknowns.applied(b, &indices);
            let old = b.value(affine::Load { memref, indices: operands.clone(), map: map.clone() });
            let value = scatter.kind.combine(b, old, yielded[0]);
            b.build(affine::Store { value, memref, indices: operands, map })
        } else {
            let mut places: Vec<Value> = yielded[1..].to_vec();
            let sizes = &self.bounds.shapes[&scatter.into];
            for axis in (0..places.len()).filter(|&axis| subscripts[axis].is_none()) {
                let (size, first) = (unknowns.value(b, &sizes[axis]), b.index(0));
                let fits = b.cmpi(IntPredicate::Ult, places[axis], size);
                places[axis] = b.select(fits, places[axis], first);
                inside = Some(inside.map_or(fits, |others| b.andi(others, fits)));
            }
            let old = b.value(memref::Load::new(memref, &places));
            let new = scatter.kind.combine(b, old, yielded[0]);
            let value = inside.map_or(new, |inside| b.select(inside, new, old));
            b.build(memref::Store::new(value, memref, &places))
        };
        b.set_attr(store, NAME, Attr::string(&target.name));
    }
}
