//! The choices that a configuration leaves to the matrix.

use tegula_amg_setup::Csr;

use crate::config::*;

/// What the choices depend on.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    is_symmetric: bool,
    /// Whether the smooth errors are near constant, and the entries that oppose the diagonal say along where.
    suits_classical: bool,
}

impl Traits {
    /// Classical coarsening ignores entries of the diagonal's sign, so those may be at most this part of the others.
    const MOST_POSITIVE: f64 = 0.5;

    pub(crate) fn of(matrix: &Csr, is_symmetric: bool, has_near_nullspace: bool) -> Self {
        const SAMPLES: usize = 2048;
        let (rows, mut sums) = (matrix.shape()[0], [0.0; 2]);
        for row in (0..rows).step_by((rows / SAMPLES) | 1) {
            let (columns, values) = matrix.row(row);
            let Ok(own) = columns.binary_search(&(row as u32)) else { continue };
            let others = values[..own].iter().chain(&values[own + 1..]).map(|value| value / values[own]);
            others
                .filter(|ratio| ratio.is_finite())
                .for_each(|ratio| sums[usize::from(ratio > 0.0)] += ratio.abs().min(1.0));
        }
        Self { is_symmetric, suits_classical: !has_near_nullspace && sums[1] <= Self::MOST_POSITIVE * sums[0] }
    }

    /// `config` with every choice made, for the outermost solver.
    pub(crate) fn complete(self, config: &Config) -> Config {
        let mut config = config.clone();
        if config.method == Method::Automatic {
            let variant = if self.is_symmetric { KrylovVariant::CgOrGmres } else { KrylovVariant::Fgmres };
            config.method = Method::Krylov(Krylov { variant, preconditioner: Box::default(), ..Krylov::default() });
        }
        self.choose(&mut config);
        config
    }

    fn choose(self, config: &mut Config) {
        match &mut config.method {
            Method::Automatic => {
                config.method = Method::Multigrid(Multigrid::default());
                self.choose(config);
            }
            Method::Krylov(Krylov { preconditioner, .. }) | Method::Chebyshev(Chebyshev { preconditioner, .. }) => {
                self.choose(preconditioner);
            }
            Method::Multigrid(Multigrid { coarsening, smoother, coarse_solver, .. }) => {
                coarsening.get_or_insert_with(|| self.coarsening());
                smoother.get_or_insert_with(|| Box::new(self.smoother().into()));
                smoother.iter_mut().chain(coarse_solver).for_each(|inner| self.choose(inner));
            }
            Method::Identity | Method::Relaxation(_) | Method::DenseLu => {}
        }
    }

    fn coarsening(self) -> Coarsening {
        match self.suits_classical {
            true => Coarsening::Classical(Classical::default()),
            false => Coarsening::Smoothed(Smoothed::default()),
        }
    }

    /// A polynomial is the cheaper, but damps only real eigenvalues.
    fn smoother(self) -> Method {
        match self.is_symmetric {
            true => Method::Chebyshev(Chebyshev::default()),
            false => Method::Relaxation(Relaxation { variant: RelaxationVariant::Dilu, weight: 1.0 }),
        }
    }
}
