//! The elementwise ops of `arith` and `math` whose results are exact, on scalars and on tiles alike.

use tegula::runtime::DType;

use super::{FLOATS, INTEGERS, Type, Writer, numbers};

const TOTAL: &[&str] = &["addi", "addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"];
const DIVISIONS: &[&str] = &["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"];
const INTEGER_PREDICATES: &[&str] = &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
const FLOAT_PREDICATES: &[&str] =
    &["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];
const ROUNDINGS: &[&str] = &["floor", "ceil", "trunc", "round", "roundeven"];

impl Writer {
    pub(super) fn arithmetic(&mut self, ty: &Type, depth: u32) -> String {
        match self.rng.u8(..10) {
            0 => {
                let (condition, [yes, no]) = (self.value(&ty.of(DType::Bool), depth), self.pair(ty, depth));
                self.select(&condition, [&yes, &no], ty)
            }
            1 | 2 => {
                let from = ty.of(self.element());
                let value = self.value(&from, depth);
                self.convert(&value, &from, ty.element)
            }
            3..8 if ty.element == DType::Bool => self.comparison(ty, depth),
            _ if ty.element.is_float() => self.float_op(ty, depth),
            _ => self.integer_op(ty, depth),
        }
    }

    pub(super) fn comparison(&mut self, ty: &Type, depth: u32) -> String {
        let of = ty.of(self.element());
        let [x, y] = self.pair(&of, depth);
        let op = match of.element.is_float() {
            true if self.one_in(4) => format!("math.{} {x}", self.pick(&["isnan", "isinf", "isfinite", "isnormal"])),
            true => format!("arith.cmpf {}, {x}, {y}", self.pick(FLOAT_PREDICATES)),
            false => format!("arith.cmpi {}, {x}, {y}", self.pick(INTEGER_PREDICATES)),
        };
        self.text.op(format!("{op} : {of}"))
    }

    fn integer_op(&mut self, ty: &Type, depth: u32) -> String {
        let ([x, y], bits) = (self.pair(ty, depth), i64::from(ty.element.bits()));
        match if bits == 1 { 11 } else { self.rng.u8(..12) } {
            0..3 => {
                let (operator, divisor) = (self.pick(DIVISIONS), self.divisor(&y, ty));
                self.binary(operator, &x, &divisor, ty)
            }
            3 | 4 => {
                let (operator, fixed) = (self.pick(&["shli", "shrsi", "shrui"]), self.rng.i64(0..bits));
                let by = if self.rng.bool() {
                    self.constant(fixed, ty)
                } else {
                    self.with_constant("andi", &y, bits - 1, ty)
                };
                self.binary(operator, &x, &by, ty)
            }
            5 => {
                let function = self.pick(&["absi", "ctlz", "cttz", "ctpop"]);
                self.text.op(format!("math.{function} {x} : {ty}"))
            }
            6 => self.extended(&x, &y, ty),
            _ => {
                let operator = self.pick(TOTAL);
                self.binary(operator, &x, &y, ty)
            }
        }
    }

    /// Neither 0 nor -1.
    fn divisor(&mut self, wanted: &str, ty: &Type) -> String {
        let fixed = self.pick(&[1, 2, 3, 4, 7, 8, -2, -5, 100]);
        let fixed = self.constant(fixed, ty);
        if self.rng.bool() {
            return fixed;
        }
        let (above, two) = (self.with_constant("addi", wanted, 1, ty), self.constant(2, ty));
        let is_bad = self.text.op(format!("arith.cmpi ult, {above}, {two} : {ty}"));
        self.select(&is_bad, [&fixed, wanted], ty)
    }

    /// An op with two results, which are then put together.
    fn extended(&mut self, x: &str, y: &str, ty: &Type) -> String {
        let [low, high] = [(); 2].map(|()| self.text.name());
        if self.one_in(3) {
            self.text.line(format!("{low}, {high} = arith.addui_extended {x}, {y} : {ty}, {}", ty.of(DType::Bool)));
            return self.select(&high, [x, &low], ty);
        }
        let sign = self.pick(&["si", "ui"]);
        self.text.line(format!("{low}, {high} = arith.mul{sign}_extended {x}, {y} : {ty}"));
        if self.rng.bool() { high } else { self.binary("xori", &low, &high, ty) }
    }

    fn float_op(&mut self, ty: &Type, depth: u32) -> String {
        let [x, y] = self.pair(ty, depth);
        let op = match self.rng.u8(..16) {
            0 | 1 => format!("{} {x}", self.pick(&["arith.negf", "math.absf", "math.sqrt"])),
            2 | 3 => format!("math.{} {x}", self.pick(ROUNDINGS)),
            4 => format!("math.copysign {x}, {}", self.without_nan(&y, ty)),
            // A narrower one may be rounded twice.
            5 if ty.element.bits() > 16 => format!("math.fma {x}, {y}, {}", self.value(ty, 0)),
            6 => {
                // Of two zeros it may give either.
                let operator = self.pick(&["maxnumf", "minnumf"]);
                format!("arith.addf {}, {}", self.binary(operator, &x, &y, ty), self.constant(0, ty))
            }
            7 if self.one_in(4) && ty.element != DType::F64 => format!("arith.remf {x}, {y}"),
            8 if self.one_in(2) => format!("math.clampf {x} to [{y}, {}]", self.value(ty, 0)),
            _ => format!("arith.{} {x}, {y}", self.pick(&["addf", "subf", "mulf", "divf", "maximumf", "minimumf"])),
        };
        self.text.op(format!("{op} : {ty}"))
    }

    /// The sign and the payload of a NaN are unspecified, so nothing may look at them.
    fn without_nan(&mut self, value: &str, ty: &Type) -> String {
        let (is_nan, zero) = (self.text.op(format!("arith.cmpf uno, {value}, {value} : {ty}")), self.constant(0, ty));
        self.select(&is_nan, [&zero, value], ty)
    }

    /// A float that any integer type of its `sign` can hold.
    fn in_range(&mut self, value: &str, ty: &Type, to: DType, sign: &str) -> String {
        let limit = 2f64.powi(to.bits().min(if ty.element == DType::F16 { 15 } else { 64 }) as i32 - 1) * 0.75;
        let value = if sign == "ui" { self.text.op(format!("math.absf {value} : {ty}")) } else { value.to_owned() };
        let limit = numbers::float(ty.element, limit);
        let (size, limit) = (self.text.op(format!("math.absf {value} : {ty}")), self.constant(limit as i64, ty));
        let (fits, zero) = (self.text.op(format!("arith.cmpf olt, {size}, {limit} : {ty}")), self.constant(0, ty));
        self.select(&fits, [&value, &zero], ty)
    }

    fn cast(&mut self, op: &str, value: &str, from: &Type, to: DType) -> String {
        self.text.op(format!("arith.{op} {value} : {from} to {}", from.of(to)))
    }

    /// Any conversion between the two types.
    pub(super) fn convert(&mut self, value: &str, from: &Type, to: DType) -> String {
        let (sign, order) = (self.pick(&["si", "ui"]), from.element.bits().cmp(&to.bits()));
        match (from.element.is_float(), to.is_float()) {
            _ if from.element == to => value.to_owned(),
            _ if from.element == DType::Index || to == DType::Index => {
                let through = if from.element.is_float() || to.is_float() { self.pick(INTEGERS) } else { to };
                if through == to {
                    return self.cast(if sign == "si" { "index_cast" } else { "index_castui" }, value, from, to);
                }
                self.convert_through(value, from, through, to)
            }
            (false, false) if order.is_lt() => self.cast(&format!("ext{sign}"), value, from, to),
            (false, false) => self.cast("trunci", value, from, to),
            (true, true) if order.is_eq() => {
                let through = self.pick(&FLOATS[2..]);
                self.convert_through(value, from, through, to)
            }
            (true, true) => self.cast(if order.is_lt() { "extf" } else { "truncf" }, value, from, to),
            (false, true) if order.is_eq() && self.rng.bool() => {
                let float = self.cast("bitcast", value, from, to);
                self.without_nan(&float, &from.of(to))
            }
            (true, false) if order.is_eq() && self.rng.bool() => {
                let number = self.without_nan(value, from);
                self.cast("bitcast", &number, from, to)
            }
            (false, true) => self.cast(&format!("{sign}tofp"), value, from, to),
            (true, false) => {
                let number = self.in_range(value, from, to, sign);
                self.cast(&format!("fpto{sign}"), &number, from, to)
            }
        }
    }

    fn convert_through(&mut self, value: &str, from: &Type, through: DType, to: DType) -> String {
        let between = self.convert(value, from, through);
        self.convert(&between, &from.of(through), to)
    }

    /// An integer from 0 to `mask`, which is below 128, that depends on the data.
    pub(super) fn small(&mut self, ty: &Type, mask: i64, depth: u32) -> String {
        let from = ty.of(self.pick(INTEGERS));
        let value = self.value(&from, depth);
        let bits = self.with_constant("andi", &value, mask, &from);
        match ty.element.is_float() {
            true => self.cast("sitofp", &bits, &from, ty.element),
            false => self.convert(&bits, &from, ty.element),
        }
    }
}
