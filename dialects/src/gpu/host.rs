//! What the host does: device memory, and the tokens that order asynchronous work.

use tegula_ir::constraint::{Constraint, I32, INDEX};
use tegula_ir::interp::Datum;
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Ir, Op, Parametric, Parser, Printer, Result, Syntax, Type};
use tegula_ir::{TypeKind, Value, Verify, ensure, op};

use crate::llvm::{ANYWHERE, effects};

pub(super) static TOKEN_TYPE: Parametric = Parametric::new("gpu.async.token", |parameters| {
    ensure!(parameters.is_empty(), "a token has no parameters");
    Ok(())
});

pub(super) const TOKEN: Constraint = Constraint::exactly("a token", || TOKEN_TYPE.ty(Vec::new()));

const BUFFER: Constraint = Constraint::new("a memref", |ty| ty.is_memref() || UNRANKED.accepts(ty));
const UNRANKED: Constraint =
    Constraint::new("an unranked memref", |ty| matches!(ty.kind(), TypeKind::UnrankedMemRef { .. }));

/// Reads `async [%a, %b]`, either part of which may be absent: the dependencies, and the type of the token if any.
pub(super) fn parse_async(parser: &mut Parser) -> Result<(Vec<Value>, Option<Type>)> {
    let ty = TOKEN_TYPE.ty(Vec::new());
    let token = parser.eat("async").then_some(ty);
    let after = if parser.peek("[") { parse_operands(parser, "[", "]", ty)? } else { Vec::new() };
    Ok((after, token))
}

pub(super) fn print_async(printer: &mut Printer, after: &[Value], token: Option<Type>) {
    printer.text(if token.is_some() { " async" } else { "" });
    if !after.is_empty() {
        printer.text(" [").values(after).text("]");
    }
}

/// Reads operands of one type, between brackets.
pub(super) fn parse_operands(parser: &mut Parser, open: &str, close: &str, ty: Type) -> Result<Vec<Value>> {
    parser.delimited(open, close, |parser| parse_operand(parser, ty))
}

pub(super) fn parse_operand(parser: &mut Parser, ty: Type) -> Result<Value> {
    let operand = parser.operand()?;
    parser.resolve(operand, ty)
}

/// Reads `%a, %b : type, type {attributes}`.
fn parse_pair(parser: &mut Parser) -> Result<(Value, Value)> {
    let first = parser.operand()?;
    parser.expect(",")?;
    let (second, first_type) = (parser.operand()?, parser.colon_type()?);
    parser.expect(",")?;
    let second_type = parser.ty()?;
    parser.attr_dict()?;
    Ok((parser.resolve(first, first_type)?, parser.resolve(second, second_type)?))
}

fn print_pair(printer: &mut Printer, op: Op, pair: [Value; 2]) {
    printer.text(" ").values(&pair).text(" : ").types_of(&pair).attr_dict(op, &[]);
}

/// Waits for earlier work or, with `async`, gives a token that stands for all of it.
///
/// ```mlir
/// %both = gpu.wait async [%first, %second]
/// ```
#[op("gpu.wait")]
pub struct Wait {
    #[ty(TOKEN)]
    pub after: Vec<Value>,
    #[result]
    #[ty(TOKEN)]
    pub token: Option<Type>,
}

impl Syntax for Wait {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (after, token) = parse_async(parser)?;
        parser.attr_dict()?;
        Ok(Self { after, token })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_async(printer, &self.after, self.token);
        printer.attr_dict(op, &[]);
    }
}

impl Eval for Wait {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if let Some(device) = super::device::attached(env.machine) {
            device.borrow_mut().wait(&mut env.machine.memory)?;
        }
        Ok(Flow::Next(self.token.map(|_| Datum::other(())).into_iter().collect()))
    }
}

/// Allocates device memory, which the host can reach too if it is `host_shared`.
///
/// ```mlir
/// %buffer = gpu.alloc host_shared (%n) : memref<?xf32>
/// ```
#[op("gpu.alloc")]
pub struct Alloc {
    #[ty(TOKEN)]
    pub after: Vec<Value>,
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    #[ty(INDEX)]
    pub symbols: Vec<Value>,
    #[attr("hostShared", unit)]
    pub host_shared: bool,
    #[result]
    #[ty(BUFFER)]
    pub result: Type,
    #[result]
    #[ty(TOKEN)]
    pub token: Option<Type>,
}

impl Syntax for Alloc {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let ((after, token), host_shared) = (parse_async(parser)?, parser.eat("host_shared"));
        let sizes = parse_operands(parser, "(", ")", Type::INDEX)?;
        let symbols = if parser.peek("[") { parse_operands(parser, "[", "]", Type::INDEX)? } else { Vec::new() };
        parser.attr_dict()?;
        Ok(Self { after, sizes, symbols, host_shared, result: parser.colon_type()?, token })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_async(printer, &self.after, self.token);
        printer.text(if self.host_shared { " host_shared (" } else { " (" }).values(&self.sizes).text(")");
        if !self.symbols.is_empty() {
            printer.text("[").values(&self.symbols).text("]");
        }
        printer.attr_dict(op, &["hostShared"]).text(" : ").ty(self.result);
    }
}

impl Verify for Alloc {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let dynamic = self.result.shape().iter().filter(|&&size| size == tegula_ir::DYNAMIC).count();
        ensure!(self.sizes.len() == dynamic, "has {} sizes for {dynamic} dynamic dimensions", self.sizes.len());
        Ok(())
    }
}

effects!(Alloc, |_| [Effect::Allocate]);

/// Frees what `gpu.alloc` gave.
///
/// ```mlir
/// gpu.dealloc %buffer : memref<?xf32>
/// ```
#[op("gpu.dealloc")]
pub struct Dealloc {
    #[ty(TOKEN)]
    pub after: Vec<Value>,
    #[ty(BUFFER)]
    pub memref: Value,
    #[result]
    #[ty(TOKEN)]
    pub token: Option<Type>,
}

impl Syntax for Dealloc {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let ((after, token), memref) = (parse_async(parser)?, parser.operand()?);
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        Ok(Self { after, memref: parser.resolve(memref, ty)?, token })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_async(printer, &self.after, self.token);
        printer.text(" ").value(self.memref).attr_dict(op, &[]).text(" : ").type_of(self.memref);
    }
}

effects!(Dealloc, |this| [Effect::Free(this.memref)]);

macro_rules! transfers {
    ($($(#[$doc:meta])* $name:ident $text:tt, $source:ident, $problem:literal, $agree:expr;)*) => {$(
        $(#[$doc])*
        #[op($text)]
        pub struct $name {
            #[ty(TOKEN)]
            pub after: Vec<Value>,
            #[ty(BUFFER)]
            pub target: Value,
            pub $source: Value,
            #[result]
            #[ty(TOKEN)]
            pub token: Option<Type>,
        }

        impl Syntax for $name {
            fn parse(parser: &mut Parser) -> Result<Self> {
                let ((after, token), (target, $source)) = (parse_async(parser)?, parse_pair(parser)?);
                Ok(Self { after, target, $source, token })
            }

            fn print(&self, printer: &mut Printer, op: Op) {
                print_async(printer, &self.after, self.token);
                print_pair(printer, op, [self.target, self.$source]);
            }
        }

        impl Verify for $name {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                let agree: fn(Type, Type) -> bool = $agree;
                ensure!(agree(ir.ty(self.target), ir.ty(self.$source)), $problem);
                Ok(())
            }
        }

        effects!($name, |_| ANYWHERE);
    )*};
}

transfers! {
    /// Copies the second buffer into the first.
    ///
    /// ```mlir
    /// gpu.memcpy %device, %host : memref<8xf32>, memref<8xf32>
    /// ```
    Memcpy "gpu.memcpy", source, "needs buffers of one shape and element type", |target, source| {
        let fits = |(a, b): (&i64, &i64)| a == b || a.min(b) == &tegula_ir::DYNAMIC;
        let has_other_rank = target.is_memref() && source.is_memref() && target.rank() != source.rank();
        BUFFER.accepts(source)
            && target.element() == source.element()
            && !has_other_rank
            && target.shape().iter().zip(source.shape()).all(fits)
    };
    /// Fills a buffer with a value.
    ///
    /// ```mlir
    /// gpu.memset %device, %zero : memref<8xf32>, f32
    /// ```
    Memset "gpu.memset", value, "needs a value of the buffer's element type", |target, value| {
        target.element().element() == value.element()
    };
}

macro_rules! hints {
    ($($(#[$doc:meta])* $name:ident $text:tt $syntax:tt, $constraint:ident;)*) => {$(
        $(#[$doc])*
        #[op($text)]
        #[syntax($syntax)]
        pub struct $name {
            #[ty($constraint)]
            pub value: Value,
        }

        impl Eval for $name {
            fn eval(&self, _: &mut Env) -> Evaluated {
                Ok(Flow::NEXT)
            }
        }
    )*};
}

hints! {
    /// Lets the device reach a host buffer.
    ///
    /// ```mlir
    /// gpu.host_register %buffer : memref<*xf32>
    /// ```
    HostRegister "gpu.host_register" "$value attr-dict `:` type($value)", UNRANKED;
    /// Undoes `gpu.host_register`.
    ///
    /// ```mlir
    /// gpu.host_unregister %buffer : memref<*xf32>
    /// ```
    HostUnregister "gpu.host_unregister" "$value attr-dict `:` type($value)", UNRANKED;
    /// Chooses the device for what follows.
    ///
    /// ```mlir
    /// gpu.set_default_device %number
    /// ```
    SetDefaultDevice "gpu.set_default_device" "attr-dict $value", I32;
}
