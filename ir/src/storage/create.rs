//! Making ops from their parts.

use smallvec::SmallVec;

use super::{Block, Definition, Ir, Mapping, Op, OpData, Region, Structure, Value, ValueData};
use crate::{Attr, Location, Name, OpInfo, Traits, Type, attribute};

/// The parts of an op that is about to be made, for code that handles ops of any kind. Code that knows the kind
/// passes the op's own struct to [`Builder::build`](crate::Builder::build).
#[derive(Clone)]
#[non_exhaustive]
pub struct OpState {
    /// The declaration.
    pub info: &'static OpInfo,
    /// The operands.
    pub operands: SmallVec<[Value; 4]>,
    /// The types of the results.
    pub results: SmallVec<[Type; 2]>,
    /// The regions, which no other op may hold.
    pub regions: SmallVec<[Region; 4]>,
    /// The blocks that the op may jump to.
    pub successors: SmallVec<[Block; 4]>,
    pub(crate) attrs: Vec<(Name, Attr)>,
}

impl OpState {
    /// An op of this kind with no parts yet.
    pub fn new(info: &'static OpInfo) -> Self {
        let (operands, results, regions, successors, attrs) = Default::default();
        Self { info, operands, results, regions, successors, attrs }
    }

    /// Sets or removes an attribute.
    pub fn set_attr(&mut self, name: impl Into<Name>, value: impl Into<Option<Attr>>) {
        attribute::assign(&mut self.attrs, name.into(), value.into());
    }
}

impl Ir {
    /// The parts of an op, without its regions: a start for making one like it.
    pub fn state(&self, op: Op) -> OpState {
        OpState {
            info: self.info(op),
            operands: self.operands(op).into(),
            results: self.results(op).map(|value| self.ty(value)).collect(),
            regions: SmallVec::new(),
            successors: self.successors(op).into(),
            attrs: self.attrs(op).to_vec(),
        }
    }

    /// Makes an op that is in no block yet. An isolated op takes its regions into an IR of its own.
    pub(crate) fn create(&mut self, mut state: OpState, location: Location) -> Op {
        if !state.info.has(Traits::Isolated) {
            return self.allocate(state, location);
        }
        let mut nested = Ir::empty();
        for region in &mut state.regions {
            let copy = nested.import_region(self, *region, &mut Mapping::default());
            self.erase_region(std::mem::replace(region, copy));
        }
        self.adopt(nested.with_root(state, location))
    }

    /// Finishes an IR by making the op that holds all its regions.
    pub(crate) fn with_root(mut self, state: OpState, location: Location) -> Ir {
        self.root = Some(self.allocate(state, location));
        self
    }

    /// Makes the link to an isolated op.
    pub(crate) fn adopt(&mut self, nested: Ir) -> Op {
        let op = self.allocate(OpState::new(nested.info(nested.root())), Location::Unknown);
        self.ops[op].nested = Some(Box::new(nested));
        self.has_adopted = true;
        op
    }

    fn allocate(&mut self, state: OpState, location: Location) -> Op {
        let OpState { info, operands, results, regions, successors, attrs } = state;
        let first_result = self.value_capacity() as u32;
        let has_structure = !regions.is_empty() || !successors.is_empty();
        let op = self.ops.push(OpData {
            info,
            location,
            parent: None,
            previous: None,
            next: None,
            order: 0,
            operands: 0..0,
            results: first_result..first_result + results.len() as u32,
            attrs,
            structure: has_structure.then(|| Box::new(Structure { regions: regions.clone(), successors })),
            nested: None,
        });
        for (position, ty) in results.into_iter().enumerate() {
            self.values.push(ValueData { ty, definition: Definition::Result(op, position as u32), first_use: None });
        }
        for region in regions {
            let owner = self.regions[region].parent.replace(op);
            assert!(owner.is_none(), "`{}` was given a region that another op holds: take it first", info.name());
        }
        self.attach_operands(op, &operands);
        op
    }
}
