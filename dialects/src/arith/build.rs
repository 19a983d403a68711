//! Short ways to build the commonest ops.

use tegula_ir::{Attr, Builder, Type, Value};

use super::{AddF, AddI, AndI, CmpF, CmpI, Constant, DivF, ExtSI, FloatPredicate, IndexCast, IntPredicate};
use super::{MaxSI, MinSI, MulF, MulI, OrI, Select, ShLI, ShRSI, ShRUI, SubF, SubI, TruncI, XOrI};

macro_rules! build {
    ($($(#[$doc:meta])+ fn $name:ident($b:ident $(, $parameter:ident: $ty:ty)*) $body:block)+
        binary $($method:ident: $op:ident),+) => {
        /// Builds `arith` ops with no flags. A constant of a tensor or vector type is a splat.
        pub trait Build {
            $($(#[$doc])+ fn $name(&mut self $(, $parameter: $ty)*) -> Value;)+
            $(#[doc = concat!("An [`", stringify!($op), "`].")] fn $method(&mut self, lhs: Value, rhs: Value) -> Value;)+
        }

        impl Build for Builder<'_> {
            $(fn $name(&mut self $(, $parameter: $ty)*) -> Value {
                let $b = self;
                $body
            })+
            $(fn $method(&mut self, lhs: Value, rhs: Value) -> Value {
                self.value($op::new(lhs, rhs))
            })+
        }
    };
}

build! {
    /// An integer constant, wrapped to the width of `ty`.
    fn int(b, ty: Type, value: i64) { b.value(Constant { value: Attr::int(ty, value) }) }
    /// The float constant nearest to `value`.
    fn float(b, ty: Type, value: f64) { b.value(Constant { value: Attr::float(ty, value) }) }
    /// An `index` constant.
    fn index(b, value: i64) { b.int(Type::INDEX, value) }
    /// The integer or float whose bits are all zero.
    fn zero(b, ty: Type) { b.int(ty, 0) }
    /// A [`CmpI`].
    fn cmpi(b, predicate: IntPredicate, lhs: Value, rhs: Value) { b.value(CmpI::new(predicate, lhs, rhs)) }
    /// A [`CmpF`].
    fn cmpf(b, predicate: FloatPredicate, lhs: Value, rhs: Value) { b.value(CmpF::new(predicate, lhs, rhs)) }
    /// A [`Select`].
    fn select(b, condition: Value, yes: Value, no: Value) { b.value(Select::new(condition, yes, no)) }
    /// Converts an integer or index, read as signed, to the element type of `ty`. It builds nothing if it has that.
    fn cast_int(b, value: Value, ty: Type) {
        let (from, to) = (b.ty(value).element(), ty.element());
        let result = b.ty(value).with_element(to);
        match () {
            () if from == to => value,
            () if from == Type::INDEX || to == Type::INDEX => b.value(IndexCast::new(value, result)),
            () if from.width() < to.width() => b.value(ExtSI::new(value, result)),
            () => b.value(TruncI::new(value, result)),
        }
    }
    binary addi: AddI, subi: SubI, muli: MulI, andi: AndI, ori: OrI, xori: XOrI, minsi: MinSI, maxsi: MaxSI,
        shli: ShLI, shrsi: ShRSI, shrui: ShRUI, addf: AddF, subf: SubF, mulf: MulF, divf: DivF
}
