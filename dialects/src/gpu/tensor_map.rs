//! Recipes for the tensor maps that the host builds for a kernel's bulk copies.
//!
//! A kernel with `n` recipes has `n` more parameters after its own, each a map of 128 bytes. For a row-major `f16` matrix
//! at parameter 0, whose rows and columns are parameters 1 and 2:
//!
//! ```mlir
//! tile.tensor_maps = [{base = 0, offset = 0, element_bytes = 2, box = array<i64: 64, 128>, swizzle = 128,
//!                      sizes = [["parameter", 2], ["parameter", 1]], strides = [["mul", ["parameter", 2], 2]]}]
//! ```

use tegula_ir::{Attr, AttrValue, Ir, Name, Result, Type, bail, ensure, sign_extend};

/// An `i64` that the host works out from a launch's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// `16`
    Constant(i64),
    /// `["parameter", 2]`: an integer parameter, with its sign extended.
    Parameter(usize),
    /// `["wrap", 32, x]`: so many low bits, with their sign extended.
    Wrap(u32, Box<Formula>),
    /// `["mul", x, y]`
    Binary(Operator, Box<[Formula; 2]>),
}

/// Signed arithmetic that wraps at 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    /// Rounds towards zero. A division by zero gives zero.
    Div,
    Min,
    Max,
    And,
}

impl Operator {
    const ALL: [Self; 7] = [Self::Add, Self::Sub, Self::Mul, Self::Div, Self::Min, Self::Max, Self::And];

    /// How it is written.
    pub fn name(self) -> &'static str {
        ["add", "sub", "mul", "div", "min", "max", "and"][self as usize]
    }

    fn apply(self, lhs: i64, rhs: i64) -> i64 {
        match self {
            Self::Add => lhs.wrapping_add(rhs),
            Self::Sub => lhs.wrapping_sub(rhs),
            Self::Mul => lhs.wrapping_mul(rhs),
            Self::Div if rhs == 0 => 0,
            Self::Div => lhs.wrapping_div(rhs),
            Self::Min => lhs.min(rhs),
            Self::Max => lhs.max(rhs),
            Self::And => lhs & rhs,
        }
    }
}

impl Formula {
    /// The formula that combines two others, which is a constant if they are.
    pub fn binary(operator: Operator, lhs: Self, rhs: Self) -> Self {
        match (&lhs, &rhs) {
            (&Self::Constant(lhs), &Self::Constant(rhs)) => Self::Constant(operator.apply(lhs, rhs)),
            _ => Self::Binary(operator, Box::new([lhs, rhs])),
        }
    }

    /// Its value, unless `parameter` has none for a position that it names.
    pub fn evaluate(&self, parameter: &dyn Fn(usize) -> Option<i64>) -> Option<i64> {
        Some(match self {
            Self::Constant(value) => *value,
            Self::Parameter(position) => parameter(*position)?,
            Self::Wrap(bits, inner) => sign_extend(inner.evaluate(parameter)? as u64, *bits),
            Self::Binary(operator, pair) => operator.apply(pair[0].evaluate(parameter)?, pair[1].evaluate(parameter)?),
        })
    }
}

impl AttrValue for Formula {
    const DESCRIPTION: &'static str = "a formula over a kernel's parameters";

    fn to_attr(&self) -> Attr {
        match self {
            Self::Constant(value) => value.to_attr(),
            Self::Parameter(position) => vec![Attr::string("parameter"), position.to_attr()].to_attr(),
            Self::Wrap(bits, inner) => vec![Attr::string("wrap"), number(*bits), inner.to_attr()].to_attr(),
            Self::Binary(operator, pair) => {
                vec![Attr::string(operator.name()), pair[0].to_attr(), pair[1].to_attr()].to_attr()
            }
        }
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let Some((name, operands)) = attr.as_array().and_then(<[_]>::split_first) else {
            return i64::from_attr(attr).map(Self::Constant);
        };
        Some(match (name.as_str()?, operands) {
            ("parameter", [position]) => Self::Parameter(usize::from_attr(position)?),
            ("wrap", [bits, inner]) => {
                Self::Wrap(small(bits).filter(|bits| (1..=64).contains(bits))?, Box::new(Self::from_attr(inner)?))
            }
            (name, [lhs, rhs]) => {
                let operator = Operator::ALL.into_iter().find(|operator| operator.name() == name)?;
                Self::Binary(operator, Box::new([Self::from_attr(lhs)?, Self::from_attr(rhs)?]))
            }
            _ => return None,
        })
    }
}

fn number(value: u32) -> Attr {
    Attr::int(Type::I64, value.into())
}

fn small(attr: &Attr) -> Option<u32> {
    i64::from_attr(attr)?.try_into().ok()
}

/// How to build a tiled tensor map that fills with zeros. Axes are listed from the contiguous one outwards.
///
/// If any size is not positive, the kernel only copies boxes that lie outside a map of one element, so any valid map of
/// that size will do. The stride of an axis of size 1 is never used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorMap {
    /// The position of the pointer parameter that the array is reached from.
    pub base: usize,
    /// The bytes from that pointer to the array.
    pub offset: Formula,
    /// The size of an element: 1, 2, 4 or 8.
    pub element_bytes: u32,
    /// The elements along each axis, at most [`SIZE_LIMIT`](Self::SIZE_LIMIT).
    pub sizes: Vec<Formula>,
    /// The bytes between neighbours along each axis but the first.
    pub strides: Vec<Formula>,
    /// The elements that one copy moves along each axis.
    pub box_sizes: Vec<u32>,
    /// The bytes of a swizzled row in shared memory: 32, 64 or 128, or 0 for no swizzle.
    pub swizzle: u32,
}

impl TensorMap {
    /// The size of a map, as a parameter.
    pub const BYTES: u32 = 128;
    /// The largest size of an axis. Coordinates have 32 bits, and some must be left that are outside every array.
    pub const SIZE_LIMIT: i64 = (1 << 31) - 256;
    const ATTRIBUTE: &str = "tile.tensor_maps";

    /// The recipes of the root of `kernel`, in the order of its last parameters.
    pub fn of(kernel: &Ir) -> Result<Vec<Self>> {
        let Some(attr) = kernel.attr(kernel.root(), Self::ATTRIBUTE) else { return Ok(Vec::new()) };
        let maps: Option<Vec<Self>> = attr.as_array().and_then(|maps| maps.iter().map(Self::from_attr).collect());
        let Some(maps) = maps else { bail!("`{}` must be an array of recipes for tensor maps", Self::ATTRIBUTE) };
        let parameters = kernel.function_type().unwrap_or_default().0.len();
        ensure!(maps.len() <= parameters, "the kernel has {} tensor maps, but {parameters} parameters", maps.len());
        Ok(maps)
    }

    /// Records the recipes on the root of `kernel`.
    pub fn set(maps: &[Self], kernel: &mut Ir) {
        let attrs: Vec<Attr> = maps.iter().map(Self::to_attr).collect();
        kernel.set_attr(kernel.root(), Self::ATTRIBUTE, (!maps.is_empty()).then(|| attrs.to_attr()));
    }
}

impl AttrValue for TensorMap {
    const DESCRIPTION: &'static str = "a recipe for a tensor map";

    fn to_attr(&self) -> Attr {
        let list = |formulas: &[Formula]| formulas.iter().map(Formula::to_attr).collect::<Vec<_>>().to_attr();
        let entries = [
            ("base", self.base.to_attr()),
            ("offset", self.offset.to_attr()),
            ("element_bytes", number(self.element_bytes)),
            ("sizes", list(&self.sizes)),
            ("strides", list(&self.strides)),
            ("box", Attr::int_array(Type::I64, self.box_sizes.iter().map(|&size| size.into()))),
            ("swizzle", number(self.swizzle)),
        ];
        Attr::dictionary(entries.into_iter().map(|(name, attr)| (Name::new(name), attr)).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let list = |name| attr.get(name)?.as_array()?.iter().map(Formula::from_attr).collect::<Option<Vec<_>>>();
        let box_size = |size: i64| (1..=256).contains(&size).then_some(size as u32);
        let map = Self {
            base: usize::from_attr(attr.get("base")?)?,
            offset: Formula::from_attr(attr.get("offset")?)?,
            element_bytes: small(attr.get("element_bytes")?).filter(|bytes| matches!(bytes, 1 | 2 | 4 | 8))?,
            sizes: list("sizes")?,
            strides: list("strides")?,
            box_sizes: Vec::<i64>::from_attr(attr.get("box")?)?.into_iter().map(box_size).collect::<Option<_>>()?,
            swizzle: small(attr.get("swizzle")?).filter(|bytes| matches!(bytes, 0 | 32 | 64 | 128))?,
        };
        let rank = map.sizes.len();
        ((1..=5).contains(&rank) && map.strides.len() == rank - 1 && map.box_sizes.len() == rank).then_some(map)
    }
}
