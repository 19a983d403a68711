//! The same bits on any number of threads. The matrices are large enough to be split every way that there is.

use tegula_amg_setup::*;

use crate::common::*;

#[track_caller]
fn check<T: PartialEq + Send>(work: impl Fn() -> T + Sync) -> T {
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&work);
    let (one, three) = (on(1), on(3));
    assert!(one == three);
    three
}

#[test]
fn every_method_is_deterministic() {
    let matrix = mapped(&convection(110, 1.0), |i, j, value| value * (1.0 + ((i * 7 + j * 3) % 11) as f64 / 20.0));
    for method in methods() {
        assert!(check(|| hierarchy(&matrix, &method, None, 2000)).len() > 1);
    }
    let (matrix, near) = truss(60, true);
    check(|| hierarchy(&matrix, &smoothed(0.0), Some(&near), 100));
}

#[test]
fn blocks_of_rows_leave_no_gaps() {
    let matrix = neumann(259, [1.0; 2]);
    for method in [classical(|o| o.interpolation = Interpolation::Direct), pairwise(1)] {
        let (level, _) = check(|| coarsen(&matrix, &method, None, true)).unwrap();
        let coarse = level.matrix.shape()[0];
        assert!((0.49..0.51).contains(&(coarse as f64 / 259.0 / 259.0)));
        assert!(times(&level.prolongation, &vec![1.0; coarse]).iter().all(|value| (value - 1.0).abs() < 1e-12));
    }
}

#[test]
fn the_other_operations_are_deterministic() {
    let (large, small) = (Random(1).matrix([9000; 2], 150_000), Random(2).matrix([140; 2], 3000));
    assert_eq!(check(|| large.transposed().transposed()), large);
    check(|| dilu_diagonal(&large, &colours(&large)));
    check(|| inverse(&small));
}
