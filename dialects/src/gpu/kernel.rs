//! Kernels, and the module that holds them.

use tegula_ir::{Attr, AttrValue, Ir, Name, Op, Parser, Printer, Region, RegionStyle, Result, Syntax, Type, Verify};
use tegula_ir::{Value, ensure, op};

use super::{WARP_SIZE, attribution};

const BODY: RegionStyle = RegionStyle { entry_arguments: false, empty_terminator: true };

/// Code that is compiled for a GPU.
///
/// ```mlir
/// gpu.module @kernels { ... }
/// ```
#[op("gpu.module", SymbolTable, NoTerminator, SingleBlock, GraphRegions)]
pub struct Module {
    pub sym_name: Name,
    pub targets: Option<Vec<Attr>>,
    #[attr("offloadingHandler")]
    pub handler: Option<Attr>,
    pub body: Region,
}

/// Reads `<#attribute>`, if it is there.
fn parse_handler(parser: &mut Parser) -> Result<Option<Attr>> {
    Ok(if parser.peek("<") { parser.delimited("<", ">", |parser| parser.attr())?.pop() } else { None })
}

impl Syntax for Module {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sym_name, handler) = (parser.symbol_name()?, parse_handler(parser)?);
        let targets = parser.peek("[").then(|| AttrValue::parse(parser)).transpose()?;
        parser.attr_dict_with_keyword()?;
        let body = parser.region(&[])?;
        if parser.ir().blocks(body).is_empty() {
            parser.ir().add_block(body, &[]);
        }
        Ok(Self { sym_name, targets, handler, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").symbol_name(&self.sym_name);
        if let Some(handler) = &self.handler {
            printer.text(" <").attr(handler).text(">");
        }
        if let Some(targets) = &self.targets {
            printer.text(" ").attr(&targets.to_attr());
        }
        printer.attr_dict_with_keyword(op, &["sym_name", "targets", "offloadingHandler"]);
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

/// A `gpu.module` after it has been compiled: an object for each target.
///
/// ```mlir
/// gpu.binary @kernels [#gpu.object<#nvvm.target, "...">]
/// ```
#[op("gpu.binary")]
pub struct Binary {
    pub sym_name: Name,
    #[attr("offloadingHandler")]
    pub handler: Option<Attr>,
    pub objects: Vec<Attr>,
}

impl Syntax for Binary {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sym_name, handler) = (parser.symbol_name()?, parse_handler(parser)?);
        parser.attr_dict()?;
        let handler = handler.or_else(|| Some(Attr::Opaque("#gpu.select_object".into())));
        Ok(Self { sym_name, handler, objects: AttrValue::parse(parser)? })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").symbol_name(&self.sym_name);
        if let Some(handler) = &self.handler {
            printer.text(" <").attr(handler).text(">");
        }
        printer.attr_dict(op, &["sym_name", "offloadingHandler", "objects"]).text(" ").attr(&self.objects.to_attr());
    }
}

/// A function on the device. A `kernel` is what each thread of each block of a grid runs; Tegula's have their
/// [`Resources`] as attributes.
///
/// ```mlir
/// gpu.func @scale(%x: !llvm.ptr<1>, %by: f32) kernel attributes {nvvm.reqntid = array<i32: 128, 1, 1>} { ... }
/// ```
#[op("gpu.func", Function, AffineScope, PlainAttributes, ExtraArguments)]
pub struct Func {
    pub sym_name: Name,
    pub function_type: Type,
    pub arg_attrs: Option<Vec<Attr>>,
    pub res_attrs: Option<Vec<Attr>>,
    #[attr("gpu.kernel", unit)]
    pub kernel: bool,
    /// How many of the body's arguments after the parameters are buffers that a block shares. The rest are private.
    pub workgroup_attributions: Option<usize>,
    #[attr("workgroup_attrib_attrs")]
    pub workgroup_attrs: Option<Vec<Attr>>,
    #[attr("private_attrib_attrs")]
    pub private_attrs: Option<Vec<Attr>>,
    pub known_block_size: Option<Vec<i32>>,
    pub known_grid_size: Option<Vec<i32>>,
    pub known_cluster_size: Option<Vec<i32>>,
    pub body: Region,
}

impl Func {
    /// A kernel with no buffers of its own.
    pub fn kernel(sym_name: Name, function_type: Type, arg_attrs: Option<Vec<Attr>>, body: Region) -> Self {
        Self {
            sym_name,
            function_type,
            arg_attrs,
            res_attrs: None,
            kernel: true,
            workgroup_attributions: Some(0),
            workgroup_attrs: None,
            private_attrs: None,
            known_block_size: None,
            known_grid_size: None,
            known_cluster_size: None,
            body,
        }
    }

    fn buffers<'ir>(&self, ir: &'ir Ir) -> &'ir [Value] {
        &ir.arguments(ir.entry(self.body))[self.function_type.signature().unwrap_or_default().0.len()..]
    }
}

impl Syntax for Func {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sym_name, mut signature) = (parser.symbol_name()?, parser.function_signature()?);
        let (workgroup, workgroup_attrs) = attribution::parse(parser, "workgroup", &mut signature.arguments)?;
        let (_, private_attrs) = attribution::parse(parser, "private", &mut signature.arguments)?;
        let kernel = parser.eat("kernel");
        parser.attr_dict_with_keyword()?;
        let plain = Self::kernel(sym_name, signature.ty, signature.arg_attrs, parser.region(&signature.arguments)?);
        let (res_attrs, workgroup_attributions) = (signature.res_attrs, Some(workgroup));
        Ok(Self { res_attrs, kernel, workgroup_attributions, workgroup_attrs, private_attrs, ..plain })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").symbol_name(&self.sym_name);
        printer.function_signature(self.function_type, self.body, self.arg_attrs.as_deref(), self.res_attrs.as_deref());
        let (workgroup, private) = self.buffers(printer.ir()).split_at(self.workgroup_attributions.unwrap_or(0));
        attribution::print(printer, "workgroup", workgroup, self.workgroup_attrs.as_deref());
        attribution::print(printer, "private", private, self.private_attrs.as_deref());
        let signature = ["sym_name", "function_type", "arg_attrs", "res_attrs", "gpu.kernel"];
        let buffers = ["workgroup_attributions", "workgroup_attrib_attrs", "private_attrib_attrs"];
        printer
            .text(if self.kernel { " kernel" } else { "" })
            .attr_dict_with_keyword(op, &[&signature[..], &buffers].concat());
        printer.text(" ").region(self.body, BODY);
    }
}

impl Verify for Func {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(ir.function_body().is_some(), "needs a body");
        ensure!(
            !self.kernel || ir.function_type().is_some_and(|(_, results)| results.is_empty()),
            "that is a kernel can have no results"
        );
        attribution::verify(ir, self.buffers(ir), self.workgroup_attributions)
    }
}

/// Leaves a `gpu.func`, which for a kernel ends the thread.
///
/// ```mlir
/// gpu.return
/// ```
#[op("gpu.return", Pure, Terminator)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct Return {
    pub operands: Vec<Value>,
}

impl Verify for Return {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(ir.parent_op(op).is_some_and(|parent| ir.is::<Func>(parent)), "must be directly inside a `gpu.func`");
        let (given, wanted) = (ir.types(&self.operands), ir.function_type().unwrap_or_default().1);
        ensure!(given == wanted, "gives {}, but its function gives {}", Type::list(&given), Type::list(wanted));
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
