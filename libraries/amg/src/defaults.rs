//! The choices that a configuration leaves to the matrix.

use rayon::prelude::*;
use tegula_amg_setup::Csr;

use crate::config::*;

/// An entry is weak if it does not reach this part of its row's strongest, or has the diagonal's sign.
const WEAK: f64 = 0.4;

/// Classical coarsening ignores entries of the diagonal's sign, so those may be at most this part of the others.
const MOST_AGREEING: f64 = 0.5;

/// Eigenvalues are near the real axis unless a row differs from its column by this part of its magnitudes.
const MOST_SKEW: f64 = 0.1;

/// What the choices depend on.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    is_symmetric: bool,
    is_skewed: bool,
    suits_classical: bool,
}

/// What the entries beside the diagonal are like, in some rows.
#[derive(Clone, Copy, Default)]
struct Couplings {
    /// The sums of those that have the diagonal's sign and of the others, each over its diagonal.
    agreeing: f64,
    opposing: f64,
    has_weak: bool,
}

impl Couplings {
    fn of_row(matrix: &Csr, row: usize) -> Self {
        let (columns, values) = matrix.row(row);
        let own = columns.iter().position(|&column| column as usize == row).filter(|&own| values[own] != 0.0);
        let Some(own) = own else { return Self::default() };
        let (factor, mut couplings) = (-values[own].recip(), Self::default());
        let (mut least, mut greatest) = (f64::INFINITY, 0.0);
        for ratio in values[..own].iter().chain(&values[own + 1..]).map(|value| value * factor) {
            // A sum that should be zero leaves some rounding.
            if ratio.abs() > 1e-14 {
                (least, greatest) = (ratio.min(least), ratio.max(greatest));
                *if ratio < 0.0 { &mut couplings.agreeing } else { &mut couplings.opposing } += ratio.abs().min(1.0);
            }
        }
        Self { has_weak: least < WEAK * greatest, ..couplings }
    }

    fn join(self, other: Self) -> Self {
        let (agreeing, opposing) = (self.agreeing + other.agreeing, self.opposing + other.opposing);
        Self { agreeing, opposing, has_weak: self.has_weak || other.has_weak }
    }
}

/// A fixed unknown, whose row has only a diagonal, is left out: its column changes no eigenvalue.
fn is_skewed(matrix: &Csr, row: usize) -> bool {
    let (columns, values) = matrix.row(row);
    let gap = |(&column, value): (&u32, &f64)| {
        let (others, mirrors) = matrix.row(column as usize);
        let is_fixed = mirrors.iter().filter(|&&mirror| mirror != 0.0).nth(1).is_none();
        if is_fixed { 0.0 } else { (value - others.binary_search(&(row as u32)).map_or(0.0, |at| mirrors[at])).abs() }
    };
    columns.iter().zip(values).map(gap).sum::<f64>() > MOST_SKEW * values.iter().map(|value| value.abs()).sum::<f64>()
}

impl Traits {
    /// Classical coarsening follows anisotropy, jumps and flow, which show as weak entries or as asymmetry. Smoothed
    /// aggregation is half as costly where there are none, and alone can use a near-nullspace.
    pub(crate) fn of(matrix: &Csr, is_symmetric: bool, has_near_nullspace: bool) -> Self {
        let rows = (0..matrix.shape()[0]).into_par_iter();
        let is_skewed = !is_symmetric && rows.clone().any(|row| is_skewed(matrix, row));
        if has_near_nullspace {
            return Self { is_symmetric, is_skewed, suits_classical: false };
        }
        // Fixed chunks that are joined in order give the same sums on any number of threads.
        let rows = rows.map(|row| Couplings::of_row(matrix, row));
        let chunks: Vec<_> = rows.fold_chunks(4096, Couplings::default, Couplings::join).collect();
        let all = chunks.into_iter().fold(Couplings::default(), Couplings::join);
        let needs_classical = all.has_weak || !is_symmetric;
        Self { is_symmetric, is_skewed, suits_classical: needs_classical && all.agreeing <= MOST_AGREEING * all.opposing }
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
                let coarsening = coarsening.get_or_insert_with(|| self.coarsening());
                smoother.get_or_insert_with(|| Box::new(self.smoother(coarsening)));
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

    /// A polynomial damps the most, but only real eigenvalues. With L1 Jacobi it needs no estimate of them, which
    /// aggregation's few coarse entries can afford.
    fn smoother(self, coarsening: &Coarsening) -> Config {
        let l1_jacobi = Config::from(Method::Relaxation(Relaxation::default()));
        match coarsening {
            _ if self.is_skewed => Config { iterations: Some(2), ..l1_jacobi },
            Coarsening::Smoothed(_) if self.is_symmetric => Method::Chebyshev(Chebyshev::default()).into(),
            _ => Method::Chebyshev(Chebyshev { preconditioner: Box::new(l1_jacobi), ..Chebyshev::default() }).into(),
        }
    }
}
