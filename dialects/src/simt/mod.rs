//! The `simt` dialect: what a tile program needs in order to say where its tiles live on a GPU.
//!
//! A layout is a tensor's encoding. For each bit of a register, lane and warp number, or of an offset in shared memory,
//! it lists the element that the bit alone selects, by its row-major position in the tile padded to powers of two:
//!
//! ```mlir
//! tensor<4x32xf32, #simt.layout<registers = [1], lanes = [2, 4, 8, 16, 32], warps = [64]>>
//! tensor<2x4xf32, #simt.layout<offsets = [4, 1, 2]>>
//! ```
//!
//! Layouts never change what a program means, so the interpreter ignores them.

mod bulk;
mod dot;
mod hint;
mod ring;
mod window;

use std::fmt;

use tegula_ir::{Attr, AttrValue, Dialect, Env, Eval, Evaluated, Ir, Op, Parametric, Parser, Result, Type, TypeKind};
use tegula_ir::{Value, Verify, ensure, op, ops};

pub use self::bulk::{Await, BulkRead, BulkWrite, Expect, Fence, Release, Signals, signal_count, signals};
pub use self::dot::{Mma, MmaAsync, MmaWait, multiplies};
pub use self::hint::Hint;
pub use self::ring::{Commit, CopyTile, Ring, SLOT_LIMIT, Slot, Wait, holds_numbers, ring, ring_parts};
pub use self::window::Window;

/// The `simt` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("simt", ops![
    Convert, Hint, Mma, MmaAsync, MmaWait, Window,
    Ring, CopyTile, Commit, Wait, Slot, Signals, Expect, BulkRead, Await, Release, BulkWrite, Fence,
])
.types(&[&ring::RING_TYPE, &bulk::SIGNALS_TYPE])
.attributes(&[&LAYOUT]);

static LAYOUT: Parametric = Parametric::new("simt.layout", |_| Ok(())).syntax(parse_layout, print_layout);

const INPUTS: [&str; 4] = ["registers", "lanes", "warps", "offsets"];

/// The tile type `ty` with the given bases for its registers, lanes, warps and offsets.
pub fn with_layout(ty: Type, bases: [Vec<u32>; 4]) -> Type {
    let encoding = Some(LAYOUT.attr(bases.iter().map(|bases| to_attr(bases)).collect()));
    Type::new(TypeKind::Tensor { shape: ty.shape().to_vec(), element: ty.element(), encoding })
}

/// The bases that [`with_layout`] gave a type.
pub fn layout(ty: Type) -> Option<[Vec<u32>; 4]> {
    let TypeKind::Tensor { encoding: Some(Attr::Dialect(declaration, inputs)), .. } = ty.kind() else { return None };
    (**declaration == LAYOUT).then(|| std::array::from_fn(|input| from_attr(&inputs[input])))
}

fn to_attr(bases: &[u32]) -> Attr {
    Attr::int_array(Type::I64, bases.iter().map(|&basis| basis.into()))
}

fn from_attr(bases: &Attr) -> Vec<u32> {
    Vec::<i64>::from_attr(bases).into_iter().flatten().map(|basis| basis as u32).collect()
}

fn parse_layout(parser: &mut Parser) -> Result<Vec<Attr>> {
    let mut inputs = vec![to_attr(&[]); INPUTS.len()];
    parser.delimited("<", ">", |parser| {
        let input = parser.one_of(INPUTS.into_iter())?;
        parser.expect("=")?;
        inputs[input] = to_attr(&parser.delimited("[", "]", Parser::integer)?);
        Ok(())
    })?;
    Ok(inputs)
}

fn print_layout(inputs: &[Attr], f: &mut fmt::Formatter) -> fmt::Result {
    let listed = INPUTS.iter().zip(inputs.iter().map(from_attr)).filter(|(_, bases)| !bases.is_empty());
    write!(f, "<{}>", listed.map(|(name, bases)| format!("{name} = {bases:?}")).collect::<Vec<_>>().join(", "))
}

/// The same tile in another layout. To a layout of offsets it is a store to shared memory, and from one it is a load.
///
/// ```mlir
/// %1 = simt.convert %0 : tensor<2xf32, #simt.layout<lanes = [1, 0, 0, 0, 0]>> to tensor<2xf32, #simt.layout<offsets = [1]>>
/// ```
#[op("simt.convert", Pure)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct Convert {
    pub source: Value,
    #[result]
    pub result: Type,
}

impl Verify for Convert {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        let keeps_tile =
            layout(source).is_some() && layout(self.result).map(|to| with_layout(source, to)) == Some(self.result);
        ensure!(keeps_tile, "needs two tiles that have layouts, and differ in nothing else");
        Ok(())
    }
}

impl Eval for Convert {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.source).clone().into())
    }
}
