//! Values that come out of branches, loops, calls and local memory.

use std::mem;

use tegula::runtime::DType;

use super::{Scope, Style, Type, Writer};

/// The first four have a form in the lanes of a vector, and in a GPU's threads.
pub const KINDS: &[fn(&mut Writer, &Type, u32) -> String] = &[
    Writer::branch,
    Writer::repeat,
    Writer::affine_branch,
    Writer::affine_repeat,
    Writer::call,
    Writer::through_cell,
    Writer::repeat_while,
    Writer::switch,
];

impl Writer {
    pub(super) fn control(&mut self, ty: &Type, depth: u32) -> String {
        self.pick(&KINDS[..self.style.controls])(self, ty, depth)
    }

    /// The rest of a region, which yields a value and ends with `end`.
    fn arm(&mut self, dialect: &str, ty: &Type, depth: u32, end: &str) {
        let value = self.scoped(|this| this.value(ty, depth));
        self.text.line(format!("{dialect}.yield {value} : {ty}\n{end}"));
    }

    fn arms(&mut self, dialect: &str, condition: &str, ty: &Type, depth: u32) -> String {
        let result = self.text.op(format!("{dialect}.if {condition} -> {ty} {{"));
        self.arm(dialect, ty, depth, "} else {");
        self.arm(dialect, ty, depth.saturating_sub(1), "}");
        result
    }

    fn branch(&mut self, ty: &Type, depth: u32) -> String {
        let condition = self.comparison(&Type::scalar(DType::Bool), 0);
        self.arms("scf", &condition, ty, depth)
    }

    /// `kind<(d)[s] link (body)>`, applied to an enclosing index and to `%few`.
    fn applied(&mut self, kind: &str, link: &str, body: &str) -> String {
        let index = self.rng.choice(&self.scope.indices).map_or("%few", String::as_str);
        format!("{kind}<(d)[s] {link} ({body})>({index})[%few]")
    }

    fn affine_expression(&mut self) -> String {
        let [times, plus, by] = [self.rng.i64(-3..4), self.rng.i64(-5..6), self.rng.i64(1..6)];
        let (symbol, operator) = (self.pick(&["", " + s", " - s"]), self.pick(&["mod", "floordiv", "ceildiv", "*"]));
        format!("(d * {times}{symbol} + {plus}) {operator} {by}")
    }

    /// A scalar that an affine op works out.
    pub(super) fn affine_number(&mut self, element: DType) -> String {
        let (op, count) = self.pick(&[("apply", 1), ("apply", 1), ("min", 2), ("max", 2)]);
        let results: Vec<String> = (0..count).map(|_| self.affine_expression()).collect();
        let map = self.applied("affine_map", "->", &results.join(", "));
        let index = self.text.op(format!("affine.{op} {map}"));
        self.convert(&index, &Type::scalar(DType::Index), element)
    }

    fn affine_branch(&mut self, ty: &Type, depth: u32) -> String {
        let condition = format!("{} - 1 {} 0", self.affine_expression(), self.pick(&[">=", ">=", "=="]));
        let set = self.applied("affine_set", ":", &condition);
        self.arms("affine", &set, ty, depth)
    }

    /// The body of a loop that carries `carried`, which its next value mostly depends on.
    fn step(&mut self, carried: &str, ty: &Type, depth: u32) -> String {
        self.scope.values.push((carried.into(), ty.clone()));
        let value = self.value(ty, depth);
        if self.one_in(4) {
            return value;
        }
        let operator =
            if ty.element.is_float() { self.pick(&["addf", "subf", "maximumf"]) } else { self.combiner(ty.element) };
        self.binary(operator, carried, &value, ty)
    }

    fn repeat(&mut self, ty: &Type, depth: u32) -> String {
        let counter = Type::scalar(self.pick(&[DType::Index, DType::Index, DType::I32, DType::I64, DType::I8]));
        let ([lower, step], first) = ([self.rng.i64(-1..2), self.pick(&[1, 1, 2, 3])], self.value(ty, 0));
        let upper = if self.one_in(3) { self.constant(3, &counter) } else { self.small(&counter, 3, 0) };
        let ([lower, step], [index, carried]) =
            ([lower, step].map(|bound| self.constant(bound, &counter)), [(); 2].map(|()| self.text.name()));
        let header = format!("scf.for {index} = {lower} to {upper} step {step} iter_args({carried} = {first})");
        let result = self.text.op(format!("{header} -> {ty} : {counter} {{"));
        let next = self.scoped(|this| {
            let number = this.convert(&index, &counter, DType::I32);
            this.scope.values.push((number, Type::scalar(DType::I32)));
            this.step(&carried, ty, depth)
        });
        self.text.line(format!("scf.yield {next} : {ty}\n}}"));
        result
    }

    fn affine_repeat(&mut self, ty: &Type, depth: u32) -> String {
        let (first, [index, carried]) = (self.value(ty, 0), [(); 2].map(|()| self.text.name()));
        let upper = self.pick(&["s", "s + 2", "0", "1", "5", "d mod 3", "d + 1, 4"]);
        let (upper, step) = (self.applied("affine_map", "->", upper), self.pick(&[1, 1, 2]));
        let header = format!("affine.for {index} = 0 to min {upper} step {step} iter_args({carried} = {first})");
        let result = self.text.op(format!("{header} -> {ty} {{"));
        let next = self.scoped(|this| {
            this.scope.indices.push(index);
            this.step(&carried, ty, depth)
        });
        self.text.line(format!("affine.yield {next} : {ty}\n}}"));
        result
    }

    fn repeat_while(&mut self, ty: &Type, depth: u32) -> String {
        let counter = Type::scalar(DType::I32);
        let (count, first, zero) = (self.small(&counter, 3, 0), self.value(ty, 0), self.constant(0, &counter));
        let [result, left, before, remaining, carried] = [(); 5].map(|()| self.text.name());
        let types = format!("i32, {ty}");
        self.text
            .line(format!("{result}:2 = scf.while ({left} = {count}, {before} = {first}) : ({types}) -> ({types}) {{"));
        let goes_on = self.text.op(format!("arith.cmpi sgt, {left}, {zero} : i32"));
        self.text.line(format!("scf.condition({goes_on}) {left}, {before} : {types}\n}} do {{"));
        self.text.line(format!("^body({remaining}: i32, {carried}: {ty}):"));
        let next = self.scoped(|this| this.step(&carried, ty, depth));
        let fewer = self.with_constant("subi", &remaining, 1, &counter);
        self.text.line(format!("scf.yield {fewer}, {next} : {types}\n}}"));
        format!("{result}#1")
    }

    fn switch(&mut self, ty: &Type, depth: u32) -> String {
        let (index, case) = (self.small(&Type::scalar(DType::Index), 3, 0), self.rng.u8(1..4));
        let result = self.text.op(format!("scf.index_switch {index} -> {ty}\ncase 0 {{"));
        self.arm("scf", ty, 0, &format!("}}\ncase {case} {{"));
        self.arm("scf", ty, 0, "}\ndefault {");
        self.arm("scf", ty, depth, "}");
        result
    }

    /// A call of a new function, which sees only its parameters.
    fn call(&mut self, ty: &Type, depth: u32) -> String {
        let [x, y] = self.pair(ty, depth);
        let scope = Scope { values: ["%x", "%y"].map(|name| (name.into(), ty.clone())).into(), ..Scope::default() };
        let style = Style { leaf: Self::any_constant, compound: Self::arithmetic, ..self.style };
        let outer =
            (mem::take(&mut self.text), mem::replace(&mut self.scope, scope), mem::replace(&mut self.style, style));
        let result = self.step("%x", ty, 1);
        let (name, body) = (format!("@callee{}", self.callees.len()), &self.text);
        let header = format!("func.func private {name}(%x: {ty}, %y: {ty}, %few: index) -> {ty}");
        self.callees.push(format!("{header} {{\n{body}return {result} : {ty}\n}}\n"));
        (self.text, self.scope, self.style) = outer;
        self.text.op(format!("func.call {name}({x}, {y}, %few) : ({ty}, {ty}, index) -> {ty}"))
    }

    /// A value that may read a new cell. The cell is written only in its own block, so a GPU can have it in a register.
    fn through_cell(&mut self, ty: &Type, depth: u32) -> String {
        let scalar = ty.shaped(&[]);
        let cell = self.text.op(format!("memref.alloca() : memref<{scalar}>"));
        for _ in 0..2 {
            let value = self.value(&scalar, depth.min(1));
            self.text.line(format!("memref.store {value}, {cell}[] : memref<{scalar}>"));
            self.scope.cells.push((cell.clone(), scalar.clone()));
        }
        self.value(ty, depth)
    }
}
