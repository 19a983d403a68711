//! The IR in memory: arenas of ops, blocks, regions and values, reached through 32-bit `Copy` handles.
//!
//! Each isolated op (a module, a function) owns an [`Ir`] of its own, whose [root](Ir::root) is that op. The `Ir`
//! around it holds only a link, which [`Ir::nested`] follows. No value crosses that boundary, so passes can work on
//! different functions at once with plain `&mut`.
//!
//! ```text
//! Ir (root: module) ── op ──► Ir (root: func @f): its regions, blocks, ops and values
//!                   └─ op ──► Ir (root: func @g)
//! ```
//!
//! A slot is never used twice, so a handle to something erased is always caught.

mod blocks;
mod clone;
mod create;
mod edit;
mod query;
mod uses;

use std::any::Any;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut, Range};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::blocks::Point;
pub use self::clone::Mapping;
pub use self::create::OpState;
pub use self::uses::Use;
use crate::text::Resources;
use crate::{Attr, Location, Name, OpInfo, Type};

/// A larger IR is not trimmed: the pages that it has to spare were never touched, and so cost nothing.
const TRIMMED_OPS: usize = 4096;

trait Handle: Copy + fmt::Debug {
    fn at(index: usize) -> Self;
    fn slot(self) -> usize;
}

macro_rules! handles {
    ($($(#[$doc:meta])* $visibility:vis $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(NonZeroU32);

        impl $name {
            /// A small number that no other handle of this kind has in the same [`Ir`], for indexing side tables.
            #[inline]
            $visibility fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl Handle for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(u32::try_from(index + 1).ok().and_then(NonZeroU32::new).expect("an arena has 2^32 slots"))
            }

            #[inline]
            fn slot(self) -> usize {
                self.index()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), self.index())
            }
        }
    )*};
}

handles! {
    /// An operation.
    pub Op;
    /// A list of ops, with arguments.
    pub Block;
    /// A list of blocks that an op holds.
    pub Region;
    /// A result of an op, or an argument of a block.
    pub Value;
    /// One operand of one op.
    Operand;
}

/// The results of an op. It borrows nothing, so the IR can change while it is in use.
#[derive(Clone, Debug)]
pub struct Results(Range<u32>);

impl Results {
    /// The result at `position`.
    pub fn get(&self, position: usize) -> Option<Value> {
        self.clone().nth(position)
    }

    /// The results as a list.
    pub fn to_vec(&self) -> Vec<Value> {
        self.clone().collect()
    }
}

impl Iterator for Results {
    type Item = Value;

    #[inline]
    fn next(&mut self) -> Option<Value> {
        self.0.next().map(|index| Value::at(index as usize))
    }

    fn nth(&mut self, skipped: usize) -> Option<Value> {
        self.0.nth(skipped).map(|index| Value::at(index as usize))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Results {}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// The op's result at this position.
    Result(Op, u32),
    /// The block's argument at this position.
    Argument(Block, u32),
}

#[derive(Clone)]
struct Arena<H, T> {
    slots: Vec<Option<T>>,
    handle: std::marker::PhantomData<H>,
}

impl<H: Handle, T> Arena<H, T> {
    fn new() -> Self {
        Self { slots: Vec::new(), handle: std::marker::PhantomData }
    }

    fn push(&mut self, item: T) -> H {
        self.slots.push(Some(item));
        H::at(self.slots.len() - 1)
    }

    fn remove(&mut self, handle: H) -> T {
        self.slots.get_mut(handle.slot()).and_then(Option::take).unwrap_or_else(|| stale(handle))
    }

    #[inline]
    fn get(&self, handle: H) -> Option<&T> {
        self.slots.get(handle.slot())?.as_ref()
    }
}

#[cold]
#[track_caller]
fn stale(handle: impl fmt::Debug) -> ! {
    panic!("stale handle: {handle:?} was erased, or belongs to another function's IR")
}

impl<H: Handle, T> Index<H> for Arena<H, T> {
    type Output = T;

    #[inline]
    fn index(&self, handle: H) -> &T {
        self.get(handle).unwrap_or_else(|| stale(handle))
    }
}

impl<H: Handle, T> IndexMut<H> for Arena<H, T> {
    #[inline]
    fn index_mut(&mut self, handle: H) -> &mut T {
        self.slots.get_mut(handle.slot()).and_then(Option::as_mut).unwrap_or_else(|| stale(handle))
    }
}

#[derive(Clone)]
struct OpData {
    info: &'static OpInfo,
    location: Location,
    parent: Option<Block>,
    previous: Option<Op>,
    next: Option<Op>,
    /// Increases along a block, so that two ops' order is known at once.
    order: u64,
    operands: Range<u32>,
    results: Range<u32>,
    /// Sorted by name.
    attrs: Vec<(Name, Attr)>,
    structure: Option<Box<Structure>>,
    nested: Option<Box<Ir>>,
}

/// What only control-flow ops have.
#[derive(Clone, Default)]
struct Structure {
    regions: SmallVec<[Region; 4]>,
    successors: SmallVec<[Block; 4]>,
}

#[derive(Clone, Default)]
struct BlockData {
    parent: Option<Region>,
    arguments: SmallVec<[Value; 4]>,
    first: Option<Op>,
    last: Option<Op>,
}

#[derive(Clone, Default)]
struct RegionData {
    parent: Option<Op>,
    blocks: SmallVec<[Block; 4]>,
}

#[derive(Clone)]
struct ValueData {
    ty: Type,
    definition: Definition,
    first_use: Option<Operand>,
}

/// An operand's place in the list of its value's uses.
#[derive(Clone, Copy)]
struct UseLink {
    owner: Op,
    previous: Option<Operand>,
    next: Option<Operand>,
}

/// One isolated op and all that it holds.
#[derive(Clone)]
pub struct Ir {
    root: Option<Op>,
    ops: Arena<Op, OpData>,
    blocks: Arena<Block, BlockData>,
    regions: Arena<Region, RegionData>,
    values: Arena<Value, ValueData>,
    /// Every op's operands, in runs, so that they can be lent as slices. `links` is parallel to it.
    operands: Vec<Value>,
    links: Vec<UseLink>,
    /// The ops that edits may have given a new chance to be rewritten, while a driver is listening.
    journal: Option<Vec<Op>>,
    analyses: Analyses,
    /// Whether an isolated op has ever been put inside.
    has_adopted: bool,
    /// The few block arguments that were given a location.
    argument_locations: FxHashMap<Value, Location>,
    /// The `{-# ... #-}` section of the file that this IR is the whole of.
    pub(crate) resources: Option<Arc<Resources>>,
}

/// A fact about an [`Ir`] that is worth keeping until the IR changes.
pub trait Analysis: Any + Send + Sync {
    /// Works the fact out.
    fn compute(ir: &Ir) -> Self;
}

#[derive(Default)]
struct Analyses(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Clone for Analyses {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Ir {
    /// An arena that is waiting for its root.
    pub(crate) fn empty() -> Self {
        Self {
            root: None,
            ops: Arena::new(),
            blocks: Arena::new(),
            regions: Arena::new(),
            values: Arena::new(),
            operands: Vec::new(),
            links: Vec::new(),
            journal: None,
            analyses: Analyses::default(),
            has_adopted: false,
            argument_locations: FxHashMap::default(),
            resources: None,
        }
    }

    /// The analysis of the IR as it is now. It is computed once, and again after any edit.
    pub fn analysis<A: Analysis>(&self) -> Arc<A> {
        let cache = || self.analyses.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cache().iter().find(|analysis| analysis.is::<A>()).cloned();
        known.and_then(|analysis| analysis.downcast().ok()).unwrap_or_else(|| {
            let analysis = Arc::new(A::compute(self));
            cache().push(analysis.clone());
            analysis
        })
    }

    /// Every edit calls this, naming the op that it affects, if any.
    #[inline]
    fn touch(&mut self, op: Option<Op>) {
        self.analyses.0.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
        if let Some(journal) = &mut self.journal {
            journal.extend(op);
        }
    }

    /// Gives up the room that the arenas have to spare, which adds up across many small functions.
    pub(crate) fn trim(&mut self) {
        // An allocator may take `shrink_to_fit` as a hint, and do nothing.
        fn exact<T>(list: &mut Vec<T>) {
            let mut moved = Vec::with_capacity(list.len());
            moved.append(list);
            *list = moved;
        }
        if self.op_capacity() <= TRIMMED_OPS {
            exact(&mut self.ops.slots);
            exact(&mut self.blocks.slots);
            exact(&mut self.regions.slots);
            exact(&mut self.values.slots);
            exact(&mut self.links);
        }
    }

    /// Starts or stops the journal, and gives what it held.
    pub(crate) fn swap_journal(&mut self, journal: Option<Vec<Op>>) -> Option<Vec<Op>> {
        std::mem::replace(&mut self.journal, journal)
    }

    /// One more than the largest [`Op::index`].
    pub fn op_capacity(&self) -> usize {
        self.ops.slots.len()
    }

    /// One more than the largest [`Value::index`].
    pub fn value_capacity(&self) -> usize {
        self.values.slots.len()
    }

    /// One more than the largest [`Block::index`].
    pub fn block_capacity(&self) -> usize {
        self.blocks.slots.len()
    }
}

fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
