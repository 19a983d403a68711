//! Prefetches and DMA transfers whose indices are the results of maps. They mean what those of `memref` do.

use smallvec::smallvec;
use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::{AffineMap, Canonicalize, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Match, Op};
use tegula_ir::{Parser, Printer, Result, Rewrite, Syntax, Unresolved, Value, Verify, op};

use super::Applied;
use crate::memref::access::verify_index_count;
use crate::memref::canonicalize::skip_cast;
use crate::memref::dma::{parse_index, parse_trailing_indices, take_indices, take_place, take_stride};
use crate::memref::hint::Purpose;

/// A memref and its subscripts.
type Place = (Value, Applied);

/// Reads `%memref[subscripts]`.
fn parse_place(parser: &mut Parser) -> Result<(Unresolved, Applied)> {
    let (memref, (map, operands)) = (parser.operand()?, parser.affine_map_of_operands("[", "]")?);
    Ok((memref, Applied { map, operands }))
}

fn print_place<'p, 'a>(printer: &'p mut Printer<'a>, memref: Value, at: &Applied) -> &'p mut Printer<'a> {
    printer.text(" ").value(memref).text("[").affine_map_of_operands(&at.map, &at.operands).text("]")
}

fn verify_place(ir: &Ir, at: &Applied) -> Result {
    at.verify(ir, at.operands.len())
}

/// Asks for an element to be brought into a cache.
///
/// ```mlir
/// affine.prefetch %a[%i + 8], read, locality<3>, data : memref<?xf32>
/// ```
#[op("affine.prefetch")]
pub struct Prefetch {
    #[ty(MEMREF)]
    pub memref: Value,
    /// The operands of `map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    pub map: AffineMap,
    #[attr("isWrite")]
    pub is_write: bool,
    #[attr("localityHint")]
    pub locality: i32,
    #[attr("isDataCache")]
    pub is_data: bool,
}

impl Syntax for Prefetch {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let ((memref, at), Purpose(is_write, locality, is_data)) = (parse_place(parser)?, Purpose::parse(parser)?);
        let ty = parser.colon_type()?;
        Ok(Self { memref: parser.resolve(memref, ty)?, indices: at.operands, map: at.map, is_write, locality, is_data })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_place(printer, self.memref, &Applied::new(&self.map, &self.indices));
        Purpose(self.is_write, self.locality, self.is_data).print(printer, op);
        printer.text(" : ").type_of(self.memref);
    }
}

impl Verify for Prefetch {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        Purpose(self.is_write, self.locality, self.is_data).verify()?;
        verify_place(ir, &Applied::new(&self.map, &self.indices))?;
        verify_index_count(ir.ty(self.memref), self.map.results().len())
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

impl Canonicalize for Prefetch {
    fn canonicalize(self, m: Match) -> Rewrite {
        match Applied::new(&self.map, &self.indices).simplified(&m) {
            Some(Applied { map, operands }) => m.update(|op: &mut Self| (op.map, op.indices) = (map, operands)),
            None => skip_cast(m, 0),
        }
    }
}

/// Starts to copy some elements, and signals a tag when that is done.
///
/// ```mlir
/// affine.dma_start %far[%i * 8], %near[0], %tag[0], %count : memref<64xf32>, memref<8xf32, 1>, memref<1xi32>
/// ```
#[op("affine.dma_start", PlainAttributes)]
pub struct DmaStart {
    /// The source, the target and the tag, each with the operands of its map; the number of elements; and perhaps a
    /// stride and the number of elements in each.
    pub operands: Vec<Value>,
    #[attr("src_map")]
    pub source_map: AffineMap,
    #[attr("dst_map")]
    pub target_map: AffineMap,
    pub tag_map: AffineMap,
}

impl DmaStart {
    /// The source, the target and the tag, each with its subscripts, and the operands after them.
    pub fn parts(&self, ir: &Ir) -> Result<([Place; 3], Vec<Value>)> {
        let rest = &mut &self.operands[..];
        let mut place = |map: &AffineMap| {
            take_place(ir, rest, |_| map.inputs()).map(|(memref, operands)| (memref, Applied::new(map, operands)))
        };
        let places = [place(&self.source_map)?, place(&self.target_map)?, place(&self.tag_map)?];
        Ok((places, [take_indices(ir, rest, 1)?, take_stride(ir, rest)?].concat()))
    }
}

impl Syntax for DmaStart {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (source, _, target) = (parse_place(parser)?, parser.expect(",")?, parse_place(parser)?);
        let (_, tag, ()) = (parser.expect(",")?, parse_place(parser)?, parser.expect(",")?);
        let counts = [vec![parse_index(parser)?], parse_trailing_indices(parser)?].concat();
        parser.attr_dict()?;
        parser.expect(":")?;
        let types = parser.types()?;
        let memrefs = parser.resolve_all(&[source.0, target.0, tag.0], &types)?;
        let places = memrefs.into_iter().zip([source.1.operands, target.1.operands, tag.1.operands]);
        let operands = places.flat_map(|(memref, indices)| [memref].into_iter().chain(indices)).chain(counts).collect();
        Ok(Self { operands, source_map: source.1.map, target_map: target.1.map, tag_map: tag.1.map })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let (places, counts) = self.parts(printer.ir()).expect("the op is verified");
        places.iter().for_each(|(memref, at)| _ = print_place(printer, *memref, at).text(","));
        printer.text(" ").values(&counts).attr_dict(op, &["src_map", "dst_map", "tag_map"]);
        printer.text(" : ").types_of(&places.map(|(memref, _)| memref));
    }
}

impl Verify for DmaStart {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        self.parts(ir)?.0.iter().try_for_each(|(_, at)| verify_place(ir, at))
    }
}

/// Waits for the transfer that signals a tag.
///
/// ```mlir
/// affine.dma_wait %tag[0], %count : memref<1xi32>
/// ```
#[op("affine.dma_wait", PlainAttributes)]
pub struct DmaWait {
    #[ty(MEMREF)]
    pub tag: Value,
    /// The operands of `tag_map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(INDEX)]
    pub count: Value,
    pub tag_map: AffineMap,
}

impl Syntax for DmaWait {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let ((tag, at), _, count) = (parse_place(parser)?, parser.expect(",")?, parse_index(parser)?);
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        Ok(Self { tag: parser.resolve(tag, ty)?, indices: at.operands, count, tag_map: at.map })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_place(printer, self.tag, &Applied::new(&self.tag_map, &self.indices)).text(", ").value(self.count);
        printer.attr_dict(op, &["tag_map"]).text(" : ").type_of(self.tag);
    }
}

impl Verify for DmaWait {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_place(ir, &Applied::new(&self.tag_map, &self.indices))
    }
}
