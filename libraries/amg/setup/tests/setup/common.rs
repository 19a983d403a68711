//! Model problems, and a small solver by which to judge a hierarchy.

use nalgebra::DMatrix;
use tegula_amg_setup::*;

pub type Entries = Vec<(usize, usize, f64)>;

/// A reproducible stream of pseudo-random numbers.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// Between -1 and 1.
    pub fn value(&mut self) -> f64 {
        self.below(2_000_001) as f64 / 1e6 - 1.0
    }

    pub fn vector(&mut self, length: usize) -> Vec<f64> {
        (0..length).map(|_| self.value()).collect()
    }

    pub fn matrix(&mut self, [height, width]: [usize; 2], count: usize) -> Csr {
        let entries = (0..count).map(|_| (self.below(height), self.below(width), self.value())).collect();
        Csr::from_entries([height, width], entries).unwrap()
    }
}

pub fn square(rows: usize, entries: Entries) -> Csr {
    Csr::from_entries([rows; 2], entries).unwrap()
}

pub fn entries(matrix: &Csr) -> Entries {
    let row = |row| matrix.row(row).0.iter().zip(matrix.row(row).1).map(move |(&j, &value)| (row, j as usize, value));
    (0..matrix.shape()[0]).flat_map(row).collect()
}

pub fn mapped(matrix: &Csr, map: impl Fn(usize, usize, f64) -> f64) -> Csr {
    let entries = entries(matrix).into_iter().map(|(i, j, value)| (i, j, map(i, j, value))).collect();
    Csr::from_entries(matrix.shape(), entries).unwrap()
}

pub fn dense(matrix: &Csr) -> DMatrix<f64> {
    let mut dense = DMatrix::zeros(matrix.shape()[0], matrix.shape()[1]);
    entries(matrix).into_iter().for_each(|(i, j, value)| dense[(i, j)] = value);
    dense
}

#[track_caller]
pub fn assert_close(found: &DMatrix<f64>, expected: &DMatrix<f64>, tolerance: f64) {
    let error = (found - expected).amax();
    assert!(error <= tolerance * expected.amax(), "off by {error:e} in {:e}", expected.amax());
}

#[track_caller]
pub fn assert_valid(matrix: &Csr) {
    for (columns, values) in (0..matrix.shape()[0]).map(|row| matrix.row(row)) {
        assert!(columns.is_sorted_by(|a, b| a < b) && columns.iter().all(|&j| (j as usize) < matrix.shape()[1]));
        assert!(values.iter().all(|value| value.is_finite()));
    }
}

/// The pairs of adjacent points of a square grid, with the axis along which they lie.
fn edges(side: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let across = (0..side * side).filter(move |i| i % side + 1 < side).map(|i| (i, i + 1, 0));
    across.chain((side..side * side).map(move |i| (i - side, i, 1)))
}

/// Diffusion with a coefficient for each axis, and nothing fixed.
pub fn neumann(side: usize, coefficients: [f64; 2]) -> Csr {
    let edge = |(i, j, axis): (_, _, usize)| {
        let value = coefficients[axis];
        [(i, i, value), (j, j, value), (i, j, -value), (j, i, -value)]
    };
    square(side * side, edges(side).flat_map(edge).collect())
}

pub fn poisson(side: usize) -> Csr {
    convection(side, 0.0)
}

/// Diffusion with a diagonal flow, upwinded.
pub fn convection(side: usize, speed: f64) -> Csr {
    let couplings = edges(side).flat_map(|(i, j, _)| [(i, j, -1.0), (j, i, -1.0 - speed)]);
    square(side * side, couplings.chain((0..side * side).map(|i| (i, i, 4.0 + 2.0 * speed))).collect())
}

/// A braced square lattice of springs, tied down along one side if `is_held`, and its rigid motions.
pub fn truss(side: usize, is_held: bool) -> (Csr, NearNullspace) {
    let place = |node: usize| [(node % side) as f64, (node / side) as f64];
    let cells = (0..side * (side - 1)).filter(|i| i % side + 1 < side);
    let braces = cells.flat_map(|i| [(i, i + side + 1), (i + 1, i + side)]);
    let mut entries: Entries = (0..2 * side).filter(|_| is_held).map(|row| (row, row, 1.0)).collect();
    for (i, j) in edges(side).map(|(i, j, _)| (i, j)).chain(braces) {
        let along = [0, 1].map(|axis| place(j)[axis] - place(i)[axis]);
        for (from, to, sign) in [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)] {
            let pairs = [(0, 0), (0, 1), (1, 0), (1, 1)];
            entries.extend(pairs.map(|(a, b)| (2 * from + a, 2 * to + b, sign * along[a] * along[b])));
        }
    }
    let matrix = square(2 * side * side, entries);
    let motions = (0..side * side).map(place).flat_map(|[x, y]| [1.0, 0.0, -y, 0.0, 1.0, x]).collect();
    let near = NearNullspace::new(&matrix, 3, motions, None).unwrap();
    (matrix, near)
}

pub fn classical(change: impl FnOnce(&mut Classical)) -> Coarsening {
    let mut options = Classical::default();
    change(&mut options);
    Coarsening::Classical(options)
}

pub fn pairwise(passes: usize) -> Coarsening {
    let mut options = Pairwise::default();
    options.passes = passes;
    Coarsening::Pairwise(options)
}

pub fn smoothed(strength: f64) -> Coarsening {
    let mut options = Smoothed::default();
    options.strength = strength;
    Coarsening::Smoothed(options)
}

pub fn methods() -> Vec<Coarsening> {
    vec![
        classical(|_| ()),
        classical(|o| (o.selector, o.max_weights, o.truncation) = (Selector::Pmis, None, 0.0)),
        classical(|o| o.interpolation = Interpolation::Direct),
        pairwise(2),
        smoothed(0.0),
        smoothed(0.05),
    ]
}

/// The levels down to `coarse_rows`, or as far as coarsening goes.
pub fn hierarchy(matrix: &Csr, method: &Coarsening, near: Option<&NearNullspace>, coarse_rows: usize) -> Vec<Level> {
    let (mut levels, mut near, is_symmetric) = (Vec::<Level>::new(), near.cloned(), matrix.is_symmetric());
    loop {
        let last = levels.last().map_or(matrix, |level| &level.matrix);
        let next = (last.shape()[0] > coarse_rows).then(|| coarsen(last, method, near.as_ref(), is_symmetric));
        let Some((level, coarse_near)) = next.flatten() else { return levels };
        levels.push(level);
        near = coarse_near;
    }
}

pub fn times(matrix: &Csr, x: &[f64]) -> Vec<f64> {
    matrix.residual(&vec![0.0; matrix.shape()[0]], x).into_iter().map(|value| -value).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

/// A V-cycle with a sweep of L1 Jacobi on either side.
fn cycle(matrix: &Csr, levels: &[Level], inverse: &[f64], b: &[f64]) -> Vec<f64> {
    let [level, coarser @ ..] = levels else { return inverse.chunks(b.len()).map(|row| dot(row, b)).collect() };
    let magnitudes = |row| matrix.row(row).1.iter().map(|value| value.abs()).sum::<f64>();
    let relax = |r: &[f64]| r.iter().enumerate().map(|(row, r)| 1.5 * r / magnitudes(row)).collect::<Vec<_>>();
    let mut x = relax(b);
    let correction = cycle(&level.matrix, coarser, inverse, &times(&level.restriction, &matrix.residual(b, &x)));
    add(&mut x, 1.0, &times(&level.prolongation, &correction));
    let step = relax(&matrix.residual(b, &x));
    add(&mut x, 1.0, &step);
    x
}

/// The iterations of preconditioned GCR, which minimises the residual, to gain 8 digits on a consistent system.
pub fn iterations(matrix: &Csr, method: &Coarsening, near: Option<&NearNullspace>) -> usize {
    let levels = hierarchy(matrix, method, near, 30);
    let inverse = coarsest_inverse(&levels.last().expect("it coarsens").matrix, matrix.shape()[0]);
    let mut residual = times(matrix, &Random(1).vector(matrix.shape()[0]));
    let (goal, mut basis) = (1e-16 * dot(&residual, &residual), Vec::<Vec<f64>>::new());
    while dot(&residual, &residual) > goal && basis.len() < 60 {
        let mut image = times(matrix, &cycle(matrix, &levels, &inverse, &residual));
        for earlier in &basis {
            let overlap = dot(earlier, &image) / dot(earlier, earlier);
            add(&mut image, -overlap, earlier);
        }
        let step = dot(&image, &residual) / dot(&image, &image);
        assert!(step.is_finite());
        add(&mut residual, -step, &image);
        basis.push(image);
    }
    basis.len()
}
