//! The set-up phase of algebraic multigrid.
//!
//! [`coarsen`] makes the next level from a matrix: it chooses a prolongation `P` and a restriction `R`, which is
//! usually `Pᵀ`, and forms `R A P`. The rest is what smoothers and the coarsest level need. Everything runs on the
//! rayon pool that it is called in, and gives the same bits whatever that pool's size.
//!
//! ```
//! use tegula_amg_setup::{Classical, Coarsening, Csr, coarsen};
//!
//! let couplings = (1..9).flat_map(|i| [(i, i - 1, -1.0), (i - 1, i, -1.0)]);
//! let matrix = Csr::from_entries([9, 9], (0..9).map(|i| (i, i, 2.0)).chain(couplings).collect())?;
//! let (level, _) = coarsen(&matrix, &Coarsening::Classical(Classical::default()), None, true).unwrap();
//! assert_eq!(level.matrix.shape(), [4, 4]);
//! assert_eq!(level.prolongation.row(2), (&[0, 1][..], &[0.5, 0.5][..]));
//! # Ok::<(), tegula_amg_setup::Error>(())
//! ```

mod classical;
mod colouring;
mod dense;
mod error;
mod level;
mod options;
mod pairwise;
mod smoothed;
mod sparse;

pub use self::colouring::{colours, dilu_diagonal};
pub use self::dense::{coarsest_inverse, inverse};
pub use self::error::{Error, Result};
pub use self::level::{Level, coarsen};
pub use self::options::{Classical, Coarsening, Interpolation, Pairwise, Selector, Smoothed};
pub use self::smoothed::NearNullspace;
pub use self::sparse::{Csr, galerkin};
