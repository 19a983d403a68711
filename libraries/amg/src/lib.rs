//! Algebraic multigrid and Krylov methods for sparse linear systems, on the CPU, a GPU or the simulator.
//!
//! The set-up phase is parallel Rust. The solve phase is a few kernels that Tegula compiles on first use.
//!
//! ```no_run
//! use tegula_amg::config::Config;
//! use tegula_amg::{Csr, Options, Solver, Status};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let n = 1000;
//! let neighbours = (1..n).flat_map(|i| [(i, i - 1, -1.0), (i - 1, i, -1.0)]);
//! let matrix = Csr::from_entries([n, n], (0..n).map(|i| (i, i, 2.0)).chain(neighbours).collect())?;
//!
//! let solver = Solver::new(matrix, &Config::default(), &Options::default())?;
//! let mut x = vec![0.0; n];
//! assert_eq!(solver.solve(&vec![1.0; n], &mut x)?.status, Status::Converged);
//! # Ok(())
//! # }
//! ```

mod algebra;
pub mod amgx;
mod balance;
pub mod config;
mod defaults;
mod describe;
mod device;
pub mod market;
mod methods;
mod refinement;
mod solver;
mod workers;

pub use tegula_amg_setup::{Csr, Error as MatrixError};
pub use tegula_base::{DType, Device, Error, ErrorKind, Result};

pub use self::refinement::{Outcome, Status};
pub use self::solver::{Options, Solver};
#[doc(hidden)]
pub use self::workers::run as on_workers;
