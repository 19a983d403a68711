//! Which memrefs may share memory.
//!
//! Each memref is traced through views to its [`Origin`]. The parameters of a function that nothing calls are distinct,
//! unless it has `tile.may_alias`. For any other function the calls decide:
//!
//! ```text
//! call @f(%a, %b, %view_of_a)      the first and third parameters of @f may overlap, and the second is distinct
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::memref::{Alloc, Alloca, GetGlobal};
use tegula_dialects::tile;
use tegula_ir::{Analysis, Attr, Definition, Ir, Name, Op, Traits, Type, TypeKind, Value};

/// The memory that a memref is a view of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Parameter(usize),
    Allocation(Op),
    Global(Name),
    Unknown,
}

pub(crate) fn is_buffer(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. })
}

pub(crate) fn is_allocation(ir: &Ir, op: Op) -> bool {
    ir.is::<Alloc>(op) || ir.is::<Alloca>(op)
}

/// The one memref that `view` is made from by a pure op.
pub(crate) fn viewed(ir: &Ir, view: Value) -> Option<Value> {
    let op = ir.defining_op(view).filter(|&op| ir.has(op, Traits::Pure) && ir.regions(op).is_empty())?;
    let mut sources = ir.operands(op).iter().copied().filter(|&operand| is_buffer(ir.ty(operand)));
    sources.next().filter(|_| sources.next().is_none())
}

impl Origin {
    pub(crate) fn of(ir: &Ir, memref: Value) -> Self {
        // Code that cannot be reached may define a view by itself.
        let chain = std::iter::successors(Some(memref), |&view| viewed(ir, view)).take(ir.value_capacity());
        let entry = ir.function_body().map(|body| ir.entry(body));
        match ir.definition(chain.last().unwrap_or(memref)) {
            Definition::Argument(block, position) if Some(block) == entry => Self::Parameter(position as usize),
            Definition::Result(op, _) if is_allocation(ir, op) => Self::Allocation(op),
            Definition::Result(op, _)
                if let Some(&[name]) = ir.get::<GetGlobal>(op).as_ref().map(|op| op.name.path()) =>
            {
                Self::Global(name)
            }
            _ => Self::Unknown,
        }
    }
}

/// What the parameters of one function may overlap.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Aliasing {
    is_anything: bool,
    /// Positions of parameters, the lower first.
    pairs: FxHashSet<(usize, usize)>,
    /// The parameters that may be given a global.
    globals: FxHashSet<usize>,
}

impl Aliasing {
    pub(crate) fn anything() -> Self {
        Self { is_anything: true, ..Self::default() }
    }

    pub(crate) fn may_overlap(&self, first: Origin, second: Origin) -> bool {
        match (first, second) {
            (Origin::Unknown, _) | (_, Origin::Unknown) => true,
            (Origin::Parameter(a), Origin::Parameter(b)) => {
                a == b || self.is_anything || self.pairs.contains(&(a.min(b), a.max(b)))
            }
            (Origin::Parameter(_), Origin::Global(_)) => self.may_be_global(first),
            (Origin::Global(_), Origin::Parameter(_)) => self.may_be_global(second),
            _ => first == second,
        }
    }

    fn may_be_global(&self, origin: Origin) -> bool {
        match origin {
            Origin::Parameter(position) => self.is_anything || self.globals.contains(&position),
            Origin::Allocation(_) => false,
            Origin::Global(_) | Origin::Unknown => true,
        }
    }

    /// Takes in one call from a function with the aliasing `caller`, and says whether that told anything new.
    fn admit(&mut self, caller: &Self, arguments: &[(usize, Origin)]) -> bool {
        let before = self.pairs.len() + self.globals.len();
        for (count, &(position, origin)) in arguments.iter().enumerate() {
            let overlapped = arguments[..count].iter().filter(|&&(_, earlier)| caller.may_overlap(earlier, origin));
            self.pairs.extend(overlapped.map(|&(earlier, _)| (earlier, position)));
            self.globals.extend(caller.may_be_global(origin).then_some(position));
        }
        self.pairs.len() + self.globals.len() > before
    }
}

/// The [`Aliasing`] of each function under a module. Functions of one name in different modules count as one.
#[derive(Default)]
pub(crate) struct CallSites(FxHashMap<Name, Aliasing>);

/// A callee, and the origin of each memref that it is given.
type Call = (Name, Vec<(usize, Origin)>);

impl CallSites {
    pub(crate) fn aliasing(&self, function: &Ir) -> Aliasing {
        let known = function.symbol_name(function.root()).and_then(|name| self.0.get(&name));
        let mut aliasing = known.cloned().unwrap_or_default();
        aliasing.is_anything |= function.attr(function.root(), tile::MAY_ALIAS).is_some();
        aliasing
    }

    /// The calls in `ir`. A function that it names in any other way may be called with anything.
    fn calls(&mut self, ir: &Ir) -> Vec<Call> {
        let mut calls = Vec::new();
        for op in ir.walk(ir.root()) {
            if let Some(call) = ir.as_call(op) {
                let memrefs = call.arguments().iter().enumerate().filter(|&(_, &value)| is_buffer(ir.ty(value)));
                let origins = memrefs.map(|(position, &value)| (position, Origin::of(ir, value))).collect();
                calls.extend(call.callee().path().last().map(|&callee| (callee, origins)));
                continue;
            }
            for (_, attr) in ir.attrs(op) {
                if let Attr::Symbol(path) = attr
                    && let Some(&name) = path.last()
                {
                    self.0.entry(name).or_default().is_anything = true;
                }
            }
        }
        calls
    }
}

impl Analysis for CallSites {
    fn compute(module: &Ir) -> Self {
        let mut all = vec![module];
        let mut visited = 0;
        while let Some(&ir) = all.get(visited) {
            all.extend(ir.children());
            visited += 1;
        }
        let mut sites = Self::default();
        let takes_memrefs =
            |ir: &&Ir| ir.function_type().is_some_and(|(inputs, _)| inputs.iter().any(|&ty| is_buffer(ty)));
        if !all.iter().any(takes_memrefs) {
            return sites;
        }
        let calls: Vec<Vec<Call>> = all.iter().map(|ir| sites.calls(ir)).collect();
        let mut named: FxHashMap<Name, Vec<usize>> = FxHashMap::default();
        for (position, ir) in all.iter().enumerate() {
            ir.symbol_name(ir.root()).into_iter().for_each(|name| named.entry(name).or_default().push(position));
        }
        let mut pending: Vec<usize> = (0..all.len()).collect();
        while let Some(position) = pending.pop() {
            let caller = sites.aliasing(all[position]);
            for (callee, arguments) in &calls[position] {
                if sites.0.entry(*callee).or_default().admit(&caller, arguments) {
                    pending.extend(named.get(callee).into_iter().flatten());
                }
            }
        }
        sites
    }
}
