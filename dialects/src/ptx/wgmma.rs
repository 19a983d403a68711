//! A warpgroup's asynchronous matrix product.
//!
//! Upstream's op cannot take its left operand from registers, and its fence and its wait name no registers, so LLVM
//! would be free to move arithmetic on the sums across them. Here the sums pass through both:
//!
//! ```text
//! ptx.wgmma.fence ─► ptx.wgmma ─► ... ─► ptx.wgmma ─► (commit) ─► ptx.wgmma.wait
//! ```
//!
//! The interpreter multiplies at once. Whether the fences and waits suffice is for the simulator to find.

use tegula_ir::constraint::{Constraint, I64};
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Builder, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, bail, ensure, op};

use super::{Assembly, Spell};
use crate::gpu::{Group, Thread, WARP_SIZE};
use crate::llvm::{ANYWHERE, Access, AccessKind, Device, effects};
use crate::nvvm::{MmaType, add_products, place_of_sum};
use crate::simt::multiplies;

const SUM: Constraint = Constraint::new("`f32` or `i32`", |ty| ty == Type::F32 || ty == Type::I32);
const WORD: Constraint = Constraint::new("`i32`", |ty| ty == Type::I32);

/// Where a swizzled matrix is in shared memory. Every field counts bytes, and is a multiple of 16.
///
/// Its rows are stored in groups of eight. They run along the sum, unless the product says that it is transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The address of the first element, before the swizzle.
    pub start: u32,
    /// The length of a row: 32, 64 or 128.
    pub row_bytes: u32,
    /// From a group of rows to the next.
    pub group_stride: u32,
    /// From a row to where it goes on, if the matrix is wider than a row.
    pub panel_stride: u32,
}

impl Descriptor {
    /// The bits of an address that a descriptor keeps.
    pub const ADDRESS_MASK: u32 = 0x3fff0;

    /// How far to the right they are shifted in it. The start is its lowest field, so adding to it moves the matrix.
    pub const ADDRESS_SHIFT: u32 = 4;

    /// The operand of `ptx.wgmma`.
    pub fn encode(self) -> u64 {
        let field = |bytes: u32| u64::from((bytes & Self::ADDRESS_MASK) >> Self::ADDRESS_SHIFT);
        let mode = u64::from(8 - self.row_bytes.ilog2());
        field(self.start) | field(self.panel_stride) << 16 | field(self.group_stride) << 32 | mode << 62
    }

    fn decode(bits: u64) -> Result<Self> {
        ensure!(bits >> 62 != 0, "a matrix with no swizzle cannot be run");
        let field = |shift: u32| ((bits >> shift) as u32) << Self::ADDRESS_SHIFT & Self::ADDRESS_MASK;
        Ok(Self { start: field(0), row_bytes: 256 >> (bits >> 62), group_stride: field(32), panel_stride: field(16) })
    }

    /// The address of a `byte` of a `row`.
    fn address(self, row: u32, byte: u32) -> u32 {
        let (panel, byte) = (byte / self.row_bytes, byte % self.row_bytes);
        let plain =
            self.start + row / 8 * self.group_stride + row % 8 * self.row_bytes + panel * self.panel_stride + byte;
        plain ^ (plain / 128 % (self.row_bytes / 16) * 16)
    }
}

/// Starts adding a product of 64 rows, 32 bytes deep, to `sums`; with none, it starts from zero. Each warp has 16 of the
/// rows, laid out as for a row of `nvvm.mma.sync`s. `rhs` is a descriptor, and `lhs` another or four words of a fragment.
///
/// ```mlir
/// %d:4 = ptx.wgmma f16 [%a], %b transposed into [%c0, %c1, %c2, %c3] : (i64, i64, f32, f32, f32, f32) -> (f32, f32, f32, f32)
/// ```
#[op("ptx.wgmma")]
#[syntax(
    "$ty ` ` `[` $lhs `]` (`transposed` $lhs_transposed^)? `,` $rhs (`transposed` $rhs_transposed^)? \
     `into` ` ` `[` $sums `]` attr-dict `:` functional-type(operands, results)"
)]
pub struct Wgmma {
    pub ty: MmaType,
    pub lhs: Vec<Value>,
    #[attr(unit)]
    pub lhs_transposed: bool,
    #[ty(I64)]
    pub rhs: Value,
    #[attr(unit)]
    pub rhs_transposed: bool,
    pub sums: Vec<Value>,
    #[result]
    #[ty(SUM)]
    pub results: Vec<Type>,
}

impl Wgmma {
    /// The most columns that one product has.
    pub const COLUMN_LIMIT: u32 = 256;

    fn columns(&self) -> u32 {
        2 * self.results.len() as u32
    }

    /// The terms that a row of the left operand, or a column of the right one, has in shared memory.
    fn terms(&self, env: &mut Env, descriptor: Value, is_transposed: bool, line: usize) -> Result<Vec<Option<f64>>> {
        let descriptor = Descriptor::decode(env.scalar(descriptor).defined("a descriptor")?)?;
        let (op, bytes, line) = (env.op(), self.ty.bytes() as u32, line as u32);
        let term = |step: u32| {
            let Some(device) = env.machine.state::<Option<Device>>() else { bail!("there is no shared memory") };
            let (row, column) = if is_transposed { (step, line) } else { (line, step) };
            let address = device.shared + u64::from(descriptor.address(row, column * bytes));
            device.accesses.push(Access { op, address, bytes: bytes.into(), is_shared: true, kind: AccessKind::Read });
            Ok(self.ty.decode(env.machine.memory.load(address, self.ty.element())?))
        };
        (0..self.ty.depth() as u32).map(term).collect()
    }
}

impl Verify for Wgmma {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (lhs, columns) = (ir.types(&self.lhs), self.columns());
        let step = if self.ty == MmaType::S8 && columns > 32 { 16 } else { 8 };
        ensure!((1..=Self::COLUMN_LIMIT).contains(&columns) && columns % step == 0, "cannot have {columns} columns");
        let suits = |&sum: &Type| multiplies(self.ty.element(), sum);
        ensure!(self.results.iter().all(suits), "gives sums that do not suit its operands");
        ensure!(self.sums.is_empty() || ir.types(&self.sums) == self.results, "needs a sum for each result, or none");
        let is_fragment = lhs == [Type::I32; 4] && !self.lhs_transposed;
        ensure!(
            is_fragment || lhs == [Type::I64],
            "needs a descriptor on the left, or four words that are not transposed"
        );
        ensure!(
            self.ty.bytes() == 2 || !(self.lhs_transposed || self.rhs_transposed),
            "can transpose only 16-bit types"
        );
        Ok(())
    }
}

impl Eval for Wgmma {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let held = self.ty.elements(env, if self.lhs.len() == 1 { &[] } else { &self.lhs });
        let threads = Thread::gather(env, Group::Warpgroup, held)?;
        let number = Thread::of(env)?.number as usize % threads.len();
        let (warp, lane) = (number / WARP_SIZE as usize, number % WARP_SIZE as usize);
        let mut row = |position| match (place_of_sum(lane, position).0, &self.lhs[..]) {
            (row, &[descriptor]) => self.terms(env, descriptor, self.lhs_transposed, 16 * warp + row),
            (row, _) => {
                let term = |step| self.ty.decode(self.ty.lhs_element(&threads[number - lane..], row, step));
                Ok((0..self.ty.depth()).map(term).collect())
            }
        };
        let rows = [row(0)?, row(2)?];
        let sum = |(position, &ty)| {
            let column = self.terms(env, self.rhs, self.rhs_transposed, place_of_sum(lane, position).1)?;
            let start = self.sums.get(position).map_or(Scalar::from(0), |&sum| env.scalar(sum));
            let pairs = rows[position / 2 % 2].iter().zip(column).map(|(&lhs, rhs)| [lhs, rhs]);
            Ok(Datum::from(add_products(ty, start, pairs)))
        };
        self.results.iter().enumerate().map(sum).collect::<Result<_>>().map(Flow::Next)
    }
}

impl Spell for Wgmma {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let adds = !self.sums.is_empty();
        let mut assembly = if adds { Assembly::updating(b, &self.sums) } else { Assembly::new(&self.results) };
        let (sums, lhs, rhs) = (assembly.outputs(), assembly.inputs(b, &self.lhs), assembly.input(b, self.rhs));
        let (types, scales) = match self.ty {
            MmaType::F16 => ("f32.f16.f16", ", 1, 1"),
            MmaType::Bf16 => ("f32.bf16.bf16", ", 1, 1"),
            MmaType::Tf32 => ("f32.tf32.tf32", ", 1, 1"),
            MmaType::S8 => ("s32.s8.s8", ""),
        };
        let (lhs, transposed) = match self.lhs.len() {
            1 => (lhs, vec![self.lhs_transposed, self.rhs_transposed]),
            _ => (format!("{{{lhs}}}"), vec![self.rhs_transposed]),
        };
        let flags = transposed.into_iter().filter(|_| self.ty.bytes() == 2);
        let flags: String = flags.map(|flag| if flag { ", 1" } else { ", 0" }).collect();
        let (shape, adds) = (format!("m64n{}k{}", self.columns(), self.ty.depth()), u8::from(adds));
        assembly.finish(
            b,
            format!("wgmma.mma_async.sync.aligned.{shape}.{types} {{{sums}}}, {lhs}, {rhs}, {adds}{scales}{flags};"),
        )
    }
}

/// Hands `sums` and the `words` of a left operand over to the products that follow, and gives the sums.
///
/// ```mlir
/// %d:2 = ptx.wgmma.fence [%c0, %c1] reads [%a0] : (f32, f32, i32) -> (f32, f32)
/// ```
#[op("ptx.wgmma.fence", results = sums)]
#[syntax("` ` `[` $sums `]` `reads` ` ` `[` $words `]` attr-dict `:` functional-type(operands, results)")]
pub struct WgmmaFence {
    #[ty(SUM)]
    pub sums: Vec<Value>,
    #[ty(WORD)]
    pub words: Vec<Value>,
}

impl Eval for WgmmaFence {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Next(env.data(&self.sums)))
    }
}

impl Spell for WgmmaFence {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::updating(b, &self.sums);
        assembly.inputs(b, &self.words);
        assembly.finish(b, "wgmma.fence.sync.aligned;".into())
    }
}

/// Waits until at most the `pending` newest groups of products are in flight, and gives the finished `sums`. Unless it is
/// `pinned`, `ptxas` may move it up past arithmetic that was meant to overlap the products.
///
/// ```mlir
/// %d:2 = ptx.wgmma.wait %c0, %c1 pending 0 : f32, f32
/// ```
#[op("ptx.wgmma.wait", results = sums)]
#[syntax("$sums `pending` $pending (`pinned` $pinned^)? attr-dict (`:` type($sums)^)?")]
pub struct WgmmaWait {
    #[ty(SUM)]
    pub sums: Vec<Value>,
    pub pending: usize,
    #[attr(unit)]
    pub pinned: bool,
}

impl Eval for WgmmaWait {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Next(env.data(&self.sums)))
    }
}

impl Spell for WgmmaWait {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        // `ptxas` moves nothing across a trap. This one never runs, since products need shared memory.
        let pin = "{ .reg .b32 bytes; .reg .pred none; mov.u32 bytes, %dynamic_smem_size; setp.eq.u32 none, bytes, 0; @none trap; } ";
        let pin = if self.pinned { pin } else { "" };
        Assembly::updating(b, &self.sums).finish(b, format!("{pin}wgmma.wait_group.sync.aligned {};", self.pending))
    }
}

effects!(Wgmma, |_| ANYWHERE);
effects!(WgmmaFence, |_| ANYWHERE);
effects!(WgmmaWait, |_| ANYWHERE);
