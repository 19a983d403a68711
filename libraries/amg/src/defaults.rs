//! The choices that a configuration leaves to the matrix.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tegula_amg_setup::Csr;

use crate::balance::couplings;
use crate::config::*;
use crate::methods::Problem;

/// An entry is weak if it does not reach this part of its row's strongest, or has the diagonal's sign.
const WEAK: f64 = 0.4;

/// Classical coarsening ignores entries of the diagonal's sign, so those may be at most this part of the others.
const MOST_AGREEING: f64 = 0.5;

/// Eigenvalues are near the real axis unless a row differs from its column by this part of its magnitudes.
const MOST_SKEW: f64 = 0.1;

/// In a mesh of three dimensions, under 3 times as many rows are within three entries of a row as within two.
const MOST_GROWTH: f64 = 3.7;

/// What the choices depend on.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    is_symmetric: bool,
    is_skewed: bool,
    coarser: Coarser,
}

#[derive(Clone, Copy)]
enum Coarser {
    Classical,
    Pairwise,
    Smoothed,
}

/// What the entries beside the diagonal are like, in some rows.
#[derive(Clone, Copy, Default)]
struct Couplings {
    /// The sums of those that have the diagonal's sign and of the others, each over its diagonal.
    agreeing: f64,
    opposing: f64,
    has_weak: bool,
    /// Whether some diagonal is positive, and whether some is negative.
    signs: [bool; 2],
}

impl Couplings {
    fn of_row(matrix: &Csr, row: usize) -> Self {
        let (columns, values) = matrix.row(row);
        let own = columns.iter().position(|&column| column as usize == row).filter(|&own| values[own] != 0.0);
        let Some(own) = own else { return Self::default() };
        let (factor, mut least, mut greatest, mut sums) = (-values[own].recip(), f64::INFINITY, 0.0, [0.0; 2]);
        for (place, value) in values.iter().enumerate() {
            let ratio = value * factor;
            // A sum that should be zero leaves some rounding. None of these is NaN, so plain comparisons will do.
            if place != own && ratio.abs() > 1e-14 {
                (least, greatest) =
                    (if ratio < least { ratio } else { least }, if ratio > greatest { ratio } else { greatest });
                let size = if ratio.abs() < 1.0 { ratio.abs() } else { 1.0 };
                sums = if ratio < 0.0 { [sums[0] + size, sums[1]] } else { [sums[0], sums[1] + size] };
            }
        }
        Self {
            agreeing: sums[0],
            opposing: sums[1],
            has_weak: least < WEAK * greatest,
            signs: [factor < 0.0, factor > 0.0],
        }
    }

    fn join(self, other: Self) -> Self {
        let (agreeing, opposing) = (self.agreeing + other.agreeing, self.opposing + other.opposing);
        let signs = [0, 1].map(|sign| self.signs[sign] || other.signs[sign]);
        Self { agreeing, opposing, has_weak: self.has_weak || other.has_weak, signs }
    }
}

fn is_skewed(matrix: &Csr, row: usize) -> bool {
    let gaps = couplings(matrix, row).map(|(_, value, mirror)| (value - mirror).abs());
    gaps.sum::<f64>() > MOST_SKEW * matrix.row(row).1.iter().map(|value| value.abs()).sum::<f64>()
}

/// Whether neighbourhoods grow as in a random graph, and not as in a mesh. It looks at a sample of them.
fn expands(matrix: &Csr) -> bool {
    const SAMPLES: usize = 16;
    /// A longer row is a constraint or the like, and more rows than this are not looked at.
    const LONGEST_ROW: usize = 1000;
    const MOST_VISITS: usize = 2000;
    let (rows, mut totals) = (matrix.shape()[0], [0; 3]);
    for first in (0..SAMPLES.min(rows)).map(|sample| fastrand::Rng::with_seed(sample as u64).usize(..rows)) {
        let mut near = FxHashSet::from_iter([first as u32]);
        for total in &mut totals {
            let lists = near.iter().take(MOST_VISITS).map(|&row| matrix.row(row as usize).0);
            let reached: Vec<&[u32]> = lists.filter(|list| list.len() <= LONGEST_ROW).collect();
            near.extend(reached.into_iter().flatten());
            *total += near.len();
        }
    }
    totals[2] as f64 > MOST_GROWTH * totals[1] as f64
}

impl Coarser {
    /// Classical coarsening follows anisotropy, jumps and flow, which show as weak entries or as asymmetry. Smoothed
    /// aggregation is half as costly where there are none. Both reach across three entries, so fill a random graph.
    fn of(matrix: &Csr, is_symmetric: bool) -> Self {
        if expands(matrix) {
            return Self::Pairwise;
        }
        // Fixed chunks that are joined in order give the same sums on any number of threads.
        let rows = (0..matrix.shape()[0]).into_par_iter().map(|row| Couplings::of_row(matrix, row));
        let chunks: Vec<_> = rows.fold_chunks(4096, Couplings::default, Couplings::join).collect();
        let all = chunks.into_iter().fold(Couplings::default(), Couplings::join);
        let suits_classical = (all.has_weak || !is_symmetric) && all.agreeing <= MOST_AGREEING * all.opposing;
        // Aggregates must not join the two kinds of unknown of a saddle point.
        if suits_classical || all.signs == [true; 2] { Self::Classical } else { Self::Smoothed }
    }
}

impl Traits {
    pub(crate) fn of(problem: &Problem) -> Self {
        let Problem { matrix, is_symmetric, near_nullspace, .. } = problem.for_multigrid();
        Self {
            is_symmetric: problem.is_symmetric,
            is_skewed: !is_symmetric && (0..matrix.shape()[0]).into_par_iter().any(|row| is_skewed(matrix, row)),
            coarser: if near_nullspace.is_some() { Coarser::Smoothed } else { Coarser::of(matrix, *is_symmetric) },
        }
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
        match self.coarser {
            Coarser::Classical => Coarsening::Classical(Classical::default()),
            Coarser::Pairwise => Coarsening::Pairwise(Pairwise::default()),
            Coarser::Smoothed => Coarsening::Smoothed(Smoothed::default()),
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
