//! Tensor maps in the interpreter, which builds them at a launch as a host would.

use tegula_ir::interp::Datum;
use tegula_ir::{Ir, Result, Type, bail, ensure, sign_extend};

use super::{Formula, TensorMap};

/// A stride must be less than this.
const STRIDE_LIMIT: i64 = 1 << 40;

/// What a base, a stride and the start of a box must be multiples of.
const ALIGNMENT: i64 = 16;

/// The address of an element of a box in shared memory, and its address in the array unless it is outside.
pub(crate) type Place = (u64, Option<u64>);

/// A recipe, with its formulas worked out.
pub(crate) struct BuiltMap {
    recipe: TensorMap,
    base: u64,
    sizes: Vec<i64>,
    /// In bytes, for every axis.
    strides: Vec<i64>,
}

/// The kernel's own `arguments`, and then its tensor maps.
pub(super) fn with_maps(kernel: &Ir, arguments: &[Datum]) -> Result<Vec<Datum>> {
    let maps = TensorMap::of(kernel)?.into_iter().map(|map| BuiltMap::new(map, kernel, arguments).map(Datum::other));
    arguments.iter().cloned().map(Ok).chain(maps).collect()
}

impl BuiltMap {
    fn new(recipe: TensorMap, kernel: &Ir, arguments: &[Datum]) -> Result<Self> {
        let types = kernel.function_type().unwrap_or_default().0;
        let parameter = |position: usize| {
            Some(sign_extend(arguments.get(position)?.lane(0).bits()?, types.get(position)?.width().unwrap_or(64)))
        };
        let evaluate = |formula: &Formula| {
            let Some(value) = formula.evaluate(&parameter) else {
                bail!("a tensor map needs an argument that is missing")
            };
            Ok(value)
        };
        let base = evaluate(&Formula::Parameter(recipe.base))?.wrapping_add(evaluate(&recipe.offset)?);
        let sizes: Vec<i64> = recipe.sizes.iter().map(evaluate).collect::<Result<_>>()?;
        let strides = std::iter::once(Ok(recipe.element_bytes.into())).chain(recipe.strides.iter().map(evaluate));
        let strides: Vec<i64> = strides.collect::<Result<_>>()?;
        if sizes.iter().all(|&size| size > 0) {
            let problem = "a bulk copy cannot move a view whose";
            ensure!(base % ALIGNMENT == 0, "{problem} base is no multiple of {ALIGNMENT} bytes");
            for (axis, (&size, &stride)) in sizes.iter().zip(&strides).enumerate() {
                ensure!(size <= TensorMap::SIZE_LIMIT, "{problem} size is {size}");
                let fits = (0..STRIDE_LIMIT).contains(&stride) && stride % ALIGNMENT == 0;
                ensure!(fits || axis == 0 || size == 1, "{problem} stride is {stride} bytes");
            }
            return Ok(Self { recipe, base: base as u64, sizes, strides });
        }
        // The host would make up an array of one element. Here it is in no buffer, so that touching it is an error.
        Ok(Self { recipe, base: 0, sizes: vec![1; sizes.len()], strides })
    }

    pub(crate) fn element(&self) -> Type {
        Type::int(8 * self.recipe.element_bytes)
    }

    /// The elements of the box at `corner`, whose buffer is at `start`.
    pub(crate) fn locate(&self, corner: &[i64], start: u64) -> Result<Vec<Place>> {
        let TensorMap { element_bytes, box_sizes, swizzle, .. } = &self.recipe;
        ensure!(corner.len() == self.sizes.len(), "the tensor map has {} axes", self.sizes.len());
        ensure!(corner[0] * self.strides[0] % ALIGNMENT == 0, "a box must start at a multiple of {ALIGNMENT} bytes");
        let count = box_sizes.iter().map(|&size| u64::from(size)).product::<u64>();
        ensure!(count <= 1 << 18, "a box of {count} elements cannot fit in shared memory");
        let place = |element: u64| {
            let (plain, mut rest) = (start + element * u64::from(*element_bytes), element);
            let global = (0..corner.len()).try_fold(self.base, |address, axis| {
                let coordinate = corner[axis] + (rest % u64::from(box_sizes[axis])) as i64;
                rest /= u64::from(box_sizes[axis]);
                let step = coordinate.wrapping_mul(self.strides[axis]);
                (0..self.sizes[axis]).contains(&coordinate).then(|| address.wrapping_add_signed(step))
            });
            (plain ^ (plain >> 3 & u64::from(swizzle.saturating_sub(16))), global)
        };
        Ok((0..count).map(place).collect())
    }
}
