//! Parts a group into its structure, which is compiled, and what is passed to that.

use std::cmp::Reverse;

use indexmap::IndexSet;
use tegula::runtime::Scalar;

use super::symbols::{Symbol, Symbols};
use crate::definition::{Definition, Extent, Usage};
use crate::layout::{Layout, dense_strides};
use crate::plan::{Edge, Group, Kind, Plan, Role};
use crate::{DType, types};

/// All that a kernel's code depends on. It takes its buffers, its numbers, its sizes, and then a buffer for each stored
/// result.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub(super) buffers: Vec<Buffer>,
    pub(super) numbers: Vec<DType>,
    pub(super) sizes: usize,
    /// What the autoscheduler takes each size to be.
    pub(super) estimate: i64,
    pub(super) members: Vec<Member>,
}

/// An input in memory. Its axes are in the order of their strides.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Buffer {
    pub(super) dtype: DType,
    pub(super) rank: usize,
    /// Whether its last stride is 1.
    pub(super) is_packed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Member {
    pub(super) definition: &'static Definition,
    pub(super) role: Role,
    pub(super) sizes: Vec<Size>,
    /// Where each input is, and its shape.
    pub(super) inputs: Vec<(Source, Vec<Size>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Size {
    Fixed(i64),
    Parameter(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// An empty tensor, or one that is not read.
    Nothing,
    /// A number with these bits.
    Literal(u64),
    Number(usize),
    /// A buffer, and the input's axis for each of its own.
    Buffer(usize, Vec<usize>),
    /// A result of an earlier member, and the input's axis for each of its own that is not of size 1.
    Member(usize, usize, Vec<Option<usize>>),
}

pub(crate) enum Passed {
    Number(Scalar),
    Buffer(Edge),
}

pub(crate) struct Call {
    pub(crate) recipe: Recipe,
    pub(crate) passed: Vec<Passed>,
}

/// The sizes that the autoscheduler plans for: that of a lone loop, and that of any other. Real sizes are not used, so
/// that the code does not depend on which came first.
const LIKELY_LENGTH: i64 = 1 << 20;
const LIKELY_SIZE: i64 = 512;

impl Call {
    /// That of a group of definitions.
    pub(crate) fn of(plan: &Plan, group: &Group) -> Option<Self> {
        let applications = group.iter().map(|&(item, _)| plan.items[item].application()).collect::<Option<_>>()?;
        let (symbols, arrays, numbers, sizes) = Default::default();
        let mut draft = Draft { plan, group, applications, symbols, arrays, numbers, sizes };
        let sources: Vec<_> = (0..group.len()).map(|member| draft.add(member)).collect();
        draft.symbols.merge_loops();
        Some(draft.finish(sources))
    }
}

/// An input in memory, before any loops are merged.
struct Array {
    edge: Edge,
    symbols: Vec<Symbol>,
    is_irregular: bool,
}

struct Draft<'a> {
    plan: &'a Plan,
    group: &'a Group,
    applications: Vec<(&'static Definition, &'a [i64])>,
    symbols: Symbols,
    arrays: Vec<Array>,
    /// Items that are constants.
    numbers: IndexSet<usize>,
    sizes: IndexSet<Symbol>,
}

impl<'a> Draft<'a> {
    fn inputs(&self, member: usize) -> &'a [Edge] {
        &self.plan.items[self.group[member].0].inputs
    }

    fn symbol(&mut self, member: usize, extent: Extent) -> Symbol {
        let value = extent.value(self.applications[member].1, |input| &self.inputs(member)[input].layout.shape);
        self.symbols.add(member, extent, value)
    }

    fn all(&mut self, member: usize, extents: &[Extent]) -> Vec<Symbol> {
        extents.iter().map(|&extent| self.symbol(member, extent)).collect()
    }

    /// Those of a member's results, if it is a stage.
    fn shape(&mut self, member: usize) -> Option<Vec<Symbol>> {
        Some(self.all(member, &self.applications[member].0.outline.stage.as_ref()?.1))
    }

    /// Says what a member's loops are, and gives the source of each input.
    fn add(&mut self, member: usize) -> Vec<Source> {
        let outline = &self.applications[member].0.outline;
        for (loops, nest) in outline.boxes.iter().zip(&outline.nests) {
            let (loops, nest) = (self.all(member, loops), self.all(member, nest));
            loops.iter().filter(|_| outline.stage.is_none()).for_each(|&symbol| self.symbols.pin(symbol));
            self.symbols.boxes.push(loops);
            self.symbols.nests.push(nest);
        }
        self.all(member, &outline.pinned).into_iter().for_each(|symbol| self.symbols.pin(symbol));
        if let (Some(shape), (item, Role::Stored)) = (self.shape(member), self.group[member]) {
            let strides = dense_strides(&self.plan.items[item].results[0].1);
            self.symbols.arrays.push(shape.into_iter().zip(strides).collect());
        }
        outline.inputs.iter().enumerate().map(|(input, usage)| self.source(member, input, usage)).collect()
    }

    fn source(&mut self, member: usize, input: usize, usage: &Usage) -> Source {
        let edge = &self.inputs(member)[input];
        if !usage.is_read || edge.layout.is_empty() {
            return Source::Nothing;
        }
        let axes: Vec<_> =
            (0..edge.layout.shape.len()).map(|axis| self.symbol(member, Extent::Axis(input, axis))).collect();
        for &(axis, extent) in &usage.ties {
            let symbol = self.symbol(member, extent);
            self.symbols.tie(axes[axis], symbol);
        }
        if let Some(producer) = self.group.iter().position(|&(item, _)| item == edge.item) {
            let (places, shape) = self.plan.places(edge).zip(self.shape(producer)).expect("the edge can be fused");
            let moved = places.iter().zip(shape).filter_map(|(place, symbol)| Some((axes[(*place)?], symbol)));
            moved.for_each(|(here, there)| self.symbols.tie(here, there));
            return Source::Member(producer, edge.result, places);
        }
        match self.plan.items[edge.item].kind {
            Kind::Constant(value) if !usage.has_fill && is_special(value) => Source::Literal(value.bits()),
            Kind::Constant(_) if !usage.has_fill => Source::Number(self.numbers.insert_full(edge.item).0),
            _ => self.array(edge, &axes, usage),
        }
    }

    fn array(&mut self, edge: &Edge, symbols: &[Symbol], usage: &Usage) -> Source {
        let (strides, has_edges) = (&edge.layout.strides, usage.has_edges);
        let mut axes: Vec<usize> = (0..strides.len()).filter(|&axis| has_edges || strides[axis] != 0).collect();
        axes.sort_by_key(|&axis| Reverse(if strides[axis] == 0 { usize::MAX } else { strides[axis].unsigned_abs() }));
        let (edge, symbols) =
            (Edge { layout: edge.layout.permuted(&axes), ..*edge }, axes.iter().map(|&axis| symbols[axis]));
        // Ops that read one array in step share its loads, and so their sizes.
        let is_shareable = !usage.is_irregular && self.group.len() > 1;
        let same = self.arrays.iter().position(|array| is_shareable && !array.is_irregular && array.edge == edge);
        match same {
            Some(same) => symbols.zip(&self.arrays[same].symbols).for_each(|(a, &b)| self.symbols.tie(a, b)),
            None => {
                let symbols: Vec<Symbol> = symbols.collect();
                self.symbols.arrays.push(symbols.iter().copied().zip(edge.layout.strides.clone()).collect());
                self.arrays.push(Array { edge, symbols, is_irregular: usage.is_irregular });
            }
        }
        Source::Buffer(same.unwrap_or(self.arrays.len() - 1), axes)
    }

    /// The axes of an array that the kernel has.
    fn live_axes(&self, array: &Array) -> Vec<usize> {
        let is_merged = |axis: usize| array.edge.layout.shape[axis] > 1 && self.symbols.is_unit(array.symbols[axis]);
        (0..array.symbols.len()).filter(|&axis| !is_merged(axis)).collect()
    }

    fn size(&mut self, member: usize, extent: Extent) -> Size {
        let outline = &self.applications[member].0.outline;
        if !outline.pinned.contains(&extent) && !outline.boxes.iter().any(|loops| loops.contains(&extent)) {
            return Size::Fixed(0);
        }
        let symbol = self.symbol(member, extent);
        let facts = self.symbols.facts(symbol);
        match facts.is_fixed || facts.is_loop && facts.value == 1 && outline.stage.is_some() {
            true => Size::Fixed(facts.value),
            false => Size::Parameter(self.sizes.insert_full(self.symbols.root(symbol)).0),
        }
    }

    fn member(&mut self, member: usize, sources: Vec<Source>) -> Member {
        let ((definition, sizes), role) = (self.applications[member], self.group[member].1);
        let sizes = (0..sizes.len()).map(|position| self.size(member, Extent::Size(position))).collect();
        let input = |(input, mut source): (usize, Source)| {
            if let Source::Buffer(array, axes) = &mut source {
                *axes = self.live_axes(&self.arrays[*array]).into_iter().map(|live| axes[live]).collect();
            }
            let rank = self.inputs(member)[input].layout.shape.len();
            (source, (0..rank).map(|axis| self.size(member, Extent::Axis(input, axis))).collect())
        };
        Member { definition, role, sizes, inputs: sources.into_iter().enumerate().map(input).collect() }
    }

    /// What the kernel is given for an array.
    fn merged(&self, array: &Array) -> Edge {
        let axis =
            |axis: usize| (self.symbols.facts(array.symbols[axis]).value as usize, array.edge.layout.strides[axis]);
        let (shape, strides) = self.live_axes(array).into_iter().map(axis).unzip();
        Edge { layout: Layout { offset: array.edge.layout.offset, shape, strides }, ..array.edge }
    }

    /// What the kernel is given for each result of a stored member.
    fn outputs(&mut self, member: usize) -> Vec<Edge> {
        let (item, symbols) = (self.group[member].0, self.shape(member));
        let sizes = |symbols: Vec<Symbol>| symbols.into_iter().map(|symbol| self.symbols.facts(symbol).value as usize);
        let merged: Option<Vec<usize>> = symbols.map(|symbols| sizes(symbols).filter(|&size| size != 1).collect());
        let output = |(result, (_, own)): (usize, &(DType, Vec<usize>))| {
            let shape = merged.as_ref().unwrap_or(own).clone();
            Edge { item, result, layout: Layout { offset: 0, strides: dense_strides(&shape), shape } }
        };
        self.plan.items[item].results.iter().enumerate().map(output).collect()
    }

    fn finish(mut self, sources: Vec<Vec<Source>>) -> Call {
        let members = sources.into_iter().enumerate().map(|(member, sources)| self.member(member, sources)).collect();
        let stored = (0..self.group.len()).filter(|&member| self.group[member].1 == Role::Stored);
        let outputs: Vec<Edge> =
            stored.collect::<Vec<_>>().into_iter().flat_map(|member| self.outputs(member)).collect();
        let inputs: Vec<Edge> = self.arrays.iter().map(|array| self.merged(array)).collect();
        let buffer = |Edge { item, result, layout }: &Edge| Buffer {
            dtype: self.plan.items[*item].results[*result].0,
            rank: layout.shape.len(),
            is_packed: layout.strides.last() == Some(&1),
        };
        let constant =
            |&item: &usize| if let Kind::Constant(value) = self.plan.items[item].kind { Some(value) } else { None };
        let numbers: Vec<Scalar> = self.numbers.iter().filter_map(constant).collect();
        let sizes =
            self.sizes.iter().map(|&size| Scalar::from_bits(DType::Index, self.symbols.facts(size).value as u64));
        let recipe = Recipe {
            buffers: inputs.iter().map(buffer).collect(),
            numbers: numbers.iter().map(|number| number.dtype()).collect(),
            sizes: self.sizes.len(),
            estimate: if self.symbols.depth() > 1 { LIKELY_SIZE } else { LIKELY_LENGTH },
            members,
        };
        let scalars = numbers.into_iter().chain(sizes).map(Passed::Number);
        let passed =
            inputs.into_iter().map(Passed::Buffer).chain(scalars).chain(outputs.into_iter().map(Passed::Buffer));
        Call { recipe, passed: passed.collect() }
    }
}

/// Whether the e-graph has rules for a number. Such a one is compiled in, and any other is a parameter.
fn is_special(number: Scalar) -> bool {
    [0.0, 1.0, -1.0].contains(&types::real(number))
}
