//! How large a block of each axis one `tile.dot` takes.
//!
//! Each role has a budget of elements, which its axes spend from the one that runs along memory outwards. So the depth
//! of a convolution with 3 x 3 x 3 taps is one tile of 27, and with 3 x 3 x 128 it is nine tiles of 128.
//!
//! A CPU takes any size. Its blocks are made equal, and the last is *shifted* back over the one before it rather than
//! hang over the edge, so that reading needs no guards. A GPU takes powers of two, and the last block is *clipped*.

use tegula_ir::Ir;
use tegula_loops::contraction::{Axis, Contraction, Matrix, Role};
use tegula_loops::search::Estimates;
use tegula_loops::sets::{Index, Var};
use tegula_loops::tree::{Access, Program, Subscript};

use super::Machine;

/// The budgets that are tried for a CPU's rows and columns.
const CPU_BUDGETS: [i64; 7] = [32, 64, 96, 128, 160, 192, 256];

/// The most bytes in a block of the result, which stays in the second-level cache beside a block of the left operand.
const CPU_RESULT_BYTES: i64 = 256 << 10;

/// A panel of the right operand this deep about fills the first-level cache.
const CPU_DEPTH: i64 = 128;

/// The most that is spent on an axis whose extent may turn out to be much less than a block.
const UNKNOWN_BUDGET: i64 = 64;

/// The extent that an unknown one is taken to have.
const UNKNOWN_EXTENT: i64 = 1024;

/// Packing an element takes about as long as this many multiply-adds.
const PACKING: i64 = 8;

/// About this many blocks' time is lost while the last ones finish and other cores wait.
const IDLE_BLOCKS: i64 = 2;

/// Tiles are transposed in squares of this side.
const SQUARE: i64 = 8;

/// How one axis is cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cut {
    /// The positions in a block.
    pub(super) size: i64,
    /// Whether one block is sure to cover the axis.
    pub(super) is_single: bool,
    /// Whether a block's tile may start before the positions that the block owns.
    pub(super) is_shifted: bool,
    /// Whether a block's tile may run past the end of the axis.
    pub(super) is_clipped: bool,
}

impl Cut {
    /// One position at a time.
    pub(super) const SCALAR: Self = Self { size: 1, is_single: false, is_shifted: false, is_clipped: false };

    fn new(axis: &Axis, size: i64, machine: Machine) -> Self {
        let (extent, is_single) = (axis.extent.as_constant(), axis.most_extent().is_some_and(|most| most <= size));
        // The blocks of a coupled depth start wherever its bounds do.
        let is_aligned = is_single || !(axis.is_coupled && axis.role == Role::Depth);
        let is_exact = size == 1 || (is_aligned && extent.is_some_and(|extent| extent % size == 0));
        let is_shifted = !is_exact && !is_single && machine != Machine::Gpu;
        Self { size, is_single, is_shifted, is_clipped: !(is_exact || (is_shifted && extent.is_some())) }
    }

    /// The number of blocks, which is not positive for an empty axis unless it [is single](Self::is_single).
    pub(super) fn count(self, axis: &Axis) -> Index {
        if self.is_single { 1.into() } else { axis.extent.clone().ceil_div(self.size) }
    }
}

/// The shape of a contraction's tiles.
#[derive(Debug)]
pub(super) struct Blocking {
    /// One for each axis.
    pub(super) cuts: Vec<Cut>,
    /// The axes that tiles span, by their position in the nest. Each role has one or more, with its innermost last.
    pub(super) tiled: Vec<usize>,
}

impl Blocking {
    pub(super) fn new(ir: &Ir, program: &Program, contraction: &Contraction, machine: Machine) -> Self {
        let chooser = Chooser::new(ir, program, contraction, machine);
        let [rows, columns, depth] = [Role::Row, Role::Column, Role::Depth].map(|role| chooser.order(role));
        let bytes = program.buffer(contraction.target.buffer).element.bytes().unwrap_or(8) as i64;
        let chosen = match machine {
            Machine::Given([down, across, deep]) => {
                [(&rows, down), (&columns, across), (&depth, deep)].map(|(axes, budget)| chooser.spend(axes, budget, 1))
            }
            Machine::Cpu { vector_bits } => {
                let lanes = (i64::from(vector_bits) / 8 / bytes).max(SQUARE);
                let shapes = CPU_BUDGETS.into_iter().flat_map(|down| CPU_BUDGETS.map(|across| (down, across)));
                let shapes = shapes.filter(|(down, across)| down * across * bytes <= CPU_RESULT_BYTES);
                let spent = shapes.map(|(down, across)| {
                    [chooser.spend(&rows, down, SQUARE), chooser.spend(&columns, across.max(lanes), lanes)]
                });
                let [rows, columns] = spent.min_by_key(|shape| chooser.time(shape)).expect("the least budgets fit");
                let deepest = if contraction.is_ragged { CPU_DEPTH / 2 } else { CPU_DEPTH };
                [rows, columns, chooser.spend(&depth, deepest, SQUARE)]
            }
            Machine::Gpu => [(&rows, 64), (&columns, 64), (&depth, if bytes == 8 { 16 } else { 32 })]
                .map(|(axes, budget)| chooser.spend(axes, budget, 1)),
        };
        let mut blocking = Self { cuts: vec![Cut::SCALAR; contraction.axes.len()], tiled: Vec::new() };
        for (axis, size) in chosen.into_iter().flat_map(|sizes| sizes.into_iter().rev()) {
            blocking.cuts[axis] = Cut::new(&contraction.axes[axis], size, machine);
            blocking.tiled.push(axis);
        }
        blocking
    }
}

/// Axes, by their position in the nest and innermost first, each with the size of its blocks.
type Sizes = Vec<(usize, i64)>;

pub(super) struct Chooser<'a> {
    program: &'a Program,
    contraction: &'a Contraction,
    /// What each axis's extent is expected to be, at most.
    extents: Vec<Option<i64>>,
    machine: Machine,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(ir: &Ir, program: &'a Program, contraction: &'a Contraction, machine: Machine) -> Self {
        let extents = contraction.axes.iter().map(|axis| expected_extent(ir, program, axis)).collect();
        Self { program, contraction, extents, machine }
    }

    /// The axes with this role, from the best one for a tile's innermost to the worst.
    pub(super) fn order(&self, role: Role) -> Vec<usize> {
        let Contraction { axes, target, statement, .. } = self.contraction;
        let is_left = |access: &&Access| self.contraction.axes_of(Role::Column).all(|axis| !uses(access, axis));
        let accesses: Vec<&Access> =
            if role == Role::Depth { statement.loads().filter(is_left).collect() } else { vec![target] };
        let mut order: Vec<usize> = (0..axes.len()).rev().filter(|&axis| axes[axis].role == role).collect();
        order.sort_by_key(|&axis| {
            let distances = accesses.iter().filter_map(|access| self.distance(access, &axes[axis]));
            (self.is_short(axis), distances.min().unwrap_or(i64::MAX))
        });
        order
    }

    /// About how many elements apart neighbours along `axis` are, if it moves the access at all.
    pub(super) fn distance(&self, access: &Access, axis: &Axis) -> Option<i64> {
        let (mut distance, mut stride) = (0_i64, 1_i64);
        for (subscript, size) in access.subscripts.iter().zip(&self.program.buffer(access.buffer).sizes).rev() {
            let steps = subscript.as_affine().map_or(0, |index| index.stride(axis.var).unwrap_or(1));
            distance = distance.saturating_add(stride.saturating_mul(steps.saturating_abs()));
            stride = stride.saturating_mul(size.as_constant().unwrap_or(UNKNOWN_EXTENT));
        }
        (distance != 0).then_some(distance)
    }

    /// Whether a tile along an axis would be mostly padding. One of unknown extent would if it is a filter's window.
    fn is_short(&self, position: usize) -> bool {
        let axis = &self.contraction.axes[position];
        let is_slid = |index: &Index| {
            index.uses(axis.var) && self.contraction.axes.iter().any(|by| by.role != axis.role && index.uses(by.var))
        };
        let mut subscripts = self.contraction.statement.loads().flat_map(|access| &access.subscripts);
        match self.extents[position] {
            Some(extent) => extent < if self.machine == Machine::Gpu { SQUARE } else { 2 },
            None => axis.role == Role::Depth && subscripts.any(|each| each.as_affine().is_some_and(is_slid)),
        }
    }

    /// Shares `budget` among `axes`. If the first is cut up, it is into multiples of `granule`.
    fn spend(&self, axes: &[usize], budget: i64, granule: i64) -> Sizes {
        let (mut sizes, mut spent) = (Sizes::new(), 1);
        for &axis in axes {
            let (room, granule) = (budget / spent, if sizes.is_empty() { granule } else { 1 });
            let size = match (self.extents[axis], self.machine) {
                (Some(extent), Machine::Gpu) => (extent.clamp(1, room) as u64).next_power_of_two() as i64,
                (Some(extent), _) => equal_blocks(extent, room, granule, spent),
                (None, Machine::Gpu) => room,
                (None, _) => (budget.min(UNKNOWN_BUDGET) / spent / granule).max(1) * granule,
            };
            if size > 1 || sizes.is_empty() {
                sizes.push((axis, size));
                spent *= size;
            }
        }
        sizes
    }

    /// An estimate of the time for one step of depth, with these rows and columns in a block.
    fn time(&self, shape: &[Sizes; 2]) -> i128 {
        let [(rows, down), (columns, across)] = [(Role::Row, &shape[0]), (Role::Column, &shape[1])]
            .map(|(role, sizes)| (sizes.iter().map(|(_, size)| size).product::<i64>(), self.blocks(role, sizes)));
        let is_triangle = self.contraction.is_ragged || !self.contraction.conditions(Matrix::Result).is_empty();
        let all = down.saturating_mul(across);
        // A block on the diagonal costs as much as one that is wholly inside.
        let blocks = if is_triangle { all.saturating_add(down.max(across)) / 2 } else { all };
        let blocks = i128::from(blocks.saturating_mul(self.blocks(Role::Batch, &[]))) + i128::from(IDLE_BLOCKS);
        blocks * i128::from(rows * columns + PACKING * (rows + columns))
    }

    fn blocks(&self, role: Role, sizes: &[(usize, i64)]) -> i64 {
        let axes = self.contraction.axes.iter().enumerate().filter(|(_, axis)| axis.role == role);
        axes.fold(1, |blocks, (position, _)| {
            let size = sizes.iter().find(|(tiled, _)| *tiled == position).map_or(1, |(_, size)| *size);
            blocks.saturating_mul(divide_up(self.extents[position].unwrap_or(UNKNOWN_EXTENT).max(1), size))
        })
    }
}

/// The least of the bounds on an axis's extent that constants, or the estimates of the function's parameters, decide.
fn expected_extent(ir: &Ir, program: &Program, axis: &Axis) -> Option<i64> {
    let given = |var: Var| Estimates::given(ir, &program.variables[var.0 as usize]).map(Index::from);
    axis.extent.substitute(&given).min_choices().iter().filter_map(Index::as_constant).filter(|&most| most > 0).min()
}

/// The size, at most `room`, that covers `extent` with the least work, if each position stands for `weight` elements.
fn equal_blocks(extent: i64, room: i64, granule: i64, weight: i64) -> i64 {
    if extent <= room {
        return extent.max(1);
    }
    // Blocks that overlap need masks, which are slow in a tile whose rows are short.
    let masking = |size: i64| if weight > 1 && extent % size != 0 { size * weight / 4 } else { 0 };
    let work = |&size: &i64| i128::from(divide_up(extent, size)) * i128::from(size * weight + PACKING + masking(size));
    (1..=room / granule).rev().map(|granules| granules * granule).min_by_key(work).unwrap_or(room)
}

fn divide_up(extent: i64, size: i64) -> i64 {
    (extent - 1) / size + 1
}

fn uses(access: &Access, axis: &Axis) -> bool {
    access.subscripts.iter().filter_map(Subscript::as_affine).any(|index| index.uses(axis.var))
}
