//! Rules are tried on the ops of a small function, by a matcher that needs no e-graph.

mod building;
mod guards;
mod loading;
mod outside;

use tegula_ir::{Attr, Ir, Name, OpInfo, Registry, Type, Value};

use super::{Bindings, Flags, Known, Pattern, Rule, RuleSet, Step, Workspace};

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    registry.dialect(&outside::DIALECT);
    registry
}

#[track_caller]
fn load(text: &str) -> RuleSet {
    RuleSet::parse(&registry(), text, "test.rules").unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The values at the sites of a rule.
struct Found<'a> {
    ir: &'a Ir,
    values: Vec<Option<Value>>,
}

impl Found<'_> {
    fn fill(&mut self, rule: &Rule, site: usize, value: Value) -> bool {
        if let Some(earlier) = self.values[site].replace(value) {
            return earlier == value;
        }
        let (ir, bits) = (self.ir, self.ir.constant(value).and_then(Attr::as_bits));
        match &rule.sites()[site].pattern {
            Pattern::Variable(_) => true,
            Pattern::Constant(_) => bits.is_some(),
            Pattern::Literal(literal) => bits.is_some() && bits == literal.bits(ir.ty(value)),
            Pattern::Op(head, sites) => ir.defining_op(value).is_some_and(|op| {
                head.accepts(ir.info(op), ir.attrs(op))
                    && sites.len() == ir.operands(op).len()
                    && sites.iter().zip(ir.operands(op)).all(|(&site, &operand)| self.fill(rule, site, operand))
            }),
        }
    }

    fn value(&self, site: usize) -> Value {
        self.values[site].expect("every site is matched")
    }
}

impl Bindings for Found<'_> {
    fn ty(&self, site: usize) -> Type {
        self.ir.ty(self.value(site))
    }

    fn op(&self, site: usize) -> (&'static OpInfo, &[(Name, Attr)]) {
        let op = self.ir.defining_op(self.value(site)).expect("the site is an op");
        (self.ir.info(op), self.ir.attrs(op))
    }

    fn flags(&self, site: usize) -> Flags {
        Flags::of(self.op(site).1)
    }

    fn bits(&self, site: usize) -> u64 {
        self.ir.constant(self.value(site)).and_then(Attr::as_bits).expect("the site is a constant")
    }

    /// Any value of the type.
    fn known(&self, site: usize) -> Known {
        let max = i64::MAX >> (64 - self.ty(site).element().width().expect("the site is an integer"));
        Known { min: !max, max, divisor: 1 }
    }
}

fn show(rule: &Rule, steps: &[Step], step: usize) -> String {
    match &steps[step] {
        &Step::Site(site) => {
            let Pattern::Variable(name) = rule.sites()[site].pattern else { panic!("only variables are reused") };
            name.to_string()
        }
        &Step::Constant(ty, bits) => Attr::bits(ty, bits).to_string(),
        Step::Op { info, attrs, ty, operands } => {
            let operands = operands.iter().map(|&operand| show(rule, steps, operand));
            let parts: Vec<_> = operands.chain(attrs.iter().map(|(name, value)| format!("{name} = {value}"))).collect();
            format!("{}({}) : {ty}", info.name().split_once('.').expect("it has a dialect").1, parts.join(", "))
        }
    }
}

/// What the first rule that applies makes of the last op in `body`, whose lines end in `;`.
#[track_caller]
fn rewrite(rules: &RuleSet, arguments: &str, body: &str) -> Option<String> {
    let text = format!("func.func @f({arguments}) {{\n{}\nreturn\n}}", body.replace(';', "\n"));
    let module = registry().parse(&text, "test.mlir").unwrap_or_else(|error| panic!("{text}: {error}"));
    let ir = module.walk(module.root()).find_map(|op| module.nested(op)).expect("there is a function");
    let root = ir.walk(ir.root()).flat_map(|op| ir.results(op)).last().expect("there is an op");
    rules.iter().find_map(|rule| {
        let mut found = Found { ir, values: vec![None; rule.sites().len()] };
        let steps = found.fill(rule, 0, root).then(|| rule.apply(&found, &mut Workspace::default()))??;
        assert_eq!(steps.iter().filter(|step| matches!(step, Step::Op { .. })).count(), rule.built_ops());
        Some(show(rule, &steps, steps.len() - 1))
    })
}

/// An empty `expected` means that the rule does not apply.
#[track_caller]
fn check(rule: &str, arguments: &str, body: &str, expected: &str) {
    assert_eq!(rewrite(&load(rule), arguments, body).unwrap_or_default(), expected, "{rule}");
}
