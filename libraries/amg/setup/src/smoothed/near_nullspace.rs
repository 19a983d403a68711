//! The vectors that a matrix nearly annihilates, such as the rigid motions of an elastic body, and the nodes into which
//! its unknowns fall.

use crate::Csr;
use crate::error::{Result, require};

/// The most unknowns per node that are looked for: a shell's three displacements and three rotations.
const LARGEST_BLOCK: usize = 6;

/// How many nodes are looked at to find the block.
const SAMPLES: usize = 128;

/// The vectors that every coarse level must be able to represent.
#[derive(Clone, Debug, PartialEq)]
pub struct NearNullspace {
    /// How many vectors there are.
    pub count: usize,
    /// A row of `count` values for each of the matrix's rows.
    pub values: Vec<f64>,
    /// The unknowns per node. A node's unknowns are adjacent, and stay in one aggregate.
    pub block: usize,
}

impl NearNullspace {
    /// Checks the vectors. If `block` is `None`, it is found from the matrix's pattern. If `count` is 0, there is a
    /// vector for each unknown of a node, which is 1 for that unknown and 0 for the others.
    pub fn new(matrix: &Csr, count: usize, values: Vec<f64>, block: Option<usize>) -> Result<Self> {
        let rows = matrix.height();
        let block = block.unwrap_or_else(|| (2..=LARGEST_BLOCK).rfind(|&size| has_nodes(matrix, size)).unwrap_or(1));
        let mut near = Self { count, values, block };
        near.check_shape(rows)?;
        if let Some(place) = near.values.iter().position(|value| !value.is_finite()) {
            let (vector, row, value) = (place % count, place / count, near.values[place]);
            require!(false, "near-nullspace vector {vector} is {value} at row {row}, but it must be finite");
        }
        if count == 0 {
            let fits = near.values.try_reserve_exact(rows * block).is_ok();
            require!(fits, "there is no memory for {block} near-nullspace vectors of {rows} rows");
            near.count = block;
            near.values.resize(rows * block, 0.0);
            for node in near.values.chunks_mut(block.saturating_mul(block)) {
                node.iter_mut().step_by(block + 1).for_each(|value| *value = 1.0);
            }
        }
        Ok(near)
    }

    pub(super) fn check_shape(&self, rows: usize) -> Result<()> {
        let (count, block, length) = (self.count, self.block, self.values.len());
        require!(block > 0 && rows.is_multiple_of(block), "{rows} rows cannot be split into blocks of {block}");
        let fits = rows.checked_mul(count) == Some(length);
        require!(fits, "the near-nullspace has {length} values, which is not {count} for each of {rows} rows");
        Ok(())
    }
}

/// Whether the rows of a node of this size nearly always reach the same other nodes. Comparing nodes and not columns
/// allows for zeros that were dropped from the blocks.
fn has_nodes(matrix: &Csr, size: usize) -> bool {
    if !matrix.height().is_multiple_of(size) {
        return false;
    }
    let reached = |row: usize| {
        let mut nodes: Vec<_> = matrix.neighbours(row).map(|column| column / size).collect();
        nodes.dedup();
        nodes.retain(|&node| node != row / size);
        nodes
    };
    let (nodes, mut alike, mut unlike) = (matrix.height() / size, 0, 0);
    for sample in 0..SAMPLES.min(nodes) {
        // A large prime stride cannot fall into step with a grid.
        let node = (sample as u64 * 2_147_483_659 % nodes as u64) as usize;
        // A fixed unknown reaches nothing, and says nothing.
        let rows: Vec<_> = (node * size..(node + 1) * size).map(reached).filter(|nodes| !nodes.is_empty()).collect();
        if rows.iter().any(|row| *row != rows[0]) {
            unlike += 1;
        } else if rows.len() == size {
            alike += 1;
        }
        if 4 * unlike > SAMPLES {
            return false;
        }
    }
    alike > 3 * unlike
}
