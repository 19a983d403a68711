//! The numbers and lists that upstream stores in forms of their own. Each dereferences to what it holds.

use std::ops::Deref;

use tegula_ir::{Attr, AttrValue, Type};

use crate::arith::AtomicKind;

macro_rules! stored {
    ($($(#[$doc:meta])* $name:ident($inner:ty), $description:literal, $to:expr, $from:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(pub $inner);

        impl Deref for $name {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }

        impl AttrValue for $name {
            const DESCRIPTION: &'static str = $description;

            fn to_attr(&self) -> Attr {
                let to: fn(&$inner) -> Attr = $to;
                to(&self.0)
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                let from: fn(&Attr) -> Option<$inner> = $from;
                from(attr).map(Self)
            }
        }
    )*};
}

stored! {
    /// The step of an `affine.for`.
    Step(i64), "a positive index",
        |&step| Attr::int(Type::INDEX, step),
        |attr| attr.as_int().filter(|&step| step > 0 && attr.ty() == Some(Type::INDEX));
    /// The step along each dimension of an `affine.parallel`.
    Steps(Vec<i64>), "an array of positive i64",
        |steps| array(steps),
        |attr| elements(attr).filter(|steps: &Vec<i64>| steps.iter().all(|&step| step > 0));
    /// How each result of an `affine.parallel` combines the values that are yielded for it.
    Reductions(Vec<AtomicKind>), "an array of reduction kinds", |kinds| array(kinds), elements;
    /// How many results of a bound's map belong to each dimension of an `affine.parallel`.
    Groups(Vec<usize>), "a dense tensor of positive i32", |groups| groups_to_attr(groups), groups_from_attr;
}

fn array<T: AttrValue>(items: &[T]) -> Attr {
    Attr::Array(items.iter().map(T::to_attr).collect())
}

fn elements<T: AttrValue>(attr: &Attr) -> Option<Vec<T>> {
    attr.as_array()?.iter().map(T::from_attr).collect()
}

fn groups_to_attr(groups: &[usize]) -> Attr {
    let sizes: Vec<u64> = groups.iter().map(|&size| size as u64).collect();
    Attr::dense(Type::tensor(&[sizes.len() as i64], Type::I32), &sizes)
}

fn groups_from_attr(attr: &Attr) -> Option<Vec<usize>> {
    let Attr::Dense(ty, sizes) = attr else { return None };
    // A splat may claim any length, but no loop has more dimensions than loops can nest.
    let count = ty.element_count().filter(|&count| count <= tegula_ir::limits::NESTING && ty.element() == Type::I32)?;
    sizes.iter().cycle().take(count).map(|&size| (size as i32 > 0).then_some(size as usize)).collect()
}
