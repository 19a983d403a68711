//! What the random programs of the analysis' tests and of its passes' tests have in common.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use tegula_dialects::func::{Func, Return};
use tegula_dialects::tile::{Broadcast, Reshape, Splat, Transpose, shaped};
use tegula_ir::{Builder, Ir, Location, Type, Value};

/// The choices that make a program. Once they run out every choice is the first, so shrinking them shrinks it.
#[derive(Clone, Debug)]
pub(crate) struct Dice(Vec<u16>);

impl Dice {
    pub fn any() -> impl Strategy<Value = Self> {
        vec(any::<u16>(), 0..600).prop_map(Self)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.pop().map_or(0, |roll| usize::from(roll) % count)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// A verified function of `parameters` with no results.
pub(crate) fn function(parameters: &[Type], body: impl FnOnce(&mut Builder, &[Value])) -> Ir {
    let ir = Ir::build(Location::Unknown, |b| {
        let body = b.region(parameters, |b, parameters| {
            body(b, parameters);
            b.build(Return { operands: Vec::new() });
        });
        Func::new("random", Type::function(parameters.to_vec(), Vec::new()), body)
    });
    ir.verify().unwrap_or_else(|error| panic!("{error}\n{ir:?}"));
    ir
}

/// A tile of type `ty` that an op which only renames axes makes from what `source` builds.
pub(crate) fn rearrange(
    b: &mut Builder,
    ty: Type,
    choice: usize,
    source: impl FnOnce(&mut Builder, Type) -> Value,
) -> Value {
    let from = |b: &mut Builder, shape: &[i64]| source(b, shaped(shape, ty.element()));
    match (ty.shape(), choice % 3) {
        (&[1, size] | &[size, 1], _) => {
            let source = from(b, &[size]);
            b.value(Reshape { source, result: ty })
        }
        (&[rows, columns], 0) => {
            let source = from(b, &[columns, rows]);
            b.value(Transpose { source, order: vec![1, 0], result: ty })
        }
        (&[rows, columns], kept) => {
            let source = from(b, &if kept == 1 { [rows, 1] } else { [1, columns] });
            b.value(Broadcast { source, result: ty })
        }
        (&[size], 0) => {
            let source = from(b, &[1, size]);
            b.value(Reshape { source, result: ty })
        }
        _ => {
            let value = from(b, &[]);
            b.value(Splat { value, result: ty })
        }
    }
}
