//! A map together with its operands: what every affine op is made of.

use indexmap::IndexSet;
use smallvec::SmallVec;
use tegula_ir::{AffineExpr, AffineMap, Diagnostic, Env, Ir, Parser, Printer, Result, Type, Value, ensure};

use super::{Apply, Roles};

/// The most nodes that composition lets an expression grow to. A chain of `affine.apply` could double it at each link.
const COMPOSED_NODES: usize = 128;

/// An affine map and its operands, as in `affine_map<(d0)[s0] -> (d0 + s0)>(%i)[%n]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    /// The map.
    pub map: AffineMap,
    /// Its dimensions, then its symbols.
    pub operands: Vec<Value>,
}

impl Applied {
    /// `map`, on a copy of `operands`.
    pub fn new(map: &AffineMap, operands: &[Value]) -> Self {
        Self { map: map.clone(), operands: operands.to_vec() }
    }

    /// Reads `(%dims)[%symbols]`, the operands of `map`.
    pub(super) fn parse_operands(parser: &mut Parser, map: AffineMap) -> Result<Self> {
        let location = parser.location();
        let mut names = parser.delimited("(", ")", Parser::operand)?;
        let dims = names.len();
        if parser.peek("[") {
            names.extend(parser.delimited("[", "]", Parser::operand)?);
        }
        if (dims, names.len()) != (map.dims(), map.inputs()) {
            let (wanted, symbols) = (map.dims(), map.symbols());
            return Err(Diagnostic::new(format!("expected {wanted} dimensions and {symbols} symbols")).at(&location));
        }
        Ok(Self { operands: parser.resolve_all(&names, &vec![Type::INDEX; names.len()])?, map })
    }

    /// Writes `(%dims)[%symbols]`.
    pub(super) fn print_operands(&self, printer: &mut Printer) {
        let (dims, symbols) = self.operands.split_at(self.map.dims());
        printer.text("(").values(dims).text(")");
        if !symbols.is_empty() {
            printer.text("[").values(symbols).text("]");
        }
    }

    pub(super) fn verify_count(&self) -> Result {
        let (given, wanted) = (self.operands.len(), self.map.inputs());
        ensure!(given == wanted, "has {given} operands for `{}`, which takes {wanted}", self.map);
        Ok(())
    }

    /// Checks the number of operands, that the first `dims` of them are dimensions, and that the rest are symbols.
    pub(super) fn verify(&self, ir: &Ir, dims: usize) -> Result {
        self.verify_count()?;
        let roles = ir.analysis::<Roles>();
        for (position, &value) in self.operands.iter().enumerate() {
            let (fits, role, rule) = match position < dims {
                true => (
                    roles.is_dimension(value),
                    "dimension",
                    "an affine loop's index, a symbol, or an `affine.apply` of them",
                ),
                false => (
                    roles.is_symbol(value),
                    "symbol",
                    "defined at the top level of its function, or pure in such values",
                ),
            };
            if !fits {
                let error = Diagnostic::new(format!("cannot use operand #{position} of `{}` as a {role}", self.map));
                return Err(error.help(format!("a {role} is {rule}")));
            }
        }
        Ok(())
    }

    /// The same results with constants and `affine.apply` operands taken into the map, like terms collected, and no operand unused or
    /// repeated; nothing if that is so already.
    pub fn simplified(&self, ir: &Ir) -> Option<Self> {
        if self.is_plain_subscript(ir) {
            return None;
        }
        let is_small =
            |applied: &Self| applied.map.results().iter().all(|expr| has_at_most(expr, &mut { COMPOSED_NODES }));
        let composed = Some(self.rebuilt(ir, true)).filter(is_small).unwrap_or_else(|| self.rebuilt(ir, false));
        Some(if is_small(&composed) { composed.with_terms_collected() } else { composed }.without_unused())
            .filter(|simpler| simpler != self)
    }

    /// Whether this is like `[%i, %j]`, on different arguments of blocks. Most are, and nothing in them can be simpler.
    fn is_plain_subscript(&self, ir: &Ir) -> bool {
        let is_new_argument = |(position, value): (usize, &Value)| {
            ir.defining_op(*value).is_none() && !self.operands[..position].contains(value)
        };
        self.operands.len() == self.map.results().len()
            && self.map.results().iter().enumerate().all(|(position, result)| *result == AffineExpr::Dim(position))
            && self.operands.iter().enumerate().all(is_new_argument)
    }

    fn rebuilt(&self, ir: &Ir, compose: bool) -> Self {
        let (mut dims, mut symbols) = (IndexSet::new(), IndexSet::new());
        let mut leaf = |value, is_dim| match ir.constant_int(value) {
            Some(constant) => constant.into(),
            None if is_dim => AffineExpr::Dim(dims.insert_full(value).0),
            None => AffineExpr::Symbol(symbols.insert_full(value).0),
        };
        let mut inputs = Vec::new();
        for (position, &value) in self.operands.iter().enumerate() {
            let is_dim = position < self.map.dims();
            // Dimensions cannot go where a symbol was: it may be a factor or a divisor.
            inputs.push(match ir.def::<Apply>(value).filter(|inner| compose && (is_dim || inner.map.dims() == 0)) {
                Some(Apply { map, operands }) if !operands.contains(&value) => {
                    let leaves: Vec<_> = operands.iter().enumerate().map(|(at, &x)| leaf(x, at < map.dims())).collect();
                    substitute(&map, &leaves).remove(0)
                }
                _ => leaf(value, is_dim),
            });
        }
        let map = AffineMap::new(dims.len(), symbols.len(), substitute(&self.map, &inputs));
        Self { map, operands: dims.into_iter().chain(symbols).collect() }
    }

    fn with_terms_collected(self) -> Self {
        let results = self.map.results().iter().map(super::linear::collected).collect();
        Self { map: AffineMap::new(self.map.dims(), self.map.symbols(), results), ..self }
    }

    fn without_unused(self) -> Self {
        let (dims, mut is_used) = (self.map.dims(), vec![false; self.operands.len()]);
        let mut pending: Vec<&AffineExpr> = self.map.results().iter().collect();
        while let Some(expr) = pending.pop() {
            match expr {
                AffineExpr::Dim(position) => is_used[*position] = true,
                AffineExpr::Symbol(position) => is_used[dims + position] = true,
                AffineExpr::Constant(_) => {}
                AffineExpr::Binary(_, sides) => pending.extend([&sides.0, &sides.1]),
            }
        }
        let used_dims = is_used[..dims].iter().filter(|&&used| used).count();
        let (mut operands, mut inputs) = (Vec::new(), Vec::new());
        for (&value, used) in self.operands.iter().zip(is_used) {
            let next = operands.len();
            inputs.push(if next < used_dims { AffineExpr::Dim(next) } else { AffineExpr::Symbol(next - used_dims) });
            operands.extend(used.then_some(value));
        }
        Self { map: AffineMap::new(used_dims, operands.len() - used_dims, substitute(&self.map, &inputs)), operands }
    }

    /// The results, if every operand is a constant.
    pub fn constants(&self, ir: &Ir) -> Option<Vec<i64>> {
        self.map.evaluate(&self.operands.iter().map(|&value| ir.constant_int(value)).collect::<Option<Vec<_>>>()?)
    }
}

/// The map's results, with `inputs` for its dimensions and then its symbols.
pub(super) fn substitute(map: &AffineMap, inputs: &[AffineExpr]) -> Vec<AffineExpr> {
    let (dims, symbols) = inputs.split_at(map.dims());
    map.results().iter().map(|expr| expr.substitute(dims, symbols)).collect()
}

fn has_at_most(expr: &AffineExpr, nodes: &mut usize) -> bool {
    let Some(left) = nodes.checked_sub(1) else { return false };
    *nodes = left;
    let AffineExpr::Binary(_, sides) = expr else { return true };
    has_at_most(&sides.0, nodes) && has_at_most(&sides.1, nodes)
}

/// The results of a map at run time, where poison would be undefined behaviour. `role` is what they are used as.
pub(super) fn evaluate(env: &Env, map: &AffineMap, operands: &[Value], role: &str) -> Result<SmallVec<[i64; 4]>> {
    let inputs = env.indices(operands, role)?;
    let (dims, symbols) = inputs.split_at(map.dims());
    let results = map.results().iter().map(|expr| expr.evaluate(dims, symbols)).collect::<Option<_>>();
    results
        .ok_or_else(|| Diagnostic::new(format!("use of poison as {role}: `{map}` has a divisor that is not positive")))
}
