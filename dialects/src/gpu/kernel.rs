//! Kernels, and the module that holds them.

use tegula_ir::{Attr, AttrValue, Ir, Name, Op, Parser, Printer, Region, RegionStyle, Result, Syntax, Type, Verify};
use tegula_ir::{ensure, op};

use super::WARP_SIZE;

const BODY: RegionStyle = RegionStyle { entry_arguments: false, empty_terminator: true };

/// Code that is compiled for a GPU.
///
/// ```mlir
/// gpu.module @kernels { ... }
/// ```
#[op("gpu.module", SymbolTable, NoTerminator, SingleBlock, GraphRegions)]
pub struct Module {
    pub sym_name: Name,
    pub body: Region,
}

impl Syntax for Module {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let sym_name = parser.symbol_name()?;
        parser.attr_dict_with_keyword()?;
        let body = parser.region(&[])?;
        if parser.ir().blocks(body).is_empty() {
            parser.ir().add_block(body, &[]);
        }
        Ok(Self { sym_name, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").symbol_name(&self.sym_name).attr_dict_with_keyword(op, &["sym_name"]);
        printer.text(" ").region(self.body, BODY);
    }
}

impl Verify for Module {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let has_body = matches!(ir.blocks(self.body), &[only] if ir.arguments(only).is_empty());
        ensure!(has_body, "needs one block with no arguments");
        Ok(())
    }
}

/// A kernel: what each thread of each block of a grid runs. Its [`Resources`] are attributes.
///
/// ```mlir
/// gpu.func @scale(%x: !llvm.ptr<1>, %by: f32) kernel attributes {nvvm.reqntid = array<i32: 128, 1, 1>} { ... }
/// ```
#[op("gpu.func", Function, AffineScope)]
pub struct Func {
    pub sym_name: Name,
    pub function_type: Type,
    pub arg_attrs: Option<Vec<Attr>>,
    #[attr("gpu.kernel", unit)]
    pub kernel: bool,
    pub body: Region,
}

impl Syntax for Func {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sym_name, signature) = (parser.symbol_name()?, parser.function_signature()?);
        let kernel = parser.eat("kernel");
        parser.attr_dict_with_keyword()?;
        let body = parser.region(&signature.arguments)?;
        Ok(Self { sym_name, function_type: signature.ty, arg_attrs: signature.arg_attrs, kernel, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").symbol_name(&self.sym_name);
        printer.function_signature(self.function_type, self.body, self.arg_attrs.as_deref(), None).text(" kernel");
        printer.attr_dict_with_keyword(op, &["sym_name", "function_type", "arg_attrs", "gpu.kernel"]);
        printer.text(" ").region(self.body, BODY);
    }
}

impl Verify for Func {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(self.kernel, "that is not a `kernel` is not supported");
        let parameters = ir.blocks(self.body).first().map(|&entry| ir.types(ir.arguments(entry)));
        let fits = parameters.is_some_and(|parameters| self.function_type == Type::function(parameters, Vec::new()));
        ensure!(fits, "needs a body that takes its parameters, and no results");
        Ok(())
    }
}

/// Ends a thread.
///
/// ```mlir
/// gpu.return
/// ```
#[op("gpu.return", Pure, Terminator)]
#[syntax("attr-dict")]
pub struct Return {}

impl Verify for Return {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(ir.parent_op(op).is_some_and(|parent| ir.is::<Func>(parent)), "must be directly inside a `gpu.func`");
        Ok(())
    }
}

/// What each block of a kernel must be launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    /// The number of warps.
    pub warps: u32,
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
}

impl Resources {
    /// The most warps that a block may have.
    pub const WARP_LIMIT: u32 = 32;
    const THREADS: &str = "nvvm.reqntid";
    const SHARED_BYTES: &str = "tile.shared_bytes";

    /// What the root of `kernel` asks for, if it asks for a row of whole warps.
    pub fn of(kernel: &Ir) -> Option<Self> {
        let attr = |name| kernel.attr(kernel.root(), name);
        let [threads, 1, 1] = Vec::<i32>::from_attr(attr(Self::THREADS)?)?[..] else { return None };
        let shared_bytes = attr(Self::SHARED_BYTES).map_or(Some(0), Attr::as_int)?.try_into().ok()?;
        let warps = (1..=Self::WARP_LIMIT).find(|warps| (warps * WARP_SIZE) as i32 == threads)?;
        Some(Self { warps, shared_bytes })
    }

    /// Records these on the root of `kernel`.
    pub fn set(self, kernel: &mut Ir) {
        let root = kernel.root();
        kernel.set_attr(root, Self::THREADS, Attr::int_array(Type::I32, [(self.warps * WARP_SIZE).into(), 1, 1]));
        kernel.set_attr(root, Self::SHARED_BYTES, Attr::int(Type::I64, self.shared_bytes.into()));
    }
}
