//! Transfers that run beside the program. What they do is up to the device, so they have no semantics here, and
//! passes must expect anything of them.

use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::{Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify, bail, ensure, op};

use super::access::{parse_place, print_place, verify_index_count};

/// A memref and the operands that pick a place in it.
pub(crate) type Place<'a> = (Value, &'a [Value]);

/// Takes a ranked memref and then `count` indices off the front of `operands`.
pub(crate) fn take_place<'a>(
    ir: &Ir,
    operands: &mut &'a [Value],
    count: impl FnOnce(Type) -> usize,
) -> Result<Place<'a>> {
    let Some(&memref) = operands.split_off_first().filter(|&&memref| ir.ty(memref).is_memref()) else {
        bail!("needs a ranked memref before each list of indices")
    };
    Ok((memref, take_indices(ir, operands, count(ir.ty(memref)))?))
}

/// Takes `count` indices off the front of `operands`.
pub(crate) fn take_indices<'a>(ir: &Ir, operands: &mut &'a [Value], count: usize) -> Result<&'a [Value]> {
    let Some(indices) = operands.split_off(..count) else { bail!("has too few operands") };
    ensure!(indices.iter().all(|&index| ir.ty(index) == Type::INDEX), "needs indices and counts of type index");
    Ok(indices)
}

/// Takes what is left, which must be nothing, or a stride and the number of elements in each.
pub(crate) fn take_stride<'a>(ir: &Ir, mut operands: &'a [Value]) -> Result<&'a [Value]> {
    let count = operands.len();
    ensure!(count == 0 || count == 2, "needs both a stride and the number of elements in each, or neither");
    take_indices(ir, &mut operands, count)
}

/// Reads `, %index` for as long as there is a comma.
pub(crate) fn parse_trailing_indices(parser: &mut Parser) -> Result<Vec<Value>> {
    let operands = if parser.eat(",") { parser.operands()? } else { Vec::new() };
    parser.resolve_all(&operands, &vec![Type::INDEX; operands.len()])
}

pub(crate) fn parse_index(parser: &mut Parser) -> Result<Value> {
    let operand = parser.operand()?;
    parser.resolve(operand, Type::INDEX)
}

/// Starts to copy some elements, and signals a tag when that is done.
///
/// ```mlir
/// memref.dma_start %far[%i], %near[%j], %count, %tag[%k] : memref<64xf32>, memref<8xf32, 1>, memref<1xi32>
/// ```
#[op("memref.dma_start")]
pub struct DmaStart {
    /// The source and its indices, the target and its indices, the number of elements, the tag and its indices, and
    /// perhaps a stride and the number of elements in each.
    pub operands: Vec<Value>,
}

impl DmaStart {
    /// The source, target and tag; the number of elements; and the stride's operands.
    fn parts(&self, ir: &Ir) -> Result<([Place<'_>; 3], Value, &[Value])> {
        let rest = &mut &self.operands[..];
        let (source, target) = (take_place(ir, rest, Type::rank)?, take_place(ir, rest, Type::rank)?);
        let (count, tag) = (take_indices(ir, rest, 1)?[0], take_place(ir, rest, Type::rank)?);
        Ok(([source, target, tag], count, take_stride(ir, rest)?))
    }
}

impl Syntax for DmaStart {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (source, _, target, _) =
            (parse_place(parser)?, parser.expect(",")?, parse_place(parser)?, parser.expect(",")?);
        let (count, _, tag) = (parse_index(parser)?, parser.expect(",")?, parse_place(parser)?);
        let stride = parse_trailing_indices(parser)?;
        parser.attr_dict()?;
        parser.expect(":")?;
        let types = parser.types()?;
        let memrefs = parser.resolve_all(&[source.0, target.0, tag.0], &types)?;
        let parts: [&[Value]; 7] =
            [&memrefs[..1], &source.1, &memrefs[1..2], &target.1, &[count, memrefs[2]], &tag.1, &stride];
        Ok(Self { operands: parts.concat() })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let ([source, target, tag], count, stride) = self.parts(printer.ir()).expect("the op is verified");
        print_place(printer, source.0, source.1).text(",");
        print_place(printer, target.0, target.1).text(", ").value(count).text(",");
        print_place(printer, tag.0, tag.1).text(if stride.is_empty() { "" } else { ", " }).values(stride);
        printer.attr_dict(op, &[]).text(" : ").types_of(&[source.0, target.0, tag.0]);
    }
}

impl Verify for DmaStart {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        self.parts(ir).map(drop)
    }
}

/// Waits for the transfer that signals a tag.
///
/// ```mlir
/// memref.dma_wait %tag[%k], %count : memref<1xi32>
/// ```
#[op("memref.dma_wait")]
#[syntax("$tag `[` $indices `]` `,` $count attr-dict `:` type($tag)")]
pub struct DmaWait {
    #[ty(MEMREF)]
    pub tag: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(INDEX)]
    pub count: Value,
}

impl Verify for DmaWait {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_index_count(ir.ty(self.tag), self.indices.len())
    }
}
