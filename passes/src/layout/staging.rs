//! The best buffer through which to pass a tile from one layout to another.
//!
//! The buffer's order is a list of bases, from the lowest bit of an offset up:
//!
//! 1. The first 16 bytes decide which instructions fit. There are few useful choices, and each is tried.
//! 2. The rest of a row of banks takes the bits that differ within a phase of the writer.
//! 3. Each bit that differs only within a phase of the reader is paired with one of those, and their sum comes next. It
//!    moves to another row of banks, so that the bit alone moves to another bank. This is the swizzle.
//!
//! In transposing a 32x32 tile of words, the writer's lanes are the columns and the reader's are the rows. The bases are
//! the columns `c`, and then `r ^ c`: the element (r, c) lies in bank `r ^ c` of row `r`.
//!
//! A large tile passes in *rounds*. They differ in bits that are lanes in neither layout, so every instruction is whole.

use super::transfer::VECTOR_BYTES;
use super::{Input, Layout, Matrix, Means, Transfer};

/// How a tile passes through a buffer.
#[derive(Clone, Debug)]
pub(crate) struct Staging {
    /// From an index to its offset, whatever its round.
    pub(crate) offsets: Matrix,
    /// From the number of a round to the bits of an index that it stands for.
    pub(crate) rounds: Matrix,
    /// The instructions and wavefronts of one warp.
    pub(crate) cost: u32,
    /// What breaks a tie, on both sides.
    drawbacks: usize,
}

/// A layout, and what moves it.
pub(crate) type Side<'a> = (&'a Layout, Means);

impl Staging {
    /// The cheapest staging between layouts that hold the same elements, through a buffer of at most `limit` bytes. That
    /// can always be met if it is 16 KiB: the lanes of both, and one vector.
    pub(crate) fn between(writer: Side, reader: Side, limit: u32) -> Self {
        let starts = [starts(writer, reader.0), starts(reader, writer.0)].concat();
        let stagings = starts.into_iter().map(|start| Self::starting(start, [writer, reader], limit));
        stagings
            .min_by_key(|staging| (staging.cost, staging.drawbacks))
            .expect("there is always the start of the common vector")
    }

    fn starting(start: Vec<u32>, sides: [Side; 2], limit: u32) -> Self {
        let (layout, means) = sides[0];
        let held = layout.support().count_ones() as usize;
        let rounds = rounds(&start, sides, held.saturating_sub(means.bits_within(limit)));
        let layouts = sides.map(|(layout, _)| layout.cleared(rounds.support()));
        let mut dense = start.clone();
        dense.extend(bases(&layouts[0], &Input::ALL).filter(|basis| !start.contains(basis)));
        let [writing, reading] = [0, 1].map(|side| -> Vec<u32> {
            let offsets = offsets(&dense, layout);
            let options = Transfer::options(&layouts[side], &offsets, sides[side].1, 0);
            let widest =
                options.min_by_key(|option| std::cmp::Reverse(option.members.bits())).expect("one always fits");
            widest.phase.columns().filter(|&basis| basis != 0 && !start.contains(&basis)).collect()
        });
        let offsets = offsets(&swizzled(start, &writing, &reading, &dense), layout);
        let (mut cost, mut drawbacks) = (0, 0);
        for (layout, (_, means)) in layouts.iter().zip(sides) {
            let transfer = Transfer::best(layout, &offsets, means, 0);
            cost += transfer.cost(layout) << rounds.bits();
            drawbacks += transfer.drawbacks(layout, means);
        }
        Self { offsets, rounds, cost, drawbacks }
    }
}

fn bases<'a>(layout: &'a Layout, inputs: &'a [Input]) -> impl Iterator<Item = u32> + 'a {
    inputs.iter().flat_map(|&input| layout.bases(input).columns()).filter(|&basis| basis != 0)
}

/// The first bases of each order that suits an instruction of one side, and the other as far as it can.
fn starts((layout, means): Side, other: &Layout) -> Vec<Vec<u32>> {
    let mut registers: Vec<u32> = layout.bases(Input::Register).columns().collect();
    registers.sort_by_key(|&basis| other.bases(Input::Register).position(basis).is_none());
    let lanes: Vec<u32> = layout.bases(Input::Lane).columns().collect();
    let first = |bytes| &registers[..registers.len().min(means.bits_within(bytes))];
    let mut starts = [16, 8, 4, 2, 0].map(|bytes| first(bytes).to_vec()).to_vec();
    starts.push(layout.bases(Input::Register).columns().collect());
    if means.matrices {
        starts.extend([[first(4), &lanes[..2]].concat(), [first(2), &lanes[2..]].concat()]);
    }
    for start in &mut starts {
        start.retain(|&basis| basis != 0);
        // What shares a word never conflicts, so it must be kept out of the swizzle.
        let missing = means.bits_within(4).saturating_sub(start.len());
        let fillers: Vec<u32> =
            bases(layout, &Input::ALL).filter(|basis| !start.contains(basis)).take(missing).collect();
        start.extend(fillers);
        start.truncate(means.bits_within(VECTOR_BYTES));
    }
    starts.dedup();
    starts
}

/// Chooses `count` bits to number the rounds: if possible registers, so that no warp sits a round out.
fn rounds(start: &[u32], [(writer, _), (reader, _)]: [Side; 2], count: usize) -> Matrix {
    let has = |layout: &Layout, input, basis| layout.bases(input).position(basis).is_some();
    let mut candidates: Vec<u32> = bases(reader, &[Input::Register, Input::Warp]).collect();
    candidates.retain(|&basis| !start.contains(&basis) && !has(writer, Input::Lane, basis));
    candidates.reverse();
    candidates.sort_by_key(|&basis| (has(reader, Input::Warp, basis), has(writer, Input::Warp, basis)));
    candidates.into_iter().take(count).collect()
}

/// Completes `order` with `all` the other bases, so that the phases of both sides spread over the banks.
fn swizzled(mut order: Vec<u32>, writing: &[u32], reading: &[u32], all: &[u32]) -> Vec<u32> {
    let (common, only_writing): (Vec<u32>, Vec<u32>) = writing.iter().partition(|basis| reading.contains(basis));
    let only_reading: Vec<u32> = reading.iter().copied().filter(|basis| !writing.contains(basis)).collect();
    let rest: Vec<u32> =
        all.iter().copied().filter(|basis| ![&order, writing, reading].concat().contains(basis)).collect();
    order.extend(common.iter().chain(&only_writing).chain(only_reading.iter().skip(only_writing.len())));
    order.extend(only_writing.iter().zip(&only_reading).map(|(writing, reading)| writing ^ reading));
    order.extend(rest);
    order
}

/// The map from an index of `layout` to its offset in a buffer with these bases. It ignores the bits that they lack.
fn offsets(order: &[u32], layout: &Layout) -> Matrix {
    order.iter().copied().collect::<Matrix>().partial_inverse(layout.shape().bits())
}
