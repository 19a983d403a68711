//! Reads affine maps and sets, whether their variables are declared, `(i)[n] -> (i + n)`, or are an op's operands,
//! `[%i + symbol(%n)]`.

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::Mark;
use crate::{AffineExpr, AffineMap, AffineOperator, IntegerSet, Result, Type, Value};

/// Reads a dimension or a symbol.
type Variable<'v, 'a> = &'v mut dyn FnMut(&mut Parser<'a>) -> Result<AffineExpr>;

/// An expression, and a bound on its depth. A long sum is read by a loop but makes a deep tree, so the depth of the
/// parser's own calls says too little.
struct Tree {
    expr: AffineExpr,
    depth: usize,
}

/// The variables that `(i, j)[n]` declares.
struct Declared<'a> {
    dims: usize,
    symbols: usize,
    names: FxHashMap<&'a str, AffineExpr>,
}

impl Declared<'_> {
    fn variable(&self, parser: &mut Parser) -> Result<AffineExpr> {
        let name = parser.peek_keyword().ok_or_else(|| parser.expected("an affine expression"))?;
        let Some(variable) = self.names.get(name) else {
            let error = parser.error(format!("`{name}` is not a declared dimension or symbol"));
            return Err(error.suggest(name, self.names.keys().copied()));
        };
        parser.cursor.advance(name.len());
        Ok(variable.clone())
    }
}

/// Operands, numbered in the order of their first use.
#[derive(Default)]
struct Numbering {
    values: Vec<Value>,
    /// The positions of all but the first [`Self::SEARCHED`].
    positions: FxHashMap<Value, usize>,
}

impl Numbering {
    const SEARCHED: usize = 8;

    fn operand(&mut self, parser: &mut Parser) -> Result<usize> {
        let operand = parser.operand()?;
        let value = parser.resolve(operand, Type::INDEX)?;
        let next = self.values.len();
        let position = match self.values.iter().take(Self::SEARCHED).position(|&other| other == value) {
            Some(position) => position,
            None if next < Self::SEARCHED => next,
            None => *self.positions.entry(value).or_insert(next),
        };
        if position == next {
            self.values.push(value);
        }
        Ok(position)
    }
}

impl<'a> Parser<'a> {
    /// Reads expressions over `index` values, such as `[%i + 1, symbol(%n)]`, between `open` and `close`. Returns
    /// their map and its operands.
    pub fn affine_map_of_operands(&mut self, open: &str, close: &str) -> Result<(AffineMap, Vec<Value>)> {
        self.over_operands(|parser, variable| parser.delimited(open, close, |parser| Ok(parser.sum(variable)?.expr)))
    }

    /// Does as [`affine_map_of_operands`](Self::affine_map_of_operands) for one expression with nothing around it.
    pub fn affine_expr_of_operands(&mut self) -> Result<(AffineMap, Vec<Value>)> {
        self.over_operands(|parser, variable| Ok(vec![parser.sum(variable)?.expr]))
    }

    fn over_operands(
        &mut self,
        read: impl FnOnce(&mut Self, Variable<'_, 'a>) -> Result<Vec<AffineExpr>>,
    ) -> Result<(AffineMap, Vec<Value>)> {
        let (mut dims, mut symbols) = (Numbering::default(), Numbering::default());
        let mut variable = |parser: &mut Self| {
            if !parser.eat("symbol") {
                return dims.operand(parser).map(AffineExpr::Dim);
            }
            parser.expect("(")?;
            let position = symbols.operand(parser)?;
            parser.expect(")")?;
            Ok(AffineExpr::Symbol(position))
        };
        let results = read(self, &mut variable)?;
        let map = AffineMap::new(dims.values.len(), symbols.values.len(), results);
        dims.values.append(&mut symbols.values);
        Ok((map, dims.values))
    }

    /// Reads `(i)[n] -> (i + n)`.
    pub(super) fn affine_map(&mut self) -> Result<AffineMap> {
        let declared = self.declared_variables()?;
        self.expect("->")?;
        let results =
            self.delimited("(", ")", |parser| Ok(parser.sum(&mut |parser| declared.variable(parser))?.expr))?;
        Ok(AffineMap::new(declared.dims, declared.symbols, results))
    }

    /// Reads `(i)[n] : (i >= 0, i == n)`.
    pub(super) fn integer_set(&mut self) -> Result<IntegerSet> {
        let declared = self.declared_variables()?;
        self.expect(":")?;
        let mut constraints = self.delimited("(", ")", |parser| {
            let variable: Variable = &mut |parser| declared.variable(parser);
            let lhs = parser.sum(variable)?;
            let start = parser.mark();
            let relation = [">=", "<=", "=="][parser.one_of([">=", "<=", "=="].into_iter())?];
            let rhs = parser.sum(variable)?;
            let (greater, lesser) = if relation == "<=" { (rhs, lhs) } else { (lhs, rhs) };
            let negated = parser.negate(lesser, start)?;
            Ok((parser.combine(AffineOperator::Add, greater, negated, start)?.expr, relation == "=="))
        })?;
        if constraints.is_empty() {
            constraints.push((0.into(), true));
        }
        let (results, is_equality) = constraints.into_iter().unzip();
        Ok(IntegerSet::new(AffineMap::new(declared.dims, declared.symbols, results), is_equality))
    }

    fn declared_variables(&mut self) -> Result<Declared<'a>> {
        let mut names = FxHashMap::default();
        let mut declare = |parser: &mut Self, open, close, variable: fn(usize) -> AffineExpr| {
            let first = names.len();
            let list = parser.delimited(open, close, |parser| {
                let (start, name) = (parser.mark(), parser.keyword()?);
                match names.insert(name, variable(names.len() - first)) {
                    Some(_) => Err(parser.error_at(start, format!("`{name}` is declared twice"))),
                    None => Ok(()),
                }
            });
            list.map(|list| list.len())
        };
        let dims = declare(self, "(", ")", AffineExpr::Dim)?;
        let symbols = if self.peek("[") { declare(self, "[", "]", AffineExpr::Symbol)? } else { 0 };
        Ok(Declared { dims, symbols, names })
    }

    fn sum(&mut self, variable: Variable<'_, 'a>) -> Result<Tree> {
        let mut sum = self.product(variable)?;
        loop {
            let start = self.mark();
            let term = if self.eat("+") {
                self.product(variable)?
            } else if self.eat("-") {
                let term = self.product(variable)?;
                self.negate(term, start)?
            } else {
                return Ok(sum);
            };
            sum = self.combine(AffineOperator::Add, sum, term, start)?;
        }
    }

    fn product(&mut self, variable: Variable<'_, 'a>) -> Result<Tree> {
        use AffineOperator::{CeilDiv, FloorDiv, Mod, Mul};
        let mut product = self.factor(variable)?;
        loop {
            let start = self.mark();
            let operator = match self.cursor.byte(0) {
                b'*' => Mul,
                b'm' => Mod,
                b'f' => FloorDiv,
                _ => CeilDiv,
            };
            if !self.eat(operator.token()) {
                return Ok(product);
            }
            let mut factor = self.factor(variable)?;
            if factor.expr.has_dims() {
                if operator != Mul || product.expr.has_dims() {
                    let sides = if operator == Mul { "one side" } else { "the right side" };
                    let message = format!("not affine: {sides} of `{}` must have no dimensions", operator.token());
                    return Err(self.error_at(start, message));
                }
                std::mem::swap(&mut product, &mut factor);
            }
            product = self.combine(operator, product, factor, start)?;
        }
    }

    fn factor(&mut self, variable: Variable<'_, 'a>) -> Result<Tree> {
        let start = self.mark();
        if self.peek_integer() {
            Ok(Tree { expr: AffineExpr::Constant(self.integer()?), depth: 0 })
        } else if self.eat("-") {
            let operand = self.nested(|parser| parser.factor(variable))?;
            self.negate(operand, start)
        } else if self.eat("(") {
            let inner = self.nested(|parser| parser.sum(variable))?;
            self.expect(")")?;
            Ok(inner)
        } else {
            Ok(Tree { expr: variable(self)?, depth: 0 })
        }
    }

    fn negate(&mut self, operand: Tree, start: Mark) -> Result<Tree> {
        self.combine(AffineOperator::Mul, operand, Tree { expr: AffineExpr::Constant(-1), depth: 0 }, start)
    }

    fn combine(&mut self, operator: AffineOperator, lhs: Tree, rhs: Tree, start: Mark) -> Result<Tree> {
        let depth = lhs.depth.max(rhs.depth) + 1;
        self.descend(depth, start)?;
        Ok(Tree { expr: AffineExpr::binary(operator, lhs.expr, rhs.expr), depth })
    }
}
