//! Products, transposes and colourings, against dense arithmetic.

use nalgebra::DMatrix;
use tegula_amg_setup::*;

use crate::common::*;

#[test]
fn transpose_diagonal_and_residual_match_dense_ones() {
    let mut random = Random(1);
    for shape in [[1, 1], [7, 30], [30, 7], [50, 50]] {
        let matrix = random.matrix(shape, shape[0] * shape[1]);
        assert_valid(&matrix.transposed());
        assert_eq!(dense(&matrix.transposed()), dense(&matrix).transpose());
        assert_eq!(matrix.diagonal(), (0..shape[0].min(shape[1])).map(|i| dense(&matrix)[(i, i)]).collect::<Vec<_>>());
        let (b, x) = (random.vector(shape[0]), random.vector(shape[1]));
        let column = |values: &[f64]| DMatrix::from_column_slice(values.len(), 1, values);
        assert_close(&column(&matrix.residual(&b, &x)), &(column(&b) - dense(&matrix) * column(&x)), 1e-13);
    }
}

#[test]
fn symmetry_is_judged_to_rounding() {
    let with = |entry| square(16, entries(&poisson(4)).into_iter().chain([entry]).collect()).is_symmetric();
    assert!(with((1, 2, 1e-15)) && with((0, 9, 0.0)) && with((9, 0, 1e-17)));
    assert!(!with((1, 2, 1e-6)) && !with((0, 9, 1e-6)) && !with((9, 0, 1e-6)));
    assert!(!Csr::from_entries([2, 3], Vec::new()).unwrap().is_symmetric());
}

#[test]
fn galerkin_matches_dense_products() {
    let mut random = Random(2);
    // The last has rows that are too long to be sorted by counting.
    for (fine, coarse, count) in [(1, 1, 1), (40, 13, 200), (60, 31, 400), (90, 170, 1500)] {
        let (r, p) = (random.matrix([coarse, fine], count), random.matrix([fine, coarse], count));
        let a = random.matrix([fine; 2], count);
        let product = galerkin(&r, &a, &p);
        assert_valid(&product);
        assert_close(&dense(&product), &(dense(&r) * dense(&a) * dense(&p)), 1e-13);
    }
}

#[test]
fn galerkin_by_blocks_matches_dense_products() {
    let mut random = Random(3);
    let mut widened = |shape: [usize; 2], count, [down, across]: [usize; 2]| {
        let mut wide = Entries::new();
        for (i, j, _) in entries(&random.matrix(shape, count)) {
            wide.extend((0..down * across).map(|k| (i * down + k / across, j * across + k % across, random.value())));
        }
        Csr::from_entries([shape[0] * down, shape[1] * across], wide).unwrap()
    };
    for (block, count) in [(1, 2), (2, 3), (3, 6), (4, 4), (2, 5), (1, 7), (5, 8)] {
        let (a, p) = (widened([12, 12], 50, [block; 2]), widened([12, 5], 30, [block, count]));
        let product = galerkin(&p.transposed(), &a, &p);
        assert_valid(&product);
        assert_close(&dense(&product), &(dense(&p).transpose() * dense(&a) * dense(&p)), 1e-13);
    }
}

#[test]
fn a_coarse_unknown_without_an_equation_gets_a_diagonal() {
    let floating = neumann(3, [0.1, 0.7]);
    let p = Csr::from_entries([9, 2], (0..9).map(|row| (row, 0, 1.0)).collect()).unwrap();
    let diagonal = galerkin(&p.transposed(), &floating, &p).diagonal();
    assert!(diagonal.iter().all(|&value| value > 0.1), "{diagonal:?}");
}

#[test]
fn joined_rows_have_different_colours() {
    let mut random = Random(4);
    for count in [0, 100, 2000] {
        let matrix = random.matrix([80; 2], count);
        let colours = colours(&matrix);
        assert!(entries(&matrix).into_iter().all(|(i, j, _)| i == j || colours[i] != colours[j]));
        assert!((0..*colours.iter().max().unwrap()).all(|colour| colours.contains(&colour)));
    }
    assert_eq!(colours(&poisson(9)).into_iter().max(), Some(1));
}

#[test]
fn dilu_factors_reproduce_the_diagonal() {
    let off_diagonal = entries(&Random(5).matrix([30; 2], 300));
    let matrix = square(30, off_diagonal.into_iter().chain((0..30).map(|i| (i, i, 9.0))).collect());
    let (colours, a) = (colours(&matrix), dense(&matrix));
    let e = DMatrix::from_diagonal(&dilu_diagonal(&matrix, &colours).into());
    let lower = a.map_with_location(|i, j, value| if colours[j] < colours[i] { value } else { 0.0 });
    let upper = a.map_with_location(|i, j, value| if colours[j] > colours[i] { value } else { 0.0 });
    let product = (&e + lower) * e.clone().try_inverse().unwrap() * (&e + upper);
    assert!((product.diagonal() - a.diagonal()).amax() < 1e-13);
}

#[test]
fn dilu_survives_a_vanishing_pivot() {
    let singular = square(2, vec![(0, 0, 3.0), (0, 1, -3.0), (1, 0, -3.0), (1, 1, 3.0)]);
    assert_eq!(dilu_diagonal(&singular, &[0, 1]), [3.0, 3.0]);
}
