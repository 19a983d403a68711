//! What an op's declaration says of its types.
//!
//! Constraints and derived types are functions, so they are read by trying them on samples. A wrong guess costs a
//! rewrite at worst: whatever a rule builds is verified.

use std::sync::{LazyLock, PoisonError, RwLock};

use tegula_dialects::{graph, tile, vector};
use tegula_ir::constraint::Constraint;
use tegula_ir::support::{Arity, Field, Part};
use tegula_ir::{Attr, AttrValue, Name, OpDef, OpInfo, Result, Traits, Type, bail, ensure};

use super::flags::Flags;
use super::formula::{Attribute, Sort};
use super::functions::permute;
use super::typing::{Classes, Rank};

/// An op's result shape, from its attributes and its operands' shapes. An operand that is declared to have the
/// result's own shape may be given as empty.
pub type ShapeRule = fn(&[(Name, Attr)], &[&[i64]]) -> Option<Vec<i64>>;

/// What rules need to know of an op's result beyond its declaration. Most ops need none: without it a type is taken
/// from the op's neighbours, or is written in the rule.
///
/// ```text
/// Typing::new().keeps_element().shape(|_, shapes| Some(shapes[0].iter().rev().copied().collect())).attach::<Flip>();
/// ```
#[derive(Clone, Copy, Default)]
pub struct Typing {
    keeps_element: bool,
    shape: Option<ShapeRule>,
}

static TYPINGS: LazyLock<RwLock<Vec<(&OpInfo, Typing)>>> = LazyLock::new(|| {
    let moves = Typing::new().keeps_element();
    RwLock::new(vec![
        (tile::Broadcast::INFO, moves),
        (tile::Reshape::INFO, moves),
        (tile::Slice::INFO, moves),
        (tile::Transpose::INFO, moves.shape(transposed)),
        (tile::Join::INFO, moves.shape(|_, shapes| Some([shapes[0], &[2]].concat()))),
        (tile::Gather::INFO, moves.shape(|_, shapes| Some(shapes[1].to_vec()))),
        (
            tile::Dot::INFO,
            Typing::new().shape(|_, shapes| Some([shapes[0].split_last()?.1, &[*shapes[1].last()?]].concat())),
        ),
        (graph::Broadcast::INFO, moves),
        (graph::Reshape::INFO, moves),
        (graph::Transpose::INFO, moves.shape(transposed)),
        (graph::Sum::INFO, moves),
        (graph::Matmul::INFO, moves.shape(|_, shapes| graph::Matmul::shape(shapes[0], shapes[1]))),
        (vector::Broadcast::INFO, moves),
        (vector::ShapeCast::INFO, moves),
        (vector::Transpose::INFO, moves.shape(transposed)),
    ])
});

fn transposed(attrs: &[(Name, Attr)], shapes: &[&[i64]]) -> Option<Vec<i64>> {
    let order = attrs.iter().find_map(|entry| Vec::<i64>::from_attr(&entry.1))?;
    permute(shapes[0], &order).map(|shape| shape.into_vec())
}

impl Typing {
    /// Nothing beyond the declaration.
    pub fn new() -> Self {
        Self::default()
    }

    /// The result has the element type of the first operand.
    pub fn keeps_element(self) -> Self {
        Self { keeps_element: true, ..self }
    }

    /// The result has the shape that `rule` gives.
    pub fn shape(self, rule: ShapeRule) -> Self {
        Self { shape: Some(rule), ..self }
    }

    /// Makes this hold for every `T`, in rules that are loaded from now on.
    pub fn attach<T: OpDef>(self) {
        let mut typings = TYPINGS.write().unwrap_or_else(PoisonError::into_inner);
        typings.retain(|entry| entry.0 != T::INFO);
        typings.push((T::INFO, self));
    }

    fn of(info: &OpInfo) -> Self {
        let typings = TYPINGS.read().unwrap_or_else(PoisonError::into_inner);
        typings.iter().find(|entry| entry.0 == info).map(|entry| entry.1).unwrap_or_default()
    }
}

/// What the op's [`ShapeRule`] gives, if it has one.
pub(super) fn result_shape(info: &OpInfo, attrs: &[(Name, Attr)], operands: &[&[i64]]) -> Option<Vec<i64>> {
    Typing::of(info).shape?(attrs, operands)
}

/// The types of an op with a given number of operands. Its *ports* are its result and then each operand.
pub(super) struct Signature {
    pub(super) info: &'static OpInfo,
    pub(super) ports: Vec<Port>,
    pub(super) ties: Vec<Tie>,
    /// Each with its field.
    pub(super) attributes: Vec<(Attribute, &'static Field)>,
    pub(super) flags: Flags,
    pub(super) has_shape_rule: bool,
}

pub(super) struct Port {
    pub(super) name: &'static str,
    pub(super) classes: Classes,
    pub(super) rank: Rank,
}

/// How the type at one port follows from that at another.
#[derive(Clone, Copy)]
pub(super) struct Tie {
    pub(super) port: usize,
    pub(super) from: usize,
    pub(super) same_element: bool,
    pub(super) same_shape: bool,
    pub(super) rule: Option<fn(Type) -> Option<Type>>,
}

static SAMPLES: LazyLock<Vec<Type>> = LazyLock::new(|| {
    let ints = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::INDEX];
    let elements = ints.into_iter().chain([Type::F16, Type::BF16, Type::F32, Type::F64, tile::ptr(Type::F32)]);
    let shaped =
        |element| [element, Type::tensor(&[2], element), Type::tensor(&[2, 4], element), Type::vector(&[2], element)];
    elements.flat_map(shaped).collect()
});

impl Port {
    fn new(field: &Field) -> Self {
        let mut port = Self { name: field.name, classes: Classes::ANY, rank: Rank::Any };
        match field.constraint.map(|constraint| (constraint, constraint.exact())) {
            Some((_, Some(exact))) => (port.classes, port.rank) = (Classes::exactly(exact.element()), rank(&[exact])),
            Some((constraint, None)) => port.sample(constraint),
            None => {}
        }
        port
    }

    fn sample(&mut self, constraint: &Constraint) {
        let accepted: Vec<Type> = SAMPLES.iter().copied().filter(|&ty| constraint.accepts(ty)).collect();
        let classes = accepted.iter().map(|ty| Classes::exactly(ty.element()));
        self.classes = classes.fold(None, |all, one| Some(one.or(all.unwrap_or(one)))).unwrap_or(Classes::ANY);
        self.rank = rank(&accepted);
    }
}

fn rank(types: &[Type]) -> Rank {
    match types.iter().filter(|ty| ty.element() == **ty).count() {
        _ if types.is_empty() => Rank::Any,
        0 => Rank::Shaped,
        scalars if scalars == types.len() => Rank::Scalar,
        _ => Rank::Any,
    }
}

impl Signature {
    /// The error says why rules cannot speak of the op.
    pub(super) fn new(info: &'static OpInfo, operands: usize) -> Result<Self> {
        let (fields, typing) = (info.fields(), Typing::of(info));
        let positions = port_fields(info, operands)?;
        let attribute = |field: &'static Field| {
            let (name, codec) = field.attribute.filter(|_| Flags::held_by(field).is_empty())?;
            Some((Attribute { name: Name::new(name), codec, sort: Sort::of_attribute(info, codec) }, field))
        };
        let mut signature = Self {
            info,
            ports: positions.iter().map(|&position| Port::new(&fields[position])).collect(),
            ties: Vec::new(),
            attributes: fields.iter().filter_map(attribute).collect(),
            flags: Flags::carried_by(info),
            has_shape_rule: typing.shape.is_some(),
        };
        for (port, &position) in positions.iter().enumerate() {
            let Some(derived) = fields[position].derived else { continue };
            if let Some(from) = positions.iter().position(|&position| position == derived.from) {
                signature.tie(port, from, derived.rule, fields[derived.from].constraint);
            }
        }
        if typing.keeps_element && operands > 0 {
            signature.ties.push(Tie { port: 0, from: 1, same_element: true, same_shape: false, rule: None });
        }
        if info.has(Traits::Elementwise) && operands == 1 {
            signature.ties.push(Tie { port: 0, from: 1, same_element: false, same_shape: true, rule: None });
        }
        Ok(signature)
    }

    fn tie(&mut self, port: usize, from: usize, rule: Option<fn(Type) -> Option<Type>>, source: Option<&Constraint>) {
        let mut tie = Tie { port, from, same_element: rule.is_none(), same_shape: rule.is_none(), rule };
        let samples = SAMPLES.iter().filter(|&&ty| rule.is_some() && source.is_none_or(|source| source.accepts(ty)));
        let (sources, results): (Vec<Type>, Vec<Type>) = samples.filter_map(|&ty| Some((ty, rule?(ty)?))).unzip();
        if let Some(first) = results.first() {
            let pairs = || sources.iter().zip(&results);
            tie.same_element = pairs().all(|(from, to)| from.element() == to.element());
            tie.same_shape = pairs().all(|(from, to)| from.shape() == to.shape());
            let is_varied = sources.iter().any(|ty| ty.element() != sources[0].element());
            if is_varied && results.iter().all(|ty| ty.element() == first.element()) {
                self.ports[port].classes = Classes::exactly(first.element());
            }
            if !tie.same_shape && rank(&results) == Rank::Scalar {
                self.ports[port].rank = Rank::Scalar;
            }
        }
        self.ties.push(tie);
    }
}

/// For each port, the position of its field.
fn port_fields(info: &OpInfo, count: usize) -> Result<Vec<usize>> {
    let name = info.name();
    let of = |part| info.fields().iter().enumerate().filter(move |(_, field)| field.part == part);
    let is_plain = of(Part::Region).chain(of(Part::Successor)).next().is_none() && !info.has(Traits::Terminator);
    ensure!(is_plain, "`{name}` is control flow or has regions, so no rule can rewrite it");
    ensure!(info.has(Traits::NoEffects), "`{name}` has effects, so no rule can rewrite it");
    ensure!(!info.has(Traits::Constant), "`{name}` is written as a number such as `1`, or a capital such as `K`");
    let [(result, Field { arity: Arity::One, .. })] = of(Part::Result).collect::<Vec<_>>()[..] else {
        bail!("`{name}` does not have just one result, so no rule can rewrite it")
    };
    let open: Vec<Arity> =
        of(Part::Operand).map(|(_, field)| field.arity).filter(|&arity| arity != Arity::One).collect();
    ensure!(open.len() <= 1, "`{name}` has several groups of operands, which a rule cannot tell apart");
    let most = open.first().map_or(0, |&arity| if arity == Arity::Optional { 1 } else { usize::MAX });
    let Some(spare) = count.checked_sub(of(Part::Operand).count() - open.len()).filter(|&spare| spare <= most) else {
        let names = of(Part::Operand).map(|(_, field)| field.name.to_owned() + ["", "?", "..."][field.arity as usize]);
        bail!("`{name}` takes the operands ({}), but is given {count}", names.collect::<Vec<_>>().join(", "))
    };
    let repeated =
        |(position, field): (usize, &Field)| vec![position; if field.arity == Arity::One { 1 } else { spare }];
    Ok(std::iter::once(result).chain(of(Part::Operand).flat_map(repeated)).collect())
}
