//! The ops that reach memory, through pointers or through views.

use pyo3::prelude::*;
use tegula::dialects::tile::{self, Ordering, RmwKind, Scope};
use tegula::ir::Type;
use tegula::passes::triton;

use super::{Builder, Value, keyword, optional, unwrap};

#[pymethods]
impl Builder {
    /// It is atomic if it has an `ordering`.
    #[pyo3(signature = (pointer, mask, other, volatile=false, ordering=None))]
    fn load(
        &mut self,
        pointer: Value,
        mask: Option<Value>,
        other: Option<Value>,
        volatile: bool,
        ordering: Option<&str>,
    ) -> PyResult<Value> {
        let (mask, other, ordering) = (optional(mask), optional(other), ordering.map(ordered).transpose()?);
        Ok(self.value(tile::Load { pointer: pointer.0, mask, other, volatile, ordering }))
    }

    /// It is atomic if it has an `ordering`.
    #[pyo3(signature = (pointer, value, mask, ordering=None))]
    fn store(&mut self, pointer: Value, value: Value, mask: Option<Value>, ordering: Option<&str>) -> PyResult<()> {
        let ordering = ordering.map(ordered).transpose()?;
        self.effect(tile::Store { pointer: pointer.0, value: value.0, mask: optional(mask), ordering });
        Ok(())
    }

    fn atomic(
        &mut self,
        kind: &str,
        pointer: Value,
        value: Value,
        mask: Option<Value>,
        ordering: &str,
        scope: &str,
    ) -> PyResult<Value> {
        let (kind, ordering, scope) =
            (keyword("update", kind, RmwKind::from_keyword)?, ordered(ordering)?, seen(scope)?);
        Ok(self.value(tile::Atomic { kind, pointer: pointer.0, value: value.0, mask: optional(mask), ordering, scope }))
    }

    fn compare_and_swap(
        &mut self,
        pointer: Value,
        expected: Value,
        value: Value,
        ordering: &str,
        scope: &str,
    ) -> PyResult<Value> {
        let ([pointer, expected, value], ordering) = ([pointer.0, expected.0, value.0], ordered(ordering)?);
        Ok(self.value(tile::CompareAndSwap { pointer, expected, value, ordering, scope: seen(scope)? }))
    }

    /// Loads until each lane has shown `expected`, or for `timeout` nanoseconds, and gives the lanes that did.
    fn poll(&mut self, pointer: Value, expected: Value, timeout: Option<Value>, ordering: &str) -> PyResult<Value> {
        Ok(Value(triton::poll(&mut self.ops(), pointer.0, expected.0, optional(timeout), ordered(ordering)?)))
    }

    /// Sizes and strides are `i64`. A view cannot be carried by control flow, so it is made where it is used.
    fn view(&mut self, base: Value, shape: Vec<Value>, strides: Vec<Value>, aligned: bool) -> Value {
        self.value(tile::View { aligned, ..tile::View::new(&self.kernel, base.0, unwrap(&shape), unwrap(&strides)) })
    }

    fn read(&mut self, view: Value, offsets: Vec<Value>, shape: Vec<i64>, padding: Option<Value>) -> Value {
        let (element, _) = tile::viewed(self.kernel.ty(view.0)).expect("only a view is read");
        let result = Type::tensor(&shape, element);
        self.value(tile::Read { view: view.0, offsets: unwrap(&offsets), padding: optional(padding), result })
    }

    fn write(&mut self, view: Value, offsets: Vec<Value>, value: Value) {
        self.effect(tile::Write { view: view.0, offsets: unwrap(&offsets), value: value.0 });
    }

    fn barrier(&mut self) {
        self.effect(tile::Barrier {});
    }
}

fn ordered(word: &str) -> PyResult<Ordering> {
    keyword("ordering", word, Ordering::from_keyword)
}

fn seen(word: &str) -> PyResult<Scope> {
    keyword("scope", word, Scope::from_keyword)
}
