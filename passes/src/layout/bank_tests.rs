//! Transfers and stagings against brute force: each instruction is played out byte by byte, and its banks are counted.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;

use super::tests::{held, layouts_of};
use super::*;

fn means(element_bytes: u32, matrices: bool) -> Means {
    Means { element_bytes, vectors: true, matrices }
}

fn pairs(bits: std::ops::RangeInclusive<u32>) -> impl Strategy<Value = (Layout, Layout)> {
    let shapes = bits.prop_map(|bits| Shape::from_iter([1 << (bits / 2), 1 << bits.div_ceil(2)]));
    shapes.prop_flat_map(|shape| (layouts_of(shape.clone()), layouts_of(shape)))
}

/// Plays the second warp's last instruction as the PTX ISA describes it. Checks that each lane gets the elements that the
/// transfer says, and gives the wavefronts.
fn play(transfer: &Transfer, layout: &Layout, offsets: &Matrix, element_bytes: u32) -> u32 {
    let first = layout.bases(Input::Register).support() & !transfer.members.support();
    let given = |lane: u32| offsets.apply(transfer.addresses.apply(32 + lane) ^ first) * element_bytes;
    let bytes = element_bytes << transfer.members.bits();
    let mut phases = BTreeMap::<u32, BTreeMap<u32, BTreeSet<u32>>>::new();
    for (lane, byte) in (0..32).flat_map(|lane| (0..bytes).map(move |byte| (lane, byte))) {
        let (matrix, part) = (byte / 4, byte % 4);
        let (phase, start, column) = match transfer.instruction {
            Instruction::Vector => (lane * bytes.max(4) / 128, given(lane), byte),
            Instruction::Matrices { transposed: false } => (matrix, given(8 * matrix + lane / 4), lane % 4 * 4 + part),
            Instruction::Matrices { .. } => {
                (matrix, given(8 * matrix + lane % 4 * 2 + part / 2), lane / 4 * 2 + part % 2)
            }
        };
        assert_eq!(start % if transfer.instruction == Instruction::Vector { bytes } else { 16 }, 0);
        let index = layout.threads().apply(32 + lane) ^ first ^ transfer.members.apply(byte / element_bytes);
        assert_eq!(start + column, offsets.apply(index) * element_bytes + byte % element_bytes);
        phases.entry(phase).or_default().entry((start + column) / 4 % 32).or_default().insert((start + column) / 4);
    }
    phases.values().map(|banks| banks.values().map(BTreeSet::len).max().unwrap() as u32).sum()
}

/// The layout of an accumulator of `mma.sync`, 64x64 on four warps.
fn accumulator() -> Layout {
    let bases = |bases: &[u32]| bases.iter().copied().collect();
    Layout::distributed(
        Shape::from_iter([64, 64]),
        bases(&[1, 512, 8, 16, 32]),
        bases(&[2, 4, 64, 128, 256]),
        bases(&[1024, 2048]),
    )
}

#[test]
fn fragments_go_as_whole_matrices_without_conflicts() {
    let fragments = accumulator();
    for (order, transposed) in [([1, 0], false), ([0, 1], true)] {
        let rows = Layout::blocked(fragments.shape(), &order, &if transposed { [8, 1] } else { [1, 8] }, 4);
        let staging = Staging::between((&fragments, means(2, true)), (&rows, means(2, true)), u32::MAX);
        let [write, read] =
            [&fragments, &rows].map(|layout| Transfer::best(layout, &staging.offsets, means(2, true), 0));
        assert_eq!(write.instruction, Instruction::Matrices { transposed });
        for (transfer, layout) in [(write, &fragments), (read, &rows)] {
            assert_eq!((transfer.members.bits(), play(&transfer, layout, &staging.offsets, 2)), (3, 4));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_transfer_that_fits_moves_the_right_bytes_in_the_wavefronts_it_says(
        (from, to) in pairs(3..=12), bytes in select(&[1, 2, 4, 8][..]),
    ) {
        let staging = Staging::between((&from, means(bytes, true)), (&to, means(bytes, true)), u32::MAX);
        let others = [Layout::dense(from.shape(), &[0, 1]), Layout::swizzled(from.shape(), &[1, 0], 2, bytes)];
        for offsets in others.iter().map(Layout::inverse).chain([staging.offsets]) {
            for layout in [&from, &to] {
                for transfer in Transfer::options(layout, &offsets, means(bytes, true), 0) {
                    prop_assert_eq!(play(&transfer, layout, &offsets, bytes), transfer.wavefronts);
                }
            }
        }
    }

    #[test]
    fn a_staging_is_no_worse_than_the_common_vector_without_conflicts(
        (from, to) in pairs(3..=12), bytes in select(&[1, 2, 4, 8][..]), matrices: bool,
    ) {
        let means = means(bytes, matrices);
        let staging = Staging::between((&from, means), (&to, means), u32::MAX);
        let common = from.bases(Input::Register).support() & to.bases(Input::Register).support();
        let vector = (bytes << common.count_ones()).min(16);
        let (mut played, mut bound) = (0, 0);
        for layout in [&from, &to] {
            let (transfer, registers) = (Transfer::best(layout, &staging.offsets, means, 0), layout.registers().len() as u32);
            played += (registers >> transfer.members.bits()) * (1 + play(&transfer, layout, &staging.offsets, bytes));
            bound += registers * bytes / vector * (1 + vector.div_ceil(4));
        }
        prop_assert!(played == staging.cost && played <= bound, "{played} against {bound}");
    }

    #[test]
    fn each_round_fills_the_buffer_and_no_more((from, to) in pairs(12..=15), bytes in select(&[2, 4, 8][..])) {
        let staging = Staging::between((&from, means(bytes, true)), (&to, means(bytes, true)), 16 << 10);
        let (count, rounds) = (1 << from.shape().bits(), staging.rounds.support());
        let offsets: BTreeSet<u32> = (0..count).filter(|index| index & rounds == 0).map(|index| staging.offsets.apply(index)).collect();
        prop_assert!(offsets.into_iter().eq(0..count.min((16 << 10) / bytes)));
        prop_assert_eq!(count >> staging.rounds.bits(), count.min((16 << 10) / bytes));
        prop_assert_eq!(staging.offsets.apply(rounds), 0);
        prop_assert_eq!((from.bases(Input::Lane).support() | to.bases(Input::Lane).support()) & rounds, 0);
    }

    #[test]
    fn a_swap_trades_half_of_the_registers_with_one_partner((from, to) in pairs(6..=10), thread in 0..128u32) {
        if let Some(swap) = Swap::towards(&from, &to) {
            let (own, partner) = (held(&from, thread), held(&from, thread ^ 1 << swap.lane));
            let (bit, is_high) = (from.register_of(swap.register), thread >> swap.lane & 1 == 1);
            let expected = |register: usize| if (register & bit != 0) == is_high { own[register] } else { partner[register ^ bit] };
            prop_assert!(held(&swap.applied(&from), thread).into_iter().eq((0..own.len()).map(expected)));
        }
    }
}
