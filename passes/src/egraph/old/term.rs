//! The operators that rules speak of, and terms written with Rust's own operators.

use tegula_dialects::arith::{self, Build};
use tegula_dialects::tile;
use tegula_ir::{Builder, Folded, Ir, Location, Op, Point, Type, Value, builtin};

macro_rules! operators {
    ($($name:ident $method:ident: $op:ident, $cost:literal;)*) => {
        /// A wrapping integer op on two operands. A shift or a division is one only where its constant makes it total.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) enum Operator {
            $($name,)*
        }

        impl Operator {
            fn of_kind(ir: &Ir, op: Op) -> Option<Self> {
                $(if ir.is::<arith::$op>(op) { return Some(Self::$name) })*
                None
            }

            pub(super) fn build(self, b: &mut Builder, lhs: Value, rhs: Value) -> Value {
                match self { $(Self::$name => b.value(arith::$op::new(lhs, rhs)),)* }
            }

            /// For each element.
            pub(super) fn cost(self) -> u64 {
                match self { $(Self::$name => $cost,)* }
            }
        }

        $(impl<Rhs: Into<Term>> std::ops::$name<Rhs> for Term {
            type Output = Term;

            fn $method(self, rhs: Rhs) -> Term {
                Term::Binary(Operator::$name, Box::new([self, rhs.into()]))
            }
        })*
    };
}

// A shift costs as much as a product, so that neither replaces the other: the analyses of addresses read products,
// and instruction selection makes shifts of them anyway.
operators! {
    Add add: AddI, 2;
    Sub sub: SubI, 2;
    Mul mul: MulI, 3;
    Div div: DivUI, 20;
    Rem rem: RemUI, 20;
    Shl shl: ShLI, 3;
    Shr shr: ShRUI, 3;
    BitAnd bitand: AndI, 2;
    BitOr bitor: OrI, 2;
    BitXor bitxor: XOrI, 2;
}

impl Operator {
    /// The operator that `op` is, but for any flags.
    pub(super) fn of(ir: &Ir, op: Op) -> Option<Self> {
        let operator = Self::of_kind(ir, op)?;
        let rhs = ir.operands(op)[1];
        operator
            .is_total(ir.constant(rhs).and_then(|constant| constant.as_bits()), width(ir.ty(rhs))?)
            .then_some(operator)
    }

    /// Whether it gives a number for every left operand, given the right one if that is a constant.
    pub(super) fn is_total(self, rhs: Option<u64>, width: u32) -> bool {
        match self {
            Self::Div | Self::Rem => rhs.is_some_and(|divisor| divisor != 0),
            Self::Shl | Self::Shr => rhs.is_some_and(|places| places < width.into()),
            _ => true,
        }
    }

    pub(super) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::BitAnd | Self::BitOr | Self::BitXor)
    }
}

/// The width of the integers in `ty`, if it is a type that the rules apply to.
pub(super) fn width(ty: Type) -> Option<u32> {
    let is_static = ty == ty.element() || ((ty.is_tensor() || ty.is_vector()) && ty.element_count().is_some());
    ty.element().width().filter(|&width| is_static && ty.element().is_int_or_index() && (1..=64).contains(&width))
}

/// The scalar, if `op` is a splat of integers.
pub(super) fn splatted(ir: &Ir, op: Op) -> Option<Value> {
    ir.get::<tile::Splat>(op).filter(|splat| width(splat.result).is_some()).map(|splat| splat.value)
}

/// One side of a rule. All its parts have the type of the whole, but for those under a splat.
#[derive(Clone, Debug)]
pub(super) enum Term {
    /// Any value.
    Variable(usize),
    /// Any constant.
    Constant(usize),
    /// The count of trailing zeros of the first [`Constant`](Term::Constant).
    Log2,
    Literal(i64),
    Binary(Operator, Box<[Term; 2]>),
    Splat(Box<Term>),
}

impl From<i64> for Term {
    fn from(value: i64) -> Self {
        Self::Literal(value)
    }
}

impl std::ops::Not for Term {
    type Output = Term;

    fn not(self) -> Term {
        self ^ -1
    }
}

/// Computes on constants by running the ops themselves, so that their meaning is written only once.
pub(super) struct Calculator(Ir);

impl Default for Calculator {
    fn default() -> Self {
        Self(Ir::build(Location::Unknown, |b| builtin::Module { sym_name: None, body: b.region(&[], |_, _| {}) }))
    }
}

impl Calculator {
    /// Nothing if the result is poison or undefined.
    pub(super) fn apply(&mut self, operator: Operator, scalar: Type, operands: [u64; 2]) -> Option<u64> {
        let block = self.0.entry(self.0.regions(self.0.root())[0]);
        let mut b = Builder::new(&mut self.0, Point::End(block), Location::Unknown);
        let [lhs, rhs] = operands.map(|bits| b.int(scalar, bits as i64));
        let result = operator.build(&mut b, lhs, rhs);
        match b.fold(b.defining_op(result)?)?.pop()? {
            Folded::Constant(constant) => constant.as_bits(),
            Folded::Value(_) => None,
        }
    }
}
