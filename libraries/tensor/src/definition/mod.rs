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

use tegula::dialects::graph::{Define, Dim, Read};
use tegula::ir::{Builder, Ir, Op, Point, Value};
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
    gradients: Vec<OnceLock<&'static Definition>>,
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
        let gradients = outline.inputs.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { function, outline, map, gradients })
    }

    /// What gives the cotangent of one input. It also takes the results, and the cotangents of those that are floats.
    pub(crate) fn gradient(&self, input: usize) -> Result<&'static Self> {
        once(&self.gradients[input], || {
            let tensor = tensor_parameters(&self.function)[input];
            let position = parameters(&self.function).iter().position(|&parameter| parameter == tensor);
            Self::intern(autodiff::gradient(&self.function, position.expect("it is a parameter"))?)
        })
    }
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
    let b = &mut Builder::new(function, start, tegula::ir::Location::Unknown);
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
