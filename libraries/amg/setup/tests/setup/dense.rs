//! The inverse and the pseudo-inverse.

use nalgebra::DMatrix;
use tegula_amg_setup::*;

use crate::common::*;

fn inverted(matrix: &Csr) -> DMatrix<f64> {
    DMatrix::from_row_slice(matrix.shape()[1], matrix.shape()[0], &inverse(matrix))
}

#[test]
fn the_inverse_matches_lu() {
    for rows in [1, 2, 7, 8, 9, 40, 135] {
        let matrix = Random(1).matrix([rows; 2], 2 * rows * rows);
        assert_close(&inverted(&matrix), &dense(&matrix).try_inverse().unwrap(), 1e-10);
    }
    assert_eq!(inverse(&square(2, vec![(0, 1, 2.0), (1, 0, 4.0)])), [0.0, 0.25, 0.5, 0.0]);
}

#[test]
fn units_do_not_make_a_matrix_singular() {
    let (matrix, mut random) = (convection(6, 2.0), Random(2));
    let scales: Vec<f64> = random.vector(36).into_iter().map(|value| 1e150_f64.powf(value)).collect();
    for [left, right] in [[1, 0], [0, 1], [1, 1]] {
        let factor = |row: usize, column: usize| scales[row].powi(left) * scales[column].powi(right);
        let found = inverted(&mapped(&matrix, |i, j, value| value * factor(i, j)));
        let unscaled = found.map_with_location(|i, j, value| value * factor(j, i));
        assert_close(&unscaled, &dense(&matrix).try_inverse().unwrap(), 1e-12);
    }
}

#[test]
fn high_contrast_is_not_taken_for_singular() {
    let nearly_floating = mapped(&neumann(5, [1.0; 2]), |i, j, value| if i + j == 0 { value + 1e-9 } else { value });
    assert_close(&inverted(&nearly_floating), &dense(&nearly_floating).try_inverse().unwrap(), 1e-4);
}

#[test]
fn the_pseudo_inverse_matches_the_svd() {
    let mut random = Random(3);
    let mut matrices = vec![neumann(6, [0.1, 0.7]), neumann(6, [0.3, 0.0]), truss(4, false).0, square(3, Vec::new())];
    matrices.push(mapped(&neumann(5, [1.0; 2]), |i, _, value| value * (i + 1) as f64));
    matrices.extend([([20, 20], 30), ([30, 30], 70), ([9, 20], 60), ([20, 9], 60)].map(|(s, n)| random.matrix(s, n)));
    for matrix in matrices {
        assert_close(&inverted(&matrix), &dense(&matrix).pseudo_inverse(1e-11).unwrap(), 1e-8);
    }
}

#[test]
fn the_noise_of_a_large_hierarchy_is_not_inverted() {
    let exact = neumann(4, [1.0; 2]);
    let noisy = mapped(&exact, |i, j, value| if i == j { value - 4e-11 } else { value });
    assert_close(&DMatrix::from_row_slice(16, 16, &coarsest_inverse(&noisy, 4_000_000)), &inverted(&exact), 1e-7);
}
