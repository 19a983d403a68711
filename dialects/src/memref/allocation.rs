//! The start and the end of a buffer's life.

use smallvec::smallvec;
use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::interp::MemRef;
use tegula_ir::{Attr, DYNAMIC, Diagnostic, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Op, Result};
use tegula_ir::{Type, TypeKind, Value, Verify, bail, ensure, op, row_major_strides};

use super::access::{copy_elements, element_bytes};
use super::{ANY_MEMREF, holds_the_same, is_row_major};
use crate::mixed::Mixed;

macro_rules! allocations {
    ($($(#[$doc:meta])* $op:ident $name:literal, $allocate:expr;)*) => {$(
        $(#[$doc])*
        #[op($name)]
        #[syntax("`(` $sizes `)` (`` `[` $symbols^ `]`)? attr-dict `:` type($result)")]
        pub struct $op {
            /// One for each dynamic size.
            #[ty(INDEX)]
            pub sizes: Vec<Value>,
            /// One for each symbol of the layout.
            #[ty(INDEX)]
            pub symbols: Vec<Value>,
            pub alignment: Option<i64>,
            #[result]
            #[ty(MEMREF)]
            pub result: Type,
        }

        impl $op {
            /// A buffer of a static type, with its element's own alignment.
            pub fn new(result: Type) -> Self {
                Self { sizes: Vec::new(), symbols: Vec::new(), alignment: None, result }
            }
        }

        impl Verify for $op {
            fn verify(&self, _: &Ir, _: Op) -> Result {
                Mixed(self.result.shape(), &self.sizes).verify("sizes")?;
                let (given, wanted) = (self.symbols.len(), layout_symbols(self.result));
                ensure!(given == wanted, "has {given} symbols, but its layout takes {wanted}");
                verify_alignment(self.alignment)
            }
        }

        impl Effects for $op {
            fn effects(&self, _: &Ir) -> EffectList {
                smallvec![Effect::Allocate]
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let Some(sizes) = Mixed(self.result.shape(), &self.sizes).evaluate(env) else {
                    bail!("use of poison as a size")
                };
                let (view, bytes) = lay_out(self.result, sizes)?;
                let allocate: fn(&mut Env, &str, usize) -> Result<u64> = $allocate;
                Ok(MemRef { base: allocate(env, concat!("a buffer from `", $name, "`"), bytes)?, ..view }.into())
            }
        }
    )*};
}

allocations! {
    /// An uninitialised buffer that lives until it is deallocated.
    ///
    /// ```mlir
    /// %buffer = memref.alloc(%n) {alignment = 64} : memref<?x8xf32>
    /// ```
    Alloc "memref.alloc", |env, name, bytes| env.machine.memory.allocate(name, bytes);
    /// An uninitialised buffer that lives until its function returns.
    ///
    /// ```mlir
    /// %buffer = memref.alloca() : memref<8xf32>
    /// ```
    Alloca "memref.alloca", |env, name, bytes| env.allocate_local(name, bytes);
}

/// Frees a buffer of one axis, and gives one of another size that starts with as many of its elements as fit.
///
/// ```mlir
/// %longer = memref.realloc %buffer(%n) : memref<8xf32> to memref<?xf32>
/// ```
#[op("memref.realloc")]
#[syntax("$source (`(` $size^ `)`)? attr-dict `:` type($source) `to` type($result)")]
pub struct Realloc {
    #[ty(MEMREF)]
    pub source: Value,
    /// The new size, if it is dynamic.
    #[ty(INDEX)]
    pub size: Option<Value>,
    pub alignment: Option<i64>,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Verify for Realloc {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result) = (ir.ty(self.source), self.result);
        let are_rows = [source, result].into_iter().all(|ty| ty.rank() == 1 && is_row_major(ty));
        ensure!(are_rows && holds_the_same(source, result), "cannot resize {source} to {result}");
        Mixed(result.shape(), self.size.as_slice()).verify("sizes")?;
        verify_alignment(self.alignment)
    }
}

impl Effects for Realloc {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Read(Some(self.source)), Effect::Free(self.source), Effect::Allocate]
    }
}

impl Eval for Realloc {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Some(sizes) = Mixed(self.result.shape(), self.size.as_slice()).evaluate(env) else {
            bail!("use of poison as a size")
        };
        let (mut old, (new, bytes)) = (env.other::<MemRef>(self.source)?.clone(), lay_out(self.result, sizes)?);
        let new = MemRef { base: env.machine.memory.allocate("a buffer from `memref.realloc`", bytes)?, ..new };
        old.sizes[0] = old.sizes[0].min(new.sizes[0]);
        copy_elements(env, &old, &new, self.result.element())?;
        env.machine.memory.free(old.base)?;
        Ok(new.into())
    }
}

/// Frees a buffer that `memref.alloc` made.
///
/// ```mlir
/// memref.dealloc %buffer : memref<?x8xf32>
/// ```
#[op("memref.dealloc")]
#[syntax("$memref attr-dict `:` type($memref)")]
pub struct Dealloc {
    #[ty(ANY_MEMREF)]
    pub memref: Value,
}

impl Effects for Dealloc {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Free(self.memref)]
    }
}

impl Eval for Dealloc {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let base = env.other::<MemRef>(self.memref)?.base;
        env.machine.memory.free(base).map(|_| Flow::NEXT)
    }
}

pub(super) fn verify_alignment(alignment: Option<i64>) -> Result {
    let bytes = alignment.unwrap_or(1);
    ensure!(bytes > 0 && bytes.count_ones() == 1, "has the alignment {bytes}, which is not a power of two");
    Ok(())
}

fn layout_symbols(ty: Type) -> usize {
    match ty.kind() {
        TypeKind::MemRef { layout: Some(Attr::AffineMap(map)), .. } => map.symbols(),
        TypeKind::MemRef { layout: Some(Attr::Strided(strides, offset)), .. } => {
            strides.iter().chain([offset]).filter(|&&number| number == DYNAMIC).count()
        }
        _ => 0,
    }
}

/// A row-major view of these sizes that has no address yet, and the bytes that it needs.
pub(super) fn lay_out(ty: Type, sizes: Vec<i64>) -> Result<(MemRef, usize)> {
    let is_dense = ty.strides() == Some((row_major_strides(ty.shape()), 0)) && layout_symbols(ty) == 0;
    ensure!(is_dense, "a buffer of type {ty} cannot be run: only row-major buffers can be allocated");
    ensure!(sizes.iter().all(|&size| size >= 0), "allocation with a negative size: {sizes:?}");
    let bytes = sizes.iter().try_fold(element_bytes(ty.element())?, |bytes, &size| bytes.checked_mul(size as usize));
    let bytes = bytes.ok_or_else(|| Diagnostic::new(format!("the shape {sizes:?} is over the buffer size limit")))?;
    Ok((MemRef { base: 0, offset: 0, strides: row_major_strides(&sizes), sizes }, bytes))
}
