//! The `vector` dialect: values that live in SIMD registers. `arith` and `math` apply to them lane by lane; the ops
//! here make them, move lanes about, and go to and from memory.
//!
//! ```mlir
//! %x = vector.load %a[%i] : memref<64xf32>, vector<8xf32>
//! %scale = vector.broadcast %s : f32 to vector<8xf32>
//! %y = vector.fma %x, %scale, %x : vector<8xf32>
//! %sum = vector.reduction <add>, %y : vector<8xf32> into f32
//! ```

mod compute;
mod create;
mod memory;
mod position;
mod print;
mod rearrange;

use tegula_ir::{Dialect, ops};

pub use self::compute::{CombiningKind, Fma, Reduction};
pub use self::create::{Broadcast, CreateMask, FromElements, Step};
pub(crate) use self::memory::verify_vector_access;
pub use self::memory::{Load, MaskedLoad, MaskedStore, Store};
pub use self::position::{Extract, Insert};
pub(crate) use self::print::show_number;
pub use self::print::{Print, Punctuation};
pub use self::rearrange::{BitCast, ShapeCast, Shuffle, Transpose};

/// The `vector` dialect.
pub static DIALECT: Dialect = Dialect::new(
    "vector",
    ops![
        BitCast,
        Broadcast,
        CreateMask,
        Extract,
        Fma,
        FromElements,
        Insert,
        Load,
        MaskedLoad,
        MaskedStore,
        Print,
        Reduction,
        ShapeCast,
        Shuffle,
        Step,
        Store,
        Transpose,
    ],
);

/// The position that stands for poison in a mask or a list of indices.
const POISON_INDEX: i64 = -1;

/// The number of lanes in a shape that the interpreter has accepted.
fn lanes(shape: &[i64]) -> usize {
    shape.iter().product::<i64>() as usize
}

/// The row-major position of a point.
fn ravel(point: impl IntoIterator<Item = i64>, shape: &[i64]) -> usize {
    point.into_iter().zip(shape).fold(0, |position, (index, size)| position * size + index) as usize
}
