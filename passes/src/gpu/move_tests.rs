//! Conversions, reductions and scans in random layouts, run as tiles and as threads.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::sample::select;
use tegula_dialects::gpu;
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{Ir, Registry};

use crate::layout::{Input, LANE_BITS, Layout, Matrix, Shape};

/// A kernel on tiles of two axes whose layouts are given.
struct Kernel {
    text: String,
    element: &'static str,
    names: usize,
}

fn tensor(layout: &Layout, element: &str) -> String {
    let sizes: String = layout.shape().sizes().iter().map(|size| format!("{size}x")).collect();
    let [registers, lanes, warps, _] = Input::ALL.map(|input| layout.bases(input).columns().collect::<Vec<_>>());
    format!("tensor<{sizes}{element}, #simt.layout<registers = {registers:?}, lanes = {lanes:?}, warps = {warps:?}>>")
}

impl Kernel {
    fn emit(&mut self, op: String) -> String {
        self.names += 1;
        writeln!(self.text, "%v{} = {op}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    /// The row-major pointers into `buffer`, and their type.
    fn pointers(&mut self, buffer: &str, layout: &Layout) -> (String, String) {
        let (ty, offsets) = (tensor(layout, &format!("!tile.ptr<{}>", self.element)), tensor(layout, "i32"));
        let (sizes, mut pointers) = (layout.shape().sizes(), self.emit(format!("tile.splat {buffer} : {ty}")));
        for axis in 0..sizes.len() {
            let thin =
                layout.collapsed(&(0..sizes.len()).map(|own| if own == axis { sizes[own] } else { 1 }).collect());
            let line = tensor(&thin.reshaped(&Shape::from_iter([sizes[axis]])).unwrap(), "i32");
            let (thin, range) = (tensor(&thin, "i32"), self.emit(format!("tile.range : {line}")));
            let stride =
                self.emit(format!("arith.constant dense<{}> : {line}", sizes[axis + 1..].iter().product::<u32>()));
            let steps = self.emit(format!("arith.muli {range}, {stride} : {line}"));
            let steps = self.emit(format!("tile.reshape {steps} : {line} to {thin}"));
            let steps = self.emit(format!("tile.broadcast {steps} : {thin} to {offsets}"));
            pointers = self.emit(format!("tile.offset {pointers}, {steps} : {ty}, {offsets}"));
        }
        (pointers, ty)
    }
}

/// Checks the kernel that loads a tile in `from`, and stores in `to` what the op that `op` writes for it gives.
fn check(element: &'static str, target: &str, [from, to]: [&Layout; 2], op: impl Fn(&str, &str, &str) -> String) {
    let buffers =
        ["in", "out"].map(|name| format!("%{name}: !tile.ptr<{element}> {{tile.divisibility = 16}}")).join(", ");
    let threads = 1 << from.threads().bits();
    let resources = format!("nvvm.reqntid = array<i32: {threads}, 1, 1>, tile.shared_bytes = 0");
    let mut kernel =
        Kernel { text: format!("func.func @kernel({buffers}) attributes {{{resources}}} {{\n"), element, names: 0 };
    let [(source, source_type), (result, result_type)] = [kernel.pointers("%in", from), kernel.pointers("%out", to)];
    let tile = kernel.emit(format!("tile.load {source} : {source_type}"));
    let tile = kernel.emit(op(&tile, &tensor(from, element), &tensor(to, element)));
    let text = format!("{}tile.store {tile}, {result} : {result_type}\nreturn\n}}", kernel.text);

    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    crate::register(&mut registry);
    let mut module = registry.parse(&text, "random.mlir").unwrap();
    let (bytes, passes) = (8 << from.shape().bits(), "simt-measure-accesses,simt-allocate-shared,simt-place-barriers");
    let expected = run(&module, bytes);
    registry.run(&format!("{passes},convert-tile-to-gpu{{target={target}}}"), &mut module).unwrap();
    assert!(run(&module, bytes) == expected, "{text}");
}

fn run(module: &Ir, bytes: usize) -> Vec<u8> {
    let mut machine = Machine::new(module);
    let contents = (0..bytes).map(|position| ((position * position).wrapping_mul(2_654_435_761) >> 13) as u8);
    let buffers = ["in", "out"].map(|name| machine.memory.import(name, contents.clone().collect()).unwrap());
    let (arguments, first) = (buffers.map(Datum::from), module.children().next().unwrap());
    match first.children().next() {
        Some(kernel) => gpu::launch(&mut machine, kernel, &arguments, [1; 3]).unwrap(),
        None => drop(machine.call(first, &arguments).unwrap()),
    }
    machine.memory.free(buffers[1]).unwrap()
}

/// Any layout of `shape` on `1 << warp_bits` warps, with `spare` more bits of copies than it must have at most.
fn layouts(shape: &Shape, warp_bits: u32, spare: u32) -> impl Strategy<Value = Layout> + use<> {
    let copies = (LANE_BITS + warp_bits).saturating_sub(shape.bits()) + spare;
    let (bases, shape) = (Matrix::identity(shape.bits()).beside(&Matrix::zero(copies)), shape.clone());
    Just(bases.columns().collect::<Vec<_>>()).prop_shuffle().prop_map(move |bases| {
        let mut bases = bases.into_iter();
        let [lanes, warps] = [LANE_BITS, warp_bits].map(|bits| bases.by_ref().take(bits as usize).collect());
        Layout::distributed(shape.clone(), bases.filter(|&basis| basis != 0).collect(), lanes, warps)
    })
}

/// Two layouts of one shape. With one warp, which is common, every conversion can be made by shuffles.
fn pairs() -> impl Strategy<Value = [Layout; 2]> {
    let size = || prop_oneof![1 => 1..=24u32, 3 => (0..=5u32).prop_map(|bits| 1 << bits)];
    (size(), size(), select(&[0, 0, 1, 2, 3][..]), 0..2u32).prop_flat_map(|(rows, columns, warp_bits, spare)| {
        [(); 2].map(|()| layouts(&Shape::from_iter([rows, columns]), warp_bits, spare))
    })
}

const ELEMENTS: &[&str] = &["i8", "i16", "i32", "i64"];
const TARGETS: &[&str] = &["sm_80", "sm_90"];

fn convert(tile: &str, from: &str, to: &str) -> String {
    format!("simt.convert {tile} : {from} to {to}")
}

/// A combiner that is one well-known op, or that is not: `(a + 1) * (b + 1) - 1`, or the first of the two that is odd.
fn combiner(name: &str, ty: &str) -> String {
    let body = match name {
        "product" => {
            format!("%p = arith.muli %a, %b : {ty}  %s = arith.addi %a, %b : {ty}  %c = arith.addi %p, %s : {ty}")
        }
        "first" => format!("%odd = arith.trunci %a : {ty} to i1  %c = arith.select %odd, %a, %b : {ty}"),
        _ => format!("%c = arith.{name} %a, %b : {ty}"),
    };
    format!("(%a, %b) {{ {body}  tile.yield %c : {ty} }}")
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 32, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn a_conversion_keeps_every_element([from, to] in pairs(), element in select(ELEMENTS), target in select(TARGETS)) {
        check(element, target, [&from, &to], convert);
    }

    #[test]
    fn a_reduction_combines_every_element_once(
        [from, _] in pairs(), axis in 0..2usize, element in select(ELEMENTS),
        name in select(&["addi", "xori", "maxsi", "minui", "product"][..]),
    ) {
        check(element, "sm_80", [&from, &from.without(axis)], |tile, from, to| {
            format!("tile.reduce {tile} axis {axis} : {from} to {to} {}", combiner(name, element))
        });
    }

    #[test]
    fn a_scan_combines_in_order(
        [layout, _] in pairs(), axis in 0..2usize, element in select(ELEMENTS), direction in select(&["", "reverse"][..]),
        name in select(&["addi", "maxui", "product", "first"][..]),
    ) {
        check(element, "sm_80", [&layout, &layout], |tile, ty, _| {
            format!("tile.scan {tile} axis {axis} {direction} : {ty} {}", combiner(name, element))
        });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::with_cases(3) })]

    #[test]
    fn a_large_conversion_passes_in_rounds([from, to] in [(); 2].map(|()| layouts(&Shape::from_iter([128, 128]), 3, 0))) {
        check("i64", "sm_90", [&from, &to], convert);
    }
}

#[test]
fn fragments_pass_as_matrices() {
    let (shape, bases) = (Shape::from_iter([32, 32]), |bases: &[u32]| bases.iter().copied().collect::<Matrix>());
    let fragments =
        Layout::distributed(shape.clone(), bases(&[1, 256, 8, 16]), bases(&[2, 4, 32, 64, 128]), bases(&[512]));
    for element in ELEMENTS {
        for lines in [Layout::blocked(&shape, &[1, 0], &[1, 8], 2), Layout::blocked(&shape, &[0, 1], &[8, 1], 2)] {
            check(element, "sm_90", [&fragments, &lines], convert);
            check(element, "sm_90", [&lines, &fragments], convert);
        }
    }
}
