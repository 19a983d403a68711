//! Finds offsets that may wrap at 32 bits on their way into a buffer that is larger than that.
//!
//! The kernel is specialised to one launch, which gives its integers ranges. With 3,000,000 programs:
//!
//! ```text
//! %start = muli %id, 1024 : i32      up to 3,071,998,976, so it wraps
//! %wide  = extsi %start : i64        which widening does not undo
//! %wide  = muli (extsi %id), 1024    whereas this is sound, and so is adding a small i32 to it
//! ```

use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::tile;
use tegula_ir::limits::TILE_ELEMENTS;
use tegula_ir::{Builder, Counter, Diagnostic, Folded, Ir, Op, Point, Result, Traits, Type, Value};
use tegula_passes::analysis::{Lattice, Solution};

use super::counters::{self, range};
use super::sources::Sources;

/// The most elements that an `i32` reaches.
const REACH: u64 = 1 << 31;

pub(super) fn check(kernel: &Ir, position: usize, bytes: u64, scalars: &[Option<i64>], grid: [u32; 3]) -> Result {
    if bytes <= REACH || grid.contains(&0) {
        return Ok(());
    }
    let kernel = &specialise(kernel.clone(), scalars, grid);
    let (sources, wraps) = (Sources::new(kernel), Solution::<Wrap>::new(kernel));
    for op in kernel.all_ops() {
        let Some((buffer, element, offsets)) = addressing(kernel, op) else { continue };
        let elements = bytes / element.bytes().unwrap_or(1) as u64;
        let cause = offsets.iter().find_map(|&offset| wraps.of(offset)?.cause);
        if let Some(cause) = cause.filter(|_| elements > REACH && sources.may_be(buffer, position)) {
            let message =
                format!("an array of {elements} elements is too large for this offset, which may overflow 32 bits");
            let error = Diagnostic::new(message).at(kernel.location(cause));
            return Err(error.help("compute it in 64 bits, as in `tl.program_id(0).to(tl.int64) * BLOCK`"));
        }
    }
    Ok(())
}

/// Puts in what is known of one launch.
fn specialise(mut kernel: Ir, scalars: &[Option<i64>], grid: [u32; 3]) -> Ir {
    let Some(entry) = kernel.function_body().map(|body| kernel.entry(body)) else { return kernel };
    let b = &mut Builder::new(&mut kernel, Point::Start(entry), Default::default());
    for (parameter, &number) in b.arguments(entry).to_vec().into_iter().zip(scalars) {
        if let Some(number) = number.filter(|_| b.ty(parameter).is_int_or_index()) {
            let constant = b.int(b.ty(parameter), number);
            b.replace_uses(parameter, constant);
        }
    }
    let (ids, counts) = (b.all::<tile::ProgramId>(), b.all::<tile::NumPrograms>());
    let axes = [0, 1, 2].map(|axis| {
        let [count, last] = [0, 1].map(|less| b.int(Type::I32, i64::from(grid[axis]) - less));
        let id = b.value(tile::ProgramId { axis });
        (b.minsi(id, last), count)
    });
    for op in ids.into_iter().chain(counts) {
        let id = b.get::<tile::ProgramId>(op).map(|id| axes[id.axis].0);
        let known = id.or_else(|| b.get::<tile::NumPrograms>(op).map(|count| axes[count.axis].1));
        b.replace(op, known.as_slice());
    }
    counters::bound(&mut kernel);
    kernel
}

/// The buffer in which `op` finds places, the type of its elements, and the integers that say where.
fn addressing(ir: &Ir, op: Op) -> Option<(Value, Type, Vec<Value>)> {
    let (buffer, offsets) = None
        .or_else(|| ir.get(op).map(|tile::Offset { pointer, offset }| (pointer, vec![offset])))
        .or_else(|| ir.get(op).map(|tile::View { base, shape, strides, .. }| (base, [shape, strides].concat())))
        .or_else(|| ir.get(op).map(|tile::Read { view, offsets, .. }| (view, offsets)))
        .or_else(|| ir.get(op).map(|tile::Write { view, offsets, .. }| (view, offsets)))?;
    let ty = ir.ty(buffer);
    Some((buffer, tile::pointee(ty.element()).or(tile::viewed(ty).map(|(element, _)| element))?, offsets))
}

/// What is known of how an integer came about.
#[derive(Clone, Copy, Default, PartialEq)]
struct Wrap {
    /// The first op that may have wrapped on the way.
    cause: Option<Op>,
    /// Whether it was read from memory, and has at most been added to. Nothing is known of its range, but an index that
    /// was chosen to fit in 32 bits is taken to fit with its neighbours. Scaling it is another matter.
    is_loaded: bool,
}

impl Lattice for Wrap {
    fn unknown(_: &Ir, _: Value) -> Self {
        Self::default()
    }

    fn transfer(ir: &Ir, op: Op, result: Value, operands: &[&Self]) -> Self {
        let element = ir.ty(result).element();
        if !element.is_int() || element == Type::I1 || !ir.has(op, Traits::NoEffects) {
            return Self { cause: None, is_loaded: element == Type::I32 };
        }
        let is_small = |&value: &Value| range(ir, value).iter().all(|end| end.abs() <= TILE_ELEMENTS as i128);
        let is_neighbour =
            (ir.is::<arith::AddI>(op) || ir.is::<arith::SubI>(op)) && ir.operands(op).iter().any(is_small);
        let is_loaded = operands.iter().any(|it| it.is_loaded) && (is_neighbour || !ir.has(op, Traits::Elementwise));
        let own = || (element == Type::I32 && !is_loaded && may_wrap(ir, op)).then_some(op);
        Self { cause: operands.iter().find_map(|operand| operand.cause).or_else(own), is_loaded }
    }

    fn join(&self, other: &Self) -> Self {
        let cause = self.cause.into_iter().chain(other.cause).min_by_key(|op| op.index());
        Self { cause, is_loaded: self.is_loaded && other.is_loaded }
    }

    fn counter(_: &Ir, counter: &Counter, known: &dyn Fn(Value) -> Self) -> Self {
        let of = |bound: &Folded| if let &Folded::Value(value) = bound { known(value) } else { Self::default() };
        let (lower, upper) = (of(&counter.lower), of(&counter.upper));
        Self { is_loaded: lower.is_loaded || upper.is_loaded, ..lower.join(&upper).join(&of(&counter.step)) }
    }
}

/// Whether the exact result of `op` may not fit in an `i32`.
fn may_wrap(ir: &Ir, op: Op) -> bool {
    let exact: fn(i128, i128) -> i128 = match () {
        () if ir.is::<arith::AddI>(op) => |x, y| x + y,
        () if ir.is::<arith::SubI>(op) => |x, y| x - y,
        () if ir.is::<arith::MulI>(op) => |x, y| x * y,
        () if ir.is::<arith::ShLI>(op) => |x, y| x << y.clamp(0, 32),
        () if ir.is::<arith::TruncI>(op) => |x, _| x,
        () => return false,
    };
    let operands = ir.operands(op);
    let (first, last) = (range(ir, operands[0]), range(ir, operands[operands.len() - 1]));
    first.iter().any(|&x| last.iter().any(|&y| i32::try_from(exact(x, y)).is_err()))
}

#[cfg(test)]
mod tests {
    use crate::Entry;
    use crate::accesses::Accesses;

    /// The line that is blamed if `%x` has so many bytes, and `body` makes `%at` from `%id` and `%n`.
    fn blamed(body: &str, bytes: u64, n: i64, programs: u32) -> Option<u32> {
        let text = format!(
            "func.func @f(%x: !tile.ptr<i16>, %small: !tile.ptr<i16>, %n: i32) {{ %id = tile.program_id 0
               {body}
               %place = tile.offset %x, %at : !tile.ptr<i16>, i64
               %square = arith.muli %id, %id : i32
               %other = tile.offset %small, %square : !tile.ptr<i16>, i32
               %value = tile.load %place : !tile.ptr<i16>
               tile.store %value, %other : !tile.ptr<i16>
               return
             }}"
        );
        let registry = crate::standard();
        let mut module = registry.parse(&text, "test.mlir").unwrap();
        let entry = Entry::select(&registry, &mut module, None).unwrap();
        let checked =
            Accesses::of(&module, &entry).unwrap().check_offsets(0, bytes, &[None, None, Some(n)], [programs, 1, 1]);
        checked.err().map(|error| error.location().position().unwrap().line)
    }

    const LATE: &str = "%start = arith.muli %id, %n : i32\n%at = arith.extsi %start : i32 to i64";

    #[test]
    fn an_offset_is_refused_from_the_first_program_at_which_it_wraps() {
        assert_eq!(blamed(LATE, 1 << 33, 1024, 1 << 21), None);
        assert_eq!(blamed(LATE, 1 << 33, 1024, (1 << 21) + 1), Some(2));
        assert_eq!(blamed(LATE, 1 << 33, -1024, (1 << 21) + 2), Some(2));
    }

    #[test]
    fn a_buffer_that_32_bits_reach_is_never_refused() {
        assert_eq!(blamed(LATE, 1 << 32, 1024, 1 << 30), None);
        assert_eq!(blamed(LATE, (1 << 32) + 2, 1024, 1 << 30), Some(2));
    }

    #[test]
    fn widening_first_is_sound_until_it_is_undone() {
        let early =
            "%0 = arith.extsi %id : i32 to i64\n%1 = arith.extsi %n : i32 to i64\n%at = arith.muli %0, %1 : i64";
        assert_eq!(blamed(early, 1 << 40, 1024, 1 << 29), None);
        let undone =
            early.replace("%at", "%2") + "\n%3 = arith.trunci %2 : i64 to i32\n%at = arith.extsi %3 : i32 to i64";
        assert_eq!([1 << 21, 1 << 29].map(|programs| blamed(&undone, 1 << 40, 1024, programs)), [None, Some(5)]);
    }

    #[test]
    fn what_a_loop_carries_is_refused_only_if_it_can_grow_too_far() {
        let counted = "%zero = arith.constant 0 : i32
            %one = arith.constant 1 : i32
            %end = scf.for %i = %zero to %id step %one iter_args(%sum = %zero) -> i32 : i32 {
              %next = arith.addi %sum, %n : i32
              scf.yield %next : i32
            }
            %at = arith.extsi %end : i32 to i64";
        assert_eq!([8, 9].map(|programs| blamed(counted, 1 << 33, 1 << 28, programs)), [None, Some(5)]);
        let tested = "%end = scf.while (%i = %id) : (i32) -> i32 {
              %goes_on = arith.cmpi slt, %i, %n : i32
              scf.condition(%goes_on) %i : i32
            } do { ^bb0(%i: i32):
              %next = arith.addi %i, %n : i32
              scf.yield %next : i32
            }
            %at = arith.extsi %end : i32 to i64";
        assert_eq!([1 << 29, 3 << 29].map(|n| blamed(tested, 1 << 33, n, 4)), [None, Some(6)]);
    }

    #[test]
    fn a_loaded_index_may_be_moved_a_little_but_not_scaled() {
        let moved = "%table = tile.cast %small : !tile.ptr<i16> to !tile.ptr<i32>
            %index = tile.load %table : !tile.ptr<i32>
            %moved = arith.subi %index, %n : i32
            %at = arith.extsi %moved : i32 to i64";
        assert_eq!([1, 1 << 30].map(|n| blamed(moved, 1 << 33, n, 4)), [None, Some(4)]);
        assert_eq!(blamed(&moved.replace("subi", "muli"), 1 << 33, 64, 4), Some(4));
    }
}
