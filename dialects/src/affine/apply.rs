//! Indices that are computed by a map.

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::Scalar;
use tegula_ir::{AffineExpr, AffineMap, Attr, AttrValue, Canonicalize, Env, Eval, Evaluated, Fold, Folded, Ir, Match};
use tegula_ir::{Op, Parser, Printer, Result, Rewrite, Syntax, Type, Value, Verify, ensure, op};

use super::applied::evaluate;
use super::{Applied, Roles};

macro_rules! map_ops {
    ($($(#[$doc:meta])* $op:ident $name:literal, $choose:path, $verify:path;)*) => {$(
        $(#[$doc])*
        #[op($name, Pure, result = INDEX)]
        pub struct $op {
            pub map: AffineMap,
            #[ty(INDEX)]
            pub operands: Vec<Value>,
        }

        impl Syntax for $op {
            fn parse(parser: &mut Parser) -> Result<Self> {
                let map = AffineMap::parse(parser)?;
                let Applied { map, operands } = Applied::parse_operands(parser, map)?;
                parser.attr_dict()?;
                Ok(Self { map, operands })
            }

            fn print(&self, printer: &mut Printer, op: Op) {
                Applied::new(&self.map, &self.operands).print_operands(printer.text(" ").attr(&self.map.to_attr()));
                printer.attr_dict(op, &["map"]);
            }
        }

        impl Verify for $op {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                let applied = Applied::new(&self.map, &self.operands);
                applied.verify_count()?;
                $verify(ir, &applied)
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let results = evaluate(env, &self.map, &self.operands, "an operand").ok();
                Ok(Scalar::from(results.and_then(|all| $choose(all.into_iter())).map(|index| index as u64)).into())
            }
        }

        impl Fold for $op {
            fn fold(&self, _: &Ir) -> Option<Folded> {
                match self.map.results() {
                    [AffineExpr::Dim(position)] => Some(self.operands[*position].into()),
                    [AffineExpr::Symbol(position)] => Some(self.operands[self.map.dims() + position].into()),
                    results => {
                        let constants: Vec<i64> = results.iter().map(AffineExpr::as_constant).collect::<Option<_>>()?;
                        Some(Attr::int(Type::INDEX, $choose(constants.into_iter())?).into())
                    }
                }
            }
        }

        impl Canonicalize for $op {
            fn canonicalize(self, m: Match) -> Rewrite {
                let Applied { map, operands } = Applied::new(&self.map, &self.operands).simplified(&m).or_else(|| {
                    let constant = $choose(self.map.results().iter().filter_map(AffineExpr::as_constant));
                    Some(Applied::new(&contenders(&self.map, constant)?, &self.operands))
                })?;
                m.update(|op: &mut Self| *op = Self { map, operands })
            }
        }
    )*};
}

map_ops! {
    /// The one result of a map.
    ///
    /// ```mlir
    /// %k = affine.apply affine_map<(d0)[s0] -> (d0 * 4 + s0)>(%i)[%n]
    /// ```
    Apply "affine.apply", Iterator::last, verify_apply;
    /// The least result of a map.
    ///
    /// ```mlir
    /// %size = affine.min affine_map<(d0)[s0] -> (32, s0 - d0)>(%i)[%n]
    /// ```
    Min "affine.min", Iterator::min, verify_extreme;
    /// The greatest result of a map.
    ///
    /// ```mlir
    /// %start = affine.max affine_map<(d0) -> (0, d0 - 2)>(%i)
    /// ```
    Max "affine.max", Iterator::max, verify_extreme;
}

/// The map with no result twice and no constant but `constant`, unless it is so already.
fn contenders(map: &AffineMap, constant: Option<i64>) -> Option<AffineMap> {
    let kept = map.results().iter().filter(|expr| expr.as_constant().is_none_or(|own| Some(own) == constant));
    let kept: indexmap::IndexSet<AffineExpr> = kept.cloned().collect();
    (kept.len() < map.results().len()).then(|| AffineMap::new(map.dims(), map.symbols(), kept.into_iter().collect()))
}

/// Any index may be an operand; the result is then just no dimension. But one that would be must really be affine.
fn verify_apply(ir: &Ir, Applied { map, operands }: &Applied) -> Result {
    ensure!(map.results().len() == 1, "needs a map with one result, but `{map}` has {}", map.results().len());
    let roles = ir.analysis::<Roles>();
    let varies = |&value: &Value| roles.is_dimension(value) && !roles.is_symbol(value);
    ensure!(!operands[map.dims()..].iter().any(varies), "cannot use a dimension as a symbol");
    Ok(())
}

fn verify_extreme(_: &Ir, applied: &Applied) -> Result {
    ensure!(!applied.map.results().is_empty(), "needs a map with at least one result");
    Ok(())
}
