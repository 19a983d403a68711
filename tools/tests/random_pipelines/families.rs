//! The kinds of program, which take turns by seed.

use fastrand::Rng;
use tegula::runtime::{Argument, DType, Scalar};

use crate::case::{Draft, buffer};
use crate::{draft, mixed, scalars, tiles};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Integer and float algebra with flags, in `scf`.
    Scalars,
    /// Tiles of `i32`, with many reads and writes of the same buffers.
    Tiles,
    /// Affine nests with dependences.
    Nests,
    /// Tile kernels of all types and dialects.
    Mixed,
    /// Vector loops of all types, with tables of subscripts.
    Lanes,
}

/// The analysis of a nest takes the longest, and other tests have many of them.
const TURNS: [Family; 16] = {
    use Family::*;
    [
        Mixed, Lanes, Scalars, Mixed, Nests, Lanes, Mixed, Tiles, Mixed, Lanes, Scalars, Mixed, Scalars, Lanes, Mixed,
        Mixed,
    ]
};

impl Family {
    pub fn of(seed: u64) -> Self {
        TURNS[seed as usize % TURNS.len()]
    }

    /// Whether it is loops over memrefs, and not a kernel over pointers.
    pub fn is_loops(self) -> bool {
        matches!(self, Self::Nests | Self::Lanes)
    }

    pub fn draft(self, seed: u64) -> Draft {
        match self {
            Self::Scalars => algebra(seed),
            Self::Tiles => {
                let text = tiles::Generator::kernel(seed, &[1, 2, 3, 4, 5, 8, 9, 16], 1);
                Draft { text, grid: [1; 3], inputs: vec![tiles::arguments(seed / TURNS.len() as u64)], is_fast: false }
            }
            Self::Nests => draft::nest(seed),
            Self::Mixed => mixed::kernels::draft(seed),
            Self::Lanes => mixed::lanes::draft(seed),
        }
    }
}

/// Its flags make it undefined on many inputs, so it gets several to choose from.
fn algebra(seed: u64) -> Draft {
    const FLOATS: [f32; 8] = [0.0, -0.0, 1.0, -2.5, 3.0, 0.1, f32::INFINITY, f32::NAN];
    let (mut rng, int) = (Rng::with_seed(!seed), [DType::I8, DType::I16, DType::I32][seed as usize % 3]);
    let input = |_| {
        let mut arguments = Vec::from([int, int, DType::F32].map(|dtype| buffer(dtype, &[scalars::RESULTS], || 0)));
        let ints =
            [(); 3].map(|()| Scalar::from_bits(int, (rng.i64(..) >> rng.choice([0, 58, 61, 61]).unwrap()) as u64));
        let floats = [(); 2].map(|()| Scalar::from(FLOATS[rng.usize(..FLOATS.len())]));
        arguments.extend(ints.into_iter().chain(floats).map(Argument::Scalar));
        arguments
    };
    Draft {
        text: scalars::kernel(seed, int.bits()),
        grid: [1; 3],
        inputs: (0..12).map(input).collect(),
        is_fast: false,
    }
}
