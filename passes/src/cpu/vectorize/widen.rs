//! Emits a loop's body for one vector of iterations.
//!
//! A uniform value stays a scalar, and is broadcast where a vector needs it. A linear one gets both a vector and the
//! scalar of its first lane, which is the address of a contiguous access; whichever goes unused is cleaned up later.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::{llvm, vector};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Block, Builder, Mapping, Op, Traits, Type, Value};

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
    /// Whether some lane of the mask is sure to be set, so that what all lanes share can be done once, as a scalar.
    pub(super) has_active_lane: bool,
}

impl<'a> Widener<'a> {
    /// Starts on some iterations, in all of which the conditions `assumed` hold. `scalars` has the index of the first.
    pub(super) fn new(
        b: &mut Builder,
        strides: &'a Strides,
        lanes: i64,
        mut scalars: Mapping,
        assumed: &[Value],
    ) -> Self {
        assumed.iter().for_each(|&condition| scalars.insert(condition, b.int(Type::I1, 1)));
        Self {
            strides,
            lanes,
            scalars,
            vectors: FxHashMap::default(),
            settled: assumed.iter().copied().collect(),
            has_active_lane: true,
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

    pub(super) fn op(&mut self, b: &mut Builder, op: Op, mask: Option<Value>) {
        let is_uniform = b.operands(op).iter().all(|&operand| self.is_uniform(operand));
        if let Some(branch) = b.get(op) {
            let results = recurse(|| self.branch(b, &branch, mask));
            self.vectors.extend(b.results(op).zip(results));
        } else if let Some(inner) = b.get(op) {
            let results = recurse(|| self.inner_loop(b, &inner, mask));
            self.vectors.extend(b.results(op).zip(results));
        } else if let Some(prefetch) = b.get::<llvm::Prefetch>(op) {
            self.prefetch(b, prefetch);
        } else if is_uniform && (self.has_active_lane || b.is_speculatable(op)) {
            b.clone_op(op, &mut self.scalars);
            self.settled.extend(b.results(op).filter(|&result| self.strides.of(result) != Stride::Uniform));
        } else if let Some(store) = b.get(op) {
            self.store(b, &store, mask);
        } else if let Some(load) = b.get(op) {
            let loaded = self.load(b, op, &load, mask);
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
}
