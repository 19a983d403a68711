//! The bridge from pointers to memrefs, by which the loops that tiles are lowered to reach memory.

use tegula_ir::constraint::{Constraint, INDEX, MEMREF};
use tegula_ir::interp::{Datum, MemRef};
use tegula_ir::{DYNAMIC, Env, Eval, Evaluated, Ir, Op, Result, Type, TypeKind, Value, Verify, bail, ensure, op};

const ADDRESS: Constraint =
    Constraint::new("a pointer", |ty| matches!(ty.kind(), TypeKind::Dialect(..)) && ty.width() == Some(64));

/// A memref over the memory at a `!tile.ptr` or an `!llvm.ptr`. It takes an `index` for each dynamic size and stride of
/// its type. A dynamic offset is zero.
///
/// ```mlir
/// %0 = tile.buffer %base[%rows] strides [%step] : !llvm.ptr to memref<?x64xf32, strided<[?, 1]>>
/// ```
#[op("tile.buffer", Pure)]
#[syntax("$base `[` $sizes `]` (`strides` ` ` `[` $strides^ `]`)? attr-dict `:` type($base) `to` type($result)")]
pub struct Buffer {
    #[ty(ADDRESS)]
    pub base: Value,
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    #[ty(INDEX)]
    pub strides: Vec<Value>,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Verify for Buffer {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let Some((strides, _)) = self.result.strides() else { bail!("needs a memref with a strided layout") };
        let dynamic = |numbers: &[i64]| numbers.iter().filter(|&&number| number == DYNAMIC).count();
        let wanted = (dynamic(self.result.shape()), dynamic(&strides));
        ensure!((self.sizes.len(), self.strides.len()) == wanted, "needs {} sizes and {} strides", wanted.0, wanted.1);
        Ok(())
    }
}

impl Buffer {
    fn memref(&self, env: &Env) -> Option<MemRef> {
        let fill = |numbers: &[i64], operands: &[Value]| -> Option<Vec<i64>> {
            let mut given = env.indices(operands, "a size or stride").ok()?.into_iter();
            numbers.iter().map(|&number| if number == DYNAMIC { given.next() } else { Some(number) }).collect()
        };
        let (strides, offset) = self.result.strides()?;
        Some(MemRef {
            base: env.scalar(self.base).bits()?,
            offset: if offset == DYNAMIC { 0 } else { offset },
            sizes: fill(self.result.shape(), &self.sizes)?,
            strides: fill(&strides, &self.strides)?,
        })
    }
}

impl Eval for Buffer {
    fn eval(&self, env: &mut Env) -> Evaluated {
        // The op is pure, so poison is reported only when the memref is used.
        Ok(self.memref(env).map_or(Datum::other(()), Datum::from).into())
    }
}
