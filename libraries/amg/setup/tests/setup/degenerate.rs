//! Matrices that multigrid is not meant for. They may coarsen badly or not at all, but must give sound levels.

use tegula_amg_setup::*;

use crate::common::*;

fn check(matrix: &Csr, method: &Coarsening, near: Option<&NearNullspace>) -> Vec<Level> {
    let levels = hierarchy(matrix, method, near, 0);
    levels.iter().flat_map(|level| [&level.prolongation, &level.restriction, &level.matrix]).for_each(assert_valid);
    levels
}

#[test]
fn what_cannot_be_coarsened_gives_none() {
    let diagonal = square(50, (0..50).map(|i| (i, i, 2.0)).collect());
    let zeros = mapped(&poisson(5), |_, _, _| 0.0);
    let oblong = Random(1).matrix([9, 12], 50);
    for matrix in [square(0, Vec::new()), square(1, vec![(0, 0, 1.0)]), square(9, Vec::new()), diagonal, zeros, oblong]
    {
        assert!(methods().iter().all(|method| coarsen(&matrix, method, None, true).is_none()));
        assert_eq!(inverse(&matrix).len(), matrix.shape()[0] * matrix.shape()[1]);
        assert_eq!(colours(&matrix).len(), matrix.shape()[0]);
        assert_eq!(matrix.transposed().transposed(), matrix);
    }
    let too_many = NearNullspace { count: 9, values: Random(2).vector(9 * 25), block: 1 };
    assert_eq!(coarsen(&poisson(5), &smoothed(0.0), Some(&too_many), true), None);
    assert_eq!(coarsen(&poisson(6), &smoothed(0.0), Some(&too_many), true), None);
}

#[test]
fn random_patterns_and_extreme_values_stay_finite() {
    let mut random = Random(3);
    let palettes: [&[f64]; 4] =
        [&[1.0], &[0.0, 1.0], &[1e-150, 1.0, 1e150], &[0.0, 1e-320, 1e-300, 1e-150, 1.0, 1e150, 1e307]];
    for round in 0..200 {
        let (rows, palette) = (2 + 2 * random.below(12), palettes[round % 4]);
        let mut entries = Entries::new();
        for index in 0..random.below(5 * rows) {
            let (i, j) =
                if index < rows && round % 3 > 0 { (index, index) } else { (random.below(rows), random.below(rows)) };
            let value = random.value() * palette[random.below(palette.len())];
            entries.extend([(i, j, value), (j, i, value)].into_iter().take(1 + round / 4 % 2));
        }
        let matrix = square(rows, entries);
        let count = 1 + random.below(3);
        let vectors = (0..count * rows).map(|_| random.value() * palette[random.below(palette.len())]).collect();
        let near = NearNullspace::new(&matrix, count, vectors, Some(1 + random.below(2))).unwrap();
        for method in methods() {
            check(&matrix, &method, None);
            check(&matrix, &method, Some(&near));
        }
        assert!(inverse(&matrix).iter().all(|value| value.is_finite()));
        assert!(dilu_diagonal(&matrix, &colours(&matrix)).iter().all(|value| value.is_normal()));
    }
}

#[test]
fn any_options_give_sound_levels() {
    for odd in [f64::NAN, f64::INFINITY, -1.0, 0.0, 2.0] {
        let changed = [
            classical(|o| o.strength = odd),
            classical(|o| o.max_row_sum = odd),
            classical(|o| (o.truncation, o.max_weights) = (odd, Some(0))),
            pairwise(0),
            smoothed(odd),
        ];
        for method in changed {
            check(&poisson(7), &method, None);
        }
    }
}

#[test]
fn dense_rows_and_columns_do_not_fill_the_coarse_levels() {
    let (grid, rows) = (poisson(40), 1602);
    for (down, across) in [(-1.0, -1.0), (-1.0, 0.0), (0.0, -1.0), (-1e-3, -1.0), (-1e-6, -1e-6)] {
        let mut entries = entries(&grid);
        for (hub, point) in (0..1600).flat_map(|point| [(1600, point), (1601, point)]) {
            let links = [(point, hub, down), (point, point, -down), (hub, point, across), (hub, hub, 1e-9 - across)];
            entries.extend(links.into_iter().filter(|entry| entry.2 != 0.0));
        }
        let matrix = square(rows, entries);
        for method in methods() {
            let total: usize = check(&matrix, &method, None).iter().map(|level| level.matrix.entries()).sum();
            assert!(total < 4 * matrix.entries(), "{method:?} gives {total} entries for {down}, {across}");
        }
        assert!(colours(&matrix).iter().all(|&colour| colour < 4));
    }
}
