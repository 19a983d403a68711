//! Matrix Market files, with AmgX's extension for blocks, right-hand sides and first guesses.
//!
//! ```text
//! %%MatrixMarket matrix coordinate real symmetric
//! %%AMGX rhs
//! 2 2 3
//! 1 1 4.0
//! 2 1 -1.0
//! 2 2 4.0
//! 2
//! 1.0
//! 0.0
//! ```
//!
//! Memory is taken for what a file holds, never for what it only declares.

mod header;
mod lines;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use tegula_amg_setup::Csr;
use tegula_base::{Error, Result, ensure, error};

use self::header::{Header, Symmetry};
use self::lines::Lines;

/// Even the shortest file may have so many rows, though they must then be nearly all empty.
const FREE_ROWS: usize = 1 << 20;

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct System {
    /// The matrix, with both triangles if the file has one.
    pub matrix: Csr,
    /// The right-hand side.
    pub rhs: Option<Vec<f64>>,
    /// The first guess.
    pub solution: Option<Vec<f64>>,
    /// The unknowns of each node, if there are several.
    pub block: Option<usize>,
}

/// Reads a file. An error names it and the line. If it cannot be read at all, the error's source is an [`io::Error`].
pub fn read(path: &Path) -> Result<System> {
    let name = path.display();
    let bytes =
        std::fs::read(path).map_err(|why| Error::other(io::Error::new(why.kind(), format!("{name}: {why}"))))?;
    // Comments come in any encoding.
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = Lines::new(text.trim_start_matches('\u{feff}'));
    system(&mut lines).map_err(|error| error!(Value, "{name}:{}: {error}", lines.number()))
}

fn system(lines: &mut Lines) -> Result<System> {
    let header = Header::read(lines)?;
    let shape = [lines.whole("the number of rows")?, lines.whole("the number of columns")?];
    let count = if header.is_dense { 0 } else { lines.whole("the number of entries")? };
    lines.end_line()?;
    check_shape(&header, shape, lines.bytes_left())?;

    let mut entries = Entries { symmetry: header.symmetry, list: Vec::new(), side: None };
    if header.is_dense {
        dense(lines, shape, &mut entries)?;
    } else {
        coordinates(lines, &header, shape, count, &mut entries)?;
    }
    if header.has_diagonal {
        diagonal_blocks(lines, shape[0], header.block, &mut entries.list)?;
    }
    let rhs = if header.has_rhs { vector(lines, "the right-hand side", shape[0])? } else { None };
    let solution = if header.has_solution { vector(lines, "the solution", shape[1])? } else { None };
    ensure!(!lines.seek_data(), Value, "the file goes on after all that its header declares");

    let matrix = Csr::from_entries(shape, entries.list).map_err(|error| error!(Value, "{error}"))?;
    Ok(System { matrix, rhs, solution, block: Some(header.block).filter(|&block| block > 1) })
}

fn check_shape(header: &Header, [rows, columns]: [usize; 2], bytes: usize) -> Result<()> {
    let is_plausible = rows.max(columns) <= FREE_ROWS.max(bytes);
    ensure!(is_plausible, Value, "the file is far too short for a matrix of {rows}x{columns}");
    let must_be_square = header.symmetry != Symmetry::General || header.has_diagonal;
    ensure!(rows == columns || !must_be_square, Value, "the header needs a square matrix, not {rows}x{columns}");
    let block = header.block;
    let divides = rows.is_multiple_of(block) && columns.is_multiple_of(block);
    ensure!(divides, Value, "blocks of {block}x{block} do not divide a matrix of {rows}x{columns}");
    Ok(())
}

struct Entries {
    symmetry: Symmetry,
    list: Vec<(usize, usize, f64)>,
    /// Whether the entries so far were below the diagonal, if only one triangle is stored.
    side: Option<bool>,
}

impl Entries {
    fn add(&mut self, row: usize, column: usize, value: f64) -> Result<()> {
        self.list.push((row, column, value));
        let mirrored = match self.symmetry {
            Symmetry::General => return Ok(()),
            Symmetry::Symmetric => value,
            Symmetry::Skew => -value,
        };
        if row == column {
            ensure!(mirrored == value, Value, "a skew-symmetric matrix has only zeros on its diagonal");
            return Ok(());
        }
        // Mirroring a file that has both triangles would double them.
        let is_on_one_side = *self.side.get_or_insert(row > column) == (row > column);
        ensure!(is_on_one_side, Value, "the file has entries on both sides of the diagonal, so it must be `general`");
        self.list.push((column, row, mirrored));
        Ok(())
    }
}

fn coordinates(lines: &mut Lines, header: &Header, shape: [usize; 2], count: usize, into: &mut Entries) -> Result<()> {
    let index = |lines: &mut Lines, what: &str, size: usize| {
        let (index, base) = (lines.whole(what)?, header.base);
        let hint = if index < base { "; for indices from 0, add the line `%%AMGX base0`" } else { "" };
        let found = index.checked_sub(base).filter(|&index| index < size);
        found.ok_or_else(|| error!(Value, "{what} is {index}, but there are {size}, counted from {base}{hint}"))
    };
    into.list.reserve(count.min(lines.bytes_left() / "1 1 1\n".len()));
    for done in 0..count {
        ensure!(lines.seek_data(), Value, "the file ends after {done} of its {count} entries");
        let (row, column) = (index(lines, "the row", shape[0])?, index(lines, "the column", shape[1])?);
        let value = if header.is_pattern { 1.0 } else { lines.real()? };
        lines.end_line()?;
        into.add(row, column, value)?;
    }
    Ok(())
}

/// The format `array`, which goes down each column in turn.
fn dense(lines: &mut Lines, [rows, columns]: [usize; 2], into: &mut Entries) -> Result<()> {
    for column in 0..columns {
        let first = match into.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        };
        for row in first..rows {
            // Rows written side by side would otherwise be read as the transpose.
            let value = lines.next_real("the matrix")?;
            lines.end_line()?;
            if value != 0.0 {
                into.add(row, column, value)?;
            }
        }
    }
    Ok(())
}

fn diagonal_blocks(lines: &mut Lines, rows: usize, block: usize, into: &mut Vec<(usize, usize, f64)>) -> Result<()> {
    for row in 0..rows {
        let first = row - row % block;
        for column in first..first + block {
            into.push((row, column, lines.next_real("the diagonal")?));
        }
    }
    lines.end_line()
}

/// A line with the length, and then the values. A length of 0 means that there are none.
fn vector(lines: &mut Lines, what: &str, size: usize) -> Result<Option<Vec<f64>>> {
    ensure!(lines.seek_data(), Value, "the file ends before {what}");
    let length = lines.whole(&format!("the length of {what}"))?;
    lines.end_line()?;
    if length == 0 {
        return Ok(None);
    }
    ensure!(length == size, Value, "the length of {what} is {length}, but the matrix needs {size}");
    let values = (0..size).map(|_| lines.next_real(what)).collect::<Result<_>>()?;
    lines.end_line()?;
    Ok(Some(values))
}
