//! `cp.async`: a thread's copy from global to shared memory.
//!
//! Upstream's op is masked by a number of bytes, which costs two more instructions than a predicate does.

use tegula_ir::constraint::{Constraint, I1};
use tegula_ir::{Builder, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::registers::{self, is_true, place};
use super::{Assembly, Spell};
use crate::arith::Build;
use crate::gpu::GLOBAL_SPACE;
use crate::llvm::{self, ANYWHERE, effects};
use crate::nvvm::{IN_SHARED, start_copy};

const IN_GLOBAL: Constraint = Constraint::exactly("`!llvm.ptr<1>`", || llvm::ptr_in(GLOBAL_SPACE));

/// Starts to copy 4, 8 or 16 aligned bytes, or to write zeros if `predicate` is false. What is copied 16 bytes at a time
/// bypasses the first-level cache.
///
/// ```mlir
/// ptx.copy_async 16 from %source offset 0 to %destination offset 4096 if %live
/// ```
#[op("ptx.copy_async")]
#[syntax(
    "$size `from` $source `offset` $source_offset `to` $destination `offset` $destination_offset `if` $predicate attr-dict"
)]
pub struct CopyAsync {
    pub size: usize,
    #[ty(IN_GLOBAL)]
    pub source: Value,
    pub source_offset: i32,
    #[ty(IN_SHARED)]
    pub destination: Value,
    pub destination_offset: i32,
    #[ty(I1)]
    pub predicate: Value,
}

impl Verify for CopyAsync {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(matches!(self.size, 4 | 8 | 16), "copies 4, 8 or 16 bytes, not {}", self.size);
        Ok(())
    }
}

impl Eval for CopyAsync {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let is_read = env.int(self.predicate, "a mask")? != 0;
        let source =
            is_read.then(|| registers::address(env, self.source, self.source_offset, self.size)).transpose()?;
        let destination = registers::address(env, self.destination, self.destination_offset, self.size)?;
        for at in (0..self.size as u64).step_by(4) {
            let word =
                source.map_or(Ok(0.into()), |source| registers::load(env, self.source, source + at, Type::I32))?;
            start_copy(env, self.destination, destination + at, word)?;
        }
        Ok(Flow::NEXT)
    }
}

effects!(CopyAsync, |_| ANYWHERE);

impl Spell for CopyAsync {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::new(&[]);
        let destination = place(&mut assembly, b, self.destination, self.destination_offset);
        let source = place(&mut assembly, b, self.source, self.source_offset);
        let cache = if self.size == 16 { "cg" } else { "ca" };
        let mut text = format!("cp.async.{cache}.shared.global {destination}, {source}, {}", self.size);
        if !is_true(b, self.predicate) {
            let yes = b.int(Type::I1, 1);
            let ignores_source = b.xori(self.predicate, yes);
            text = format!("{text}, {}", assembly.input(b, ignores_source));
        }
        assembly.finish(b, text + ";")
    }
}
