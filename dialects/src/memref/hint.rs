//! Ops that only tell the compiler or the processor something.

use smallvec::smallvec;
use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::{Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Fold, Folded, Ir, Op, Parser, Printer};
use tegula_ir::{Result, Syntax, Value, Verify, ensure, op};

use super::access::{parse_place, print_place, verify_index_count};
use super::allocation::verify_alignment;

/// The same view, with the promise that its buffer starts at a multiple of so many bytes.
///
/// ```mlir
/// %aligned = memref.assume_alignment %buffer, 64 : memref<?xf32>
/// ```
#[op("memref.assume_alignment", Pure, result = memref)]
#[syntax("$memref `,` $alignment attr-dict `:` type($memref)")]
pub struct AssumeAlignment {
    #[ty(MEMREF)]
    pub memref: Value,
    pub alignment: i32,
}

impl Verify for AssumeAlignment {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        verify_alignment(Some(self.alignment.into()))
    }
}

impl Eval for AssumeAlignment {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.memref).clone().into())
    }
}

impl Fold for AssumeAlignment {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        (ir.def::<Self>(self.memref)?.alignment >= self.alignment).then(|| self.memref.into())
    }
}

/// The same views, with the promise that no two of them overlap.
///
/// ```mlir
/// %x, %y = memref.distinct_objects %a, %b : memref<?xf32>, memref<?xf32>
/// ```
#[op("memref.distinct_objects", Pure, results = memrefs)]
#[syntax("$memrefs attr-dict `:` type($memrefs)")]
pub struct DistinctObjects {
    #[ty(MEMREF)]
    pub memrefs: Vec<Value>,
}

impl Verify for DistinctObjects {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(!self.memrefs.is_empty(), "needs at least one operand");
        Ok(())
    }
}

impl Eval for DistinctObjects {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Next(env.data(&self.memrefs)))
    }
}

/// Asks for an element to be brought into a cache. The element need not exist.
///
/// ```mlir
/// memref.prefetch %buffer[%i], read, locality<3>, data : memref<?xf32>
/// ```
#[op("memref.prefetch")]
pub struct Prefetch {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[attr("isWrite")]
    pub is_write: bool,
    /// From 0, for an element that is used once, to 3, for one that should stay.
    #[attr("localityHint")]
    pub locality: i32,
    /// Whether it is for the data cache, and not the one for instructions.
    #[attr("isDataCache")]
    pub is_data: bool,
}

/// What a prefetch is for: its `is_write`, `locality` and `is_data`.
pub(crate) struct Purpose(pub bool, pub i32, pub bool);

impl Purpose {
    /// Reads `, read, locality<3>, data attr-dict`.
    pub(crate) fn parse(parser: &mut Parser) -> Result<Self> {
        parser.expect(",")?;
        let is_write = parser.one_of(["read", "write"].into_iter())? == 1;
        [",", "locality", "<"].into_iter().try_for_each(|token| parser.expect(token))?;
        let locality = parser.integer()?;
        [">", ","].into_iter().try_for_each(|token| parser.expect(token))?;
        let is_data = parser.one_of(["instr", "data"].into_iter())? == 1;
        parser.attr_dict().map(|()| Self(is_write, locality, is_data))
    }

    pub(crate) fn print(self, printer: &mut Printer, op: Op) {
        let (access, cache) = (if self.0 { "write" } else { "read" }, if self.2 { "data" } else { "instr" });
        printer.text(&format!(", {access}, locality<{}>, {cache}", self.1));
        printer.attr_dict(op, &["isWrite", "localityHint", "isDataCache", "map"]);
    }

    pub(crate) fn verify(self) -> Result {
        ensure!((0..=3).contains(&self.1), "needs a locality from 0 to 3, but has {}", self.1);
        Ok(())
    }
}

impl Syntax for Prefetch {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let ((memref, indices), Purpose(is_write, locality, is_data)) = (parse_place(parser)?, Purpose::parse(parser)?);
        let ty = parser.colon_type()?;
        Ok(Self { memref: parser.resolve(memref, ty)?, indices, is_write, locality, is_data })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        Purpose(self.is_write, self.locality, self.is_data).print(print_place(printer, self.memref, &self.indices), op);
        printer.text(" : ").type_of(self.memref);
    }
}

impl Verify for Prefetch {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        Purpose(self.is_write, self.locality, self.is_data).verify()?;
        verify_index_count(ir.ty(self.memref), self.indices.len())
    }
}

impl Effects for Prefetch {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Output]
    }
}

impl Eval for Prefetch {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}
