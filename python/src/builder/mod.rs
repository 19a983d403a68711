//! Making a kernel in the tile dialect, an op at a time.
//!
//! Each method is one op, or one of the operations that the Triton importer builds too. Promotion and broadcasting are
//! the front end's job, as is explaining an ill-typed program; the verifier only has the last word.

mod arithmetic;
mod control;
mod memory;
mod program;
mod shapes;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tegula::dialects::{func, tile};
use tegula::ir::{self, Attr, Ir, OpDef, Point, builtin};
use tegula::passes::triton;

use crate::error::{Failure, Location};
use crate::module::Module;

/// The type of a number, of a pointer, or of a tile of either. Integers have no sign: ops do.
#[pyclass(frozen, from_py_object, module = "tegula._native")]
#[derive(Clone, Copy)]
pub(crate) struct Type(ir::Type);

#[pymethods]
impl Type {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        use ir::Type as T;
        let numbers = [T::I1, T::I8, T::I16, T::I32, T::I64, T::F16, T::BF16, T::F32, T::F64];
        keyword("type", name, |name| numbers.into_iter().find(|ty| ty.to_string() == name)).map(Self)
    }

    /// The type of a pointer to it.
    fn pointer(&self) -> Self {
        Self(tile::ptr(self.0))
    }

    /// The type of a tile of it; with no axes, itself.
    fn shaped(&self, shape: Vec<i64>) -> Self {
        Self(tile::shaped(&shape, self.0))
    }
}

/// A value of the kernel that is being built.
#[pyclass(frozen, eq, hash, from_py_object, module = "tegula._native")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value(ir::Value);

/// A region with one block, which is filled before the op that will hold it is made.
#[pyclass(frozen, from_py_object, module = "tegula._native")]
#[derive(Clone, Copy)]
pub(crate) struct Region(ir::Region);

/// A kernel that is being built.
#[pyclass(module = "tegula._native")]
pub(crate) struct Builder {
    kernel: Ir,
    /// The region that ops are added to the end of. At first it is the kernel's body.
    #[pyo3(get, set)]
    region: Region,
    /// The location that ops get.
    #[pyo3(get, set)]
    location: Location,
}

#[pymethods]
impl Builder {
    /// Starts a kernel. Each parameter comes with a number that it is a multiple of: in bytes, if it is a pointer.
    #[new]
    fn new(name: &str, parameters: Vec<(Type, i64)>, location: Location) -> Self {
        let types: Vec<_> = parameters.iter().map(|(ty, _)| ty.0).collect();
        let mut kernel = Ir::build(location.0.clone(), |b| {
            func::Func::new(name, ir::Type::function(types.clone(), Vec::new()), b.region(&types, |_, _| {}))
        });
        for (position, &(_, divisor)) in parameters.iter().enumerate().filter(|(_, (_, divisor))| *divisor > 1) {
            kernel.set_parameter_attr(position, tile::DIVISIBILITY, Attr::int(ir::Type::I64, divisor));
        }
        Self { region: Region(kernel.regions(kernel.root())[0]), kernel, location }
    }

    /// Ends the kernel, and gives a module with it alone.
    fn finish(&mut self, py: Python) -> PyResult<Module> {
        self.effect(func::Return { operands: Vec::new() });
        let (mut kernel, location) = (self.kernel.clone(), self.location.0.clone());
        kernel.verify().map_err(|error| Failure::CompilationError.raise(py, &error))?;
        triton::finish(&mut kernel);
        let body = |b: &mut ir::Builder| b.region(&[], |b, _| _ = b.insert(kernel));
        Ok(Module(Ir::build(location, |b| builtin::Module { sym_name: None, body: body(b) })))
    }

    /// The integer that `value` is, if it is a constant.
    fn constant_of(&self, value: Value) -> Option<i64> {
        self.kernel.constant_int(value.0)
    }
}

impl Builder {
    fn ops(&mut self) -> ir::Builder<'_> {
        self.ops_in(self.region)
    }

    fn ops_in(&mut self, region: Region) -> ir::Builder<'_> {
        let end = Point::End(self.kernel.entry(region.0));
        ir::Builder::new(&mut self.kernel, end, self.location.0.clone())
    }

    fn value(&mut self, op: impl OpDef) -> Value {
        Value(self.ops().value(op))
    }

    fn values(&mut self, op: impl OpDef) -> Vec<Value> {
        wrap(&self.ops().values(op))
    }

    fn effect(&mut self, op: impl OpDef) {
        self.ops().build(op);
    }

    /// The type that has the shape of `value`, and other elements.
    fn like(&self, value: Value, element: Type) -> ir::Type {
        self.kernel.ty(value.0).with_element(element.0)
    }
}

fn wrap(values: &[ir::Value]) -> Vec<Value> {
    values.iter().copied().map(Value).collect()
}

fn unwrap(values: &[Value]) -> Vec<ir::Value> {
    values.iter().map(|value| value.0).collect()
}

fn optional(value: Option<Value>) -> Option<ir::Value> {
    value.map(|value| value.0)
}

fn keyword<T>(what: &str, word: &str, find: impl FnOnce(&str) -> Option<T>) -> PyResult<T> {
    find(word).ok_or_else(|| PyValueError::new_err(format!("there is no {what} `{word}`")))
}
