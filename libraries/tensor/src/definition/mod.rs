//! Definitions: the small functions in the `graph` dialect that nodes apply.
//!
//! They are interned by their structure, so an op needs no key of its own, and is analysed, differentiated and compiled
//! once. None depends on a size, so there are few, and they are kept for good.

mod map;
mod outline;
mod table;

use std::hash::{Hash, Hasher};
use std::ptr;
use std::sync::OnceLock;

use tegula::dialects::arith::{Build as _, IntPredicate};
use tegula::dialects::cf;
use tegula::dialects::graph::{Define, Dim, Read};
use tegula::ir::{Builder, Ir, Location, Op, Point, Value};
use tegula::passes::{autodiff, cleanup};

pub(crate) use self::map::Map;
pub(crate) use self::outline::{Extent, Outline, Usage, plain_subscript};
use self::table::Table;
use crate::Result;
use crate::define::entry;

/// A function from tensors and sizes to tensors.
pub(crate) struct Definition {
    pub(crate) function: Ir,
    pub(crate) outline: Outline,
    /// The function of numbers that it applies to each element, if that is all that it does.
    pub(crate) map: Option<&'static Map>,
    gradients: Vec<[OnceLock<&'static Definition>; 2]>,
}

impl Definition {
    pub(crate) fn intern(function: Ir) -> Result<&'static Self> {
        static TABLE: Table<Definition> = Table::new();
        TABLE.intern(function, |function| Self::new(function, None))
    }

    fn new(mut function: Ir, map: Option<&'static Map>) -> Result<Self> {
        function.verify()?;
        tensor_parameters(&function).into_iter().for_each(|tensor| read_by_elements(&mut function, tensor));
        cleanup::dce(&mut function);
        let outline = Outline::of(&function);
        let gradients = outline.inputs.iter().map(|_| Default::default()).collect();
        Ok(Self { function, outline, map, gradients })
    }

    /// What gives the cotangent of one input. It also takes the results, and the cotangents of those that are floats.
    /// It serves every call in which loops run through whole axes just if they do with the sizes that `value` gives.
    pub(crate) fn gradient(&self, input: usize, value: impl Fn(Extent) -> i64) -> Result<&'static Self> {
        let are_whole = self.ties().all(|[axis, size]| value(axis) == value(size));
        once(&self.gradients[input][usize::from(are_whole)], || {
            let mut function = self.function.clone();
            self.ties().filter(|_| are_whole).for_each(|tie| assert_equal(&mut function, tie));
            let tensor = tensor_parameters(&function)[input];
            let position = parameters(&function).iter().position(|&parameter| parameter == tensor);
            Self::intern(autodiff::gradient(&function, position.expect("it is a parameter"))?)
        })
    }

    /// Each axis of an input that a loop runs along, and that loop's size.
    fn ties(&self) -> impl Iterator<Item = [Extent; 2]> {
        let inputs = self.outline.inputs.iter().enumerate();
        inputs.flat_map(|(input, usage)| usage.ties.iter().map(move |&(axis, size)| [Extent::Axis(input, axis), size]))
    }
}

/// States that two sizes are equal, which spares a gradient the guards on its reads.
fn assert_equal(function: &mut Ir, sizes: [Extent; 2]) {
    let (tensors, numbers, start) = (tensor_parameters(function), size_parameters(function), entry(function));
    let b = &mut Builder::new(function, Point::Start(start), Location::Unknown);
    let [lhs, rhs] = sizes.map(|size| match size {
        Extent::Fixed(size) => b.index(size),
        Extent::Size(position) => numbers[position],
        Extent::Axis(input, axis) => b.value(Dim { source: tensors[input], axis }),
    });
    let condition = b.cmpi(IntPredicate::Eq, lhs, rhs);
    b.build(cf::Assert { condition, message: "the sizes differ".into() });
}

fn once<T: Copy>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    cell.get().map_or_else(|| make().map(|made| *cell.get_or_init(|| made)), |&known| Ok(known))
}

pub(crate) fn parameters(function: &Ir) -> &[Value] {
    function.arguments(entry(function))
}

pub(crate) fn tensor_parameters(function: &Ir) -> Vec<Value> {
    parameters(function).iter().copied().filter(|&parameter| function.ty(parameter).is_tensor()).collect()
}

pub(crate) fn size_parameters(function: &Ir) -> Vec<Value> {
    parameters(function).iter().copied().filter(|&parameter| !function.ty(parameter).is_tensor()).collect()
}

/// Gives a copy to each op that takes `source` whole, so that a kernel need only say what a read of it is.
fn read_by_elements(function: &mut Ir, source: Value) {
    let takes_whole = |ir: &Ir, op: Op| !ir.is::<Read>(op) && !ir.is::<Dim>(op);
    if !function.users(source).any(|user| takes_whole(function, user)) {
        return;
    }
    let (shape, start) = (function.ty(source).shape(), Point::Start(entry(function)));
    let b = &mut Builder::new(function, start, Location::Unknown);
    let sizes: Vec<Value> = (0..shape.len()).map(|axis| b.value(Dim { source, axis })).collect();
    let copy = Define::tensors(b, shape, &sizes, |b, index| vec![b.value(Read::new(source, index))]);
    let copy = b.value(copy);
    b.replace_uses_if(source, copy, |ir, at| takes_whole(ir, at.op));
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Definition {}

impl Hash for Definition {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}
