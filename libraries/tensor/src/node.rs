//! The record of what has been asked for: a graph of nodes, each of which is data or the work that will give some.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tegula::ir::limits::recurse;
use tegula::runtime::Scalar;
use tegula::runtime::program::Memory;

use crate::definition::Definition;
use crate::layout::Layout;
use crate::tile::Launch;
use crate::{DType, Device, lock};

/// One or more arrays. Their values never change, unless the node is [lent](Self::loans).
pub(crate) struct Node {
    pub(crate) device: Device,
    /// The type and the shape of each.
    pub(crate) results: Vec<(DType, Vec<usize>)>,
    /// Whether it depends on an input of a trace, and so has no value.
    pub(crate) is_symbolic: bool,
    /// The longest chain of pending work that it ended when it was made.
    depth: usize,
    /// How many tensors view it. What a user still holds is kept when it is computed, and not fused away.
    pub(crate) holders: AtomicUsize,
    /// How many others may write its memory.
    pub(crate) loans: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Clone)]
pub(crate) enum State {
    /// The memory of each result.
    Ready(Vec<Memory>),
    /// One number. If it `is_arbitrary`, any other will do.
    Constant {
        value: Scalar,
        is_arbitrary: bool,
    },
    /// An input of a trace.
    Placeholder,
    Pending(Arc<Work>),
}

pub(crate) struct Work {
    pub(crate) task: Task,
    pub(crate) inputs: Vec<View>,
}

#[derive(Clone)]
pub(crate) enum Task {
    /// A definition, with the values of its `index` parameters.
    Apply(&'static Definition, Vec<i64>),
    /// A user's tile kernel.
    Launch(Arc<Launch>),
}

/// Some elements of one result of a node. Pending work gives each result in row-major order.
#[derive(Clone)]
pub(crate) struct View {
    pub(crate) node: Arc<Node>,
    pub(crate) result: usize,
    pub(crate) layout: Layout,
}

impl Node {
    pub(crate) fn new(device: Device, results: Vec<(DType, Vec<usize>)>, state: State) -> Arc<Self> {
        let (mut is_symbolic, mut depth) = (matches!(state, State::Placeholder), 0);
        if let State::Pending(work) = &state {
            is_symbolic = work.inputs.iter().any(|input| input.node.is_symbolic);
            depth = 1 + work.inputs.iter().map(|input| input.node.depth()).max().unwrap_or(0);
        }
        let (holders, loans) = Default::default();
        Arc::new(Self { device, results, is_symbolic, depth, holders, loans, state: state.into() })
    }

    pub(crate) fn state(&self) -> State {
        lock(&self.state).clone()
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(*lock(&self.state), State::Pending(_))
    }

    pub(crate) fn is_held(&self) -> bool {
        self.holders.load(Relaxed) > 0
    }

    pub(crate) fn is_lent(&self) -> bool {
        self.loans.load(Relaxed) > 0
    }

    /// Whether it has been computed, and no program has its memory too.
    pub(crate) fn has_own_memory(&self) -> bool {
        matches!(&*lock(&self.state), State::Ready(results) if results.iter().all(Memory::is_unique))
    }

    pub(crate) fn depth(&self) -> usize {
        if self.is_pending() { self.depth } else { 0 }
    }

    /// Keeps its results, and lets go of what they were made from. If two threads have computed it, the first wins.
    pub(crate) fn finish(&self, results: Vec<Memory>) {
        let mut state = lock(&self.state);
        let work = matches!(*state, State::Pending(_)).then(|| std::mem::replace(&mut *state, State::Ready(results)));
        // Freeing borrowed memory runs its owner's code, which must find nothing locked.
        drop(state);
        drop(work);
    }

    /// Each of its results, whole.
    pub(crate) fn views(self: &Arc<Self>) -> impl Iterator<Item = View> {
        let view = |(result, (_, shape)): (usize, &(DType, Vec<usize>))| View {
            node: self.clone(),
            result,
            layout: Layout::dense(shape),
        };
        self.results.iter().enumerate().map(view)
    }
}

// A trace can be a chain of any length.
impl Drop for Work {
    fn drop(&mut self) {
        recurse(|| self.inputs.clear());
    }
}

impl View {
    /// The view of a new node with one result.
    pub(crate) fn of(device: Device, dtype: DType, layout: Layout, state: State) -> Self {
        Self { node: Node::new(device, vec![(dtype, vec![layout.end()])], state), result: 0, layout }
    }

    pub(crate) fn constant(device: Device, value: Scalar, shape: &[usize]) -> Self {
        Self::of(device, value.dtype(), Layout::uniform(shape), State::Constant { value, is_arbitrary: false })
    }

    pub(crate) fn zeros(device: Device, dtype: DType, shape: &[usize]) -> Self {
        Self::constant(device, Scalar::from_bits(dtype, 0), shape)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.node.results[self.result].0
    }

    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { node: self.node.clone(), result: self.result, layout }
    }

    /// The number that all its elements are, if that is known.
    pub(crate) fn as_constant(&self) -> Option<Scalar> {
        if let State::Constant { value, .. } = *lock(&self.node.state) { Some(value) } else { None }
    }

    pub(crate) fn memory(&self) -> Option<Memory> {
        if let State::Ready(results) = &*lock(&self.node.state) { Some(results[self.result].clone()) } else { None }
    }

    /// Whether it is all of its result, in order.
    pub(crate) fn is_whole(&self) -> bool {
        let count: usize = self.node.results[self.result].1.iter().product();
        self.layout.offset == 0 && self.layout.is_contiguous() && self.layout.count() == count
    }
}
