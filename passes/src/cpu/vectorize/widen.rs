//! Emits a loop's body for one vector of iterations.
//!
//! A uniform value stays a scalar, and is broadcast where a vector needs it. A linear one gets both a vector and the
//! scalar of its first lane, which is the address of a contiguous access; whichever goes unused is cleaned up later.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::{llvm, vector};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Block, Builder, Mapping, Op, Region, Traits, Type, Value};

use super::Loop;
use super::strides::{Stride, Strides};

#[derive(Clone)]
pub(super) struct Widener<'a> {
    pub(super) strides: &'a Strides,
    pub(super) lanes: i64,
    /// The copy of each uniform value, and the first lane of each linear one.
    pub(super) scalars: Mapping,
    pub(super) vectors: FxHashMap<Value, Value>,
    /// Conditions that vary in general but not here, since the bounds in them are known to hold.
    settled: FxHashSet<Value>,
}

impl<'a> Widener<'a> {
    /// Starts on the iterations from `first`, in all of which the conditions `assumed` hold.
    pub(super) fn new(
        b: &mut Builder,
        repeat: &'a Loop,
        lanes: i64,
        first: Value,
        mut scalars: Mapping,
        assumed: &[Value],
    ) -> Self {
        scalars.insert(repeat.variable, first);
        assumed.iter().for_each(|&condition| scalars.insert(condition, b.int(Type::I1, 1)));
        Self {
            strides: &repeat.strides,
            lanes,
            scalars,
            vectors: FxHashMap::default(),
            settled: assumed.iter().copied().collect(),
        }
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        !self.vectors.contains_key(&value)
            && (self.strides.of(value) == Stride::Uniform || self.settled.contains(&value))
    }

    pub(super) fn vector_type(&self, element: Type) -> Type {
        Type::vector(&[self.lanes], element)
    }

    pub(super) fn broadcast(&self, b: &mut Builder, source: Value) -> Value {
        let result = self.vector_type(b.ty(source));
        match b.constant(source).and_then(Attr::as_bits) {
            Some(bits) => b.value(arith::Constant { value: Attr::bits(result, bits) }),
            None => b.value(vector::Broadcast { source, result }),
        }
    }

    /// `first + step * lane` in each lane.
    pub(super) fn ramp(&self, b: &mut Builder, first: Value, step: i64) -> Value {
        let (ty, start) = (b.ty(first), self.broadcast(b, first));
        let bits = |lane| Attr::int(ty, step.wrapping_mul(lane)).as_bits().expect("an integer has bits");
        let steps = Attr::dense(self.vector_type(ty), &(0..self.lanes).map(bits).collect::<Vec<_>>());
        let steps = b.value(arith::Constant { value: steps });
        b.addi(start, steps)
    }

    /// A value of the loop in all lanes.
    pub(super) fn vector(&self, b: &mut Builder, value: Value) -> Value {
        match (self.vectors.get(&value), self.strides.of(value)) {
            (Some(&vector), _) => vector,
            (None, Stride::Linear(step)) => self.ramp(b, self.scalars.get(value), step),
            (None, _) => self.broadcast(b, self.scalars.get(value)),
        }
    }

    /// Emits the ops of a block for the lanes of `mask`, and gives the values that it yields, not yet widened.
    pub(super) fn block(&mut self, b: &mut Builder, block: Block, mask: Option<Value>) -> Vec<Value> {
        let terminator = b.terminator(block);
        for op in b.ops(block).filter(|&op| op != terminator).collect::<Vec<_>>() {
            if b.results(op).any(|result| self.vectors.contains_key(&result) || self.settled.contains(&result)) {
                continue;
            }
            let location = b.location(op).clone();
            let outer = b.locate(location);
            self.op(b, op, mask);
            b.locate(outer);
        }
        b.operands(terminator).to_vec()
    }

    fn op(&mut self, b: &mut Builder, op: Op, mask: Option<Value>) {
        let is_uniform = b.operands(op).iter().all(|&operand| self.is_uniform(operand));
        if let Some(branch) = b.get(op) {
            let results = recurse(|| self.branch(b, op, &branch, mask));
            self.vectors.extend(b.results(op).zip(results));
        } else if let Some(store) = b.get(op) {
            self.store(b, &store, mask);
        } else if let Some(prefetch) = b.get::<llvm::Prefetch>(op) {
            // A prefetch is only a hint, so one for the first lane will do, or none.
            if self.has_first_lane(prefetch.address) {
                b.clone_op(op, &mut self.scalars);
            }
        } else if is_uniform && (mask.is_none() || b.is_speculatable(op)) {
            b.clone_op(op, &mut self.scalars);
            self.settled.extend(b.results(op).filter(|&result| self.strides.of(result) != Stride::Uniform));
        } else if let Some(load) = b.get(op) {
            let loaded = self.load(b, &load, mask);
            self.vectors.insert(b.result(op), loaded);
        } else {
            self.elementwise(b, op, mask);
        }
    }

    fn elementwise(&mut self, b: &mut Builder, op: Op, mask: Option<Value>) {
        let result = b.results(op).next().expect("an elementwise op has a result");
        if self.strides.of(result).step().is_some()
            && b.operands(op).iter().all(|&operand| self.has_first_lane(operand))
            && b.is_speculatable(op)
        {
            b.clone_op(op, &mut self.scalars);
            if matches!(self.strides.of(result), Stride::Linear(_)) && b.ty(result) != llvm::ptr() {
                return;
            }
        }
        let mut state = b.state(op);
        for (position, operand) in state.operands.iter_mut().enumerate() {
            let may_stay_scalar = position == 0 && b.is::<llvm::GetElementPtr>(op) && self.is_uniform(*operand);
            *operand = if may_stay_scalar { self.scalars.get(*operand) } else { self.vector(b, *operand) };
        }
        if let Some(mask) = mask.filter(|_| !b.has(op, Traits::Pure) && !b.is_speculatable(op)) {
            // Only division traps, and no division by one does.
            let divisor = state.operands.last_mut().expect("an op that traps has operands");
            let ty = b.ty(*divisor);
            let one = b.int(ty, 1);
            *divisor = b.select(mask, *divisor, one);
        }
        state.results.iter_mut().for_each(|ty| *ty = self.vector_type(*ty));
        let widened = b.create(state);
        self.vectors.extend(b.results(op).zip(b.results(widened)));
    }

    /// Whether `scalars` holds the value's first lane.
    pub(super) fn has_first_lane(&self, value: Value) -> bool {
        self.is_uniform(value) || self.scalars.contains(value)
    }

    /// Gives the vectors that an `scf.if` yields.
    fn branch(&self, b: &mut Builder, op: Op, branch: &scf::If, mask: Option<Value>) -> Vec<Value> {
        let arm = |b: &mut Builder, region: Region, mask: Option<Value>| {
            let mut inside = self.clone();
            let yielded = b.blocks(region).first().copied().map_or_else(Vec::new, |block| inside.block(b, block, mask));
            yielded.into_iter().map(|value| inside.vector(b, value)).collect::<Vec<_>>()
        };
        if self.is_uniform(branch.condition) {
            let types: Vec<Type> = b.result_types(op).into_iter().map(|ty| self.vector_type(ty)).collect();
            let condition = self.scalars.get(branch.condition);
            return b.if_else(
                condition,
                &types,
                |b| arm(b, branch.then_region, mask),
                |b| arm(b, branch.else_region, mask),
            );
        }
        let (taken, all) = (self.vector(b, branch.condition), b.int(self.vector_type(Type::I1), 1));
        let [then, otherwise] =
            [(branch.then_region, taken), (branch.else_region, b.xori(taken, all))].map(|(region, lanes)| {
                let none = b.zero(self.vector_type(Type::I1));
                // Unlike `and`, a select keeps poison in a lane that is already off from spreading.
                let lanes = mask.map_or(lanes, |mask| b.select(mask, lanes, none));
                if b.results(op).len() > 0 || b.blocks(region).is_empty() {
                    return arm(b, region, Some(lanes));
                }
                let any = self.any(b, lanes);
                b.if_then(any, |b| drop(arm(b, region, Some(lanes))));
                Vec::new()
            });
        then.into_iter().zip(otherwise).map(|(then, otherwise)| b.select(taken, then, otherwise)).collect()
    }

    /// Whether any lane of a mask is set.
    pub(super) fn any(&self, b: &mut Builder, mask: Value) -> Value {
        b.value(vector::Reduction {
            kind: vector::CombiningKind::Or,
            vector: mask,
            acc: None,
            fastmath: arith::FastMath::default(),
        })
    }
}
