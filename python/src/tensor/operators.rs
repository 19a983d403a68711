//! Python's operators, each of which calls an op by its name.

#![allow(unsafe_op_in_unsafe_fn, reason = "what `pymethods` writes within a macro of ours is linted as our own")]

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use tegula::runtime::DType;
use tegula_tensor::embedding::dtype_name;
use tegula_tensor::{Argument, ops};

use super::{Tensor, convert, released, value};

type Object<'py> = Bound<'py, PyAny>;

fn apply<'py>(op: &str, operands: &[&Object<'py>]) -> PyResult<Object<'py>> {
    let py = operands[0].py();
    for operand in operands {
        if !convert::is_operand(operand)? {
            return Ok(py.NotImplemented().into_bound(py));
        }
    }
    let arguments: Vec<Argument> = convert::arguments(operands.iter().copied().cloned())?;
    convert::object(py, released(py, move || tegula_tensor::call(op, &arguments))?)
}

/// As in NumPy, the result may be narrowed to the type of the tensor, but not to a lower kind.
fn update(op: &str, this: &Bound<Tensor>, other: &Object) -> PyResult<()> {
    let (py, dtype) = (this.py(), value(this).dtype());
    let Ok(result) = apply(op, &[this, other])?.cast_into::<Tensor>() else {
        let class = other.get_type().fully_qualified_name()?;
        return Err(PyTypeError::new_err(format!("{op}: a tensor cannot be updated with a `{class}`")));
    };
    let (result, kind) = (value(&result), |dtype: DType| (dtype.is_float(), dtype != DType::Bool));
    if kind(result.dtype()) != kind(dtype) {
        let (own, other) = (dtype_name(dtype), dtype_name(result.dtype()));
        return Err(PyTypeError::new_err(format!("{op}: the result is {other}, which a tensor of {own} cannot hold")));
    }
    this.get().assign(py, &released(py, move || ops::astype(&result, dtype))?)
}

macro_rules! operators {
    (
        unary: $($unary:ident $of_one:literal),*;
        binary: $($plain:ident $reflected:ident $in_place:ident $op:literal),*
    ) => {
        #[pymethods]
        impl Tensor {
            $(fn $unary<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
                apply($of_one, &[this])
            })*

            $(fn $plain<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
                apply($op, &[this, other])
            }

            fn $reflected<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
                apply($op, &[other, this])
            }

            fn $in_place(this: &Bound<Self>, other: &Object) -> PyResult<()> {
                update($op, this, other)
            })*
        }
    };
}

operators! {
    unary: __abs__ "abs", __invert__ "bitwise_invert", __neg__ "negative", __pos__ "positive";
    binary:
        __add__ __radd__ __iadd__ "add",
        __sub__ __rsub__ __isub__ "subtract",
        __mul__ __rmul__ __imul__ "multiply",
        __truediv__ __rtruediv__ __itruediv__ "divide",
        __floordiv__ __rfloordiv__ __ifloordiv__ "floor_divide",
        __mod__ __rmod__ __imod__ "remainder",
        __matmul__ __rmatmul__ __imatmul__ "matmul",
        __and__ __rand__ __iand__ "bitwise_and",
        __or__ __ror__ __ior__ "bitwise_or",
        __xor__ __rxor__ __ixor__ "bitwise_xor",
        __lshift__ __rlshift__ __ilshift__ "bitwise_left_shift",
        __rshift__ __rrshift__ __irshift__ "bitwise_right_shift"
}

fn without_modulus(modulus: Option<&Object>) -> PyResult<&'static str> {
    modulus.map_or(Ok("pow"), |_| Err(PyTypeError::new_err("`pow` of a tensor takes no modulus")))
}

#[pymethods]
impl Tensor {
    fn __pow__<'py>(this: &Bound<'py, Self>, other: &Object<'py>, modulus: Option<&Object>) -> PyResult<Object<'py>> {
        apply(without_modulus(modulus)?, &[this, other])
    }

    fn __rpow__<'py>(this: &Bound<'py, Self>, other: &Object<'py>, modulus: Option<&Object>) -> PyResult<Object<'py>> {
        apply(without_modulus(modulus)?, &[other, this])
    }

    fn __ipow__(this: &Bound<Self>, other: &Object, _modulus: Option<&Object>) -> PyResult<()> {
        update("pow", this, other)
    }

    fn __richcmp__<'py>(this: &Bound<'py, Self>, other: &Object<'py>, order: CompareOp) -> PyResult<Object<'py>> {
        let op = match order {
            CompareOp::Eq => "equal",
            CompareOp::Ne => "not_equal",
            CompareOp::Lt => "less",
            CompareOp::Le => "less_equal",
            CompareOp::Gt => "greater",
            CompareOp::Ge => "greater_equal",
        };
        apply(op, &[this, other])
    }
}
