//! Loads whose subscripts are read from a table, as a sparse product's are.
//!
//! A gather takes each lane's address out of a vector, which is slower than reading that lane's subscript again. So the
//! lanes are loaded one by one, unless they turn out to be consecutive. The two ends are tested first, and then the
//! table in its own width:
//!
//! ```text
//! x[t[i]]       if &x[t[i + 7]] == &x[t[i]] + 7 and t counts up { one load } else { [x[t[i]], x[t[i + 1]], ...] }
//! ```

use std::iter;

use rustc_hash::FxHashSet;
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, vector};
use tegula_ir::{Builder, Effect, Ir, Mapping, Op, Type, Value};

use super::memory::are_not_apart;
use super::strides::Stride;
use super::widen::Widener;
use crate::cpu::alignment;

/// The most ops between the table and the address, since each lane gets a copy of them.
const MOST_OPS: usize = 6;
const MOST_LANES: i64 = 16;

/// The most ops that may stand between the read of the table and the load.
const MOST_DISTANCE: usize = 64;

/// A load, in a block that all lanes run, whose address depends on one read of consecutive elements.
pub(super) struct Lookup {
    address: Value,
    element: Type,
    /// The read of the table, and then the ops that make the address of it.
    ops: Vec<Op>,
}

impl Lookup {
    pub(super) fn find(
        widener: &Widener,
        ir: &Ir,
        op: Op,
        &llvm::Load { address, result, .. }: &llvm::Load,
    ) -> Option<Self> {
        (widener.lanes <= MOST_LANES && widener.strides.of(address) == Stride::Varying).then_some(())?;
        let (mut needed, mut ops) = (FxHashSet::from_iter([address]), Vec::new());
        for earlier in iter::successors(ir.previous_op(op), |&op| ir.previous_op(op)).take(MOST_DISTANCE) {
            if !ir.results(earlier).any(|result| needed.remove(&result)) {
                // The table must still hold what it did.
                ir.all_effects(earlier, |effect| matches!(effect, Effect::Read(_))).then_some(())?;
                continue;
            }
            ops.insert(0, earlier);
            if let Some(table) = ir.get::<llvm::Load>(earlier) {
                let is_consecutive = widener.strides.of(table.address).step() == Some(alignment(table.result));
                let is_table = is_consecutive && widener.has_first_lane(table.address) && needed.is_empty();
                return is_table.then_some(Self { address, element: result, ops });
            }
            let is_plain =
                ir.regions(earlier).is_empty() && ir.results(earlier).len() == 1 && ir.is_speculatable(earlier);
            (is_plain && ops.len() <= MOST_OPS).then_some(())?;
            needed.extend(ir.operands(earlier).iter().filter(|&&operand| !widener.is_uniform(operand)));
        }
        None
    }

    pub(super) fn load(&self, widener: &Widener, b: &mut Builder) -> Value {
        let (lanes, size, ty) = (widener.lanes, alignment(self.element), widener.vector_type(self.element));
        let one_by_one = |b: &mut Builder| {
            let lane = |lane| {
                let address = self.lane(widener, b, lane).get(self.address);
                b.value(llvm::Load::new(address, self.element, size))
            };
            let elements = (0..lanes).map(lane).collect();
            b.value(vector::FromElements { elements, result: ty })
        };
        if !self.never_skips(widener, b) {
            return one_by_one(b);
        }
        let ends = [0, lanes - 1].map(|lane| self.lane(widener, b, lane));
        let first = ends[0].get(self.address);
        let is_short = are_not_apart(b, first, ends[1].get(self.address), (lanes - 1) * size);
        let no = b.int(Type::I1, 0);
        let is_consecutive =
            b.if_else(is_short, &[Type::I1], |_| vec![no], |b| vec![self.counts_up(widener, b, &ends)])[0];
        b.if_else(is_consecutive, &[ty], |b| vec![b.value(llvm::Load::new(first, ty, size))], |b| vec![one_by_one(b)])
            [0]
    }

    /// Whether the address rises by one element or none when a subscript that is not negative rises by one. Then
    /// addresses that are right at both ends are right between them.
    fn never_skips(&self, widener: &Widener, ir: &Ir) -> bool {
        let has_one_input = |op| ir.operands(op).iter().filter(|&&operand| !widener.is_uniform(operand)).count() == 1;
        let width = |value| ir.ty(value).width();
        let only_clamps = |&&op: &&Op| {
            let is_cast = ir.is::<arith::IndexCast>(op) || ir.is::<arith::ExtSI>(op) || ir.is::<arith::ExtUI>(op);
            let is_clamp = ir.is::<arith::MinUI>(op) || ir.is::<arith::MinSI>(op) || ir.is::<arith::MaxSI>(op);
            is_clamp || is_cast && width(ir.operands(op)[0]) <= width(ir.result(op))
        };
        // These may wrap, so no clamp can follow them.
        let only_shifts = |&op: &Op| match ir.get::<llvm::GetElementPtr>(op) {
            Some(step) => {
                step.element == self.element && ir.operands(op)[1..].iter().all(|&index| width(index) == Some(64))
            }
            None => {
                (ir.is::<arith::AddI>(op) || ir.is::<arith::IndexCast>(op))
                    && width(ir.operands(op)[0]) == Some(64)
                    && width(ir.result(op)) == Some(64)
            }
        };
        let (table, rest) = (ir.ty(ir.result(self.ops[0])), &self.ops[1..]);
        table.is_int_or_index()
            && rest.iter().all(|&op| has_one_input(op))
            && rest.iter().skip_while(only_clamps).all(only_shifts)
    }

    /// Whether the table's elements count up by one, and none is negative.
    fn counts_up(&self, widener: &Widener, b: &mut Builder, ends: &[Mapping; 2]) -> Value {
        let (table, read): (llvm::Load, _) =
            (b.get(self.ops[0]).expect("the first op reads the table"), b.result(self.ops[0]));
        let (first, last) = (ends[0].get(read), ends[1].get(read));
        let all = b.value(llvm::Load::new(
            ends[0].get(table.address),
            widener.vector_type(table.result),
            alignment(table.result),
        ));
        let expected = widener.ramp(b, first, 1);
        let strays = b.cmpi(IntPredicate::Ne, all, expected);
        let (has_strays, no) = (widener.any(b, strays), b.int(Type::I1, 0));
        let (signs, zero) = (b.value(arith::OrI::new(first, last)), b.zero(table.result));
        let is_natural = b.cmpi(IntPredicate::Sge, signs, zero);
        let operand = b.select(has_strays, no, is_natural);
        b.value(llvm::Freeze { operand })
    }

    /// Works out the address of one lane.
    fn lane(&self, widener: &Widener, b: &mut Builder, lane: i64) -> Mapping {
        let table: llvm::Load = b.get(self.ops[0]).expect("the first op reads the table");
        let mut mapping = Mapping::default();
        for &operand in self.ops.iter().flat_map(|&op| b.operands(op)).filter(|&&operand| widener.is_uniform(operand)) {
            mapping.insert(operand, widener.scalars.get(operand));
        }
        let offset = b.int(Type::I64, lane * alignment(table.result));
        let place = b.value(llvm::GetElementPtr::new(b, widener.scalars.get(table.address), offset, Type::I8));
        mapping.insert(table.address, place);
        self.ops.iter().for_each(|&op| _ = b.clone_op(op, &mut mapping));
        mapping
    }
}
