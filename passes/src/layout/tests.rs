//! The algebra against brute force: every place of a random layout is enumerated.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const WARPS: u32 = 4;
const THREADS: u32 = WARPS << LANE_BITS;

fn shapes() -> impl Strategy<Value = Shape> {
    vec(1..=9u32, 1..=3).prop_map(Shape::from_iter)
}

fn orders(rank: usize) -> impl Strategy<Value = Vec<usize>> {
    Just((0..rank).collect::<Vec<_>>()).prop_shuffle()
}

/// Any distributed layout of `shape`: the bits of an index and some free bits, dealt out at random.
pub(super) fn layouts_of(shape: Shape) -> impl Strategy<Value = Layout> {
    let bases: Vec<u32> = Matrix::identity(shape.bits()).beside(&Matrix::zero(THREADS.ilog2())).columns().collect();
    Just(bases).prop_shuffle().prop_map(move |bases| {
        let mut bases = bases.into_iter();
        let lanes = bases.by_ref().take(LANE_BITS as usize).collect();
        let warps = bases.by_ref().take(WARPS.ilog2() as usize).collect();
        Layout::distributed(shape.clone(), bases.filter(|&basis| basis != 0).collect(), lanes, warps)
    })
}

fn layouts() -> impl Strategy<Value = Layout> {
    shapes().prop_flat_map(layouts_of)
}

/// The index in each register of `thread`.
pub(super) fn held(layout: &Layout, thread: u32) -> Vec<u32> {
    let first = layout.threads().apply(thread);
    layout.registers().map(|index| index ^ first).collect()
}

/// Checks that each thread of `to` holds just the images of the coordinates that it holds in `from`.
fn check_image(from: &Layout, to: &Layout, image: impl Fn(Vec<u32>) -> Vec<u32>) {
    assert!(from.is_well_formed() && to.is_well_formed());
    for thread in [0, 1, 22, 45, 64, 127] {
        let coordinates = |layout: &Layout| -> BTreeSet<_> {
            held(layout, thread).into_iter().map(|index| layout.shape().coordinates(index)).collect()
        };
        assert_eq!(coordinates(from).into_iter().map(&image).collect::<BTreeSet<_>>(), coordinates(to));
    }
}

fn elements(shape: &Shape) -> Vec<u32> {
    (0..1 << shape.bits()).filter(|&index| shape.contains(index)).collect()
}

#[test]
fn the_example_of_the_module_is_a_blocked_layout() {
    let layout = Layout::blocked(&Shape::from_iter([4, 32]), &[1, 0], &[1, 2], 2);
    assert_eq!(layout.shape().coordinates(held(&layout, 32 + 17)[1]), [3, 3]);
    assert_eq!((layout.contiguity(0), layout.contiguity(1), layout.order()), (1, 2, vec![1, 0]));
}

#[test]
fn a_swizzle_spreads_a_column_over_all_banks() {
    for (columns, vector, bytes) in [(32, 1, 4), (128, 4, 4), (8, 1, 4), (64, 8, 2), (32, 8, 2), (16, 2, 8)] {
        let shape = Shape::from_iter([64, columns]);
        let offsets = Layout::swizzled(&shape, &[1, 0], vector, bytes).inverse();
        let runs = 128 / (vector * bytes);
        let run_of = |row: u32| offsets.apply(row << shape.shift(0)) / vector % runs;
        assert_eq!((0..runs).map(run_of).collect::<BTreeSet<_>>().len() as u32, runs, "{columns} columns");
    }
}

#[test]
fn a_reshape_keeps_indices_exactly_when_it_says_so() {
    let sizes = 1..=12u32;
    let pairs = sizes.clone().flat_map(|rows| sizes.clone().map(move |columns| [rows, columns]));
    let shapes: Vec<Shape> = pairs
        .flat_map(|[rows, columns]| [vec![rows * columns], vec![rows, columns], vec![rows, 2, columns]])
        .map(Shape::from_iter)
        .collect();
    for from in &shapes {
        let count = |shape: &Shape| shape.sizes().iter().product::<u32>();
        for to in shapes.iter().filter(|to| count(to) == count(from)) {
            let same = from.bits() == to.bits() && elements(from) == elements(to);
            assert_eq!(from.indexes_like(to), same, "{from:?} to {to:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_right_inverse_exists_exactly_for_a_surjection(columns in vec(0..16u32, 0..7)) {
        let matrix = Matrix::from_iter(columns);
        let image: BTreeSet<u32> = (0..1 << matrix.bits()).map(|vector| matrix.apply(vector)).collect();
        let round_trip = matrix.right_inverse(4).map(|inverse| inverse.then(&matrix));
        prop_assert_eq!(round_trip, (image.len() == 16).then(|| Matrix::identity(4)));
    }

    #[test]
    fn each_element_has_one_holder_without_free_bits(layout in layouts()) {
        let owners = (0..THREADS).filter(|thread| thread & layout.threads().free_bits() == 0);
        let mut owned: Vec<u32> = owners.flat_map(|thread| held(&layout, thread)).collect();
        owned.sort_unstable();
        prop_assert!(owned.into_iter().eq(0..1 << layout.shape().bits()));
        for (register, index) in held(&layout, 77).into_iter().enumerate() {
            prop_assert_eq!(layout.register_of(index), register);
        }
    }

    #[test]
    fn standard_layouts_are_well_formed_and_contiguous(
        (shape, order) in shapes().prop_flat_map(|shape| (Just(shape.clone()), orders(shape.rank()))),
        vector_bits in 0..4u32,
    ) {
        let mut per_thread = vec![1; shape.rank()];
        per_thread[order[0]] = 1 << vector_bits;
        let vector = 1 << vector_bits.min(shape.axis_bits(order[0]));
        let blocked = Layout::blocked(&shape, &order, &per_thread, WARPS);
        prop_assert!(blocked.is_well_formed() && blocked.contiguity(order[0]) >= vector);
        for shared in [Layout::dense(&shape, &order), Layout::swizzled(&shape, &order, vector, 8)] {
            prop_assert!(shared.is_shared() && shared.is_well_formed());
            prop_assert!(blocked.contiguity_in(&shared.inverse()) >= vector);
        }
    }

    #[test]
    fn a_thread_holds_whole_runs(layout in layouts(), thread in 0..THREADS) {
        let shape = layout.shape();
        let indices: BTreeSet<u32> = held(&layout, thread).into_iter().collect();
        for axis in 0..shape.rank() {
            let holds_runs = |length: u32| {
                let holds_run = |index: &u32| (0..length).all(|step| indices.contains(&(index ^ step << shape.shift(axis))));
                length.ilog2() <= shape.axis_bits(axis) && indices.iter().all(holds_run)
            };
            prop_assert!(holds_runs(layout.contiguity(axis)) && !holds_runs(2 * layout.contiguity(axis)));
        }
        let shared = Layout::swizzled(shape, &layout.order(), 2, 8);
        let (width, offsets) = (layout.contiguity_in(&shared.inverse()), shared.inverse());
        let stored: BTreeSet<u32> = indices.iter().map(|&index| offsets.apply(index)).collect();
        prop_assert!(stored.iter().all(|offset| (0..width).all(|step| stored.contains(&(offset ^ step)))));
        prop_assert_eq!(offsets.apply(layout.threads().apply(thread)) % width, 0);
    }

    #[test]
    fn shape_ops_move_nothing_between_threads(
        (layout, order) in layouts().prop_flat_map(|layout| (Just(layout.clone()), orders(layout.shape().rank()))),
    ) {
        let (shape, axis) = (layout.shape(), order[0]);
        check_image(&layout, &layout.transposed(&order), |at| order.iter().map(|&axis| at[axis]).collect());
        check_image(&layout, &layout.without(axis), |at| [&at[..axis], &at[axis + 1..]].concat());
        check_image(&layout.joined(), &layout, |at| at[..shape.rank()].to_vec());
        prop_assert_eq!(layout.joined().contiguity(shape.rank()), 2);

        let replaced = |all: &[u32], new: u32| [&all[..axis], &[new], &all[axis + 1..]].concat();
        let narrow = layout.collapsed(&Shape::from_iter(replaced(shape.sizes(), 1)));
        check_image(&layout, &narrow, |at| replaced(&at, 0));
        prop_assert_eq!(narrow.reshaped(layout.without(axis).shape()), Some(layout.without(axis)));
    }

    #[test]
    fn a_conversion_finds_every_element_by_the_shortest_route(
        (from, to) in shapes().prop_flat_map(|shape| (layouts_of(shape.clone()), layouts_of(shape))),
    ) {
        let conversion = Conversion::between(&from, &to);
        let old: Vec<Vec<u32>> = (0..THREADS).map(|thread| held(&from, thread)).collect();
        let new: Vec<Vec<u32>> = (0..THREADS).map(|thread| held(&to, thread)).collect();
        for (thread, indices) in (0..).zip(&new) {
            for (register, &index) in (0..).zip(indices) {
                let partner = thread ^ conversion.partner.apply(register) ^ conversion.partner_by_thread.apply(thread);
                let source = conversion.register.apply(register) ^ conversion.register_by_thread.apply(thread);
                prop_assert_eq!(old[partner as usize][source as usize], index);
            }
        }
        let stays_within = |threads: usize| {
            let union = |group: &[Vec<u32>]| group.concat().into_iter().collect::<BTreeSet<_>>();
            old.chunks(threads).zip(new.chunks(threads)).all(|(old, new)| union(new).is_subset(&union(old)))
        };
        let routes = [(old == new, Route::None), (stays_within(1), Route::Registers), (stays_within(32), Route::Warp)];
        let shortest = routes.into_iter().find(|&(open, _)| open).map_or(Route::Shared, |(_, route)| route);
        prop_assert_eq!(conversion.route(), shortest);
        prop_assert_eq!(Conversion::between(&from, &from).route(), Route::None);
    }
}
