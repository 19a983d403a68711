//! A program's place in the grid, what it prints and asserts, and what it promises.

use pyo3::prelude::*;
use tegula::dialects::simt::Hint;
use tegula::dialects::tile;
use tegula::passes::triton;

use super::{Builder, Value};

#[pymethods]
impl Builder {
    fn program_id(&mut self, axis: usize) -> Value {
        self.value(tile::ProgramId { axis })
    }

    fn num_programs(&mut self, axis: usize) -> Value {
        self.value(tile::NumPrograms { axis })
    }

    /// Prints in Triton's format. Each operand comes with whether it is signed.
    fn print(&mut self, prefix: &str, operands: Vec<(Value, bool)>) {
        let operands: Vec<_> = operands.into_iter().map(|(value, is_signed)| (value.0, is_signed)).collect();
        triton::print(&mut self.ops(), prefix, &operands);
    }

    fn assert_(&mut self, condition: Value, message: String) {
        self.effect(tile::Assert { condition: condition.0, message });
    }

    /// Promises something of `value` from here on, with a number for each of its axes.
    #[pyo3(signature = (value, contiguity=None, constancy=None, divisibility=None))]
    fn hint(
        &mut self,
        value: Value,
        contiguity: Option<Vec<i64>>,
        constancy: Option<Vec<i64>>,
        divisibility: Option<Vec<i64>>,
    ) {
        self.effect(Hint { contiguity, constancy, divisibility, ..Hint::new(value.0) });
    }

    /// Promises that `condition` holds from here on. One that no hint can express is dropped.
    fn assume(&mut self, condition: Value) {
        triton::assumed(&self.kernel, condition.0).into_iter().for_each(|hint| self.effect(hint));
    }
}
