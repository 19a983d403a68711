//! The ops that hold regions.
//!
//! A region is made, filled, closed with the values that it gives, and then handed to its op.

use std::iter::once;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tegula::dialects::arith::{self, Build};
use tegula::dialects::simt::Hint;
use tegula::dialects::{scf, tile};
use tegula::ir::{self, OpDef};
use tegula::passes::triton;

use super::{Builder, Region, Type, Value, unwrap, wrap};
use crate::error::Failure;

#[pymethods]
impl Builder {
    /// An empty region.
    #[pyo3(signature = (arguments=Vec::new()))]
    fn new_region(&mut self, arguments: Vec<Type>) -> Region {
        Region(self.ops().region(&arguments.iter().map(|ty| ty.0).collect::<Vec<_>>(), |_, _| {}))
    }

    /// A region's arguments. Those of the kernel's body are its parameters.
    fn arguments(&self, region: Region) -> Vec<Value> {
        wrap(self.kernel.arguments(self.kernel.entry(region.0)))
    }

    /// Erases a region that no op will hold.
    fn discard(&mut self, region: Region) {
        self.kernel.erase_region(region.0);
    }

    /// Ends a region, which gives `values`. The first region of a `while_` gives its `condition` too.
    #[pyo3(signature = (region, values, condition=None))]
    fn close(&mut self, region: Region, values: Vec<Value>, condition: Option<Value>) {
        match condition {
            Some(Value(condition)) => {
                self.ops_in(region).build(scf::Condition { condition, arguments: unwrap(&values) })
            }
            None => self.ops_in(region).build(scf::Yield { operands: unwrap(&values) }),
        };
    }

    /// A value for a region to give where it will not be read: zero, or a null pointer.
    fn placeholder(&mut self, r#type: Type) -> Value {
        let Type(ty) = r#type;
        if tile::pointee(ty.element()).is_none() {
            return Value(self.ops().zero(ty));
        }
        let source = self.ops().zero(ty.with_element(ir::Type::I64));
        self.value(tile::Cast { source, result: ty })
    }

    /// Whether a loop's step is made of positive constants and sizes of the grid, by products and widening.
    fn is_positive(&self, step: Value) -> bool {
        let (ir, mut factors) = (&self.kernel, vec![step.0]);
        // Factors may be shared, so the work is bounded.
        for _ in 0..32 {
            let Some(factor) = factors.pop() else { return true };
            match ir.defining_op(factor) {
                Some(op) if ir.is::<arith::MulI>(op) || ir.is::<arith::ExtSI>(op) => factors.extend(ir.operands(op)),
                Some(op) if ir.is::<tile::NumPrograms>(op) || ir.constant_int(factor).is_some_and(|n| n > 0) => {}
                _ => return false,
            }
        }
        false
    }

    fn if_(&mut self, condition: Value, then: Region, otherwise: Region) -> Vec<Value> {
        let results = self.kernel.types(self.kernel.yielded(then.0));
        self.values(scf::If { condition: condition.0, then_region: then.0, else_region: otherwise.0, results })
    }

    /// A loop whose `step` is positive. Its body takes the index, and then what is carried.
    #[pyo3(signature = (lower, upper, step, inits, body, unsigned=false))]
    fn for_(
        &mut self,
        lower: Value,
        upper: Value,
        step: Value,
        inits: Vec<Value>,
        body: Region,
        unsigned: bool,
    ) -> Vec<Value> {
        let [lower, upper, step] = [lower.0, upper.0, step.0];
        self.values(scf::For { lower, upper, step, inits: unwrap(&inits), body: body.0, unsigned })
    }

    fn while_(&mut self, inits: Vec<Value>, before: Region, after: Region) -> Vec<Value> {
        let results = self.kernel.types(self.kernel.arguments(self.kernel.entry(after.0)));
        self.values(scf::While { inits: unwrap(&inits), before: before.0, after: after.0, results })
    }

    /// The combiner takes an element of each source, and then another of each.
    fn reduce(&mut self, sources: Vec<Value>, axis: usize, combiner: Region) -> PyResult<Vec<Value>> {
        let reduced = |source: &Value| {
            let ty = self.kernel.ty(source.0);
            let kept = ty.shape().iter().enumerate().filter(|&(other, _)| other != axis);
            tile::shaped(&kept.map(|(_, &size)| size).collect::<Vec<_>>(), ty.element())
        };
        let (results, combiner) = (sources.iter().map(reduced).collect(), self.combiner(combiner)?);
        Ok(self.values(tile::Reduce { sources: unwrap(&sources), axis, combiner, results }))
    }

    fn scan(&mut self, sources: Vec<Value>, axis: usize, combiner: Region, reverse: bool) -> PyResult<Vec<Value>> {
        let combiner = self.combiner(combiner)?;
        Ok(self.values(tile::Scan { sources: unwrap(&sources), axis, reverse, combiner }))
    }

    /// Applies `body`, which takes an element of each source, to whole tiles.
    fn map(&mut self, py: Python, sources: Vec<Value>, body: Region) -> PyResult<Vec<Value>> {
        let body = self.scalar_code(body);
        let results = triton::map_elementwise(&mut self.ops(), body, &unwrap(&sources));
        self.kernel.erase_region(body);
        results.map(|results| wrap(&results)).map_err(|error| Failure::CompilationError.raise(py, &error))
    }
}

impl Builder {
    fn combiner(&mut self, region: Region) -> PyResult<ir::Region> {
        let region = self.scalar_code(region);
        if !self.kernel.ops(self.kernel.entry(region)).all(|op| self.kernel.is_effect_free(op)) {
            return Err(PyTypeError::new_err("a combining function can only compute: it cannot reach memory or print"));
        }
        Ok(region)
    }

    /// Readies a closed region to run on many elements at once.
    fn scalar_code(&mut self, Region(region): Region) -> ir::Region {
        // Such code has no access that a hint could widen. Nothing uses a hint until the kernel is finished.
        let ops = self.kernel.ops(self.kernel.entry(region)).flat_map(|op| once(op).chain(self.kernel.walk(op)));
        let hints: Vec<_> = ops.filter(|&op| self.kernel.is::<Hint>(op)).collect();
        hints.into_iter().for_each(|hint| self.kernel.erase(hint));
        triton::straighten(&mut self.kernel, region);
        self.kernel.set_info(self.kernel.terminator(self.kernel.entry(region)), tile::Yield::INFO);
        region
    }
}
