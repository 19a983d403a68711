//! Loops and branches from closures.

use tegula_ir::{Builder, Region, Type, Value};

use super::{For, If, Yield};

/// Builds `scf` ops. Each closure fills a region, and gives the values that it yields.
pub trait Build {
    /// An `scf.for`. `body` gets the induction variable and the carried values.
    fn for_loop(
        &mut self,
        lower: Value,
        upper: Value,
        step: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value>;

    /// An `scf.if` whose arms both give values of `types`.
    fn if_else(
        &mut self,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Builder) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Builder) -> Vec<Value>,
    ) -> Vec<Value>;

    /// An `scf.if` with no `else`.
    fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Builder));
}

fn yielding(b: &mut Builder, types: &[Type], fill: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) -> Region {
    b.region(types, |b, arguments| {
        let operands = fill(b, arguments);
        b.build(Yield { operands });
    })
}

impl Build for Builder<'_> {
    fn for_loop(
        &mut self,
        lower: Value,
        upper: Value,
        step: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let types = self.types(&[&[lower], inits].concat());
        let body = yielding(self, &types, |b, arguments| body(b, arguments[0], &arguments[1..]));
        self.values(For { lower, upper, step, inits: inits.to_vec(), body, unsigned: false })
    }

    fn if_else(
        &mut self,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Builder) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        let then_region = yielding(self, &[], |b, _| then(b));
        let else_region = yielding(self, &[], |b, _| otherwise(b));
        self.values(If { condition, then_region, else_region, results: types.to_vec() })
    }

    fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Builder)) {
        let then_region = self.region(&[], |b, _| {
            then(b);
            b.build(Yield::default());
        });
        let else_region = self.new_region();
        self.build(If { condition, then_region, else_region, results: Vec::new() });
    }
}
