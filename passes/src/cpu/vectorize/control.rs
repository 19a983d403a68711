//! Branches and inner loops, for a whole vector of iterations.
//!
//! Where all lanes agree, control flow stays as it is. Where they may not, every path is taken under a mask.

use tegula_dialects::arith::{self, AtomicKind, Build as _, IntPredicate};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::vector;
use tegula_ir::{Builder, Region, Type, Value};

use super::reduce_lanes;
use super::widen::Widener;

impl Widener<'_> {
    /// Gives the vectors that an `scf.if` yields.
    pub(super) fn branch(&self, b: &mut Builder, branch: &scf::If, mask: Option<Value>) -> Vec<Value> {
        if self.is_uniform(branch.condition) {
            let types: Vec<Type> = branch.results.iter().map(|&ty| self.vector_type(ty)).collect();
            return b.if_else(
                self.scalars.get(branch.condition),
                &types,
                |b| self.clone().region(b, branch.then_region, mask),
                |b| self.clone().region(b, branch.else_region, mask),
            );
        }
        let (taken, all) = (self.vector(b, branch.condition), b.int(self.vector_type(Type::I1), 1));
        let [then, otherwise] =
            [(branch.then_region, taken), (branch.else_region, b.xori(taken, all))].map(|(region, lanes)| {
                let lanes = self.within(b, mask, lanes);
                let mut inside = self.clone();
                inside.has_active_lane = branch.results.is_empty();
                if !branch.results.is_empty() || b.blocks(region).is_empty() {
                    return inside.region(b, region, Some(lanes));
                }
                let any = self.any(b, lanes);
                b.if_then(any, |b| drop(inside.region(b, region, Some(lanes))));
                Vec::new()
            });
        then.into_iter().zip(otherwise).map(|(then, otherwise)| b.select(taken, then, otherwise)).collect()
    }

    /// Gives the vectors that an `scf.for` ends with. All lanes are at the same index of it at any time.
    pub(super) fn inner_loop(&self, b: &mut Builder, inner: &scf::For, mask: Option<Value>) -> Vec<Value> {
        let inits: Vec<Value> = inner.inits.iter().map(|&init| self.vector(b, init)).collect();
        let run = |inside: Self, b: &mut Builder| {
            if !self.is_uniform(inner.lower) || !self.is_uniform(inner.upper) {
                return inside.ragged_loop(b, inner, &inits, mask);
            }
            let [lower, upper, step] = [inner.lower, inner.upper, inner.step].map(|bound| self.scalars.get(bound));
            b.for_loop(lower, upper, step, &inits, |b, index, carried| inside.iteration(b, inner, index, carried, mask))
        };
        // The bounds may be anything where no lane reaches the loop.
        match mask.filter(|_| !self.has_active_lane) {
            Some(mask) => self.if_any(b, mask, &inits, run),
            None => run(self.clone(), b),
        }
    }

    /// A loop whose bounds differ between lanes. It runs through the indices of any, masking off the others.
    fn ragged_loop(&self, b: &mut Builder, inner: &scf::For, inits: &[Value], mask: Option<Value>) -> Vec<Value> {
        let [lowers, uppers] = [inner.lower, inner.upper].map(|bound| self.vector(b, bound));
        let [lower, upper] = [(AtomicKind::MinS, lowers), (AtomicKind::MaxS, uppers)].map(|(kind, bounds)| {
            let neutral = b.value(arith::Constant { value: kind.identity(b.ty(bounds)) });
            let bounds = mask.map_or(bounds, |mask| b.select(mask, bounds, neutral));
            reduce_lanes(b, kind, bounds)
        });
        b.for_loop(lower, upper, self.scalars.get(inner.step), inits, |b, index, carried| {
            let at = self.broadcast(b, index);
            let (has_begun, is_unfinished) =
                (b.cmpi(IntPredicate::Sge, at, lowers), b.cmpi(IntPredicate::Slt, at, uppers));
            let running = b.andi(has_begun, is_unfinished);
            let running = self.within(b, mask, running);
            self.if_any(b, running, carried, |inside, b| {
                let updated = inside.iteration(b, inner, index, carried, Some(running));
                updated.into_iter().zip(carried).map(|(updated, &before)| b.select(running, updated, before)).collect()
            })
        })
    }

    fn iteration(
        mut self,
        b: &mut Builder,
        inner: &scf::For,
        index: Value,
        carried: &[Value],
        mask: Option<Value>,
    ) -> Vec<Value> {
        self.scalars.insert(inner.induction_variable(b), index);
        self.vectors.extend(inner.carried(b).iter().copied().zip(carried.iter().copied()));
        self.region(b, inner.body, mask)
    }

    /// Emits a region, which may be empty, and gives the vectors that it yields.
    fn region(mut self, b: &mut Builder, region: Region, mask: Option<Value>) -> Vec<Value> {
        let yielded = b.blocks(region).first().copied().map_or_else(Vec::new, |block| self.block(b, block, mask));
        yielded.into_iter().map(|value| self.vector(b, value)).collect()
    }

    /// What `run` gives if any lane of `mask` is set, and otherwise `skipped`.
    fn if_any(
        &self,
        b: &mut Builder,
        mask: Value,
        skipped: &[Value],
        run: impl FnOnce(Self, &mut Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        let (any, types, mut inside) = (self.any(b, mask), b.types(skipped), self.clone());
        inside.has_active_lane = true;
        b.if_else(any, &types, |b| run(inside, b), |_| skipped.to_vec())
    }

    /// The lanes of `mask` that are in `lanes` too.
    pub(super) fn within(&self, b: &mut Builder, mask: Option<Value>, lanes: Value) -> Value {
        let none = b.zero(self.vector_type(Type::I1));
        // Unlike `and`, a select keeps poison in a lane that is already off from spreading.
        mask.map_or(lanes, |mask| b.select(mask, lanes, none))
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
