//! What a solver is made of. A [`Config`] holds others, so any method can be another's preconditioner, smoother or
//! coarse solver.

use serde::{Deserialize, Serialize};
pub use tegula_amg_setup::{Classical, Coarsening, Interpolation, Pairwise, Selector, Smoothed};
use tegula_base::{Result, ensure};

/// A method, and how long it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// What an iteration does.
    pub method: Method,
    /// The most iterations. By default that is 1000 for the outermost solver, and 1 inside another. A smoother runs so
    /// many for each sweep.
    pub iterations: Option<usize>,
    /// When it stops before that. By default the outermost solver stops as [`Stop::default`] says, and one inside
    /// another does not look at its residual.
    pub stop: Option<Stop>,
}

impl From<Method> for Config {
    fn from(method: Method) -> Self {
        Self { method, ..Self::default() }
    }
}

/// A solver stops once the norm of its residual is at most any of these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Stop {
    /// How residuals are measured.
    pub norm: Norm,
    /// This number.
    pub absolute: f64,
    /// This part of the right-hand side's norm. It is 1e-8 by default.
    pub of_rhs: f64,
    /// This part of the first residual's.
    pub of_initial: f64,
}

impl Default for Stop {
    fn default() -> Self {
        Self { norm: Norm::L2, absolute: 0.0, of_rhs: 1e-8, of_initial: 0.0 }
    }
}

impl Stop {
    /// The norm that is enough, given those of the right-hand side and of the first residual.
    pub(crate) fn target(self, rhs: f64, initial: f64) -> f64 {
        self.absolute.max(self.of_rhs * rhs).max(self.of_initial * initial)
    }

    pub(crate) fn check(self) -> Result<()> {
        for tolerance in [self.absolute, self.of_rhs, self.of_initial] {
            ensure!(tolerance >= 0.0, Value, "a tolerance must be at least 0, not {tolerance}");
        }
        Ok(())
    }
}

/// The size of a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Norm {
    /// The sum of its magnitudes.
    L1,
    /// Its length.
    #[default]
    L2,
    /// Its greatest magnitude.
    Max,
}

/// What an iteration does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Method {
    /// Multigrid, under a Krylov method if it is the outermost. Both are chosen to suit the matrix.
    #[default]
    Automatic,
    /// Adds the residual. As a preconditioner, it is none.
    Identity,
    /// A step of a Krylov method.
    Krylov(Krylov),
    /// A sweep of a relaxation.
    Relaxation(Relaxation),
    /// A Chebyshev polynomial.
    Chebyshev(Chebyshev),
    /// An exact solve, by dense LU factors. A singular matrix gets its pseudo-inverse.
    DenseLu,
    /// A cycle of algebraic multigrid.
    Multigrid(Multigrid),
}

/// A Krylov method and its preconditioner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Krylov {
    /// Which method.
    pub variant: KrylovVariant,
    /// By default there is none.
    pub preconditioner: Box<Config>,
    /// The iterations after which GMRES starts again. It is 30 by default.
    pub restart: usize,
    /// The `s` of IDR(s). It is 4 by default.
    pub shadows: usize,
}

impl Default for Krylov {
    fn default() -> Self {
        Self { variant: KrylovVariant::Cg, preconditioner: Box::new(Method::Identity.into()), restart: 30, shadows: 4 }
    }
}

/// The Krylov methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KrylovVariant {
    /// Conjugate gradients, for a matrix and a preconditioner that are symmetric and definite.
    Cg,
    /// The same, for a preconditioner that varies or is not quite symmetric.
    FlexibleCg,
    /// Conjugate gradients, until the matrix or the preconditioner turns out to be indefinite, and then FGMRES.
    CgOrGmres,
    /// Restarted GMRES, preconditioned on the right.
    Gmres,
    /// The same, for a preconditioner that varies.
    Fgmres,
    /// Stabilised biconjugate gradients.
    Bicgstab,
    /// Conjugate gradients squared.
    Cgs,
    /// Induced dimension reduction.
    Idr,
}

/// A relaxation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Relaxation {
    /// Which one.
    pub variant: RelaxationVariant,
    /// How much of each correction is taken. It is 1 by default.
    pub weight: f64,
}

impl Default for Relaxation {
    fn default() -> Self {
        Self { variant: RelaxationVariant::L1Jacobi, weight: 1.0 }
    }
}

/// The relaxations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RelaxationVariant {
    /// Divides by the diagonal.
    Jacobi,
    /// Divides by the sum of a row's magnitudes, with the diagonal's sign.
    L1Jacobi,
    /// Multicolour Gauss-Seidel. After a coarse correction it takes the colours backwards, so a cycle is symmetric.
    GaussSeidel,
    /// The same, forwards and then backwards.
    SymmetricGaussSeidel,
    /// Multicolour incomplete LU that changes only the diagonal.
    Dilu,
}

/// A Chebyshev polynomial in the preconditioned matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Chebyshev {
    /// How many products it takes. It is 2 by default.
    pub degree: usize,
    /// By default it is Jacobi.
    pub preconditioner: Box<Config>,
    /// The least and the greatest eigenvalue that it damps. By default the greatest is estimated, and the least is a
    /// part of that which suits a smoother.
    pub bounds: Option<[f64; 2]>,
}

impl Default for Chebyshev {
    fn default() -> Self {
        let jacobi = Method::Relaxation(Relaxation { variant: RelaxationVariant::Jacobi, weight: 1.0 });
        Self { degree: 2, preconditioner: Box::new(jacobi.into()), bounds: None }
    }
}

/// A hierarchy of coarser matrices, and a cycle through it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Multigrid {
    /// How each level is made. By default it suits the matrix.
    pub coarsening: Option<Coarsening>,
    /// The most levels, with the finest. It is 50 by default.
    pub max_levels: usize,
    /// A level with at most so many rows is the last. It is 128 by default.
    pub coarse_rows: usize,
    /// The order in which levels are visited.
    pub cycle: Cycle,
    /// By default it suits the matrix.
    pub smoother: Option<Box<Config>>,
    /// The sweeps before and after a coarse correction. Each is 1 by default.
    pub sweeps: [usize; 2],
    /// What solves the last level. By default that is dense LU. If there is none, or the level is too large for dense
    /// LU, it gets `coarsest_sweeps` of the smoother.
    pub coarse_solver: Option<Box<Config>>,
    /// It is 2 by default.
    pub coarsest_sweeps: usize,
    /// Whether each coarse correction is scaled to leave the least energy, which helps plain aggregation. A cycle then
    /// varies, as a Krylov cycle does.
    pub scales_correction: bool,
}

impl Default for Multigrid {
    fn default() -> Self {
        Self {
            coarsening: None,
            max_levels: 50,
            coarse_rows: 128,
            cycle: Cycle::V,
            smoother: None,
            sweeps: [1, 1],
            coarse_solver: Some(Box::new(Method::DenseLu.into())),
            coarsest_sweeps: 2,
            scales_correction: false,
        }
    }
}

/// How a level's correction is found on the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cycle {
    /// By one cycle.
    #[default]
    V,
    /// By two.
    W,
    /// By an F-cycle and then a V-cycle.
    F,
    /// By two steps of conjugate gradients, preconditioned by a cycle.
    Cg,
    /// By two of flexible conjugate gradients.
    Cgf,
}
