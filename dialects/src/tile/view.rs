//! Views: strided arrays in memory that whole tiles are read from and written to, with no masks to work out.

use tegula_ir::constraint::{Constraint, I64, element_of};
use tegula_ir::interp::{Datum, MemRef};
use tegula_ir::{
    Canonicalize, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Match, Op, Result, Rewrite, Type, Value,
    Verify, ensure, op,
};

use super::pointer::uniform;
use super::types::{TILE, map_indices, ptr, stride_of, view, viewed};

const VIEW: Constraint = Constraint::new("a view", |ty| viewed(ty).is_some());

fn base_of(view: Type) -> Option<Type> {
    Some(ptr(viewed(view)?.0))
}

fn view_for(tile: Type) -> Option<Type> {
    tile.is_tensor().then(|| view(tile.element(), tile.rank()))
}

/// Describes an array in memory. Its shape and strides are `i64` and count elements; a stride may be zero or negative,
/// and a size below zero counts as zero. If it is `aligned`, its base and each stride but the last must be multiples of
/// 16 bytes, unless it is empty.
///
/// ```mlir
/// %matrix = tile.view %base[%rows, %columns] strides [%columns, %one] : !tile.view<f32, 2>
/// ```
#[op("tile.view", Pure, EqualGroups)]
#[syntax("$base `[` $shape `]` `strides` ` ` `[` $strides `]` (`aligned` $aligned^)? attr-dict `:` type($result)")]
pub struct View {
    #[ty(base_of(result))]
    pub base: Value,
    #[ty(I64)]
    pub shape: Vec<Value>,
    #[ty(I64)]
    pub strides: Vec<Value>,
    #[attr(unit)]
    pub aligned: bool,
    #[result]
    #[ty(VIEW)]
    pub result: Type,
}

impl View {
    /// The bytes that an `aligned` view promises multiples of.
    pub const ALIGNMENT: u32 = 16;

    /// The array of `shape` and `strides` at the scalar pointer `base`.
    pub fn new(ir: &Ir, base: Value, shape: Vec<Value>, strides: Vec<Value>) -> Self {
        Self { base, result: view(super::pointer::accessed(ir, base), shape.len()), shape, strides, aligned: false }
    }
}

impl Verify for View {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let rank = viewed(self.result).map_or(0, |(_, rank)| rank);
        ensure!(self.shape.len() == rank && self.strides.len() == rank, "needs {rank} sizes and {rank} strides");
        Ok(())
    }
}

impl Eval for View {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let base = env.scalar(self.base).bits();
        let (sizes, strides) = (env.indices(&self.shape, "a size"), env.indices(&self.strides, "a stride"));
        if let Some(sizes) = sizes.as_ref().ok().filter(|sizes| sizes.iter().any(|&size| size <= 0)) {
            // Like a pointer that is masked off, the base and strides of an empty view may be poison.
            return Ok(MemRef { base: 0, offset: 0, sizes: sizes.to_vec(), strides: vec![0; sizes.len()] }.into());
        }
        // The op is pure, so poison is reported only when the view is used.
        let (Some(base), Ok(sizes), Ok(strides)) = (base, sizes, strides) else { return Ok(Datum::other(()).into()) };
        let bytes = viewed(self.result).map_or(1, |(element, _)| stride_of(element));
        let mut steps = strides.iter().rev().skip(1).map(|stride| stride.wrapping_mul(bytes)).chain([base as i64]);
        if self.aligned && steps.any(|step| step % i64::from(Self::ALIGNMENT) != 0) {
            return Ok(Datum::other(Misaligned).into());
        }
        Ok(MemRef { base, offset: 0, sizes: sizes.to_vec(), strides: strides.to_vec() }.into())
    }
}

/// A view that has broken its promise of alignment.
struct Misaligned;

/// The address of each element of a tile at `offsets` in `view`, unless it lies outside.
fn addresses(env: &Env, view: Value, offsets: &[Value], tile: Type) -> Result<Vec<Option<u64>>> {
    let is_aligned = env.other::<Misaligned>(view).is_err();
    ensure!(is_aligned, "the view is `aligned`, but its base or a stride is no multiple of {} bytes", View::ALIGNMENT);
    let (view, offsets) = (env.other::<MemRef>(view)?, env.indices(offsets, "an offset")?);
    let bytes = stride_of(tile.element());
    Ok(map_indices(tile.shape(), |index| {
        (0..index.len()).try_fold(view.base, |address, axis| {
            let place = offsets[axis].checked_add(index[axis]).filter(|place| (0..view.sizes[axis]).contains(place))?;
            Some(address.wrapping_add_signed(place.wrapping_mul(view.strides[axis]).wrapping_mul(bytes)))
        })
    }))
}

fn expect_offsets(offsets: &[Value], tile: Type) -> Result {
    ensure!(offsets.len() == tile.rank(), "has {} offsets for a tile of rank {}", offsets.len(), tile.rank());
    Ok(())
}

/// Reads the tile whose first element is at `offsets`, which may be negative. An element outside the view touches no
/// memory, and gives `padding`, or else zero.
///
/// ```mlir
/// %tile = tile.read %matrix[%row, %column] padding %lowest : tensor<64x32xf32>
/// ```
#[op("tile.read")]
#[syntax("$view `[` $offsets `]` (`padding` $padding^)? attr-dict `:` type($result)")]
pub struct Read {
    #[ty(view_for(result))]
    pub view: Value,
    #[ty(I64)]
    pub offsets: Vec<Value>,
    #[ty(element_of(result))]
    pub padding: Option<Value>,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

impl Verify for Read {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        expect_offsets(&self.offsets, self.result)
    }
}

impl Effects for Read {
    fn effects(&self, _: &Ir) -> EffectList {
        std::iter::once(Effect::Read(Some(self.view))).collect()
    }
}

impl Eval for Read {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let padding = self.padding.map_or(0.into(), |padding| env.scalar(padding));
        let load = |address| env.machine.memory.load(address, self.result.element());
        let addresses = addresses(env, self.view, &self.offsets, self.result)?;
        Ok(addresses.into_iter().map(|address| address.map_or(Ok(padding), load)).collect::<Result<Datum>>()?.into())
    }
}

impl Canonicalize for Read {
    fn canonicalize(self, m: Match) -> Rewrite {
        m.require(uniform(&m, self.padding?)? == 0)?;
        m.replace_with(Self { padding: None, ..self })
    }
}

/// Writes a tile with its first element at `offsets`, which may be negative. Elements outside the view are dropped.
///
/// ```mlir
/// tile.write %tile, %matrix[%row, %column] : tensor<64x32xf32>
/// ```
#[op("tile.write")]
#[syntax("$value `,` $view `[` $offsets `]` attr-dict `:` type($value)")]
pub struct Write {
    #[ty(view_for(value))]
    pub view: Value,
    #[ty(I64)]
    pub offsets: Vec<Value>,
    #[ty(TILE)]
    pub value: Value,
}

impl Verify for Write {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        expect_offsets(&self.offsets, ir.ty(self.value))
    }
}

impl Effects for Write {
    fn effects(&self, _: &Ir) -> EffectList {
        std::iter::once(Effect::Write(Some(self.view))).collect()
    }
}

impl Eval for Write {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, value) = (env.ir.ty(self.value), env.get(self.value).clone());
        for (address, &lane) in addresses(env, self.view, &self.offsets, ty)?.into_iter().zip(value.lanes()) {
            address.map_or(Ok(()), |address| env.machine.memory.store(address, ty.element(), lane))?;
        }
        Ok(Flow::NEXT)
    }
}
