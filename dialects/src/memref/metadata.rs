//! Taking a view apart into its buffer and its numbers.

use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::interp::{Datum, MemRef, Scalar};
use tegula_ir::{DYNAMIC, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::{ANY_MEMREF, holds_the_same};

/// The buffer beneath a strided view, as a memref of rank 0, and the view's offset, sizes and strides.
///
/// ```mlir
/// %base, %offset, %size, %stride = memref.extract_strided_metadata %m : memref<?xf32> -> memref<f32>, index, index, index
/// ```
#[op("memref.extract_strided_metadata", Pure)]
#[syntax("$source `:` type($source) `->` type(results) attr-dict")]
pub struct ExtractStridedMetadata {
    #[ty(MEMREF)]
    pub source: Value,
    #[result]
    #[ty(MEMREF)]
    pub base: Type,
    #[result]
    #[ty(INDEX)]
    pub offset: Type,
    #[result]
    #[ty(INDEX)]
    pub sizes: Vec<Type>,
    #[result]
    #[ty(INDEX)]
    pub strides: Vec<Type>,
}

impl Verify for ExtractStridedMetadata {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        ensure!(self.sizes.len() == source.rank(), "needs a size and a stride for each axis of {source}");
        let is_base = self.base.rank() == 0 && holds_the_same(source, self.base);
        ensure!(is_base, "cannot give {} as the buffer of {source}", self.base);
        Ok(())
    }
}

impl Eval for ExtractStridedMetadata {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Ok(view) = env.other::<MemRef>(self.source) else {
            return Ok(Flow::Next(env.ir.results(env.op()).map(|_| Scalar::POISON.into()).collect()));
        };
        let base = MemRef { base: view.base, offset: 0, sizes: Vec::new(), strides: Vec::new() };
        // A type need not be true of the stride of an axis that has one element, and then it is the type that counts.
        let declared = env.ir.ty(self.source).strides().map_or_else(|| view.strides.clone(), |(strides, _)| strides);
        let strides = declared.iter().zip(&view.strides).map(|(own, held)| if *own == DYNAMIC { held } else { own });
        let numbers = [&view.offset].into_iter().chain(&view.sizes).chain(strides);
        Ok(Flow::Next([base.into()].into_iter().chain(numbers.map(|&number| Datum::from(number as u64))).collect()))
    }
}

/// The address from which a view's offset counts.
///
/// ```mlir
/// %address = memref.extract_aligned_pointer_as_index %m : memref<?xf32> -> index
/// ```
#[op("memref.extract_aligned_pointer_as_index", Pure, result = INDEX)]
#[syntax("$source `:` type($source) `->` type($result) attr-dict")]
pub struct ExtractAlignedPointerAsIndex {
    #[ty(ANY_MEMREF)]
    pub source: Value,
}

impl Eval for ExtractAlignedPointerAsIndex {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Scalar::from(env.other::<MemRef>(self.source).ok().map(|view| view.base)).into())
    }
}
