//! The `vector` dialect: values that live in SIMD registers. `arith` and `math` apply to them lane by lane; the ops
//! here make them, move lanes about, and go to and from memory.
//!
//! ```mlir
//! %x = vector.load %a[%i] : memref<64xf32>, vector<8xf32>
//! %scale = vector.broadcast %s : f32 to vector<8xf32>
//! %y = vector.fma %x, %scale, %x : vector<8xf32>
//! %sum = vector.reduction <add>, %y : vector<8xf32> into f32
//! ```

mod attributes;
mod base;
mod canonicalize;
mod compute;
mod create;
mod gather;
mod mask;
mod memory;
mod moves;
mod position;
mod print;
mod rearrange;
mod reduce;
mod shape;
mod slice;
mod trace;
mod transfer;

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Dialect, Type, ops};

pub use self::attributes::{CombiningKind, IteratorType, List};
pub use self::compute::{Contract, Fma, OuterProduct};
pub use self::create::{Broadcast, FromElements, Step, ToElements, VScale};
pub use self::gather::{Gather, Scatter};
pub use self::mask::{ConstantMask, CreateMask, Mask, Yield};
pub(crate) use self::memory::verify_vector_access;
pub use self::memory::{CompressStore, ExpandLoad, Load, MaskedLoad, MaskedStore, Store, TypeCast};
pub use self::position::{Extract, Insert};
pub(crate) use self::print::show_number;
pub use self::print::{Print, Punctuation};
pub use self::rearrange::{BitCast, Deinterleave, Interleave, ShapeCast, Shuffle, Transpose};
pub use self::reduce::{MultiReduction, Reduction, Scan};
pub use self::slice::{ExtractStridedSlice, InsertStridedSlice, ScalableExtract, ScalableInsert};
pub use self::transfer::{TransferRead, TransferWrite};

/// The `vector` dialect.
pub static DIALECT: Dialect = Dialect::new(
    "vector",
    ops![
        BitCast,
        Broadcast,
        CompressStore,
        ConstantMask,
        Contract,
        CreateMask,
        Deinterleave,
        ExpandLoad,
        Extract,
        ExtractStridedSlice,
        Fma,
        FromElements,
        Gather,
        Insert,
        InsertStridedSlice,
        Interleave,
        Load,
        Mask,
        MaskedLoad,
        MaskedStore,
        MultiReduction,
        OuterProduct,
        Print,
        Reduction,
        ScalableExtract,
        ScalableInsert,
        Scan,
        Scatter,
        ShapeCast,
        Shuffle,
        Step,
        Store,
        ToElements,
        TransferRead,
        TransferWrite,
        Transpose,
        TypeCast,
        VScale,
        Yield,
    ],
);

/// The position that stands for poison in a mask or a list of indices.
const POISON_INDEX: i64 = -1;

/// The vector of type `ty` with these lanes, or the one scalar if `ty` is no vector.
fn datum(ty: Type, lanes: impl IntoIterator<Item = Scalar>) -> Datum {
    let vector: Datum = lanes.into_iter().collect();
    if ty.is_vector() { vector } else { vector.lane(0).into() }
}

fn are_distinct(items: impl Iterator<Item = usize>) -> bool {
    let mut items: Vec<usize> = items.collect();
    items.sort_unstable();
    items.is_sorted_by(|a, b| a < b)
}
