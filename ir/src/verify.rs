//! The verifier. Each [`Ir`] gets three sweeps, so that each may rely on those before it: the declared checks of every
//! op, then each op's own [`Verify`](crate::Verify), then dominance and calls.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::declare::{Arity, Field, Part, Ranges};
use crate::{Analysis, Attr, Block, Diagnostic, Dominance, Ir, Op, Result, Traits, Type, bail, ensure};

/// Below this many functions, starting threads costs more than it saves.
pub(crate) const PARALLEL_CHILDREN: usize = 32;

/// The outcome of the checks that look at one [`Ir`] alone. As an analysis it lasts until the next edit, so a function
/// that a pass has left as it was is not checked again.
pub(crate) struct LocalChecks(Result<Remaining>);

/// The ops whose checks depend on other IRs.
struct Remaining {
    links: Vec<Op>,
    symbol_users: Vec<Op>,
}

impl Analysis for LocalChecks {
    fn compute(ir: &Ir) -> Self {
        Self(ir.check_locally())
    }
}

impl Ir {
    /// Checks the IR and all that is nested in it. Calls are checked only when their module is.
    pub fn verify(&self) -> Result {
        self.verify_in(None)
    }

    /// Checks one op's operands, results and attributes, but not its place or the ops inside it.
    pub fn verify_op(&self, op: Op) -> Result {
        self.check_each(&[op], |op| {
            self.check_fields(op)?;
            self.info(op).hooks.verify.map_or(Ok(()), |verify| verify(self, op))
        })
    }

    fn verify_in(&self, module: Option<&Ir>) -> Result {
        let local = self.analysis::<LocalChecks>();
        let Remaining { links, symbol_users } = local.0.as_ref().map_err(Diagnostic::clone)?;
        let module = if self.has(self.root(), Traits::SymbolTable) { Some(self) } else { module };
        self.check_each(symbol_users, |op| self.check_call(op, module))?;
        let fault = |&op: &Op| crate::limits::recurse(|| self.nested(op)?.verify_in(module).err());
        let first = if links.len() < PARALLEL_CHILDREN {
            links.iter().find_map(fault)
        } else {
            crate::with_threads(|| links.par_iter().find_map_first(fault))
        };
        first.map_or(Ok(()), Err)
    }

    fn check_locally(&self) -> Result<Remaining> {
        let root = self.root();
        let (mut links, mut ops) = (Vec::new(), Vec::with_capacity(self.op_capacity()));
        ops.push(root);
        self.walk(root).for_each(|op| if self.nested(op).is_some() { links.push(op) } else { ops.push(op) });
        self.check_each(&ops, |op| self.check_fields(op).and_then(|()| self.check_structure(op)))?;
        self.check_each(&ops, |op| self.info(op).hooks.verify.map_or(Ok(()), |verify| verify(self, op)))?;
        if self.has(root, Traits::SymbolTable) {
            self.check_symbols()?;
        }
        let dominance = self.analysis::<Dominance>();
        self.check_each(&ops, |op| self.check_dominance(op, &dominance))?;
        let uses_symbols = |&op: &Op| self.info(op).hooks.as_call.is_some() || self.info(op).hooks.symbols.is_some();
        Ok(Remaining { links, symbol_users: ops.iter().copied().filter(uses_symbols).collect() })
    }

    fn check_each(&self, ops: &[Op], check: impl Fn(Op) -> Result) -> Result {
        let blame =
            |op, error: Diagnostic| error.prefixed(format_args!("'{}' op ", self.name(op))).at(self.location(op));
        ops.iter().try_for_each(|&op| check(op).map_err(|error| blame(op, error)))
    }

    fn check_fields(&self, op: Op) -> Result {
        let info = self.info(op);
        if !info.is_registered() {
            return Ok(());
        }
        let spans = self.spans(op).map_err(|part| self.miscount(op, part))?;
        // The types of all the fields, and where each field's lie among them.
        let (mut all, mut ranges) = (SmallVec::<[Type; 8]>::new(), Ranges::new());
        for (field, span) in info.fields.iter().zip(spans) {
            let start = all.len();
            match (field.part, field.attribute) {
                (Part::Operand, _) => self.operands(op)[span].iter().for_each(|&value| all.push(self.ty(value))),
                (Part::Result, _) => {
                    self.results(op).take(span.end).skip(span.start).for_each(|v| all.push(self.ty(v)))
                }
                (_, Some((name, _))) => self.attr(op, name).and_then(Attr::ty).into_iter().for_each(|ty| all.push(ty)),
                _ => {}
            }
            ranges.push(start..all.len());
        }
        let types = |position: usize| &all[ranges[position].clone()];
        for (position, field) in info.fields.iter().enumerate() {
            if let Some((name, codec)) = field.attribute {
                match self.attr(op, name) {
                    Some(attr) if (codec.normalize)(attr).is_none() => {
                        bail!("attribute `{name}` must be {}, but is {attr}", codec.description)
                    }
                    None if field.arity == Arity::One => bail!("needs the attribute `{name}`"),
                    _ => {}
                }
            }
            if let Some(constraint) = field.constraint
                && let Some(ty) = types(position).iter().copied().find(|&ty| !constraint.accepts(ty))
            {
                bail!("{} must be {}, but has type {ty}", describe(field), constraint.description);
            }
        }
        for (position, field) in info.fields.iter().enumerate() {
            if let Some(derived) = field.derived {
                check_derived(field, types(position), &info.fields[derived.from], types(derived.from))?;
            }
        }
        Ok(())
    }

    fn miscount(&self, op: Op, part: Part) -> Diagnostic {
        let count = match part {
            Part::Operand => self.operands(op).len(),
            Part::Result => self.results(op).len(),
            Part::Region => self.regions(op).len(),
            _ => self.successors(op).len(),
        };
        let fields = self.info(op).fields.iter().filter(|field| field.part == part);
        let names: Vec<_> =
            fields.map(|field| field.name.to_owned() + ["", "?", "..."][field.arity as usize]).collect();
        let error = Diagnostic::new(format!("has {count} {}s, but takes ({})", noun(part), names.join(", ")));
        if part == Part::Operand && self.info(op).has_segment_sizes() {
            return error.help("`operandSegmentSizes` must give the number of operands in each group");
        }
        error
    }

    fn check_structure(&self, op: Op) -> Result {
        if self.has(op, Traits::Terminator) || !self.successors(op).is_empty() {
            ensure!(self.next_op(op).is_none(), "must be the last op in its block");
        }
        for (position, &successor) in self.successors(op).iter().enumerate() {
            let region = self.parent_block(op).and_then(|block| self.parent_region(block));
            ensure!(self.parent_region(successor) == region, "jumps to a block of another region");
            ensure!(region.is_none_or(|region| self.entry(region) != successor), "jumps to the entry of its region");
            if let Some(branch) = self.as_branch(op) {
                let passed = self.types(&self.operands(op)[branch.passed(position)]);
                self.check_arguments(&passed, successor).map_err(|error| error.prefixed("passes "))?;
            }
        }
        for &region in self.regions(op) {
            let blocks = self.blocks(region);
            ensure!(blocks.len() <= 1 || !self.has(op, Traits::SingleBlock), "may have only one block in a region");
            if blocks.len() > 1 || (self.info(op).is_registered() && !self.has(op, Traits::NoTerminator)) {
                blocks.iter().try_for_each(|&block| self.check_terminator(block))?;
            }
        }
        if self.has(op, Traits::Function) {
            let Some((inputs, _)) = self.function_type() else { bail!("needs a function type as its `function_type`") };
            if let Some(body) = self.function_body() {
                let own = self.types(self.arguments(self.entry(body)));
                let inputs =
                    if self.has(op, Traits::ExtraArguments) && own.starts_with(inputs) { &own } else { inputs };
                self.check_arguments(inputs, self.entry(body)).map_err(|error| error.prefixed("gives "))?;
            }
        }
        Ok(())
    }

    fn check_arguments(&self, given: &[Type], block: Block) -> Result {
        let wanted = self.types(self.arguments(block));
        ensure!(given == wanted, "{} to a block that takes {}", Type::list(given), Type::list(&wanted));
        Ok(())
    }

    fn check_terminator(&self, block: Block) -> Result {
        let Some(last) = self.last_op(block) else { bail!("has an empty block, which needs a terminator") };
        if self.info(last).is_registered() && !self.has(last, Traits::Terminator) {
            let error = Diagnostic::new("has a block that does not end in a terminator");
            return Err(error.note(self.location(last), "the block ends here"));
        }
        Ok(())
    }

    fn check_dominance(&self, op: Op, dominance: &Dominance) -> Result {
        let Some(position) = self.operands(op).iter().position(|&value| !dominance.dominates(self, value, op)) else {
            return Ok(());
        };
        let error = Diagnostic::new(format!("operand #{position} does not dominate this use"));
        Err(match self.defining_op(self.operands(op)[position]) {
            Some(definer) => error.note(self.location(definer), "it is defined here"),
            None => error,
        })
    }

    fn check_symbols(&self) -> Result {
        let mut seen = FxHashMap::default();
        for (name, op) in self.symbols() {
            if let Some(first) = seen.insert(name, op) {
                let error = self.error(op, format!("redefinition of the symbol `@{name}`"));
                return Err(error.note(self.location(first), "it was first defined here"));
            }
        }
        Ok(())
    }

    fn check_call(&self, op: Op, module: Option<&Ir>) -> Result {
        if let Some((verify_symbols, module)) = self.info(op).hooks.symbols.zip(module) {
            verify_symbols(self, op, module)?;
        }
        let Some((call, module)) = self.as_call(op).zip(module) else { return Ok(()) };
        let symbol = call.callee();
        let Some((callee, _)) = module.lookup(&symbol) else {
            let error = Diagnostic::new(format!("calls `{symbol}`, which is not defined"));
            return Err(error.suggest(&symbol.path()[0], module.symbols().map(|(name, _)| name.as_str())));
        };
        let Some((inputs, results)) = callee.function_type() else { bail!("calls `{symbol}`, which is no function") };
        let declared = Type::function(inputs.to_vec(), results.to_vec());
        let called = Type::function(self.types(call.arguments()), self.result_types(op));
        if called != declared {
            let error = Diagnostic::new(format!("calls `{symbol}` as {called}, but it is {declared}"));
            return Err(error.note(callee.location(callee.root()), "it is defined here"));
        }
        Ok(())
    }
}

fn check_derived(field: &Field, types: &[Type], source: &Field, source_types: &[Type]) -> Result {
    let is_pairwise = source.arity == Arity::Variadic;
    if is_pairwise && field.arity == Arity::Variadic && types.len() != source_types.len() {
        bail!("has {} `{}` for {} `{}`", types.len(), field.name, source_types.len(), source.name);
    }
    for (position, &ty) in types.iter().enumerate() {
        let Some(&from) = source_types.get(if is_pairwise { position } else { 0 }) else {
            ensure!(source.arity != Arity::One, "{} must have a type", describe(source));
            continue;
        };
        let Some(wanted) = field.derived.and_then(|derived| derived.apply(from)) else {
            bail!("{} may not have type {from}", describe(source))
        };
        ensure!(ty == wanted, "{} must have type {wanted} to go with `{}`, but has {ty}", describe(field), source.name);
    }
    Ok(())
}

fn describe(field: &Field) -> String {
    format!("{} `{}`", noun(field.part), field.name)
}

fn noun(part: Part) -> &'static str {
    ["operand", "result", "region", "successor", "attribute"][part as usize]
}
