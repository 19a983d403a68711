//! Writing a [formula](tegula_loops::is_formula) for all lanes at once.
//!
//! Each lane counts its own iterations of a loop, and all go round until the longest has done:
//!
//! ```text
//! threads i                                      for turn in 0..max(ends - starts)
//!   scf.for k in start[i]..end[i]        =>        live = turn < ends - starts
//!     sum += x[k]                                  sums = live ? sums + x[starts + turn] : sums
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{AtomicKind, Build as _, IntPredicate};
use tegula_dialects::memref;
use tegula_dialects::scf::{self, Build as _};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Builder, Ir, Op, Region, Result, Traits, Type, Value};
use tegula_loops::tree::{Access, Action, BufferId, Operation, Program, Statement, Storage, Subscript, TermId};

use super::kernel::Writer;
use super::lanes::{Frame, Lanes};
use crate::convert::lower_affine::lower_affine_where;

/// What each of the host's values is in the kernel.
type Values = FxHashMap<Value, Lanes>;

/// Takes the sizes of memrefs out of formulas, for the host to pass, and lowers the affine ops in them, which would
/// otherwise be taken for programs of their own.
pub(super) fn prepare(ir: &mut Ir) -> Result {
    let formulas = ir.all_ops().into_iter().filter(|&op| tegula_loops::is_formula(ir, op));
    let inside: FxHashSet<Op> = formulas.flat_map(|op| ir.walk(op)).collect();
    for op in ir.all::<memref::Dim>().into_iter().filter(|op| inside.contains(op)) {
        let memref::Dim { source, index } = ir.get(op).expect("it is a size");
        let around = ir.ancestors(op).take_while(|&outer| outer != ir.root() && !ir.is_defined_inside(source, outer));
        let (outermost, axis) = around.last().zip(ir.constant_int(index)).expect("a formula asks only for fixed sizes");
        let b = &mut Builder::before(ir, outermost);
        let index = b.index(axis);
        let size = b.value(memref::Dim { source, index });
        b.replace(op, &[size]);
    }
    if inside.is_empty() { Ok(()) } else { lower_affine_where(ir, |op| inside.contains(&op)) }
}

/// The buffer that is the whole of `memref`, if there is one.
pub(super) fn buffer_of(program: &Program, memref: Value) -> Option<BufferId> {
    let position = program.buffers.iter().position(|buffer| buffer.storage == Storage::Outer(memref));
    position.map(|position| BufferId(position as u32))
}

/// The numbers from outside its program that the statement's formula uses, apart from constants.
pub(super) fn outer_values(ir: &Ir, statement: &Statement) -> Vec<Value> {
    let Action::Opaque { op, inputs, .. } = &statement.action else { return Vec::new() };
    let used = [*op].into_iter().chain(ir.walk(*op)).flat_map(|user| ir.operands(user)).copied();
    let is_given = |value| ir.is_defined_inside(value, *op) || inputs.iter().any(|input| input.0 == value);
    used.filter(|&value| !is_given(value) && !ir.ty(value).is_memref() && ir.constant(value).is_none()).collect()
}

impl Writer<'_> {
    fn operand(&self, b: &mut Builder, value: Value, values: &Values) -> Lanes {
        match self.host.constant(value) {
            Some(constant) => self.frame.constant(b, constant, 0),
            None => values.get(&value).copied().unwrap_or_else(|| self.inputs.values[&value].into()),
        }
    }

    fn operands(&self, b: &mut Builder, operands: &[Value], values: &Values) -> Vec<Lanes> {
        operands.iter().map(|&operand| self.operand(b, operand, values)).collect()
    }

    /// What a region yields, in the lanes of `mask`.
    fn region(&mut self, b: &mut Builder, region: Region, mask: Option<Lanes>, values: &mut Values) -> Vec<Lanes> {
        let (host, mut yielded) = (self.host, Vec::new());
        let Some(&block) = host.blocks(region).first() else { return yielded };
        self.masked(mask, false, |this| {
            for op in host.ops(block).filter(|&op| !host.has(op, Traits::Constant) && op != host.terminator(block)) {
                let outer = b.locate(host.location(op).clone());
                let results = recurse(|| this.formula(b, op, values));
                values.extend(host.results(op).zip(results));
                b.locate(outer);
            }
            yielded = this.operands(b, host.yielded(region), values);
        });
        yielded
    }

    /// The results of a formula, or of an op inside one.
    pub(super) fn formula(&mut self, b: &mut Builder, op: Op, values: &mut Values) -> Vec<Lanes> {
        let host = self.host;
        if let Some(repeat) = host.get(op) {
            self.ragged_loop(b, &repeat, values)
        } else if let Some(branch) = host.get(op) {
            self.both_sides(b, &branch, values)
        } else if host.is::<memref::Load>(op) {
            let (&memref, indices) = host.operands(op).split_first().expect("a load has a memref");
            let buffer = buffer_of(&self.plan.program, memref).expect("a formula that reads a view is an obstacle");
            let subscripts = (0..indices.len() as u32).map(|axis| Subscript::Computed(TermId(axis))).collect();
            let indices = self.operands(b, indices, values);
            vec![self.load(b, &Access { buffer, subscripts }, &indices)]
        } else {
            let (result, location) = (host.ty(host.result(op)), host.location(op).clone());
            let operation = Operation { info: host.info(op), attrs: host.attrs(op).to_vec(), result, location };
            let operands = self.operands(b, host.operands(op), values);
            vec![self.apply(b, &operation, operands)]
        }
    }

    /// `lanes`, with zero in those that are idle, which may hold anything.
    fn or_zero(&self, b: &mut Builder, lanes: Lanes) -> Lanes {
        let zero = self.frame.constant(b, &Attr::bits(b.ty(lanes.value).element(), 0), 0);
        let mask = self.live(b, lanes.axes, 0).0;
        self.frame.select(b, mask, lanes, zero)
    }

    fn both_sides(&mut self, b: &mut Builder, branch: &scf::If, values: &mut Values) -> Vec<Lanes> {
        let holds = self.operand(b, branch.condition, values);
        let all = b.int(b.ty(holds.value), -1);
        let fails = Lanes { value: b.xori(holds.value, all), ..holds };
        let [yes, no] = [(branch.then_region, holds), (branch.else_region, fails)].map(|(region, lanes)| {
            let mask = self.or_zero(b, lanes);
            self.region(b, region, Some(mask), values)
        });
        yes.into_iter().zip(no).map(|(yes, no)| self.frame.select(b, Some(holds), yes, no)).collect()
    }

    fn ragged_loop(&mut self, b: &mut Builder, repeat: &scf::For, values: &mut Values) -> Vec<Lanes> {
        let [lower, upper, step] = [repeat.lower, repeat.upper, repeat.step].map(|at| self.operand(b, at, values));
        let extent = self.frame.map(b, &[lower, upper], |b, bounds| {
            let end = b.maxsi(bounds[0], bounds[1]);
            b.subi(end, bounds[0])
        });
        let (extent, axes, first) = (self.or_zero(b, extent), self.frame.all(), b.zero(Type::I64));
        let longest = Frame::reduce(b, &[(AtomicKind::MaxS, extent.value)], extent.axes, extent.axes)[0].value;
        let inits = self.operands(b, &repeat.inits, values);
        let inits: Vec<Value> = inits.into_iter().map(|init| self.frame.spread(b, init, axes)).collect();
        let results = b.for_loop(first, longest, step.value, &inits, |b, turn, carried| {
            let carried: Vec<Lanes> = carried.iter().map(|&value| Lanes { value, axes }).collect();
            let index = self.frame.map(b, &[lower, turn.into()], |b, x| b.addi(x[0], x[1]));
            values.insert(repeat.induction_variable(self.host), index);
            values.extend(repeat.carried(self.host).iter().copied().zip(carried.iter().copied()));
            let is_below = |b: &mut Builder, x: &[Value]| b.cmpi(IntPredicate::Slt, x[0], x[1]);
            let mask = (extent.axes != 0).then(|| self.frame.map(b, &[turn.into(), extent], is_below));
            let yielded = self.region(b, repeat.body, mask, values);
            let next = |(new, old)| {
                let lanes = self.frame.select(b, mask, new, old);
                self.frame.spread(b, lanes, axes)
            };
            yielded.into_iter().zip(carried).map(next).collect()
        });
        results.into_iter().map(|value| Lanes { value, axes }).collect()
    }
}
