//! The choice among many regions.

use tegula_ir::constraint::INDEX;
use tegula_ir::{Canonicalize, Env, Eval, Evaluated, Flow, Ir, Match, Op, Parser, Printer, Region, Result, Rewrite};
use tegula_ir::{Syntax, Type, Value, Verify, ensure, op};

use super::{Yield, channels, check_region, check_yielded, print_region};

/// Runs the region of the case that equals `index`, or else the default one.
///
/// ```mlir
/// %x = scf.index_switch %i -> f32
/// case 2 {
///   scf.yield %a : f32
/// }
/// default {
///   scf.yield %b : f32
/// }
/// ```
#[op("scf.index_switch", RecursiveEffects, SingleBlock)]
pub struct IndexSwitch {
    #[ty(INDEX)]
    pub index: Value,
    pub cases: Vec<i64>,
    pub default_region: Region,
    pub case_regions: Vec<Region>,
    #[result]
    pub results: Vec<Type>,
}

impl IndexSwitch {
    fn taken(&self, index: i64) -> Region {
        self.cases.iter().position(|&case| case == index).map_or(self.default_region, |case| self.case_regions[case])
    }
}

impl Syntax for IndexSwitch {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let index = parser.operand()?;
        let index = parser.resolve(index, Type::INDEX)?;
        parser.attr_dict()?;
        let results = if parser.eat("->") { parser.types()? } else { Vec::new() };
        let arm =
            |parser: &mut Parser| parser.region(&[]).inspect(|&arm| parser.ensure_terminator(arm, Yield::default()));
        let (mut cases, mut case_regions) = (Vec::new(), Vec::new());
        while parser.eat("case") {
            cases.push(parser.integer()?);
            case_regions.push(arm(parser)?);
        }
        parser.expect("default")?;
        Ok(Self { index, cases, default_region: arm(parser)?, case_regions, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.index).attr_dict(op, &["cases"]);
        if !self.results.is_empty() {
            printer.text(" -> ").types(&self.results);
        }
        for (case, &region) in self.cases.iter().zip(&self.case_regions) {
            print_region(printer.newline().text(&format!("case {case}")), region, true);
        }
        print_region(printer.newline().text("default"), self.default_region, false);
    }
}

impl Verify for IndexSwitch {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let (values, regions) = (self.cases.len(), self.case_regions.len());
        ensure!(values == regions, "has {values} case values for {regions} case regions");
        let mut seen = std::collections::BTreeSet::new();
        for case in &self.cases {
            ensure!(seen.insert(case), "has the case {case} twice");
        }
        for &region in ir.regions(op) {
            check_yielded(ir, "case", &check_region::<Yield>(ir, region, "case", &[])?.operands, &self.results)?;
        }
        Ok(())
    }
}

impl tegula_ir::Choice for IndexSwitch {
    fn selector(&self) -> Value {
        self.index
    }

    fn chosen(&self, _: &Ir, selector: i64) -> usize {
        self.cases.iter().position(|&case| case == selector).map_or(0, |case| case + 1)
    }
}

impl Eval for IndexSwitch {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let taken = self.taken(env.int(self.index, "a switch's index")?);
        Ok(Flow::Next(env.run(taken, &[])?.values))
    }
}

impl Canonicalize for IndexSwitch {
    fn canonicalize(self, m: Match) -> Rewrite {
        match m.constant_int(self.index) {
            Some(index) => m.rewrite(|b| b.inline_body(self.taken(index), &[])),
            None => channels::prune(m),
        }
    }
}
