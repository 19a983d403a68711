//! The ops that make tiles and rearrange them. Each is the op of the same name in the tile dialect.

use pyo3::prelude::*;
use tegula::dialects::tile;

use super::{Builder, Type, Value};

#[pymethods]
impl Builder {
    fn range(&mut self, start: i64, count: i64, element: Type) -> Value {
        self.value(tile::Range { start, ..tile::Range::new(count, element.0) })
    }

    fn splat(&mut self, value: Value, shape: Vec<i64>) -> Value {
        self.value(tile::Splat::new(&self.kernel, value.0, &shape))
    }

    fn extract(&mut self, source: Value) -> Value {
        self.value(tile::Extract { source: source.0 })
    }

    fn broadcast(&mut self, source: Value, shape: Vec<i64>) -> Value {
        self.value(tile::Broadcast::new(&self.kernel, source.0, &shape))
    }

    fn reshape(&mut self, source: Value, shape: Vec<i64>) -> Value {
        self.value(tile::Reshape::new(&self.kernel, source.0, &shape))
    }

    fn transpose(&mut self, source: Value, order: Vec<usize>) -> Value {
        self.value(tile::Transpose::new(&self.kernel, source.0, order))
    }

    fn slice(&mut self, source: Value, offsets: Vec<i64>, shape: Vec<i64>) -> Value {
        self.value(tile::Slice::new(&self.kernel, source.0, offsets, &shape))
    }

    fn join(&mut self, lhs: Value, rhs: Value) -> Value {
        self.value(tile::Join::new(&self.kernel, lhs.0, rhs.0))
    }

    fn split(&mut self, source: Value) -> Vec<Value> {
        self.values(tile::Split::new(&self.kernel, source.0))
    }

    fn gather(&mut self, source: Value, indices: Value, axis: usize) -> Value {
        self.value(tile::Gather::new(&self.kernel, source.0, indices.0, axis))
    }
}
