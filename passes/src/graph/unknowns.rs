//! Between `index` values and [`Index`] expressions, both ways.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tegula_dialects::affine::{self, Applied};
use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::graph::{Define, Reduce, Scatter};
use tegula_dialects::memref;
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, Block, Builder, DYNAMIC, Definition, Fold, Folded, Ir, Op};
use tegula_ir::{Traits, Value};
use tegula_loops::sets::{Atom, Index, Var};

/// The most `min`s and `max`es in an expression. Each can double the work of bounding it.
const MOST_CHOICES: usize = 8;

/// The most atoms in an expression.
const MOST_ATOMS: usize = 128;

/// What a [`Var`] stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unknown {
    /// A size of a memref at the top level of the function.
    Size(Value, usize),
    /// Another value at the top level.
    Symbol(Value),
    /// An index of a definition, a reduction or a scatter that becomes an affine loop's.
    Loop(Value),
    /// Any other value, which may be anything.
    Data(Value),
}

/// Whether an expression is small enough to work with.
pub(super) fn is_small(index: &Index) -> bool {
    let (mut atoms, mut choices, mut pending) = (0, 0, vec![index]);
    while let Some(index) = pending.pop() {
        for (atom, _) in index.terms() {
            atoms += 1;
            choices += usize::from(matches!(atom, Atom::Min(_) | Atom::Max(_)));
            pending.extend(atom.operands());
        }
    }
    atoms <= MOST_ATOMS && choices <= MOST_CHOICES
}

/// The variables of one function.
#[derive(Default)]
pub(super) struct Unknowns {
    all: IndexSet<Unknown, FxBuildHasher>,
    known: FxHashMap<Value, Index>,
}

impl Unknowns {
    pub(super) fn get(&self, var: Var) -> Unknown {
        self.all[var.0 as usize]
    }

    fn var(&mut self, unknown: Unknown) -> Index {
        Var(self.all.insert_full(unknown).0 as u32).into()
    }

    /// Whether `index` is fixed while the function's loops run.
    pub(super) fn is_fixed(&self, index: &Index) -> bool {
        index.vars().into_iter().all(|var| matches!(self.get(var), Unknown::Size(..) | Unknown::Symbol(_)))
    }

    /// Whether an affine map can spell `index`, which has no `min` or `max` but of symbols.
    pub(super) fn is_affine(&self, index: &Index) -> bool {
        index.terms().iter().all(|(atom, _)| match atom {
            Atom::Var(var) => !matches!(self.get(*var), Unknown::Data(_)),
            Atom::Quotient(dividend, _) | Atom::Remainder(dividend, _) => self.is_affine(dividend),
            Atom::Min(choices) | Atom::Max(choices) => choices.iter().all(|choice| self.is_fixed(choice)),
        })
    }

    /// The expression for an `index` value.
    pub(super) fn index(&mut self, ir: &Ir, value: Value) -> Index {
        if let Some(index) = self.known.get(&value) {
            return index.clone();
        }
        let seen = recurse(|| match ir.definition(value) {
            Definition::Result(op, _) => self.result(ir, op),
            Definition::Argument(block, axis) => {
                self.is_loop(ir, block, axis as usize).then(|| self.var(Unknown::Loop(value)))
            }
        });
        let opaque = if is_top_level(ir, value) { Unknown::Symbol(value) } else { Unknown::Data(value) };
        let index = seen.filter(is_small).unwrap_or_else(|| self.var(opaque));
        self.known.insert(value, index.clone());
        index
    }

    /// The expressions for `shape`, of which `sizes` has the dynamic entries.
    pub(super) fn shape(&mut self, ir: &Ir, shape: &[i64], sizes: &[Value]) -> Vec<Index> {
        let mut sizes = sizes.iter();
        let entry =
            |&size: &i64| if size == DYNAMIC { Some(self.index(ir, *sizes.next()?)) } else { Some(size.into()) };
        shape.iter().filter_map(entry).collect()
    }

    /// The results of a map, unless it multiplies or divides by a variable.
    pub(super) fn results(&mut self, ir: &Ir, map: &AffineMap, operands: &[Value]) -> Option<Vec<Index>> {
        let inputs: Vec<Index> = operands.iter().map(|&operand| self.index(ir, operand)).collect();
        map.results().iter().map(|expr| from_affine(expr, inputs.split_at(map.dims()))).collect()
    }

    fn is_loop(&mut self, ir: &Ir, block: Block, axis: usize) -> bool {
        let Some(owner) = ir.block_owner(block) else { return false };
        let (body, shape, sizes) = match (ir.get(owner), ir.get(owner)) {
            (Some(Reduce { body, shape, sizes, .. }), _) | (_, Some(Scatter { body, shape, sizes, .. })) => {
                (body, shape, sizes)
            }
            _ => return ir.is::<Define>(owner),
        };
        ir.entry(body) == block && {
            let size = &self.shape(ir, &shape, &sizes)[axis];
            size.min_choices().iter().all(|choice| self.is_affine(choice))
        }
    }

    fn result(&mut self, ir: &Ir, op: Op) -> Option<Index> {
        if let Some(constant) = ir.constant_int(ir.results(op).get(0)?) {
            return Some(constant.into());
        } else if let Some(dim) = ir.get::<memref::Dim>(op) {
            return self.size(ir, &dim);
        } else if let Some(affine::Apply { map, operands }) = ir.get(op) {
            return self.results(ir, &map, &operands)?.pop();
        } else if let Some(affine::Min { map, operands }) = ir.get(op) {
            return self.results(ir, &map, &operands).map(Index::least);
        } else if let Some(affine::Max { map, operands }) = ir.get(op) {
            return self.results(ir, &map, &operands).map(Index::greatest);
        }
        let combine: fn(Index, Index) -> Option<Index> = match () {
            () if ir.is::<arith::AddI>(op) => |a, b| Some(a + b),
            () if ir.is::<arith::SubI>(op) => |a, b| Some(a - b),
            () if ir.is::<arith::MulI>(op) => |a, b| apply(AffineOperator::Mul, a, b),
            () if ir.is::<arith::FloorDivSI>(op) => |a, b| apply(AffineOperator::FloorDiv, a, b),
            () if ir.is::<arith::CeilDivSI>(op) => |a, b| apply(AffineOperator::CeilDiv, a, b),
            () if ir.is::<arith::ShLI>(op) => |a, b| Some(a * power_of_two(&b)?),
            () if ir.is::<arith::ShRSI>(op) => |a, b| Some(a.floor_div(power_of_two(&b)?)),
            () if ir.is::<arith::MinSI>(op) => |a, b| Some(Index::least([a, b])),
            () if ir.is::<arith::MaxSI>(op) => |a, b| Some(Index::greatest([a, b])),
            () => return None,
        };
        combine(self.index(ir, ir.operands(op)[0]), self.index(ir, ir.operands(op)[1]))
    }

    fn size(&mut self, ir: &Ir, dim: &memref::Dim) -> Option<Index> {
        match dim.fold(ir) {
            Some(Folded::Constant(size)) => Some(size.as_int()?.into()),
            Some(Folded::Value(size)) => Some(self.index(ir, size)),
            None => {
                let axis = usize::try_from(ir.constant_int(dim.index)?)
                    .ok()
                    .filter(|&axis| axis < ir.ty(dim.source).rank())?;
                is_top_level(ir, dim.source).then(|| self.var(Unknown::Size(dim.source, axis)))
            }
        }
    }

    /// A map with these results. It builds whatever the map's operands need.
    pub(super) fn applied(&self, b: &mut Builder, indices: &[Index]) -> Applied {
        let mut operands = Operands::default();
        let results = indices.iter().map(|index| self.expression(b, index, &mut operands)).collect();
        let map = AffineMap::new(operands.dims.len(), operands.symbols.len(), results);
        Applied { map, operands: operands.dims.into_iter().chain(operands.symbols).map(|(_, value)| value).collect() }
    }

    /// Builds the value of `index`.
    pub(super) fn value(&self, b: &mut Builder, index: &Index) -> Value {
        match (index.terms(), index.offset()) {
            ([], constant) => b.index(constant),
            ([(atom @ (Atom::Var(_) | Atom::Min(_) | Atom::Max(_)), 1)], 0) => self.operand(b, atom),
            _ => {
                let Applied { map, operands } = self.applied(b, std::slice::from_ref(index));
                b.value(affine::Apply { map, operands })
            }
        }
    }

    /// Builds a variable, a `min` or a `max`.
    fn operand(&self, b: &mut Builder, atom: &Atom) -> Value {
        let Atom::Var(var) = atom else {
            let Applied { map, operands } = self.applied(b, atom.operands());
            let is_least = matches!(atom, Atom::Min(_));
            return if is_least {
                b.value(affine::Min { map, operands })
            } else {
                b.value(affine::Max { map, operands })
            };
        };
        match self.get(*var) {
            Unknown::Symbol(value) | Unknown::Loop(value) | Unknown::Data(value) => value,
            Unknown::Size(source, axis) => {
                let index = b.index(axis as i64);
                b.value(memref::Dim { source, index })
            }
        }
    }

    fn expression(&self, b: &mut Builder, index: &Index, operands: &mut Operands) -> AffineExpr {
        // Indices of loops come first, as people write them.
        let (fixed, varying): (Vec<_>, Vec<_>) =
            index.terms().iter().partition(|term| self.is_fixed(&term.0.clone().into()));
        let mut sum = AffineExpr::from(0);
        for (atom, times) in varying.into_iter().chain(fixed) {
            let mut divided = |operator, dividend, divisor: i64| {
                AffineExpr::binary(operator, self.expression(b, dividend, operands), divisor.into())
            };
            let term = match atom {
                Atom::Quotient(dividend, divisor) => divided(AffineOperator::FloorDiv, dividend, *divisor),
                Atom::Remainder(dividend, divisor) => divided(AffineOperator::Mod, dividend, *divisor),
                _ => operands.place(atom, self.is_fixed(&atom.clone().into()), || self.operand(b, atom)),
            };
            sum = sum + term * *times;
        }
        sum + index.offset()
    }
}

/// The operands of a map that is being built, and what each stands for.
#[derive(Default)]
struct Operands {
    dims: Vec<(Atom, Value)>,
    symbols: Vec<(Atom, Value)>,
}

impl Operands {
    fn place(&mut self, atom: &Atom, is_symbol: bool, build: impl FnOnce() -> Value) -> AffineExpr {
        let list = if is_symbol { &mut self.symbols } else { &mut self.dims };
        let position = list.iter().position(|(other, _)| other == atom).unwrap_or_else(|| {
            list.push((atom.clone(), build()));
            list.len() - 1
        });
        if is_symbol { AffineExpr::Symbol(position) } else { AffineExpr::Dim(position) }
    }
}

fn is_top_level(ir: &Ir, value: Value) -> bool {
    let owner = ir.defining_block(value).and_then(|block| ir.block_owner(block));
    owner.is_some_and(|owner| ir.has(owner, Traits::AffineScope))
}

fn power_of_two(exponent: &Index) -> Option<i64> {
    exponent.as_constant().filter(|exponent| (0..63).contains(exponent)).map(|exponent| 1 << exponent)
}

fn apply(operator: AffineOperator, lhs: Index, rhs: Index) -> Option<Index> {
    let divisor = rhs.as_constant().filter(|&divisor| divisor > 0);
    Some(match operator {
        AffineOperator::Add => lhs + rhs,
        AffineOperator::Mul => match lhs.as_constant() {
            Some(factor) => rhs * factor,
            None => lhs * rhs.as_constant()?,
        },
        AffineOperator::Mod => lhs.modulo(divisor?),
        AffineOperator::FloorDiv => lhs.floor_div(divisor?),
        AffineOperator::CeilDiv => lhs.ceil_div(divisor?),
    })
}

fn from_affine(expr: &AffineExpr, inputs @ (dims, symbols): (&[Index], &[Index])) -> Option<Index> {
    match expr {
        AffineExpr::Dim(position) => Some(dims[*position].clone()),
        AffineExpr::Symbol(position) => Some(symbols[*position].clone()),
        AffineExpr::Constant(constant) => Some((*constant).into()),
        AffineExpr::Binary(operator, sides) => {
            apply(*operator, from_affine(&sides.0, inputs)?, from_affine(&sides.1, inputs)?)
        }
    }
}
