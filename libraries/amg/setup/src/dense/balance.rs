//! Scales rows and columns by powers of two until the greatest entry of each is about 1.
//!
//! Many scalings do that, and some make a sound matrix look singular. The best has the greatest determinant. Three are
//! tried, which undo a scaling of the rows, of the columns, and of both alike. All the work is on exponents, so nothing
//! overflows and nothing is rounded.

use crate::Csr;

/// The exponents of the factors.
pub(super) struct Balance {
    pub rows: Vec<i32>,
    pub columns: Vec<i32>,
}

impl Balance {
    pub fn new(matrix: &Csr) -> Self {
        let by_diagonal = |column| match (column < matrix.height()).then(|| matrix.get(column, column)) {
            None | Some(0.0) => 0,
            Some(value) => -exponent(value) / 2,
        };
        let firsts = [
            vec![0; matrix.width()],
            fit_columns(matrix, &vec![0; matrix.height()]),
            (0..matrix.width()).map(by_diagonal).collect(),
        ];
        let complete = |columns: Vec<i32>| {
            let rows = fit_rows(matrix, &columns);
            Self { columns: fit_columns(matrix, &rows), rows }
        };
        let determinant = |balance: &Self| balance.rows.iter().chain(&balance.columns).sum::<i32>();
        firsts.into_iter().map(complete).max_by_key(determinant).expect("there are three")
    }
}

fn fit_rows(matrix: &Csr, columns: &[i32]) -> Vec<i32> {
    let greatest = |row| exponents(matrix, row).map(|(column, exponent)| exponent + columns[column]).max();
    (0..matrix.height()).map(|row| -greatest(row).unwrap_or(0)).collect()
}

fn fit_columns(matrix: &Csr, rows: &[i32]) -> Vec<i32> {
    let mut greatest = vec![i32::MIN; matrix.width()];
    for (row, shift) in rows.iter().enumerate() {
        exponents(matrix, row).for_each(|(column, exponent)| greatest[column] = greatest[column].max(exponent + shift));
    }
    greatest.into_iter().map(|exponent| exponent.checked_neg().unwrap_or(0)).collect()
}

fn exponents(matrix: &Csr, row: usize) -> impl Iterator<Item = (usize, i32)> {
    matrix.pairs(row).filter(|&(_, value)| value != 0.0).map(|(column, value)| (column, exponent(value)))
}

fn exponent(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// In two steps, since the whole factor need not be representable.
pub(super) fn times_power_of_two(value: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
    value * power(exponent / 2) * power(exponent - exponent / 2)
}
