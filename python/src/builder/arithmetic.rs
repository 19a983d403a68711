//! Constants, and the ops that compute.

use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::prelude::*;
use tegula::dialects::arith::{Build, FloatPredicate, IntPredicate};
use tegula::dialects::tile::{self, Precision};
use tegula::ir::{OpState, Traits};
use tegula::passes::triton;

use super::{Builder, Type, Value, keyword, optional, unwrap};
use crate::REGISTRY;

#[pymethods]
impl Builder {
    /// A constant of an integer type, or a tile of one. Bits that do not fit are dropped.
    fn integer(&mut self, r#type: Type, value: i128) -> Value {
        Value(self.ops().int(r#type.0, value as i64))
    }

    /// The nearest constant of a float type, or a tile of it.
    fn real(&mut self, r#type: Type, value: f64) -> Value {
        Value(self.ops().float(r#type.0, value))
    }

    /// Any elementwise op with no attributes, such as `arith.addi` or `tile.offset`. The result has the shape of the
    /// first operand, and its elements too unless `element` is given. It takes Triton's liberties unless it is `exact`.
    #[pyo3(signature = (name, operands, element=None, exact=false))]
    fn elementwise(&mut self, name: &str, operands: Vec<Value>, element: Option<Type>, exact: bool) -> PyResult<Value> {
        let info = keyword("elementwise op", name, |name| REGISTRY.op(name).filter(|op| op.has(Traits::Elementwise)))?;
        let first = *operands.first().ok_or_else(|| PyValueError::new_err(format!("`{name}` needs an operand")))?;
        let mut state = OpState::new(info);
        state.operands.extend(unwrap(&operands));
        state.results.push(element.map_or(self.kernel.ty(first.0), |element| self.like(first, element)));
        let op = self.ops().create(state);
        if !exact {
            triton::allow_liberties(&mut self.kernel, op);
        }
        Ok(Value(self.kernel.result(op)))
    }

    /// `arith.cmpf` or `arith.cmpi`, as the operands are, with one of its predicates.
    fn compare(&mut self, predicate: &str, lhs: Value, rhs: Value) -> PyResult<Value> {
        let mut b = self.ops();
        Ok(Value(match b.ty(lhs.0).element().is_float() {
            true => b.cmpf(keyword("predicate", predicate, FloatPredicate::from_keyword)?, lhs.0, rhs.0),
            false => b.cmpi(keyword("predicate", predicate, IntPredicate::from_keyword)?, lhs.0, rhs.0),
        }))
    }

    #[pyo3(signature = (source, element, toward_zero=false))]
    fn convert_float(&mut self, source: Value, element: Type, toward_zero: bool) -> Value {
        let result = self.like(source, element);
        Value(triton::convert_float(&mut self.ops(), source.0, result, toward_zero))
    }

    /// The high half of an unsigned product.
    fn high_product(&mut self, lhs: Value, rhs: Value) -> Value {
        Value(triton::high_product(&mut self.ops(), lhs.0, rhs.0))
    }

    /// A function of libdevice, by its name there, on operands of one shape.
    fn libdevice(&mut self, symbol: &str, operands: Vec<Value>, element: Type) -> PyResult<Value> {
        let result = operands.first().map_or(element.0, |&first| self.like(first, element));
        let called = triton::libdevice(&mut self.ops(), symbol, &unwrap(&operands), result);
        called.map(Value).map_err(|error| PyNotImplementedError::new_err(error.message().to_owned()))
    }

    fn dot(&mut self, lhs: Value, rhs: Value, acc: Value, tf32: bool) -> Value {
        self.value(tile::Dot::new(lhs.0, rhs.0, acc.0, if tf32 { Precision::Tf32 } else { Precision::Ieee }))
    }

    fn histogram(&mut self, source: Value, mask: Option<Value>, bins: i64) -> Value {
        Value(triton::histogram(&mut self.ops(), source.0, optional(mask), bins))
    }
}
