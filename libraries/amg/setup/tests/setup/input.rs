//! What is accepted, and what is said about the rest.

use tegula_amg_setup::*;

use crate::common::*;

#[test]
fn rows_are_sorted_and_duplicates_added() {
    let values = [1.0, 2.0, 3.0, 0.0];
    let narrow = Csr::from_compressed([3, 4], &[0_i32, 3, 3, 4], &[3, 0, 3, 1], &values).unwrap();
    assert_eq!(narrow.parts(), (&[0, 2, 2, 3][..], &[0, 3, 1][..], &[2.0, 4.0, 0.0][..]));
    assert_eq!(Csr::from_compressed([3, 4], &[0_i64, 3, 3, 4], &[3, 0, 3, 1], &values).unwrap(), narrow);
    assert_eq!(Csr::from_entries([3, 4], vec![(2, 1, 0.0), (0, 3, 1.0), (0, 0, 2.0), (0, 3, 3.0)]).unwrap(), narrow);
}

#[test]
fn bad_compressed_rows_are_named() {
    let check = |starts: &[i64], columns: &[i64], values: &[f64], message: &str| {
        assert_eq!(Csr::from_compressed([2, 2], starts, columns, values).unwrap_err().to_string(), message);
    };
    let (starts, columns, values) = (&[0, 1, 2], &[0, 1], &[1.0, 1.0]);
    check(starts, columns, &[1.0], "there are 2 column indices but 1 values");
    check(&[], columns, values, "2 rows need 3 row starts, but there are 0");
    check(&[1, 1, 2], columns, values, "the first row starts at 1, not at 0");
    check(&[0, 9, 2], columns, values, "the row starts fall: row 1 starts at 9 but ends at 2");
    check(&[0, 1, 3], columns, values, "the last row ends at 3, but there are 2 entries");
    for column in [-1, 2, 1 << 32] {
        let message = format!("the entry at row 1, column {column} is out of range for a 2 by 2 matrix");
        check(starts, &[0, column], values, &message);
    }
    check(starts, columns, &[1.0, f64::NAN], "the entry at row 1, column 1 is NaN, but entries must be finite");
    check(&[0, 2, 2], &[1, 1], &[f64::MAX; 2], "the duplicate entries at row 0, column 1 add up to inf");
}

#[test]
fn bad_entries_are_named() {
    let message = |shape, entry| Csr::from_entries(shape, vec![entry]).unwrap_err().to_string();
    assert_eq!(message([2, 3], (2, 0, 1.0)), "the entry at row 2, column 0 is out of range for a 2 by 3 matrix");
    let infinite = (0, 2, f64::NEG_INFINITY);
    assert_eq!(message([2, 3], infinite), "the entry at row 0, column 2 is -inf, but entries must be finite");
    let expected = "the matrix is 2 by 2147483648, but at most 2147483647 rows and columns fit";
    assert_eq!(message([2, 1 << 31], (0, 0, 1.0)), expected);
}

#[test]
fn a_bad_near_nullspace_is_named() {
    let message = |count, values, block| NearNullspace::new(&poisson(2), count, values, block).unwrap_err().to_string();
    assert_eq!(message(1, vec![1.0; 4], Some(0)), "4 rows cannot be split into blocks of 0");
    assert_eq!(message(1, vec![1.0; 4], Some(3)), "4 rows cannot be split into blocks of 3");
    assert_eq!(message(2, vec![1.0; 4], None), "the near-nullspace has 4 values, which is not 2 for each of 4 rows");
    let values = vec![1.0, 1.0, 1.0, 1.0, 1.0, f64::NAN, 1.0, 1.0];
    assert_eq!(message(2, values, None), "near-nullspace vector 1 is NaN at row 2, but it must be finite");
}

#[test]
fn blocks_are_found_from_the_pattern() {
    let block = |matrix: &Csr| NearNullspace::new(matrix, 0, Vec::new(), None).unwrap().block;
    assert_eq!(block(&poisson(12)), 1);
    assert_eq!(block(&truss(12, true).0), 2);
    let widen = |(i, j, value): (usize, usize, f64)| (0..3).map(move |k| (3 * i + k, 3 * j + k, value));
    assert_eq!(block(&square(3 * 144, entries(&poisson(12)).into_iter().flat_map(widen).collect())), 3);
}

#[test]
fn no_vectors_means_a_constant_for_each_unknown() {
    let near = NearNullspace::new(&poisson(2), 0, Vec::new(), Some(2)).unwrap();
    assert_eq!(near, NearNullspace { count: 2, values: vec![1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0], block: 2 });
}
