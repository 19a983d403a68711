//! Buffers that live as long as their module.

use std::collections::BTreeMap;

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::{Machine, MemRef};
use tegula_ir::{Attr, Env, Eval, Evaluated, Ir, Name, Op, Parser, Printer, Result, Symbol, Syntax, Type, Verify};
use tegula_ir::{SymbolUser, bail, ensure, op};

use super::access::element_bytes;
use super::allocation::{lay_out, verify_alignment};

const STATIC_MEMREF: Constraint =
    Constraint::new("a memref of static shape", |ty| ty.is_memref() && ty.shape().iter().all(|&size| size >= 0));

/// Declares or defines a buffer of the module.
///
/// ```mlir
/// memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
/// ```
#[op("memref.global")]
pub struct Global {
    pub sym_name: Name,
    pub sym_visibility: Option<String>,
    #[attr("type")]
    pub ty: Type,
    /// A `dense` tensor, or the unit attribute for `uninitialized`. Without one, the buffer is defined elsewhere.
    pub initial_value: Option<Attr>,
    #[attr(unit)]
    pub constant: bool,
    pub alignment: Option<i64>,
}

impl Syntax for Global {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let sym_visibility = if parser.peek("\"") { Some(parser.string()?) } else { None };
        let (constant, sym_name, ty) = (parser.eat("constant"), parser.symbol_name()?, parser.colon_type()?);
        ensure!(STATIC_MEMREF.accepts(ty), "a global must be a memref of static shape, but has type {ty}");
        let initial_value = match parser.eat("=") {
            true if parser.eat("uninitialized") => Some(Attr::Unit),
            true => Some(parser.attr_of_type(Type::tensor(ty.shape(), ty.element()))?),
            false => None,
        };
        parser.attr_dict()?;
        Ok(Self { sym_name, sym_visibility, ty, initial_value, constant, alignment: None })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if let Some(visibility) = &self.sym_visibility {
            printer.text(" ").attr(&Attr::string(visibility));
        }
        printer.text(if self.constant { " constant " } else { " " }).symbol_name(&self.sym_name);
        printer.text(" : ").ty(self.ty);
        match &self.initial_value {
            Some(Attr::Unit) => _ = printer.text(" = uninitialized"),
            Some(contents) => _ = printer.text(" = ").attr_without_type(contents),
            None => {}
        }
        printer.attr_dict(op, &["sym_name", "sym_visibility", "type", "initial_value", "constant"]);
    }
}

impl Verify for Global {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(STATIC_MEMREF.accepts(self.ty), "must be a memref of static shape, but has type {}", self.ty);
        let tensor = Type::tensor(self.ty.shape(), self.ty.element());
        let fits = |value: &Attr| *value == Attr::Unit || value.ty() == Some(tensor);
        ensure!(self.initial_value.as_ref().is_none_or(fits), "needs an initial value of type {tensor}");
        verify_alignment(self.alignment)
    }
}

impl Global {
    /// Makes `buffer` stand for this global in a run, in place of a new one with its initial value.
    pub fn bind(&self, machine: &mut Machine, buffer: MemRef) {
        machine.state::<Created>().0.insert(self.sym_name, buffer);
    }

    /// Allocates and fills the buffer.
    fn create(&self, env: &mut Env) -> Result<MemRef> {
        let Some(contents) = &self.initial_value else { bail!("`@{}` is declared but not defined", self.sym_name) };
        let (view, bytes) = lay_out(self.ty, self.ty.shape().to_vec())?;
        let base = env.machine.memory.allocate(&format!("`@{}`", self.sym_name), bytes)?;
        if let Attr::Dense(_, elements) = contents {
            let offsets = (0..bytes as u64).step_by(element_bytes(self.ty.element())?);
            for (offset, &bits) in offsets.zip(elements.iter().cycle()) {
                env.machine.memory.store(base + offset, self.ty.element(), bits.into())?;
            }
        }
        Ok(MemRef { base, ..view })
    }
}

/// The buffer of a `memref.global`.
///
/// ```mlir
/// %table = memref.get_global @table : memref<2xf32>
/// ```
#[op("memref.get_global", Pure)]
#[syntax("$name `:` type($result) attr-dict")]
pub struct GetGlobal {
    pub name: Symbol,
    #[result]
    #[ty(STATIC_MEMREF)]
    pub result: Type,
}

impl SymbolUser for GetGlobal {
    fn verify_symbols(&self, module: &Ir) -> Result {
        let Some(global) = module.lookup(&self.name).and_then(|(module, op)| module.get::<Global>(op)) else {
            bail!("names `{}`, which is no `memref.global`", self.name)
        };
        ensure!(global.ty == self.result, "gives {}, but `{}` is {}", self.result, self.name, global.ty);
        Ok(())
    }
}

/// The globals that a run has used so far.
#[derive(Default)]
struct Created(BTreeMap<Name, MemRef>);

impl Eval for GetGlobal {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let global = env.machine.module.lookup(&self.name).and_then(|(module, op)| module.get::<Global>(op));
        let Some(global) = global.filter(|global| global.ty == self.result) else {
            bail!("`{}` is not a global of type {}", self.name, self.result)
        };
        if let Some(view) = env.machine.state::<Created>().0.get(&global.sym_name) {
            return Ok(view.clone().into());
        }
        let view = global.create(env)?;
        env.machine.state::<Created>().0.insert(global.sym_name, view.clone());
        Ok(view.into())
    }
}
