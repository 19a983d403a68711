//! Reading and writing elements. The accesses of `affine` and `vector` mean what the helpers here do.

use smallvec::{SmallVec, smallvec};
use tegula_ir::constraint::{INDEX, MEMREF, element_of};
use tegula_ir::interp::{Datum, MemRef};
use tegula_ir::{Diagnostic, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer};
use tegula_ir::{Result, Type, Unresolved, Value, Verify, ensure, op};

use super::allocation::verify_alignment;
use super::dma::parse_index;
use super::{ANY_MEMREF, may_agree};

/// Reads one element. Memory that was never written gives poison.
///
/// ```mlir
/// %x = memref.load %buffer[%i, %j] : memref<4x?xf32>
/// ```
#[op("memref.load", result = element_of(memref))]
#[syntax("$memref `[` $indices `]` attr-dict `:` type($memref)")]
pub struct Load {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    /// Whether the element is unlikely to be used again soon.
    #[attr(default)]
    pub nontemporal: bool,
    /// A number of bytes that the element's address is promised to be a multiple of.
    pub alignment: Option<i64>,
}

impl Load {
    /// The load with no hints.
    pub fn new(memref: Value, indices: &[Value]) -> Self {
        Self { memref, indices: indices.to_vec(), nontemporal: false, alignment: None }
    }
}

/// Writes one element.
///
/// ```mlir
/// memref.store %x, %buffer[%i, %j] : memref<4x?xf32>
/// ```
#[op("memref.store")]
#[syntax("$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)")]
pub struct Store {
    #[ty(element_of(memref))]
    pub value: Value,
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    /// Whether the element is unlikely to be used again soon.
    #[attr(default)]
    pub nontemporal: bool,
    /// A number of bytes that the element's address is promised to be a multiple of.
    pub alignment: Option<i64>,
}

impl Store {
    /// The store with no hints.
    pub fn new(value: Value, memref: Value, indices: &[Value]) -> Self {
        Self { value, memref, indices: indices.to_vec(), nontemporal: false, alignment: None }
    }
}

/// Implements [`Effects`] for ops that only read, or only write, their `memref`.
macro_rules! accesses {
    ($($effect:ident: $($op:ty),+;)+) => {$($(
        impl tegula_ir::Effects for $op {
            fn effects(&self, _: &tegula_ir::Ir) -> tegula_ir::EffectList {
                smallvec::smallvec![tegula_ir::Effect::$effect(Some(self.memref))]
            }
        }
    )+)+};
}
pub(crate) use accesses;

/// Implements [`Access`](tegula_ir::Access) for a load and a store of one element of their `memref`.
macro_rules! element_accesses {
    ($load:ty, $store:ty) => {
        impl tegula_ir::Access for $load {
            fn buffer(&self) -> Value {
                self.memref
            }

            fn stored(&self) -> Option<Value> {
                None
            }
        }

        impl tegula_ir::Access for $store {
            fn buffer(&self) -> Value {
                self.memref
            }

            fn stored(&self) -> Option<Value> {
                Some(self.value)
            }
        }
    };
}
pub(crate) use element_accesses;

accesses! { Read: Load; Write: Store; }
element_accesses!(Load, Store);

impl Verify for Load {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_alignment(self.alignment)?;
        verify_index_count(ir.ty(self.memref), self.indices.len())
    }
}

impl Verify for Store {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_alignment(self.alignment)?;
        verify_index_count(ir.ty(self.memref), self.indices.len())
    }
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        load(env, self.memref, &env.indices(&self.indices, "an index")?)
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let indices = env.indices(&self.indices, "an index")?;
        store(env, self.value, self.memref, &indices)
    }
}

/// Copies every element to a memref of the same shape, whose layout may differ.
///
/// ```mlir
/// memref.copy %source, %target : memref<4xf32> to memref<4xf32, strided<[2]>>
/// ```
#[op("memref.copy")]
#[syntax("$source `,` $target attr-dict `:` type($source) `to` type($target)")]
pub struct Copy {
    #[ty(ANY_MEMREF)]
    pub source: Value,
    #[ty(ANY_MEMREF)]
    pub target: Value,
}

impl Verify for Copy {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, target) = (ir.ty(self.source), ir.ty(self.target));
        let shapes_fit = !source.is_memref() || !target.is_memref() || may_agree(source.shape(), target.shape());
        ensure!(shapes_fit && source.element() == target.element(), "cannot copy {source} to {target}");
        Ok(())
    }
}

impl Effects for Copy {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Read(Some(self.source)), Effect::Write(Some(self.target))]
    }
}

impl Eval for Copy {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (source, target) = (env.other::<MemRef>(self.source)?.clone(), env.other::<MemRef>(self.target)?.clone());
        ensure!(source.sizes == target.sizes, "copy from shape {:?} to shape {:?}", source.sizes, target.sizes);
        copy_elements(env, &source, &target, env.ir.ty(self.source).element()).map(|()| Flow::NEXT)
    }
}

/// Copies each element of `source` to the same indices of `target`.
pub(super) fn copy_elements(env: &mut Env, source: &MemRef, target: &MemRef, element: Type) -> Result {
    let count = source.sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(0) as usize));
    for position in 0..count {
        let indices = unravel(position, &source.sizes);
        for lane in 0..element.element_count().unwrap_or(1) {
            let address = |view| lane_address(view, element, &indices, element, lane);
            let scalar = env.machine.memory.load(address(source)?, element.element())?;
            env.machine.memory.store(address(target)?, element.element(), scalar)?;
        }
    }
    Ok(())
}

/// Reads `%memref[%i, %j]`.
pub(super) fn parse_place(parser: &mut Parser) -> Result<(Unresolved, Vec<Value>)> {
    Ok((parser.operand()?, parser.delimited("[", "]", parse_index)?))
}

pub(super) fn print_place<'p, 'a>(
    printer: &'p mut Printer<'a>,
    memref: Value,
    indices: &[Value],
) -> &'p mut Printer<'a> {
    printer.text(" ").value(memref).text("[").values(indices).text("]")
}

pub(crate) fn verify_index_count(memref: Type, count: usize) -> Result {
    ensure!(count == memref.rank(), "has {count} indices, but {memref} needs {}", memref.rank());
    Ok(())
}

/// The coordinates of a row-major position.
pub(crate) fn unravel(mut position: usize, shape: &[i64]) -> SmallVec<[i64; 4]> {
    let mut coordinates = smallvec![0; shape.len()];
    for (coordinate, &size) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, position) = ((position % size as usize) as i64, position / size as usize);
    }
    coordinates
}

pub(super) fn element_bytes(element: Type) -> Result<usize> {
    element.bytes().ok_or_else(|| Diagnostic::new(format!("a memref of {element} cannot be run")))
}

/// The address of one lane of an access of type `ty` to a view of `element`s. A vector that is not itself the element
/// spreads over the view's last axes.
pub(crate) fn lane_address(view: &MemRef, element: Type, indices: &[i64], ty: Type, lane: usize) -> Result<u64> {
    let bytes = element_bytes(element)?;
    if ty == element {
        return Ok(view.address(indices, bytes)?.wrapping_add((lane * element_bytes(ty.element())?) as u64));
    }
    let mut indices: SmallVec<[i64; 4]> = indices.into();
    for (index, step) in indices.iter_mut().rev().zip(unravel(lane, ty.shape()).into_iter().rev()) {
        *index = index.wrapping_add(step);
    }
    view.address(&indices, bytes)
}

/// Reads the running op's result from `memref`.
pub(crate) fn load(env: &Env, memref: Value, indices: &[i64]) -> Evaluated {
    let (view, element, ty) = (env.other(memref)?, env.ir.ty(memref).element(), env.result_type());
    let read = |lane| env.machine.memory.load(lane_address(view, element, indices, ty, lane)?, ty.element());
    match ty.element_count().filter(|_| ty.is_vector()) {
        Some(lanes) => Ok((0..lanes).map(read).collect::<Result<Datum>>()?.into()),
        None => Ok(read(0)?.into()),
    }
}

/// Writes a scalar or a vector to `memref`.
pub(crate) fn store(env: &mut Env, value: Value, memref: Value, indices: &[i64]) -> Evaluated {
    let (datum, element, ty) = (env.get(value).clone(), env.ir.ty(memref).element(), env.ir.ty(value));
    element_bytes(element)?;
    for (lane, &scalar) in datum.lanes().iter().enumerate() {
        let address = lane_address(env.other(memref)?, element, indices, ty, lane)?;
        env.machine.memory.store(address, ty.element(), scalar)?;
    }
    Ok(Flow::NEXT)
}
