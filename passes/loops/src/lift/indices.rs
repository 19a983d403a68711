//! Reading `index` values as expressions, through `affine` maps and `arith` ops alike.

use tegula_dialects::affine::{self, Applied, For, Parallel, Span};
use tegula_dialects::arith::{self, CmpI, IntPredicate};
use tegula_dialects::memref::Dim;
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, AffineOperator, DYNAMIC, Definition, Fold, Folded, Ir, Op, Type, Value};
use tegula_sets::{Atom, Index, Var};

use super::{Lifter, Scope};
use crate::emit::is_binding;
use crate::tree::{Condition, Variable};

/// The most atoms in an expression. A chain of ops could double their number at each link.
const MOST_ATOMS: usize = 128;
/// The most `min`s and `max`s in an expression, since each can double the cases that an analysis has to tell apart.
const MOST_CHOICES: usize = 8;

/// The number of atoms in an expression, and of those that are a `min` or a `max`.
fn measure(index: &Index) -> (usize, usize) {
    let sizes = index.terms().iter().flat_map(|(atom, _)| {
        let own = (1, usize::from(matches!(atom, Atom::Min(_) | Atom::Max(_))));
        atom.operands().iter().map(measure).chain([own])
    });
    sizes.fold((0, 0), |(atoms, choices), (more_atoms, more_choices)| (atoms + more_atoms, choices + more_choices))
}

fn is_small(index: &Index) -> bool {
    let (atoms, choices) = measure(index);
    atoms <= MOST_ATOMS && choices <= MOST_CHOICES
}

/// Whether its numbers are far from wrapping. A huge one is a sentinel or part of a hash, and order says nothing of it.
fn is_modest(index: &Index) -> bool {
    let mut numbers = index.terms().iter().map(|(_, times)| *times).chain([index.offset()]);
    numbers.all(|number| i32::try_from(number).is_ok())
}

fn product(lhs: Index, rhs: Index) -> Option<Index> {
    match (lhs.as_constant(), rhs.as_constant()) {
        (_, Some(factor)) => Some(lhs * factor),
        (Some(factor), _) => Some(rhs * factor),
        _ => None,
    }
}

fn divisor(index: &Index) -> Option<i64> {
    index.as_constant().filter(|&divisor| divisor > 0)
}

/// The quotient rounded up, in a form that is right even for the highest and lowest dividends.
fn ceiling(dividend: Index, divisor: i64) -> Index {
    match dividend.as_constant().and_then(|number| AffineOperator::CeilDiv.apply(number, divisor)) {
        Some(quotient) => quotient.into(),
        None => dividend.ceil_div(divisor),
    }
}

/// The bounds and step of each dimension of an affine loop.
pub(super) fn spans(ir: &Ir, op: Op) -> Vec<Span> {
    let serial = ir.get::<For>(op).map(|repeat| vec![repeat.span()]);
    serial.or_else(|| Some(ir.get::<Parallel>(op)?.spans())).unwrap_or_default()
}

impl Lifter<'_> {
    /// The value as an expression in loop indices and symbols, if it is one.
    pub(super) fn index(&mut self, value: Value) -> Option<Index> {
        if self.ir.ty(value) != Type::INDEX {
            return None;
        }
        if let Some(known) = self.indices.get(&value) {
            return known.clone();
        }
        // Code that cannot be reached may define a value by itself.
        self.indices.insert(value, None);
        let index = recurse(|| self.decompose(value)).filter(is_small);
        let index = index.or_else(|| self.can_be_symbol(value).then(|| self.symbol(Variable::Symbol(value)).into()));
        self.indices.insert(value, index.clone());
        index
    }

    fn can_be_symbol(&self, value: Value) -> bool {
        self.stretch.is_fixed(value)
            && (Scope::is_top_level(self.ir, self.stretch.block) || self.function.scope.is_dimension(self.ir, value))
    }

    fn symbol(&mut self, variable: Variable) -> Var {
        let variables = &mut self.program.variables;
        *self.symbols.entry(variable).or_insert_with_key(|variable| {
            variables.push(variable.clone());
            Var(variables.len() as u32 - 1)
        })
    }

    /// The size of a dimension of a memref that is fixed, or is local.
    pub(super) fn size(&mut self, memref: Value, axis: usize) -> Index {
        let shape = self.ir.ty(memref).shape();
        if shape[axis] != DYNAMIC {
            return shape[axis].into();
        }
        let allocation = self.ir.defining_op(memref).filter(|&op| super::aliasing::is_allocation(self.ir, op));
        let position = shape[..axis].iter().filter(|&&size| size == DYNAMIC).count();
        allocation.and_then(|op| self.index(self.ir.operands(op)[position])).unwrap_or_else(|| {
            let var = self.symbol(Variable::Size(memref, axis));
            self.naturals.insert(var);
            var.into()
        })
    }

    fn decompose(&mut self, value: Value) -> Option<Index> {
        let ir = self.ir;
        let op = match ir.definition(value) {
            Definition::Result(op, _) => op,
            Definition::Argument(_, _) if self.stretch.is_fixed(value) => return None,
            Definition::Argument(block, position) => {
                return self.counter(spans(ir, ir.block_owner(block)?).get(position as usize)?);
            }
        };
        match ir.operands(op) {
            _ if let Some(constant) = ir.constant_int(value) => Some(constant.into()),
            operands if let Some(apply) = ir.get::<affine::Apply>(op) => {
                self.expression(apply.map.results().first()?, apply.map.dims(), operands)
            }
            operands if let Some(min) = ir.get::<affine::Min>(op) => {
                self.results(&Applied::new(&min.map, operands)).map(Index::least)
            }
            operands if let Some(max) = ir.get::<affine::Max>(op) => {
                self.results(&Applied::new(&max.map, operands)).map(Index::greatest)
            }
            _ if let Some(dim) = ir.get::<Dim>(op) => self.dim(value, &dim),
            &[lhs, rhs] if ir.regions(op).is_empty() && ir.is_effect_free(op) => self.arithmetic(op, lhs, rhs),
            _ => None,
        }
    }

    fn counter(&mut self, span: &Span) -> Option<Index> {
        let lower = self.results(&span.lower).map(Index::greatest)?;
        if is_binding(span) {
            // A `min` is bound as the `max` of the negatives, and each use negates that again.
            let choices = lower.max_choices();
            let falls = |choice: &Index| choice.terms().last().is_none_or(|(_, times)| *times < 0);
            return Some(if choices.iter().all(falls) {
                -Index::least(choices.into_iter().map(|it| -it))
            } else {
                lower
            });
        }
        let var = self.program.new_var();
        if self.is_natural(&lower) {
            self.naturals.insert(var);
        }
        Some(var.into())
    }

    fn dim(&mut self, value: Value, dim: &Dim) -> Option<Index> {
        match dim.fold(self.ir) {
            Some(Folded::Constant(size)) => size.as_int().map(Index::from),
            Some(Folded::Value(size)) => self.index(size),
            None => {
                let ty = self.ir.ty(dim.source);
                let axis = usize::try_from(self.ir.constant_int(dim.index)?).ok()?;
                (ty.is_memref() && axis < ty.rank() && self.can_be_symbol(value)).then(|| self.size(dim.source, axis))
            }
        }
    }

    fn arithmetic(&mut self, op: Op, lhs: Value, rhs: Value) -> Option<Index> {
        let (ir, lhs, rhs) = (self.ir, self.index(lhs)?, self.index(rhs)?);
        let truncates = ir.is::<arith::DivSI>(op) || ir.is::<arith::DivUI>(op);
        let leaves = ir.is::<arith::RemSI>(op) || ir.is::<arith::RemUI>(op);
        match () {
            () if ir.is::<arith::AddI>(op) => Some(lhs + rhs),
            () if ir.is::<arith::SubI>(op) => Some(lhs - rhs),
            () if ir.is::<arith::MulI>(op) => product(lhs, rhs),
            () if !is_modest(&lhs) || !is_modest(&rhs) => None,
            () if ir.is::<arith::MinSI>(op) => Some(Index::least([lhs, rhs])),
            () if ir.is::<arith::MaxSI>(op) => Some(Index::greatest([lhs, rhs])),
            () if ir.is::<arith::FloorDivSI>(op) => Some(lhs.floor_div(divisor(&rhs)?)),
            () if ir.is::<arith::CeilDivSI>(op) => Some(ceiling(lhs, divisor(&rhs)?)),
            () if truncates && self.is_natural(&lhs) => Some(lhs.floor_div(divisor(&rhs)?)),
            () if leaves && self.is_natural(&lhs) => Some(lhs.modulo(divisor(&rhs)?)),
            () => None,
        }
    }

    fn is_natural(&self, index: &Index) -> bool {
        let is_natural = |atom: &Atom| match atom {
            Atom::Var(var) => self.naturals.contains(var),
            Atom::Remainder(..) => true,
            Atom::Max(choices) => choices.iter().any(|choice| self.is_natural(choice)),
            Atom::Min(_) | Atom::Quotient(..) => atom.operands().iter().all(|operand| self.is_natural(operand)),
        };
        index.offset() >= 0 && index.terms().iter().all(|(atom, times)| *times > 0 && is_natural(atom))
    }

    /// One result of a map that has `dims` dimensions.
    pub(super) fn expression(&mut self, expr: &AffineExpr, dims: usize, operands: &[Value]) -> Option<Index> {
        let (operator, sides) = match expr {
            AffineExpr::Dim(position) => return self.index(operands[*position]),
            AffineExpr::Symbol(position) => return self.index(operands[dims + position]),
            AffineExpr::Constant(number) => return Some((*number).into()),
            AffineExpr::Binary(operator, sides) => (operator, sides),
        };
        let lhs = recurse(|| self.expression(&sides.0, dims, operands))?;
        let rhs = recurse(|| self.expression(&sides.1, dims, operands))?;
        let result = match operator {
            AffineOperator::Add => lhs + rhs,
            AffineOperator::Mul => product(lhs, rhs)?,
            AffineOperator::Mod => lhs.modulo(divisor(&rhs)?),
            AffineOperator::FloorDiv => lhs.floor_div(divisor(&rhs)?),
            AffineOperator::CeilDiv => ceiling(lhs, divisor(&rhs)?),
        };
        Some(result).filter(is_small)
    }

    /// All the results of a map.
    pub(super) fn results(&mut self, Applied { map, operands }: &Applied) -> Option<Vec<Index>> {
        map.results().iter().map(|expr| self.expression(expr, map.dims(), operands)).collect()
    }

    /// The first index of a loop, and what they all stay below.
    pub(super) fn bounds(&mut self, span: &Span) -> Option<(Index, Index)> {
        Some((Index::greatest(self.results(&span.lower)?), Index::least(self.results(&span.upper)?)))
    }

    /// What must all hold for the first region of a branch to run.
    pub(super) fn conditions(&mut self, branch: &affine::If) -> Option<Vec<Condition>> {
        let constraints = self.results(&branch.constraints())?.into_iter().zip(branch.condition.is_equality());
        Some(constraints.map(|(index, &is_equality)| Condition { index, is_equality }).collect())
    }

    /// What must all hold for an `i1` to be true, if it compares expressions. It looks through `depth` levels of `andi`.
    pub(super) fn comparisons(&mut self, value: Value, depth: usize) -> Option<Vec<Condition>> {
        if let Some(both) = self.ir.def::<arith::AndI>(value) {
            let depth = depth.checked_sub(1)?;
            return Some([self.comparisons(both.lhs, depth)?, self.comparisons(both.rhs, depth)?].concat());
        }
        let compare: CmpI = self.ir.def(value)?;
        let excess = self.index(compare.lhs).filter(is_modest)? - self.index(compare.rhs).filter(is_modest)?;
        let index = match compare.predicate {
            IntPredicate::Eq | IntPredicate::Sge => excess,
            IntPredicate::Sgt => excess - 1,
            IntPredicate::Sle => -excess,
            IntPredicate::Slt => -excess - 1,
            _ => return None,
        };
        Some(vec![Condition { index, is_equality: compare.predicate == IntPredicate::Eq }])
    }
}
