//! What each method's transfers must satisfy, and how well they converge.

use nalgebra::DMatrix;
use tegula_amg_setup::*;

use crate::common::*;

fn first_level(matrix: &Csr, method: &Coarsening) -> Level {
    coarsen(matrix, method, None, matrix.is_symmetric()).expect("it coarsens").0
}

/// The Laplacian of a ring with random chords and weights.
fn network(rows: usize) -> Csr {
    let (mut random, mut entries) = (Random(1), Entries::new());
    for i in 0..rows {
        for j in [(i + 1) % rows, (i + 2 + random.below(9)) % rows] {
            let weight = 10.0_f64.powf(random.value());
            entries.extend([(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)]);
        }
    }
    square(rows, entries)
}

#[test]
fn a_level_is_a_galerkin_product() {
    for (matrix, method) in methods().iter().flat_map(|m| [(network(80), m), (convection(9, 3.0), m)]) {
        let Level { prolongation, restriction, matrix: coarse } = first_level(&matrix, method);
        [&prolongation, &restriction, &coarse].into_iter().for_each(assert_valid);
        assert_close(&dense(&coarse), &(dense(&restriction) * dense(&matrix) * dense(&prolongation)), 1e-13);
        assert!(!matrix.is_symmetric() || restriction == prolongation.transposed() && coarse.is_symmetric());
    }
}

#[test]
fn constants_are_interpolated_exactly() {
    for method in methods() {
        let (level, near) = coarsen(&network(300), &method, None, true).unwrap();
        let coarse = near.map_or(vec![1.0; level.matrix.shape()[0]], |near| near.values);
        assert!(times(&level.prolongation, &coarse).iter().all(|value| (value - 1.0).abs() < 1e-12), "{method:?}");
    }
}

#[test]
fn the_sign_and_scale_of_a_matrix_make_no_difference() {
    let matrix = network(200);
    for (method, factor) in methods().iter().flat_map(|m| [(m, -1.0), (m, 2.0_f64.powi(498)), (m, -0.5_f64.powi(498))])
    {
        let scaled = first_level(&mapped(&matrix, |_, _, value| value * factor), method);
        assert_close(&dense(&scaled.prolongation), &dense(&first_level(&matrix, method).prolongation), 1e-9);
    }
}

#[test]
fn truncation_keeps_the_greatest_weights_and_the_row_sums() {
    let matrix = mapped(&network(200), |i, j, value| if i == j { 1.1 * value } else { value });
    let with = |most, part| first_level(&matrix, &classical(|o| (o.max_weights, o.truncation) = (most, part)));
    let full = with(None, 0.0).prolongation;
    for (most, part) in [(Some(2), 0.0), (None, 0.5), (Some(3), 0.2)] {
        let short = with(most, part).prolongation;
        assert!(short.entries() < full.entries());
        for row in 0..200 {
            let mut expected = full.row(row).1.to_vec();
            expected.sort_by(|a, b| b.total_cmp(a));
            let (sum, least) = (expected.iter().sum::<f64>(), expected.first().map_or(0.0, |greatest| part * greatest));
            expected.retain(|&weight| weight >= least);
            expected.truncate(most.unwrap_or(usize::MAX));
            let scale = sum / expected.iter().sum::<f64>();
            let mut found = short.row(row).1.to_vec();
            found.sort_by(|a, b| b.total_cmp(a));
            assert_eq!(found.len(), expected.len());
            assert!(found.iter().zip(expected).all(|(found, expected)| (found - scale * expected).abs() < 1e-12));
        }
    }
}

#[test]
fn hmis_halves_a_grid_and_then_quarters_it() {
    let levels = hierarchy(&neumann(33, [1.0; 2]), &classical(|_| ()), None, 200);
    assert_eq!(levels.iter().map(|level| level.matrix.shape()[0] / 10).collect::<Vec<_>>(), [54, 14]);
}

#[test]
fn weak_directions_are_not_coarsened() {
    for method in [classical(|_| ()), pairwise(1), smoothed(0.05)] {
        let restriction = first_level(&neumann(12, [1.0, 1e-3]), &method).restriction;
        for row in 0..restriction.shape()[0] {
            let points = restriction.row(row).0;
            assert!(points.iter().all(|point| point / 12 == points[0] / 12), "{method:?}");
        }
    }
}

#[test]
fn fixed_rows_are_left_to_the_smoother() {
    let fixed = mapped(&poisson(10), |i, j, value| if i < 10 && i != j { 0.0 } else { value });
    let pruned = square(100, entries(&fixed).into_iter().filter(|entry| entry.2 != 0.0).collect());
    for (matrix, method) in methods().iter().flat_map(|method| [(&fixed, method), (&pruned, method)]) {
        let prolongation = first_level(matrix, method).prolongation;
        assert!((0..100).all(|row| prolongation.row(row).0.is_empty() == (row < 10)), "{method:?}");
    }
}

#[test]
fn dominant_rows_have_no_strong_entries() {
    let matrix = mapped(&poisson(8), |i, j, value| if i == j { 50.0 } else { value });
    assert_eq!(coarsen(&matrix, &classical(|_| ()), None, true), None);
    assert!(coarsen(&matrix, &classical(|o| o.max_row_sum = 1.1), None, true).is_some());
}

#[test]
fn each_pass_halves_the_points() {
    for passes in 1..=4 {
        assert_eq!(first_level(&poisson(16), &pairwise(passes)).matrix.shape()[0], 256 >> passes);
    }
    assert_eq!(first_level(&poisson(16), &pairwise(usize::MAX)).matrix.shape()[0], 1);
    let restriction = first_level(&network(301), &pairwise(1)).restriction;
    assert_eq!(restriction.entries(), 301);
    assert!((0..restriction.shape()[0]).all(|row| restriction.row(row).0.len() > 1));
}

#[test]
fn rigid_motions_survive_on_every_level() {
    let (matrix, motions) = truss(13, false);
    // A vector that repeats another, and one of zeros, make every aggregate rank-deficient.
    let padded = motions.values.chunks(3).flat_map(|row| [row[0], 2.0 * row[0], row[1], 0.0, row[2]]).collect();
    let padded = NearNullspace::new(&matrix, 5, padded, None).unwrap();
    let vectors =
        |near: &NearNullspace| DMatrix::from_row_slice(near.values.len() / near.count, near.count, &near.values);
    for (near, strength) in [(&motions, 0.0), (&motions, 0.17), (&padded, 0.0)] {
        let (mut matrix, mut near) = (mapped(&matrix, |_, _, value| 0.1 * value), near.clone());
        while matrix.shape()[0] > 50 {
            let (level, coarse) = coarsen(&matrix, &smoothed(strength), Some(&near), true).unwrap();
            let coarse = coarse.unwrap();
            assert_eq!((coarse.block, coarse.count), (near.count, near.count));
            assert_close(&(dense(&level.prolongation) * vectors(&coarse)), &vectors(&near), 1e-11);
            assert!(level.matrix.diagonal().iter().all(|&value| value > 1e-4));
            (matrix, near) = (level.matrix, coarse);
        }
    }
}

#[test]
fn cycles_converge_quickly() {
    for (matrix, limits) in [
        (poisson(40), [9, 10, 9, 30, 13, 13]),
        (neumann(40, [0.1; 2]), [9, 10, 10, 30, 13, 13]),
        (convection(30, 5.0), [19, 19, 19, 30, 19, 19]),
    ] {
        let found: Vec<usize> = methods().iter().map(|method| iterations(&matrix, method, None)).collect();
        assert!(found.iter().zip(limits).all(|(&found, limit)| found <= limit), "{found:?}");
    }
    for is_held in [true, false] {
        let (matrix, near) = truss(24, is_held);
        let found = iterations(&matrix, &smoothed(0.0), Some(&near));
        assert!(found <= 22, "{found}");
    }
}
