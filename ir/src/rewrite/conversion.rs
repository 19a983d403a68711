//! Taking the IR from some dialects to others.
//!
//! Types change first, all at once and in place, so a pattern sees operands and results of their final types and no
//! casts are ever made. Nothing is rolled back: a pattern decides before it builds.
//!
//! ```text
//! Conversion::new()
//!     .types(|ty| ty.parameters(&POLYNOMIAL).map(coefficients))
//!     .illegal_dialect("poly")
//!     .patterns(patterns![lower_add, lower_multiply])
//!     .apply(ir)
//! ```

use super::pattern::PatternSet;
use super::{Budget, Pattern, Rewritten, take_journal, with_journal};
use crate::limits::recurse;
use crate::{Attr, Ir, Op, Result, Traits, Type, Value, attribute};

type TypeRule<'a> = Box<dyn Fn(Type) -> Option<Type> + 'a>;
type OpRule<'a> = Box<dyn Fn(&Ir, Op) -> bool + 'a>;

/// The driver that changes types, and then applies patterns until no illegal op is left.
#[derive(Default)]
pub struct Conversion<'a> {
    types: Vec<TypeRule<'a>>,
    illegal: Vec<OpRule<'a>>,
    patterns: PatternSet<'a>,
}

impl<'a> Conversion<'a> {
    /// A conversion that keeps every type, and to which every op is legal.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a rule for types, which [`Type::replace`] applies to every value, type attribute and constant. The first
    /// rule that gives a type wins.
    pub fn types(mut self, rule: impl Fn(Type) -> Option<Type> + 'a) -> Self {
        self.types.push(Box::new(rule));
        self
    }

    /// Makes the ops for which `rule` holds illegal.
    pub fn illegal(mut self, rule: impl Fn(&Ir, Op) -> bool + 'a) -> Self {
        self.illegal.push(Box::new(rule));
        self
    }

    /// Makes every op of a dialect illegal.
    pub fn illegal_dialect(self, dialect: &'a str) -> Self {
        self.illegal(move |ir, op| ir.info(op).dialect() == dialect)
    }

    /// Adds patterns. They are tried on illegal ops only.
    pub fn patterns(mut self, patterns: impl IntoIterator<Item = Pattern<'a>>) -> Self {
        self.patterns.extend(patterns);
        self
    }

    /// Converts the root and all that it holds, outermost first and in order. The illegal ops that a pattern makes
    /// are converted next. A function or module is matched as the root of its own IR, so its pattern edits it in place.
    ///
    /// After an error the IR is half converted, and only fit to be dropped.
    pub fn apply(&self, ir: &mut Ir) -> Result {
        if !self.types.is_empty() {
            self.retype(ir);
        }
        self.legalize(ir)
    }

    fn is_illegal(&self, ir: &Ir, op: Op) -> bool {
        self.illegal.iter().any(|rule| rule(ir, op))
    }

    fn legalize(&self, ir: &mut Ir) -> Result {
        let mut budget = Budget::new(ir);
        with_journal(ir, |ir| {
            loop {
                let spent = budget.spent;
                self.sweep(ir, &mut budget)?;
                let is_left = |&op: &Op| ir.nested(op).is_none() && self.is_illegal(ir, op);
                let Some(op) = with_contents(ir, ir.root()).find(is_left) else { return Ok(()) };
                // An op that no pattern took may match now that its neighbours are converted.
                if budget.spent == spent {
                    return Err(ir.error(op, format!("cannot convert `{}`: no pattern supports it", ir.name(op))));
                }
            }
        })
    }

    fn sweep(&self, ir: &mut Ir, budget: &mut Budget) -> Result {
        let mut pending: Vec<Op> = with_contents(ir, ir.root()).collect();
        pending.reverse();
        while let Some(op) = pending.pop() {
            if !ir.contains(op) {
                continue;
            }
            if ir.nested(op).is_some() {
                recurse(|| ir.nested_mut(op).map_or(Ok(()), |nested| self.legalize(nested)))?;
            } else if self.is_illegal(ir, op) {
                let (name, location, first_new) = (ir.name(op), ir.location(op).clone(), ir.op_capacity());
                let Some(Rewritten { refusal }) = self.patterns.apply(ir, op) else { continue };
                if let Some(reason) = refusal {
                    return Err(ir.error(op, format!("cannot convert `{name}`: {reason}")));
                }
                budget.spend(name, &location)?;
                pending.push(op);
                pending.extend(made_since(ir, first_new).into_iter().rev());
            }
        }
        Ok(())
    }

    fn convert_type(&self, ty: Type) -> Type {
        ty.replace(&|ty| self.types.iter().find_map(|rule| rule(ty)))
    }

    fn retype(&self, ir: &mut Ir) {
        for op in with_contents(ir, ir.root()).collect::<Vec<_>>() {
            if let Some(nested) = ir.nested_mut(op) {
                recurse(|| self.retype(nested));
                continue;
            }
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            let arguments = blocks.flat_map(|&block| ir.arguments(block)).copied();
            for value in ir.results(op).chain(arguments).collect::<Vec<Value>>() {
                ir.set_type(value, self.convert_type(ir.ty(value)));
            }
            for (name, old) in ir.attrs(op).to_vec() {
                let new = match old.ty().filter(|_| ir.has(op, Traits::Constant) && &*name == "value") {
                    Some(ty) => convert_constant(&old, self.convert_type(ty)).unwrap_or(old),
                    None => self.convert_attr(&old),
                };
                ir.set_attr(op, name, new);
            }
        }
    }

    fn convert_attr(&self, attr: &Attr) -> Attr {
        recurse(|| match attr {
            Attr::Type(ty) => Attr::Type(self.convert_type(*ty)),
            Attr::Array(elements) => Attr::Array(elements.iter().map(|element| self.convert_attr(element)).collect()),
            Attr::Dictionary(entries) => {
                Attr::Dictionary(entries.iter().map(|(name, value)| (*name, self.convert_attr(value))).collect())
            }
            other => other.clone(),
        })
    }
}

fn with_contents(ir: &Ir, op: Op) -> impl Iterator<Item = Op> + '_ {
    std::iter::once(op).chain(ir.walk(op))
}

/// The ops with an index of at least `first_new` and all that they hold, each before its contents.
fn made_since(ir: &mut Ir, first_new: usize) -> Vec<Op> {
    let is_new = |op: Op| op.index() >= first_new;
    let mut outermost = take_journal(ir);
    outermost.retain(|&op| is_new(op) && ir.contains(op) && ir.parent_op(op).is_some_and(|parent| !is_new(parent)));
    outermost.sort_unstable();
    outermost.dedup();
    outermost.into_iter().flat_map(|op| with_contents(ir, op)).collect()
}

/// The same numbers in the type `new`, if it has room for them and they stay integers or stay floats.
fn convert_constant(constant: &Attr, new: Type) -> Option<Attr> {
    let old = constant.ty().filter(|&old| old != new)?;
    let (from, to) = (old.element(), new.element());
    let convert = |bits: u64| match (from.float_kind(), to.float_kind()) {
        _ if from == to => Some(bits),
        (Some(from), Some(to)) => Some(to.encode(from.decode(bits))),
        (None, None) if from == Type::I1 => Some(bits),
        (None, None) => Some(attribute::truncate(Attr::Number(from, bits).as_int()? as u64, to.width()?)),
        _ => None,
    };
    match (constant.as_bits(), constant) {
        (Some(bits), _) => Some(Attr::bits(new, convert(bits)?)),
        (None, Attr::Dense(_, elements)) if old.element_count() == new.element_count() => {
            Some(Attr::dense(new, &elements.iter().map(|&bits| convert(bits)).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}
