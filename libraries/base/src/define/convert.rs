//! Conversions between the types of numbers.

use tegula::dialects::arith::{self, Build as _};

use super::Expr;
use crate::DType;
use crate::number::{ir_type, working};

impl Expr<'_> {
    /// Floats round to the nearest, or toward zero if they become integers. Integers wrap.
    pub fn cast(self, to: DType) -> Self {
        let (from, body, value, ty) = (self.dtype(), self.body, self.value(), ir_type(to));
        match (from.is_float(), to.is_float()) {
            _ if from == to => self,
            _ if to == DType::Bool => self.ne(0),
            (true, true) if from.size() < to.size() => body.op(to, arith::ExtF::new(value, ty)),
            (true, true) if from.size() > to.size() && (to, from) != (DType::BF16, DType::F64) => {
                body.op(to, arith::TruncF::new(value, ty))
            }
            (true, true) => self.cast(DType::F32).cast(to),
            (true, false) => self.cast(working(from)).truncate(to),
            (false, true) if working(to) != to => self.cast(working(to)).cast(to),
            (false, true) if from == DType::Index => self.cast(DType::I64).cast(to),
            (false, true) if self.is_signed() => body.op(to, arith::SIToFP::new(value, ty)),
            (false, true) => body.op(to, arith::UIToFP::new(value, ty)),
            (false, false) if self.is_signed() || from.bits() >= to.bits() => {
                Expr::new(body, body.build(|b| b.cast_int(value, ty)), to)
            }
            (false, false) if to == DType::Index => self.cast(DType::I64).cast(to),
            (false, false) => body.op(to, arith::ExtUI::new(value, ty)),
        }
    }

    /// It goes through the narrower of `i32` and `i64` that holds `to`. Beyond that, and for NaN, it is their least.
    fn truncate(self, to: DType) -> Self {
        let through = if to.size() < 4 || to == DType::I32 { DType::I32 } else { DType::I64 };
        let limit = 2_f64.powi(through.bits() as i32 - 1);
        let signed = |x: Self| {
            let safe = x.abs().lt(limit).select(x, -limit);
            self.body.op(through, arith::FPToSI::new(safe.value(), ir_type(through))).cast(to)
        };
        if to == DType::U64 {
            self.ge(limit).select(signed(self - limit) ^ i64::MIN, signed(self))
        } else {
            signed(self)
        }
    }

    /// The number of another type, as wide, that has the same bits.
    pub fn bitcast(self, to: DType) -> Self {
        match ir_type(self.dtype()) == ir_type(to) {
            true => Expr::new(self.body, self.value(), to),
            false => self.body.op(to, arith::Bitcast::new(self.value(), ir_type(to))),
        }
    }
}
