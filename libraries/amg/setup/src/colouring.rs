//! What multicolour smoothers need. Rows of one colour share no entry, so they can be relaxed at the same time.

use rayon::prelude::*;

use crate::Csr;
use crate::sparse::{GRAIN, Graph, build_rows};

/// An entry of DILU's diagonal that falls below this part of the matrix's would make a sweep diverge.
const BREAKDOWN: f64 = 0.1;

/// Colours the rows from 0, so that no two that an entry joins, in either direction, have the same colour.
///
/// Each row in turn takes the least colour that it can, which gives two colours on a grid with a 5- or 7-point stencil.
pub fn colours(matrix: &Csr) -> Vec<u32> {
    let rows = matrix.height();
    let later: Graph = build_rows([rows, rows], matrix.entries(), |row, part| {
        let (columns, _) = part.room(matrix.columns(row).len());
        let mut count = 0;
        for column in matrix.neighbours(row) {
            columns[count] = column as u32;
            count += usize::from(row < column && column < rows);
        }
        part.end_row(count);
    });
    let mirrored = later.transposed();
    let mut colours = Vec::with_capacity(rows);
    // For each colour, the last row that could not have it.
    let mut barred = Vec::new();
    for row in 0..rows {
        for other in matrix.neighbours(row).take_while(|&other| other < row).chain(mirrored.neighbours(row)) {
            barred[colours[other] as usize] = row;
        }
        let colour = barred.iter().position(|&last| last != row).unwrap_or(barred.len());
        if colour == barred.len() {
            barred.push(row);
        }
        colours.push(colour as u32);
    }
    colours
}

/// The diagonal `E` of the incomplete factors `(E + L) E⁻¹ (E + U)`, with the rows in the order of their colours:
/// `E_i = a_ii - Σ a_ij a_ji / E_j` over the `j` of lower colours.
///
/// Where that falls below a tenth of `a_ii`, `a_ii` stands in, or for an `a_ii` of 0 the row's greatest magnitude, or 1.
///
/// # Panics
/// If the matrix is not square, with a colour for each row.
pub fn dilu_diagonal(matrix: &Csr, colours: &[u32]) -> Vec<f64> {
    assert_eq!(matrix.shape(), [colours.len(); 2], "the matrix must be square, with a colour for each row");
    let mut order: Vec<u32> = (0..colours.len() as u32).collect();
    order.sort_by_key(|&row| colours[row as usize]);
    let (mut diagonal, mut fresh) = (vec![0.0; colours.len()], Vec::new());
    for rows in order.chunk_by(|&a, &b| colours[a as usize] == colours[b as usize]) {
        let entry = |&row: &u32| dilu_entry(matrix, colours, &diagonal, row as usize);
        rows.par_iter().with_min_len(GRAIN).map(entry).collect_into_vec(&mut fresh);
        rows.iter().zip(&fresh).for_each(|(&row, &value)| diagonal[row as usize] = value);
    }
    diagonal
}

fn dilu_entry(matrix: &Csr, colours: &[u32], diagonal: &[f64], row: usize) -> f64 {
    let earlier = matrix.pairs(row).filter(|&(other, _)| colours[other] < colours[row]);
    let own = matrix.get(row, row);
    let value = own - earlier.map(|(other, value)| value * (matrix.get(other, row) / diagonal[other])).sum::<f64>();
    if value.is_normal() && (own == 0.0 || value / own > BREAKDOWN) {
        return value;
    }
    let greatest = matrix.pairs(row).fold(0.0, |greatest, (_, value)| value.abs().max(greatest));
    [own, greatest].into_iter().find(|value| value.is_normal()).unwrap_or(1.0)
}
