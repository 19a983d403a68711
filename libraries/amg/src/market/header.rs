//! The lines before the sizes.

use tegula_base::{Result, ensure, error};

use super::lines::{Lines, quoted};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Symmetry {
    #[default]
    General,
    Symmetric,
    Skew,
}

#[derive(Default)]
pub(super) struct Header {
    pub is_dense: bool,
    pub is_pattern: bool,
    pub symmetry: Symmetry,
    /// The index of the first row and column.
    pub base: usize,
    /// The rows, and the columns, of a block.
    pub block: usize,
    /// Whether the diagonal blocks follow the entries.
    pub has_diagonal: bool,
    pub has_rhs: bool,
    pub has_solution: bool,
}

impl Header {
    /// Leaves `lines` at the start of the sizes.
    pub fn read(lines: &mut Lines) -> Result<Self> {
        let mut header = Self { base: 1, block: 1, ..Self::default() };
        let mut has_banner = false;
        while let Some(comment) = lines.comment() {
            let comment = comment.to_lowercase();
            let words: Vec<_> = comment.trim_start_matches('%').split_whitespace().collect();
            match words[..] {
                ["matrixmarket", ref rest @ ..] if !has_banner => {
                    header.banner(rest)?;
                    has_banner = true;
                }
                ["amgx" | "nvamg", ref rest @ ..] if comment.starts_with("%%") => header.extension(rest)?,
                _ => {}
            }
        }
        ensure!(!lines.is_binary(), Value, "the file is not plain text: decompress it, or save it as UTF-8");
        ensure!(has_banner, Value, "expected a line such as `%%MatrixMarket matrix coordinate real general`");
        ensure!(lines.seek_data(), Value, "the file ends before the sizes");
        Ok(header)
    }

    fn banner(&mut self, words: &[&str]) -> Result<()> {
        let ["matrix", format, field, symmetry] = *words else {
            return Err(error!(Value, "expected `%%MatrixMarket matrix`, and then a format, a field and a symmetry"));
        };
        let unknown = |word, known| Err(error!(Value, "expected {known}, but found {}", quoted(word)));
        self.is_dense = match format {
            "coordinate" => false,
            "array" => true,
            _ => return unknown(format, "the format `coordinate` or `array`"),
        };
        self.is_pattern = match field {
            "real" | "double" | "integer" | "unsigned-integer" => false,
            "pattern" if !self.is_dense => true,
            "pattern" => return Err(error!(Value, "an `array` cannot be a `pattern`")),
            "complex" => return Err(error!(Value, "the matrix is complex, which is not supported")),
            _ => return unknown(field, "the field `real`, `integer` or `pattern`"),
        };
        self.symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => return unknown(symmetry, "the symmetry `general`, `symmetric` or `skew-symmetric`"),
        };
        Ok(())
    }

    fn extension(&mut self, words: &[&str]) -> Result<()> {
        let mut sizes = Vec::new();
        for &word in words {
            match word {
                "diagonal" => self.has_diagonal = true,
                "rhs" => self.has_rhs = true,
                "solution" => self.has_solution = true,
                "base0" => self.base = 0,
                "sorted" => {}
                _ => sizes.push(word.parse::<usize>().map_err(|_| {
                    let known = "a block size, `diagonal`, `rhs`, `solution`, `sorted` or `base0`";
                    error!(Value, "expected {known}, but found {}", quoted(word))
                })?),
            }
        }
        self.block = match sizes[..] {
            [] => self.block,
            [size] if size > 0 => size,
            [rows, columns] if rows == columns && rows > 0 => rows,
            _ => return Err(error!(Value, "blocks must be square and not empty")),
        };
        Ok(())
    }
}
